"""Fixes what a provider refuses even without strict, without changing the schema's meaning."""

from collections.abc import Iterator
from typing import Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.checks import check
from toolwire.strict.rules import Dialect, rules_of
from toolwire.strict.schema.drafts import edit, upgrade
from toolwire.strict.schema.references import resolver
from toolwire.strict.schema.syntax import (
    ANNOTATIONS,
    TABLES,
    UNIONS,
    malformed,
    plain_copy,
    refusal,
    types_of,
    walk,
)

_ADDITIVE = frozenset({"type", "properties", "required", *ANNOTATIONS, *TABLES})
_MAX_PARTS = 50  # The most subschemas to merge into the root. Also stops reference loops.


def repair(schema: Any, dialect: Dialect) -> JsonObject:
    """An equivalent copy of `schema` that the dialect accepts in non-strict mode.

    Raises:
        SchemaError: There is no known repair, as for a union at the root.
    """
    rules = rules_of(dialect)
    root = plain_copy(schema)
    if root is True or root is None:
        root = {}
    # Only Anthropic is known to insist on valid 2020-12, but upgrading is safe for all.
    needed = check(root, dialect, strict=False) or any(malformed(n) for _, n in walk(root))
    if isinstance(root, dict) and needed:
        upgrade(root)
        edit(root, lambda node: _flatten(root) if node is root else iter(()))
        # Arguments are always an object, so saying so excludes no call.
        if "type" not in root or "object" in types_of(root):
            root["type"] = "object"
        if rules.root_needs_properties:
            root.setdefault("properties", {})
        if rules.arrays_need_items:
            for _, node in walk(root):
                if "array" in types_of(node):
                    node.setdefault("items", plain_copy(node.get("unevaluatedItems", {})))
    for violation in check(root, dialect, strict=False):
        raise refusal(violation.pointer, f"{violation.message}. {violation.remedy}.")
    return dict(root)


def _flatten(root: JsonObject) -> Iterator[str]:
    """Merge the root's `allOf`, `$ref` and one-branch unions into it, if no meaning is lost."""
    parts: list[JsonObject] = []
    queue: list[Any] = [root]
    for node in queue:
        if not isinstance(node, dict) or malformed(node) or len(parts) == _MAX_PARTS:
            return
        parts.append(part := dict(node))
        queue += part.pop("allOf", ())
        for keyword in UNIONS:
            queue += part.pop(keyword) if len(part.get(keyword, ())) == 1 else ()
        if "$ref" in part:
            found = resolver(root)(part.pop("$ref"))
            queue.append(found and plain_copy(found[1]))
    if len(parts) > 1 and (merged := _merge(parts)):
        root.clear()
        root.update(merged)
        yield "merged the root"


def _merge(parts: list[JsonObject]) -> JsonObject | None:
    merged: JsonObject = {"type": "object"}
    properties: JsonObject = {}
    for part in parts:
        for name, schema in part.get("properties", {}).items():
            clash = properties.get(name, schema) != schema
            properties[name] = {"allOf": [properties[name], schema]} if clash else schema
    for part in parts:
        # Keywords such as additionalProperties see only the properties beside them.
        others = part.keys() - _ADDITIVE
        if others and (others & merged.keys() or len(part.get("properties", ())) < len(properties)):
            return None
        if "type" in part and "object" not in types_of(part):
            return None
        merged = part | merged
    required = [name for part in parts for name in part.get("required", ())]
    return merged | {"properties": properties, "required": list(dict.fromkeys(required))}
