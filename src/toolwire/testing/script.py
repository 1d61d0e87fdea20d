"""The replies that a script can hold, and the record of a received request."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from attrs import field, frozen

from toolwire.core import checks
from toolwire.core.response import FinishReason, Usage
from toolwire.errors import DecodeError
from toolwire.runtime import jsonio
from toolwire.testing.faults import Fault

# A call's arguments stream in small deltas, which grow so that long arguments need about 256.
_MIN_DELTA_LENGTH = 8
_TARGET_DELTA_COUNT = 256
_BYTES_PER_TOKEN = 4  # A rough estimate, for the default usage.

_fault = checks.takes(Fault | None, "one fault, such as Reset()")
_strings = checks.each(str, "a string, or a sequence of strings")


def _deltas(value: str | Iterable[str] | None) -> tuple[str, ...]:
    return checks.to_tuple(re.findall(r"\s*\S+|\s+", value) if isinstance(value, str) else value)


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

    name: str = field(validator=checks.string)
    arguments: Mapping[str, Any] | str = field(
        factory=dict, validator=checks.takes(Mapping | str, "a dict or a string")
    )
    id: str | None = field(default=None, kw_only=True, validator=checks.optional_string)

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

    status: int = field(default=500, converter=checks.to_integer, validator=checks.integer)
    message: str = field(default="The script asked for this error.", validator=checks.string)
    code: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    param: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    headers: Mapping[str, str] = field(factory=dict, validator=checks.mapping, kw_only=True)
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

    text: tuple[str, ...] = field(
        default=None, converter=_deltas, validator=_strings, kw_only=False
    )
    calls: Sequence[Call] = field(default=(), validator=checks.each(Call, "a sequence of Calls"))
    reasoning: tuple[str, ...] = field(default=None, converter=_deltas, validator=_strings)
    refusal: tuple[str, ...] = field(default=None, converter=_deltas, validator=_strings)
    finish: FinishReason | str | None = field(default=None, validator=checks.optional_string)
    usage: Usage | None = field(default=None, validator=checks.takes(Usage | None, "a Usage"))
    cost: float | None = field(
        default=None, converter=checks.to_number, validator=checks.optional_number
    )
    headers: Mapping[str, str] = field(factory=dict, validator=checks.mapping)
    fault: Fault | None = field(default=None, validator=_fault)
    polls: int = field(default=1, validator=checks.integer)
    later_faults: Sequence[Fault | ErrorReply | None] = field(
        default=(), validator=checks.each(Fault | ErrorReply | None, "a sequence of faults")
    )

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

    body: bytes | str | Sequence[bytes] = field(
        default=b"", repr=False, validator=checks.takes(Sequence, "bytes, text or a list of bytes")
    )
    status: int = field(default=200, converter=checks.to_integer, validator=checks.integer)
    headers: Mapping[str, str] = field(factory=dict, validator=checks.mapping)
    fault: Fault | None = field(default=None, kw_only=True, validator=_fault)


Answer: TypeAlias = Reply | RawReply | ErrorReply
ScriptItem: TypeAlias = (
    str | Answer | Callable[[ReceivedRequest], str | Answer | Awaitable[str | Answer]]
)
"""One answer in a server's script."""
