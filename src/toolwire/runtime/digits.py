"""Recovers the digits of JSON numbers that parsing rounded to floats.

Parsing stays fast, and values stay plain. The few readers that need exact numbers, such as a
tool's `Decimal` parameter, look each float up in the text that it was parsed from.
Generated clients use `loads` and `dumps`, so that a number goes back to its server unchanged.
"""

import json
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from toolwire.runtime import jsonio


class Number(float):
    """A float that knows how it was written."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


class Digits:
    """The floats of one JSON text. Equal ones are handed out in the order of the text."""

    def __init__(self, source: bytes | str) -> None:
        self._source = source

    def restore(self, value: Any) -> Any:
        """A copy of a value from this text, with a `Number` in place of each float."""
        return _map_floats(value, self._next)

    def _next(self, number: float) -> float:
        written = self._numbers.get(number)
        return written.popleft() if written else number

    @cached_property
    def _numbers(self) -> dict[float, deque[float]]:
        found: dict[float, deque[float]] = defaultdict(deque)
        with suppress(ValueError):
            _map_floats(json.loads(self._source, parse_float=Number), lambda n: found[n].append(n))
        return found


def text_of(number: float) -> str:
    """A number as it was written, or else in the shortest form that reads back the same."""
    return number.text if isinstance(number, Number) else repr(number)


def rounded(value: Any) -> Any:
    """A copy of a JSON value, with plain floats."""
    return _map_floats(value, float)


def write(value: Any) -> str:
    """Compact JSON text, in which each `Number` has its own digits."""
    if isinstance(value, dict):
        keys = (write(key if isinstance(key, str) else write(key)) for key in value)
        return "{" + ",".join(map("{}:{}".format, keys, map(write, value.values()))) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(write, value)) + "]"
    return value.text if isinstance(value, Number) else jsonio.dumps(value).decode()


def loads(data: bytes, max_depth: int = jsonio.MAX_DEPTH, *, always: bool = False) -> Any:
    """Parse JSON, keeping the digits of very long numbers, or of every number if `always`."""
    return jsonio.loads(data, max_depth, _parse_float, always)


def dumps(value: Any) -> bytes:
    """Compact JSON, in which each `Number` has its own digits. It is fast if there is none."""
    return jsonio.dumps(value, _dumps_numbers)


def _parse_float(text: str) -> float:
    return number if repr(number := jsonio.finite(text)) == text else Number(text)


def _dumps_numbers(value: Any) -> bytes:
    try:
        return write(value).encode()
    except RecursionError:
        return jsonio.dumps(value)


def _map_floats(value: Any, change: Callable[[float], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map_floats(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_floats(item, change) for item in value]
    return change(value) if isinstance(value, float) else value
