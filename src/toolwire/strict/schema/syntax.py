"""JSON Schema's grammar: finding subschemas, checking keyword values, comparing values."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jsonpointer

from toolwire.errors import SchemaError
from toolwire.runtime.jsonio import JsonObject

TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
TABLES = ("$defs", "definitions")
UNIONS = ("anyOf", "oneOf")
COUNTS = frozenset(
    side + what for side in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")
)
ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
    | {"$comment", "$schema", "$id", "$anchor"}
)

# Keywords whose value is a map of subschemas, a list of them, or a single one.
HOLD_MAPS = frozenset(
    {*TABLES, "properties", "patternProperties", "dependentSchemas", "dependencies"}
)
HOLD_LISTS = frozenset({*UNIONS, "allOf", "prefixItems", "items"})
HOLD_ONE = frozenset(
    {"additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else"}
    | {"items", "additionalItems", "unevaluatedItems", "contains", "contentSchema"}
)

_CLASSES = {"object": dict, "array": list, "string": str, "boolean": bool, "null": type(None)}

# Limits on an input schema, which bound recursion and running time in the code that walks it.
MAX_NESTING = 200
MAX_VALUES = 500_000


def child(pointer: str, *keys: str | int) -> str:
    """The JSON pointer of something below `pointer`."""
    for key in keys:
        pointer += "/" + jsonpointer.escape(str(key))
    return pointer


def place(pointer: str) -> str:
    """A JSON pointer formatted for an error message."""
    return pointer or "the root"


def refusal(pointer: str, problem: str) -> SchemaError:
    """The error for a subschema that cannot be rewritten."""
    return SchemaError(f"At {place(pointer)}: {problem}", pointer=pointer)


def plain_copy(schema: Any) -> Any:
    """A deep copy as plain JSON data. Raises `SchemaError` if it is not JSON or is too large."""
    remaining = MAX_VALUES
    path: list[str | int] = []

    def copy(value: Any) -> Any:
        nonlocal remaining
        remaining -= 1
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if remaining < 0 or len(path) > MAX_NESTING:
            raise refusal("", "the schema is too large or too deep, or contains itself.")
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {key: below(key, item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [below(index, item) for index, item in enumerate(value)]
        raise refusal(child("", *path), f"this {type(value).__name__} is not JSON.")

    def below(key: str | int, value: Any) -> Any:
        if type(value) is str:
            return value
        path.append(key)
        value = copy(value)
        path.pop()
        return value

    return copy(schema)


def subschemas(node: JsonObject) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    """Each subschema directly in `node`, with the keys that lead to it."""
    for keyword, value in node.items():
        if keyword in HOLD_MAPS and isinstance(value, dict):
            for name, item in value.items():
                if not (keyword == "dependencies" and isinstance(item, list)):
                    yield (keyword, name), item
        elif keyword in HOLD_LISTS and isinstance(value, list):
            for index, item in enumerate(value):
                yield (keyword, index), item
        elif keyword in HOLD_ONE:
            yield (keyword,), value


def walk(node: Any, pointer: str = "") -> Iterator[tuple[str, JsonObject]]:
    """Every subschema that is an object, parents first. A parent may be edited on the way."""
    stack = [(pointer, node)]
    while stack:
        pointer, node = stack.pop()
        if isinstance(node, dict):
            yield pointer, node
            stack += [(child(pointer, *keys), item) for keys, item in subschemas(node)][::-1]


def types_of(node: JsonObject) -> list[str]:
    """The type names that a subschema lists."""
    value = node.get("type")
    return [name for name in (value if isinstance(value, list) else [value]) if name in TYPES]


def is_schema(value: Any) -> bool:
    """Whether `value` is an object or a boolean, the two forms of a schema."""
    return isinstance(value, dict | bool)


def is_number(value: Any) -> bool:
    """Whether `value` is a JSON number. Booleans are not, although Python counts them as ints."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_of_type(value: Any, kind: str) -> bool:
    """Whether `value` has the JSON type called `kind`."""
    if kind == "number":
        return is_number(value)
    if kind == "integer":
        return is_number(value) and value % 1 == 0
    return isinstance(value, _CLASSES[kind])


def same(a: Any, b: Any) -> bool:
    """Whether two JSON values are equal. Unlike in Python, `true` does not equal `1`."""
    if isinstance(a, str):
        return bool(a == b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(item, b[key]) for key, item in a.items())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def is_listed(value: Any, values: list[Any]) -> bool:
    """Whether `value` is the `same` as one of `values`."""
    # `in` is far quicker, and errs only by taking `true` for `1`.
    return value in values and (isinstance(value, str) or any(same(value, v) for v in values))


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value)) and len(set(value)) == len(value)


def _is_type(value: Any) -> bool:
    return value in TYPES or (_is_names(value) and bool(value) and set(value) <= set(TYPES))


def _map_of(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(test, value.values()))


_GRAMMAR: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("type", "a JSON type's name, or a list of them", _is_type),
    ("$ref $id $schema $anchor $comment title description format pattern", "a string", _is_text),
    ("minimum maximum exclusiveMinimum exclusiveMaximum", "a number", is_number),
    ("multipleOf", "a number above 0", lambda value: is_number(value) and value > 0),
    (
        " ".join(COUNTS),
        "a whole number",
        lambda value: is_number(value) and value >= 0 and value == int(value),
    ),
    (
        "uniqueItems deprecated readOnly writeOnly",
        "true or false",
        lambda value: isinstance(value, bool),
    ),
    ("enum examples", "a list", lambda value: isinstance(value, list)),
    ("required", "a list of distinct names", _is_names),
    ("dependentRequired", "an object of lists of names", _map_of(_is_names)),
    (" ".join(HOLD_MAPS), "an object of schemas", _map_of(is_schema)),
    (
        "dependencies",
        "an object of schemas or lists",
        _map_of(lambda v: is_schema(v) or _is_names(v)),
    ),
    (
        " ".join(HOLD_LISTS),
        "a list of one or more schemas",
        lambda value: isinstance(value, list) and bool(value) and all(map(is_schema, value)),
    ),
    (" ".join(HOLD_ONE), "a schema", is_schema),
]
_EXPECTED = {word: (expected, test) for words, expected, test in _GRAMMAR for word in words.split()}


VALIDATING = frozenset({*_EXPECTED, "const"}) - {*TABLES, *ANNOTATIONS, "$ref"}


def malformed(node: JsonObject) -> dict[str, str]:
    """The keywords of `node` with invalid values, each with a description of what is expected."""
    return {
        keyword: _EXPECTED[keyword][0]
        for keyword, value in node.items()
        if keyword in _EXPECTED and not _EXPECTED[keyword][1](value)
    }
