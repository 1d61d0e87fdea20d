"""Anthropic's own tool search, and the references to deferred tools that it leaves."""

from attrs import evolve

from toolwire.core.definitions import HostedTool
from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part, Text, ToolResult
from toolwire.protocols.base import NativeSearch
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.history.adapting import repaired
from toolwire.protocols.history.replay import BLOCK, loaded_by


def _is_search(item: HostedItem) -> bool:
    called = str(item.replay.data.get("name")) if item.kind == "server_tool_use" else ""
    return item.kind == "tool_search_tool_result" or called.startswith("tool_search_tool")


SEARCH = NativeSearch(
    HostedTool({"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}),
    made=_is_search,
    can_load=lambda tool: True,  # Any tool's result can refer to deferred tools.
)


def drop_dead_references(draft: Draft) -> None:
    """Remove the references to tools that a policy, a hook or their server has since taken away.

    The API refuses those. A request with no tools at all sends its history as it came.
    """
    specs = [tool.spec for tool in draft.tools if isinstance(tool, HostedTool)]
    if not draft.tools or "tools" in draft.overrides or not all("name" in spec for spec in specs):
        return  # A toolset's members are known only to the provider.
    present = {tool.name for tool in draft.tools if not isinstance(tool, HostedTool)}
    present |= {str(spec["name"]) for spec in specs}  # A spec may hold any JSON.
    for index, message in enumerate(draft.messages):
        if message.role != "assistant" and any(map(_defines_tools, message.parts)):
            return
        if dead := {name for part in message.parts for name in _referenced(part)} - present:
            draft.messages[index] = _without(draft, message, frozenset(dead))


def _defines_tools(part: Part) -> bool:
    """Whether `part` is an imported block that adds tools which `tools` does not list."""
    block = part.replay.data.get(BLOCK, {}) if isinstance(part, Text) and part.replay else {}
    return isinstance(tool := block.get("tool"), dict) and "definition" in tool


def _referenced(part: Part) -> list[str]:
    if isinstance(part, ToolResult):
        return [name for content in part.content if content.replay for name in _referenced(content)]
    return [*loaded_by(part.replay)] if part.replay and type(part) in (Text, HostedItem) else []


def _without(scope: Scope, message: Message, dead: frozenset[str]) -> Message:
    scope.warn(f"References to tools that are gone were left out: {', '.join(sorted(dead))}.")
    return repaired([_part_without(part, dead) for part in message.parts], message)


def _part_without(part: Part, dead: frozenset[str]) -> Part:
    if dead.isdisjoint(_referenced(part)):
        return part
    if isinstance(part, ToolResult):
        # References cannot be mixed with text, so the dead ones become text only if all are.
        kept = [content for content in part.content if dead.isdisjoint(_referenced(content))]
        return evolve(part, content=kept or [_part_without(one, dead) for one in part.content])
    if isinstance(part, Text):
        return evolve(part, replay=None)  # An imported block, which now goes as its text.
    assert isinstance(part, HostedItem)
    data = part.replay.data
    live = [name for name in _referenced(part) if name not in dead]
    references = [{"type": "tool_reference", "tool_name": name} for name in live]
    content = {"type": "tool_search_tool_search_result", "tool_references": references}
    return evolve(part, replay=evolve(part.replay, data=data | {"content": content}))
