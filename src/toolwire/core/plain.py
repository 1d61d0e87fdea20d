"""An application's values as plain JSON values."""

import dataclasses
import math
import os
from collections.abc import Collection, Iterator, Mapping
from datetime import date, time, timedelta
from enum import Enum
from typing import Any

import attrs

from toolwire.errors import RequestError
from toolwire.runtime import jsonio


def to_plain(value: object) -> Any:
    """`value` as dicts, lists and scalars. Fields whose names start with `_` are left out."""
    try:
        return _plain(value)
    except RecursionError:
        raise RequestError("Cannot be written as JSON: the value contains itself.") from None


def to_json(value: object) -> str:
    """`to_plain(value)` as JSON text."""
    return jsonio.dumps(to_plain(value)).decode()


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, float):
        # JSON has no NaN or infinity, and null would hide them.
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {_key(key): _plain(item) for key, item in value.items()}
    if (names := _field_names(value)) is not None:
        return {name: _plain(getattr(value, name)) for name in names if not name.startswith("_")}
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if hasattr(type(value), "tolist"):  # NumPy arrays and scalars.
        return _plain(value.tolist())
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)  # The same bytes each time, for prompt caches.
    if isinstance(value, Collection | Iterator) and not isinstance(value, bytes | bytearray):
        return [_plain(item) for item in value]
    return _text(value)


def _field_names(value: Any) -> list[str] | None:
    kind = type(value)
    if attrs.has(kind):
        return [field.name for field in attrs.fields(kind)]
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind._fields) if isinstance(value, tuple) and hasattr(kind, "_fields") else None


def _key(key: object) -> str:
    plain = _plain(key)
    return str(plain).lower() if isinstance(plain, bool) else str(plain)


def _text(value: object) -> str:
    from decimal import Decimal
    from uuid import UUID

    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        seconds = f"{abs(value).total_seconds():f}".rstrip("0").rstrip(".")
        return f"{'-' if value.days < 0 else ''}PT{seconds}S"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Decimal | UUID):
        return str(value)
    raise RequestError(
        f"A {type(value).__name__} cannot be written as JSON. "
        "Return text, an Image or File, or plain data instead."
    )
