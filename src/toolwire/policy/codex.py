"""Policies that send OpenAI's protocols what Codex sends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from toolwire.core.derived import derived
from toolwire.core.messages import Message
from toolwire.core.parts import Part, ToolResult
from toolwire.core.request import Request
from toolwire.policy.strict import non_strict_tools
from toolwire.protocols.history.adapting import with_parts
from toolwire.protocols.history.replay import without_replay_key
from toolwire.protocols.options import requested_store

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")

_CODEX_PROVIDERS = ("openai", "azure", "bedrock-mantle")
_OPENAI_PROTOCOLS = ("responses", "chat")


def codex_parity(request: Request[T], model: Model) -> Request[T]:
    """`non_strict`, `no_store` and `strip_item_ids`, for OpenAI, Azure and Bedrock Mantle only."""
    if model.provider.name not in _CODEX_PROVIDERS or model.protocol.name not in _OPENAI_PROTOCOLS:
        return request
    changes = _no_store(request, model) | _stripped(request, model)
    return request._with(tools=non_strict_tools(request), **changes)


def no_store(request: Request[T], model: Model) -> Request[T]:
    """Send `store: false` over Responses and Chat, unless the caller set `store`."""
    return request._with(**changes) if (changes := _no_store(request, model)) else request


def strip_item_ids(request: Request[T], model: Model) -> Request[T]:
    """Replay Responses items without their ids, unless the caller asked for storage."""
    return request._with(**changes) if (changes := _stripped(request, model)) else request


def _no_store(request: Request[Any], model: Model) -> dict[str, Any]:
    applies = model.protocol.name in _OPENAI_PROTOCOLS and requested_store(request) is None
    return {"store": False} if applies else {}


def _stripped(request: Request[Any], model: Model) -> dict[str, Any]:
    if model.protocol.name != "responses" or requested_store(request):
        return {}
    messages = [derived(m, _without_ids) if m.role == "assistant" else m for m in request.messages]
    return {"messages": tuple(messages)}


def _without_ids(message: Message) -> Message:
    return with_parts([*map(_without_id, message.parts)], message)


def _without_id(part: Part) -> Part:
    if isinstance(part, ToolResult) or not part.replay or part.replay.protocol != "responses":
        return part
    return without_replay_key(part, "id")
