"""Makes a possibly invalid schema usable for validation.

Goal: apply as much of the schema as possible, and never reject a value its author meant to allow.

Plan: link each reference to its target. Remove malformed keywords, unresolvable references and
reference loops. Mark the subschemas that lost something, and all that contain them, as damaged. A
damaged subschema accepts too much, which under `not` or `oneOf` would reject too much, so relax
such keywords too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import frozen

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.drafts import normalise, reachable
from toolwire.strict.schema.patterns import portable
from toolwire.strict.schema.references import resolver
from toolwire.strict.schema.syntax import (
    HOLD_MAPS,
    UNIONS,
    VALIDATING,
    is_schema,
    malformed,
    subschemas,
)

_APPLY_TO_SAME_VALUE = frozenset(
    {*UNIONS, "allOf", "not", "if", "then", "else", "dependentSchemas"}
)
_KEPT = (VALIDATING | {"$ref"}) - {"format", "contentSchema", "additionalItems", "dependencies"}


@frozen
class Salvaged:
    """A valid draft 2020-12 schema, as a graph in which each `$ref` holds its target itself.

    Attributes:
        longest_chain: The most subschemas that apply to one value, each inside the one before.
    """

    root: Any
    longest_chain: int


def salvage(root: Any) -> Salvaged:
    """Keep what can be applied of `root`, which is modified and reused."""
    normalise(root)
    nodes = list({id(node): node for _, node in reachable(root)}.values())
    resolve = resolver(root)
    targets = {
        id(node): found[1]
        for node in nodes
        if isinstance(node.get("$ref"), str) and (found := resolve(node["$ref"]))
    }
    damaged = {id(node) for node in nodes if _prune(node, targets)}
    cut, longest_chain = _cut_loops(nodes)
    damaged = _with_containers(damaged | cut, nodes)
    for node in nodes:
        if id(node) in damaged:
            _loosen(node, damaged)
    return Salvaged(root, longest_chain)


def children(node: JsonObject, *, same_value: bool = False) -> Iterator[JsonObject]:
    """The objects directly in a salvaged subschema, or only those that apply to the same value."""
    if "$ref" in node:  # First, so that `_cut_loops` can remove it in mid-iteration.
        yield node["$ref"]
    for keys, item in subschemas(node):
        if isinstance(item, dict) and (not same_value or keys[0] in _APPLY_TO_SAME_VALUE):
            yield item


def _prune(node: JsonObject, targets: dict[int, Any]) -> bool:
    """Remove the keywords that cannot be applied. Returns whether any constraint was lost."""
    lost = [keyword for keyword in malformed(node) if keyword in _KEPT]
    lost += {"$dynamicRef", "$recursiveRef"} & node.keys()
    if id(node) in targets:
        target = targets[id(node)]
        node["$ref"] = target if isinstance(target, dict) else {"allOf": [target]}
    elif "$ref" in node:
        lost.append("$ref")
    for keyword in dict.fromkeys(lost):
        value = node.pop(keyword)
        if keyword in HOLD_MAPS and isinstance(value, dict):
            node[keyword] = {key: item if is_schema(item) else True for key, item in value.items()}
    for keyword in node.keys() - _KEPT:
        del node[keyword]
    if "pattern" in node and portable(node["pattern"]) is None:
        del node["pattern"]
        lost.append("pattern")
    for pattern in list(node.get("patternProperties", ())):
        if portable(pattern) is None:
            del node["patternProperties"][pattern]
            lost.append("patternProperties")
    # additionalProperties and items cover what sibling keywords do not, so they go with them.
    if {"properties", "patternProperties"} & set(lost):
        node.pop("additionalProperties", None)
    if "prefixItems" in lost:
        node.pop("items", None)
    return bool(lost)


def _cut_loops(nodes: list[JsonObject]) -> tuple[set[int], int]:
    """Remove references that lead back to themselves without descending into the value.

    Returns the subschemas that lost one, and the length of the longest chain that is left.
    """
    cut: set[int] = set()
    chains: dict[int, int] = {}  # 0 while a subschema is on the stack.
    for start in nodes:
        # Iterative depth-first search: a chain of references can exceed the recursion limit.
        stack = [] if id(start) in chains else [(start, children(start, same_value=True))]
        while stack:
            node, remaining = stack[-1]
            chains[id(node)] = 0
            item = next(remaining, None)
            if item is None:
                below = (chains[id(inner)] for inner in children(node, same_value=True))
                chains[id(stack.pop()[0])] = 1 + max(below, default=0)
            elif id(item) not in chains:
                stack.append((item, children(item, same_value=True)))
            elif not chains[id(item)]:
                # Unwind to the last reference that was followed, since only those make loops.
                while node.get("$ref") is not item:
                    item = stack.pop()[0]
                    del chains[id(item)]
                    node = stack[-1][0]
                del node["$ref"]
                cut.add(id(node))
    return cut, max(chains.values(), default=1)


def _with_containers(damaged: set[int], nodes: list[JsonObject]) -> set[int]:
    """`damaged`, and every subschema that contains or refers to one of them."""
    parents = defaultdict(list)
    for node in nodes if damaged else ():
        for item in children(node):
            parents[id(item)].append(id(node))
    queue = list(damaged)
    for identity in queue:
        queue += parents.pop(identity, ())
    return set(queue)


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
