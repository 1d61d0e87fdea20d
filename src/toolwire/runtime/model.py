"""What generated models are made of: `UNSET`, `WireModel`, `Unknown` and the class decorator."""

import enum
import reprlib
from collections.abc import Container
from types import NoneType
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

from toolwire.runtime.deferred import defer

T = TypeVar("T")


class Unset(enum.Enum):
    """The type of `UNSET`."""

    # An enum, so that type checkers narrow on it; its value is one that no JSON writer accepts.
    UNSET = object()

    if TYPE_CHECKING:

        def __bool__(self) -> Literal[False]: ...

    else:
        # Both run for every token, so neither is a Python function. `bool()` is False.
        __bool__ = staticmethod(bool)
        __hash__ = object.__hash__

    # cattrs tests `value != UNSET`. This stops a NumPy array from comparing element by element.
    __array_ufunc__ = None

    def __repr__(self) -> str:
        return "UNSET"

    __str__ = __repr__

    def __reduce_ex__(self, protocol: object) -> Any:
        return "UNSET"


UNSET: Final = Unset.UNSET
"""The value of a field that is absent, which is not the same as null."""


class _WireField(NamedTuple):
    key: str
    default: Any
    secret: bool


def wire(name: str, *, default: Any = attrs.NOTHING, secret: bool = False) -> Any:
    """Declare a field whose JSON key is not its Python name, or whose value reprs must hide."""
    return _WireField(name, default, secret)


_define_model = attrs.define(auto_attribs=True, kw_only=True, repr=False)

# The classes that generated models inherit from directly. Filled in below.
_GENERATED_BASES: list[tuple[type, ...]] = []

# What Python itself puts in the namespace of a class.
_IMPLICIT_MEMBERS = frozenset(
    {"__module__", "__doc__", "__annotations__", "__dict__", "__weakref__"}
    | {"__firstlineno__", "__static_attributes__"}  # Since Python 3.13.
)


@dataclass_transform(kw_only_default=True, field_specifiers=(wire, attrs.field))
def model(cls: type[T]) -> type[T]:
    """Make a subclass of `WireModel` a slotted, keyword-only attrs class.

    For a class of plain fields, which is what the generator writes, attrs runs at first use.
    """
    declared = {}
    secrets = set(getattr(cls, "__secrets__", ()))
    for name, annotation in cls.__annotations__.items():
        if _is_class_var(annotation):
            continue
        key, default = name, vars(cls).get(name, attrs.NOTHING)
        if isinstance(default, _WireField):
            key, default, is_secret = default
            secrets |= {name} if is_secret else set()
            setattr(cls, name, default)
        declared[name] = (key, default, annotation, cls.__module__)
    made: Any
    if _has_only_plain_fields(cls, declared):
        made = defer(cls, declared, _define_model)
    else:
        made = _define_model(cls)
    made.__declared__ = getattr(cls, "__declared__", {}) | declared
    made.__secrets__ = frozenset(secrets)
    return cast("type[T]", made)


def _is_class_var(hint: object) -> bool:
    if isinstance(hint, str):
        return hint.startswith(("ClassVar", "typing.ClassVar"))
    return getattr(hint, "__origin__", hint) is ClassVar


def _has_only_plain_fields(cls: type, field_names: Container[str]) -> bool:
    """Whether `cls` has a standard base, and nothing in its body but fields with constants."""
    return cls.__bases__ in _GENERATED_BASES and all(
        # `UNSET` and `attrs.NOTHING` are both enum members.
        name in field_names and isinstance(value, (str, int, float, enum.Enum, NoneType))
        for name, value in vars(cls).items()
        if name not in _IMPLICIT_MEMBERS
    )


if TYPE_CHECKING:

    @attrs.define(eq=False)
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
    """Each field's JSON key, default, annotation and module, available without running attrs."""

    __secrets__: ClassVar[frozenset[str]]
    """The names of the fields whose values a repr hides."""

    extra: dict[str, Any] = attrs.field(factory=dict)
    """Fields that the schema does not declare. They are kept when read, and written back."""

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in attrs.fields(type(self)))
        shown = [
            f"{k}=<hidden>" if k in self.__secrets__ else f"{k}={v!r}"
            for k, v in values
            if v is not UNSET and k != "extra"
        ]
        if self.extra:
            shown.append(f"extra={self.extra!r}")
        return f"{type(self).__name__}({', '.join(shown)})"


@model
class LenientModel(WireModel):
    """The base of models for servers that do not keep to their OpenAPI document.

    A required field that the server left out reads as `UNSET`, and a null as `None`.
    """

    __lenient__: ClassVar[bool] = True


_GENERATED_BASES += [(WireModel,), (LenientModel,)]


@attrs.define
class Unknown:
    """An object that fits no variant of its union. It is written back as it came."""

    data: dict[str, Any]

    @property
    def type(self) -> Literal["<unknown>"]:
        """A tag that no variant has, so that `.type` narrows a union. The real one is in `data`."""
        return "<unknown>"
