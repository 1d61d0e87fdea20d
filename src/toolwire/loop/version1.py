"""Reads a run state of format version 1, which knew nothing of turns, agents or charges."""

from collections.abc import Callable, Iterator
from typing import Any

from attrs import evolve

from toolwire.core.parts import ToolResult
from toolwire.core.storage import require_type
from toolwire.loop.restraints import NOT_ALLOWED
from toolwire.loop.state import RunState
from toolwire.loop.storage import SMALL_FIELDS, Reader
from toolwire.loop.turns import Input
from toolwire.runtime.jsonio import JsonObject

_int, _list = require_type(int), require_type(list)


def upgraded(data: JsonObject, reader: Reader, base: RunState | None) -> RunState:
    """The state that version 1's `pack` wrote, with the newer fields worked out from it."""

    def items(name: str, read: Callable[[Any], Any]) -> tuple[Any, ...]:
        kept = getattr(base, name)[: _int(data[f"kept_{name}"])] if base else ()
        return kept + tuple(map(read, _list(data[name])))

    state = RunState(
        items("history", reader.message),
        steps=items("steps", reader.step),
        hook_responses=items("hook_responses", reader.response),
        calls=tuple(map(reader.call, _list(data["calls"]))),
        queued=tuple(map(reader.message, _list(data["queued"]))),
        stop_reason=SMALL_FIELDS["stop_reason"](data["stop_reason"]),
        conversation=SMALL_FIELDS["conversation"](data["conversation"]),
        max_calls=SMALL_FIELDS["max_calls"](data.get("max_calls")),
    )
    steps = state._steps_so_far()
    ids = tuple([call.id for step in steps for call in step.response.tool_calls])
    refused = sum(_was_refused(result) for step in steps for result in step.results)
    inputs = tuple(_inputs(state))
    turn = inputs[-1].turn if inputs else 0
    state = state._with(
        inputs=(*inputs, Input(state.queued, turn=turn)) if state.queued else inputs,
        turn_position=next((given.position for given in inputs if given.turn == turn), 0),
        call_ids=ids,
        calls_made=len(ids) - refused,
    )
    answered = steps and not (steps[-1].response.tool_calls or steps[-1].response.paused)
    return state._next_turn() if state.queued and answered else state


def _was_refused(result: ToolResult) -> bool:
    return result.is_error and result.text.startswith(NOT_ALLOWED)


def _inputs(state: RunState) -> Iterator[Input]:
    """The runs of messages in the history that are neither a step's reply nor its results."""
    history, steps = state.history, state.steps
    # A reply's parts are the same objects in the history and in its step.
    numbers = {id(s.response.message.parts[-1]): n for n, s in enumerate(steps) if _has_parts(s)}
    start = step = turn = 0
    for index, message in enumerate((*history, None)):
        last = message.parts[-1] if message and message.parts else None
        number = numbers.get(id(last))
        if message and number is None and not (step and message.role == "tool"):
            continue
        if start < index:
            turn += bool(step) and history[start - 1].role == "assistant"
            given = Input(history[start:index], turn=turn, step=step, position=start)
            # After a compaction, the history no longer begins with what the application gave.
            compacted = not start and steps and number != 0 and state.hook_responses
            yield evolve(given, digest="") if compacted else given
        start = index + 1
        step = step if number is None else number + 1


def _has_parts(step: Any) -> bool:
    return bool(step.response.message.parts) and not step.rejected
