"""OpenAI's own tool search."""

from toolwire.core.definitions import HostedTool
from toolwire.core.parts import Part, Reasoning, Text, ToolCall
from toolwire.protocols.base import NativeSearch
from toolwire.protocols.history.replay import without_replay_key


def _mend(parts: list[Part]) -> list[Part]:
    """Reasoning is refused without the item after it, and an id without the reasoning before it."""
    return [
        without_replay_key(part, "id") if isinstance(part, Text | ToolCall) else part
        for part in parts
        if not isinstance(part, Reasoning)
    ]


SEARCH = NativeSearch(
    HostedTool({"type": "tool_search"}),
    made=lambda item: item.kind in ("tool_search_call", "tool_search_output"),
    can_load=lambda tool: isinstance(tool, HostedTool) and tool.spec.get("type") == "tool_search",
    mend=_mend,
    needs_deferred=True,
)
