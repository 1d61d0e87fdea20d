"""Sending a payload over HTTP or a WebSocket, with any fault that affects its delivery."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import WSCloseCode, web
from attrs import evolve

from toolwire.testing.connections import Connection, let_client_read
from toolwire.testing.faults import CloseConnection, Drip, EarlyEnd, Reset, Stall
from toolwire.testing.payload import Payload

# Event loop iterations for the client to process the headers before the body or a fault arrives.
_HEADER_TURNS = 20


async def over_http(
    request: web.BaseRequest, connection: Connection, payload: Payload
) -> web.StreamResponse:
    """Answer an HTTP request."""
    fault = payload.fault
    response = web.StreamResponse(status=payload.status, headers=payload.headers)
    size = str(sum(map(len, payload.events)))
    if not payload.streamed and not isinstance(fault, EarlyEnd):
        response.headers.setdefault("content-length", size)
    promised = payload.headers.get("content-length")
    if promised and (promised != size or isinstance(fault, EarlyEnd)):
        response.force_close()  # Otherwise the client would wait for the missing bytes.
    with suppress(ConnectionError):
        if isinstance(fault, EarlyEnd | Reset | Stall) and fault.before_headers:
            if not await _interrupt(fault, connection):
                connection.transport.close()
                return response
            payload = evolve(payload, fault=None)
        await response.prepare(request)
        if payload.paced or fault:
            await let_client_read(turns=_HEADER_TURNS)
        await _send(response.write, connection, payload)
        connection.close_on_next_request = isinstance(fault, CloseConnection)
        await response.write_eof()
    return response


async def over_websocket(
    socket: web.WebSocketResponse, connection: Connection, payload: Payload
) -> None:
    """Answer a frame. The payload's events are the frames to send."""

    async def send(frame: bytes) -> None:
        await socket.send_str(frame.decode(errors="replace"))

    await _send(send, connection, payload)
    if isinstance(payload.fault, EarlyEnd):
        await socket.close(code=WSCloseCode.OK)
    connection.close_on_next_request = isinstance(payload.fault, CloseConnection)


async def _send(
    write: Callable[[bytes], Awaitable[None]], connection: Connection, payload: Payload
) -> None:
    fault = payload.fault

    async def write_all(events: list[bytes]) -> None:
        for event in events:
            await write(event)
            if isinstance(fault, Drip) and fault.delay:
                await asyncio.sleep(fault.delay)
            elif isinstance(fault, Drip) or payload.paced:
                await let_client_read()

    if not isinstance(fault, EarlyEnd | Reset | Stall):
        return await write_all(payload.events)
    before, after = ([], payload.events) if fault.before_headers else fault.split(payload.events)
    await write_all(before)
    if await _interrupt(fault, connection):
        await write_all(after)
    return None


async def _interrupt(fault: EarlyEnd | Reset | Stall, connection: Connection) -> bool:
    """Trigger the fault, and return whether the reply continues after it."""
    if isinstance(fault, Stall):
        await asyncio.sleep(math.inf if fault.seconds is None else fault.seconds)
    elif isinstance(fault, Reset):
        await connection.reset()
    return isinstance(fault, Stall)
