"""The shapes of objects, maps, arrays and tuples."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.conversion.encodings import (
    REST_KEY,
    Entries,
    JsonText,
    Members,
    Positions,
    position,
)
from toolwire.strict.conversion.graph import Notes, Slot, StrictType, unused
from toolwire.strict.conversion.keywords import (
    CONSTRAINTS,
    RESTRICTING,
    constrain,
    constraints,
    literals,
)
from toolwire.strict.conversion.source import Nodes, is_never
from toolwire.strict.schema.patterns import compiled
from toolwire.strict.schema.syntax import child, refusal, same

if TYPE_CHECKING:
    from toolwire.strict.conversion.build import Builder

_OTHERS = ("additionalProperties", "unevaluatedProperties")


def record(
    builder: Builder, nodes: Nodes, conditional: Nodes, pointer: str, *, bare_root: bool
) -> StrictType:
    """An object: its declared properties, and an encoding for any others that it invites."""
    document = builder.document
    names = _names(nodes + conditional)
    required = {name for node in nodes for name in node.get("required", ())}
    limits = constraints(nodes, CONSTRAINTS["object"])
    others = _others(builder, nodes, conditional, pointer, names, bare_root)
    if others and not names and not bare_root:
        others.notes.constraints += limits
        return others
    shape = constrain(StrictType("object", pointer), limits, builder.rules)
    wire: dict[str, str] = {}
    for name in names:
        at = child(pointer, "properties", name)
        schemas = _schemas_of(name, nodes, pointer)
        if len(nodes) == 1 and name in required and any(map(is_never, schemas)):
            raise refusal(pointer, f"{name!r} is required, but no such property is allowed.")
        wire[name] = name
        if not builder.rules.takes_name(name):
            legal = re.sub(r"[^a-zA-Z0-9_.-]", "_", name)[:58] or "_"
            wire[name] = unused(legal, {*names, *shape.fields})
            document.record(at, f"renamed the property to {wire[name]!r}")
        sometimes = [n["properties"][name] for n in conditional if name in n.get("properties", ())]
        slot = builder.slot(schemas, at, required=name in required, conditional=sometimes)
        shape.fields[wire[name]] = slot
        if slot.null_omits:
            document.record(slot.pointer, "made the property required, with null for its absence")
    shape.notes.constraints += constraints(nodes, ["propertyNames"])
    rest = unused("additional_properties", {*names, *shape.fields}) if others else None
    if others and rest:
        optional = builder.rules.optional_properties
        shape.fields[rest] = Slot(pointer, [others], optional=optional, null_omits=not optional)
        shape.fields[rest].notes.text.append("Any properties other than those named here.")
    if rest or any(name != sent for name, sent in wire.items()):
        shape.codec = Members(wire, rest)
    return shape


def _names(nodes: Nodes) -> list[str]:
    names = [name for node in nodes for name in node.get("properties", ())]
    for node in nodes:
        names += node.get("required", ())
        for name, needed in node.get("dependentRequired", {}).items():
            names += [name, *needed]
        names += node.get("dependentSchemas", ())
    return list(dict.fromkeys(names))


def _schemas_of(name: str, nodes: Nodes, pointer: str) -> list[Any]:
    """Every subschema that applies to the property called `name`."""
    declared, undeclared = [], []
    for node in nodes:
        found = [node["properties"][name]] if name in node.get("properties", ()) else []
        for pattern, schema in node.get("patternProperties", {}).items():
            if not (expression := compiled(pattern)):
                raise refusal(pointer, f"cannot tell which properties match {pattern!r}.")
            found += [schema] if expression.search(name) else []
        declared += found
        if not found and "additionalProperties" in node:
            undeclared.append(node["additionalProperties"])
    return declared + undeclared


def _others(
    builder: Builder,
    nodes: Nodes,
    conditional: Nodes,
    pointer: str,
    names: list[str],
    bare_root: bool,
) -> StrictType | None:
    """The map of an object's undeclared properties, if it invites any."""
    additional, unevaluated = ([node[w] for node in nodes if w in node] for w in _OTHERS)
    # What an inner unevaluatedProperties admits counts as evaluated for an outer one.
    values = additional or unevaluated[-1:]
    keys = [node["propertyNames"] for node in nodes if "propertyNames" in node]
    if names and (listed := _listed_keys(builder, keys, pointer)) is not None:
        # A key that has a property of its own must not be on offer twice.
        if not (left := [key for key in listed if key not in names]):
            return None
        keys.append(builder.document.adopt({"enum": left}, pointer))
    kinds: list[tuple[str | None, list[Any]]] = []
    for node in nodes:
        elsewhere = [
            other["additionalProperties"]
            for other in nodes
            if "additionalProperties" in other and "patternProperties" not in other
        ]
        for pattern, schema in node.get("patternProperties", {}).items():
            kinds.append((pattern, [schema, *elsewhere]))
    if values or _invites_others(nodes, conditional, bare_root):
        kinds.append((None, values))
    else:
        builder.document.record(pointer, "closed the object to undeclared properties")
    kinds = [(pattern, schemas) for pattern, schemas in kinds if not any(map(is_never, schemas))]
    if not kinds:
        return None
    if builder.as_text and kinds == [(None, values)] and all(map(_is_free, values)):
        builder.document.record(pointer, "encoded free-form properties as JSON in a string")
        notes = Notes(["An object, written as JSON."], {}, constraints(nodes, ["propertyNames"]))
        return StrictType("string", pointer, codec=JsonText(objects_only=True), notes=notes)
    builder.document.record(pointer, "encoded free-form properties as a list of keys and values")
    entries = Slot(pointer)
    for pattern, schemas in kinds:
        named = {"type": "string"} | ({"pattern": pattern} if pattern else {})
        fields = {"key": builder.slot([builder.document.adopt(named, pointer), *keys], pointer)}
        fields["value"] = builder.slot(schemas, pointer)
        entries.options.append(StrictType("object", pointer, fields=fields, name="entry"))
    notes = Notes(["An object, as a list of its entries."])
    if len(kinds) > 1:
        notes.constraints += constraints(nodes, ["patternProperties"])
    return StrictType("array", pointer, items=entries, codec=Entries(), notes=notes)


def _listed_keys(builder: Builder, keys: list[Any], pointer: str) -> list[str] | None:
    """The only keys that `propertyNames` allows, if it lists them."""
    found: list[str] = []
    for way in builder.document.alternatives(keys, pointer):
        if (values := literals(way, ["string"])) is None:
            return None
        found += values.get("string", ())
    return found


def _invites_others(nodes: Nodes, conditional: Nodes, bare_root: bool) -> bool:
    """Whether an object that is silent on undeclared properties is meant to have them."""
    declared = {name for node in nodes for name in node.get("properties", ())}
    for node in nodes:
        if "propertyNames" in node or node.get("minProperties", 0) > len(declared):
            return True
    for node in conditional:
        if node.get("patternProperties") or any(node.get(w, False) is not False for w in _OTHERS):
            return True
    if declared or any(node.get("patternProperties") for node in nodes):
        return False
    # Empty properties at the root are how a tool says that it takes no arguments.
    return not (bare_root and any("properties" in node for node in nodes))


def _is_free(node: Any) -> bool:
    return node is True or (isinstance(node, dict) and RESTRICTING.isdisjoint(node))


def arrays(builder: Builder, nodes: Nodes, conditional: Nodes, pointer: str) -> list[StrictType]:
    """An array; or a tuple, as one object for each length that it may have."""
    limits = dict(constraints(nodes, ("minItems", "maxItems")))
    others = constraints(nodes, CONSTRAINTS["array"][2:])
    length = max((len(node.get("prefixItems", ())) for node in nodes), default=0)
    *positions, rest = [_schemas_at(index, nodes) for index in range(length + 1)]
    if not rest and not conditional and not any("contains" in node for node in nodes):
        rest = [node["unevaluatedItems"] for node in nodes if "unevaluatedItems" in node][-1:]
    sometimes = [
        schema
        for node in conditional + nodes
        for schema in (node.get("contains"), *(_item_schemas(node) if node in conditional else ()))
    ]
    if length and any(map(is_never, rest)):
        limits["maxItems"] = min(limits.get("maxItems", length), length)
    has_rest = limits.get("maxItems", length + 1) > length
    used = [*positions, rest] if has_rest or not length else positions
    if length:
        builder.document.record(pointer, "rewrote the tuple, since prefixItems is not supported")
    if all(same(schemas, used[0]) for schemas in used):
        items = builder.slot(used[0], pointer, conditional=sometimes)
        shape = StrictType("array", pointer, items=items)
        return [constrain(shape, [*limits.items(), *others], builder.rules)]
    slots = [builder.slot(schemas, pointer, conditional=sometimes) for schemas in used]
    shapes = []
    shortest = min(int(limits.get("minItems", 0)), length)
    for size in range(min(int(limits.get("maxItems", length)), length), shortest - 1, -1):
        builder.document.spend(pointer, size)
        fields = {position(index): slots[index] for index in range(size)}
        if continues := has_rest and size == length:
            left = [(word, bound - length) for word, bound in limits.items() if bound > length]
            tail = constrain(StrictType("array", pointer, items=slots[-1]), left, builder.rules)
            fields[REST_KEY] = Slot(pointer, [tail])
        notes = Notes(["An array, with a property for each position."], {}, list(others))
        codec = Positions(size, continues)
        shapes.append(StrictType("object", pointer, fields=fields, codec=codec, notes=notes))
    return shapes


def _schemas_at(index: int, nodes: Nodes) -> list[Any]:
    found = []
    for node in nodes:
        if index < len(node.get("prefixItems", ())):
            found.append(node["prefixItems"][index])
        elif "items" in node:
            found.append(node["items"])
    return found


def _item_schemas(node: JsonObject) -> list[Any]:
    return [node.get("items"), *node.get("prefixItems", ())]
