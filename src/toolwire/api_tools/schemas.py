"""Gives one tool's schema the definitions that it needs, out of those that an API's tools share."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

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
