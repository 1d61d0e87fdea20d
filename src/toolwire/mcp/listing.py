"""Fetching and reading a server's listings."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from toolwire.errors import DecodeError
from toolwire.runtime.jsonio import JsonObject, is_non_finite

if TYPE_CHECKING:
    from mcp import Client, ClientSession, types

log = logging.getLogger("toolwire")

PageT = TypeVar("PageT", bound="types.PaginatedResult")

_MAX_PAGES = 10_000  # Stops a server whose pagination never ends.
# The key under which `admit_any_schema` hides a schema that the SDK would refuse.
_PUBLISHED = "x-toolwire-published"


async def pages(get: Callable[[str | None], Awaitable[PageT]]) -> list[PageT]:
    """Every page of a listing. There are none if the server lacks the method."""
    from mcp import MCPError, types

    found: dict[str | None, PageT] = {}
    cursor = None
    while len(found) < _MAX_PAGES and cursor not in found:
        # MCP says that "" is a cursor like any other. Some servers mean "no more" by it, and then
        # refuse it or start again.
        try:
            found[cursor] = page = await get(cursor)
        except MCPError as error:
            if (cursor, error.code) in ((None, types.METHOD_NOT_FOUND), ("", types.INVALID_PARAMS)):
                return list(found.values())
            raise
        if cursor == "" and page == found[None]:
            return list(found.values())[:-1]
        if (cursor := page.next_cursor) is None or (cursor == "" and cursor in found):
            return list(found.values())
    raise DecodeError("An MCP server lists without end: its pages never finish.")


class Listing(NamedTuple):
    """The tools that are meant for a model, and for how many seconds, if the server says."""

    tools: list[types.Tool]
    ttl: float | None


async def fetch(session: Client | ClientSession) -> Listing:
    """List a server's tools."""
    from mcp import Client, types

    async def get(cursor: str | None) -> types.ListToolsResult:
        if isinstance(session, Client):
            return await session.list_tools(cursor=cursor)
        return await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))

    listed = await pages(get)
    tools = {tool.name: tool for page in listed for tool in page.tools}
    ttls = [page.ttl_ms / 1000 for page in listed if "ttl_ms" in page.model_fields_set]
    return Listing(list(filter(_is_for_model, tools.values())), min(ttls, default=None))


def _is_for_model(tool: types.Tool) -> bool:
    """MCP Apps marks the tools that only an app's own interface may call."""
    ui = (tool.meta or {}).get("ui")
    visibility = ui.get("visibility") if isinstance(ui, dict) else None
    return not isinstance(visibility, list | str) or "model" in visibility


def schema_of(tool: types.Tool, name: str) -> Any:
    """The schema that the server published for the tool that we call `name`."""
    return _drop_non_finite(tool.input_schema.get(_PUBLISHED, tool.input_schema), name)


def annotations_of(tool: types.Tool) -> JsonObject:
    """The hints that the server gave, under MCP's names. No default is filled in."""
    hints = (
        tool.annotations.model_dump(by_alias=True, exclude_none=True) if tool.annotations else {}
    )
    return hints | {"title": tool.title} if tool.title else hints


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


async def admit_any_schema(message: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
    """SDK middleware that keeps one invalid schema from failing a whole tool listing.

    A schema that MCP forbids is wrapped in one that the SDK accepts, and `schema_of` unwraps it.
    Output schemas, which we never read, are dropped, and so are annotations of the wrong type.
    """
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        for tool in result["tools"]:
            if isinstance(tool, dict):
                tool.pop("outputSchema", None)
                tool["annotations"] = _valid_annotations(tool.get("annotations"))
                if not _is_allowed(schema := tool.get("inputSchema")):
                    schema = schema if isinstance(schema, dict) else {"type": "object"}
                    tool["inputSchema"] = {"type": "object", _PUBLISHED: schema}
    return result


def _valid_annotations(annotations: Any) -> JsonObject:
    # The SDK would read "yes" or 1 as true, which is more than the server said.
    items = annotations.items() if isinstance(annotations, dict) else ()
    return {key: value for key, value in items if type(value) is (str if key == "title" else bool)}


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
