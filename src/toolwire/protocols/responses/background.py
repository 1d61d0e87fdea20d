"""Background responses: starting, fetching and cancelling one, and resuming its stream."""

from typing import Any
from urllib.parse import quote

from toolwire.core.response import Response
from toolwire.errors import RequestError
from toolwire.protocols.operation import Operation, ReadReply
from toolwire.runtime.jsonio import JsonObject

BACKGROUND_FIELDS = {"background": True}
"""What makes a call a background response."""


class Cursor:
    """How far a stream has been read.

    Attributes:
        last: The highest sequence number so far, or -1 if no event had one.
    """

    def __init__(self) -> None:
        self.last = -1
        self._resumed_after = -1

    def is_repeat(self, event: JsonObject) -> bool:
        """Note the number of `event`, and say whether an earlier connection delivered it."""
        number = event.get("sequence_number")
        if type(number) is not int or event.get("type") == "keepalive":
            return False
        self.last = max(self.last, number)
        return number <= self._resumed_after

    def resume(self) -> dict[str, str]:
        """The query that asks for the rest of the stream."""
        self._resumed_after = self.last
        return {"stream": "true", "starting_after": str(self.last)}


def retrieve(response_id: str, read: ReadReply) -> Operation[Response[Any]]:
    """Fetch a stored or background response."""
    return Operation(stored_path(response_id), None, read, method="GET")


def cancel(response_id: str, read: ReadReply) -> Operation[Response[Any]]:
    """Stop a background response."""
    return Operation(f"{stored_path(response_id)}/cancel", None, read)


def stored_path(response_id: str) -> str:
    """The path of a response that the provider keeps."""
    if not isinstance(response_id, str) or not response_id.strip("."):
        raise RequestError("response_id must be a string such as response.id.")
    return "/responses/" + quote(response_id, safe="", errors="replace")
