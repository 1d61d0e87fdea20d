"""`connect` and `list_tools`: from servers, or from an open session, to tools."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeAlias

from toolwire.core import checks
from toolwire.core.definitions import Namespace
from toolwire.errors import RequestError, ToolwireError, TransportError
from toolwire.extras import needs_extra
from toolwire.mcp.config import Broken, read_entries
from toolwire.mcp.listing import fetch
from toolwire.mcp.questions import Elicit
from toolwire.mcp.servers import Server, StdioServer, parse_server
from toolwire.mcp.tools import Listed, OwnSession, ToolMaker
from toolwire.mcp.toolset import Toolset
from toolwire.runtime.limits import Limits, check_amount
from toolwire.tools import Tool

if TYPE_CHECKING:
    from mcp import Client, ClientSession

    from toolwire.mcp.connection import Connection

log = logging.getLogger("toolwire")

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
    elicit: Elicit | None = None,
    skip_broken: bool = False,
) -> AbstractAsyncContextManager[Toolset]:
    """Connect to MCP servers, concurrently, and yield their tools. Leaving the block stops them.

    Args:
        targets: Each a URL, a command as a string or as a list of words, a `Server` or a list of
            them, or a client's configuration as a `Path` or a dict.
        prefix: Prepended to each tool's name, with no separator added.
        strict: Set on every tool, as are `defer` and `namespace`. Schemas stay as published.
        adjust: Returns each tool as it is to be offered, or `None` to leave it out. It also sees
            the tools that are listed later.
        timeout: Seconds for a server to start and list its tools.
        reconnect_timeout: Seconds that a call waits for an HTTP server that is down.
        limits: `max_event_bytes` bounds each message from a server.
        elicit: Answers a server's `Question`, sync or async. A form's values or `True` accepts,
            `False` declines and `None` cancels. No timeout runs meanwhile.
        skip_broken: Go on without a server that cannot be used, and put its error in `failures`.

    Raises:
        SignInRequiredError: The user must open a link before a server lists its tools.
        ConfigurationError: The target is malformed, or its program cannot be started.
        TransportError: A server did not answer, or stopped.
    """
    entries = [entry for target in targets for entry in _entries(target)]
    check_amount("reconnect_timeout", reconnect_timeout, "seconds")
    if timeout is not None:
        check_amount("timeout", timeout, "seconds")
    checks.argument("connect", "limits", limits, Limits | None, "a Limits or None")
    checks.argument("connect", "prefix", prefix, str, "a string")
    checks.argument("connect", "elicit", elicit, Callable | None, "a function or None")
    checks.flags("connect", skip_broken=skip_broken)
    maker = ToolMaker(strict, defer, namespace, adjust)
    servers = [entry for entry in entries if not isinstance(entry, Broken)]
    failures: dict[str, ToolwireError] = {}

    def leave_out(label: str, error: ToolwireError) -> None:
        if not skip_broken:
            raise error
        log.warning("An MCP server was left out: %r", str(error))
        failures[label] = error

    async def start(connection: Connection) -> bool:
        try:
            await connection.start()
        except ToolwireError as error:
            connection.close()
            leave_out(connection.server.label, error)
            return False
        return True

    @asynccontextmanager
    async def connected() -> AsyncIterator[Toolset]:
        for entry in entries:
            if isinstance(entry, Broken):
                leave_out(*entry)
        if not servers:
            yield Toolset([], maker, prefix, failures)
            return
        with needs_extra("mcp"):
            import mcp  # noqa: F401

            from toolwire.mcp.connection import Connection
            from toolwire.mcp.session import Settings
        settings = Settings(limits or Limits(), timeout, reconnect_timeout, elicit)
        connections = [Connection(server, settings) for server in servers]
        starts = [asyncio.create_task(start(connection)) for connection in connections]
        try:
            working = list(compress(connections, await asyncio.gather(*starts)))
            yield Toolset(working, maker, prefix, failures)
        finally:
            for task in starts:
                task.cancel()
            await asyncio.wait([*starts, *(task for each in connections for task in each.close())])

    return connected()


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
    source = OwnSession(session)
    listed = [Listed(source, tool, prefix) for tool in listing.tools]
    return ToolMaker(strict, defer, namespace).make(listed)


def _entries(target: ServerSpec) -> Sequence[Server | Broken]:
    if isinstance(target, str):
        is_file = target.endswith((".json", ".jsonc", ".toml")) and os.path.isfile(target)
        return read_entries(target) if is_file else [parse_server(target)]
    if isinstance(target, os.PathLike | Mapping):
        return read_entries(target)
    items = list(target) if isinstance(target, Iterable) else [target]
    words = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
    servers = [item for item in items if isinstance(item, Server | Broken)]
    if len(servers) == len(items):
        return servers
    if len(words) == len(items):
        return [StdioServer(words[0], words[1:])]
    raise RequestError("connect's targets are commands, URLs, servers and configurations.")
