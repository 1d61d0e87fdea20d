"""Notices when a dict inside a message or a tool is edited in place, so nothing stale is reused.

Each caller gives its own `key`, and calls these before it passes the values to `core.reuse`.
"""

from collections.abc import Hashable, Iterable, Sequence

from toolwire.core import reuse
from toolwire.core.definitions import AnyTool, FreeformTool, HostedTool, ToolDefinition, ToolSearch
from toolwire.core.messages import Message
from toolwire.core.parts import Part, Text, ToolCall, ToolResult
from toolwire.tools import Tool

_FROZEN_TOOLS = (Tool, ToolDefinition, FreeformTool, HostedTool, ToolSearch)


def watch_messages(key: Hashable, messages: Sequence[Message]) -> None:
    """Watch the arguments, citations and replay data in these messages."""
    reuse.watch((key, Message), messages, lambda message: _in_parts(message.parts))


def watched_tools(key: Hashable, tools: Sequence[AnyTool]) -> list[AnyTool]:
    """`frozen_tools`, with their schemas and options watched."""
    reuse.watch((key, Tool), frozen := frozen_tools(tools), _in_tool)
    return frozen


def frozen_tools(tools: Sequence[AnyTool]) -> list[AnyTool]:
    """The tools, with each of an application's own class replaced by its present definition."""
    return [tool if isinstance(tool, _FROZEN_TOOLS) else tool.definition for tool in tools]


def _in_parts(parts: Iterable[Part]) -> list[object]:
    found: list[object] = []
    for part in parts:
        if isinstance(part, ToolResult):
            found += _in_parts(part.content)
            continue
        if part.replay:
            found.append(part.replay.data)
        if isinstance(part, ToolCall):
            found.append(part.arguments)
        elif isinstance(part, Text):
            found += [citation.data for citation in part.citations]
    return found


def _in_tool(tool: object) -> list[object]:
    return [getattr(tool, name, None) for name in ("schema", "input_schema", "spec", "options")]
