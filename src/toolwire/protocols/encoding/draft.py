"""The mutable working copy of a request, which each protocol's `lower` takes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from attrs import define, field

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

SentTool: TypeAlias = ToolDefinition | FreeformTool | HostedTool

Trait: TypeAlias = Literal[
    "system",
    "media",
    "upload",
    "hosted",
    "cache_hint",
    "namespace",
    "replayed_text",
    "final_reasoning",
    "hosted_tool",
    "strict_tool",
    "deferred_tool",
    "freeform_tool",
    "namespaced_tool",
]
"""Something uncommon in a request's messages or tools. Without it, a pass over them is skipped."""


@define(eq=False, repr=False)
class Scope:
    """A request's target, and its warnings.

    A function whose result a message or tool keeps is given only this, so that it cannot depend
    on the rest of the request.
    """

    target: Target
    warnings: list[str] = field(factory=list)

    def warn(self, *messages: str) -> None:
        """Record warnings that something could not be sent as requested."""
        for message in messages:
            if message not in self.warnings:
                self.warnings.append(message)

    def take_warnings(self) -> tuple[str, ...]:
        """Remove the warnings so far, and return them."""
        taken, self.warnings = tuple(self.warnings), []
        return taken

    def cannot_take(self, what: str) -> RequestError:
        """The error for unsupported input that cannot be dropped without changing the answer."""
        return RequestError(f"{self.target.provider}/{self.target.protocol} cannot take {what}.")


@define(eq=False, repr=False, kw_only=True)
class Draft(Scope):
    """A request, plus copies of the parts that get adapted to the target.

    Attributes:
        traits: What `offer_tools` and `repair_history` found. It may since have been removed.
        tools: Function tools are in the target's dialect, with `strict` unset if it has none.
        overrides: The request's `options` and `extra_body`, which will be merged over the body.
        stop: The caller's stop sequences. The reader enforces them, even if they cannot be sent.
        sends_output: False if the output's schema goes only in the system text.
        own_max_tokens: The `max_tokens` that toolwire chose, if the model could write more.
    """

    request: Request[Any]
    stream: bool
    system: list[Text]
    messages: list[Message]
    cache_tools: CacheHint | None
    overrides: JsonObject
    stop: tuple[str, ...]
    traits: set[Trait] = field(factory=set)
    tools: Sequence[SentTool] = ()
    output: "OutputOffer | None" = None
    sends_output: bool = True
    own_max_tokens: int | None = None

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

    def leave_out(self, *settings: str) -> None:
        """Warn that the target lacks these `Request` settings, for each one that is set."""
        for name in settings:
            if getattr(self.request, name) not in (None, ()):
                where = f"{self.target.provider}/{self.target.protocol}"
                self.warn(f"{name} was left out: {where} has no such setting.")

    def nearest_effort(self, effort: T) -> T:
        """`effort`, with a warning if it is not the one that was asked for."""
        if effort != (asked := self.request.reasoning_effort):
            model = self.target.model
            self.warn(f"reasoning_effort {asked!r} went as {effort!r}, the nearest {model} has.")
        return effort


def given(value: T | None) -> T | Unset:
    """Map `None` to `UNSET`, so that the key is omitted. `False` and 0 are kept."""
    return UNSET if value is None else value
