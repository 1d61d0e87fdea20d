"""What both protocols' streams share: events go in, and server-sent events come out. No I/O."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from toolwire.core import checks
from toolwire.runs.events import RunEvent
from toolwire.runtime import WireModel, jsonio, unstructure
from toolwire.ui.posts import Post
from toolwire.ui.transcript import Transcript
from toolwire.ui.turns import Change, Ended


class Stream(ABC):
    """The body of one response, which ends when the turn does or needs the user.

    Attributes:
        headers: For the response.
        failure: What the browser is told if the turn fails.
        closed: The body is complete, and further events give no bytes.
    """

    headers: ClassVar[Mapping[str, str]] = {
        "content-type": "text/event-stream",
        "cache-control": "no-cache, no-store, no-transform",
        "x-accel-buffering": "no",
    }
    _last_bytes: ClassVar[bytes] = b""

    def __init__(self, transcript: Transcript) -> None:
        checks.argument(self, "transcript", transcript, Transcript, "a Transcript")
        self._transcript = transcript
        self.failure = "The answer could not be finished."
        self.closed = False

    @staticmethod
    @abstractmethod
    def read(body: bytes) -> Post:
        """Parse a request's body. Raises `RequestError`, with an HTTP `status`."""

    @staticmethod
    @abstractmethod
    def messages(transcript: Transcript) -> list[dict[str, Any]]:
        """The whole chat as JSON data, for a page that loads."""

    def start(self, *, continuing: bool = False) -> bytes:
        """The first bytes, with the answer so far.

        Args:
            continuing: The browser has sent decisions, and so has that much already.
        """
        turn, data = self._transcript.turn, _encode(self._opening(continuing))
        if not continuing and turn.status != "running":
            data += _encode(self._chunks(Ended(turn))) + self._close()
        return data

    def feed(self, event: RunEvent) -> bytes:
        """Add an event to the transcript, and return the bytes for it, which may be none."""
        data: list[bytes] = []

        def show(change: Change) -> None:
            if not self.closed:
                data.append(_encode(self._chunks(change)))
                if type(change) is Ended:
                    data.append(self._close())

        self._transcript.add(event, show)
        return b"".join(data)

    def fail(self) -> bytes:
        """The last bytes of a stream that cannot go on."""
        return b"" if self.closed else _encode(self._failing()) + self._close()

    def _close(self) -> bytes:
        self.closed = True
        return self._last_bytes

    @abstractmethod
    def _opening(self, continuing: bool) -> Iterable[WireModel]: ...

    @abstractmethod
    def _chunks(self, change: Change) -> Iterable[WireModel]: ...

    @abstractmethod
    def _failing(self) -> Iterable[WireModel]: ...


def _encode(chunks: Iterable[WireModel]) -> bytes:
    return b"".join([b"data: %b\n\n" % jsonio.dumps(unstructure(chunk)) for chunk in chunks])
