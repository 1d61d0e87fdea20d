"""String formats that a model can hold as Python values: dates, UUIDs and decimals."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from toolwire.errors import RequestError

# `str` would write 0.0000001 as 1E-7, which many servers refuse. Past this, zeros are too many.
_MAX_PLAIN_EXPONENT = 100


class _ServerTime(datetime):
    """A time that a server sent without an offset. It may be sent back in the same form."""


class Format(NamedTuple):
    """How one class is read from a JSON string and written back."""

    description: str
    parse: Callable[[str], Any]
    write: Callable[[Any], str]


def _parse_datetime(text: str) -> datetime:
    if len(text) <= len("2026-01-31"):  # Python would read a bare date as midnight.
        raise ValueError("it has no time")
    moment = datetime.fromisoformat(text.upper())
    return moment if moment.tzinfo else _ServerTime.fromisoformat(text.upper())


def _write_datetime(moment: datetime) -> str:
    if moment.utcoffset() is None and not isinstance(moment, _ServerTime):
        raise RequestError(
            "A datetime needs a time zone, or the server would assume its own. "
            "Give it `tzinfo=`, or call `.astimezone()` for local time."
        )
    return moment.isoformat()


def _write_decimal(number: Decimal) -> str:
    return f"{number:f}" if abs(number.adjusted()) < _MAX_PLAIN_EXPONENT else str(number)


def _parse_decimal(text: str) -> Decimal:
    if not (number := Decimal(text)).is_finite():
        raise ValueError("it is not finite")
    return number


# `datetime` comes before `date`, of which it is a subclass.
FORMATS: dict[type, Format] = {
    datetime: Format("an ISO 8601 date and time", _parse_datetime, _write_datetime),
    date: Format("an ISO 8601 date", date.fromisoformat, date.isoformat),
    UUID: Format("a UUID", UUID, str),
    Decimal: Format("a decimal number", _parse_decimal, _write_decimal),
}
