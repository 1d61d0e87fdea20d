"""One session with a server, held open by a task of its own.

If the SDK's task groups were entered in the caller's task, they would wrap the caller's exceptions
in exception groups, and cancel the caller when the server fails.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client import NotificationFilter
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from toolwire.errors import ToolwireError, TransportError
from toolwire.mcp.config import HttpServer, Server
from toolwire.mcp.diagnostics import Diagnostics, MalformedReplyError
from toolwire.mcp.exchange import Exchange, SessionLostError, exchanging
from toolwire.mcp.http import http_transport, status_error
from toolwire.mcp.listing import admit_any_schema
from toolwire.mcp.stdio import stdio_transport
from toolwire.runtime.limits import Limits, too_large

T = TypeVar("T")

TOO_SLOW = "it did not answer in time; raise `timeout` if it is only slow"
_CLOSING_SECONDS = 5  # How long a server gets to end its session.
_SUBSCRIBING_SECONDS = 5
_EVENT_TOO_LARGE = "byte limit"  # Only httpx2's message tells this from a broken stream.


class Session:
    """Starts to connect when it is made. Its errors give a bare reason, for the caller to word.

    Attributes:
        task: Ends when the session has closed.
        ended: Why the session takes no more requests, once that is so.
        tools_changed: Set when the server says so. Whoever lists the tools clears it.
    """

    def __init__(
        self, server: Server, diagnostics: Diagnostics, limits: Limits, timeout: float | None
    ) -> None:
        self.ended: ToolwireError | None = None
        self.tools_changed = True
        self.instructions: str | None = None
        self._server, self._diagnostics, self._limits = server, diagnostics, limits
        self._client: Client | None = None
        self._handshake = Exchange()
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._in_flight = 0
        self._listener: asyncio.Task[None] | None = None
        self.task = asyncio.create_task(self._hold(timeout))

    async def request(self, send: Callable[[Client], Awaitable[T]]) -> T:
        """Run `send` once the session is open. A `TransportError` says whether it was `sent`."""
        exchange = Exchange()
        self._in_flight += 1
        try:
            await self._settled.wait()
            if self._client is None or self.ended:
                raise self._copy_of_ending()
            with exchanging(exchange):
                try:
                    answer = await send(self._client)
                except MCPError as error:
                    raise await self._explain(error, exchange) from None
            return answer
        except TransportError as error:
            error.sent = exchange.sent
            if isinstance(error, SessionLostError):
                self._end(error)
            raise
        finally:
            self._in_flight -= 1
            self._close_if_drained()

    async def subscribe(self) -> None:
        """Ask to be told of changed tools. Before MCP 2026-07-28, servers tell without that."""
        client = self._client
        if self.ended or not client or client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return
        tools = client.server_capabilities.tools
        if tools and tools.list_changed and (not self._listener or self._listener.done()):
            subscribed = asyncio.Event()
            self._listener = asyncio.create_task(self._listen(client, subscribed))
            with anyio.move_on_after(_SUBSCRIBING_SECONDS):
                await subscribed.wait()
            self.tools_changed = True  # Earlier changes are not replayed.

    def close(self) -> None:
        """Begin to close. Requests in flight fail."""
        self._end(TransportError("it was closed"))
        self._closing.set()
        if not self._settled.is_set():
            # The SDK shields its clean-up from anyio's cancellation, but not from asyncio's.
            self._handshake.scope.cancel()

    def _end(self, reason: ToolwireError) -> None:
        self.ended = self.ended or reason
        self._close_if_drained()

    def _close_if_drained(self) -> None:
        # Requests in flight get their own answers, since a refused one can be sent again.
        if self.ended and not self._in_flight:
            self._closing.set()

    def _copy_of_ending(self) -> ToolwireError:
        """The reason for the end, as an error that one request can mark as `sent` or not."""
        assert self.ended
        return (
            TransportError(str(self.ended))
            if isinstance(self.ended, TransportError)
            else self.ended
        )

    async def _hold(self, timeout: float | None) -> None:
        scope = self._handshake.scope
        scope.deadline = math.inf if timeout is None else anyio.current_time() + timeout
        try:
            with exchanging(self._handshake):
                async with self._new_client() as client:
                    self._client, self.instructions = client, client.instructions
                    scope.deadline = math.inf
                    self._settled.set()
                    await self._closing.wait()
                    scope.deadline = anyio.current_time() + _CLOSING_SECONDS
        except Exception as error:
            self._end(self._translate(error))
        finally:
            self._end(TransportError("the connection closed" if self._client else TOO_SLOW))
            self._settled.set()
            if self._listener:
                self._listener.cancel()
                await asyncio.wait([self._listener])

    def _new_client(self) -> Client:
        server, diagnostics, limits = self._server, self._diagnostics, self._limits
        return Client(
            http_transport(server, diagnostics, limits)
            if isinstance(server, HttpServer)
            else stdio_transport(server, diagnostics, limits, self._end),
            middleware=[admit_any_schema, NotificationFilter(self._on_notification)],
            message_handler=self._on_message,
            validate_tool_results=False,
        )

    def _on_notification(self, message: Any) -> Any:
        # A filter runs in order, so a change announced before a result is known by then.
        if message.method == "notifications/tools/list_changed":
            self.tools_changed = True
        return message

    async def _on_message(self, message: object) -> None:
        # On the older SSE transport all replies share a stream, and the SDK drops a bad one's id.
        if isinstance(message, ValidationError) and getattr(self._server, "sse", False):
            self._end(self._diagnostics.malformed(str(message.errors()[0]["input"])))
            self.close()

    async def _listen(self, client: Client, subscribed: asyncio.Event) -> None:
        # If this fails, the next `subscribe` tries again and has the tools listed.
        try:
            with suppress(Exception), exchanging(Exchange()):
                async with client.listen(tools_list_changed=True) as changes:
                    subscribed.set()
                    async for _ in changes:
                        self.tools_changed = True
        finally:
            subscribed.set()

    async def _explain(self, error: MCPError, exchange: Exchange) -> Exception:
        """What to raise for an error from the SDK. The server's own errors stay as they are."""
        if error.code == types.CONNECTION_CLOSED and _EVENT_TOO_LARGE in error.message:
            return too_large("An MCP message", self._limits.max_event_bytes)
        if error.code == types.PARSE_ERROR and error.message.startswith("Failed to parse"):
            return MalformedReplyError("its reply is not valid MCP")
        if not isinstance(error, ConnectionClosedError):
            return error
        if getattr(self._server, "sse", False) and exchange.sent and not self.ended:
            # The one stream has closed. If the transport failed, its error is about to surface.
            self._closing.set()
            await asyncio.wait([self.task])
        if self.ended:
            return self._copy_of_ending()
        kind = TransportError if exchange.sent else SessionLostError
        return kind("the connection closed before its reply")

    def _translate(self, error: BaseException) -> ToolwireError:
        """The error for a session that could not open, or whose transport failed."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ToolwireError):
            return error
        if isinstance(error, httpx2.HTTPStatusError):
            return status_error(error.response, "", self._diagnostics)
        if isinstance(error, httpx2.SSEError) and _EVENT_TOO_LARGE in str(error):
            return too_large("An MCP message", self._limits.max_event_bytes)
        reason = self._diagnostics.excerpt(str(error.__cause__ or error))
        return TransportError(reason or type(error).__name__)
