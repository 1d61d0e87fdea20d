"""Writes loaded arguments back as JSON, to show an application what a function will get."""

import dataclasses
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import attrs

from toolwire.errors import RequestError
from toolwire.plain import to_plain
from toolwire.runtime.codec.fields import is_model
from toolwire.tools.derive.scalars import scalar
from toolwire.tools.derive.typed_schema import Mismatch

_ABSENT: Any = object()


def describe(loaded: Any, written: Any = _ABSENT) -> Any:
    """`loaded` as JSON, with the model's spelling from `written` wherever that means the same.

    A default that has no JSON form, such as a sentinel, is left out.
    """
    if (members := _members(loaded)) is not None:
        given = written if isinstance(written, dict) else {}
        pairs = ((name, describe(item, given.get(name, _ABSENT))) for name, item in members.items())
        return {name: item for name, item in pairs if item is not _ABSENT}
    if isinstance(loaded, list | tuple | deque) and isinstance(written, list):
        if len(loaded) == len(written):
            return list(map(describe, loaded, written))
    elif isinstance(loaded, set | frozenset):
        with suppress(RequestError, TypeError):
            if isinstance(written, list) and set(to_plain(loaded)) == set(written):
                return written
    elif written is not _ABSENT and (typed := scalar(type(loaded))):
        with suppress(Mismatch):
            if str(typed.load(written)) == str(loaded) and not isinstance(loaded, int):
                return written
    try:
        return to_plain(loaded)
    except RequestError:
        return _ABSENT if written is None else written


def pin(written: Any, first: Any, second: Any) -> Any:
    """`written`, plus each default that differed between two loads, such as a random id."""
    if first == second:
        return written
    if written is None:
        return first
    if isinstance(written, dict) and isinstance(first, dict) and isinstance(second, dict):
        changing = [name for name in first if first[name] != second.get(name)]
        return written | {n: pin(written.get(n), first[n], second.get(n)) for n in changing}
    if all(isinstance(each, list) and len(each) == len(written) for each in (first, second)):
        return list(map(pin, written, first, second))
    return written


def _members(value: Any) -> dict[str, Any] | None:
    """The contents of a mapping or record by their names in its schema, or else `None`."""
    cls = type(value)
    if isinstance(value, Mapping):
        with suppress(RequestError):
            return dict(zip(to_plain(dict.fromkeys(value)), value.values(), strict=True))
        return None
    if is_model(cls) or getattr(cls, "__pydantic_root_model__", False):
        return None
    if fields := getattr(cls, "__pydantic_fields__", None):
        named = {_property(name, field): getattr(value, name) for name, field in fields.items()}
        return named | (getattr(value, "__pydantic_extra__", None) or {})
    if attrs.has(cls):
        return {each.alias: getattr(value, each.name) for each in attrs.fields(cls) if each.init}
    if dataclasses.is_dataclass(cls):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(cls) if f.init}
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else None


def _property(name: str, field: Any) -> str:
    """The name under which pydantic's schema lists a field."""
    aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
    return next((alias for alias in aliases if isinstance(alias, str)), name)
