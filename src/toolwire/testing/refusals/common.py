"""What the checks share. They read bodies of any shape, so a wrong type reads as empty."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import Dialect, check
from toolwire.testing.script import ErrorReply

NAME = re.compile(r"[A-Za-z0-9_-]+")

Errors: TypeAlias = Iterator[ErrorReply]


def invalid(message: str, param: str | None = None, code: str | None = None) -> ErrorReply:
    """An HTTP 400."""
    return ErrorReply(400, message, code=code, param=param)


def object_at(value: Any, *path: str) -> JsonObject:
    """The object at `path` in `value`."""
    for key in path:
        value = object_at(value).get(key)
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[JsonObject]:
    """The objects in an array."""
    return [object_at(item) for item in value] if isinstance(value, list) else []


def is_name(value: Any, longest: int, pattern: re.Pattern[str] = NAME) -> bool:
    """Whether `value` is a legal name or id."""
    return isinstance(value, str) and len(value) <= longest and bool(pattern.fullmatch(value))


def violation(schema: Any, strict: Any, dialect: Dialect) -> str | None:
    """The first reason for which the dialect refuses a schema."""
    violations = check(schema, dialect, strict=strict is True)
    return f"at #{violations[0].pointer}, {violations[0].message}." if violations else None


def missing(ids: list[Any], among: list[Any]) -> list[Any]:
    """The `ids` that are not in `among`."""
    known = set(map(str, among))
    return [id for id in ids if str(id) not in known]
