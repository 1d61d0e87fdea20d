"""The providers' own tool searches: how to ask for one, and what one leaves in a history."""

from collections.abc import Iterator

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part, Reasoning, Replay, Text, ToolCall
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.encoding.replay import BLOCK, is_for, without_replay_key
from toolwire.runtime.jsonio import JsonObject

SEARCH_TOOLS: dict[str, JsonObject] = {
    "responses": {"type": "tool_search"},
    "messages": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
}
"""What `ToolSearch()` stands for, on each protocol that has `defer_loading`."""

_SEARCH_ITEMS = ("tool_search_call", "tool_search_output", "tool_search_tool_result")
_LOADING = (
    "tool_search_output",
    "additional_tools",
    "tool_search_tool_result",
    "tool_reference",
    "tool_addition",
)


def loaded_by(replay: Replay) -> Iterator[str]:
    """The full names of the tools that a hosted item, or an imported block, gave the model."""
    block = replay.data.get(BLOCK, replay.data)
    if block.get("type") in _LOADING:
        yield from _names(block, "")


def _names(value: object, prefix: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _names(item, prefix)
    elif isinstance(value, dict):
        name = value.get("tool_name") or value.get("name")
        if value.get("type") == "namespace":
            yield from _names(value.get("tools"), f"{name}_")
        elif name:
            yield f"{prefix}{name}"
        else:
            for key in ("tools", "tool", "content", "tool_references"):
                yield from _names(value.get(key), prefix)


def drop_searches(draft: Draft) -> None:
    """Take the provider's searches out of the history, for a request that searches locally."""
    if draft.survey.hosted_items:
        draft.rewrite(_without_searches)


def _without_searches(scope: Scope, message: Message) -> Message | None:
    parts = [part for part in message.parts if not _is_search(scope, part)]
    if len(parts) == len(message.parts):
        return message
    scope.warn("The provider's tool searches were left out of the history: this search is local.")
    if scope.target.protocol == "responses":
        # Reasoning is refused without the item after it, and an id without the reasoning before it.
        parts = [_without_id(part) for part in parts if not isinstance(part, Reasoning)]
    return Message("assistant", parts) if parts else None


def _is_search(scope: Scope, part: Part) -> bool:
    if not isinstance(part, HostedItem) or not is_for(scope.target, part.replay):
        return False
    called = str(part.replay.data.get("name")) if part.kind == "server_tool_use" else ""
    return part.kind in _SEARCH_ITEMS or called.startswith("tool_search_tool")


def _without_id(part: Part) -> Part:
    return without_replay_key(part, "id") if isinstance(part, Text | ToolCall) else part
