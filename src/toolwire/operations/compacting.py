"""Compacts a conversation: by the provider where it can, and otherwise with a summary."""

from collections.abc import Sequence
from http import HTTPStatus
from itertools import takewhile
from typing import Any

from attrs import evolve

from toolwire.calls.call import log
from toolwire.core.compaction import Compacted
from toolwire.core.messages import Message
from toolwire.core.parts import ToolResult
from toolwire.core.request import Request
from toolwire.errors import ProviderError
from toolwire.operations.sending import Operations
from toolwire.operations.summary import Generate, summarise
from toolwire.providers.base import Model

# What a gateway or a local server behind the vendor's own class says of an unknown path.
_NO_SUCH_ENDPOINT = (
    HTTPStatus.NOT_FOUND,
    HTTPStatus.METHOD_NOT_ALLOWED,
    HTTPStatus.NOT_IMPLEMENTED,
)


async def compact(
    operations: Operations, generate: Generate, model: Model, request: Request[Any]
) -> Compacted:
    """The messages that replace `request`'s. A turn that awaits results follows them unchanged."""
    with operations.tracer.compaction(model, request) as span:
        span.record(compacted := await _compact(operations, generate, model, request))
    return compacted


async def _compact(
    operations: Operations, generate: Generate, model: Model, request: Request[Any]
) -> Compacted:
    end = _finished_length(request.messages)
    finished, rest = evolve(request, messages=request.messages[:end]), request.messages[end:]
    system = [*takewhile(lambda message: message.role == "system", finished.messages)]
    native = "compaction" in model.target.native
    # Only the provider can compact the messages that it stores.
    if len(system) == end and not (native and request.previous_response_id):
        return Compacted(request.messages)
    if native:
        try:
            made = await operations.compact(model, finished)
            new = _without_repeats(made, [*system, Message.system(request.system)])
            return Compacted([*system, *new, *rest], made.responses, native=True)
        except ProviderError as error:
            if error.status not in _NO_SUCH_ENDPOINT or request.previous_response_id:
                raise
            log.warning("%s did not compact (%s). Asking for a summary.", model.id, error.status)
    made = await summarise(generate, model, finished)
    return Compacted([*made, *rest], made.responses)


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
