"""Splits a stream of JSON lines, or a JSON text sequence, into frames."""

from collections.abc import Iterator

from toolwire.runtime.framing import Frame
from toolwire.runtime.limits import too_large
from toolwire.runtime.openapi.media import RECORD_SEPARATOR


class LineFramer:
    """One frame for each line."""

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
        line, self._line = bytes(self._line).strip(RECORD_SEPARATOR + b"\r \t"), bytearray()
        if line:
            yield b"", line
