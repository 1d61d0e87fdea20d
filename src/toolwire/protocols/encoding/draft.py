"""The mutable working copy of a request, which each protocol's `lower` takes."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, TypeVarTuple

from attrs import define, frozen

from toolwire.core import reuse
from toolwire.core.definitions import FreeformTool, HostedTool, ToolDefinition
from toolwire.core.messages import Message
from toolwire.core.parts import CacheHint, Text
from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.protocols.encoding.survey import Survey
from toolwire.protocols.target import Target
from toolwire.runtime import UNSET, Unset
from toolwire.runtime.jsonio import JsonObject

if TYPE_CHECKING:
    from toolwire.tools.output import OutputOffer

T = TypeVar("T")
Item = TypeVar("Item")
Facts = TypeVarTuple("Facts")

SentTool: TypeAlias = ToolDefinition | FreeformTool | HostedTool
WithPrevious: TypeAlias = tuple[Message | None, Message]
"""The message before a message, and the message itself."""


@frozen(eq=False)
class Scope:
    """All that a reusable pass knows of the request: its target, and where to warn."""

    target: Target
    warnings: list[str]

    def warn(self, message: str) -> None:
        """Record a warning that something could not be sent as requested."""
        if message not in self.warnings:
            self.warnings.append(message)

    def cannot_take(self, what: str) -> RequestError:
        """The error for unsupported input that cannot be dropped without changing the answer."""
        return RequestError(f"{self.target.provider}/{self.target.protocol} cannot take {what}.")


class _Each(Generic[T]):
    """The `reuse.Work` of `Draft.each`: the results so far, and their warnings."""

    def __init__(self, function: Callable[..., T], target: Target, facts: tuple[Any, ...]) -> None:
        self.results: list[T] = []
        self.scope = Scope(target, [])
        self._function, self._facts = function, facts
        self._warnings_before: list[int] = []

    def add(self, items: Sequence[object]) -> None:
        function, scope, facts = self._function, self.scope, self._facts
        for item in items:
            self._warnings_before.append(len(scope.warnings))
            self.results.append(function(scope, item, *facts))

    def rewind(self, length: int) -> bool:
        del self.scope.warnings[self._warnings_before[length] :]
        del self.results[length:], self._warnings_before[length:]
        return True


@define(eq=False, repr=False)
class Draft:
    """A request, plus copies of the parts that get adapted to the target.

    Work on messages and tools goes through `each`, `rewrite` and `once`, so that a run's later
    steps can reuse it. The functions that they take must depend only on their arguments, and
    nothing may change what they return.

    Attributes:
        survey: What the request's messages hold.
        tools: Function tools are in the target's dialect, with `strict` unset if it has none.
            A hosted tool's `spec` is JSON.
        overrides: The request's `options` and `extra_body`, which will be merged over the body.
        stop: The caller's stop sequences. The reader enforces them, even if they cannot be sent.
        own_max_tokens: The `max_tokens` that toolwire chose, if the model could write more.
    """

    request: Request[Any]
    survey: Survey
    scope: Scope
    stream: bool
    system: list[Text]
    messages: list[Message]
    tools: Sequence[SentTool]
    cache_tools: CacheHint | None
    output: "OutputOffer | None"
    overrides: JsonObject
    stop: tuple[str, ...]
    own_max_tokens: int | None = None

    @property
    def target(self) -> Target:
        """Where the request is going."""
        return self.scope.target

    def each(
        self, function: Callable[[Scope, Item, *Facts], T], items: Sequence[Item], *facts: *Facts
    ) -> list[T]:
        """`function` of each item."""
        if not reuse.is_on():
            return [function(self.scope, item, *facts) for item in items]
        target = self.target
        work = reuse.continued(
            function, lambda: _Each(function, target, facts), items, (target, facts)
        )
        self.warn(*work.scope.warnings)
        return work.results.copy()

    def rewrite(
        self, function: Callable[[Scope, Message, *Facts], Message | None], *facts: *Facts
    ) -> None:
        """Replace each message with `function` of it, or drop it if that is `None`."""
        self.messages = [*filter(None, self.each(function, self.messages, *facts))]

    def once(self, function: Callable[[Scope, *Facts], T], *facts: *Facts) -> T:
        """`function` of the facts."""

        def compute() -> tuple[T, list[str]]:
            scope = Scope(self.target, [])
            return function(scope, *facts), scope.warnings

        result, warnings = reuse.once(function, compute, (self.target, facts))
        self.warn(*warnings)
        return result

    def with_previous(self) -> list[WithPrevious]:
        """The messages, each after the one before it."""
        return [*zip([None, *self.messages], self.messages, strict=False)]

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

    def warn(self, *messages: str) -> None:
        """Record warnings that something could not be sent as requested."""
        for message in messages:
            self.scope.warn(message)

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

    def cannot_take(self, what: str) -> RequestError:
        """The error for unsupported input that cannot be dropped without changing the answer."""
        return self.scope.cannot_take(what)


def given(value: T | None) -> T | Unset:
    """Map `None` to `UNSET`, so that the key is omitted. `False` and 0 are kept."""
    return UNSET if value is None else value
