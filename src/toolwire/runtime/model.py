"""What generated models are made of: `UNSET`, `WireModel`, `Unknown` and the class decorator."""

import enum
import reprlib
from collections.abc import Callable
from typing import Any, ClassVar, Final, Literal, TypeVar, dataclass_transform

import attrs

T = TypeVar("T")

WIRE_NAME = "toolwire.wire_name"


class Unset(enum.Enum):
    """The type of `UNSET`."""

    # An enum, so that type checkers narrow on it; its value is one that no JSON writer accepts.
    UNSET = object()

    def __bool__(self) -> Literal[False]:
        return False

    def __repr__(self) -> str:
        return "UNSET"

    __str__ = __repr__

    def __reduce_ex__(self, protocol: object) -> Any:
        return "UNSET"


UNSET: Final = Unset.UNSET
"""The value of a field that is absent, which is not the same as null."""


def wire(name: str, *, default: Any = attrs.NOTHING) -> Any:
    """Declare a field whose JSON key is not its Python name."""
    return attrs.field(default=default, metadata={WIRE_NAME: name})


# Each method that attrs writes is compiled at import, so all but __init__ are inherited.
_define: Callable[[Any], Any] = attrs.define(
    auto_attribs=True,
    kw_only=True,
    eq=False,
    repr=False,
    match_args=False,
    weakref_slot=False,
    getstate_setstate=False,
    on_setattr=attrs.setters.NO_OP,
)


@dataclass_transform(kw_only_default=True, field_specifiers=(wire, attrs.field))
def model(cls: type[T]) -> type[T]:
    """Make a subclass of `WireModel` a slotted, keyword-only attrs class."""
    defined: type[T] = _define(cls)
    return defined


@attrs.define(eq=False, repr=False, weakref_slot=False, getstate_setstate=False)
class _Attrs:
    """Tells mypy that models are attrs classes, so that it checks calls of `attrs.evolve`."""


@model
class WireModel(_Attrs):
    """The base of generated models."""

    __lenient__: ClassVar[bool] = False
    """Whether decoding lets a required field be absent, and any field be null."""

    extra: dict[str, Any] = attrs.field(factory=dict)
    """Fields that the schema does not declare. They are kept when read, and written back."""

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        names = [field.name for field in attrs.fields(type(self))]
        return [getattr(self, name) for name in names] == [getattr(other, name) for name in names]

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in attrs.fields(type(self)))
        shown = [f"{k}={v!r}" for k, v in values if v is not UNSET and k != "extra"]
        if self.extra:
            shown.append(f"extra={self.extra!r}")
        return f"{type(self).__name__}({', '.join(shown)})"


@model
class LenientModel(WireModel):
    """The base of models for servers that stray from their own document.

    A required field that the server left out reads as `UNSET`, and a null as `None`.
    """

    __lenient__: ClassVar[bool] = True


@attrs.define
class Unknown:
    """An object that fits no variant of its union. It is written back as it came."""

    data: dict[str, Any]

    @property
    def type(self) -> Literal["<unknown>"]:
        """A tag that no variant has, so that `.type` narrows a union. The real one is in `data`."""
        return "<unknown>"
