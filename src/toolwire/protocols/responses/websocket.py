"""Responses over a WebSocket: a frame refers to the previous response, and has only new input."""

from toolwire.protocols.encoding.writing import Written, to_bytes
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject

# The types and roles of the items that the client writes, as opposed to the model.
_CLIENT_ITEMS = ("function_call_output", "custom_tool_call_output", "user", "developer")

RESPONSE_FORGOTTEN = "previous_response_not_found"
"""The code of the error that asks for the full input again."""
CONNECTION_EXPIRED = "websocket_connection_limit_reached"
"""The code of the error that asks for a new connection."""


class Continuation:
    """Tracks the input already sent on one connection. Takes final bodies, with `extra_body`."""

    def __init__(self) -> None:
        self._response_id: str | None = None
        self._input: list[bytes] = []

    def remember(self, body: JsonObject, response_id: str | None) -> None:
        """Record that `body` was sent, and answered by `response_id`."""
        self._response_id, self._input = response_id, _texts(body)

    def forget(self) -> bool:
        """Send the full input next time. Returns whether a response was remembered."""
        remembered, self._response_id = self._response_id, None
        return remembered is not None

    def frame(self, body: JsonObject) -> bytes:
        """The `response.create` frame for `body`."""
        frame = {key: value for key, value in body.items() if key not in ("stream", "background")}
        texts, seen = _texts(body), len(self._input)
        if self._response_id and texts[:seen] == self._input:
            # The server has the old input and the model's output. The new items follow those.
            later = jsonio.loads(b"[%b]" % b",".join(texts[seen:]))
            ours = (
                i
                for i, item in enumerate(later)
                if item.get("role", item.get("type")) in _CLIENT_ITEMS
            )
            if start := next(ours, 0):
                frame |= {"previous_response_id": self._response_id, "input": later[start:]}
        return to_bytes({"type": "response.create", **frame})


def _texts(body: JsonObject) -> list[bytes]:
    """The input as JSON text. It is plain data only if `extra_body` has replaced it."""
    if isinstance(items := body["input"], Written):
        return items.texts
    return [*map(jsonio.dumps, items)] if isinstance(items, list) else []
