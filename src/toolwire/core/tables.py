"""Tables, series and rows with their labels. Iterating one gives only its labels or its values.

Each kind is recognised by its methods, so that none of these libraries is imported.
"""

from collections.abc import Iterable, Sequence, Sized
from inspect import ismemberdescriptor
from typing import Any


def with_labels(value: Any) -> Any:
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
        return [row if hasattr(row, "keys") else labelled(columns, row) for row in value]
    return _row(value)


def is_cursor(value: object) -> bool:
    """Whether `value` is a database cursor, as in PEP 249."""
    return all(hasattr(value, name) for name in ("fetchall", "description", "__iter__"))


def labelled(labels: Iterable[Any], values: Iterable[Any]) -> dict[Any, Any] | list[list[Any]]:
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
        return list(value) if value.ndim else labelled(names, (value[name] for name in names))
    # `tolist` gives times in nanoseconds as bare integers.
    return (value.astype(str) if getattr(dtype, "kind", "") in ("m", "M") else value).tolist()


def _row(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "_asdict") and isinstance(value, Sequence):  # A named tuple, a SQLAlchemy Row.
        return labelled(getattr(value, "_fields", None) or kind._asdict(value), value)
    if isinstance(value, tuple) and hasattr(kind, "n_fields"):  # Such as `os.stat_result`.
        members = (name for name, member in vars(kind).items() if ismemberdescriptor(member))
        return {name: getattr(value, name) for name in members}
    if hasattr(kind, "keys") and isinstance(value, Iterable) and isinstance(value, Sized):
        keys, cells = list(kind.keys(value)), list(value)
        # A database's row iterates over its values, where something like a dict gives its keys.
        if len(keys) == len(cells) and (isinstance(value, Sequence) or keys != cells):
            return labelled(keys, cells)
    return None
