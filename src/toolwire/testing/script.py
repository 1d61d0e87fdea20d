"""The replies that a script can hold, and the record of a received request."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from attrs import field, frozen, validators

from toolwire.core.response import FinishReason, Usage
from toolwire.errors import DecodeError
from toolwire.runtime import jsonio
from toolwire.testing.faults import Fault

# A call's arguments stream in small deltas, which grow so that long arguments need about 256.
_MIN_DELTA_LENGTH = 8
_TARGET_DELTA_COUNT = 256
_BYTES_PER_TOKEN = 4  # A rough estimate, for the default usage.


def _fault(_: object, __: object, value: Fault | None) -> None:
    if not isinstance(value, Fault | None):
        raise TypeError(f"fault takes one fault, such as Reset(), not {value!r}.")


def _deltas(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return tuple(re.findall(r"\s*\S+|\s+", value) if isinstance(value, str) else value or ())


@frozen(kw_only=True)
class ReceivedRequest:
    """A request as it reached the server.

    Attributes:
        method: The HTTP method, or "WEBSOCKET" for a frame, which has its upgrade's headers.
        path: As sent, not percent-decoded, without the query.
        headers: Names are case-insensitive.
        connection: Which TCP connection carried it, counting from 1.
    """

    method: str
    path: str
    query: Mapping[str, str] = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    connection: int

    @cached_property
    def json(self) -> Any:
        """The body, parsed; `None` if it is not JSON."""
        try:
            return jsonio.loads(self.body)
        except DecodeError:
            return None


@frozen
class Call:
    """A tool call. A string is sent as the raw arguments, or as a freeform tool's input."""

    name: str
    arguments: Mapping[str, Any] | str = field(factory=dict)
    id: str | None = field(default=None, kw_only=True)

    @property
    def raw_arguments(self) -> str:
        """The arguments as the model writes them."""
        if isinstance(self.arguments, str):
            return self.arguments
        return jsonio.dumps(dict(self.arguments)).decode()

    @property
    def deltas(self) -> list[str]:
        """The arguments in the pieces that are streamed."""
        text = self.raw_arguments
        size = max(_MIN_DELTA_LENGTH, len(text) // _TARGET_DELTA_COUNT)
        return [text[start : start + size] for start in range(0, len(text), size)]


@frozen
class ErrorReply:
    """An HTTP error, in the format of the request's protocol."""

    status: int = 500
    message: str = "The script asked for this error."
    code: str | None = field(default=None, kw_only=True)
    param: str | None = field(default=None, kw_only=True)
    headers: Mapping[str, str] = field(factory=dict, kw_only=True)
    fault: Fault | None = field(default=None, kw_only=True, validator=_fault)


@frozen(kw_only=True)
class Reply:
    """A model's answer, sent in the request's protocol.

    Attributes:
        text: A string streams word by word; a sequence gives the deltas. So do `reasoning` and
            `refusal`.
        finish: By default "tool_calls" or "stop". Any value that is not a `FinishReason` is sent
            unchanged, such as "pause_turn".
        usage: By default, a token for each delta and for every four bytes of the request.
        cost: In dollars, reported with the usage as OpenRouter does, on Responses and Chat.
        polls: How many retrievals find a background response still in progress.
        later_faults: One for each later retrieval or resumption of this response, in order.
    """

    text: tuple[str, ...] = field(default=None, converter=_deltas, kw_only=False)
    calls: Sequence[Call] = field(
        default=(), validator=validators.deep_iterable(validators.instance_of(Call))
    )
    reasoning: tuple[str, ...] = field(default=None, converter=_deltas)
    refusal: tuple[str, ...] = field(default=None, converter=_deltas)
    finish: FinishReason | str | None = None
    usage: Usage | None = None
    cost: float | None = None
    headers: Mapping[str, str] = field(factory=dict)
    fault: Fault | None = field(default=None, validator=_fault)
    polls: int = 1
    later_faults: Sequence[Fault | ErrorReply | None] = ()

    @property
    def finish_reason(self) -> str:
        """`finish`, or its default."""
        return self.finish or ("tool_calls" if self.calls else "stop")

    @property
    def reported_cost(self) -> dict[str, float]:
        """What `cost` adds to the usage object."""
        return {} if self.cost is None else {"cost": self.cost}

    def usage_for(self, request: ReceivedRequest) -> Usage:
        """`usage`, or its default."""
        visible = len(self.text) + len(self.refusal) + sum(len(c.deltas) for c in self.calls)
        hidden = len(self.reasoning)
        return self.usage or Usage(
            len(request.body) // _BYTES_PER_TOKEN, visible + hidden, 0, 0, hidden
        )


@frozen
class RawReply:
    """Exact bytes, for any method and path.

    A sequence is written chunk by chunk, and faults count its chunks as events. The content type
    is JSON if the body starts as JSON does, and otherwise the protocol's stream type.
    """

    body: bytes | str | Sequence[bytes] = field(default=b"", repr=False)
    status: int = 200
    headers: Mapping[str, str] = field(factory=dict)
    fault: Fault | None = field(default=None, kw_only=True, validator=_fault)


Answer: TypeAlias = Reply | RawReply | ErrorReply
ScriptItem: TypeAlias = (
    str | Answer | Callable[[ReceivedRequest], str | Answer | Awaitable[str | Answer]]
)
"""One answer in a server's script."""
