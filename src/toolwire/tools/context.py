"""The context that a tool's function can receive when it is called."""

from collections.abc import Callable
from contextlib import suppress
from inspect import signature
from typing import Any, Generic

from attrs import field, frozen
from typing_extensions import TypeVar

from toolwire.core.parts import ToolCall

ValueT = TypeVar("ValueT", default=Any, covariant=True)


@frozen
class ToolContext(Generic[ValueT]):
    """Annotate a tool's parameter with this to receive it. It stays out of the schema.

    Attributes:
        call: The call being answered.
        value: What the application passed as `context=` to `run` or `dispatch`.
    """

    call: ToolCall
    value: ValueT = field(repr=False)  # Often a connection or a user's credentials.
    _report: Callable[[object], None] | None = field(default=None, repr=False, eq=False)

    def report(self, value: object) -> None:
        """Have a run with `progress=True` yield `ToolProgress(call, value)`. Thread-safe."""
        if self._report:
            self._report(value)


def context_parameters(function: Callable[..., Any]) -> list[str]:
    """The parameters annotated with `ToolContext`. No annotation is evaluated."""
    with suppress(ValueError):  # Some built-in functions have no signature.
        parameters = signature(function).parameters.values()
        return [p.name for p in parameters if ToolContext.__name__ in str(p.annotation)]
    return []
