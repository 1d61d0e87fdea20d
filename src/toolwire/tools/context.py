"""The context that a tool's function can receive when it is called."""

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
