"""The mutable working copy of a request, which each protocol's `lower` takes."""

from typing import TYPE_CHECKING, Any, TypeVar

from attrs import define

from toolwire.core.definitions import FreeformTool, HostedTool, ToolDefinition
from toolwire.core.messages import Message
from toolwire.core.parts import CacheHint, Text
from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.protocols.target import Target
from toolwire.runtime import UNSET, Unset

if TYPE_CHECKING:
    from toolwire.tools.output import OutputOffer

T = TypeVar("T")


@define(eq=False, repr=False)
class Draft:
    """A request, plus copies of the parts that get adapted to the target.

    Attributes:
        tools: Function tools are in the target's dialect, with `strict` unset if it has none.
            A hosted tool's `spec` is JSON.
    """

    request: Request[Any]
    target: Target
    stream: bool
    system: list[Text]
    messages: list[Message]
    tools: list[ToolDefinition | FreeformTool | HostedTool]
    cache_tools: CacheHint | None
    output: "OutputOffer | None"
    warnings: list[str]

    def warn(self, message: str) -> None:
        """Record a warning that something could not be sent as requested."""
        if message not in self.warnings:
            self.warnings.append(message)

    def leave_out(self, *settings: str) -> None:
        """Warn that the target lacks these `Request` settings, for each one that is set."""
        for name in settings:
            if getattr(self.request, name) not in (None, ()):
                self.warn(f"{name} was left out: {self._name} has no such setting.")

    def nearest_effort(self, effort: T) -> T:
        """`effort`, with a warning if it is not the one that was asked for."""
        if effort != (asked := self.request.reasoning_effort):
            model = self.target.model
            self.warn(f"reasoning_effort {asked!r} went as {effort!r}, the nearest {model} has.")
        return effort

    def cannot_take(self, what: str) -> RequestError:
        """The error for unsupported input that cannot be dropped without changing the answer."""
        return RequestError(f"{self._name} cannot take {what}.")

    @property
    def _name(self) -> str:
        return f"{self.target.provider}/{self.target.protocol}"


def given(value: T | None) -> T | Unset:
    """Map `None` to `UNSET`, so that the key is omitted. `False` and 0 are kept."""
    return UNSET if value is None else value
