"""Makes a possibly invalid schema usable for validation.

Goal: apply as much of the schema as possible, and never reject a value its author meant to allow.

Plan: remove malformed keywords, unresolvable references and reference loops. Mark the subschemas
that lost something, and all that contain them, as damaged. A damaged subschema accepts too much,
which under `not` or `oneOf` would reject too much, so relax such keywords too.
"""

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

_APPLY_TO_SAME_VALUE = frozenset(
    {*UNIONS, "allOf", "not", "if", "then", "else", "dependentSchemas"}
)
_IDENTIFIERS = ("$id", "$schema", "$anchor", "$dynamicAnchor")


def salvage(root: Any) -> JsonObject:
    """A valid draft 2020-12 schema with resolvable references. Modifies and reuses `root`."""
    normalise(root)
    nodes = list({id(node): node for _, node in reachable(root)}.values())
    targets = {
        id(node): found[1]
        for node in nodes
        if isinstance(node.get("$ref"), str) and (found := resolve(root, node["$ref"]))
    }
    damaged = {id(node) for node in nodes if _prune(node, targets)}
    damaged |= _cut_loops(nodes, targets)
    while more := [
        n for n in nodes if id(n) not in damaged and _any_damaged(_children(n, targets), damaged)
    ]:
        damaged.update(map(id, more))
    # Point references into a new `$defs`, since their targets may have moved or been detached.
    table = {"root": root}
    for node in nodes:
        if id(node) in damaged:
            _loosen(node, damaged)
        if id(node) in targets:
            table[name := str(id(targets[id(node)]))] = targets[id(node)]
            node["$ref"] = f"#/$defs/{name}"
    return {"$ref": "#/$defs/root", "$defs": table} if targets else {"allOf": [root]}


def _prune(node: JsonObject, targets: dict[int, Any]) -> bool:
    """Remove the keywords that cannot be applied. Returns whether any constraint was lost."""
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
    # additionalProperties and items cover what sibling keywords do not, so they go with them.
    if {"properties", "patternProperties"} & set(lost):
        node.pop("additionalProperties", None)
    if "prefixItems" in lost:
        node.pop("items", None)
    return bool(lost)


def _cut_loops(nodes: list[JsonObject], targets: dict[int, Any]) -> set[int]:
    """Remove references that lead back to themselves without descending into the value."""
    cut = set()
    for node in nodes:
        queue, seen = [targets.get(id(node))], set()
        for other in queue:
            if isinstance(other, dict) and id(other) not in seen:
                seen.add(id(other))
                queue += [
                    item for keys, item in subschemas(other) if keys[0] in _APPLY_TO_SAME_VALUE
                ]
                queue.append(targets.get(id(other)))
        if id(node) in seen:
            del node["$ref"], targets[id(node)]
            cut.add(id(node))
    return cut


def _children(node: JsonObject, targets: dict[int, Any]) -> Iterator[Any]:
    yield from (item for keys, item in subschemas(node) if keys[0] not in TABLES)
    yield targets.get(id(node))


def _any_damaged(nodes: Iterable[Any], damaged: set[int]) -> bool:
    return not damaged.isdisjoint(map(id, nodes))


def _loosen(node: JsonObject, damaged: set[int]) -> None:
    """Relax the keywords under which a damaged subschema could reject a valid value."""
    if _any_damaged(node.get("oneOf", ()), damaged):
        node.setdefault("allOf", []).append({"anyOf": node.pop("oneOf")})
    for keyword, affected in (("not", "not"), ("if", "if"), ("contains", "maxContains")):
        if id(node.get(keyword)) in damaged:
            node.pop(affected, None)
    node.pop("unevaluatedProperties", None)
    node.pop("unevaluatedItems", None)
