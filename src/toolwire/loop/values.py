"""The parts of a run's state."""

from typing import Literal, TypeAlias

from attrs import frozen

from toolwire.core.parts import ToolCall, ToolResult

CallStatus: TypeAlias = Literal["new", "deferred", "approved", "started", "answered"]


@frozen
class OpenCall:
    """A tool call of the latest reply, and how far it has got.

    Attributes:
        call: As `approve` was shown it, or with the arguments that approval gave it.
        status: "new" until it is "approved" or "deferred", "started" from just before its tool
            runs, and "answered" once it has a result.
        edited: Approval changed the arguments, which the result then tells the model.
        source: The call from which the tool will get the arguments of `call`, if that is another.
            Validating `call` itself would apply the tool's validators twice.
    """

    call: ToolCall
    status: CallStatus = "new"
    result: ToolResult | None = None
    edited: bool = False
    source: ToolCall | None = None


@frozen
class StoredConversation:
    """A conversation that the provider keeps, so that only new messages are sent.

    Attributes:
        length: How many of the run's messages it has; `None` once the history differs from it.
    """

    provider: str
    id: str
    length: int | None
