"""The SDK's checks of arguments: those of `runtime.checks`, and attrs validators and converters."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from types import NoneType
from typing import Any, TypeAlias

from attrs import Attribute

from toolwire.runtime.checks import argument as argument
from toolwire.runtime.checks import arguments as arguments
from toolwire.runtime.checks import sequence as sequence
from toolwire.runtime.checks import wrong_type as wrong_type

Validator: TypeAlias = Callable[[Any, "Attribute[Any]", Any], None]

# Iterating these gives characters, numbers or keys, which is never what the caller meant.
_NOT_SEQUENCES = (str, bytes, bytearray, memoryview, Mapping)


def flags(owner: object, /, **values: object) -> None:
    """`argument`, for arguments that take only `True` or `False`."""
    arguments(owner, bool, "True or False", **values)


def takes(kind: Any, expected: str) -> Validator:
    """A validator for instances of `kind`, which `expected` describes."""

    def validate(owner: object, field: "Attribute[Any]", value: object) -> None:
        if not isinstance(value, kind):
            raise wrong_type(owner, field.alias or field.name, expected, value)

    return validate


def each(kind: Any, expected: str) -> Validator:
    """A validator for a sequence of instances of `kind`."""

    def validate(owner: object, field: "Attribute[Any]", values: Iterable[object]) -> None:
        if values != ():
            sequence(owner, field.name, values, kind, expected)

    return validate


string = takes(str, "a string")
optional_string = takes(str | None, "a string or None")
flag = takes(bool, "True or False")
optional_flag = takes(bool | None, "True, False or None")
mapping = takes(Mapping, "a dict")
optional_function = takes(Callable | None, "a function or None")


def to_tuple(value: Any) -> tuple[Any, ...]:
    """The items of a sequence. `None` has none, and any other value is the only item."""
    if value is None:
        return ()
    if type(value) in (tuple, list):
        return tuple(value)
    is_single = isinstance(value, _NOT_SEQUENCES) or not isinstance(value, Iterable)
    return (value,) if is_single else tuple(value)


def to_functions(value: Any) -> tuple[Any, ...]:
    """One function, several, or `None`, as a tuple."""
    return (value,) if callable(value) else to_tuple(value)


def to_number(value: Any) -> Any:
    """A number of any class, such as NumPy's or `Decimal`, as an int or a float."""
    if type(value) in (NoneType, int, float, bool) or not hasattr(value, "__float__"):
        return value
    return int(value) if isinstance(value, Integral) else float(value)


def to_integer(value: Any) -> Any:
    """A whole number of any class as an int."""
    plain = to_number(value)
    return int(plain) if isinstance(plain, float) and plain.is_integer() else plain


def _exactly(kinds: tuple[type, ...], expected: str) -> Validator:
    """Unlike `takes`, this does not count a bool as a number."""

    def validate(owner: object, field: "Attribute[Any]", value: object) -> None:
        if type(value) not in kinds:
            raise wrong_type(owner, field.name, expected, value)

    return validate


integer = _exactly((int,), "a whole number")
number = _exactly((int, float), "a number")
optional_integer = _exactly((int, NoneType), "a whole number or None")
optional_number = _exactly((int, float, NoneType), "a number or None")
