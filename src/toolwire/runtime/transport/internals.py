"""All our use of aiohttp's and asyncio's private parts. If one goes, only its benefit does."""

from contextlib import suppress
from typing import Any

import aiohttp

READ_SIZE = 64 * 1024


def tune(response: aiohttp.ClientResponse) -> None:
    """Make reading many small chunks cheaper."""
    # asyncio allocates 256 KiB for each read, which glibc maps and unmaps every time. For a token
    # that costs more than all our decoding. Below 128 KiB it comes from the heap.
    transport = response.connection and response.connection.transport
    if type(transport).__module__ == "asyncio.selector_events":
        vars(transport)["max_size"] = READ_SIZE
    # Below this mark aiohttp wakes its parser for each chunk that it hands out. We always take
    # them all, so once at the end is enough.
    with suppress(AttributeError):
        response.content._low_water = 1


class Leftovers:
    """The bytes that came before a failure, which aiohttp reports ahead of them."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._content = response.content
        protocol = response.connection and response.connection.protocol
        self._parser: Any = getattr(protocol, "_parser", None)

    def take(self) -> bytes:
        """Some more of them; empty when there are none."""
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
