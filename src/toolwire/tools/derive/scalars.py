"""Typed schemas for scalar values. No value is coerced from another JSON type."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from toolwire.errors import RequestError
from toolwire.plain import to_plain
from toolwire.runtime.digits import rounded, text_of
from toolwire.tools.derive.annotations import Unsupported
from toolwire.tools.derive.typed_schema import Mismatch, TypedSchema, show

if TYPE_CHECKING:
    from decimal import Decimal

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_NUMBER = r"(\d+(?:\.\d+)?)"
_DURATION = (
    rf"(-?)P(?=.)(?:{_NUMBER}W)?(?:{_NUMBER}D)?"
    rf"(?:T(?=.)(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?"
)
_MAX_CHOICES_LENGTH = 500  # Characters of an enum's values to quote in an error message.
_MAX_EXPONENT = 4300  # Exact arithmetic on a number such as 1e-999999999 would never end.
_DECIMAL = r"^-?[0-9]+(\.[0-9]+)?$"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_integer(value: Any) -> bool:
    # JSON has one kind of number, and JSON Schema counts 2.0 as an integer.
    if not _is_number(value) or value % 1:
        return False
    return isinstance(value, int) or exact_integer(value) is not None


def exact_integer(number: float) -> int | None:
    """The integer that the model wrote, even as `1e30`. `None` if it wrote a fraction."""
    if isinstance(number, int):
        return number
    with suppress(ValueError, ArithmeticError):
        if (exact := _exact(number)) == int(exact):
            return int(exact)
    return None


def _exact(number: float | str) -> "Decimal":
    from decimal import Decimal

    exact = Decimal(number if isinstance(number, str) else text_of(number))
    if abs(exact.adjusted()) > _MAX_EXPONENT:
        raise ValueError(number)
    return exact


def _is_string(value: Any) -> bool:
    return isinstance(value, str)


def _parsing(parse: Callable[[Any], Any], expected: str) -> Callable[[Any], Any]:
    def build(value: Any) -> Any:
        try:
            return parse(value)
        except (ValueError, ArithmeticError):
            raise Mismatch(f"expected {expected}, got {show(value)}") from None

    return build


def _text(parse: Callable[[str], Any], expected: str, **keywords: str) -> TypedSchema:
    return TypedSchema(
        {"type": "string", **keywords}, expected, _is_string, _parsing(parse, expected)
    )


def _datetime(text: str) -> datetime:
    if len(text) <= len("2030-01-31"):  # Python would take a bare date for midnight.
        raise ValueError(text)
    return datetime.fromisoformat(text.upper())


def _duration(text: str) -> timedelta:
    if not (match := re.fullmatch(_DURATION, text)):
        raise ValueError(text)
    weeks, days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[1:])
    span = timedelta(weeks=weeks, days=days, hours=hours, minutes=minutes, seconds=seconds)
    return -span if match[1] else span


ANYTHING = TypedSchema({}, "any value", lambda value: True, rounded)
_NULL = TypedSchema({"type": "null"}, "null", lambda value: value is None)
_SCALARS: dict[object, TypedSchema] = {
    type(None): _NULL,
    str: TypedSchema({"type": "string"}, "a string", _is_string),
    bool: TypedSchema({"type": "boolean"}, "true or false", lambda value: isinstance(value, bool)),
    int: TypedSchema({"type": "integer"}, "an integer", _is_integer, exact_integer),
    float: TypedSchema(
        {"type": "number"}, "a number", _is_number, _parsing(float, "a smaller number")
    ),
    date: _text(date.fromisoformat, "a date like 2030-01-31", format="date"),
    datetime: _text(_datetime, "a date and time like 2030-01-31T09:30:00Z", format="date-time"),
    time: _text(
        lambda text: time.fromisoformat(text.upper()), "a time like 09:30:00Z", format="time"
    ),
    timedelta: _text(_duration, "a duration like P1DT2H30M, without months", format="duration"),
}


def scalar(cls: type) -> TypedSchema | None:
    """The typed schema of a scalar class, or `None` for any other class."""
    # Matched by name, to avoid importing these modules in programs that do not use them.
    match cls.__module__.partition(".")[0], cls.__name__:
        case "uuid", "UUID":
            return _text(cls, "a UUID", format="uuid")
        case "pathlib", _:
            return _text(cls, "a path")
        case "decimal", "Decimal":
            return _decimal()
    return _SCALARS.get(cls)


def _decimal() -> TypedSchema:
    return TypedSchema(
        {"anyOf": [{"type": "number"}, {"type": "string", "pattern": _DECIMAL}]},
        "a decimal number",
        lambda value: _is_number(value) or (_is_string(value) and bool(re.match(_DECIMAL, value))),
        _parsing(_exact, "a decimal number of ordinary size"),
    )


def choice(members: Iterable[Any]) -> TypedSchema:
    """The typed schema of a `Literal` or an `Enum`."""
    try:
        pairs = [(to_plain(member), member) for member in members]
    except RequestError:
        raise Unsupported("one of its choices is not a JSON value") from None
    values = [value for value, _ in pairs]
    if not values or any(isinstance(value, dict | list) for value in values):
        raise Unsupported("its choices must be one or more strings, numbers or booleans")
    # True equals 1 in Python, but not in JSON.
    table = {(isinstance(value, bool), value): member for value, member in pairs}
    types = list(dict.fromkeys(_JSON_TYPES.get(type(value), "string") for value in values))
    return TypedSchema(
        {"type": types[0] if len(types) == 1 else types, "enum": values},
        show(values[0]) if len(values) == 1 else f"one of {show(values, _MAX_CHOICES_LENGTH)}",
        lambda value: (
            not isinstance(value, dict | list) and (isinstance(value, bool), value) in table
        ),
        lambda value: table[isinstance(value, bool), value],
    )
