"""Turning an MCP session's tool listing into `Tool`s that call the server."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from toolwire.core.parts import ToolResult
from toolwire.errors import DecodeError, ToolError, TransportError
from toolwire.mcp.results import to_result
from toolwire.runtime.jsonio import JsonObject, is_non_finite
from toolwire.tools import Tool, legal_names

if TYPE_CHECKING:
    from mcp import Client, ClientSession, types

log = logging.getLogger("toolwire")

_MAX_PAGES = 10_000  # Stops a server whose pagination never ends.
# The key under which `admit_any_schema` hides a schema that the SDK would refuse.
_PUBLISHED = "x-toolwire-published"


class Listed(NamedTuple):
    """A server's tool, with its preferred name, which is changed if illegal or already taken."""

    name: str
    tool: types.Tool
    session: Client | ClientSession
    label: str


async def list_tools(
    session: Client | ClientSession, *, prefix: str = "", strict: bool | None = None
) -> list[Tool]:
    """Every tool of an open `mcp.Client` or `mcp.ClientSession`, usable while that stays open.

    Args:
        prefix: Prepended to each tool's name, with no separator added.
        strict: Set on every tool. The schemas stay as the server published them.
    """
    return to_tools(await fetch(session, prefix, "The MCP server"), strict)


async def fetch(session: Client | ClientSession, prefix: str, label: str) -> list[Listed]:
    """List the server's tools, following pagination."""
    from mcp import Client, MCPError, types

    found: dict[str, types.Tool] = {}
    seen: set[str | None] = set()
    cursor = None
    while len(seen) < _MAX_PAGES and cursor not in seen:
        seen.add(cursor)
        try:
            if isinstance(session, Client):
                page = await session.list_tools(cursor=cursor)
            else:
                page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND and cursor is None:
                return []  # It has only prompts or resources.
            raise TransportError(f"{label} did not list its tools: {error}") from error
        found |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return [Listed(prefix + name, tool, session, label) for name, tool in found.items()]
    raise DecodeError(f"{label} lists tools without end: its pages never finish.")


def to_tools(listed: Sequence[Listed], strict: bool | None) -> list[Tool]:
    """The tools under legal, distinct names. Each handler calls the server's own name."""
    return [
        Tool.from_schema(
            name,
            _drop_non_finite(
                entry.tool.input_schema.get(_PUBLISHED, entry.tool.input_schema), name
            ),
            description=entry.tool.description or entry.tool.title,
            execute=partial(_call, entry),
            strict=strict,
        )
        for name, entry in zip(legal_names(entry.name for entry in listed), listed, strict=True)
    ]


def _drop_non_finite(value: Any, tool: str) -> Any:
    """Drop `Infinity` and `NaN`, which Python servers emit but no request can carry."""

    def is_json(item: object) -> bool:
        if is_non_finite(item):
            log.warning("%s was left out of the schema of tool %r: JSON lacks it.", item, tool)
            return False
        return True

    if isinstance(value, dict):
        return {key: _drop_non_finite(item, tool) for key, item in value.items() if is_json(item)}
    if isinstance(value, list):
        return [_drop_non_finite(item, tool) for item in value if is_json(item)]
    return value


async def _call(entry: Listed, arguments: JsonObject) -> ToolResult:
    from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
    from pydantic import ValidationError

    try:
        return to_result(await entry.session.call_tool(entry.tool.name, arguments))
    except (ConnectionClosedError, SessionNotFoundError, RuntimeError) as error:
        # The SDK raises RuntimeError for a closed client, and for a result that fails its schema.
        if isinstance(error, RuntimeError) and "context manager" not in str(error):
            raise ToolError(str(error)) from error
        raise TransportError(
            f"{entry.label} is no longer connected, so {entry.tool.name!r} has no result. "
            "Its tools work only inside `async with connect(...)`, while the server runs."
        ) from error
    except MCPError as error:
        raise ToolError(f"{error.message} (MCP error {error.code})") from error
    except ValidationError as error:
        raise ToolError("The tool ran, but its result is not valid MCP.") from error


async def admit_any_schema(message: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
    """SDK middleware that keeps one invalid schema from failing a whole tool listing.

    A schema that MCP forbids is wrapped in one that the SDK accepts, and `to_tools` unwraps it.
    Output schemas, which we never read, are dropped.
    """
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        for tool in result["tools"]:
            if isinstance(tool, dict):
                tool.pop("outputSchema", None)
                if not _is_allowed(schema := tool.get("inputSchema")):
                    schema = schema if isinstance(schema, dict) else {"type": "object"}
                    tool["inputSchema"] = {"type": "object", _PUBLISHED: schema}
    return result


def _is_allowed(schema: Any) -> bool:
    if not isinstance(schema, dict) or schema.get("type") != "object":
        return False
    properties, required = schema.get("properties", {}), schema.get("required", [])
    return (
        isinstance(schema.get("$schema", ""), str)
        and isinstance(properties, dict)
        and all(isinstance(each, dict | bool) for each in properties.values())
        and isinstance(required, list)
        and all(isinstance(each, str) for each in required)
    )
