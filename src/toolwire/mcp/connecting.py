"""`connect` and `list_tools`: from servers, or from an open session, to tools."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from toolwire.core import checks
from toolwire.core.definitions import Namespace
from toolwire.errors import RequestError, TransportError
from toolwire.extras import needs_extra
from toolwire.mcp.config import Server, StdioServer, parse_server, read_config
from toolwire.mcp.listing import fetch
from toolwire.mcp.tools import Listed, OwnSession, ToolMaker
from toolwire.mcp.toolset import Toolset
from toolwire.runtime.limits import Limits, check_amount
from toolwire.tools import Tool

if TYPE_CHECKING:
    from mcp import Client, ClientSession

ServerSpec: TypeAlias = (
    str | Server | os.PathLike[str] | Mapping[str, Any] | Iterable[str] | Iterable[Server]
)


def connect(
    *targets: ServerSpec,
    prefix: str = "",
    strict: bool | None = None,
    defer: bool = False,
    namespace: str | Namespace | None = None,
    adjust: Callable[[Tool], Tool | None] | None = None,
    timeout: float | None = 60,
    reconnect_timeout: float = 5,
    limits: Limits | None = None,
) -> AbstractAsyncContextManager[Toolset]:
    """Connect to MCP servers, concurrently, and yield their tools. Leaving the block stops them.

    Args:
        targets: Each a URL, a command as a string or as a list of words, a `Server` or a list of
            them, or an `mcpServers` configuration as a `Path` or a dict.
        prefix: Prepended to each tool's name, with no separator added.
        strict: Set on every tool, as are `defer` and `namespace`. Schemas stay as published.
        adjust: Returns each tool as it is to be offered, or `None` to leave it out. It also sees
            the tools that are listed later.
        timeout: Seconds for a server to start and list its tools.
        reconnect_timeout: Seconds that a call waits for an HTTP server that is down.
        limits: `max_event_bytes` bounds each message from a server.

    Raises:
        ConfigurationError: The target is malformed, or its program cannot be started.
        TransportError: A server did not answer, or stopped.
    """
    servers = [server for target in targets for server in _servers(target)]
    check_amount("reconnect_timeout", reconnect_timeout, "seconds")
    if timeout is not None:
        check_amount("timeout", timeout, "seconds")
    checks.argument("connect", "limits", limits, Limits | None, "a Limits or None")
    checks.argument("connect", "prefix", prefix, str, "a string")
    maker = ToolMaker(strict, defer, namespace, adjust)
    return _connected(servers, maker, prefix, limits or Limits(), timeout, reconnect_timeout)


@asynccontextmanager
async def _connected(
    servers: list[Server],
    maker: ToolMaker,
    prefix: str,
    limits: Limits,
    timeout: float | None,
    reconnect_timeout: float,
) -> AsyncIterator[Toolset]:
    if not servers:
        yield Toolset([], maker, prefix)
        return
    with needs_extra("mcp"):
        import mcp  # noqa: F401

        from toolwire.mcp.connection import Connection
    connections = [Connection(each, limits, timeout, reconnect_timeout) for each in servers]
    starts = [asyncio.create_task(connection.start()) for connection in connections]
    try:
        await asyncio.gather(*starts)
        yield Toolset(connections, maker, prefix)
    finally:
        for start in starts:
            start.cancel()
        await asyncio.wait([*starts, *(task for each in connections for task in each.close())])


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
        listing = await fetch(session, "The MCP server")
    except MCPError as error:
        raise TransportError(f"The MCP server did not list its tools: {error}") from error
    source = OwnSession(session)
    listed = [Listed(source, tool, prefix) for tool in listing]
    return ToolMaker(strict, defer, namespace).make(listed)


def _servers(target: ServerSpec) -> list[Server]:
    if isinstance(target, str):
        is_file = target.endswith((".json", ".jsonc")) and os.path.isfile(target)
        return read_config(target) if is_file else [parse_server(target)]
    if isinstance(target, os.PathLike | Mapping):
        return read_config(target)
    items = list(target) if isinstance(target, Iterable) else [target]
    words = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
    servers = [item for item in items if isinstance(item, Server)]
    if len(servers) == len(items):
        return servers
    if len(words) == len(items):
        return [StdioServer(words[0], words[1:])]
    raise RequestError("connect's targets are commands, URLs, servers and configurations.")
