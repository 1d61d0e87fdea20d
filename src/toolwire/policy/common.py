"""What the policies share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

from toolwire.core import reuse
from toolwire.core.definitions import (
    AnyTool,
    FreeformTool,
    HostedTool,
    ToolDefinition,
    ToolSearch,
)
from toolwire.core.request import Request
from toolwire.prepare.plan import Policy
from toolwire.prepare.watching import frozen_tools, watched_tools
from toolwire.tools import Tool

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")
Facts = TypeVarTuple("Facts")

# Slow work on a schema is also cached between runs. The key is the schema's JSON, because the
# caller may mutate its dict, and because caching a tool would keep its handler alive.
CACHE_SIZE = 1024


def compose(*policies: Policy) -> Policy:
    """One policy that applies these from left to right."""

    def composed(request: Request[T], model: Model) -> Request[T]:
        for policy in policies:
            request = policy(request, model)
        return request

    return composed


def from_tools(
    function: Callable[[list[AnyTool], *Facts], T], request: Request[Any], *facts: *Facts
) -> T:
    """`function` of the request's tools and the facts, reused between the steps of a run."""
    tools = watched_tools(function, request.tools)
    return reuse.once(function, lambda: function(tools, *facts), (tools, facts))


def with_flags(
    function: Callable[[list[AnyTool], *Facts], T], request: Request[Any], *facts: *Facts
) -> T:
    """`from_tools`, for a function that neither reads nor copies the dicts in a tool."""
    tools = frozen_tools(request.tools)
    identities = [*map(id, tools)]  # An equal tool may have other dicts.
    return reuse.once(function, lambda: function(tools, *facts), (identities, tools, facts))


def function_tool(tool: AnyTool) -> Tool | ToolDefinition | None:
    """The tool, if it is a function tool."""
    if isinstance(tool, Tool | ToolDefinition):
        return tool
    return None if isinstance(tool, FreeformTool | HostedTool | ToolSearch) else tool.definition
