"""Reads the body of an HTTP response, within the timeouts and limits."""

import asyncio
import math
import zlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, TypeAlias

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError

from toolwire.errors import (
    DecodeError,
    IncompleteStreamError,
    LimitError,
    ProviderError,
    RequestTimeoutError,
    ToolwireError,
)
from toolwire.runtime.limits import Limits, too_large
from toolwire.runtime.transport.connections import Pool
from toolwire.runtime.transport.failures import parse_error_body, request_id
from toolwire.runtime.transport.internals import READ_SIZE, Leftovers, tune
from toolwire.runtime.transport.redaction import redact
from toolwire.runtime.transport.uploads import OnProgress

MakeError: TypeAlias = Callable[[Any, int, Mapping[str, str]], ProviderError]
"""Classes an error reply, from its body, status and headers."""

NETWORK_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)

# Adding 32 makes zlib detect either header.
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
# How long to wait for the end of a body after its last event, to reuse the connection.
_DRAIN_SECONDS = 0.1
# How long to wait for the body of an error, before raising with what has arrived.
_ERROR_BODY_SECONDS = 5
# An event loop may fire a timer slightly early.
_TIMER_TOLERANCE_SECONDS = 0.001


def timed_out(idle: float | None, deadline: float) -> RequestTimeoutError:
    """The error for a wait that has just run out."""
    if idle is None or asyncio.get_running_loop().time() >= deadline - _TIMER_TOLERANCE_SECONDS:
        return RequestTimeoutError("The call took longer than total_timeout.", phase="total")
    return RequestTimeoutError(f"Nothing arrived for {idle:g} s (idle_timeout).", phase="idle")


class HttpReply:
    """A response whose headers have arrived. Leaving it before its end closes the connection.

    Attributes:
        secrets: What was sent that must not show in an error.
        on_progress: Told of the bytes as they arrive.
    """

    def __init__(
        self,
        response: aiohttp.ClientResponse,
        pool: Pool,
        *,
        limits: Limits,
        idle: float | None,
        deadline: float,
        secrets: list[str],
        make_error: MakeError,
    ) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self.request_id = request_id(response.headers)
        self.limits = limits
        self.on_progress: OnProgress | None = None
        self._make_error = make_error
        self._response = response
        self._pool = pool  # Keeps the session open if the client is garbage-collected first.
        pool.responses.add(response)
        self.secrets = secrets
        self._loop = asyncio.get_running_loop()
        self._idle = idle
        self._deadline = deadline
        self._waiting_since: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        encoding = response.headers.get("content-encoding", "").strip().lower()
        self._encoding = "" if encoding == "identity" else encoding
        self._inflated = 0
        self._reported_bytes = 0
        self._leftovers = Leftovers(response)
        tune(response)

    @property
    def url(self) -> str:
        """The address that answered, after any redirects. Its query may hold credentials."""
        return str(self._response.url)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, ProviderError):
            error.request_id = error.request_id or self.request_id
            error.headers = self.headers
        if isinstance(error, ToolwireError):
            redact(error, self.secrets)

    def close(self) -> None:
        """Give the connection back if the body has ended, and close it otherwise."""
        if self._timer:
            self._timer.cancel()
        self._response.close()

    def when_received(self, callback: Callable[[], None]) -> None:
        """Call `callback` once the whole body has arrived, read or not, or the reply is closed."""
        if connection := self._response.connection:
            connection.add_callback(callback)
        else:
            callback()

    def read(self) -> Awaitable[bytes]:
        """The next bytes of the body; empty at its end."""
        chunk = self._inflate() if self._encoding else self._receive()
        return self._reported(chunk, self.on_progress) if self.on_progress else chunk

    async def _reported(self, reading: Awaitable[bytes], on_progress: OnProgress) -> bytes:
        if chunk := await reading:
            self._reported_bytes += len(chunk)
            total = None if self._encoding else self._response.content_length
            on_progress(self._reported_bytes, total)
        return chunk

    async def read_all(self) -> bytes:
        """The whole body."""
        body = bytearray()
        while chunk := await self.read():
            body += chunk
            if len(body) > (limit := self.limits.max_event_bytes):
                raise too_large("The body", limit)
        return bytes(body)

    async def error(self) -> ProviderError:
        """The error that this reply reports, from as much of its body as can be read."""
        body = bytearray()
        with suppress(ToolwireError, TimeoutError):
            async with asyncio.timeout(_ERROR_BODY_SECONDS):
                while len(body) < self.limits.max_error_bytes and (chunk := await self.read()):
                    body += chunk
        content = parse_error_body(bytes(body[: self.limits.max_error_bytes]))
        return self._make_error(content, self.status, self.headers)

    async def drain(self) -> None:
        """Wait a moment for the end of the body, so that the connection can be used again."""
        if not self._response.content.is_eof():
            with suppress(*NETWORK_ERRORS):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self._response.content.wait_eof()

    async def _receive(self) -> bytes:
        self._waiting_since = now = self._loop.time()
        if now >= self._deadline:
            raise timed_out(self._idle, self._deadline)
        content = self._response.content
        if self._timer is None and not content.is_eof():  # Once all is here, no read waits.
            self._check_timeouts()
        try:
            return await content.readany()
        except (*NETWORK_ERRORS, RuntimeError) as error:  # RuntimeError: the session closed.
            failure = error
        finally:
            self._waiting_since = None
        if unread := self._leftovers.take():
            return unread
        if isinstance(failure, RequestTimeoutError):
            raise failure
        raise IncompleteStreamError(f"The connection broke during the reply: {failure}")

    def _check_timeouts(self) -> None:
        """Enforce the timeouts with one re-armed timer, which is cheaper than one for each read."""
        self._timer = None
        if self._waiting_since is None:
            return  # No read is waiting, and time spent by the consumer does not count as idle.
        idle = math.inf if self._idle is None else self._idle
        due = min(self._waiting_since + idle, self._deadline)
        if due <= self._loop.time():
            self._response.content.set_exception(timed_out(self._idle, self._deadline))
        elif due < math.inf:
            self._timer = self._loop.call_at(due, self._check_timeouts)

    @cached_property
    def _inflater(self) -> "zlib._Decompress":
        return zlib.decompressobj(_GZIP_OR_ZLIB)

    async def _inflate(self) -> bytes:
        if self._encoding not in ("gzip", "x-gzip", "deflate"):
            raise DecodeError(f"The reply has an encoding not asked for: {self._encoding!r}.")
        while True:
            backlog = self._inflater.unconsumed_tail
            if self._inflater.eof:  # Another gzip member may follow.
                backlog = self._inflater.unused_data or await self._receive()
                if not backlog:
                    return b""
                self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
            if backlog:
                await asyncio.sleep(0)  # Let other tasks run during a long decompression.
            compressed = backlog or await self._receive()
            try:
                chunk = self._inflater.decompress(compressed, READ_SIZE)
            except zlib.error as error:
                raise DecodeError(f"The compressed reply is corrupt: {error}") from None
            self._inflated += len(chunk)
            if self._inflated > (limit := self.limits.max_decompressed_bytes):
                raise LimitError(
                    f"The reply expands to over {limit} bytes (Limits.max_decompressed_bytes)."
                )
            if chunk:
                return chunk
            if not compressed and not self._inflated:
                return b""
            if not compressed:
                raise IncompleteStreamError("The compressed reply ended early.")
