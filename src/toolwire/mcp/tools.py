"""Making `Tool`s that call a server, from the entries of its listing."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from attrs import define, evolve, field, frozen

from toolwire.core import checks
from toolwire.core.definitions import Namespace, check_namespace, full_name
from toolwire.core.parts import ToolResult
from toolwire.errors import ToolDefinitionError, ToolError, TransportError
from toolwire.mcp.diagnostics import Diagnostics
from toolwire.mcp.listing import annotations_of, schema_of
from toolwire.mcp.masking import Secrets
from toolwire.mcp.results import raw, to_result
from toolwire.mcp.servers import Server
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools import Tool, ToolContext, legal_names

if TYPE_CHECKING:
    from mcp import Client, ClientSession, types

T = TypeVar("T")

_MAX_NAMESPACE_ROOM = 48  # Of a name's 64 characters. The rest holds a stem and its hash.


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
    """Makes the tools of successive listings. A name, once given, always means the same tool."""

    _strict: bool | None = field(validator=checks.optional_flag)
    _defer: bool = field(validator=checks.flag)
    _namespace: str | Namespace | None = field(validator=check_namespace)
    _adjust: Callable[[Tool], Tool | None] | None = field(
        default=None, validator=checks.optional_function
    )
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
            mask(schema_of(entry.tool, name)),
            description=mask(entry.tool.description or entry.tool.title),
            execute=_Handler(entry.source, entry.tool.name).call,
            strict=self._strict,
            timeout=server.tool_timeout if server else None,
            manual=server._is_among(entry.tool.name, server.manual) if server else False,
            annotations=mask(annotations_of(entry.tool)),
            defer=self._defer,
            namespace=self._namespace,
        )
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


@define(eq=False)
class OwnSession:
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
