"""Listing a server's tools, and making the `Tool`s that call them."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from attrs import define, evolve, field, frozen

from toolwire.core import checks
from toolwire.core.definitions import Namespace, check_namespace, full_name
from toolwire.core.parts import ToolResult
from toolwire.errors import DecodeError, ToolDefinitionError, ToolError, TransportError
from toolwire.mcp.diagnostics import Diagnostics
from toolwire.mcp.masking import Secrets
from toolwire.mcp.results import raw, to_result
from toolwire.mcp.servers import Server
from toolwire.runtime.jsonio import JsonObject, is_non_finite
from toolwire.tools import Tool, ToolContext, legal_names

if TYPE_CHECKING:
    from mcp import Client, ClientSession, types

log = logging.getLogger("toolwire")

T = TypeVar("T")
PageT = TypeVar("PageT", bound="types.PaginatedResult")

_MAX_PAGES = 10_000  # Stops a server whose pagination never ends.
# The key under which `admit_any_schema` hides a schema that the SDK would refuse.
_PUBLISHED = "x-toolwire-published"
_MAX_NAMESPACE_ROOM = 48  # Of a name's 64 characters. The rest holds a stem and its hash.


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


def _schema_of(tool: types.Tool, name: str) -> Any:
    """The schema that the server published for the tool that we call `name`."""
    return _drop_non_finite(tool.input_schema.get(_PUBLISHED, tool.input_schema), name)


def _annotations_of(tool: types.Tool) -> JsonObject:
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

    A schema that MCP forbids is wrapped in one that the SDK accepts, and `_schema_of` unwraps it.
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


class Source(Protocol):
    """Where a tool's calls go."""

    secrets: Secrets

    @property
    def server(self) -> Server | None:
        """Its settings, unless the application opened the session."""

    async def call(
        self, name: str, send: Callable[[Any], Awaitable[T]], context: ToolContext | None
    ) -> T:
        """Run `send` on the SDK's client, for the tool `name`."""


class Listed(NamedTuple):
    """An entry of a server's listing."""

    source: Source
    tool: types.Tool
    prefix: str

    @property
    def key(self) -> tuple[Source, str]:
        """What identifies the tool from one listing to the next."""
        return self.source, self.tool.name


def trust_hints(tool: Tool) -> Tool:
    """For `adjust=`: make a tool `idempotent` if its server calls it that, or read-only.

    An interrupted call of it then runs again when its run is resumed, on the server's word alone.
    """
    checks.argument("trust_hints", "tool", tool, Tool, "a Tool")
    claimed = tool.annotations.get("idempotentHint") or tool.annotations.get("readOnlyHint")
    return evolve(tool, idempotent=True) if claimed else tool


@define
class ToolMaker:
    """Makes the tools of successive listings. A name, once given, always means the same tool.

    Attributes:
        origins: What tells servers apart in a saved run, if their tools' names may not.
    """

    _strict: bool | None = field(validator=checks.optional_flag)
    _defer: bool = field(validator=checks.flag)
    _namespace: str | Namespace | None = field(validator=check_namespace)
    _adjust: Callable[[Tool], Tool | None] | None = field(
        default=None, validator=checks.optional_function
    )
    origins: dict[Source, str] = field(factory=dict, init=False)
    _names: dict[tuple[Source, str], str] = field(factory=dict, init=False)
    _made: dict[str, tuple[types.Tool, Tool | None]] = field(factory=dict, init=False)
    _versions: dict[str, list[Tool]] = field(factory=dict, init=False)

    def make(self, listed: Sequence[Listed]) -> list[Tool]:
        """The tools of a listing. An entry that has not changed gives the same object again."""
        self._name_new(listed)
        tools = []
        for entry in listed:
            name = self._names[entry.key]
            if name not in self._made or self._made[name][0] != entry.tool:
                self._made[name] = entry.tool, self._new_tool(entry, name)
            tools.append(self._made[name][1])
        return [tool for tool in tools if tool is not None]

    def original_of(self, tool: object) -> Tool | None:
        """The tool from some listing that `tool` is, or is an edited copy of."""
        if not isinstance(tool, Tool):
            return None
        # The application's own tools are not ours, even under a name that a server also uses.
        same = [v for v in self._versions.get(full_name(tool), ()) if v.function == tool.function]
        return next((v for v in same if v.schema is tool.schema), same[-1] if same else None)

    def _name_new(self, listed: Sequence[Listed]) -> None:
        new = [entry for entry in listed if entry.key not in self._names]
        # Most providers get `namespace_name`, so the namespace counts towards a name's length.
        room = min(len(f"{self._namespace}_"), _MAX_NAMESPACE_ROOM) if self._namespace else 0
        wanted = [*self._names.values(), *(entry.prefix + entry.tool.name for entry in new)]
        names = legal_names("_" * room + name for name in wanted)[len(self._names) :]
        self._names |= {entry.key: name[room:] for entry, name in zip(new, names, strict=True)}

    def _new_tool(self, entry: Listed, name: str) -> Tool | None:
        server, mask = entry.source.server, entry.source.secrets.mask
        tool = Tool.from_schema(
            name,
            mask(_schema_of(entry.tool, name)),
            description=mask(entry.tool.description or entry.tool.title),
            execute=_Handler(entry.source, entry.tool.name).call,
            strict=self._strict,
            timeout=server.tool_timeout if server else None,
            manual=server._is_among(entry.tool.name, server.manual) if server else False,
            annotations=mask(_annotations_of(entry.tool)),
            defer=self._defer,
            namespace=self._namespace,
        )
        if origin := self.origins.get(entry.source):
            tool = evolve(tool, origin=origin)
        adjusted = self._adjust(tool) if self._adjust else tool
        if not isinstance(adjusted, Tool | None):
            raise ToolDefinitionError(
                f"adjust returned {type(adjusted).__name__} for {name!r}. Return a Tool or None."
            )
        if adjusted:
            self._versions.setdefault(full_name(adjusted), []).append(adjusted)
        return adjusted


@frozen
class _Handler:
    """Calls a tool by its server's own name for it."""

    source: Source
    name: str

    async def call(self, arguments: JsonObject, context: ToolContext | None = None) -> ToolResult:
        """Make the call, and report the server's progress to `context`."""
        secrets = self.source.secrets

        async def report(progress: float, total: float | None, message: str | None) -> None:
            if context:
                message = secrets.mask(message)
                context.report({"progress": progress, "total": total, "message": message})

        async def send(client: Client | ClientSession) -> ToolResult:
            result = await client.call_tool(self.name, arguments, progress_callback=report)
            return to_result(raw(result), secrets)

        return await self.source.call(self.name, send, context)


async def list_tools(
    session: Client | ClientSession,
    *,
    prefix: str = "",
    strict: bool | None = None,
    defer: bool = False,
    namespace: str | Namespace | None = None,
) -> list[Tool]:
    """Every tool of an open `mcp.Client` or `mcp.ClientSession`, usable while that stays open.

    The options are those of `connect`.
    """
    from mcp import MCPError

    try:
        listing = await fetch(session)
    except MCPError as error:
        raise TransportError(f"The MCP server did not list its tools: {error}") from error
    source = _OwnSession(session)
    listed = [Listed(source, tool, prefix) for tool in listing.tools]
    return ToolMaker(strict, defer, namespace).make(listed)


@define(eq=False)
class _OwnSession:
    """A session that the application opened."""

    session: Client | ClientSession
    server: None = None
    secrets: Secrets = field(factory=Secrets)

    async def call(
        self, name: str, send: Callable[[Any], Awaitable[T]], context: ToolContext | None
    ) -> T:
        """Run `send` on the session."""
        from mcp import MCPError, types
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
        from pydantic import ValidationError

        from toolwire.mcp.sign_in import links_error

        try:
            return await send(self.session)
        except ValidationError as error:
            raise ToolError("The tool ran, but its result is not valid MCP.") from error
        except (ConnectionClosedError, SessionNotFoundError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "context manager" not in str(error):
                # The SDK's error for a result that fails its schema, or that asks for more input.
                raise ToolError(str(error)) from error
            raise TransportError(
                f"The MCP server is no longer connected, so {name!r} has no result. "
                "Its tools work only while its session is open."
            ) from error
        except MCPError as error:
            if error.code != types.URL_ELICITATION_REQUIRED:
                raise ToolError(f"{error.message} (MCP error {error.code})") from error
            required = links_error(error, Diagnostics(None))
            required.unsent = context.call if context else None
            raise required from error
