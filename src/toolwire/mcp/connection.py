"""A server for the length of a `connect` block, over as many sessions as that takes.

A request is sent again only if the server cannot have acted on it: no connection was made, or the
server turned it away because it no longer has the session.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from mcp import Client, MCPError, types
from pydantic import ValidationError

from toolwire.errors import ProviderError, ToolError, TransportError
from toolwire.mcp.config import HttpServer, Server
from toolwire.mcp.diagnostics import Diagnostics, MalformedReplyError
from toolwire.mcp.exchange import SessionLostError
from toolwire.mcp.listing import fetch
from toolwire.mcp.session import TOO_SLOW, Session
from toolwire.runtime.limits import Limits

T = TypeVar("T")

_RETRY_SECONDS = 0.25  # The pause between attempts to reach a server that is down.


class Connection:
    """Starts to connect when it is made.

    Attributes:
        tools: The latest listing.
    """

    def __init__(
        self, server: Server, limits: Limits, timeout: float | None, reconnect_timeout: float
    ) -> None:
        self.server = server
        self.tools: list[types.Tool] = []
        self._limits, self._timeout, self._reconnect_timeout = limits, timeout, reconnect_timeout
        self._diagnostics = Diagnostics(server)
        self._closed = False
        self._sessions = [self._new_session()]  # The last is in use. Others are still closing.

    @property
    def instructions(self) -> str | None:
        """What the server says about using its tools."""
        return self._sessions[-1].instructions

    async def start(self) -> None:
        """Wait for the server, and list its tools."""
        try:
            await self._list()
        except ProviderError as error:
            reason = f"it answered HTTP {error.status}; check its URL and headers"
            raise TransportError(
                f"Cannot connect to {self._diagnostics.subject}: {reason}."
            ) from error

    async def refresh(self) -> None:
        """List the tools again, if they may have changed."""
        session = self._sessions[-1]
        await session.subscribe()
        if not self._closed and (session.tools_changed or self._must_reconnect()):
            await self._list()

    async def call(self, name: str, send: Callable[[Client], Awaitable[T]]) -> T:
        """Make the call of the tool `name`, and word its failure."""
        subject = self._diagnostics.subject
        try:
            return await self._request(send, self._reconnect_timeout)
        except (MalformedReplyError, ValidationError) as error:
            problem = error if isinstance(error, ToolError) else "its result is not valid MCP"
            output = await self._diagnostics.last_output()
            raise ToolError(f"The tool may have run, but {problem}.{output}") from None
        except TransportError as error:
            outcome = "may have run, and was not repeated" if error.sent else "was not run"
            reason = "its `async with connect(...)` block has ended" if self._closed else error
            message = f"{subject} is no longer connected: {reason}"
            failure = await self._failure(message, f" The call of {name!r} {outcome}.")
            failure.sent = error.sent
            raise failure from None

    def close(self) -> list[asyncio.Task[None]]:
        """Begin to stop the server or to end its session, and return the tasks to wait for."""
        self._closed = True
        for session in self._sessions:
            session.close()
        return [session.task for session in self._sessions]

    async def _list(self) -> None:
        async def send(client: Client) -> list[types.Tool]:
            self._sessions[-1].tools_changed = False  # First, so that no later change is missed.
            try:
                return await fetch(client, self._diagnostics.subject)
            except BaseException:
                self._sessions[-1].tools_changed = True
                raise

        reason: object = TOO_SLOW
        try:
            with anyio.move_on_after(self._timeout):
                self.tools = await self._request(send, patience=0)
                return
        except (TransportError, MalformedReplyError) as error:
            reason = error
        except (MCPError, ValidationError) as error:
            reason = f"it did not list its tools: {error}"
        raise await self._failure(f"Cannot connect to {self._diagnostics.subject}: {reason}")

    async def _request(self, send: Callable[[Client], Awaitable[T]], patience: float) -> T:
        """Run `send`, waiting up to `patience` seconds for a server that is down."""
        deadline, has_renewed = time.monotonic() + patience, False
        while True:
            if self._must_reconnect():
                closing = [session for session in self._sessions if not session.task.done()]
                self._sessions = [*closing, self._new_session()]
            try:
                return await self._sessions[-1].request(send)
            except TransportError as error:
                if error.sent or not self._can_reconnect():
                    raise
                if isinstance(error, SessionLostError):
                    if has_renewed:
                        raise
                    has_renewed = True
                elif time.monotonic() < deadline:
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    raise

    def _can_reconnect(self) -> bool:
        # A process is not started again: it would have lost its state without anyone knowing.
        return isinstance(self.server, HttpServer) and not self._closed

    def _must_reconnect(self) -> bool:
        return self._can_reconnect() and self._sessions[-1].ended is not None

    def _new_session(self) -> Session:
        return Session(self.server, self._diagnostics, self._limits, self._timeout)

    async def _failure(self, message: str, outcome: str = "") -> TransportError:
        output = await self._diagnostics.last_output()
        text = self._diagnostics.masked(message.rstrip("."))
        return TransportError(f"{text}.{outcome}{output}")
