"""Makes one tool's schema: with the shared definitions that it needs, and without bound values."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from toolwire.api_tools.guards import plain
from toolwire.core import checks
from toolwire.errors import ToolDefinitionError
from toolwire.runtime import UNSET
from toolwire.runtime.jsonio import JsonObject

REFERENCE = "#/$defs/"
"""What precedes a definition's name in a `$ref`."""

# The keywords under which the generator writes schemas.
_SINGLE = ("items", "additionalProperties")
_LISTED = ("anyOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties")
# Definitions are written in place down to this depth, which bounds the recursion.
_MAX_DEPTH = 24


def self_contained(schema: JsonObject, shared: Mapping[str, JsonObject]) -> JsonObject:
    """`schema` with its definitions: in place if used once, which models follow more easily."""
    uses = _count_uses(schema, shared)
    kept = [name for name, count in uses.items() if count > 1]

    def inlined(node: JsonObject, depth: int = 0) -> JsonObject:
        while (name := _target(node)) and uses[name] == 1:
            if depth > _MAX_DEPTH:
                kept.append(name)
                break
            node = shared[name] | {key: value for key, value in node.items() if key != "$ref"}
        return _map_children(node, lambda child: inlined(child, depth + 1))

    whole = inlined(schema)
    definitions = {name: inlined(shared[name]) for name in kept}  # `kept` may grow meanwhile.
    return whole | ({"$defs": definitions} if definitions else {})


class Binding:
    """The values that an application has fixed. Names match whatever their case and separators."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            checks.argument("make_tools", "bind", name, str, "a mapping with strings as keys")
            if value is None or value is UNSET:  # A missing tenant must not mean every tenant.
                raise ToolDefinitionError(f"The value to bind to {name!r} is {value}.")
        self.values = {plain(name): value for name, value in values.items()}
        self.unused = set(values)

    def apply(
        self, schema: JsonObject, withheld: Iterable[str]
    ) -> tuple[JsonObject, JsonObject, JsonObject]:
        """`schema` without what is bound, and the bound arguments and fields of the body."""
        arguments = self._values_of([*schema["properties"], *withheld])
        schema = _without(schema, arguments)
        if fields := self._values_of(body_keys(schema)):
            body = _map_body(schema, lambda node: _without(node, fields))
            schema = schema | {"properties": schema["properties"] | {"body": body}}
        return schema, arguments, fields

    def _values_of(self, names: Iterable[str]) -> JsonObject:
        found = {name: self.values[plain(name)] for name in names if plain(name) in self.values}
        self.unused = {name for name in self.unused if plain(name) not in map(plain, found)}
        return found


def body_keys(schema: JsonObject) -> list[str]:
    """The keys that a tool's schema declares for its body, or for that body's items."""
    keys: list[str] = []

    def collect(node: JsonObject) -> JsonObject:
        keys.extend(node.get("properties", ()))
        return node

    _map_body(schema, collect)
    return keys


def _map_body(schema: JsonObject, change: Callable[[JsonObject], JsonObject]) -> JsonObject:
    """The body's schema, with `change` applied to it, to its alternatives and to its items."""

    def visit(node: JsonObject, seen: frozenset[str]) -> JsonObject:
        if (name := _target(node)) and name not in seen:
            beside = {key: value for key, value in node.items() if key != "$ref"}
            return visit(schema["$defs"][name] | beside, seen | {name})
        inner: JsonObject = {k: [visit(one, seen) for one in node[k]] for k in _LISTED if k in node}
        return change(
            node | inner | ({"items": visit(node["items"], seen)} if "items" in node else {})
        )

    return visit(schema["properties"].get("body", {}), frozenset())


def _without(schema: JsonObject, names: Mapping[str, Any]) -> JsonObject:
    changed = dict(schema)
    if "properties" in schema:
        changed["properties"] = {k: v for k, v in schema["properties"].items() if k not in names}
    if "required" in schema:
        changed["required"] = [name for name in schema["required"] if name not in names]
    return changed


def _count_uses(schema: JsonObject, shared: Mapping[str, JsonObject]) -> Counter[str]:
    uses: Counter[str] = Counter()
    pending = [schema]
    while pending:
        node = pending.pop()
        _map_children(node, pending.append)
        if name := _target(node):
            pending += [] if name in uses else [shared[name]]
            uses[name] += 1
    return uses


def _target(node: JsonObject) -> str:
    return str(node.get("$ref", "")).removeprefix(REFERENCE)


def _map_children(node: JsonObject, change: Callable[[JsonObject], Any]) -> JsonObject:
    """A copy of `node`, with `change` applied to each schema directly inside it."""
    changed = dict(node)
    for key, value in node.items():
        if key in _SINGLE and isinstance(value, dict):
            changed[key] = change(value)
        elif key in _LISTED:
            changed[key] = [change(child) for child in value]
        elif key in _NAMED:
            changed[key] = {name: change(child) for name, child in value.items()}
    return changed
