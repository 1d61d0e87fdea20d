"""What the application has said in a run. Hooks may rewrite the history, so this is kept apart."""

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from itertools import compress, count
from operator import ne

from attrs import evolve, field, frozen

from toolwire.core.messages import Message
from toolwire.core.parts import ToolResult
from toolwire.core.response import Step


@frozen
class Input:
    """Messages that the application gave at one time.

    Attributes:
        id: The application's own name for them.
        turn: The number of the turn that they belong to, from 0.
        step: How many steps came before them; `None` while they are queued.
        position: Their index in the history; `None` if they are queued, or a hook has moved them.
        agent: The agent that a handoff had given the conversation.
        digest: If a hook has edited them, the originals' fingerprint; "" if those are unknown.
    """

    messages: tuple[Message, ...] = field(repr=False)
    id: str | None = None
    turn: int = 0
    step: int | None = None
    position: int | None = None
    agent: str | None = None
    digest: str | None = None


def digest_of(messages: Sequence[Message]) -> str:
    """A fingerprint, by which messages are recognised without being kept."""
    from toolwire.core.storage import dumps

    return sha256(dumps(messages).encode()).hexdigest()


def transcript(
    inputs: Sequence[Input], steps: Sequence[Step], edited: Sequence[ToolResult]
) -> tuple[Message, ...]:
    """The conversation, without what hooks added or removed. Their edits of results are kept."""
    # Only a state of version 1 can have two results with one id. An edit then fits neither.
    uses = Counter(result.call_id for step in steps for result in step.results)
    edits = {result.call_id: result for result in edited if uses[result.call_id] == 1}
    said: dict[int | None, list[Message]] = {}
    for given in inputs:
        said.setdefault(given.step, []).extend(given.messages)
    messages: list[Message] = []
    for number, step in enumerate(steps):
        messages += said.get(number, ())
        if not step.rejected:
            results = (edits.get(result.call_id, result) for result in step.results)
            messages += [step.response.message, *(Message("tool", each) for each in results)]
    return (*messages, *said.get(len(steps), ()))


def shared_length(old: Sequence[Message], new: Sequence[Message]) -> int:
    """How many messages at the start of both are equal."""
    if new[: len(old)] == old:
        return len(old)
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


class Rewrite:
    """A hook's change to the history, other than adding to its end."""

    def __init__(self, old: tuple[Message, ...], new: tuple[Message, ...]) -> None:
        self._old, self._new = old, new
        self._in_place = [m.role for m in old] == [m.role for m in new[: len(old)]]
        self._same_start = shared_length(old, new)
        self._same_end = shared_length(old[::-1], new[::-1])

    def moved(self, position: int) -> int | None:
        """Where a place in the old history is now; `None` if what was there was replaced."""
        if self._in_place:
            return position
        if position >= len(self._old) - self._same_end:
            return position + len(self._new) - len(self._old)
        return position if position < self._same_start else None

    def applied_to(self, given: Input) -> Input:
        """`given` at its new place. An edit in place, such as a redaction, reaches it too."""
        if (start := given.position) is None:
            return given
        if not self._in_place:
            return given if (now := self.moved(start)) == start else evolve(given, position=now)
        if (edited := self._new[start : start + len(given.messages)]) == given.messages:
            return given
        digest = digest_of(given.messages) if given.digest is None else given.digest
        return evolve(given, messages=edited, digest=digest)

    def edited_results(self, earlier: tuple[ToolResult, ...]) -> tuple[ToolResult, ...]:
        """The `earlier` edits of tool results, with those that this change makes."""
        old, new = (_results(each[self._same_start :]) for each in (self._old, self._new))
        edits = {id: result for id, result in new.items() if old.get(id, result) != result}
        if not edits:
            return earlier
        return (*(result for result in earlier if result.call_id not in edits), *edits.values())


def _results(messages: Sequence[Message]) -> dict[str, ToolResult]:
    parts = (part for message in messages if message.role == "tool" for part in message.parts)
    return {part.call_id: part for part in parts if isinstance(part, ToolResult)}
