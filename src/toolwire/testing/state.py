"""What the Responses API remembers: stored responses, and those running in the background."""

from collections import deque

from attrs import define, evolve

from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis import responses
from toolwire.testing.faults import Fault
from toolwire.testing.payload import Payload, from_error, from_events, from_json
from toolwire.testing.script import ErrorReply, ReceivedRequest, Reply


@define
class StoredResponse:
    """A response that later requests can refer to by id.

    Attributes:
        connection: With `store` false, the number of the only WebSocket that can continue it.
        polls: How many more retrievals find it in progress; -1 once it has been seen finished.
    """

    reply: Reply
    body: JsonObject
    streamed: bool
    connection: int | None
    polls: int
    later_faults: deque[Fault | ErrorReply | None]
    cancelled: bool = False

    @property
    def call_ids(self) -> list[str]:
        """The calls that a continuation must answer."""
        return [item["call_id"] for item in self.body["output"] if "call_id" in item]

    def retrieve(self, request: ReceivedRequest) -> Payload:
        """Answer `GET /responses/{id}`: a poll, or the resumption of a stream."""
        fault = self.later_faults.popleft() if self.later_faults else None
        if isinstance(fault, ErrorReply):
            return from_error("responses", fault)
        reply = evolve(self.reply, fault=fault)
        if request.query.get("stream", "").lower() == "true":
            return self._resume(reply, request.query.get("starting_after", "-1"))
        if self.cancelled:
            return from_json(responses.unfinished(self.body, "cancelled"), reply)
        self.polls = max(self.polls - 1, -1)
        running = responses.unfinished(self.body, "in_progress")
        return from_json(self.body if self.polls < 0 else running, reply)

    def cancel(self) -> Payload:
        """Answer `POST /responses/{id}/cancel`."""
        if not self.body["background"]:
            return _refuse("Only a background response can be cancelled.")
        if self.polls < 0 and not self.cancelled:
            return _refuse("This response has finished, so it cannot be cancelled.")
        self.cancelled = True
        return from_json(responses.unfinished(self.body, "cancelled"), Reply())

    def stream(self, reply: Reply, after: int = -1) -> Payload:
        """The events whose sequence numbers are above `after`."""
        if self.cancelled:
            return from_events([], reply)
        if reply.fault is None:
            self.polls = min(self.polls, 0)
        return from_events(responses.events(reply, self.body)[max(after + 1, 0) :], reply)

    def _resume(self, reply: Reply, after: str) -> Payload:
        if not (self.streamed and self.body["background"]):
            return _refuse("Only a response made with background and stream can resume.", "stream")
        if not after.removeprefix("-").isdecimal():
            return _refuse("starting_after must be a sequence number.", "starting_after")
        return self.stream(reply, int(after))


class ResponseStore:
    """Creates responses, and keeps those that the API would keep."""

    def __init__(self) -> None:
        self._responses: dict[str, StoredResponse] = {}

    def create(self, reply: Reply, request: ReceivedRequest, serial: int) -> Payload:
        """Answer `POST /responses`, or a `response.create` frame."""
        websocket = request.method == "WEBSOCKET"
        body = responses.body(reply, request, serial)
        streamed = websocket or bool(request.json.get("stream"))
        shared = body["store"] or body["background"]
        connection = None if shared else request.connection
        polls = reply.polls if body["background"] else -1
        stored = StoredResponse(reply, body, streamed, connection, polls, deque(reply.later_faults))
        if shared or websocket:
            self._responses[body["id"]] = stored
        if streamed:
            return stored.stream(reply)
        return from_json(
            responses.unfinished(body, "queued") if body["background"] else body, reply
        )

    def find(self, response_id: str, request: ReceivedRequest) -> StoredResponse | None:
        """The response with that id, if it is visible to this request's connection."""
        stored = self._responses.get(response_id)
        return stored if stored and stored.connection in (None, request.connection) else None

    def clear(self) -> None:
        """Forget every response."""
        self._responses.clear()


def _refuse(message: str, param: str | None = None) -> Payload:
    return from_error("responses", ErrorReply(400, message, param=param))
