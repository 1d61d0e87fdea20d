"""A server for the length of a `connect` block, over as many sessions as that takes.

A request is sent again only if the server cannot have acted on it: no connection was made, or the
server turned it away because it no longer has the session.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcp import Client, MCPError, types
from mcp.client import InputRequiredRoundsExceededError
from mcp.client.oauth import OAuthError
from pydantic import ValidationError

from toolwire.errors import (
    AuthenticationError,
    DecodeError,
    ProviderError,
    SignInRequiredError,
    ToolError,
    ToolwireError,
    TransportError,
)
from toolwire.mcp.diagnostics import Diagnostics, MalformedReplyError
from toolwire.mcp.exchange import Exchange, SessionLostError
from toolwire.mcp.masking import masking_logs
from toolwire.mcp.servers import HttpServer, Server
from toolwire.mcp.session import TOO_SLOW, Session, Settings
from toolwire.mcp.sign_in import oauth_error
from toolwire.mcp.tools import Listing, fetch
from toolwire.tools import ToolContext
from toolwire.tools.deadlines import deadline

T = TypeVar("T")

_RETRY_SECONDS = 0.25  # The pause between attempts to reach a server that is down.


class Connection:
    """Starts to connect when it is made.

    Attributes:
        tools: The latest listing, without the tools that the server's settings leave out.
    """

    def __init__(self, server: Server, settings: Settings) -> None:
        self.server, self._settings = server, settings
        self.tools: list[types.Tool] = []
        self._diagnostics = Diagnostics(server)
        self.secrets = self._diagnostics.secrets
        self._older = isinstance(server, HttpServer) and server.sse
        self._stale_at = math.inf
        self._closed = False
        self._sessions: list[Session] = []  # The last is in use. Others are still closing.
        self._open_session()

    @property
    def instructions(self) -> str | None:
        """What the server says about using its tools."""
        return self._sessions[-1].instructions

    async def start(self) -> None:
        """Wait for the server, and list its tools. If it seems an older one, try that way too."""
        try:
            await self._start()
        except TransportError as error:
            if self._closed or not self._sessions[-1].may_be_older:
                raise
            if not self._can_reconnect():  # The old process may hold a lock or a port.
                await asyncio.wait([self._sessions[-1].task])
            self._older = True
            self._open_session()
            try:
                await self._start()
            except TransportError as second:
                if self._can_reconnect() and not isinstance(second.__cause__, AuthenticationError):
                    raise error from error.__cause__  # More likely, the URL is wrong.
                raise

    async def _start(self) -> None:
        try:
            await self._list()
        except OAuthError as error:
            raise await self._not_authorized(error) from None
        except SignInRequiredError:
            raise
        except ProviderError as error:
            reason = f"it answered HTTP {error.status}; check its URL and headers"
            message = f"Cannot connect to {self._diagnostics.subject}: {reason}. {error.advice}"
            raise TransportError(message.strip()) from error

    async def refresh(self) -> None:
        """List the tools again, if they may have changed."""
        session = self._sessions[-1]
        await session.subscribe()
        stale = session.tools_changed or time.monotonic() >= self._stale_at
        if not self._closed and (stale or self._must_reconnect()):
            try:
                await self._list()
            except OAuthError as error:  # Nobody would see a link, so no sign-in is begun.
                raise await self._failure(f"{self._diagnostics.subject}: {error}") from None

    async def call(
        self, name: str, send: Callable[[Client], Awaitable[T]], context: ToolContext | None
    ) -> T:
        """Make the call of the tool `name`. What the model should hear of is a `ToolError`."""
        try:
            return await self._request(send, context, f"The call of {name!r}")
        except (MalformedReplyError, ValidationError) as error:
            problem = error if isinstance(error, ToolError) else "its result is not valid MCP"
            output = await self._diagnostics.last_output()
            raise ToolError(f"The tool may have run, but {problem}.{output}") from None
        except MCPError as error:
            message = self._diagnostics.masked(error.message)
            raise ToolError(f"{message} (MCP error {error.code})") from None
        except InputRequiredRoundsExceededError:
            raise ToolError("The server kept asking for more input, and gave no result.") from None

    async def request(self, send: Callable[[Client], Awaitable[T]]) -> T:
        """Make a request for the application, such as for a resource."""
        subject = self._diagnostics.subject
        try:
            return await self._request(send, None, "The request")
        except (MalformedReplyError, ValidationError, InputRequiredRoundsExceededError):
            raise DecodeError(f"The reply of {subject} is not valid MCP.") from None
        except MCPError as error:
            message = f"{subject}: {self._diagnostics.masked(error.message)}"
            raise ProviderError(message, code=str(error.code)) from None

    def close(self) -> list[asyncio.Task[None]]:
        """Begin to stop the server or to end its session, and return the tasks to wait for."""
        self._closed = True
        for session in self._sessions:
            session.close()
        return [session.task for session in self._sessions]

    async def _list(self) -> None:
        async def send(client: Client) -> Listing:
            self._sessions[-1].tools_changed = False  # First, so that no later change is missed.
            try:
                return await fetch(client)
            except BaseException:
                self._sessions[-1].tools_changed = True
                raise

        try:
            async with deadline(self._settings.timeout):
                tools, ttl = await self._send(send, None, patience=0)
        except (TransportError, MalformedReplyError) as error:
            reason = str(error)
        except TimeoutError:
            reason = TOO_SLOW
        except ValidationError:
            reason = "its list of tools is not valid MCP"
        except MCPError as error:
            reason = f"it did not list its tools: {error}"
        else:
            self.tools = [tool for tool in tools if self.server._offers(tool.name)]
            # Servers that announce their changes often leave `ttlMs` at 0.
            lasts = ttl is None or (ttl == 0 and self._sessions[-1].is_subscribed)
            self._stale_at = math.inf if lasts else time.monotonic() + (ttl or 0)
            return
        raise await self._failure(f"Cannot connect to {self._diagnostics.subject}: {reason}")

    async def _request(
        self, send: Callable[[Client], Awaitable[T]], context: ToolContext | None, what: str
    ) -> T:
        """`_send`, with a failure to authorize or to connect put into words."""
        failure: ToolwireError
        try:
            return await self._send(send, context, self._settings.reconnect_timeout)
        except OAuthError as error:
            failure = await self._not_authorized(error)
            failure.unsent = context.call if context else None
        except TransportError as error:
            outcome = "may have run, and was not repeated" if error.sent else "was not run"
            reason = "its `async with connect(...)` block has ended" if self._closed else error
            message = f"{self._diagnostics.subject} is no longer connected: {reason}"
            failure = await self._failure(message, f" {what} {outcome}.")
            failure.sent, failure.unsent = error.sent, error.unsent
        raise failure from None

    async def _send(
        self, send: Callable[[Client], Awaitable[T]], context: ToolContext | None, patience: float
    ) -> T:
        """Run `send`, waiting up to `patience` seconds for a server that is down."""
        give_up, has_renewed = time.monotonic() + patience, False
        pause = 0.0
        while True:
            try:
                return await self._send_once(send, context, after=pause)
            except TransportError as error:
                if error.sent or not self._can_reconnect():
                    raise
                if isinstance(error, SessionLostError):
                    if has_renewed:
                        raise
                    has_renewed = True
                elif time.monotonic() < give_up:
                    pause = _RETRY_SECONDS
                else:
                    raise

    async def _send_once(
        self, send: Callable[[Client], Awaitable[T]], context: ToolContext | None, after: float
    ) -> T:
        exchange = Exchange(context)
        try:
            if after:
                await asyncio.sleep(after)
            if self._must_reconnect():
                self._open_session()
            with masking_logs(self.secrets):
                return await self._sessions[-1].request(send, exchange)
        except ToolwireError as error:
            if isinstance(error, TransportError):
                error.sent = exchange.sent
            if context and not exchange.sent:
                error.unsent = context.call
            raise
        except asyncio.CancelledError as cancelled:
            if context and not exchange.sent:  # A timeout or a stop then interrupts nothing.
                vars(cancelled)["unsent"] = context.call
            raise

    def _can_reconnect(self) -> bool:
        # A process is not started again: it would have lost its state without anyone knowing.
        return isinstance(self.server, HttpServer) and not self._closed

    def _must_reconnect(self) -> bool:
        return self._can_reconnect() and self._sessions[-1].ended is not None

    def _open_session(self) -> None:
        session = Session(self.server, self._diagnostics, self._settings, older=self._older)
        self._sessions = [*(old for old in self._sessions if not old.task.done()), session]

    async def _not_authorized(self, error: OAuthError) -> ToolwireError:
        assert isinstance(self.server, HttpServer)
        with masking_logs(self.secrets):
            return await oauth_error(error, self.server, self._diagnostics)

    async def _failure(self, message: str, outcome: str = "") -> TransportError:
        output = await self._diagnostics.last_output()
        text = self._diagnostics.masked(message.rstrip("."))
        return TransportError(f"{text}.{outcome}{output}")
