"""What can be used of a schema that may be invalid. It never refuses more than was meant."""

from collections.abc import Iterable, Iterator
from typing import Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.drafts import normalise, reachable
from toolwire.strict.schema.patterns import compiled
from toolwire.strict.schema.syntax import (
    HOLD_MAPS,
    TABLES,
    UNIONS,
    is_schema,
    malformed,
    resolve,
    subschemas,
)

_IN_PLACE = frozenset({*UNIONS, "allOf", "not", "if", "then", "else", "dependentSchemas"})
_IDENTIFIERS = ("$id", "$schema", "$anchor", "$dynamicAnchor")


def salvage(root: Any) -> JsonObject:
    """Valid draft 2020-12 whose references all resolve, made from the pieces of `root`."""
    normalise(root)
    nodes = list({id(node): node for _, node in reachable(root)}.values())
    targets = {
        id(node): found[1]
        for node in nodes
        if isinstance(node.get("$ref"), str) and (found := resolve(root, node["$ref"]))
    }
    damaged = {id(node) for node in nodes if _prune(node, targets)}
    damaged |= _cut_loops(nodes, targets)
    while more := [n for n in nodes if id(n) not in damaged and _any(_inner(n, targets), damaged)]:
        damaged.update(map(id, more))
    # References go through a table of their own, which no edit can leave dangling.
    table = {"root": root}
    for node in nodes:
        if id(node) in damaged:
            _loosen(node, damaged)
        if id(node) in targets:
            table[name := str(id(targets[id(node)]))] = targets[id(node)]
            node["$ref"] = f"#/$defs/{name}"
    return {"$ref": "#/$defs/root", "$defs": table} if targets else {"allOf": [root]}


def _prune(node: JsonObject, targets: dict[int, Any]) -> bool:
    """Remove what cannot be applied, and say whether there was any."""
    for keyword in _IDENTIFIERS:
        node.pop(keyword, None)
    lost = [*malformed(node), *({"$dynamicRef", "$recursiveRef"} & node.keys())]
    if "$ref" in node and id(node) not in targets:
        lost.append("$ref")
    for keyword in dict.fromkeys(lost):
        value = node.pop(keyword)
        if keyword in HOLD_MAPS and isinstance(value, dict):
            node[keyword] = {key: item if is_schema(item) else True for key, item in value.items()}
    if "pattern" in node:
        if expression := compiled(node.pop("pattern")):
            node["pattern"] = expression.pattern
        else:
            lost.append("pattern")
    for pattern in list(node.get("patternProperties", ())):
        held = node["patternProperties"].pop(pattern)
        if expression := compiled(pattern):
            node["patternProperties"][expression.pattern] = held
        else:
            lost.append("patternProperties")
    # These two apply to what their neighbours leave over, which is no longer known.
    if {"properties", "patternProperties"} & set(lost):
        node.pop("additionalProperties", None)
    if "prefixItems" in lost:
        node.pop("items", None)
    return bool(lost)


def _cut_loops(nodes: list[JsonObject], targets: dict[int, Any]) -> set[int]:
    """Remove each reference that leads back to itself without entering the value."""
    cut = set()
    for node in nodes:
        queue, seen = [targets.get(id(node))], set()
        for other in queue:
            if isinstance(other, dict) and id(other) not in seen:
                seen.add(id(other))
                queue += [item for keys, item in subschemas(other) if keys[0] in _IN_PLACE]
                queue.append(targets.get(id(other)))
        if id(node) in seen:
            del node["$ref"], targets[id(node)]
            cut.add(id(node))
    return cut


def _inner(node: JsonObject, targets: dict[int, Any]) -> Iterator[Any]:
    yield from (item for keys, item in subschemas(node) if keys[0] not in TABLES)
    yield targets.get(id(node))


def _any(nodes: Iterable[Any], damaged: set[int]) -> bool:
    return not damaged.isdisjoint(map(id, nodes))


def _loosen(node: JsonObject, damaged: set[int]) -> None:
    """A pruned subschema admits too much; under these keywords that would refuse too much."""
    if _any(node.get("oneOf", ()), damaged):
        node.setdefault("allOf", []).append({"anyOf": node.pop("oneOf")})
    for keyword, affected in (("not", "not"), ("if", "if"), ("contains", "maxContains")):
        if id(node.get(keyword)) in damaged:
            node.pop(affected, None)
    node.pop("unevaluatedProperties", None)
    node.pop("unevaluatedItems", None)
