"""Merges the types, literals, constraints and annotations of subschemas for the same value."""

from collections.abc import Iterable
from typing import Any

from toolwire.strict.conversion.graph import Notes, StrictType
from toolwire.strict.conversion.source import CONDITIONS, Document, Nodes
from toolwire.strict.rules import Rules
from toolwire.strict.schema.syntax import TABLES, UNIONS, is_listed, is_of_type, types_of

_NUMBER = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "format")
CONSTRAINTS = {
    "string": (
        *("minLength", "maxLength", "pattern", "format"),
        *("contentEncoding", "contentMediaType", "contentSchema"),
    ),
    "number": _NUMBER,
    "integer": _NUMBER,
    "boolean": (),
    "null": (),
    "array": ("minItems", "maxItems", "uniqueItems", "contains", "minContains", "maxContains"),
    "object": ("minProperties", "maxProperties", "dependentRequired", "dependentSchemas"),
}
STRUCTURE = {
    "array": ("items", "prefixItems", "unevaluatedItems"),
    "object": (
        *("properties", "required", "additionalProperties", "patternProperties"),
        *("propertyNames", "unevaluatedProperties"),
    ),
}
# For each JSON type, the keywords that affect its values.
RELEVANT = {
    kind: frozenset({*words, *STRUCTURE.get(kind, ()), "enum", "const"})
    for kind, words in CONSTRAINTS.items()
}
# Every keyword that can make a value invalid.
RESTRICTING = frozenset({"type", "$ref", "allOf", *UNIONS, *CONDITIONS}).union(*RELEVANT.values())

_KEPT_ANNOTATIONS = ("title", "default", "examples", "example", "deprecated", "readOnly")
_KNOWN = RESTRICTING | {"description", *_KEPT_ANNOTATIONS, *TABLES}


def declared_types(nodes: Nodes) -> list[str] | None:
    """The types that every subschema allows, or `None` if none of them names any."""
    listed = [types_of(node) for node in nodes if "type" in node]
    if not listed:
        return None
    types = [
        kind
        for kind in dict.fromkeys(kind for names in listed for kind in names)
        if all(kind in names or (kind == "integer" and "number" in names) for names in listed)
    ]
    return [kind for kind in types if kind != "integer" or "number" not in types]


def implied_types(nodes: Nodes) -> list[str]:
    """The types whose structure the subschemas describe, as `properties` does an object's."""
    return [
        kind
        for kind, words in STRUCTURE.items()
        if any(word in node for node in nodes for word in words)
    ]


def literals(nodes: Nodes, types: list[str] | None) -> dict[str, list[Any]] | None:
    """The values that every `enum` and `const` allows, by type; `None` if there is neither."""
    lists = [node["enum"] for node in nodes if "enum" in node]
    lists += [[node["const"]] for node in nodes if "const" in node]
    if not lists:
        return None
    kinds = ["string", "integer", "number", "boolean", "null", "array", "object"]
    found: dict[str, dict[str, Any]] = {}
    for value in lists[0]:
        kind = next((k for k in (kinds if types is None else types) if is_of_type(value, k)), None)
        if kind and all(is_listed(value, others) for others in lists[1:]):
            found.setdefault(kind, {})[repr(value)] = value
    return {kind: list(values.values()) for kind, values in found.items()}


def constraints(nodes: Nodes, keywords: Iterable[str]) -> list[tuple[str, Any]]:
    """The subschemas' values for `keywords`, keeping only the tightest of several bounds."""
    found: list[tuple[str, Any]] = []
    for keyword in keywords:
        values = [node[keyword] for node in nodes if keyword in node]
        if values and (side := keyword.removeprefix("exclusive").lower()[:3]) in ("min", "max"):
            values = [max(values) if side == "min" else min(values)]
        found += [(keyword, v) for i, v in enumerate(values) if v not in values[:i]]
    return [pair for pair in found if pair != ("uniqueItems", False)]


def constrain(
    strict_type: StrictType, found: Iterable[tuple[str, Any]], rules: Rules
) -> StrictType:
    """Add constraints: as keywords if the dialect enforces them, otherwise to the description."""
    for keyword, value in found:
        if keyword not in strict_type.keywords and rules.accepts(keyword, value):
            strict_type.keywords[keyword] = value
        else:
            strict_type.notes.constraints.append((keyword, value))
    return strict_type


def annotate(notes: Notes, nodes: Nodes, document: Document) -> None:
    """Add descriptions and annotations to `notes`, and conditions, which no dialect enforces."""
    notes.text[:0] = [node["description"] for node in nodes if "description" in node]
    for node in nodes:
        for keyword, value in node.items():
            if keyword in _KEPT_ANNOTATIONS:
                notes.annotations.setdefault(keyword, value)
            elif document.is_condition(node, keyword):
                notes.constraints.append((keyword, value))
            elif keyword not in _KNOWN:
                document.record(document.pointer(node), f"dropped {keyword}, which limits no value")
