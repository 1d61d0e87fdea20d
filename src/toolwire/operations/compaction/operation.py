"""Compacts a conversation: by the provider where it can, and otherwise with a summary."""

from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from typing import Any

from attrs import evolve

from toolwire.calls.call import log
from toolwire.calls.sender import Sender
from toolwire.core.compaction import NOTES_HEADING, Compacted
from toolwire.core.messages import Message
from toolwire.core.parts import ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import DecodeError, OutputError, ProviderError, QuotaError, RateLimitError
from toolwire.operations.compaction.history import media_in, notes_on
from toolwire.operations.compaction.summary import summarise
from toolwire.operations.parsing import parse
from toolwire.prepare.plan import Plan
from toolwire.prepare.policies import check_model
from toolwire.providers.models import Model


async def compact(
    sender: Sender,
    model: Model,
    request: Request[Any],
    *,
    keep: Sequence[Message] = (),
    natively: bool = True,
    billed: list[Response[Any]] | None = None,
) -> Compacted:
    """The messages that replace `request`'s. A turn that awaits results follows them unchanged.

    Args:
        keep: Messages of the user's that must stay as they are. System messages always do.
        natively: Whether to try the provider's own compaction.
        billed: Gets each reply as it arrives, so that the caller has them after a failure too.
    """
    check_model(model)
    billed = [] if billed is None else billed
    end = _finished_length(request.messages)
    older, rest = request.messages[:end], request.messages[end:]
    system = [message for message in older if message.role == "system"]
    natively = natively and "compaction" in model.target.native
    with sender.tracer.compaction(model, request) as span:
        # Only the provider can compact the messages that it stores.
        if len(system) == end and not (natively and request.previous_response_id):
            compacted = Compacted(request.messages)
        else:
            finished = evolve(request, messages=older)
            native = await _try_provider(sender, model, finished, billed) if natively else None
            made = native or [await summarise(sender, model, finished, billed)]
            # OpenAI returns system and user messages too.
            made = [message for message in made if message.role != "system"]
            returned = [*map(_outline, made)]
            missing = [message for message in keep if _outline(message) not in returned]
            notes = notes_on(older, [*made, *missing])
            made = [message for message in made if not message.text.startswith(NOTES_HEADING)]
            messages = [*system, *made, *notes, *missing, *rest]
            compacted = Compacted(messages, billed, native=bool(native))
        span.record(compacted)
    return compacted


def _outline(message: Message) -> object:
    """What tells a message from others, after a round trip through a provider's JSON."""
    return message.role, message.text, len([*media_in([message])])


async def _try_provider(
    sender: Sender, model: Model, request: Request[Any], billed: list[Response[Any]]
) -> list[Message] | None:
    """The provider's compaction, or `None` if it overflowed, was refused or was ignored."""
    try:
        made = await _by_provider(sender, model, request)
    except (ProviderError, OutputError, DecodeError) as error:
        if isinstance(error, OutputError):
            billed.append(error.response)
        bad_key = isinstance(error, ProviderError) and error.status == HTTPStatus.UNAUTHORIZED
        if bad_key or isinstance(error, RateLimitError | QuotaError):
            raise  # A summary would fail in the same way.
        if request.previous_response_id:
            raise  # A summary would lack the messages that the provider stores.
        log.warning(
            "%s did not compact (%s). Asking for a summary.", model.id, type(error).__name__
        )
        return None
    billed += made.responses if made else []
    return made


async def _by_provider(sender: Sender, model: Model, request: Request[Any]) -> Compacted | None:
    """Have the provider compact a conversation whose last turn is finished, if it takes that."""
    match model.protocol.name:
        case "responses":
            from toolwire.protocols.responses.operations import COMPACTION_FIELDS, compact
        case "messages":
            from toolwire.protocols.messages.operations import COMPACTION_FIELDS, compact
        case _:
            return None
    # These shape an answer, and a compaction gives none.
    forced = request.tool_choice not in (None, "auto", "none")
    request = evolve(request, output=None, stop=(), max_tokens=None)
    request = evolve(request, tool_choice=None if forced else request.tool_choice)
    request = evolve(request, extra_body={**COMPACTION_FIELDS, **(request.extra_body or {})})

    async def send(plan: Plan) -> Compacted | None:
        operation = compact(model.target, plan.json(), partial(parse, sender, model, plan))
        if operation is None:
            return None
        with sender.tracer.operation("compact", model) as span:
            compacted = await sender.perform(
                model, operation, plan, bill=lambda made: made.responses[0]
            )
            for response in compacted.responses:
                span.record(response)
        return compacted

    return await sender.recovering(model, request, send)


def _finished_length(messages: Sequence[Message]) -> int:
    """How many messages come before a last turn whose calls are not all answered."""
    answered = set()
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message.role == "assistant":
            waiting = any(call.id not in answered for call in message.tool_calls)
            return index if waiting else len(messages)
        answered |= {part.call_id for part in message.parts if isinstance(part, ToolResult)}
    return len(messages)
