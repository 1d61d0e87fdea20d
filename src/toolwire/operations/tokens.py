"""Asks a provider how many input tokens a request has."""

from typing import Any

from toolwire.calls.sender import Sender
from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.providers.base import Model


async def count_tokens(sender: Sender, model: Model, request: Request[Any] | str) -> int:
    """What `Client.count_tokens` does."""
    plan = sender.plan(model, request)
    match model.protocol.name:
        case "responses":
            from toolwire.protocols.responses.operations import count_tokens as counting
        case "messages":
            from toolwire.protocols.messages.operations import count_tokens as counting
        case "gemini":
            from toolwire.protocols.gemini.operations import count_tokens as counting
        case "converse":
            from toolwire.protocols.converse.operations import count_tokens as counting
        case name:
            raise RequestError(
                f"{name} has no operation count_tokens. Read response.usage after a call instead."
            )
    operation = counting(model.target, plan.json())
    with sender.tracer.operation("count_tokens", model) as span:
        span.record(tokens := await sender.perform(model, operation, plan))
    return tokens
