"""The Responses API over a WebSocket: the same events as over HTTP, one per frame."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import WSMsgType, web
from attrs import evolve

from toolwire.errors import DecodeError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing import delivery
from toolwire.testing.connections import Connection
from toolwire.testing.faults import Drip
from toolwire.testing.payload import Payload, corrupt, split_events
from toolwire.testing.script import ReceivedRequest


async def serve(
    request: web.BaseRequest,
    connection: Connection,
    upgrade: ReceivedRequest,
    answer: Callable[[ReceivedRequest], Awaitable[Payload]],
) -> web.StreamResponse:
    """Answer each frame in turn, until the socket closes."""
    socket = web.WebSocketResponse(max_msg_size=0, compress=False)
    await socket.prepare(request)
    with suppress(ConnectionError):
        async for message in socket:
            if connection.close_on_next_request or message.type is not WSMsgType.TEXT:
                await socket.close()
                break
            received = evolve(upgrade, method="WEBSOCKET", body=message.data.encode())
            frames = _frames(await answer(received), received)
            await delivery.over_websocket(socket, connection, frames)
    return socket


def _frames(payload: Payload, request: ReceivedRequest) -> Payload:
    if isinstance(payload.fault, Drip):  # A frame cannot be split by size.
        payload = evolve(payload, fault=evolve(payload.fault, size=None))
    payload = corrupt("responses", payload)
    if "event-stream" in payload.headers["content-type"]:
        frames = list(filter(None, map(_data, split_events(b"".join(payload.events)))))
    else:
        frames = payload.events
    added: JsonObject = {}
    if payload.status >= 400:
        added = {"type": "error", "status": payload.status}
    if isinstance(request.json, dict) and "stream_id" in request.json:
        added["stream_id"] = request.json["stream_id"]
    return evolve(payload, events=[_extend(frame, added) for frame in frames])


def _data(event: bytes) -> bytes:
    lines = [line[5:].removeprefix(b" ") for line in event.splitlines() if line[:5] == b"data:"]
    return b"\n".join(lines)


def _extend(frame: bytes, added: JsonObject) -> bytes:
    with suppress(DecodeError):
        if added and isinstance(event := jsonio.loads(frame), dict):
            return jsonio.dumps(added | event)
    return frame
