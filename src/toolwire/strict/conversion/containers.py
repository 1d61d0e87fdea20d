"""Builds the strict types of objects, maps, arrays and tuples.

Strict mode has only closed objects and arrays of one item schema. So a map becomes a list of key
and value entries (or JSON in a string), and a tuple an object with a property for each position.

Throughout, `nodes` are the subschemas that always apply to the value, `conditional` are those that
apply only under a condition such as `if`, and `bare_root` marks a root with no properties.
"""

import re
from typing import Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.conversion.context import BuildContext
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
from toolwire.strict.schema.patterns import matcher
from toolwire.strict.schema.syntax import child, refusal, same

_UNDECLARED_KEYWORDS = ("additionalProperties", "unevaluatedProperties")
# Anthropic allows 64 characters in a property name. This leaves room for a suffix such as `_2`.
_MAX_RENAMED_LENGTH = 58


def record(
    context: BuildContext, nodes: Nodes, conditional: Nodes, pointer: str, *, bare_root: bool
) -> StrictType:
    """Build an object: its declared properties, and an encoding for undeclared ones if needed."""
    document = context.document
    names = _names(nodes + conditional)
    required = {name for node in nodes for name in node.get("required", ())}
    limits = constraints(nodes, CONSTRAINTS["object"])
    others = _undeclared_properties(context, nodes, conditional, pointer, names, bare_root)
    if others and not names and not bare_root:
        others.notes.constraints += limits
        return others
    strict_type = constrain(StrictType("object", pointer), limits, context.rules)
    wire_names: dict[str, str] = {}
    for name in names:
        at = child(pointer, "properties", name)
        schemas = _schemas_of(name, nodes, pointer)
        if len(nodes) == 1 and name in required and any(map(is_never, schemas)):
            raise refusal(pointer, f"{name!r} is required, but no such property is allowed.")
        wire_names[name] = name
        if not context.rules.takes_name(name):
            legal = re.sub(r"[^a-zA-Z0-9_.-]", "_", name)[:_MAX_RENAMED_LENGTH] or "_"
            wire_names[name] = unused(legal, {*names, *strict_type.fields})
            document.record(at, f"renamed the property to {wire_names[name]!r}")
        conditional_schemas = [
            n["properties"][name] for n in conditional if name in n.get("properties", ())
        ]
        slot = context.slot(schemas, at, required=name in required, conditional=conditional_schemas)
        strict_type.fields[wire_names[name]] = slot
        if slot.null_omits:
            source = document.pointer(schemas[0], at) if schemas else at
            document.record(source, "made the property required, with null for its absence")
    strict_type.notes.constraints += constraints(nodes, ["propertyNames"])
    rest = unused("additional_properties", {*names, *strict_type.fields}) if others else None
    if others and rest:
        optional = context.rules.optional_properties
        strict_type.fields[rest] = Slot(
            pointer, [others], optional=optional, null_omits=not optional
        )
        strict_type.fields[rest].notes.text.append("Any properties other than those named here.")
    if rest or any(name != sent for name, sent in wire_names.items()):
        strict_type.codec = Members(wire_names, rest)
    return strict_type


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
            if not (matches := matcher(pattern)):
                raise refusal(pointer, f"cannot tell which properties match {pattern!r}.")
            found += [schema] if matches(name) else []
        declared += found
        if not found and "additionalProperties" in node:
            undeclared.append(node["additionalProperties"])
    return declared + undeclared


def _undeclared_properties(
    context: BuildContext,
    nodes: Nodes,
    conditional: Nodes,
    pointer: str,
    names: list[str],
    bare_root: bool,
) -> StrictType | None:
    """The type that encodes an object's undeclared properties, or `None` if it takes none."""
    additional, unevaluated = (
        [node[w] for node in nodes if w in node] for w in _UNDECLARED_KEYWORDS
    )
    # Only the innermost unevaluatedProperties applies: it leaves nothing for the outer ones.
    values = additional or unevaluated[-1:]
    keys = [node["propertyNames"] for node in nodes if "propertyNames" in node]
    if names and (listed := _listed_keys(context, keys, pointer)) is not None:
        # Exclude declared names, or the model could send the same key in two places.
        if not (left := [key for key in listed if key not in names]):
            return None
        keys.append(context.document.adopt({"enum": left}, pointer))
    kinds: list[tuple[str | None, list[Any]]] = []
    for node in nodes:
        elsewhere = [
            other["additionalProperties"]
            for other in nodes
            if "additionalProperties" in other and "patternProperties" not in other
        ]
        for pattern, schema in node.get("patternProperties", {}).items():
            kinds.append((pattern, [schema, *elsewhere]))
    if values or _expects_undeclared(nodes, conditional, bare_root):
        kinds.append((None, values))
    else:
        context.document.record(pointer, "closed the object to undeclared properties")
    kinds = [(pattern, schemas) for pattern, schemas in kinds if not any(map(is_never, schemas))]
    if not kinds:
        return None
    if context.as_text and kinds == [(None, values)] and all(map(_is_free_form, values)):
        context.document.record(pointer, "encoded free-form properties as JSON in a string")
        notes = Notes(["An object, written as JSON."], {}, constraints(nodes, ["propertyNames"]))
        return StrictType("string", pointer, codec=JsonText(objects_only=True), notes=notes)
    context.document.record(pointer, "encoded free-form properties as a list of keys and values")
    entries = Slot(pointer)
    for pattern, schemas in kinds:
        named = {"type": "string"} | ({"pattern": pattern} if pattern else {})
        fields = {"key": context.slot([context.document.adopt(named, pointer), *keys], pointer)}
        fields["value"] = context.slot(schemas, pointer)
        entries.options.append(StrictType("object", pointer, fields=fields, name="entry"))
    notes = Notes(["An object, as a list of its entries."])
    if len(kinds) > 1:
        notes.constraints += constraints(nodes, ["patternProperties"])
    return StrictType("array", pointer, items=entries, codec=Entries(), notes=notes)


def _listed_keys(context: BuildContext, keys: list[Any], pointer: str) -> list[str] | None:
    """The only keys that `propertyNames` allows, if it lists them."""
    found: list[str] = []
    for alternative in context.document.alternatives(keys, pointer):
        if (values := literals(alternative, ["string"])) is None:
            return None
        found += values.get("string", ())
    return found


def _expects_undeclared(nodes: Nodes, conditional: Nodes, bare_root: bool) -> bool:
    """Whether an object without `additionalProperties` is meant to have undeclared properties."""
    declared = {name for node in nodes for name in node.get("properties", ())}
    for node in nodes:
        if "propertyNames" in node or node.get("minProperties", 0) > len(declared):
            return True
    for node in conditional:
        if node.get("patternProperties") or any(
            node.get(w, False) is not False for w in _UNDECLARED_KEYWORDS
        ):
            return True
    if declared or any(node.get("patternProperties") for node in nodes):
        return False
    # Empty properties at the root are how a tool says that it takes no arguments.
    return not (bare_root and any("properties" in node for node in nodes))


def _is_free_form(node: Any) -> bool:
    return node is True or (isinstance(node, dict) and RESTRICTING.isdisjoint(node))


def arrays(
    context: BuildContext, nodes: Nodes, conditional: Nodes, pointer: str
) -> list[StrictType]:
    """Build an array type or, for a tuple, one object type for each length that it may have."""
    limits = dict(constraints(nodes, ("minItems", "maxItems")))
    others = constraints(nodes, CONSTRAINTS["array"][2:])
    length = max((len(node.get("prefixItems", ())) for node in nodes), default=0)
    *positions, rest = [_schemas_at(index, nodes) for index in range(length + 1)]
    if not rest and not conditional and not any("contains" in node for node in nodes):
        rest = [node["unevaluatedItems"] for node in nodes if "unevaluatedItems" in node][-1:]
    conditional_schemas = [
        schema
        for node in conditional + nodes
        for schema in (node.get("contains"), *(_item_schemas(node) if node in conditional else ()))
    ]
    if length and any(map(is_never, rest)):
        limits["maxItems"] = min(limits.get("maxItems", length), length)
    has_rest = limits.get("maxItems", length + 1) > length
    used = [*positions, rest] if has_rest or not length else positions
    if length:
        context.document.record(pointer, "rewrote the tuple, since prefixItems is not supported")
    if all(same(schemas, used[0]) for schemas in used):
        items = context.slot(used[0], pointer, conditional=conditional_schemas)
        strict_type = StrictType("array", pointer, items=items)
        return [constrain(strict_type, [*limits.items(), *others], context.rules)]
    slots = [context.slot(schemas, pointer, conditional=conditional_schemas) for schemas in used]
    strict_types = []
    shortest = min(int(limits.get("minItems", 0)), length)
    for size in range(min(int(limits.get("maxItems", length)), length), shortest - 1, -1):
        context.document.spend(pointer, size)
        fields = {position(index): slots[index] for index in range(size)}
        if continues := has_rest and size == length:
            left = [(word, bound - length) for word, bound in limits.items() if bound > length]
            tail = constrain(StrictType("array", pointer, items=slots[-1]), left, context.rules)
            fields[REST_KEY] = Slot(pointer, [tail])
        notes = Notes(["An array, with a property for each position."], {}, list(others))
        codec = Positions(size, continues)
        strict_types.append(StrictType("object", pointer, fields=fields, codec=codec, notes=notes))
    return strict_types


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
