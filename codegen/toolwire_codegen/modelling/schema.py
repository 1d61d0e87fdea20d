"""Questions about one JSON Schema as it is written, and what to call it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import attrs

from toolwire_codegen.modelling import names
from toolwire_codegen.reading.document import Node, Place

_STRUCTURE = ("properties", "items", "prefixItems", "enum", "const", "patternProperties")
_COMBINATORS = ("$ref", "allOf", "oneOf", "anyOf")
_LONG_NAME = 56
_UNSPOKEN = {"properties", "items", "allOf", "oneOf", "anyOf", "schema", "content", "$defs"}
_UNSPOKEN |= {"components", "schemas", "definitions", "paths", "responses", "application/json"}


@attrs.frozen(eq=False)
class Site:
    """A schema, with the words that would name a class made from it.

    The words come from where the schema stands, never from who refers to it or from its position
    in a list, so that adding to a document leaves them alone.
    """

    node: Node
    words: tuple[str, ...]

    def child(self, node: Node, *words: str) -> Site:
        """A schema inside this one."""
        return Site(node, (*self.words, *words))

    def item(self, node: Node) -> Site:
        """The schema of this one's items."""
        *first, last = self.words
        return Site(node, (*first, names.singular(last)) if first else (last, "Item"))

    def wishes(self) -> list[str]:
        """Names for its class, best first. A long one loses repeated words, or its middle."""
        first, *rest = self.words
        rest = [names.pascal(word) for word in rest]
        full = [first + "".join(rest[start:]) for start in range(max(len(rest), 1))]
        terse = first + _unsaid("".join(rest), first)
        best = next((name for name in [full[0], terse, *full] if len(name) <= _LONG_NAME), terse)
        return [names.class_name(name) for name in (best, full[0], f"{full[0]}Object")]


def _unsaid(text: str, before: str) -> str:
    """`text` without the words that `before`, or `text` itself, has had already."""
    said = {names.singular(word) for word in names.words(before)}
    fresh = {names.singular(word): word for word in names.words(text)}
    return "".join(word for stem, word in fresh.items() if stem not in said) or text


def spoken(steps: Iterable[str]) -> list[str]:
    """Those steps of a pointer that a person would put in a name."""
    return [step for step in steps if step not in _UNSPOKEN and not step.isdecimal()]


def name_for(place: Place) -> str:
    """A name for a schema that is referred to, and is no component."""
    stem = place[0].rpartition("/")[2].rpartition(".")[0]
    return names.class_name(" ".join(spoken(place[1:])[-3:]) or stem)


def components(root: Node) -> list[tuple[str, Node]]:
    """The named schemas. One that only points to another file lends its name to what is there."""
    found: dict[Place, tuple[str, Node]] = {}
    for key, node in root["components"].resolved()["schemas"].resolved().items():
        is_elsewhere = node.text("$ref") and not node.text("$ref").startswith("#")
        if is_elsewhere and len(node.value) == 1 and node.target().place[0]:
            node = node if node.target().place in found else node.target()
        found[node.place] = key, node
    return list(found.values())


def children(named: list[tuple[str, Node]]) -> dict[Place, list[Node]]:
    """For each schema with a discriminator and no list of variants, those that extend it."""
    found: dict[Place, list[Node]] = {}
    for _, child in named:
        pending, seen = [child], {child.place}
        while pending:
            for member in pending.pop()["allOf"].elements():
                if member.text("$ref") and (parent := member.target()).place not in seen:
                    seen.add(parent.place)
                    pending.append(parent)
                    if parent["discriminator"].text("propertyName") and not branches(parent):
                        found.setdefault(parent.place, []).append(child)
    return found


def note_untyped(node: Node, declared: Collection[str]) -> None:
    """Note what an object's schema describes that its class can hold only in `extra`."""
    for entry in node["required"].elements():
        if (key := str(entry.value)) not in declared:
            entry.note(f"typed as Any, in `extra`: {key!r} is required and never defined")
    for key in ("additionalProperties", "patternProperties"):
        if declared and (
            says_something(node[key]) or (key == "patternProperties" and node.get(key))
        ):
            node[key].note("typed as Any, in `extra`: further keys beside declared properties")
    for key in ("then", "else"):
        if any(name not in declared for name, _ in node[key]["properties"].items()):
            node[key].note("typed as Any, in `extra`: properties that depend on a condition")


def types(node: Node) -> list[str]:
    """The types that a schema states."""
    stated = node.get("type")
    listed = stated if isinstance(stated, list) else [] if stated is None else [stated]
    return ["null" if kind is None else str(kind).strip().lower() for kind in listed]


def is_null(node: Node) -> bool:
    """Whether a schema admits null alone."""
    only_nullable = node.flag("nullable") and not says_something(node)
    return types(node) == ["null"] or values(node) == [None] or only_nullable


def admits_null(node: Node) -> bool:
    """Whether a schema admits null by its own keywords, in the way of either OpenAPI version."""
    flagged = node.flag("nullable") or node.flag("x-nullable")
    return flagged or "null" in types(node) or None in values(node)


def values(node: Node) -> list[Any]:
    """The values that a schema lists."""
    return [node.get("const")] if "const" in node else [v.value for v in node["enum"].elements()]


def has_structure(node: Node) -> bool:
    """Whether a schema's own keywords say more than its type."""
    extra = node.get("additionalProperties")
    return "const" in node or any(map(node.get, _STRUCTURE)) or bool(extra and extra is not True)


def says_something(node: Node) -> bool:
    """Whether a schema bears on a value's type, unlike a description or a bound."""
    combines = any(map(node.get, _COMBINATORS)) or "$recursiveRef" in node or "$dynamicRef" in node
    return combines or has_structure(node) or bool(types(node))


def branches(node: Node) -> list[Node]:
    """A schema's alternatives, or none if they only constrain it, as with `required` alone."""
    listed = node["oneOf"].elements() or node["anyOf"].elements()
    real = [b for b in listed if says_something(b) or is_null(b)]
    if node.get("properties") and all(_only_constrains(b, node) for b in listed):
        return []
    return real if types(node) or has_structure(node) or not real else listed


def _only_constrains(branch: Node, parent: Node) -> bool:
    if any(map(branch.get, _COMBINATORS)) or types(branch) not in ([], ["object"]):
        return False
    return not any(says_something(schema) for _, schema in branch["properties"].items())


def required(nodes: Sequence[Node]) -> set[str]:
    """The keys that any of `nodes` requires."""
    return {str(key.value) for node in nodes for key in node["required"].elements()}


def variant_word(branch: Node) -> str:
    """What to call one of several inline objects: by its tag, its title or its first key."""
    parts = [branch, *branch["allOf"].elements()]
    properties = {key: node for part in parts for key, node in part["properties"].items()}
    for key in sorted(properties, key=lambda key: key != "type"):
        listed = values(properties[key])
        if len(listed) == 1 and isinstance(listed[0], str) and names.pascal(listed[0]):
            return listed[0]
    if 0 < len(names.words(branch.text("title"))) <= 4:
        return branch.text("title")
    for part in parts:
        if part.text("$ref"):
            return part.text("$ref").rpartition("/")[2]
    needed = required(parts)
    return min(properties, key=lambda key: key not in needed, default="Object")


def description(node: Node) -> str:
    """A schema's description, which a nullable one may keep on its first alternative."""
    inner = node["anyOf"].elements() + node["oneOf"].elements() + node["allOf"].elements()
    inner = [branch for branch in inner if not is_null(branch)]
    text = node.text("description") or (inner[0].text("description") if len(inner) == 1 else "")
    return f"{text}\n\nDeprecated.".strip() if node.flag("deprecated") else text
