"""Rewrite a document's schemas as the plain JSON Schema that describes a tool's arguments.

Shapes will not do here: they have lost the bounds, patterns and defaults that guide a model. So
this reads the document again. It keeps the standard keywords, and on the way it:

- merges `allOf`, so that a `readOnly` property goes whichever part declares or requires it;
- writes OpenAPI 3.0's `nullable` and boolean `exclusiveMinimum` as JSON Schema does;
- turns `oneOf` into `anyOf`, since real documents' alternatives often overlap;
- moves whatever has a `$ref` to `definitions`, which ends recursion and lets tools share them.

Conditions such as `not` and `if` are left to the server.
"""

from collections import deque
from collections.abc import Collection, Sequence
from typing import Any

from toolwire.api_tools import REFERENCE
from toolwire.runtime.jsonio import JsonObject, is_non_finite
from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.modelling.schemas import keywords
from toolwire_codegen.modelling.schemas.keywords import all_of, alternatives
from toolwire_codegen.reading.document import Node, Place

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
# The keywords that are copied, with the types that their values must have.
_COPIED: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("description", "format", "pattern"), (str,)),
    **dict.fromkeys(_NUMBERS, (int, float)),
    **dict.fromkeys(_COUNTS, (int,)),
    "uniqueItems": (bool,),
    "default": (str, int, float, bool, list, dict),
}
_ANNOTATIONS = ("description", "default")
# Schemas nested deeper become definitions, since Python limits the nesting of a literal.
_MAX_DEPTH = 16


class ToolSchemas:
    """Converts schemas, and collects the definitions that they refer to."""

    def __init__(self, root: Node) -> None:
        self.definitions: dict[str, JsonObject] = {}
        self._names: dict[tuple[Place, ...], str] = {}
        self._taken: set[str] = set()
        self._pending: deque[tuple[str, Sequence[Node]]] = deque()
        self._subtypes = keywords.children(keywords.components(root))

    def convert(self, node: Node, without: Collection[str] = ()) -> JsonObject:
        """The schema for `node`, less the properties named in `without`."""
        converted = self._merged([node], 0, without) if without else self._schema([node], 0)
        while self._pending:
            name, nodes = self._pending.popleft()
            self.definitions[name] = self._merged(nodes, 0)
        return converted

    def _schema(self, nodes: Sequence[Node], depth: int) -> JsonObject:
        """The schema that all of `nodes` describe: written in place, or as a reference."""
        parts = _parts(nodes)
        links = [part for part in parts if part.text("$ref")]
        if not links and depth <= _MAX_DEPTH:
            return self._merged(nodes, depth)
        target = links[-1].target() if links else nodes[0]
        inside = {part.place for part in all_of(target, set())}
        outside = [part for part in parts if part.place not in inside]
        if not links or any(map(_constrains, outside)):
            return self._reference(nodes, target)
        variants = [self._reference([one], one) for one in self._subtypes.get(target.place, [])]
        variants = variants or [self._reference([target], target)]
        variants += [{"type": "null"}] if any(map(keywords.admits_null, outside)) else []
        notes = {key: value for key, value in _copied(outside).items() if key in _ANNOTATIONS}
        return notes | ({"anyOf": variants} if len(variants) > 1 else variants[0])

    def _reference(self, nodes: Sequence[Node], named_after: Node) -> JsonObject:
        identity = tuple(node.place for node in nodes)
        if identity not in self._names:
            wanted = keywords.name_for(named_after.place).encode("ascii", "ignore").decode()
            self._names[identity] = identifiers.claim([wanted or "Schema"], self._taken)
            self._pending.append((self._names[identity], nodes))
        return {"$ref": REFERENCE + self._names[identity]}

    def _merged(
        self, nodes: Sequence[Node], depth: int, without: Collection[str] = ()
    ) -> JsonObject:
        parts = _parts(nodes)
        merged = _types(parts) | _copied(parts)
        merged |= self._members(parts, depth + 1, without) | self._items(parts, depth + 1)
        places = {part.place for part in parts}
        unions = []
        for part in parts:
            listed = keywords.branches(part) and alternatives(part)
            # A base schema may list its subtypes. Inside one of them, that list no longer applies.
            if listed and not any(b.text("$ref") and b.target().place in places for b in listed):
                unions.append([self._schema([branch], depth + 1) for branch in listed])
        if any(map(keywords.admits_null, parts)):
            unions = [[*variants, {"type": "null"}] for variants in unions]
        if len(unions) > 1:
            return merged | {"allOf": [{"anyOf": variants} for variants in unions]}
        return merged | ({"anyOf": unions[0]} if unions else {})

    def _members(self, parts: list[Node], depth: int, without: Collection[str]) -> JsonObject:
        declared: dict[str, list[Node]] = {}
        for part in parts:
            for key, node in part["properties"].items():
                declared.setdefault(key, []).append(node)
        hidden = {*without, *(key for key, nodes in declared.items() if _is_unwritable(nodes))}
        found: JsonObject = {}
        if declared:
            shown = {key: nodes for key, nodes in declared.items() if key not in hidden}
            found["properties"] = {key: self._schema(nodes, depth) for key, nodes in shown.items()}
        marked = {k for k, nodes in declared.items() if any(n.flag("required") for n in nodes)}
        if required := (keywords.required(parts) | marked) - hidden:
            found["required"] = sorted(required)
        for part in parts:
            extra = part["additionalProperties"]
            if isinstance(extra.value, dict):
                found["additionalProperties"] = self._schema([extra], depth)
            elif isinstance(extra.value, bool):
                found["additionalProperties"] = extra.value
            if patterns := dict(part["patternProperties"].items()):
                found["patternProperties"] = {
                    pattern: self._schema([node], depth) for pattern, node in patterns.items()
                }
        return found

    def _items(self, parts: list[Node], depth: int) -> JsonObject:
        found: JsonObject = {}
        if items := [part["items"] for part in parts if isinstance(part.get("items"), dict)]:
            found["items"] = self._schema(items, depth)
        elif any("array" in keywords.types(part) for part in parts):
            found["items"] = {}  # OpenAI refuses an array without it.
        for part in parts:
            if listed := part["prefixItems"].elements() or part["items"].elements():
                found["prefixItems"] = [self._schema([node], depth) for node in listed]
        return found


def _parts(nodes: Sequence[Node]) -> list[Node]:
    seen: set[Place] = set()
    return [part for node in nodes for part in all_of(node, seen)]


def _constrains(node: Node) -> bool:
    """Whether a schema beside a `$ref` adds more than a description, a default or null."""
    adds = keywords.has_structure(node) or alternatives(node) or keywords.required([node])
    return bool(adds or _copied([node]).keys() - _ANNOTATIONS)


def _is_unwritable(nodes: Sequence[Node]) -> bool:
    return any(part.flag("readOnly") or part.value is False for part in _parts(nodes))


def _types(parts: list[Node]) -> JsonObject:
    """`type` and `enum`, from the most specific part that has each."""
    stated = next(filter(None, map(keywords.types, reversed(parts))), [])
    kinds = [kind for kind in stated if kind in _TYPES]
    if not stated and any("properties" in part for part in parts):
        kinds = ["object"]
    values = next(filter(None, map(keywords.values, reversed(parts))), [])
    if kinds == ["string"]:  # With `type: string`, `enum: [1, true]` means "1" and "true".
        values = [str(v).lower() if isinstance(v, int | float) else v for v in values]
    if any(map(keywords.admits_null, parts)):
        kinds += ["null"] if kinds and "null" not in kinds else []
        values += [None] if values and None not in values else []
    found: JsonObject = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
    return found | ({"enum": values} if values and _is_json(values) else {})


def _copied(parts: list[Node]) -> JsonObject:
    found: JsonObject = {}
    for part in parts:
        own = {key: part.get(key) for key in _COPIED if type(part.get(key)) in _COPIED[key]}
        for bound in ("minimum", "maximum"):
            if bound in own and part.get(exclusive := f"exclusive{bound.title()}") is True:
                own[exclusive] = own.pop(bound)
        if tags := ", ".join(tag for tag, _ in part["discriminator"]["mapping"].items()):
            hint = f"`{part['discriminator'].text('propertyName')}` is one of: {tags}."
            own["description"] = f"{own.get('description', '')}\n{hint}".strip()
        found |= {key: value for key, value in own.items() if value != "" and _is_json(value)}
    return found


def _is_json(value: Any) -> bool:
    """False if `value` holds an infinity or a NaN, which YAML allows."""
    if isinstance(value, dict | list):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return not is_non_finite(value)
