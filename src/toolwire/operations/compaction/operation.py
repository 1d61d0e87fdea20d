"""Compacts a conversation: by the provider where it can, and otherwise with a summary."""

from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from itertools import takewhile
from typing import Any

from attrs import evolve

from toolwire.calls.call import log
from toolwire.calls.sender import Sender
from toolwire.core.compaction import Compacted
from toolwire.core.messages import Message
from toolwire.core.parts import ToolResult
from toolwire.core.request import Request
from toolwire.errors import ProviderError, RequestError
from toolwire.operations.compaction.summary import summarise
from toolwire.operations.parsing import parse
from toolwire.prepare.policies import check_model
from toolwire.providers.base import Model

# What a gateway or a local server behind the vendor's own class says of an unknown path.
_NO_SUCH_ENDPOINT = (
    HTTPStatus.NOT_FOUND,
    HTTPStatus.METHOD_NOT_ALLOWED,
    HTTPStatus.NOT_IMPLEMENTED,
)


async def compact(sender: Sender, model: Model, request: Request[Any]) -> Compacted:
    """The messages that replace `request`'s. A turn that awaits results follows them unchanged."""
    check_model(model)
    with sender.tracer.compaction(model, request) as span:
        span.record(compacted := await _compact(sender, model, request))
    return compacted


async def _compact(sender: Sender, model: Model, request: Request[Any]) -> Compacted:
    end = _finished_length(request.messages)
    finished, rest = evolve(request, messages=request.messages[:end]), request.messages[end:]
    system = [*takewhile(lambda message: message.role == "system", finished.messages)]
    native = "compaction" in model.target.native
    # Only the provider can compact the messages that it stores.
    if len(system) == end and not (native and request.previous_response_id):
        return Compacted(request.messages)
    if native:
        try:
            made = await _by_provider(sender, model, finished)
            new = _without_repeats(made, [*system, Message.system(request.system)])
            return Compacted([*system, *new, *rest], made.responses, native=True)
        except ProviderError as error:
            if error.status not in _NO_SUCH_ENDPOINT or request.previous_response_id:
                raise
            log.warning("%s did not compact (%s). Asking for a summary.", model.id, error.status)
    made = await summarise(sender, model, finished)
    return Compacted([*made, *rest], made.responses)


async def _by_provider(sender: Sender, model: Model, request: Request[Any]) -> Compacted:
    """Have the provider compact a conversation whose last turn is finished."""
    match model.protocol.name:
        case "responses":
            from toolwire.protocols.responses.operations import COMPACTION_FIELDS, compact
        case "messages":
            from toolwire.protocols.messages.operations import COMPACTION_FIELDS, compact
        case name:
            raise RequestError(f"{name} has no operation compact.")
    # These shape an answer, and a compaction gives none.
    forced = request.tool_choice not in (None, "auto", "none")
    request = evolve(request, output=None, stop=(), max_tokens=None)
    request = evolve(request, tool_choice=None if forced else request.tool_choice)
    request = evolve(request, extra_body={**COMPACTION_FIELDS, **(request.extra_body or {})})
    plan = sender.plan(model, request)
    operation = compact(model.target, plan.json(), partial(parse, sender, model, plan))
    with sender.tracer.operation("compact", model) as span:
        compacted = await sender.perform(
            model, operation, plan, bill=lambda made: made.responses[0]
        )
        for response in compacted.responses:
            span.record(response)
    return compacted


def _without_repeats(made: Sequence[Message], system: Sequence[Message]) -> list[Message]:
    """OpenAI can return the system messages that it was sent, and those are sent again anyway."""
    known = {message.text for message in system}
    return [message for message in made if message.role != "system" or message.text not in known]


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
