"""An application's values as plain JSON values."""

import dataclasses
import math
import os
from collections import UserString, deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from datetime import date, time, timedelta
from enum import Enum
from itertools import islice
from typing import Any, TypeAlias

import attrs

from toolwire.core.readonly import ReadOnlyList
from toolwire.core.signals import Signal
from toolwire.core.tables import is_cursor, labelled, with_labels
from toolwire.errors import RequestError
from toolwire.runtime import Unknown, WireModel, jsonio, unstructure

MAX_LAZY_ITEMS = 1_000_000
"""An iterator that gives more is refused, since an endless one would fill the memory."""

_BINARY = (bytes, bytearray, memoryview)

Replace: TypeAlias = Callable[[Any], Any]
"""Sees each value at any depth, and returns its plain form, or the value itself for the default."""


def to_plain(value: object, replace: Replace | None = None) -> Any:
    """`value` as dicts, lists and scalars. Fields whose names start with `_` are left out."""
    try:
        return _plain(value, replace)
    except RecursionError:
        raise RequestError("Cannot be written as JSON: the value contains itself.") from None


def to_json(value: object) -> str:
    """`to_plain(value)` as JSON text."""
    return jsonio.dumps(to_plain(value)).decode()


def consume(iterator: Iterator[Any], write: Callable[[Any], Any]) -> list[Any]:
    """The items of a lazy value, up to `MAX_LAZY_ITEMS`.

    Each is written before the next is taken, which may empty or overwrite it, as `groupby` does.
    """
    return within_limit([write(item) for item in islice(iterator, MAX_LAZY_ITEMS + 1)], iterator)


def within_limit(items: list[Any], source: object) -> list[Any]:
    """`items`, unless there are more than a lazy value may give."""
    if len(items) > MAX_LAZY_ITEMS:
        raise RequestError(f"A {type(source).__name__} gave more than {MAX_LAZY_ITEMS:,} items.")
    return items


def is_lazy(value: object) -> bool:
    """Whether `value` is or holds an iterator, so that writing it runs the application's code."""
    left, seen = [value], set()
    while left:
        if isinstance(value := left.pop(), str | int | float) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Iterator):
            if not is_cursor(value):  # A cursor works only in the thread that made it.
                return True
        elif isinstance(value, Mapping | list | tuple | deque | ValuesView):
            left += value.values() if isinstance(value, Mapping) else value
        elif hasattr(type(value), "model_dump"):
            left += getattr(value, "__dict__", {}).values()
        else:
            left += [getattr(value, name) for name in _field_names(value) or ()]
    return False


def _plain(value: Any, replace: Replace | None = None) -> Any:
    if replace and (replacement := replace(value)) is not value:
        return replacement
    if isinstance(value, Enum):
        if isinstance(value, Signal):
            raise RequestError(f"{value!r} is not data: only approve or a hook may return it.")
        return _plain(value.value)
    if isinstance(value, float):
        # JSON has no NaN or infinity, and null would hide them.
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if type(value) in (list, tuple, ReadOnlyList):
        return [_plain(item, replace) for item in value]
    if isinstance(value, Mapping):
        items = list(value.items())
        values = [_plain(item, replace) for _, item in items]
        return labelled([_key(key) for key, _ in items], values)
    if isinstance(value, WireModel | Unknown):  # As on the wire: JSON keys, and nothing unset.
        return _plain(unstructure(value))
    if (names := _field_names(value)) is not None:
        shown = [name for name in names if not name.startswith("_")]
        return {name: _plain(getattr(value, name), replace) for name in shown}
    if hasattr(type(value), "model_dump"):
        return _plain(_dumped(value))
    if isinstance(value, (*_BINARY, UserString)):
        return _text(value)
    if (table := with_labels(value)) is not None or hasattr(type(value), "tolist"):
        return _plain(table)
    if isinstance(value, set | frozenset):
        # Sorted, to give the same bytes each time, for prompt caches.
        return sorted([_plain(item, replace) for item in value], key=repr)
    if isinstance(value, Sequence | Set | ValuesView | Iterator):
        return consume(iter(value), lambda item: _plain(item, replace))
    return _text(value)


def _dumped(model: Any) -> Any:
    try:
        return model.model_dump(mode="json", by_alias=True)
    except ValueError as error:
        raise RequestError(f"A {type(model).__name__} cannot be written as JSON: {error}") from None


def _field_names(value: Any) -> list[str] | None:
    kind = type(value)
    if attrs.has(kind):
        return [field.name for field in attrs.fields(kind)]
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return None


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
    if isinstance(value, Decimal | UUID | UserString):
        return str(value)
    raise RequestError(
        f"A {type(value).__name__} cannot be written as JSON. "
        "Return text, an Image or File, or plain data instead."
    )
