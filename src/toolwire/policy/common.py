"""What the policies share."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from toolwire.client import Policy
from toolwire.core.definitions import (
    AnyTool,
    FreeformTool,
    HostedTool,
    ToolDefinition,
    ToolSearch,
)
from toolwire.core.request import Request
from toolwire.tools import Tool

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")

# Policies run on every request, so their work is cached. The key is the schema's JSON, because
# the caller may mutate its dict, and because caching a tool would keep its handler alive.
CACHE_SIZE = 1024


def compose(*policies: Policy) -> Policy:
    """One policy that applies these from left to right."""

    def composed(request: Request[T], model: Model) -> Request[T]:
        for policy in policies:
            request = policy(request, model)
        return request

    return composed


def function_tool(tool: AnyTool) -> Tool | ToolDefinition | None:
    """The tool, if it is a function tool."""
    if isinstance(tool, Tool | ToolDefinition):
        return tool
    return None if isinstance(tool, FreeformTool | HostedTool | ToolSearch) else tool.definition
