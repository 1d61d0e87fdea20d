"""A hook that keeps a long run within the model's context.

The hook has no state of its own. What it must remember is a note in the run's state, so that it
acts in the same way after a resume.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, overload

from attrs import evolve

from toolwire.calls.sender import Sender
from toolwire.core.compaction import TRANSCRIPT, is_compaction, summary_in
from toolwire.core.messages import Message
from toolwire.core.response import Response
from toolwire.errors import (
    ContextOverflowError,
    RequestError,
    ToolwireError,
)
from toolwire.loop import NextStep
from toolwire.loop.conversation import without_conversation
from toolwire.operations.compaction import history, operation, size
from toolwire.operations.compaction.summary import transcript
from toolwire.operations.context_limits import context_limit, learn_limit
from toolwire.prepare.policies import searches_natively
from toolwire.protocols.encoding.draft import Scope
from toolwire.protocols.history.adapting import with_parts, with_summaries, without_reasoning
from toolwire.runtime.limits import check_amount, check_count
from toolwire.tools.names import search_among

if TYPE_CHECKING:
    from toolwire.client import Client

log = logging.getLogger("toolwire")

# The default threshold, as a share of the context. The rest is room for the next reply and results.
_THRESHOLD_SHARE = 0.75
# The kept turns may take this share of the threshold, so that compacting is not due again at once.
_KEPT_SHARE = 0.4
# After an attempt, the context must grow by this share before the next one is paid for.
_GROWTH_SHARE = 0.5
# Characters of each tool result in the transcript that an encrypted compaction keeps.
_TRANSCRIBED_LENGTH = 1000
# After an overflow, the latest results may be cut to this share of the longest one.
_SHORTENED_SHARE = 0.25
_NOTE = "compaction"


class _Note(NamedTuple):
    """What the run remembers of the hook's last attempt.

    Attributes:
        edited: How many steps the run had when the history last changed.
        size: The tokens that the attempt left, whether or not it worked.
        model: The model that it was for. Another has its own context and its own compaction.
        natively: False once that model's own compaction has failed.
    """

    edited: int = 0
    size: int = 0
    model: str = ""
    natively: bool = True

    @classmethod
    def of(cls, step: NextStep) -> "_Note":
        note = cls(**step.notes.get(_NOTE, {}))
        model = f"{step.model.provider.name}:{step.model.id}"
        return note if note.model == model else cls(note.edited, model=model)

    def kept_in(self, step: NextStep) -> NextStep:
        return step.noting(_NOTE, self._asdict())


class CompactHook(Protocol):
    """A hook for both `before_step` and `on_error`."""

    @overload
    async def __call__(self, step: NextStep, /) -> NextStep | None: ...
    @overload
    async def __call__(self, error: ToolwireError, step: NextStep, /) -> NextStep | None: ...


def compact(client: "Client", *, above: int | None = None, keep: int = 2) -> CompactHook:
    """A hook that compacts older turns as `client.compact` does, and leaves them if that fails.

    As `before_step`, it acts when the next call's input would pass `above`. As `on_error`, it acts
    on a `ContextOverflowError`: first it clears old tool results, and if need be it then compacts.

    Args:
        above: In tokens. By default, three quarters of the model's context limit.
        keep: The most replies to keep word for word, each with its tool results.
    """
    if not hasattr(client, "compact"):
        raise RequestError("compact takes the client first: write compact(client, above=tokens).")
    if above is not None:
        check_amount("above", above, "tokens")
    check_count("keep", keep)

    async def compact(first: Any, step: Any = None, /) -> NextStep | None:
        if step is None:
            return await _before_step(client._sender, first, above, keep)
        if not isinstance(first, ContextOverflowError):
            return None
        learn_limit(step.model, first, _size(step))
        return await _make_room(client._sender, step, keep)

    return compact


# When to act


async def _before_step(
    sender: Sender, step: NextStep, above: int | None, keep: int
) -> NextStep | None:
    limit = step.model.profile.context_limit
    if (threshold := above) is None:
        if (limit := await context_limit(sender, step.model)) is None:
            return None  # The first overflow will tell the limit.
        threshold = int(limit * _THRESHOLD_SHARE)
    if (tokens := _size(step)) <= threshold or tokens <= _worth_another_attempt(step, limit):
        return None
    return await _compacted(sender, step, keep, int(threshold * _KEPT_SHARE))


def _size(step: NextStep) -> int:
    request = evolve(step.request, messages=_as_read(step))
    return size.context_size(request, step.progress.steps[_Note.of(step).edited :])


def _worth_another_attempt(step: NextStep, limit: int | None) -> float:
    """The size that the context must pass, given what the last attempt left."""
    note = _Note.of(step)
    if not note.size:
        return 0
    # The first reply after an edit has the provider's count, which sees what an estimate cannot.
    after = step.progress.steps[note.edited : note.edited + 1]
    left = max([note.size, *(size.input_size(done.response) for done in after)])
    return left + _GROWTH_SHARE * (min(left, limit - left) if limit and limit > left else left)


def _as_read(step: NextStep) -> list[Message]:
    """The history, with another provider's compaction as the text that is sent for it."""
    return list(with_summaries(Scope(step.model.target), step.request.messages))


# Compacting


async def _compacted(sender: Sender, step: NextStep, keep: int, room: int) -> NextStep | None:
    """`step` with its older turns replaced, or else with a note that this failed."""
    messages, note = _as_read(step), _Note.of(step)
    if (cut := history.find_cut(messages, keep, room)) is None:
        return None
    older, kept = messages[:cut], messages[cut:]
    task = [messages[index] for index in _task(step, messages) if index < cut]
    sender = evolve(sender, policies=(*sender.policies, *step._policies))
    request = without_conversation(evolve(step.request, messages=older))
    natively = note.natively or request.previous_response_id is not None
    billed: list[Response[Any]] = []
    try:
        made = await operation.compact(
            sender, step.model, request, keep=task, natively=natively, billed=billed
        )
    except ToolwireError as error:
        log.warning(
            "The conversation was left as it is: compacting raised %s", type(error).__name__
        )
        return note._replace(size=_size(step)).kept_in(reduce(NextStep.counting, billed, step))
    step = note._replace(natively=made.native).kept_in(reduce(NextStep.counting, billed, step))
    if not made.native:
        return _edited(step, [*made, *kept])
    step = step.with_request(previous_response_id=None)
    plain = history.without_in_band_items(older, step.progress.steps)
    replaced = sender.rewritten(step.model, evolve(request, messages=plain)).messages
    replacement = [_with_transcript(message, replaced) for message in made]
    return _edited(step, replacement + kept, keep_thinking=_keeps_binding(step, older, made))


def _task(step: NextStep, messages: list[Message]) -> list[int]:
    """The indexes of the user's latest messages, and of those that began the turn.

    The latest may be only an aside, or a hook's correction.
    """
    found = set(history.latest_turn(messages))
    turn = [given.messages for given in step._inputs if given.turn == step._inputs[-1].turn]
    for said in turn[:1] + turn[-1:]:
        for message in (said[index] for index in history.latest_turn(said)):
            found.update([i for i, each in enumerate(messages) if each == message][-1:])
    return sorted(found)


def _with_transcript(message: Message, older: Sequence[Message]) -> Message:
    """Give an encrypted compaction the text that it replaced, so that the run can still move."""
    parts = list(message.parts)
    for index, part in enumerate(parts):
        if is_compaction(part) and summary_in(part) is None:
            # This raises if an earlier compaction is encrypted too, and has no transcript.
            with suppress(RequestError):
                text = transcript(size.not_superseded(older), _TRANSCRIBED_LENGTH)
                replay = evolve(part.replay, data={**part.replay.data, TRANSCRIPT: text})
                parts[index] = evolve(part, replay=replay)
    return with_parts(parts, message)


def _keeps_binding(step: NextStep, older: Sequence[Message], made: Sequence[Message]) -> bool:
    """Anthropic's block stands for what later thinking is bound to, if nothing else has changed."""
    # A local search hides the tools that only the older turns found.
    search = search_among(step.request.tools)
    if search and not searches_natively(step.model, search):
        return False
    return list(made[:-1]) == [*takewhile(lambda message: message.role == "system", older)]


async def _make_room(sender: Sender, step: NextStep, keep: int) -> NextStep | None:
    """After an overflow, take the next measure that makes the conversation shorter."""
    messages = _as_read(step)
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    last = max(replies, default=0)
    older, latest = messages[:last], messages[last:]
    shortened = history.shorten_results(latest, _SHORTENED_SHARE)
    if shortened != latest and size.estimate(latest) > size.estimate(older):
        return _edited(step, older + shortened)
    if (cleared := history.clear_results(older, step.request.tools)) != older:
        return _edited(step, cleared + latest)
    compacted = await _compacted(sender, step, keep, int(size.estimate(messages) * _KEPT_SHARE))
    if compacted and compacted.request.messages != step.request.messages:
        return compacted
    return _edited(compacted or step, older + shortened) if shortened != latest else None


def _edited(step: NextStep, messages: list[Message], *, keep_thinking: bool = False) -> NextStep:
    """`step` with an edited history. Thinking that is bound to the old one would be refused."""
    if step.model.profile.binds_thinking and not keep_thinking:
        messages = [message for message in map(without_reasoning, messages) if message.parts]
    step = step.with_request(messages=messages)
    left = size.context_size(step.request, ())
    return _Note.of(step)._replace(edited=len(step.progress.steps), size=left).kept_in(step)
