"""JSON to and from bytes: orjson where it is exact, the standard library where it is not."""

import json
import math
from typing import Any, TypeAlias

import orjson

from toolwire.errors import DecodeError, LimitError, RequestError

JsonObject: TypeAlias = dict[str, Any]

MAX_DEPTH = 200

# orjson rounds integers past 64 bits to floats. Looking for a run of zeros, once every digit
# is a zero, is several times faster than a regular expression.
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_LONG_NUMBER = b"0" * 19


def loads(data: bytes | str, max_depth: int = MAX_DEPTH) -> Any:
    """Parse JSON, keeping integers of any size and lone surrogates."""
    if isinstance(data, str):
        data = data.encode("utf-8", "surrogatepass")
    try:
        exact = _LONG_NUMBER not in data.translate(_ZEROED)
        value = orjson.loads(data) if exact else _loads_exactly(data)
    except orjson.JSONDecodeError:
        value = _loads_exactly(data)
    if len(data) > 2 * max_depth and data.count(b"{") + data.count(b"[") > max_depth:
        _check_depth(value, max_depth)
    return value


def dumps(value: Any) -> bytes:
    """Write compact JSON as UTF-8."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        pass  # A large integer, a lone surrogate or deep nesting; or else not JSON at all.
    try:
        return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"Cannot be written as JSON: {error}") from None


def _loads_exactly(data: bytes) -> Any:
    try:
        text = data.decode("utf-8-sig", "surrogatepass")
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise LimitError("JSON is nested too deeply to be read.") from None
    except ValueError as error:
        raise DecodeError(f"Not valid JSON: {error}") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def _check_depth(value: Any, max_depth: int) -> None:
    level = [value]
    for _ in range(max_depth):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise LimitError(f"JSON is nested more than {max_depth} levels deep (Limits.max_depth).")
