"""Asks a provider how many input tokens a request has."""

from functools import partial
from typing import Any

from toolwire.calls.sender import Sender
from toolwire.core.request import Request
from toolwire.errors import ProviderError, RequestError
from toolwire.prepare.plan import Plan
from toolwire.providers.models import Model


async def count_tokens(sender: Sender, model: Model, request: Request[Any] | str) -> int:
    """What `Client.count_tokens` does."""
    return await sender.recovering(model, request, partial(_count, sender))


async def _count(sender: Sender, plan: Plan) -> int:
    model = plan.model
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
        try:
            span.record(tokens := await sender.perform(model, operation, plan))
        except ProviderError as error:
            error.advice = error.advice or _advice(model, error)
            raise
    return tokens


def _advice(model: Model, error: ProviderError) -> str:
    """What to do at the hosts that count tokens for only some models."""
    if model.provider.vendor == "bedrock" and error.status in (400, 404):
        return (
            "Bedrock counts only for a foundation model's id. Claude 4.7 and later are counted on "
            "Mantle instead: use providers.BedrockMantle()."
        )
    if model.provider.vendor == "azure" and error.status == 404:
        return (
            "Azure may not count tokens for this model. Read response.usage after a call instead."
        )
    return ""
