"""All our use of the private attributes of aiohttp and asyncio.

`tune` and `as_payload` are optimisations: if their attributes disappear, calls are only slower.
`Leftovers` is needed for correctness: without it, data that arrived just before a connection broke
is lost, which can be the end of a complete reply. Check it before allowing a new major version of
aiohttp.
"""

from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import http_writer
from aiohttp.abc import AbstractStreamWriter

READ_SIZE = 64 * 1024
_LARGE_BODY_BYTES = 128 * 1024  # From here on, a copy costs more than a second write.


def tune(response: aiohttp.ClientResponse) -> None:
    """Make reading many small chunks cheaper."""
    # asyncio allocates 256 KiB for each read, which glibc maps and unmaps every time. For a token
    # that costs more than all our decoding. Below 128 KiB it comes from the heap.
    transport = response.connection and response.connection.transport
    if type(transport).__module__ == "asyncio.selector_events":
        vars(transport)["max_size"] = READ_SIZE
    # While its buffer is under the low-water mark, aiohttp resumes its parser after each chunk
    # that it returns. We always read the whole buffer, so resuming once it is empty is enough.
    with suppress(AttributeError):
        response.content._low_water = 1


def as_payload(body: bytes | None) -> aiohttp.Payload | bytes | None:
    """`body`, such that aiohttp does not copy a large one to join it to the headers.

    aiohttp does that on the versions of Python that cannot write several buffers at once.
    """
    is_copied = getattr(http_writer, "SKIP_WRITELINES", False)
    return _AfterHeaders(body) if is_copied and body and len(body) > _LARGE_BODY_BYTES else body


class _AfterHeaders(aiohttp.BytesPayload):
    async def write_with_length(
        self, writer: AbstractStreamWriter, content_length: int | None
    ) -> None:
        writer.send_headers()
        await super().write_with_length(writer, content_length)


def idle_connections(connector: aiohttp.BaseConnector) -> int:
    """How many connections are kept for reuse."""
    return sum(map(len, connector._conns.values()))


class Leftovers:
    """Recovers bytes received before a connection failed. aiohttp raises without yielding them."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._content = response.content
        protocol = response.connection and response.connection.protocol
        self._parser: Any = getattr(protocol, "_parser", None)

    def take(self) -> bytes:
        """The next unread bytes; empty when there are none left."""
        if unread := self._buffered():
            return unread
        # When TLS closes while its buffer is full, aiohttp 3.14 drops a parser that holds the rest.
        with suppress(Exception):
            self._parser.feed_data(b"")
        return self._buffered()

    def _buffered(self) -> bytes:
        with suppress(AttributeError):
            return self._content._read_nowait(-1)
        return b""
