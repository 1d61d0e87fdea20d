"""The one place that calls jsonschema-rs, which decides whether a value fits a schema.

Only its `is_valid` is used. Its error listing takes exponential time and memory on recursive
unions, and its map of subschema validators takes quadratic memory.
"""

import re
from collections.abc import Callable
from typing import Any

from toolwire.runtime.jsonio import JsonObject

# Most patterns match in linear time. One with lookaround or a backreference backtracks, and counts
# as not matching after this many steps, which take about 5 ms.
_MAX_BACKTRACKS = 100_000
_SURROGATE = re.compile("[\ud800-\udfff]")
# Lone surrogates move to a private use plane, which keeps strings' lengths and differences.
_SURROGATE_SHIFT = 0xF0000 - 0xD800


def compile_schema(schema: JsonObject) -> Callable[[Any], bool]:
    """A test for a draft 2020-12 schema. Raises `ValueError` if the library refuses the schema.

    The test recurses in native code, so the caller must bound the depth of its values.
    """
    import jsonschema_rs

    is_valid = jsonschema_rs.Draft202012Validator(
        _encodable(schema),
        offline=True,
        validate_formats=False,
        keywords={"uniqueItems": _UniqueItems},
        pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=_MAX_BACKTRACKS),
    ).is_valid

    def fits(value: Any) -> bool:
        try:
            return is_valid(value)
        except UnicodeEncodeError:
            return is_valid(_encodable(value))

    return fits


class _UniqueItems:
    """Replaces the library's check, which takes quadratic time on large, close integers."""

    def __init__(self, parent_schema: object, value: object, schema_path: object) -> None:
        self._applies = value is True

    def validate(self, instance: Any) -> None:
        may_repeat = self._applies and isinstance(instance, list | tuple) and len(instance) > 1
        if may_repeat and len({*map(_canonical, instance)}) < len(instance):
            raise ValueError("an item is repeated")


def _canonical(value: Any) -> str:
    """Text that is the same for equal JSON values, such as `1` and `1.0`."""
    if isinstance(value, dict):
        members = sorted([f"{key!r}:{_canonical(item)}" for key, item in value.items()])
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_canonical, value)) + "]"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _encodable(value: Any) -> Any:
    """`value` without lone surrogates, which JSON can hold and UTF-8 cannot."""
    if isinstance(value, str):
        return _SURROGATE.sub(lambda found: chr(ord(found[0]) + _SURROGATE_SHIFT), value)
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    return [*map(_encodable, value)] if isinstance(value, list) else value
