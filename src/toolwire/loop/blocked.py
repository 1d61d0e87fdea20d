"""Messages that a `before_step` hook stopped before any model had seen them.

`STOP` does not say whether the hook objects to them, or only pauses the run. So they stay, and when
a later turn would send them along, the hook is asked about them once more.
"""

from typing import NamedTuple

from toolwire.core.messages import Message
from toolwire.core.readonly import read_only
from toolwire.loop.state import LASTING, RunState
from toolwire.loop.turns import Input

_NOTE = f"{LASTING}blocked"


class Blocked(NamedTuple):
    """The messages of earlier turns that a hook stopped.

    Attributes:
        before: The state that the hook stopped.
        remaining: The current history, less those messages.
    """

    hook: str
    before: RunState
    remaining: tuple[Message, ...]


def note_stop(state: RunState, hook: str) -> RunState:
    """Remember that this hook has stopped the run, if there are messages that no model has seen."""
    if not _unanswered(state, len(state.inputs)):
        return state
    return state._with(notes=read_only({**state.notes, _NOTE: [hook, len(state.inputs)]}))


def forget_stop(state: RunState) -> RunState:
    """Undo `note_stop`."""
    if _NOTE not in state.notes:
        return state
    return state._with(notes=read_only({k: v for k, v in state.notes.items() if k != _NOTE}))


def find_blocked(state: RunState) -> Blocked | None:
    """What `note_stop` remembered, if a later turn has begun since."""
    if _NOTE not in state.notes:
        return None
    hook, count = state.notes[_NOTE]
    count = sum(given.turn < state.turn for given in state.inputs[:count])
    if not (inputs := _unanswered(state, count)) or (end := state.inputs[count].position) is None:
        return None
    history, first = state.history, inputs[0].position or 0
    # An input can hold a whole earlier conversation. Only the user's last words are in question.
    replies = (i + 1 for i in range(first, end) if history[i].role in ("assistant", "tool"))
    start = max(replies, default=first)
    kept = tuple([message for message in history[start:end] if message.role != "user"])
    turn = next(given for given in inputs if given.turn == inputs[-1].turn)
    before = state._with(
        history=history[:end], inputs=state.inputs[:count], turn_position=turn.position
    )
    return Blocked(hook, before, history[:start] + kept + history[end:])


def _unanswered(state: RunState, count: int) -> list[Input]:
    """Those of the first `count` inputs that came after the last reply."""
    placed = (given for given in state.inputs[:count] if given.position is not None)
    return [given for given in placed if given.step == len(state.steps)]
