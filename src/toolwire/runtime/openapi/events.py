"""Typed iteration over a reply of server-sent events or JSON lines."""

from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
)
from typing import Any, Generic, Literal, Self, TypeVar

from attrs import field, frozen

from toolwire.errors import DecodeError, IncompleteStreamError, LimitError, RequestError
from toolwire.runtime import digits
from toolwire.runtime.codec import structurer
from toolwire.runtime.framing import Frame, Framer, LineFramer, SseFramer
from toolwire.runtime.limits import Limits
from toolwire.runtime.model import Unknown
from toolwire.runtime.openapi.media import essence, is_watch, kind_of
from toolwire.runtime.openapi.replies import Loads, RawResponse, api_error
from toolwire.runtime.transport.failures import parse_error_body
from toolwire.runtime.transport.reply import HttpReply

T = TypeVar("T")

DONE = "[DONE]"
_DONE = DONE.encode()
_SKIP = object()  # Returned for a frame that yields no event.


@frozen
class Events:
    """What a stream carries.

    Attributes:
        tag: The key that names an event's kind.
        ends: Event types (or `[DONE]`) that mark a stream as complete.
        named: The type of an event's data by the event's name, where that decides it.
        json_strings: Data of type `str` is a JSON string, and not plain text.
        watch: Each event is a `WatchEvent`, and `hint` describes its object.
        enveloped: `hint` describes `{"event": name, "data": data}`, not the data alone.
        error_events: The document has events for errors, so they are yielded and not raised.
    """

    media_type: str
    hint: Any
    tag: str = field(default="type", kw_only=True)
    ends: tuple[str, ...] = field(default=(), kw_only=True)
    enveloped: bool = field(default=False, kw_only=True)
    error_events: bool = field(default=False, kw_only=True)
    named: Mapping[str, Any] = field(factory=dict, kw_only=True, hash=False)
    json_strings: bool = field(default=False, kw_only=True)
    watch: bool = field(default=False, kw_only=True)


@frozen
class WatchEvent(Generic[T]):
    """A change to one object, in a Kubernetes watch. An `ERROR` event is raised instead."""

    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"] | str
    object: T


class EventStream(Generic[T]):
    """The events of one call. Use it in `async with`, which closes the connection on leaving.

    Iterating raises `IncompleteStreamError` if the stream is known to have been cut short.
    """

    def __init__(
        self, send: Callable[[], Awaitable[HttpReply]], events: Events, loads: Loads = digits.loads
    ) -> None:
        self._loads = loads
        self._send = send
        self._events = events
        self._reply: HttpReply | None = None
        self._iterator = self._iterate()
        self._closed = False
        self._name = b""

    @property
    def event_name(self) -> str:
        """The name that the server gave the latest event, if any."""
        return self._name.decode(errors="replace")

    async def __aenter__(self) -> Self:
        await self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[T]:
        if self._closed:
            raise RequestError("This stream is closed. Read it inside its `async with` block.")
        return anext(self._iterator)

    async def aclose(self) -> None:
        """Stop reading, and close the connection."""
        self._closed = True
        if self._reply is not None:
            self._reply.close()
        await self._iterator.aclose()

    async def _open(self) -> HttpReply:
        if self._reply is None:
            self._reply = await self._send()
        return self._reply

    async def _iterate(self) -> AsyncGenerator[T, None]:
        async with await self._open() as reply:
            decoder = _Decoder(self._events, reply, reply.limits, self._loads)
            while not decoder.done and (chunk := await reply.read()):
                for self._name, event in decoder.feed(chunk):
                    yield event
            for self._name, event in decoder.close():
                yield event
            await reply.drain()


def parse_all(events: Events, limits: Limits, loads: Loads, reply: RawResponse[Any]) -> list[Any]:
    """The events of a stream that was read to its end."""
    decoder = _Decoder(events, reply, limits, loads)
    return [event for _, event in (*decoder.feed(reply.content), *decoder.close())]


def _framer(events: Events, reply: HttpReply | RawResponse[Any], limits: Limits) -> Framer:
    content_type = reply.headers.get("content-type", "")
    kind, declared = kind_of(content_type), kind_of(events.media_type)
    if kind == "lines" or (declared == "lines" and kind != "events"):
        return LineFramer(limits.max_event_bytes)
    if kind != "events" and essence(content_type) not in ("", "text/plain") and reply.status != 204:
        raise DecodeError(
            f"The server answered with {essence(content_type)[:80]!r}, not a stream. "
            "The request may have to ask for one."
        )
    return SseFramer(limits.max_event_bytes)


class _Decoder:
    """Decodes frames into events, and tracks whether the stream is complete."""

    def __init__(
        self, events: Events, reply: HttpReply | RawResponse[Any], limits: Limits, loads: Loads
    ) -> None:
        self._events = events
        self._framer = _framer(events, reply, limits)
        self._loads = loads
        self._structure = structurer(events.hint, lenient=True)
        self._named = {name.encode(): hint for name, hint in events.named.items()}
        self.complete = not events.ends
        self.done = False

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, Any]]:
        """The events that `chunk` completes, each with its name."""
        return self._decode_all(self._framer.feed(chunk), unterminated=False)

    def close(self) -> Iterator[tuple[bytes, Any]]:
        """Any last event. Raises if the stream was cut short."""
        yield from self._decode_all(self._framer.close(), unterminated=True)
        if not self.complete:
            ends = ", ".join(self._events.ends)
            raise IncompleteStreamError(f"The stream ended before its last event ({ends}).")

    def _decode_all(
        self, frames: Iterable[Frame], *, unterminated: bool
    ) -> Iterator[tuple[bytes, Any]]:
        for name, content in frames:
            try:
                event = self._decode(name, content, unterminated)
            except DecodeError as error:
                error.body = parse_error_body(content)
                raise
            if event is not _SKIP:
                yield name, event

    def _decode(self, name: bytes, content: bytes, unterminated: bool) -> Any:
        events = self._events
        hint = self._named.get(name or b"message", Any) if self._named else events.hint
        is_text = hint is str and not events.json_strings
        if self.done or not (content or is_text):
            return _SKIP
        if content == _DONE:
            self.done = True
            self.complete = self.complete or DONE in events.ends
            if not (events.enveloped and name):
                return _SKIP
        may_be_text = hint is Any or events.enveloped or name == b"error"
        data = self._parse(content, is_text, may_be_text, unterminated)
        is_object = type(data) is dict
        if not events.error_events and (name == b"error" or (is_object and _is_error(data))):
            raise api_error(data)
        if is_object and data.get("type") == "ERROR" and is_watch(events.media_type):
            raise api_error(data.get("object"))
        if events.watch and is_object:
            return WatchEvent(str(data.get("type")), self._structure(data.get("object")))
        if not self.complete:
            kinds = (name.decode(errors="replace"), data.get(events.tag) if is_object else None)
            self.complete = any(kind in events.ends for kind in kinds)
        if events.enveloped:
            data = {"event": name.decode(errors="replace") or "message", "data": data}
        if not self._named:
            return self._structure(data)
        if (name or b"message") in self._named:
            return structurer(hint, lenient=True)(data)
        return Unknown({"event": name.decode(errors="replace") or "message", "data": data})

    def _parse(self, content: bytes, is_text: bool, may_be_text: bool, unterminated: bool) -> Any:
        try:
            if not is_text:
                return self._loads(content)
        except LimitError:
            raise
        except DecodeError:
            if not (unterminated or may_be_text):
                raise
        if unterminated and content != _DONE:
            raise IncompleteStreamError("The stream ended in the middle of an event.")
        return content.decode(errors="replace")


def _is_error(data: dict[str, Any]) -> bool:
    """Whether this is the error that many servers put in place of an event."""
    return bool(error := data.get("error")) and (len(data) == 1 or isinstance(error, dict))
