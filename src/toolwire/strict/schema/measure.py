"""The sizes of a schema that providers limit, and its reference cycles."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.references import Resolve, resolver
from toolwire.strict.schema.syntax import TABLES, child, subschemas, types_of, walk

MEASURES = {
    "properties": "properties",
    "depth": "levels of nested objects",
    "enum-values": "enum values",
    "characters": "characters of names and literals",
    "long-enum-characters": "characters in one enum of over 250 values",
    "strict-tools": "strict tools",
    "optional-parameters": "optional parameters",
    "union-parameters": "parameters with union types",
}
# OpenAI limits the total characters of an enum that has more values than this.
LONG_ENUM = 250


def measure(schema: Any) -> Counter[str]:
    """The schema's size by each of `MEASURES`."""
    sizes = Counter({"strict-tools": 1, "depth": _depth(schema)})
    for _, node in walk(schema):
        properties = _get(node, "properties", dict)
        required = {name for name in _get(node, "required", list) if isinstance(name, str)}
        values = _get(node, "enum", list)
        written = characters(values)
        sizes["properties"] += len(properties)
        sizes["enum-values"] += len(values)
        sizes["characters"] += written + characters([*properties, node.get("const")])
        sizes["characters"] += sum(characters([*_get(node, table, dict)]) for table in TABLES)
        sizes["optional-parameters"] += len(properties.keys() - required)
        sizes["union-parameters"] += "anyOf" in node or len(types_of(node)) > 1
        if len(values) > LONG_ENUM:
            sizes["long-enum-characters"] = max(sizes["long-enum-characters"], written)
    return sizes


def characters(values: list[Any]) -> int:
    """The total length of names or literals, as counted towards a character limit."""
    return sum(len(str(value)) for value in values if value is not None)


def _depth(schema: Any) -> int:
    """The nesting depth of objects. Each definition counts only at its shallowest use."""
    seen: set[str] = set()
    resolve = resolver(schema)
    level, depth = [("", schema)], 0
    while True:
        below: list[tuple[str, Any]] = []
        nested = False
        for pointer, node in level:
            if pointer not in seen and isinstance(node, dict):
                seen.add(pointer)
                is_object = "object" in types_of(node)
                nested |= is_object
                (below if is_object else level).extend(_edges(resolve, pointer, node))
        if not nested:
            return depth
        level, depth = below, depth + 1


def cycles(schema: Any) -> Iterator[tuple[str, str]]:
    """The pointer and text of each reference that closes a cycle."""
    finished = {"": False}
    resolve = resolver(schema)
    # Iterative depth-first search: a chain of references can exceed the recursion limit.
    stack = [("", schema, _edges(resolve, "", schema))]
    while stack:
        for target, item in stack[-1][2]:
            if target not in finished:
                finished[target] = False
                stack.append((target, item, _edges(resolve, target, item)))
                break
            if not finished[target]:
                yield next((at, node["$ref"]) for at, node, _ in stack[::-1] if "$ref" in node)
        else:
            finished[stack.pop()[0]] = True


def _edges(resolve: Resolve, pointer: str, node: Any) -> Iterator[tuple[str, JsonObject]]:
    if not isinstance(node, dict):
        return
    for keys, item in subschemas(node):
        if keys[0] not in TABLES and isinstance(item, dict):
            yield child(pointer, *keys), item
    found = isinstance(node.get("$ref"), str) and resolve(node["$ref"])
    if found and isinstance(found[1], dict):
        yield found


def _get(node: JsonObject, keyword: str, kind: type[Any]) -> Any:
    value = node.get(keyword)
    return value if isinstance(value, kind) else kind()
