"""Responses over a WebSocket: a frame refers to the previous response, and has only new input."""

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
        self._input: list[JsonObject] = []

    def remember(self, body: JsonObject, response_id: str | None) -> None:
        """Record that `body` was sent, and answered by `response_id`."""
        self._response_id, self._input = response_id, body["input"]

    def forget(self) -> bool:
        """Send the full input next time. Returns whether a response was remembered."""
        remembered, self._response_id = self._response_id, None
        return remembered is not None

    def frame(self, body: JsonObject) -> JsonObject:
        """The `response.create` frame for `body`."""
        frame = {key: value for key, value in body.items() if key not in ("stream", "background")}
        seen = len(self._input)
        if self._response_id and body["input"][:seen] == self._input:
            # The server has the old input and the model's output. The new items follow those.
            later = body["input"][seen:]
            ours = (
                i
                for i, item in enumerate(later)
                if item.get("role", item.get("type")) in _CLIENT_ITEMS
            )
            if start := next(ours, 0):
                frame |= {"previous_response_id": self._response_id, "input": later[start:]}
        return {"type": "response.create", **frame}
