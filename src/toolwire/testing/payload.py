"""A reply as bytes, with the faults that change its content applied."""

import re
from collections.abc import Iterable, Mapping

from attrs import evolve, field, frozen

from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis import chat, converse, framing, gemini, messages, operations
from toolwire.testing.apis.framing import Api
from toolwire.testing.faults import Drip, Fault, HtmlPage, Interruption, MalformedEvent, StreamError
from toolwire.testing.script import ErrorReply, RawReply, ReceivedRequest, Reply

JSON = "application/json"

_PAGE = b"<!DOCTYPE html>\n<html><body><h1>Sign in to use this network</h1></body></html>\n"
_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)|(?<=\r\r)")


def _lower(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


@frozen
class Payload:
    """A reply ready to send. With `paced`, the client receives each event in a separate read."""

    events: list[bytes]
    headers: dict[str, str] = field(converter=_lower)
    status: int = 200
    fault: Fault | None = None
    paced: bool = False

    @property
    def streamed(self) -> bool:
        """Whether the body is a series of events."""
        return "json" not in self.headers["content-type"]


def from_json(body: JsonObject | list[JsonObject], reply: Reply) -> Payload:
    """A plain JSON reply."""
    return Payload([jsonio.dumps(body)], {"content-type": JSON, **reply.headers}, 200, reply.fault)


def from_events(events: Iterable[JsonObject], reply: Reply, *ending: bytes) -> Payload:
    """A stream of server-sent events."""
    headers = {"content-type": "text/event-stream; charset=utf-8", **reply.headers}
    return Payload([*map(framing.sse, events), *ending], headers, 200, reply.fault)


def from_aws_events(events: Iterable[tuple[str, JsonObject]], reply: Reply) -> Payload:
    """An AWS event stream."""
    headers = {"content-type": framing.stream_type("converse"), **reply.headers}
    return Payload([framing.aws_event(*event) for event in events], headers, 200, reply.fault)


def from_reply(api: Api, reply: Reply, request: ReceivedRequest, serial: int) -> Payload:
    """A reply of an API that stores nothing, which is every one but Responses."""
    if api == "gemini":
        body = gemini.body(reply, request, serial)
        if not request.path.endswith(":streamGenerateContent"):
            return from_json(body, reply)
        chunks = gemini.events(reply, body)
        return (from_events if request.query.get("alt") == "sse" else from_json)(chunks, reply)
    if api == "converse":
        body = converse.body(reply, request, serial)
        if not request.path.endswith("/converse-stream"):
            return from_json(body, reply)
        return from_aws_events(converse.events(reply, body), reply)
    body = (chat if api == "chat" else messages).body(reply, request, serial)
    if not request.json.get("stream"):
        return from_json(body, reply)
    if api == "chat":
        return from_events(chat.events(reply, body, request), reply, b"data: [DONE]\n\n")
    return from_events(messages.events(reply, body), reply)


def from_operation(api: Api, reply: Reply, request: ReceivedRequest, serial: int) -> Payload:
    """A token count, or a compaction."""
    if operations.operation_of(request) == "count":
        return from_json(operations.count(api, request), reply)
    if api == "responses":
        return from_json(operations.compacted_responses(reply, request, serial), reply)
    body = operations.compacted_messages(reply, request, serial)
    if request.json.get("stream"):
        return from_events(messages.events(reply, body), reply)
    return from_json(body, reply)


def from_error(api: Api | None, error: ErrorReply) -> Payload:
    """An HTTP error."""
    body, headers = framing.error_body(api, error)
    headers = {"content-type": JSON, **headers, **error.headers}
    return Payload([jsonio.dumps(body)], headers, error.status, error.fault)


def from_raw(api: Api | None, raw: RawReply) -> Payload:
    """A reply made of the exact bytes that the script gave."""
    body = raw.body.encode("utf-8", "surrogatepass") if isinstance(raw.body, str) else raw.body
    events = [body] if isinstance(body, bytes) else list(body)
    start = next(filter(None, map(bytes.lstrip, events)), b"")
    is_json = start.startswith((b"{", b"["))
    if isinstance(body, bytes) and raw.fault is not None and not is_json:
        events = split_events(body)
    headers = {"content-type": JSON if is_json else framing.stream_type(api), **raw.headers}
    return Payload(events, headers, raw.status, raw.fault, paced=not isinstance(body, bytes))


def split_events(body: bytes) -> list[bytes]:
    """Split a body into AWS event-stream frames, or else into server-sent events."""
    # An AWS frame starts with its length in four big-endian bytes, the first of which is zero.
    if not body.startswith(b"\0"):
        return list(filter(None, _EVENT_END.split(body)))
    frames, start = [], 0
    while start < len(body):
        end = start + (int.from_bytes(body[start : start + 4]) or len(body))
        frames.append(body[start:end])
        start = end
    return frames


def corrupt(api: Api | None, payload: Payload) -> Payload:
    """Apply a fault that changes the content. `delivery` applies those that affect sending."""
    fault = payload.fault
    match fault:
        case HtmlPage():
            return Payload([_PAGE], {"content-type": "text/html; charset=utf-8"})
        case StreamError() if not payload.streamed:
            error = from_error(api, ErrorReply(500, fault.message, code=fault.code))
            return evolve(error, status=200)
        case StreamError():
            before, _ = _split_between_events(fault, payload.events)
            return evolve(payload, events=[*before, framing.error_event(api, fault, len(before))])
        case MalformedEvent() if not payload.streamed:
            return evolve(payload, events=[framing.NOT_JSON])
        case MalformedEvent():
            before, after = _split_between_events(fault, payload.events)
            return evolve(payload, events=[*before, framing.malformed_event(api), *after])
        case Drip(size=int(size)):
            body = b"".join(payload.events)
            return evolve(payload, events=[body[i : i + size] for i in range(0, len(body), size)])
    return payload


def _split_between_events(
    fault: Interruption, events: list[bytes]
) -> tuple[list[bytes], list[bytes]]:
    """Split at the fault's position, rounding a byte offset down to an event boundary."""
    before, _ = fault.split(events)
    whole = len(before) - (before != events[: len(before)])
    return events[:whole], events[whole:]
