"""Policies that send OpenAI's protocols what Codex sends."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import Part, ToolResult
from toolwire.core.request import Request
from toolwire.policy.common import compose
from toolwire.policy.strict import non_strict
from toolwire.runtime import WireModel, unstructure

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")

_CODEX_PROVIDERS = ("openai", "azure", "bedrock-mantle")
_OPENAI_PROTOCOLS = ("responses", "chat")


def codex_parity(request: Request[T], model: Model) -> Request[T]:
    """`non_strict`, `no_store` and `strip_item_ids`, for OpenAI, Azure and Bedrock Mantle only."""
    if model.provider.name in _CODEX_PROVIDERS and model.protocol.name in _OPENAI_PROTOCOLS:
        return compose(non_strict, no_store, strip_item_ids)(request, model)
    return request


def no_store(request: Request[T], model: Model) -> Request[T]:
    """Send `store: false` over Responses and Chat, unless the caller set `store`."""
    if model.protocol.name in _OPENAI_PROTOCOLS and _requested_store(request) is None:
        return evolve(request, store=False)
    return request


def strip_item_ids(request: Request[T], model: Model) -> Request[T]:
    """Replay Responses items without their ids, unless the caller asked for storage."""
    if model.protocol.name != "responses" or _requested_store(request):
        return request
    return evolve(request, messages=list(map(_without_ids, request.messages)))


def _requested_store(request: Request[Any]) -> bool | None:
    """The caller's `store` setting: from `extra_body`, else `options`, else the request."""
    options = unstructure(request.options) if isinstance(request.options, WireModel) else {}
    said = (request.extra_body or {}).get("store"), options.get("store")
    return next((value for value in said if isinstance(value, bool)), request.store)


# Successive requests replay the same messages, so each is stripped once and cached by `id()` until
# it is garbage collected. `None` means that the message had no ids to strip.
_stripped: dict[int, Message | None] = {}


def _without_ids(message: Message) -> Message:
    if message.role != "assistant":
        return message
    if (key := id(message)) not in _stripped:
        parts = tuple(map(_without_id, message.parts))
        _stripped[key] = None if parts == message.parts else evolve(message, parts=parts)
        weakref.finalize(message, _stripped.pop, key, None)
    return _stripped[key] or message


def _without_id(part: Part) -> Part:
    if isinstance(part, ToolResult) or not part.replay or part.replay.protocol != "responses":
        return part
    data = {key: value for key, value in part.replay.data.items() if key != "id"}
    return evolve(part, replay=evolve(part.replay, data=data))
