"""The mutable working copy of a request, which each protocol's `lower` takes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

from attrs import define, frozen

from toolwire.core.definitions import FreeformTool, HostedTool, ToolDefinition
from toolwire.core.messages import Message
from toolwire.core.parts import CacheHint, Text
from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.protocols.target import Target
from toolwire.runtime import UNSET, Unset
from toolwire.runtime.jsonio import JsonObject

if TYPE_CHECKING:
    from toolwire.tools.output import OutputOffer

T = TypeVar("T")
Facts = TypeVarTuple("Facts")


@frozen(eq=False)
class Scope:
    """All that a function of one message knows of the request: its target, and where to warn."""

    target: Target
    warnings: list[str]

    def warn(self, message: str) -> None:
        """Record a warning that something could not be sent as requested."""
        if message not in self.warnings:
            self.warnings.append(message)


@define(eq=False, repr=False)
class Draft:
    """A request, plus copies of the parts that get adapted to the target.

    Attributes:
        tools: Function tools are in the target's dialect, with `strict` unset if it has none.
            A hosted tool's `spec` is JSON.
        overrides: The request's `options` and `extra_body`, which will be merged over the body.
    """

    request: Request[Any]
    scope: Scope
    stream: bool
    system: list[Text]
    messages: list[Message]
    tools: list[ToolDefinition | FreeformTool | HostedTool]
    cache_tools: CacheHint | None
    output: "OutputOffer | None"
    overrides: JsonObject

    @property
    def target(self) -> Target:
        """Where the request is going."""
        return self.scope.target

    def convert(
        self, function: Callable[[Scope, Message, *Facts], T], message: Message, *facts: *Facts
    ) -> T:
        """Adapt or lower one message. All such work goes through here, so that it can be cached.

        The result and warnings of `function` depend only on the target, the message and the
        hashable `facts`. Callers never change the result.
        """
        return function(self.scope, message, *facts)

    def override(self, *path: str) -> Any:
        """The value at this path in `overrides`, or `None`."""
        value: Any = self.overrides
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def continues_stored_history(self) -> bool:
        """Whether the provider holds the start of the conversation."""
        stored = self.override("previous_response_id") or self.override("conversation")
        return bool(stored or self.request.previous_response_id)

    def warn(self, message: str) -> None:
        """Record a warning that something could not be sent as requested."""
        self.scope.warn(message)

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
