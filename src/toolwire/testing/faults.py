"""The ways in which a scripted reply can go wrong."""

from collections.abc import Sequence
from typing import TypeAlias

from attrs import field, frozen

from toolwire.core import checks
from toolwire.errors import RequestError
from toolwire.runtime.limits import check_count


@frozen(kw_only=True)
class Interruption:
    """A fault at one place in the body: by default, halfway. Negative counts are from the end."""

    after_bytes: int | None = field(default=None, validator=checks.optional_integer)
    after_events: int | None = field(default=None, validator=checks.optional_integer)

    def __attrs_post_init__(self) -> None:
        if self.after_bytes is not None and self.after_events is not None:
            raise RequestError("A fault takes after_bytes or after_events, not both.")

    def split(self, events: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
        """Split the events into those before the fault and those after it."""
        if self.after_events is not None:
            return list(events[: self.after_events]), list(events[self.after_events :])
        if self.after_bytes is None and len(events) > 1:
            return list(events[: len(events) // 2]), list(events[len(events) // 2 :])
        size = sum(map(len, events))
        # Slicing a range clamps the offset, and counts a negative one from the end.
        left = len(range(size)[: size // 2 if self.after_bytes is None else self.after_bytes])
        before, after = [], []
        for event in events:
            before.append(event[:left])
            after.append(event[left:])
            left = max(0, left - len(event))
        return list(filter(None, before)), list(filter(None, after))


@frozen(kw_only=True)
class EarlyEnd(Interruption):
    """The body ends, with valid HTTP framing. With `before_headers`, the connection closes."""

    before_headers: bool = field(default=False, validator=checks.flag)


@frozen(kw_only=True)
class Reset(Interruption):
    """The TCP connection is reset."""

    before_headers: bool = field(default=False, validator=checks.flag)


@frozen(kw_only=True)
class Stall(Interruption):
    """Nothing is sent for `seconds`, or else until the client hangs up."""

    before_headers: bool = field(default=False, validator=checks.flag)
    seconds: float | None = field(default=None, validator=checks.optional_number)


@frozen(kw_only=True)
class MalformedEvent(Interruption):
    """An event that is not JSON is inserted, and the reply goes on."""


@frozen
class StreamError(Interruption):
    """The reply ends with the protocol's error event. If not streamed, it is an HTTP 200 error."""

    message: str = field(
        default="The server failed while writing this reply.", validator=checks.string
    )
    code: str | None = field(default=None, kw_only=True, validator=checks.optional_string)


@frozen
class HtmlPage:
    """A web page comes in place of the reply, with status 200, as from a captive portal."""


@frozen(kw_only=True)
class Drip:
    """The whole reply comes in pieces of `size` bytes, or else by event, `delay` seconds apart."""

    size: int | None = None
    delay: float = field(default=0.0, validator=checks.number)

    def __attrs_post_init__(self) -> None:
        if self.size is not None:
            check_count("Drip's size", self.size)


@frozen
class CloseConnection:
    """The reply is complete and offers keep-alive, but the connection closes when next used."""


Fault: TypeAlias = (
    EarlyEnd | Reset | Stall | MalformedEvent | StreamError | HtmlPage | Drip | CloseConnection
)
"""Anything that a reply takes as `fault=`."""
