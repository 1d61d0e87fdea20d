"""Converts an application's values, such as dataclasses, dates and DataFrames, to plain JSON."""

import dataclasses
import math
import os
from collections import UserString, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set, Sized, ValuesView
from datetime import date, time, timedelta
from enum import Enum
from inspect import ismemberdescriptor
from itertools import islice
from typing import Any, TypeAlias

import attrs

from toolwire.errors import RequestError
from toolwire.runtime import Unknown, WireModel, jsonio, unstructure
from toolwire.signals import Signal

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
    if isinstance(value, list) or type(value) is tuple:  # A named tuple is a row.
        return [_plain(item, replace) for item in value]
    if isinstance(value, Mapping):
        items = list(value.items())
        values = [_plain(item, replace) for _, item in items]
        return _labelled([_key(key) for key, _ in items], values)
    if isinstance(value, WireModel | Unknown):  # As on the wire: JSON keys, and nothing unset.
        return _plain(unstructure(value))
    if (names := _field_names(value)) is not None:
        shown = [name for name in names if not name.startswith("_")]
        return {name: _plain(getattr(value, name), replace) for name in shown}
    if hasattr(type(value), "model_dump"):
        return _plain(_dumped(value))
    if isinstance(value, (*_BINARY, UserString)):
        return _text(value)
    if (table := _table(value)) is not None or hasattr(type(value), "tolist"):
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


# Tables, series and rows. Iterating one gives only its labels or only its values, so each needs
# its own conversion. They are recognised by their methods, so that no such library is imported.


def _table(value: Any) -> Any:
    """`value` as built-in containers, or `None` if it is not a table, series, array or row."""
    kind = type(value)
    if hasattr(kind, "iloc"):
        return _pandas(value)
    if hasattr(kind, "to_dicts"):  # A polars DataFrame.
        return {"columns": value.columns, "data": value.rows()}
    if hasattr(kind, "to_pylist"):  # An Arrow table or array.
        return value.to_pylist()
    if hasattr(kind, "to_frame") and hasattr(kind, "to_list"):  # A polars Series, a pandas Index.
        return {"name": value.name, "data": value.to_list()} if value.name else value.to_list()
    if hasattr(kind, "tolist"):
        return _array(value)
    if is_cursor(value):
        columns = [column[0] for column in value.description or ()]
        return [row if hasattr(row, "keys") else _labelled(columns, row) for row in value]
    return _row(value)


def is_cursor(value: object) -> bool:
    """Whether `value` is a database cursor, as in PEP 249."""
    return all(hasattr(value, name) for name in ("fetchall", "description", "__iter__"))


def _labelled(labels: Iterable[Any], values: Iterable[Any]) -> dict[Any, Any] | list[list[Any]]:
    """A dict; or pairs, if a label is repeated and a dict would lose a value."""
    pairs = list(zip(labels, values, strict=True))
    by_label = dict(pairs)
    return by_label if len(by_label) == len(pairs) else [list(pair) for pair in pairs]


def _pandas(value: Any) -> dict[str, Any]:
    is_frame = hasattr(type(value), "columns")
    split = (value if is_frame else value.to_frame()).to_dict(orient="split")
    if not is_frame:
        data = [cell for [cell] in split["data"]]
        split = {"name": value.name, "index": split["index"], "data": data}
    for axis in ("index", "columns") if is_frame else ("index",):
        if any(name is not None for name in getattr(value, axis).names):
            split[f"{axis}_names"] = list(getattr(value, axis).names)
    return dict(split)


def _array(value: Any) -> Any:
    """A NumPy array or scalar, or an `array.array`."""
    dtype = getattr(value, "dtype", None)
    if names := getattr(dtype, "names", None):
        return list(value) if value.ndim else _labelled(names, (value[name] for name in names))
    # `tolist` gives times in nanoseconds as bare integers.
    return (value.astype(str) if getattr(dtype, "kind", "") in ("m", "M") else value).tolist()


def _row(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "_asdict") and isinstance(value, Sequence):  # A named tuple, a SQLAlchemy Row.
        return _labelled(getattr(value, "_fields", None) or kind._asdict(value), value)
    if isinstance(value, tuple) and hasattr(kind, "n_fields"):  # Such as `os.stat_result`.
        members = (name for name, member in vars(kind).items() if ismemberdescriptor(member))
        return {name: getattr(value, name) for name in members}
    if hasattr(kind, "keys") and isinstance(value, Iterable) and isinstance(value, Sized):
        keys, cells = list(kind.keys(value)), list(value)
        # A database's row iterates over its values, where something like a dict gives its keys.
        if len(keys) == len(cells) and (isinstance(value, Sequence) or keys != cells):
            return _labelled(keys, cells)
    return None
