"""Sends HTTP requests with auth, redirects, timeouts and retries. Translates aiohttp's errors."""

import asyncio
import io
import logging
import math
import re
from collections.abc import Awaitable, Callable, Mapping
from ssl import SSLContext
from typing import Any, TypeVar

import aiohttp
from attrs import evolve
from yarl import URL

from toolwire.errors import (
    ConfigurationError,
    RequestError,
    RequestTimeoutError,
    ToolwireError,
    TransportError,
)
from toolwire.runtime.limits import MIB, Limits, Timeouts
from toolwire.runtime.transport.auth import HttpRequest, public_url
from toolwire.runtime.transport.connections import Connections, Pool
from toolwire.runtime.transport.failures import provider_error
from toolwire.runtime.transport.redaction import redact, secrets_in
from toolwire.runtime.transport.reply import NETWORK_ERRORS, HttpReply, timed_out
from toolwire.runtime.transport.retry import Backoff, Budget

T = TypeVar("T")

log = logging.getLogger("toolwire")

_DEFAULT_HEADERS = {"user-agent": "toolwire", "accept-encoding": "gzip"}
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_MAX_REDIRECTS = 5
_NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_DISCONNECTS = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)


class Transport:
    """The HTTP layer shared by the SDK and generated clients."""

    def __init__(
        self,
        *,
        session: aiohttp.ClientSession | None = None,
        max_retries: int = 2,
        backoff: Backoff | None = None,
        timeouts: Timeouts | None = None,
        limits: Limits | None = None,
        ssl: SSLContext | None = None,
    ) -> None:
        self.max_retries = max_retries
        self.backoff = backoff or Backoff()
        self.timeouts = timeouts or Timeouts()
        self.limits = limits or Limits()
        self.connections = Connections(session, ssl)

    def budget(self, *, repeatable: bool = True) -> Budget:
        """The retries and time for one new call."""
        return Budget(self.max_retries, self.backoff, self.timeouts.total, repeatable=repeatable)

    async def close(self) -> None:
        """Close the connections, unless the session was given."""
        await self.connections.close()

    async def open(self, request: HttpRequest) -> HttpReply:
        """Send `request`, with retries, and give a successful reply to use in `async with`."""
        budget = self.budget(repeatable=request.repeatable)
        while True:
            try:
                return await self.send(request, budget.deadline)
            except ToolwireError as error:
                if not await budget.retry(error):
                    raise

    async def send(self, request: HttpRequest, deadline: float) -> HttpReply:
        """Like `open`, but with no retries."""
        for _ in range(_MAX_REDIRECTS + 1):
            reply = await self._exchange(request, deadline)
            log.debug("%r: %d", request, reply.status)
            if reply.status < 300 or reply.status == 304:
                return reply
            async with reply:
                if reply.status >= 400 or "location" not in reply.headers:
                    raise await reply.error()
                request = _redirected(request, reply)
        raise _not_retryable(
            TransportError(f"Too many redirects, ending at {public_url(request.url)}.")
        )

    async def websocket(
        self, request: HttpRequest, deadline: float
    ) -> tuple[aiohttp.ClientWebSocketResponse, list[str]]:
        """Upgrade `request` to a WebSocket, with no retries. Also returns the secrets sent."""
        url, headers, secrets = await _authorise(request, deadline)
        settings = await self.connections.settings(url)
        pool = await self.connections.pool()

        async def require_upgrade(
            sent: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            response = await send(sent)
            if response.status == 101:
                return response
            # Raising here keeps the error's body, and stops aiohttp from following a redirect.
            async with self._reply(response, pool, deadline, secrets) as reply:
                raise await reply.error()

        async def connect(
            via: aiohttp.ClientSession, _: dict[str, bool]
        ) -> aiohttp.ClientWebSocketResponse:
            # `ws_connect` takes no middleware, so it gets a session of its own on our connector.
            async with aiohttp.ClientSession(
                connector=via.connector,
                connector_owner=False,
                timeout=aiohttp.ClientTimeout(connect=self.timeouts.connect),
                auto_decompress=False,
                middlewares=[require_upgrade],
            ) as session:
                socket: aiohttp.ClientWebSocketResponse = await session.ws_connect(
                    url, headers=headers, max_msg_size=self.limits.max_event_bytes, **settings
                )
                return socket

        return await self._attempt(connect, pool, request, deadline, secrets), secrets

    async def _exchange(self, request: HttpRequest, deadline: float) -> HttpReply:
        url, headers, secrets = await _authorise(request, deadline)
        settings = await self.connections.settings(url)
        pool = await self.connections.pool()
        body = request.body

        def send(
            via: aiohttp.ClientSession, trace: dict[str, bool]
        ) -> Awaitable[aiohttp.ClientResponse]:
            return via.request(
                request.method,
                url,
                headers=headers,
                # aiohttp sends a file object in chunks; large bytes would block the event loop.
                data=io.BytesIO(body) if body and len(body) > MIB else body,
                timeout=aiohttp.ClientTimeout(connect=self.timeouts.connect),
                allow_redirects=False,
                auto_decompress=False,
                raise_for_status=False,
                trace_request_ctx=trace,
                **settings,
            )

        response = await self._attempt(send, pool, request, deadline, secrets)
        return self._reply(response, pool, deadline, secrets)

    def _reply(
        self, response: aiohttp.ClientResponse, pool: Pool, deadline: float, secrets: list[str]
    ) -> HttpReply:
        return HttpReply(
            response,
            pool,
            limits=self.limits,
            idle=self.timeouts.idle,
            deadline=deadline,
            secrets=secrets,
        )

    def wait_until(self, deadline: float) -> asyncio.Timeout:
        """A block that may take until the idle timeout or `deadline`, whichever comes first."""
        if self.timeouts.idle is not None:
            deadline = min(deadline, asyncio.get_running_loop().time() + self.timeouts.idle)
        return asyncio.timeout_at(None if deadline == math.inf else deadline)

    async def _attempt(
        self,
        send: Callable[[aiohttp.ClientSession, dict[str, bool]], Awaitable[T]],
        pool: Pool,
        request: HttpRequest,
        deadline: float,
        secrets: list[str],
    ) -> T:
        session = pool.session
        while True:
            trace = {"reused": False}
            try:
                async with self.wait_until(deadline):
                    return await send(session, trace)
            except ToolwireError:
                raise
            except (*NETWORK_ERRORS, ValueError) as error:
                stale = trace["reused"] and isinstance(error, _DISCONNECTS)
                if stale and request.repeatable and not pool.session.closed:
                    # Servers close idle connections, so this is not counted as a retry. It can
                    # happen only once, because the new connection is not a reused one.
                    session = pool.unpooled()
                    continue
                failure = self._translate(error, public_url(request.url), deadline)
                if isinstance(failure, TransportError):
                    failure.sent = not isinstance(error, _NOT_CONNECTED)
            # Raised out here so as not to chain aiohttp's error, whose repr shows the headers.
            raise redact(failure, secrets)

    def _translate(self, error: Exception, url: str, deadline: float) -> ToolwireError:
        match error:
            case aiohttp.ConnectionTimeoutError():
                message = f"No connection to {url} in {self.timeouts.connect} s (connect_timeout)."
                return RequestTimeoutError(message, phase="connect")
            case TimeoutError() if not error.args:
                return timed_out(self.timeouts.idle, deadline)
            case aiohttp.ClientSSLError():
                return _not_retryable(TransportError(f"TLS with {url} failed: {error}"))
            case aiohttp.ClientHttpProxyError():
                return provider_error(f"The proxy refused: {error.message}", error.status)
            case aiohttp.ClientResponseError():
                return TransportError(f"{url} did not answer in valid HTTP: {error.message}")
            case aiohttp.InvalidURL():
                return ConfigurationError(f"The address of {url}, or of its proxy, is not valid.")
            case ValueError():
                return RequestError(f"The request to {url} cannot be sent: {error}")
        return TransportError(f"The request to {url} failed: {error or type(error).__name__}")


def http_url(text: str) -> URL:
    """An encoded, absolute HTTP URL. Errors omit `text`, which may be a misplaced API key."""
    try:
        url = URL(text, encoded=True)
        usable = url.scheme in ("http", "https") and url.host and url.port
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or " " in text:
        raise ConfigurationError("The base URL must be http://host/… or https://host/….")
    return url


async def _authorise(
    request: HttpRequest, deadline: float
) -> tuple[URL, dict[str, str], list[str]]:
    """The URL and headers to send, and the secrets among them."""
    url = http_url(request.url)
    credentials: Mapping[str, str] = {}
    if request.auth:
        asked = request.auth(request)
        credentials = await (asked if deadline == math.inf else _with_deadline(deadline, asked))
    headers: dict[str, Any] = dict(_DEFAULT_HEADERS)
    for source in (credentials, request.headers):
        headers.update({name.lower(): value for name, value in source.items()})
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise RequestError("A header's name has a character that HTTP does not allow.")
        if not isinstance(value, str) or not value.replace("\t", " ").isprintable():
            raise RequestError(f"The header {name!r} must be a string with no control characters.")
    named = secrets_in([*headers.items(), *url.query.items()])
    return url, headers, [*credentials.values(), *named, url.password or ""]


async def _with_deadline(deadline: float, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout_at(deadline) as limit:
            return await work
    except TimeoutError:
        if not limit.expired():
            raise  # The token callback raised this itself.
        raise timed_out(None, deadline) from None


def _redirected(request: HttpRequest, reply: HttpReply) -> HttpRequest:
    here = URL(request.url, encoded=True)
    try:
        there = http_url(str(here.join(URL(reply.headers["location"], encoded=True))))
    except (ValueError, ConfigurationError):
        raise _not_retryable(
            TransportError("The server redirected to something not a URL.")
        ) from None
    reading = request.method in ("GET", "HEAD")
    if (there.scheme, there.host, there.port) == (here.scheme, here.host, here.port):
        if reading or reply.status in (307, 308):
            return evolve(request, url=str(there))
        if reply.status == 303:
            return evolve(request, method="GET", url=str(there), body=None)
    elif reading:
        return HttpRequest(request.method, str(there))  # Any header may be a credential.
    message = (
        f"A {request.method} was redirected ({reply.status}) to {public_url(str(there))}, and "
        "was not sent there. If you trust that address, use it as the base URL."
    )
    raise provider_error({"message": message}, reply.status, reply.headers)


def _not_retryable(error: ToolwireError) -> ToolwireError:
    error.should_retry = False
    return error
