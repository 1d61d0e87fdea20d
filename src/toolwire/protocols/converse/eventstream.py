"""AWS's binary event stream, on bytes and with no I/O.

A message is its length, its headers' length and a CRC of those two (the prelude), then the
headers, the payload, and a CRC of all that came before. Numbers are big-endian.
"""

from collections.abc import Iterator
from struct import Struct
from zlib import crc32

from toolwire.errors import DecodeError, IncompleteStreamError, ProviderError
from toolwire.runtime.framing import Frame
from toolwire.runtime.limits import too_large
from toolwire.runtime.transport.failures import parse_error_body, provider_error

_PRELUDE = Struct(">III")
_CRC_BYTES = 4
_LENGTH_BYTES = 2  # The length prefix of a bytes or string header value.
# The limit set by the format's specification.
_MAX_HEADER_BYTES = 128 * 1024
# Value size by header type code: true, false, byte, short, integer, long, timestamp and UUID.
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
# The type codes of bytes and strings, whose values have a length prefix.
_SIZED = (6, 7)


class EventStreamFramer:
    """Splits bytes into events in linear time, buffering at most one message and one chunk."""

    def __init__(self, max_event_bytes: int) -> None:
        self._limit = max_event_bytes
        self._buffer = bytearray()
        self._needed = _PRELUDE.size
        # Consecutive events usually have identical headers, so the last ones parsed are cached.
        self._headers: bytes | None = None
        self._name = b""

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        """The events that `chunk` completes. An exception frame is raised when it is reached."""
        if self._buffer:
            self._buffer += chunk
            if len(self._buffer) < self._needed:
                return
            chunk = bytes(self._buffer)
        start = 0
        while len(chunk) - start >= (needed := _PRELUDE.size):
            needed, header_bytes = self._prelude(chunk, start)
            if len(chunk) - start < needed:
                break
            yield self._message(chunk[start : start + needed], header_bytes)
            start += needed
        self._buffer, self._needed = bytearray(chunk[start:]), needed

    def close(self) -> Iterator[Frame]:
        """Raise if a partial message remains, since its checksum cannot be verified."""
        if self._buffer:
            raise IncompleteStreamError("The stream ended in the middle of an event.")
        return iter(())

    def _prelude(self, data: bytes, start: int) -> tuple[int, int]:
        total, header_bytes, checksum = _PRELUDE.unpack_from(data, start)
        if crc32(data[start : start + _PRELUDE.size - _CRC_BYTES]) != checksum:
            error = _corrupt("its prelude fails its checksum, or the reply is not an event stream")
            error.body = data[start:].decode(errors="replace")  # Perhaps a gateway's plain text.
            raise error
        payload_bytes = total - _PRELUDE.size - header_bytes - _CRC_BYTES
        if payload_bytes < 0 or header_bytes > _MAX_HEADER_BYTES:
            raise _corrupt("its lengths are impossible")
        if payload_bytes > self._limit:
            raise too_large("An event", self._limit)
        return total, header_bytes

    def _message(self, message: bytes, header_bytes: int) -> Frame:
        if crc32(message[:-_CRC_BYTES]) != int.from_bytes(message[-_CRC_BYTES:]):
            raise _corrupt("it fails its checksum")
        middle = _PRELUDE.size + header_bytes
        packed, payload = message[_PRELUDE.size : middle], message[middle:-_CRC_BYTES]
        if packed != self._headers:
            headers = _unpack(packed)
            if headers.get(b":message-type") in (b"exception", b"error"):
                raise _failure(headers, payload)
            self._headers, self._name = packed, headers.get(b":event-type", b"")
        return self._name, payload


def exception(name: bytes, body: object) -> ProviderError:
    """The error for an exception in a stream, with the code that a failed request would have."""
    code = (name[:1].upper() + name[1:]).decode(errors="replace")
    return provider_error(body, headers={"x-amzn-errortype": code})


def _unpack(packed: bytes) -> dict[bytes, bytes]:
    """Each header's name, and the bytes of its value."""
    headers: dict[bytes, bytes] = {}
    at = 0
    while at < len(packed):
        name_end = at + 1 + packed[at]
        if name_end >= len(packed):
            raise _corrupt("a header is cut short")
        name, kind, at = packed[at + 1 : name_end], packed[name_end], name_end + 1
        if kind in _SIZED:
            size, at = int.from_bytes(packed[at : at + _LENGTH_BYTES]), at + _LENGTH_BYTES
        elif kind in _FIXED_SIZES:
            size = _FIXED_SIZES[kind]
        else:
            raise _corrupt(f"a header has the unknown type {kind}")
        if at + size > len(packed):
            raise _corrupt("a header is cut short")
        headers[name], at = packed[at : at + size], at + size
    return headers


def _failure(headers: dict[bytes, bytes], payload: bytes) -> ProviderError:
    """Build the error from an exception's JSON payload, or an unmodelled error's headers."""
    name = headers.get(b":exception-type") or headers.get(b":error-code", b"")
    return exception(name, parse_error_body(payload or headers.get(b":error-message", b"")))


def _corrupt(reason: str) -> DecodeError:
    return DecodeError(f"A frame of the event stream is corrupt: {reason}.")
