"""A hook that keeps a long run within the model's context."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, overload

from attrs import evolve

from toolwire.core.compaction import has_summary
from toolwire.core.messages import Message
from toolwire.errors import (
    ConfigurationError,
    ContextOverflowError,
    OutputError,
    RequestError,
    ToolwireError,
)
from toolwire.loop import NextStep
from toolwire.loop.conversation import without_conversation
from toolwire.operations.compaction import history
from toolwire.prepare.policies import searches_natively
from toolwire.protocols.history.adapting import without_reasoning
from toolwire.runtime.limits import check_amount, check_count
from toolwire.tools.names import search_among

if TYPE_CHECKING:
    from toolwire.client import Client

log = logging.getLogger("toolwire")

# The default threshold, as a share of the context. The rest is room for the next reply and results.
_THRESHOLD_SHARE = 0.75
# The kept turns may take this share of the threshold, so that compacting is not due again at once.
_KEPT_SHARE = 0.4
# After an overflow, the latest results may be cut to this share of the longest one.
_SHORTENED_SHARE = 0.25


class CompactHook(Protocol):
    """A hook for both `before_step` and `on_error`."""

    @overload
    async def __call__(self, step: NextStep, /) -> NextStep | None: ...
    @overload
    async def __call__(self, error: ToolwireError, step: NextStep, /) -> NextStep | None: ...


def compact(client: "Client", *, above: int | None = None, keep: int = 2) -> CompactHook:
    """A hook that replaces older turns with `client.compact`, and leaves them if that fails.

    As `before_step`, it acts when the next call's input would pass `above`. As `on_error`, it acts
    on a `ContextOverflowError`: first it clears old tool results, and if need be it then compacts.

    Args:
        above: In tokens. By default, three quarters of the profile's `context_limit`.
        keep: The most replies to keep word for word, each with its tool results.
    """
    if not hasattr(client, "compact"):
        raise RequestError("compact takes the client first: write compact(client, above=tokens).")
    if above is not None:
        check_amount("above", above, "tokens")
    check_count("keep", keep)

    async def compact(first: Any, step: Any = None, /) -> NextStep | None:
        if step is not None:
            overflowed = isinstance(first, ContextOverflowError)
            return await _make_room(client, step, keep) if overflowed else None
        threshold = _threshold(first) if above is None else above
        if history.context_size(first, keep) <= threshold:
            return None
        return await _compacted(client, first, keep, int(threshold * _KEPT_SHARE))

    return compact


def _threshold(step: NextStep) -> int:
    if (limit := step.model.profile.context_limit) is None:
        raise ConfigurationError(
            f"The context limit of {step.model.id} is not known. "
            "Write compact(client, above=tokens), or give the model a profile."
        )
    return int(limit * _THRESHOLD_SHARE)


async def _compacted(client: "Client", step: NextStep, keep: int, room: int) -> NextStep | None:
    messages = step.request.messages
    if (cut := history.find_cut(messages, keep, room)) is None:
        return None
    older, kept = messages[:cut], messages[cut:]
    try:
        request = without_conversation(evolve(step.request, messages=older))
        made = await client.compact(step.model, request)
    except ToolwireError as error:
        log.warning(
            "The conversation was left as it is: compacting raised %s", type(error).__name__
        )
        return step.counting(error.response) if isinstance(error, OutputError) else None
    for response in made.responses:
        step = step.counting(response)
    if not made.native:
        return _edited(step, [*made, *_current_task(older, kept, room), *kept])
    step = step.with_request(messages=[*made, *kept], previous_response_id=None)
    # A local search hides the tools that only the older turns found, and thinking is bound to them.
    search = search_among(step.request.tools)
    is_local = search and not searches_natively(step.model, search)
    return _edited(step, [*made, *kept]) if is_local else step


def _current_task(older: Sequence[Message], kept: Sequence[Message], room: int) -> list[Message]:
    """The user's last message, if only a summary would be left of it and it is short."""
    asked = [m for m in (*older, *kept) if m.role == "user" and not has_summary(m)][-1:]
    is_kept = any(message.role == "user" for message in kept)
    return [] if is_kept or history.estimate(asked) > room else asked


async def _make_room(client: "Client", step: NextStep, keep: int) -> NextStep | None:
    """Take the next measure that makes the conversation shorter."""
    messages = list(step.request.messages)
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    last = max(replies, default=0)
    older, latest = messages[:last], messages[last:]
    shortened = history.shorten_results(latest, _SHORTENED_SHARE)
    cleared = history.clear_results(older)
    if shortened != latest and history.estimate(latest) > history.estimate(older):
        return _edited(step, older + shortened)
    if cleared != older:
        return _edited(step, cleared + latest)
    compacted = await _compacted(client, step, keep, int(history.estimate(messages) * _KEPT_SHARE))
    if compacted and compacted.request.messages != step.request.messages:
        return compacted
    return _edited(compacted or step, older + shortened) if shortened != latest else None


def _edited(step: NextStep, messages: list[Message]) -> NextStep:
    """`step` with an edited history. Thinking that is bound to the old one would be refused."""
    if step.model.profile.binds_thinking:
        messages = [message for message in map(without_reasoning, messages) if message.parts]
    return step.with_request(messages=messages)
