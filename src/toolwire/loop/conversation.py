"""Conversations that the provider stores, to which a run sends only its new messages."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from toolwire.core.request import Request
from toolwire.loop.state import RunState
from toolwire.providers.models import Model
from toolwire.runtime import UNSET, unstructure


def outgoing(state: RunState, model: Model, request: Request[Any]) -> Request[Any]:
    """`request` as it is sent: without the messages that the provider's conversation has.

    If the history has departed from that conversation, all of it is sent, outside the conversation.
    """
    stored, asked = state.conversation, conversation_id(request)
    if stored is None or asked not in (None, stored.id):
        return request
    same_host = model.provider.name == stored.provider and model.protocol.stateful
    if same_host and stored.length is not None and stored.length <= len(request.messages):
        return evolve(request, messages=request.messages[stored.length :])
    return without_conversation(request)


def leave_conversation(state: RunState) -> RunState:
    """Note that the history no longer matches the provider's conversation, if there is one."""
    if state.conversation is None or state.conversation.length is None:
        return state
    return state._with(conversation=evolve(state.conversation, length=None))


def without_conversation(request: Request[Any]) -> Request[Any]:
    """`request`, no longer naming a conversation that the provider keeps."""
    if conversation_id(request) is None:
        return request
    options: Any = request.options
    if getattr(options, "conversation", None):
        options = evolve(options, conversation=UNSET)
    extra = {k: value for k, value in (request.extra_body or {}).items() if k != "conversation"}
    warning = "The run left its stored conversation, and sent its own history in full."
    return evolve(request, options=options, extra_body=extra, warnings=(*request.warnings, warning))


def conversation_id(request: Request[Any]) -> str | None:
    """The id of the provider's conversation that `request` continues."""
    given = (request.extra_body or {}).get("conversation")
    if not (given := given or getattr(request.options, "conversation", None)):
        return None
    named = unstructure(given)
    found: str | None = named.get("id") if isinstance(named, Mapping) else named
    return found
