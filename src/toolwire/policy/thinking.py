"""A policy for applications that edit a conversation which has Claude's bound thinking in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from attrs import evolve

from toolwire.core.derived import derived
from toolwire.core.request import Request
from toolwire.prepare.plan import merge, overrides
from toolwire.protocols.history.adapting import without_reasoning
from toolwire.protocols.messages.betas import BLOCK_BINDING
from toolwire.runtime.jsonio import JsonObject

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")

_CONVERSE_FIELDS = "additionalModelRequestFields"


def drop_stale_thinking(request: Request[T], model: Model) -> Request[T]:
    """Let a conversation go on after its system text, tools or earlier messages have changed.

    Recent Claude models refuse thinking whose prefix has changed. This asks the provider to drop
    such blocks instead. Where it cannot be asked, all thinking is left out, with a warning.
    """
    if not model.profile.binds_thinking:
        return request
    protocol, own = model.protocol.name, overrides(request, model)
    fields = own.get(_CONVERSE_FIELDS) or {} if protocol == "converse" else own
    thinking = fields.get("thinking") or {}
    if "block_binding" in thinking:
        return request
    efforts = model.profile.efforts
    off = request.reasoning_effort == "none" and (efforts is None or "none" in efforts)
    # Only adaptive thinking takes the setting.
    adaptive = thinking.get("type", None if off else "adaptive") == "adaptive"
    if not adaptive or protocol not in ("messages", "converse"):
        return _without_thinking(request)
    binding = {"prefix_mismatch_behavior": "drop_block"}
    asked: JsonObject = {"thinking": {"type": "adaptive", "block_binding": binding}}
    extra = dict(request.extra_body or {})
    if protocol == "converse":
        asked["anthropic_beta"] = list(
            dict.fromkeys([*fields.get("anthropic_beta", ()), BLOCK_BINDING])
        )
        return evolve(request, extra_body=merge(extra, {_CONVERSE_FIELDS: asked}))
    return evolve(request, extra_body=merge(extra, asked))  # Messages adds the beta itself.


def _without_thinking(request: Request[T]) -> Request[T]:
    messages = tuple([derived(message, without_reasoning) for message in request.messages])
    if messages == request.messages:
        return request
    warning = "drop_stale_thinking left out all thinking, as it cannot ask for drop_block here."
    return evolve(request, messages=messages, warnings=(*request.warnings, warning))
