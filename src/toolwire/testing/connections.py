"""The listening socket and its connections."""

import asyncio
import itertools
import socket
import struct
import sys
from collections.abc import Awaitable, Callable
from ssl import SSLContext

from aiohttp import web
from attrs import define

# Seconds for the client to read pending data before a reset, which would discard it.
_READING_TIME = 0.02
# SO_LINGER with a zero timeout makes closing the socket send a TCP reset.
_NO_LINGER = struct.pack("hh" if sys.platform == "win32" else "ii", 1, 0)
# Generous limits, so that tests can send very long URLs and open many connections at once.
_MAX_HEADER_BYTES = 2**20
_BACKLOG = 4096


@define(eq=False)
class Connection:
    """One client's socket, numbered from 1 in order of arrival."""

    number: int
    transport: asyncio.Transport
    close_on_next_request: bool = False

    async def reset(self) -> None:
        """End the connection with a TCP reset, once what was written has gone out."""
        await asyncio.sleep(_READING_TIME)
        while self.transport.get_write_buffer_size():  # noqa: ASYNC110 (there is no event for it)
            await asyncio.sleep(_READING_TIME)
        if not self.transport.is_closing():
            raw = self.transport.get_extra_info("socket")
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
        self.transport.abort()


class Listener(web.Server):
    """An aiohttp server that numbers its connections, and stops without waiting for clients."""

    def __init__(
        self,
        handle: Callable[[web.BaseRequest, Connection], Awaitable[web.StreamResponse]],
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(
            lambda request: handle(request, self.open[request.protocol]),
            handler_cancellation=True,
            access_log=None,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )
        self.open: dict[object, Connection] = {}
        self._numbers = itertools.count(1)
        self._on_change = on_change

    async def start(self, ssl: SSLContext | None) -> int:
        """Listen on a free loopback port, and return it."""
        loop = asyncio.get_running_loop()
        self._socket = await loop.create_server(self, "127.0.0.1", 0, backlog=_BACKLOG, ssl=ssl)
        return int(self._socket.sockets[0].getsockname()[1])

    async def stop(self) -> None:
        """Stop listening and drop every connection, which cancels its handler."""
        self._socket.close()
        self.disconnect()
        await let_client_read()

    def disconnect(self) -> None:
        """Drop every connection."""
        for connection in list(self.open.values()):
            connection.transport.abort()

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self.open[handler] = Connection(next(self._numbers), transport)
        if not self._socket.is_serving():
            transport.abort()

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self.open.pop(handler, None)
        self._on_change()


async def let_client_read(turns: int = 4) -> None:
    """Yield to the event loop `turns` times, so a client in it can read what was just written."""
    for _ in range(turns):
        await asyncio.sleep(0)
