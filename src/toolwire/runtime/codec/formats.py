"""String formats that a model can hold as Python values: dates, UUIDs and decimals."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID


class Format(NamedTuple):
    """How one class is read from a JSON string and written back."""

    description: str
    parse: Callable[[str], Any]
    write: Callable[[Any], str]


def _parse_datetime(text: str) -> datetime:
    if len(text) <= len("2026-01-31"):  # Python would read a bare date as midnight.
        raise ValueError("it has no time")
    return datetime.fromisoformat(text.upper())


def _parse_decimal(text: str) -> Decimal:
    if not (number := Decimal(text)).is_finite():
        raise ValueError("it is not finite")
    return number


# `datetime` comes before `date`, of which it is a subclass.
FORMATS: dict[type, Format] = {
    datetime: Format("an ISO 8601 date and time", _parse_datetime, datetime.isoformat),
    date: Format("an ISO 8601 date", date.fromisoformat, date.isoformat),
    UUID: Format("a UUID", UUID, str),
    Decimal: Format("a decimal number", _parse_decimal, str),
}
