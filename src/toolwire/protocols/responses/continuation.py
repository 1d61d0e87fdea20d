"""On a WebSocket, what to send so that only new items travel."""

from toolwire.runtime.jsonio import JsonObject

_OURS = ("function_call_output", "custom_tool_call_output", "user", "developer")


class Continuation:
    """Remembers what one connection has seen. It works on finished bodies, extras included."""

    def __init__(self) -> None:
        self._response_id: str | None = None
        self._input: list[JsonObject] = []

    def remember(self, body: JsonObject, response_id: str | None) -> None:
        """`body` was answered by `response_id`."""
        self._response_id, self._input = response_id, body["input"]

    def forget(self) -> bool:
        """Send everything next time. Returns whether that makes a difference."""
        remembered, self._response_id = self._response_id, None
        return remembered is not None

    def frame(self, body: JsonObject) -> JsonObject:
        """The `response.create` frame for `body`."""
        frame = {key: value for key, value in body.items() if key not in ("stream", "background")}
        seen = len(self._input)
        if self._response_id and body["input"][:seen] == self._input:
            # What follows the old input is the model's own turn, then what is new.
            later = body["input"][seen:]
            ours = (
                i for i, item in enumerate(later) if item.get("role", item.get("type")) in _OURS
            )
            if start := next(ours, 0):
                frame |= {"previous_response_id": self._response_id, "input": later[start:]}
        return {"type": "response.create", **frame}
