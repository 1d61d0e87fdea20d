"""Checks of arguments' types. A wrong one raises `RequestError` at once, and names the argument.

Functions call `argument`. attrs classes use the validators and converters below it.
"""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from types import NoneType
from typing import Any, TypeAlias

from attrs import Attribute

from toolwire.errors import RequestError

Validator: TypeAlias = Callable[[Any, "Attribute[Any]", Any], None]

# Iterating these gives characters, numbers or keys, which is never what the caller meant.
_NOT_SEQUENCES = (str, bytes, bytearray, memoryview, Mapping)


def wrong_type(owner: object, name: str, expected: str, value: object) -> RequestError:
    """The error for an argument of `owner`: an object being made, or a function's name.

    It omits the value, which may be a secret.
    """
    subject = owner if isinstance(owner, str) else type(owner).__name__
    found = "None" if value is None else type(value).__name__
    owned = f"{subject}'" if subject.endswith("s") else f"{subject}'s"
    return RequestError(f"{owned} {name} must be {expected}, not {found}.")


def argument(owner: object, name: str, value: object, kind: Any, expected: str) -> None:
    """Raise `wrong_type` unless `value` is an instance of `kind`, which `expected` describes."""
    if not isinstance(value, kind):
        raise wrong_type(owner, name, expected, value)


def arguments(owner: object, kind: Any, expected: str, /, **values: object) -> None:
    """`argument`, for several of one kind."""
    for name, value in values.items():
        argument(owner, name, value, kind, expected)


def sequence(owner: object, name: str, values: Any, kind: Any, expected: str) -> tuple[Any, ...]:
    """`values` as a tuple. Raises `wrong_type` unless they are an iterable of `kind`."""
    if not isinstance(values, Iterable) or isinstance(values, str | bytes):
        raise wrong_type(owner, name, expected, values)
    for value in (items := tuple(values)):
        argument(owner, name, value, kind, expected)
    return items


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
    if type(value) in (tuple, list):
        return tuple(value)
    is_sequence = isinstance(value, Iterable) and not isinstance(value, _NOT_SEQUENCES)
    return tuple(value) if is_sequence else () if value is None else (value,)


def to_functions(value: Any) -> tuple[Any, ...]:
    """One function, several, or `None`, as a tuple."""
    return (value,) if callable(value) else to_tuple(value)


def to_number(value: Any) -> Any:
    """A number of any class, such as NumPy's or `Decimal`, as an int or a float."""
    if type(value) in (int, float, bool) or not hasattr(value, "__float__"):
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
