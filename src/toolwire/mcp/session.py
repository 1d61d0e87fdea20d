"""One session with a server, held open by a task of its own.

If the SDK's task groups were entered in the caller's task, they would wrap the caller's exceptions
in exception groups, and cancel the caller when the server fails.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from typing import Any, TypeVar

import anyio
import httpx2
from attrs import evolve, field, frozen
from mcp import Client, MCPError, types
from mcp.client import NotificationFilter
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from toolwire.errors import ToolwireError, TransportError
from toolwire.mcp.diagnostics import Diagnostics, MalformedReplyError
from toolwire.mcp.exchange import Exchange, SessionLostError, current_exchange, exchanging
from toolwire.mcp.http import http_transport, status_error
from toolwire.mcp.masking import masking_logs
from toolwire.mcp.questions import Elicit, Question, ask
from toolwire.mcp.results import admit_any_content
from toolwire.mcp.servers import HttpServer, Server
from toolwire.mcp.sign_in import links_error
from toolwire.mcp.stdio import stdio_transport
from toolwire.mcp.tools import admit_any_schema
from toolwire.runtime.limits import Limits, too_large
from toolwire.tools.deadlines import deadline, enclosing_deadlines, waiting_for_person
from toolwire.tools.handlers import is_async

log = logging.getLogger("toolwire")

T = TypeVar("T")

TOO_SLOW = "it did not answer in time; raise `timeout` if it is only slow"
_CLOSING_SECONDS = 5  # How long a server gets to end its session.
_SUBSCRIBING_SECONDS = 5
_EVENT_TOO_LARGE = "byte limit"  # Only httpx2's message tells this from a broken stream.


@frozen(eq=False)
class Settings:
    """What the sessions of one `connect` have in common.

    Attributes:
        in_flight: The requests under way, to any of its servers.
    """

    limits: Limits
    timeout: float | None
    reconnect_timeout: float
    elicit: Elicit | None
    in_flight: set[Exchange] = field(factory=set)


async def _unsent_while_asking(message: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
    """SDK middleware. A server that first replies with a question waits for the request anew."""
    exchange = current_exchange.get(None) or Exchange()
    is_first = not exchange.sent and not exchange.asked
    result = await call_next(message)
    if result.get("resultType") == "input_required":
        exchange.asked = True
        if is_first and result.get("inputRequests"):  # After an answer, it may have acted.
            exchange.sent = False
    return result


class Session:
    """Starts to connect when it is made. Its errors give a bare reason, for the caller to word.

    Args:
        older: Use the older way to connect: SSE over HTTP, and no discovery probe.

    Attributes:
        task: Ends when the session has closed.
        ended: Why the session takes no more requests, once that is so.
        tools_changed: Set when the server says so. Whoever lists the tools clears it.
    """

    def __init__(
        self, server: Server, diagnostics: Diagnostics, settings: Settings, *, older: bool
    ) -> None:
        self.ended: Exception | None = None
        self.tools_changed = True
        self.instructions: str | None = None
        self._server, self._diagnostics, self._settings = server, diagnostics, settings
        self._older, self._sse = older, older and isinstance(server, HttpServer)
        self._client: Client | None = None
        self._handshake = Exchange()
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._requests: set[Exchange] = set()
        self._pauses: list[ExitStack] = []  # Those that hold for requests that start later too.
        self._listener: asyncio.Task[None] | None = None
        self.task = asyncio.create_task(self._hold())

    @property
    def may_be_older(self) -> bool:
        """Whether it failed to open in the way that an older server makes it fail."""
        if self._older or self._client or not self.ended:
            return False
        if isinstance(self._server, HttpServer):
            return self._handshake.status in (400, 404, 405)
        return isinstance(self.ended, TransportError) and str(self.ended) != TOO_SLOW

    @property
    def is_subscribed(self) -> bool:
        """Whether the server will announce a change of its tools."""
        return self._listener is not None and not self._listener.done()

    async def request(self, send: Callable[[Client], Awaitable[T]], exchange: Exchange) -> T:
        """Run `send` once the session is open."""
        self._requests.add(exchange)
        self._settings.in_flight.add(exchange)
        try:
            await self._wait_until_settled(exchange)
            if self._client is None or self.ended:
                raise self._copy_of_ending()
            with exchanging(exchange):
                try:
                    answer = await send(self._client)
                except MCPError as error:
                    raise await self._explain(error, exchange) from None
            return answer
        except SessionLostError as error:
            self._end(error)
            raise
        finally:
            self._requests.discard(exchange)
            self._settings.in_flight.discard(exchange)
            self._close_if_drained()

    async def _wait_until_settled(self, exchange: Exchange) -> None:
        try:
            async with deadline(self._settings.timeout):
                exchange.deadlines = enclosing_deadlines()
                for pause in self._pauses:
                    pause.enter_context(waiting_for_person())
                await self._settled.wait()
        except TimeoutError:
            self._end(TransportError(TOO_SLOW))
            self.close()

    async def subscribe(self) -> None:
        """Ask to be told of changed tools. Before MCP 2026-07-28, servers tell without that."""
        client = self._client
        if self.ended or not client or client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return
        tools = client.server_capabilities.tools
        if tools and tools.list_changed and not self.is_subscribed:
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

    def _end(self, reason: Exception) -> None:
        self.ended = self.ended or reason
        self._close_if_drained()

    def _close_if_drained(self) -> None:
        # Requests in flight get their own answers, since a refused one can be sent again.
        if self.ended and not self._requests:
            self._closing.set()

    def _copy_of_ending(self) -> Exception:
        """The reason for the end, as an error that one request can add its own facts to."""
        assert self.ended
        if isinstance(self.ended, TransportError):
            return TransportError(str(self.ended))
        return copy(self.ended) if isinstance(self.ended, ToolwireError) else self.ended

    async def _hold(self) -> None:
        try:
            with masking_logs(self._diagnostics.secrets), exchanging(self._handshake):
                async with self._new_client() as client:
                    self._client = client
                    self.instructions = self._diagnostics.secrets.mask(client.instructions)
                    self._settled.set()
                    await self._closing.wait()
                    self._handshake.scope.deadline = anyio.current_time() + _CLOSING_SECONDS
        except Exception as error:
            self._end(self._translate(error))
        finally:
            self._end(TransportError("the connection closed"))
            self._settled.set()
            if self._listener:
                self._listener.cancel()
                await asyncio.wait([self._listener])

    def _new_client(self) -> Client:
        server, diagnostics, limits = self._server, self._diagnostics, self._settings.limits
        return Client(
            http_transport(evolve(server, sse=self._sse), diagnostics, limits, self._paused)
            if isinstance(server, HttpServer)
            else stdio_transport(server, diagnostics, limits, self._end),
            mode="legacy" if self._older else "auto",
            middleware=[
                admit_any_schema,
                admit_any_content,
                _unsent_while_asking,
                NotificationFilter(self._on_notification),
            ],
            message_handler=self._on_message,
            elicitation_callback=self._on_question if self._settings.elicit else None,
            validate_tool_results=False,
        )

    def _served_request(self) -> Exchange | None:
        """The request that the running code works for, if the SDK's context shows that."""
        exchange = current_exchange.get(None)
        return exchange if exchange in self._requests else None

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """Stop the timeouts of the request that waits for the user, or else of all of them."""
        own = self._served_request()
        with ExitStack() as pause:
            for exchange in [own] if own else self._requests:
                pause.enter_context(waiting_for_person(exchange.deadlines))
            if not own:
                self._pauses.append(pause)
                pause.callback(self._pauses.remove, pause)
            yield

    async def _on_question(self, context: Any, params: Any) -> types.ElicitResult:
        elicit, mask = self._settings.elicit, self._diagnostics.secrets.mask
        assert elicit
        # Before MCP 2026-07-28, a question does not say which request it belongs to.
        only = next(iter(self._requests)) if len(self._requests) == 1 else None
        asking = self._served_request() or only
        question = Question(
            server=self._diagnostics.label,
            message=mask(params.message),
            schema=mask(getattr(params, "requested_schema", None)),
            url=getattr(params, "url", None),
            context=asking.context if asking else None,
        )
        # A sync function blocks the event loop, so every request waits with it.
        blocked = () if is_async(elicit) else self._settings.in_flight
        try:
            with self._paused(), waiting_for_person(d for e in blocked for d in e.deadlines):
                return await ask(elicit, question)
        except Exception as error:
            if asking:
                asking.abort(error)
            else:
                log.warning("elicit raised %s, so a question was cancelled.", type(error).__name__)
            return types.ElicitResult(action="cancel")

    def _on_notification(self, message: Any) -> Any:
        # A filter runs in order, so a change announced before a result is known by then.
        if message.method == "notifications/tools/list_changed":
            self.tools_changed = True
        return message

    async def _on_message(self, message: object) -> None:
        # On the older SSE transport all replies share a stream, and the SDK drops a bad one's id.
        if isinstance(message, ValidationError) and self._sse:
            self._end(self._diagnostics.malformed(str(message.errors()[0]["input"])))
            self.close()

    async def _listen(self, client: Client, subscribed: asyncio.Event) -> None:
        # If this fails, the next `subscribe` tries again and has the tools listed.
        try:
            with (
                suppress(Exception),
                masking_logs(self._diagnostics.secrets),
                exchanging(Exchange()),
            ):
                async with client.listen(tools_list_changed=True) as changes:
                    subscribed.set()
                    async for _ in changes:
                        self.tools_changed = True
        finally:
            subscribed.set()

    async def _explain(self, error: MCPError, exchange: Exchange) -> Exception:
        """What to raise for an error from the SDK. The server's own errors stay as they are."""
        if error.code == types.CONNECTION_CLOSED and _EVENT_TOO_LARGE in error.message:
            return too_large("An MCP message", self._settings.limits.max_event_bytes)
        if error.code == types.PARSE_ERROR and error.message.startswith("Failed to parse"):
            return MalformedReplyError("its reply is not valid MCP")
        if error.code == types.URL_ELICITATION_REQUIRED:
            exchange.sent = False  # The server wants the same request again, afterwards.
            return links_error(error, self._diagnostics)
        if isinstance(error, SessionNotFoundError) and not exchange.sent:
            return SessionLostError("it no longer has the session (HTTP 404)")
        if not isinstance(error, ConnectionClosedError):
            return error
        if self._sse and exchange.sent and not self.ended:
            # The one stream has closed. If the transport failed, its error is about to surface.
            self._closing.set()
            await asyncio.wait([self.task])
        if self.ended:
            return self._copy_of_ending()
        kind = TransportError if exchange.sent else SessionLostError
        return kind("the connection closed before its reply")

    def _translate(self, error: BaseException) -> Exception:
        """The error for a session that could not open, or whose transport failed."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ToolwireError | OAuthError):
            return error
        if isinstance(error, httpx2.HTTPStatusError):
            return status_error(error.response, "", self._diagnostics)
        if isinstance(error, httpx2.SSEError) and _EVENT_TOO_LARGE in str(error):
            return too_large("An MCP message", self._settings.limits.max_event_bytes)
        reason = self._diagnostics.excerpt(str(error.__cause__ or error))
        return TransportError(reason or type(error).__name__)
