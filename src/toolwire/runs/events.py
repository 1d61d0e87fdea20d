"""The events that mark a stored run's turns, and the stored form of every event.

Events that go with a change of state are kept in its record, and refer to the record's parts. The
others, such as deltas, are called streamed: they are many, and only followers read them.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from attrs import define

from toolwire.core.events import (
    Event,
    HandedOff,
    NestedEvent,
    ResponseDone,
    TextDelta,
    ToolCallDone,
    ToolCallPending,
    ToolResultReady,
)
from toolwire.core.json_forms import from_json, to_json
from toolwire.core.messages import Message
from toolwire.core.parts import Part, ToolCall
from toolwire.core.response import StopReason
from toolwire.loop import OpenCall, storage

Ending: TypeAlias = StopReason | Literal["failed", "cancelled"]


@define
class MessagesAdded:
    """The run took the messages of a `start` or an `add`.

    Attributes:
        replacing: The id of earlier messages. They and all after them left the conversation.
    """

    messages: tuple[Message, ...]
    id: str | None = None
    replacing: str | None = None


@define
class ToolCallDecided:
    """A pending call, at any depth, was approved or declined. It has any edited arguments."""

    call: ToolCall
    approved: bool
    reason: str = ""


@define
class TurnEnded:
    """The run has done all that it can with its messages and decisions so far."""

    reason: Ending


TurnEvent: TypeAlias = MessagesAdded | ToolCallDecided | TurnEnded
RunEvent: TypeAlias = Event | TurnEvent

_RECORDED = {
    "call": ToolCallDone,
    "pending": ToolCallPending,
    "response": ResponseDone,
    "result": ToolResultReady,
    "handoff": HandedOff,
    "nested": NestedEvent,
    "added": MessagesAdded,
    "decided": ToolCallDecided,
    "ended": TurnEnded,
}
_NAMES = {cls: name for name, cls in _RECORDED.items()}


def pending_event(call: OpenCall) -> ToolCallPending:
    """The event for a call that waits for the application."""
    return ToolCallPending(call.call, needs="answer" if call.needs == "answer" else "approval")


def innermost(event: RunEvent) -> RunEvent:
    """A sub-agent's event without its wrappers."""
    while type(event) is NestedEvent:
        event = event.event
    return event


def is_streamed(event: RunEvent) -> bool:
    """Whether the event comes with no change of state."""
    return type(innermost(event)) not in _NAMES


def write_event(event: Any, put: Callable[[Part], str]) -> Any:
    """The stored form, with `put(part)` in place of each part. A text delta is only its text."""
    if type(event) is TextDelta:
        return event.text
    if type(event) not in _NAMES:
        return to_json(event)
    fields = {name: getattr(event, name) for name in event.__match_args__}
    match event:
        case ResponseDone():
            fields = {
                "response": storage.Writer(put).response(event.response),
                "rejected": event.rejected,
            }
        case ToolCallPending():
            fields["needs"] = event.needs
        case NestedEvent():
            fields["event"] = write_event(event.event, put)
        case MessagesAdded():
            fields["messages"] = [*map(storage.Writer(put).message, event.messages)]
    parts = {name: put(fields[name]) for name in ("call", "result") if name in fields}
    return [_NAMES[type(event)], fields | parts]


def read_event(form: Any, get: Callable[[str], Part]) -> Any:
    """The event that `write_event` wrote."""
    if isinstance(form, str):
        return TextDelta(form)
    if isinstance(form, dict):
        return from_json(form)
    name, stored = form
    fields = stored | {key: get(stored[key]) for key in ("call", "result") if key in stored}
    if name == "response":
        fields["response"] = storage.Reader(get).response(stored["response"])
    elif name == "nested":
        fields["event"] = read_event(stored["event"], get)
    elif name == "added":
        fields["messages"] = tuple(map(storage.Reader(get).message, stored["messages"]))
    return _RECORDED[name](**fields)
