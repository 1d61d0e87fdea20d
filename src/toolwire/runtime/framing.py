"""Server-sent events as the WHATWG standard defines them, on bytes and with no I/O."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Protocol, TypeAlias

from toolwire.runtime.limits import too_large

Frame: TypeAlias = tuple[bytes, bytes]
"""An event's name, which may be empty, and its data."""

_CR = ord("\r")  # `int in bytes` is faster than `bytes in bytes`.


class Framer(Protocol):
    """Splits a byte stream into frames."""

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        """The frames that `chunk` completes."""

    def close(self) -> Iterator[Frame]:
        """What is left at the end of the stream."""


class SseFramer:
    """An incremental SSE parser. It takes linear time, and buffers one event and one chunk."""

    def __init__(self, max_event_bytes: int) -> None:
        self._limit = max_event_bytes
        self._line = bytearray()
        self._event: tuple[bytes, bytes | bytearray | None] = (b"", None)
        # The last `event:` line and its value, cached since consecutive events usually repeat it.
        self._last_name = (b"event:", b"")
        self._after_cr = False
        self._first_line = True

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        """The events that `chunk` completes."""
        (name, data), self._event = self._event, (b"", None)
        last_name_line, last_name = self._last_name
        for line in self._lines(chunk):
            if not line:
                if data is not None:
                    yield name, data if type(data) is bytes else bytes(data)
                name, data = b"", None
            elif line == last_name_line:
                name = last_name
            elif data is None and line.startswith(b"data: ") and len(line) <= self._limit:
                data = line[6:]  # The usual line, in one copy.
            else:
                key, _, value = line.partition(b":")
                value = value.removeprefix(b" ")
                if key == b"data":
                    data = value if data is None else self._join(data, value)
                    if len(data) > self._limit:
                        raise too_large("An event", self._limit)
                elif key == b"event":
                    name = value
                    self._last_name = last_name_line, last_name = line, value
        self._event = name, data
        if self._line and len(self._line) + len(data or b"") > self._limit + len(b"data: "):
            raise too_large("An event", self._limit)

    def close(self) -> Iterator[Frame]:
        """The last event, if no blank line ended it. It may be cut short: check its data."""
        return self.feed(b"\n\n\n")

    def _lines(self, chunk: bytes) -> list[bytes]:
        if self._after_cr and chunk:
            chunk, self._after_cr = chunk.removeprefix(b"\n"), False
        if _CR in chunk:
            self._after_cr = chunk.endswith(b"\r")
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = chunk.split(b"\n")
        unfinished = lines.pop()
        if lines and self._line:
            lines[0] = b"".join((self._line, lines[0]))
            self._line.clear()
        if lines and self._first_line:
            lines[0], self._first_line = lines[0].removeprefix(BOM_UTF8), False
        if unfinished:
            self._line += unfinished
        return lines

    @staticmethod
    def _join(data: bytes | bytearray, line: bytes) -> bytearray:
        joined = data if isinstance(data, bytearray) else bytearray(data)
        joined += b"\n" + line
        return joined


class LineFramer:
    """One frame for each line of JSON. The record separator of `json-seq` counts as space."""

    def __init__(self, max_event_bytes: int) -> None:
        self._limit = max_event_bytes
        self._line = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        """The frames that `chunk` completes."""
        for index, piece in enumerate(chunk.split(b"\n")):
            if index:
                yield from self.close()
            self._line += piece
            if len(self._line) > self._limit:
                raise too_large("A line", self._limit)

    def close(self) -> Iterator[Frame]:
        """The frame that has begun, if any."""
        line, self._line = bytes(self._line).strip(b"\x1e\r \t"), bytearray()
        if line:
            yield b"", line
