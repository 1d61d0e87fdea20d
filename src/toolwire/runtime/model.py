"""What generated models are made of: `UNSET`, `WireModel`, `Unknown` and the class decorator."""

import enum
import reprlib
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Final,
    Literal,
    NamedTuple,
    TypeVar,
    cast,
    dataclass_transform,
)

import attrs

from toolwire.runtime.classes import annotated_fields, define

T = TypeVar("T")


class Unset(enum.Enum):
    """The type of `UNSET`."""

    # An enum, so that type checkers narrow on it; its value is one that no JSON writer accepts.
    UNSET = object()

    if TYPE_CHECKING:

        def __bool__(self) -> Literal[False]: ...

    else:
        __bool__ = staticmethod(bool)  # False with no Python call, for each field of each token.

    def __repr__(self) -> str:
        return "UNSET"

    __str__ = __repr__

    def __reduce_ex__(self, protocol: object) -> Any:
        return "UNSET"


UNSET: Final = Unset.UNSET
"""The value of a field that is absent, which is not the same as null."""


class _Renamed(NamedTuple):
    key: str
    default: Any


def wire(name: str, *, default: Any = attrs.NOTHING) -> Any:
    """Declare a field whose JSON key is not its Python name."""
    return _Renamed(name, default)


@dataclass_transform(kw_only_default=True, field_specifiers=(wire, attrs.field))
def model(cls: type[T]) -> type[T]:
    """Make a subclass of `WireModel` a slotted, keyword-only attrs class."""
    declared = {}
    for name, annotation in annotated_fields(cls).items():
        key, default = name, vars(cls).get(name, attrs.NOTHING)
        if isinstance(default, _Renamed):
            key, default = default
            setattr(cls, name, attrs.field(default=default))
        declared[name] = (key, default, annotation, cls.__module__)
    made: Any = define(kw_only=True, repr=False)(cls)
    made.__declared__ = getattr(cls, "__declared__", {}) | declared
    return cast("type[T]", made)


if TYPE_CHECKING:

    @define(eq=False)
    class _Attrs:
        """Tells mypy that models are attrs classes, so that it checks calls of `attrs.evolve`."""

else:
    _Attrs = object


@model
class WireModel(_Attrs):
    """The base of generated models."""

    __lenient__: ClassVar[bool] = False
    """Whether decoding lets a required field be absent, and any field be null."""

    __declared__: ClassVar[dict[str, tuple[str, Any, Any, str]]]
    """Each field's JSON key, default, annotation and module. Reading these compiles nothing."""

    extra: dict[str, Any] = attrs.field(factory=dict)
    """Fields that the schema does not declare. They are kept when read, and written back."""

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


@define
class Unknown:
    """An object that fits no variant of its union. It is written back as it came."""

    data: dict[str, Any]

    @property
    def type(self) -> Literal["<unknown>"]:
        """A tag that no variant has, so that `.type` narrows a union. The real one is in `data`."""
        return "<unknown>"
