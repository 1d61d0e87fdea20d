"""Spans' attributes, by their names in the GenAI conventions. None of them holds content.

A value of `None` is not recorded.
"""

from typing import Any, TypeAlias

from toolwire.calls.tracing import Outcome
from toolwire.core.compaction import Compacted, has_summary
from toolwire.core.definitions import full_name
from toolwire.core.embeddings import Embeddings
from toolwire.core.parts import ToolCall
from toolwire.core.request import Request
from toolwire.core.response import Response, RunResult, Usage
from toolwire.loop.conversation import conversation_id
from toolwire.providers.models import Model
from toolwire.runtime.transport.http import http_url

Attributes: TypeAlias = dict[str, Any]

# Providers whose name in the conventions differs from ours.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "bedrock-mantle": "aws.bedrock",
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex": "gcp.vertex_ai",
    "xai": "x_ai",
}
_SETTINGS = ("max_tokens", "temperature", "top_p", "top_k", "seed")


def of_operation(name: str, model: Model) -> Attributes:
    """What is done, and with which model."""
    return {
        "gen_ai.operation.name": name,
        "gen_ai.provider.name": _PROVIDERS.get(model.provider.name, model.provider.name),
        "gen_ai.request.model": model.id,
    }


def of_server(model: Model) -> Attributes:
    """The host and port. The rest of a URL may hold a secret."""
    url = http_url(model.provider.base_url)
    return {"server.address": url.host, "server.port": url.port}


def of_request(request: Request[Any], *, stream: bool) -> Attributes:
    """A model call's settings."""
    return {
        **{f"gen_ai.request.{name}": getattr(request, name) for name in _SETTINGS},
        "gen_ai.request.stop_sequences": request.stop or None,
        "gen_ai.request.stream": stream,
        "gen_ai.request.reasoning.level": request.reasoning_effort,
        "gen_ai.request.previous_response.id": request.previous_response_id,
        "gen_ai.output.type": None if request.output is None else "json",
        "gen_ai.conversation.id": conversation_id(request),
        "gen_ai.conversation.compacted": any(map(has_summary, request.messages)) or None,
    }


def of_tool_call(call: ToolCall) -> Attributes:
    """Which tool is called."""
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": full_name(call),
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.id,
    }


def of_outcome(outcome: Outcome) -> Attributes:
    """What an operation gave, apart from its usage."""
    match outcome:
        case Response():
            return {
                "gen_ai.response.id": outcome.id,
                "gen_ai.response.model": outcome.model,
                "gen_ai.response.finish_reasons": [outcome.finish_reason],
            }
        case RunResult():
            return {"toolwire.stop_reason": outcome.stop_reason}
        case Embeddings():
            size = len(outcome.vectors[0]) if outcome.vectors else None
            return {"gen_ai.embeddings.dimension.count": size}
        case Compacted():
            return {
                "toolwire.compaction.native": outcome.native,
                "toolwire.compaction.messages_after": len(outcome),
            }
        case int():
            return {"toolwire.counted_tokens": outcome}
    return {}


def of_usage(operation: str | None, usage: Usage) -> Attributes:
    """The tokens that an operation used."""
    if operation in ("fetch_response", "cancel"):  # Each poll would count the same tokens again.
        return {}
    if operation == "embeddings":
        return {"gen_ai.usage.input_tokens": usage.input_tokens}
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens,
        # The conventions' earlier name for cache_write, which dashboards may still read.
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
    }
