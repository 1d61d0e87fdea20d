"""Makes one tool's schema: with the shared definitions that it needs, and without bound values."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from toolwire.api_tools.guards import plain
from toolwire.core import checks
from toolwire.errors import ToolDefinitionError, ToolError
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

    def apply(self, schema: JsonObject, withheld: Iterable[str]) -> tuple[JsonObject, JsonObject]:
        """`schema` without what is bound, at any depth, and the bound arguments."""
        if not self.values:
            return schema, {}

        def hidden(node: JsonObject) -> JsonObject:
            bound = self._values_of(node.get("properties", ()))
            return _map_children(_without(node, bound), hidden)

        arguments = self._values_of([*schema["properties"], *withheld])
        definitions = {name: hidden(node) for name, node in schema.get("$defs", {}).items()}
        return hidden(schema) | ({"$defs": definitions} if definitions else {}), arguments

    def fill(self, given: JsonObject, schema: JsonObject) -> JsonObject:
        """A model's arguments, with each bound field that `schema` declares in their objects.

        An argument that has such a field is sent even if the model left it out, since a missing
        filter would mean every tenant. An object further down is not made up.
        """
        if not self.values:
            return given
        definitions = schema.get("$defs", {})

        def filled(value: Any, nodes: list[JsonObject], *, is_argument: bool = False) -> Any:
            nodes = _alternatives(nodes, definitions)
            if isinstance(value, list):
                items = [n["items"] for n in nodes if "items" in n]
                items += [one for n in nodes for one in n.get("prefixItems", ())]
                return [filled(item, items) for item in value]
            names = (name for node in nodes for name in node.get("properties", ()))
            fields = {n: self.values[plain(n)] for n in names if plain(n) in self.values}
            if isinstance(value, dict):
                return {k: filled(item, _members(nodes, k)) for k, item in value.items()} | fields
            if is_argument and fields and value is not None:
                raise ToolError(f"An object is needed in place of {value!r}.")
            return fields if is_argument and fields else value

        return {
            name: value
            for name, node in schema["properties"].items()
            if (value := filled(given.get(name), [node], is_argument=True)) is not None
            or name in given
        }

    def _values_of(self, names: Iterable[str]) -> JsonObject:
        found = {name: self.values[plain(name)] for name in names if plain(name) in self.values}
        self.unused = {name for name in self.unused if plain(name) not in map(plain, found)}
        return found


def body_keys(schema: JsonObject) -> list[str]:
    """The keys that a tool's schema declares for its body, or for that body's items."""
    definitions = schema.get("$defs", {})
    nodes = _alternatives([schema["properties"].get("body", {})], definitions)
    nodes += _alternatives([node["items"] for node in nodes if "items" in node], definitions)
    return [key for node in nodes for key in node.get("properties", ())]


def _alternatives(nodes: list[JsonObject], shared: Mapping[str, JsonObject]) -> list[JsonObject]:
    """`nodes`, and all the schemas that describe the same value through them."""
    found, seen = [*nodes], set()
    for node in found:
        found += [*node.get("anyOf", ()), *node.get("allOf", ())]
        if (name := _target(node)) and name not in seen:
            seen.add(name)
            found.append(shared[name])
    return found


def _members(nodes: list[JsonObject], key: str) -> list[JsonObject]:
    """The schemas that `nodes` may have for an object's member."""
    found = []
    for node in nodes:
        if key in node.get("properties", ()):
            found.append(node["properties"][key])
        else:
            found += [node.get("additionalProperties"), *node.get("patternProperties", {}).values()]
    return [one for one in found if isinstance(one, dict)]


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
