"""Opening and closing connections to MCP servers."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from toolwire.errors import ConfigurationError
from toolwire.extras import needs_extra
from toolwire.mcp.config import HttpServer, Server, StdioServer, parse_server, read_config
from toolwire.mcp.diagnostics import Diagnostics
from toolwire.mcp.listing import Listed, admit_any_schema, fetch, to_tools
from toolwire.tools import Tool

if TYPE_CHECKING:
    from mcp import Client

ServerSpec: TypeAlias = (
    str | Server | os.PathLike[str] | Mapping[str, Any] | Iterable[str] | Iterable[Server]
)

_CLOSING_SECONDS = 5  # How long a server gets to shut down.
_HTTP_SECONDS = 30  # The timeout for connecting, writing and waiting for a pooled connection.


@asynccontextmanager
async def connect(
    *targets: ServerSpec, prefix: str = "", strict: bool | None = None, timeout: float | None = 60
) -> AsyncIterator[list[Tool]]:
    """Connect to MCP servers, concurrently, and yield their tools. Leaving the block stops them.

    Args:
        targets: Each a URL, a command as a string or as a list of words, a `Server` or a list of
            them, or an `mcpServers` configuration as a `Path` or a dict.
        prefix: Prepended to each tool's name, with no separator added.
        strict: Set on every tool. The schemas stay as the servers published them.
        timeout: Seconds for a server to start and list its tools.

    Raises:
        ConfigurationError: The target is malformed, or its program cannot be started.
        TransportError: A server did not answer, or stopped.
    """
    servers = [server for target in targets for server in _servers(target)]
    if servers:
        with needs_extra("mcp"):
            import mcp  # noqa: F401
    connections = [_Connection(server, prefix, timeout) for server in servers]
    try:
        listings = await asyncio.gather(*(connection.listing for connection in connections))
        yield to_tools([entry for listing in listings for entry in listing], strict)
    finally:
        if connections:
            await asyncio.wait([connection.close() for connection in connections])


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
    raise ConfigurationError("connect takes commands, URLs, servers and mcpServers configurations.")


class _Connection:
    """A server held open by a task of its own.

    If the SDK's task groups were entered in the caller's task, they would wrap the caller's
    exceptions in exception groups, and cancel the caller when the server fails.
    """

    def __init__(self, server: Server, prefix: str, timeout: float | None) -> None:
        self.listing: asyncio.Future[list[Listed]] = asyncio.get_running_loop().create_future()
        self._server = server
        self._diagnostics = Diagnostics(server)
        self._closing = asyncio.Event()
        prefix += f"{server.name}_" if server.name else ""
        self._task = asyncio.create_task(self._hold(prefix, timeout))

    def close(self) -> asyncio.Task[None]:
        """Begin to close, and return the task to wait for."""
        self.listing.cancel()
        self._closing.set()
        return self._task

    async def _hold(self, prefix: str, timeout: float | None) -> None:
        import anyio

        # The SDK shields its clean-up from anyio's cancellation, but not from asyncio's.
        scope = anyio.move_on_after(timeout)
        self.listing.add_done_callback(lambda done: scope.cancel() if done.cancelled() else None)
        try:
            with scope:
                async with AsyncExitStack() as stack:
                    client = await self._open(stack)
                    listed = await fetch(client, prefix, f"MCP server {self._server.label!r}")
                    scope.deadline = float("inf")
                    self.listing.set_result(listed)
                    await self._closing.wait()
                    scope.deadline = anyio.current_time() + _CLOSING_SECONDS
                    return
            raise TimeoutError
        except Exception as error:
            # Only a failure during start-up is reported here. Later ones surface in tool calls.
            failure = await asyncio.to_thread(self._diagnostics.explain, error)
            if not self.listing.done():
                self.listing.set_exception(failure)

    async def _open(self, stack: AsyncExitStack) -> Client:
        from mcp import Client

        server = self._server
        transport = (
            self._http(server, stack)
            if isinstance(server, HttpServer)
            else self._stdio(server, stack)
        )
        client = Client(transport, middleware=[admit_any_schema], validate_tool_results=False)
        return await stack.enter_async_context(client)

    def _stdio(self, server: StdioServer, stack: AsyncExitStack) -> Any:
        from mcp.client.stdio import StdioServerParameters, stdio_client

        parameters = StdioServerParameters(
            command=os.path.expanduser(server.command),
            args=list(server.args),
            env=dict(server.env),
            cwd=server.cwd,
        )
        errors = stack.enter_context(os.fdopen(self._diagnostics.capture(), "w"))
        return stdio_client(parameters, errors)

    def _http(self, server: HttpServer, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp.client.sse import sse_client
        from mcp.client.streamable_http import streamable_http_client

        if server.sse:
            return sse_client(server.url, dict(server.headers))

        async def record_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._diagnostics.status = response.status_code

        # No read timeout: the tool's own timeout limits how long a call may take.
        limits = httpx2.Timeout(_HTTP_SECONDS, read=None)
        http = httpx2.AsyncClient(
            headers=server.headers, timeout=limits, event_hooks={"response": [record_status]}
        )
        stack.push_async_callback(http.aclose)
        return streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
