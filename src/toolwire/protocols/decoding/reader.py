"""Turns the bytes of one reply into events.

Goal: give a complete reply or raise, so that a truncated one is never taken for a success.

Plan: the first non-blank byte shows whether the reply is a single body (JSON, or an HTML error
page) or a stream, since content types are often wrong. A body is buffered and decoded at the end. A
stream is split by the protocol's framer, and each payload is checked for an error and then passed
to the protocol's decoder. All bytes count towards `Limits.max_reply_bytes`, however they arrive.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolwire.core.events import Event, RawEvent
from toolwire.errors import DecodeError, IncompleteStreamError, LimitError, ToolwireError
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.stops import StopFilter
from toolwire.runtime import jsonio
from toolwire.runtime.limits import Limits, too_large
from toolwire.runtime.transport.failures import parse_error_body, provider_error

_PADDING = b"\xef\xbb\xbf \t\r\n"  # A UTF-8 byte order mark, and whitespace.
_DONE = b"[DONE]"
_KEEP_ALIVES = (b"ping", b"keepalive", b"keep-alive", b"heartbeat")
_LARGE_EVENT_BYTES = 4096
_SAMPLE_BYTES = 2048  # How much of a reply with no events is kept to quote in the error.


class Reader:
    """Reads one reply: `feed` it bytes, `take` the events, and `close` it at the end.

    Args:
        parse_large: Parses a large event's JSON, given the greatest depth that is allowed.

    Attributes:
        is_repeat: Set if the stream can be resumed. It picks out events that were read before.
    """

    def __init__(
        self,
        protocol: WireProtocol,
        out: Assembler,
        limits: Limits,
        *,
        raw: bool = False,
        parse_large: Callable[[bytes, int], Any] = jsonio.loads,
    ) -> None:
        self.out = out
        self.is_repeat: Callable[[jsonio.JsonObject], bool] | None = None
        self._protocol = protocol
        self._decoder = protocol.decoder(out)
        self._limits = limits
        self._raw = raw
        self._parse_large = parse_large
        self._stop_filter = StopFilter(out.stops) if out.stops else None
        self._bytes_left = limits.max_reply_bytes
        self.restart()

    def restart(self) -> None:
        """Get ready for a new stream of the same reply."""
        self._framer = self._protocol.framer(self._limits.max_event_bytes)
        self._opening = b""
        self._body: bytearray | None = None
        self._framed = False

    @property
    def has_unread_body(self) -> bool:
        """Whether a reply that is not streamed began to arrive, and could not be parsed."""
        return self._body is not None and self._opening.startswith((b"{", b"["))

    def take(self) -> list[Event]:
        """The events since the last call, including those that came just before an error."""
        events = self.out.events.copy()
        self.out.events.clear()
        return self._stop_filter.filter(events, last=self.out.done) if self._stop_filter else events

    def feed(self, chunk: bytes) -> None:
        """Read more bytes."""
        self._count(len(chunk))
        if not self._framed and self._buffer_if_body(chunk):
            return
        out = self.out
        if not out.done:
            for name, data in self._framer.feed(chunk):
                self._frame(name, data)
                if out.done:
                    return

    def close(self) -> None:
        """Signal the end of input. Raises if the reply is incomplete."""
        if self._body is not None:
            self._whole(bytes(self._body))
        if not self.out.done:
            try:
                for name, data in self._framer.close():
                    self._frame(name, data)
            except DecodeError:
                raise IncompleteStreamError("The stream ended in the middle of an event.") from None
        if not self.out.done:
            self._decoder.close(marked=False)
        if not self.out.done:
            # Some gateways report a failure as plain text with status 200.
            text = "" if self._framed else self._opening.decode(errors="replace").rpartition(" ")[0]
            sample = f" It held no event, and began {text!r}." if text else ""
            raise IncompleteStreamError(f"The reply ended before its final event.{sample}")

    def frame(self, name: bytes, data: bytes) -> None:
        """Read one event that arrived already framed, as over a WebSocket."""
        self._count(len(data))
        self._frame(name, data)

    def _count(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            limit = self._limits.max_reply_bytes
            raise LimitError(f"The reply is over {limit} bytes (Limits.max_reply_bytes).")

    def _frame(self, name: bytes, data: bytes) -> None:
        self._framed = True
        if data == _DONE:
            self._end_marked()
            return
        try:
            if len(data) > _LARGE_EVENT_BYTES:
                payload = self._parse_large(data, self._limits.max_depth)
            else:
                payload = jsonio.loads(data, self._limits.max_depth)
        except DecodeError as error:
            self._not_json(name, data.strip(), error)
            return
        if type(payload) is dict:
            if payload.get("error") or payload.get("type") == "error" or name == b"error":
                raise provider_error(payload)
            if self.is_repeat and self.is_repeat(payload):
                return
        elif name == b"error":
            raise provider_error(payload)
        elif name in _KEEP_ALIVES:
            return
        self.out.source = data
        try:
            if self._raw:
                before = len(self.out.events)
                self.out.events.insert(before, RawEvent(self._decoder.event(name, payload)))
            else:
                self._decoder.event(name, payload)
        except DecodeError as error:
            error.body = payload
            raise

    def _not_json(self, name: bytes, data: bytes, error: DecodeError) -> None:
        if name == b"error":
            raise provider_error(parse_error_body(data)) from None
        if data == _DONE:
            self._end_marked()
        elif data and name not in _KEEP_ALIVES:
            error.body = self._sample(data)
            raise error

    def _end_marked(self) -> None:
        self._decoder.close(marked=True)
        if not self.out.done:
            raise IncompleteStreamError("[DONE] came before the reply was finished.") from None

    def _sample(self, data: bytes) -> str:
        """As much of an unreadable payload as an error may keep."""
        return data[: self._limits.max_error_bytes].decode(errors="replace")

    def _buffer_if_body(self, chunk: bytes) -> bool:
        if self._body is None:
            self._opening = (self._opening + chunk).lstrip(_PADDING)[:_SAMPLE_BYTES]
            if not self._opening.startswith((b"{", b"[", b"<")):
                return False
            self._body, chunk = bytearray(), chunk.lstrip(_PADDING)
        self._body += chunk
        if self._opening.startswith(b"<") and len(self._body) > self._limits.max_error_bytes:
            self._whole(bytes(self._body))
        if len(self._body) > (limit := self._limits.max_event_bytes):
            raise too_large("The body", limit)
        return True

    def _whole(self, body: bytes) -> None:
        if body.startswith(b"<"):
            raise provider_error(parse_error_body(body[: self._limits.max_error_bytes]))
        try:
            payload = jsonio.loads(body, self._limits.max_depth)
        except DecodeError as error:
            error.body = self._sample(body)
            raise
        self._body = None
        first = payload[0] if isinstance(payload, list) and payload else payload
        if isinstance(first, dict) and first.get("error"):
            with suppress(ToolwireError):  # A failed reply can still report usage and hosted calls.
                self._decoder.whole(payload)
            self.out.events.clear()
            raise provider_error(payload)
        self.out.source = body
        try:
            model = self._decoder.whole(payload)
        except DecodeError as error:
            error.body = payload
            raise
        if not self.out.done:
            # Valid JSON but not a reply, such as a gateway's {"message": …}.
            raise provider_error(payload)
        if self._raw:
            self.out.events.insert(0, RawEvent(model))
