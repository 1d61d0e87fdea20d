"""What a stream yields. Events are not frozen, since frozen classes are slower to create."""

from typing import Any, Generic, Literal, TypeAlias, TypeVar

from attrs import define, field
from typing_extensions import TypeForm

from toolwire.core.definitions import OutputT
from toolwire.core.parts import Citation, HostedItem, ToolCall, ToolResult
from toolwire.core.response import Response
from toolwire.runtime import structure, unstructure

T = TypeVar("T")


@define
class TextDelta:
    """More visible text."""

    text: str


@define
class ReasoningDelta:
    """More reasoning."""

    text: str


@define
class RefusalDelta:
    """More of a refusal."""

    text: str


@define
class CitationAdded:
    """A source for the text."""

    citation: Citation


@define
class ToolCallStarted:
    """The model began a tool call."""

    id: str
    name: str
    namespace: str | None = field(default=None, kw_only=True)


@define
class ToolCallDelta:
    """More of a call's raw arguments."""

    id: str
    text: str


@define
class ToolCallDone:
    """A tool call is complete. Emitted when the reply ends, since only then is truncation known."""

    call: ToolCall


@define
class HostedItemDone:
    """The provider finished something on its own side, such as a search."""

    item: HostedItem


@define
class PartialOutput:
    """With `partial=True`: the structured answer so far, as JSON values updated in place."""

    value: Any


@define
class PartialArguments:
    """With `partial=True`: a call's arguments so far, as JSON values updated in place."""

    id: str
    name: str
    value: Any
    namespace: str | None = field(default=None, kw_only=True)


@define
class RawEvent:
    """With `raw=True`: the provider's own event, as a generated model."""

    payload: Any

    def read_as(self, events: TypeForm[T]) -> T:
        """The event as a model, or a union of models, generated from the vendor's own document."""
        return structure(unstructure(self.payload), events)


@define
class ResponseDone(Generic[OutputT]):
    """The last event of a model call.

    Attributes:
        rejected: The run did not keep this reply, so discard its deltas.
    """

    response: Response[OutputT]
    rejected: bool = field(default=False, kw_only=True)


@define
class ToolResultReady:
    """In a run: a tool finished."""

    call: ToolCall
    result: ToolResult


@define
class ToolCallPending:
    """In an agent's run: a call waits to be approved, declined or answered.

    Attributes:
        needs: "answer" if the tool has no handler, so that the call cannot be approved.
    """

    call: ToolCall
    needs: Literal["approval", "answer"] = field(default="approval", kw_only=True)


@define
class ToolProgress:
    """With `progress=True`: a running tool called `ToolContext.report(value)`."""

    call: ToolCall
    value: Any


@define
class StepRestarted:
    """A failed or rejected model call is being tried again. Discard the events that it yielded.

    Attributes:
        reason: The name of the error's class, or "after_reply".
    """

    reason: str = ""


@define
class HandedOff:
    """The agent with this name now has the conversation."""

    agent: str


@define
class NestedEvent:
    """An event of the sub-agent that `call` started. It may be a `NestedEvent` itself."""

    call: ToolCall
    event: "Event"


# The events whose types do not depend on the output's.
PlainEvent: TypeAlias = (
    TextDelta
    | ReasoningDelta
    | RefusalDelta
    | CitationAdded
    | ToolCallStarted
    | ToolCallDelta
    | ToolCallDone
    | HostedItemDone
    | PartialOutput
    | PartialArguments
    | RawEvent
    | ToolResultReady
    | ToolCallPending
    | ToolProgress
    | StepRestarted
    | HandedOff
    | NestedEvent
)
Event: TypeAlias = PlainEvent | ResponseDone
"""Anything that a stream or a run yields."""
