"""JSON to and from bytes: orjson where it is exact, the standard library where it is not."""

import gc
import json
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import orjson

from toolwire.errors import DecodeError, LimitError, RequestError

JsonObject: TypeAlias = dict[str, Any]

MAX_DEPTH = 200

# orjson rounds integers past 64 bits (19 digits or more) to floats. To find such a number we map
# every digit to zero and search for 19 zeros, which is several times faster than a regex.
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_ZEROED_WITH_POINT = bytes.maketrans(b"123456789.", b"0000000000")
_LONG_NUMBER = b"0" * 19

_PLAIN = frozenset({dict, list, tuple, str, int, bool, type(None)})


def loads(
    data: bytes | str,
    max_depth: int = MAX_DEPTH,
    parse_float: Callable[[str], float] | None = None,
    always: bool = False,
) -> Any:
    """Parse JSON, keeping integers of any size and lone surrogates.

    `parse_float` reads the floats if one has more digits than a float holds, or else if `always`.
    """
    if isinstance(data, str):
        data = data.encode("utf-8", "surrogatepass")
    try:
        zeroed = data.translate(_ZEROED_WITH_POINT if parse_float else _ZEROED)
        is_exact = always or zeroed.partition(_LONG_NUMBER)[1]
        value = _loads_exactly(data, parse_float) if is_exact else orjson.loads(data)
    except orjson.JSONDecodeError:
        is_exact, value = True, _loads_exactly(data, parse_float)
    # Each level of nesting takes two brackets, so shorter data cannot be too deep.
    if len(data) > 2 * max_depth and _deeper_than(max_depth, value, plain=not is_exact):
        raise LimitError(f"JSON is nested more than {max_depth} levels deep (Limits.max_depth).")
    return value


def dumps(value: Any, otherwise: Callable[[Any], bytes] | None = None) -> bytes:
    """Write compact JSON as UTF-8. `otherwise` writes a value that orjson cannot."""
    try:
        data = orjson.dumps(value)
    except orjson.JSONEncodeError:
        # A large integer, a lone surrogate or deep nesting; or else not JSON at all.
        return (otherwise or _dumps_exactly)(value)
    # orjson writes NaN and infinities as null. On short data, `find` is faster than `in`.
    if data.find(b"null") >= 0 and _holds_non_finite(value):
        raise RequestError(f"Cannot be written as JSON: {next(_non_finite(value, '$'))}.")
    return data


def is_non_finite(value: object) -> bool:
    """Whether `value` is NaN or an infinity, which JSON lacks."""
    return isinstance(value, float) and not math.isfinite(value)


def _dumps_exactly(value: Any) -> bytes:
    try:
        text = json.dumps(value, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"Cannot be written as JSON: {error}") from None
    return text.encode(errors="backslashreplace")  # A lone surrogate gets JSON's own escape.


def _loads_exactly(data: bytes, parse_float: Callable[[str], float] | None) -> Any:
    try:
        text = data.decode("utf-8-sig", "surrogatepass")
        return json.loads(text, parse_float=parse_float or finite, parse_constant=finite)
    except RecursionError:
        raise LimitError("JSON is nested too deeply to be read.") from None
    except ValueError as error:
        raise DecodeError(f"Not valid JSON: {error}") from None


def finite(text: str) -> float:
    """A JSON number as a float. Raises `ValueError` if it is too large for one."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def _deeper_than(limit: int, value: Any, *, plain: bool) -> bool:
    """Walks level by level with `gc.get_referents`, which is much faster than a Python loop."""
    level = [value]
    for _ in range(limit):
        if not plain:  # A float's subclass refers to its class, and so to every module.
            level = [item for item in level if isinstance(item, dict | list)]
        if not (level := gc.get_referents(*level)):
            return False
    return any(isinstance(item, dict | list) for item in level)


def _holds_non_finite(value: Any) -> bool:
    level = [value]
    while level:
        if not _PLAIN.issuperset(map(type, level)):
            if any(map(is_non_finite, level)):
                return True
            # Keep to built-in containers: other objects refer to their class, and so to modules.
            level = [*map(_builtin_container, level)]
        level = gc.get_referents(*level)
    return False


def _builtin_container(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(value)
    return list(value) if isinstance(value, list | tuple) else None


def _non_finite(value: Any, path: str) -> Iterator[str]:
    """Describe the path and value of each NaN or infinity."""
    if is_non_finite(value):
        yield f"{path} is {value}"
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _non_finite(item, f"{path}[{key!r}]")
