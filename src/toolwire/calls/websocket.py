"""The WebSocket channel: one connection for all the steps of a run."""

import asyncio
from contextlib import aclosing, suppress

from aiohttp import ClientWebSocketResponse, WSCloseCode, WSMsgType

from toolwire.calls.attempts import Attempts
from toolwire.calls.call import Batches, Reads
from toolwire.errors import (
    IncompleteStreamError,
    ProviderError,
    RequestError,
    ToolwireError,
    TransportError,
)
from toolwire.prepare.plan import Plan
from toolwire.protocols.decoding.reader import Reader
from toolwire.protocols.responses import RESPONSES, is_background
from toolwire.protocols.responses.websocket import (
    CONNECTION_EXPIRED,
    RESPONSE_FORGOTTEN,
    Continuation,
)
from toolwire.providers.models import Model
from toolwire.runtime.limits import too_large
from toolwire.runtime.transport.connections import max_connections
from toolwire.runtime.transport.redaction import redact
from toolwire.runtime.transport.reply import NETWORK_ERRORS, timed_out

_CLOSE_SECONDS = 0.2  # How long to wait for the closing handshake before dropping the connection.


class WebSocketChannel:
    """A `Channel` that keeps its connection between calls. Close it when done."""

    def __init__(self) -> None:
        self._socket: ClientWebSocketResponse | None = None
        self._first_model: Model | None = None
        self._model: Model | None = None
        self._secrets: list[str] = []
        self._continuation = Continuation()
        self._listener: asyncio.Task[object] | None = None

    def serves(self, model: Model) -> bool:
        """Whether to use the socket. A hook's model uses it only if its protocol has one."""
        self._first_model = self._first_model or model
        return model is self._first_model or model.protocol.name == RESPONSES.name

    async def __call__(self, plan: Plan, reader: Reader, attempts: Attempts) -> Reads:
        if plan.model.protocol.name != RESPONSES.name or is_background(plan.draft.overrides):
            raise RequestError("websocket=True is for Responses, without background.")
        if plan.model != self._model:  # A hook has changed it, perhaps to another host's.
            await self.close()
            self._model = plan.model
        await attempts.enter(plan.post().body)
        idle = (await attempts.transport.connections.pool()).idle_sockets
        reconnected = False
        while True:
            socket = await self._connect(plan, attempts)
            frame = self._continuation.frame(plan.body)
            try:
                async with aclosing(self._turn(socket, frame, reader, attempts)) as reads:
                    async for _ in reads:
                        yield
                break
            except ToolwireError as error:
                redact(error, self._secrets)
                refusal = error.code if isinstance(error, ProviderError) else None
                unstarted = reader.out.id is None and not reader.out.may_have_written
                forgotten = refusal == RESPONSE_FORGOTTEN
                if unstarted and forgotten and self._continuation.forget():
                    continue
                await self.close()
                if unstarted and refusal == CONNECTION_EXPIRED and not reconnected:
                    reconnected = True
                    continue
                if isinstance(error, TransportError):
                    error.should_retry = False  # The server may have accepted the request.
                raise
        # The server's copy of a reply that we cut at a stop sequence has what came after it.
        intact = reader.out.stop_index is None
        self._continuation.remember(plan.body, reader.out.id if intact else None)
        if len(idle) >= max_connections() // 2:  # The next call opens another, and sends it all.
            await self.close()
            return
        idle.add(self)
        # Keep reading while tools run, to answer pings and to notice a disconnect.
        self._listener = asyncio.create_task(socket.receive())
        self._listener.add_done_callback(lambda _: idle.discard(self))

    async def closed_after(self, batches: Batches) -> Batches:
        """Yield from `batches`, then close the connection, even after an error."""
        try:
            async with aclosing(batches):
                async for events in batches:
                    yield events
        finally:
            await self.close()

    def forget(self) -> None:
        """Do not continue from the last response."""
        self._continuation.forget()

    async def close(self) -> None:
        """Close the connection. The server discards the responses cached for it."""
        socket, self._socket = self._socket, None
        self._continuation.forget()
        try:
            await self._stop_listening()
        finally:
            if socket is not None:
                with suppress(*NETWORK_ERRORS):
                    async with asyncio.timeout(_CLOSE_SECONDS):
                        await socket.close()

    async def _stop_listening(self) -> None:
        listener, self._listener = self._listener, None
        if listener is not None:
            listener.cancel()
            await asyncio.gather(listener, return_exceptions=True)

    async def _connect(self, plan: Plan, attempts: Attempts) -> ClientWebSocketResponse:
        if self._listener is not None and self._listener.done():
            await self.close()
        await self._stop_listening()
        if self._socket is None:
            upgrade = plan.get(plan.url)
            self._socket, self._secrets = await attempts.transport.websocket(
                upgrade, attempts.deadline
            )
        return self._socket

    async def _turn(
        self,
        socket: ClientWebSocketResponse,
        frame: bytes | None,
        reader: Reader,
        attempts: Attempts,
    ) -> Reads:
        transport = attempts.transport
        attempts.mark_sent()
        while not reader.out.done:
            try:
                async with transport.wait_until(attempts.deadline):
                    if frame is not None:
                        await socket.send_frame(frame, WSMsgType.TEXT)
                        frame = None
                    message = await socket.receive()
            except TimeoutError:
                raise timed_out(transport.timeouts.idle, attempts.deadline) from None
            except NETWORK_ERRORS as error:
                raise IncompleteStreamError(f"The WebSocket broke: {error}") from None
            if message.type is WSMsgType.TEXT:
                reader.frame(b"", message.data.encode())
            elif message.type is WSMsgType.BINARY:
                reader.frame(b"", message.data)
            elif getattr(message.data, "code", None) == WSCloseCode.MESSAGE_TOO_BIG:
                raise too_large("An event", transport.limits.max_event_bytes)
            else:
                raise IncompleteStreamError("The WebSocket closed before the final event.")
            attempts.mark_answered({})
            yield
