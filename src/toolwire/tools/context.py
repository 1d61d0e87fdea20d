"""The context that a tool's function can receive when it is called."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from inspect import signature
from typing import Annotated, Any, Generic, get_args, get_origin

from attrs import field, frozen
from typing_extensions import TypeVar

from toolwire.core.definitions import AnyTool
from toolwire.core.parts import ToolCall
from toolwire.tools.derive.annotations import Unsupported, evaluate, source_of, stands_for

ValueT = TypeVar("ValueT", default=Any, covariant=True)

# The tools of the step whose call is running, which is what a tool search looks through. It is
# not a parameter, so that it still arrives when a policy has wrapped the search's handler.
offered_tools: ContextVar[Sequence[AnyTool]] = ContextVar("offered_tools", default=())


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


def context_parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    """The parameters that take a `ToolContext`, in a handler whose first takes the arguments."""
    try:
        others = list(signature(function).parameters.values())[1:]
    except ValueError:  # Some built-in functions have no signature.
        return ()
    return tuple(each.name for each in others if is_context(each.annotation, source_of(function)))


def is_context(annotation: object, owner: Any) -> bool:
    """Whether an annotation in `owner` means `ToolContext`, directly or through an alias."""
    try:
        # A context never enters the schema, so its names may exist for type checkers only.
        return _is_context(evaluate(annotation, owner, lenient=True))
    except Unsupported:
        return False


def _is_context(annotation: Any) -> bool:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    wraps = origin is Annotated or (len(arguments) == 2 and type(None) in arguments)
    return (
        origin is ToolContext
        or stands_for(origin, ToolContext)
        or (wraps and any(map(_is_context, arguments)))
    )
