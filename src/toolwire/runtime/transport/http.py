"""Sends HTTP requests with auth, redirects, timeouts and retries. Translates aiohttp's errors."""

import asyncio
import copy
import logging
import math
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from ssl import SSLContext
from typing import Any, Self, TypeVar

import aiohttp
from attrs import define, evolve
from yarl import URL

from toolwire.errors import (
    ConfigurationError,
    RequestError,
    RequestTimeoutError,
    ToolwireError,
    TransportError,
)
from toolwire.runtime.limits import MIB, Limits, Timeouts, check_amount
from toolwire.runtime.transport.auth import HttpRequest, public_url
from toolwire.runtime.transport.connections import Connections, Pool, connection_reused
from toolwire.runtime.transport.failures import provider_error
from toolwire.runtime.transport.internals import as_payload
from toolwire.runtime.transport.redaction import redact, secrets_in
from toolwire.runtime.transport.reply import NETWORK_ERRORS, HttpReply, MakeError, timed_out
from toolwire.runtime.transport.retry import Backoff, Budget
from toolwire.runtime.transport.uploads import Upload, UploadPayload

T = TypeVar("T")

log = logging.getLogger("toolwire")

_DEFAULT_HEADERS = {"user-agent": "toolwire", "accept-encoding": "gzip"}
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_MAX_REDIRECTS = 5
_NOT_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_DISCONNECTS = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)


@define(eq=False, repr=False)
class _Attempt:
    """One sending of a request.

    Attributes:
        upload_error: What the source of a streamed body raised.
    """

    timeout: asyncio.Timeout
    next_limit: Callable[[], float | None]
    upload_error: Exception | None = None

    def extend_timeout(self) -> None:
        """Start the idle timeout again, because the upload has moved on."""
        with suppress(RuntimeError):  # The reply began before the upload ended.
            self.timeout.reschedule(self.next_limit())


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
        make_error: MakeError = provider_error,
        unix_socket: str | None = None,
    ) -> None:
        check_amount("max_retries", max_retries, "retries")
        self.max_retries = max_retries
        self.backoff = backoff or Backoff()
        self.timeouts = timeouts or Timeouts()
        self.limits = limits or Limits()
        self.connections = Connections(session, ssl, unix_socket)
        self._make_error = make_error

    def with_settings(self, max_retries: int, timeouts: Timeouts) -> Self:
        """A transport on the same connections, with other retries and timeouts."""
        check_amount("max_retries", max_retries, "retries")
        other = copy.copy(self)
        other.max_retries, other.timeouts = max_retries, timeouts
        return other

    def budget(self, *, repeatable: bool = True) -> Budget:
        """The retries and time for one new call."""
        return Budget(self.max_retries, self.backoff, self.timeouts.total, repeatable=repeatable)

    async def close(self) -> None:
        """Close the connections, unless the session was given."""
        await self.connections.close()

    async def call(self, request: HttpRequest, receive: Callable[[HttpReply], Awaitable[T]]) -> T:
        """Send `request` and `receive` its successful reply, with retries if either fails."""
        budget = self.budget(repeatable=request.repeatable)
        while True:
            try:
                return await receive(await self.send(request, budget.deadline))
            except ToolwireError as error:
                if not _can_resend(request) or not await budget.retry(error):
                    raise

    async def send(
        self, request: HttpRequest, deadline: float, on_send: Callable[[], None] | None = None
    ) -> HttpReply:
        """Send `request` with no retries, and give a successful reply to use in `async with`.

        Args:
            on_send: Called once the request has its credentials, just before it leaves.
        """
        has_written = False
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                reply = await self._exchange(request, deadline, on_send)
                log.debug("%r: %d", request, reply.status)
                if reply.status < 300 or reply.status == 304:
                    return reply
                async with reply:
                    if reply.status >= 400 or "location" not in reply.headers:
                        raise await reply.error()
                    # After a 303 the write is done, and only fetching its result can fail.
                    has_written |= reply.status == 303 and not request.repeatable
                    request = _redirected(request, reply)
            raise _not_retryable(
                TransportError(f"Too many redirects, ending at {public_url(request.url)}.")
            )
        except ToolwireError as error:
            error.side_effect |= has_written
            raise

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
            via: aiohttp.ClientSession, _: _Attempt
        ) -> aiohttp.ClientWebSocketResponse:
            # `ws_connect` takes no middleware, so it gets a session of its own on our connector.
            async with aiohttp.ClientSession(
                connector=via.connector,
                connector_owner=False,
                timeout=_connect_timeout(self.timeouts.connect),
                auto_decompress=False,
                middlewares=[require_upgrade],
            ) as session:
                socket: aiohttp.ClientWebSocketResponse = await session.ws_connect(
                    url, headers=headers, max_msg_size=self.limits.max_event_bytes, **settings
                )
                return socket

        return await self._attempt(connect, pool, request, deadline, secrets), secrets

    async def _exchange(
        self, request: HttpRequest, deadline: float, on_send: Callable[[], None] | None
    ) -> HttpReply:
        url, headers, secrets = await _authorise(request, deadline)
        settings = await self.connections.settings(url)
        pool = await self.connections.pool()
        upload = request.upload
        if request.body and len(request.body) > MIB:  # In one piece it would block the event loop.
            upload = Upload.of(request.body)
        # aiohttp would give it a content type, which some servers refuse without a body.
        is_bare_write = request.body is None and upload is None and request.method != "GET"

        async def send(via: aiohttp.ClientSession, attempt: _Attempt) -> aiohttp.ClientResponse:
            payload = UploadPayload(upload, attempt.extend_timeout) if upload else None
            try:
                return await via.request(
                    request.method,
                    url,
                    headers=headers,
                    data=payload or as_payload(request.body),
                    skip_auto_headers=("content-type",) if is_bare_write else None,
                    timeout=_connect_timeout(self.timeouts.connect),
                    allow_redirects=False,
                    auto_decompress=False,
                    raise_for_status=False,
                    **settings,
                )
            finally:
                attempt.upload_error = payload.error if payload else None

        if deadline < math.inf and pool.slots.locked():
            await _with_deadline(deadline, pool.slots.acquire())
        else:
            await pool.slots.acquire()
        try:
            if self.connections.closed:
                raise ConfigurationError("The client was closed while this call was waiting.")
            if on_send:
                on_send()
            response = await self._attempt(send, pool, request, deadline, secrets)
        except BaseException:
            pool.slots.release()
            raise
        reply = self._reply(response, pool, deadline, secrets)
        reply.when_received(pool.slots.release)
        return reply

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
            make_error=self._make_error,
        )

    def wait_until(self, deadline: float) -> asyncio.Timeout:
        """A block that may take until the idle timeout or `deadline`, whichever comes first."""
        return asyncio.timeout_at(self._wait_limit(deadline))

    def _wait_limit(self, deadline: float) -> float | None:
        if self.timeouts.idle is not None:
            deadline = min(deadline, asyncio.get_running_loop().time() + self.timeouts.idle)
        return None if deadline == math.inf else deadline

    async def _attempt(
        self,
        send: Callable[[aiohttp.ClientSession, _Attempt], Awaitable[T]],
        pool: Pool,
        request: HttpRequest,
        deadline: float,
        secrets: list[str],
    ) -> T:
        session = pool.session
        while True:
            attempt = _Attempt(self.wait_until(deadline), partial(self._wait_limit, deadline))
            connection_reused.set(False)
            try:
                async with attempt.timeout:
                    return await send(session, attempt)
            except ToolwireError:
                raise
            except (*NETWORK_ERRORS, ValueError) as error:
                dropped = isinstance(error, _DISCONNECTS) and not attempt.upload_error
                stale = dropped and connection_reused.get()
                if (
                    stale
                    and request.repeatable
                    and _can_resend(request)
                    and not pool.session.closed
                ):
                    # Servers close idle connections, so this is not counted as a retry. It can
                    # happen only once, because the new connection is not a reused one.
                    session = pool.unpooled()
                    continue
                failure = self._translate(error, public_url(request.url), deadline)
                if isinstance(failure, TransportError):
                    failure.sent = not isinstance(error, _NOT_CONNECTED)
            # Raised out here so as not to chain aiohttp's error, whose repr shows the headers.
            raise attempt.upload_error or redact(failure, secrets)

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


@lru_cache(maxsize=256)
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


@lru_cache(maxsize=16)
def _connect_timeout(seconds: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=seconds)


async def _authorise(
    request: HttpRequest, deadline: float
) -> tuple[URL, dict[str, str], list[str]]:
    """The URL and headers to send, and the secrets among them."""
    url = http_url(request.url)
    credentials: Mapping[str, str] = {}
    if request.auth:
        asked = request.auth(request)
        credentials = await (asked if deadline == math.inf else _with_deadline(deadline, asked))
    headers: dict[str, Any] = {}
    for name, value in (*credentials.items(), *request.headers.items()):
        headers[_header_name(name)] = value
    for name, value in headers.items():
        if not isinstance(value, str) or not value.replace("\t", " ").isprintable():
            raise RequestError(f"The header {name!r} must be a string with no control characters.")
    named = secrets_in([*headers.items(), *url.query.items()])
    return url, _DEFAULT_HEADERS | headers, [*credentials.values(), *named, url.password or ""]


@lru_cache(maxsize=256)
def _header_name(name: str) -> str:
    """`name` in lower case, if it is a valid one."""
    if not _HEADER_NAME.fullmatch(name := name.lower()):
        raise RequestError("A header's name has a character that HTTP does not allow.")
    return name


async def _with_deadline(deadline: float, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout_at(deadline) as limit:
            return await work
    except TimeoutError:
        if not limit.expired():
            raise  # The token callback raised this itself.
        raise timed_out(None, deadline) from None


def _can_resend(request: HttpRequest) -> bool:
    return request.upload is None or request.upload.rewinds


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
            return evolve(request, method="GET", url=str(there), body=None, upload=None)
    elif reading:
        # Any other header may be a credential.
        kept = {name: value for name, value in request.headers.items() if name == "accept-encoding"}
        return HttpRequest(request.method, str(there), kept)
    message = (
        f"A {request.method} was redirected ({reply.status}) to {public_url(str(there))}, and "
        "was not sent there. If you trust that address, use it as the base URL."
    )
    raise provider_error({"message": message}, reply.status, reply.headers)


def _not_retryable(error: ToolwireError) -> ToolwireError:
    error.should_retry = False
    return error
