"""Inspect a single JSON Schema's keywords, and choose class names for inline schemas."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import attrs

from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.reading.document import Node, Place

_STRUCTURE = ("properties", "items", "prefixItems", "enum", "const", "patternProperties")
_COMBINATORS = ("$ref", "allOf", "oneOf", "anyOf")
_HOLDERS = ("items", "additionalProperties", *_COMBINATORS)
_LONG_NAME = 56  # Class names longer than this are shortened where possible.
_POINTER_WORDS = 3  # How many final steps of a JSON pointer go into a class name.
_MAX_TITLE_WORDS = 4  # A longer `title` is prose, and is not used as a name.
_STRUCTURAL_STEPS = {"properties", "items", "allOf", "oneOf", "anyOf", "schema", "content"}
_STRUCTURAL_STEPS |= {"$defs", "application/json"}
_STRUCTURAL_STEPS |= {"components", "schemas", "definitions", "paths", "responses"}


@attrs.frozen(eq=False)
class Site:
    """A schema, with the words from which to name its class.

    The words come from the schema's location, never from what refers to it or from its index in a
    list, so that additions to the document do not change them.
    """

    node: Node
    words: tuple[str, ...]

    def child(self, node: Node, *words: str) -> Site:
        """A schema inside this one."""
        return Site(node, (*self.words, *words))

    def item(self, node: Node) -> Site:
        """The site of this array's item schema, named in the singular."""
        *first, last = self.words
        return Site(node, (*first, identifiers.singular(last)) if first else (last, "Item"))

    def candidates(self) -> list[str]:
        """Texts for its class name, best first. A long name loses its repeated or middle words."""
        first, *rest = self.words
        rest = [identifiers.pascal(word) for word in rest]
        full = [first + "".join(rest[start:]) for start in range(max(len(rest), 1))]
        terse = first + _without_repeats("".join(rest), first)
        best = next((name for name in [full[0], terse, *full] if len(name) <= _LONG_NAME), terse)
        return [best, full[0], f"{full[0]}Object"]


def _without_repeats(text: str, before: str) -> str:
    """`text` without the words that are in `before`, and with each other word once."""
    said = {identifiers.singular(word) for word in identifiers.words(before)}
    fresh = {identifiers.singular(word): word for word in identifiers.words(text)}
    return "".join(word for stem, word in fresh.items() if stem not in said) or text


def name_words(steps: Iterable[str]) -> list[str]:
    """The steps of a JSON pointer that are useful in a name: not keywords or indices."""
    return [step for step in steps if step not in _STRUCTURAL_STEPS and not step.isdecimal()]


def name_for(place: Place) -> str:
    """A class name for a referenced schema that is not in `components/schemas`."""
    stem = place[0].rpartition("/")[2].rpartition(".")[0]
    return identifiers.class_name(" ".join(name_words(place[1:])[-_POINTER_WORDS:]) or stem)


def components(root: Node) -> list[tuple[str, Node]]:
    """The component schemas by name. A bare `$ref` to another file names the schema there."""
    found: dict[Place, tuple[str, Node]] = {}
    listed = root["definitions"] if "swagger" in root else root["components"].resolved()["schemas"]
    for key, node in listed.resolved().items():
        is_elsewhere = node.text("$ref") and not node.text("$ref").startswith("#")
        if is_elsewhere and len(node.value) == 1 and _is_in_another_file(node.target()):
            node = node if node.target().place in found else node.target()
        found[node.place] = key, node
    return list(found.values())


def _is_in_another_file(node: Node) -> bool:
    return bool(node.place[0]) and not node.is_missing


def children(named: list[tuple[str, Node]]) -> dict[Place, list[Node]]:
    """Map each schema that has a discriminator but no `oneOf` or `anyOf` to its subtypes."""
    found: dict[Place, list[Node]] = {}
    for _, child in named:
        pending, seen = [child], {child.place}
        while pending:
            for member in pending.pop().listed("allOf"):
                if member.text("$ref") and (parent := member.target()).place not in seen:
                    seen.add(parent.place)
                    pending.append(parent)
                    if parent["discriminator"].text("propertyName") and not branches(parent):
                        found.setdefault(parent.place, []).append(child)
    return found


def note_untyped(node: Node, declared: Collection[str]) -> None:
    """Add a note for each property that the class can hold only untyped, in `extra`."""
    for entry in node.listed("required"):
        if (key := str(entry.value)) not in declared:
            entry.note(f"typed as Any, in `extra`: {key!r} is required and never defined")
    for key in ("additionalProperties", "patternProperties"):
        if key not in node:
            continue
        if declared and (affects_type(node[key]) or (key == "patternProperties" and node.get(key))):
            node[key].note("typed as Any, in `extra`: further keys beside declared properties")
    for key in ("then", "else"):
        if key in node and any(name not in declared for name, _ in node[key]["properties"].items()):
            node[key].note("typed as Any, in `extra`: properties that depend on a condition")


def types(node: Node) -> list[str]:
    """The types that a schema states."""
    stated = node.get("type")
    if not isinstance(stated, list):
        return [] if stated is None else [str(stated).strip().lower()]
    return ["null" if kind is None else str(kind).strip().lower() for kind in stated]


def is_null(node: Node) -> bool:
    """Whether null is the only value that a schema allows."""
    only_nullable = node.flag("nullable") and not affects_type(node)
    return types(node) == ["null"] or values(node) == [None] or only_nullable


def admits_null(node: Node) -> bool:
    """Whether a schema's own keywords allow null, in OpenAPI 3.0 or 3.1 style."""
    flagged = node.flag("nullable") or node.flag("x-nullable")
    return flagged or "null" in types(node) or None in values(node)


def is_secret(nodes: Iterable[Node]) -> bool:
    """Whether a property is `writeOnly` or a password, or holds values that are."""
    pending, seen = list(nodes), set()
    while pending:
        node = pending.pop()
        if node.flag("writeOnly") or node.get("format") == "password":
            return True
        is_model = node.get("properties")  # A model hides its own secrets.
        if node.has_any(_HOLDERS) and not is_model and node.place not in seen:
            seen.add(node.place)
            pending += [node.target()] if node.text("$ref") else []
            pending += [node[key] for key in ("items", "additionalProperties") if node.get(key)]
            pending += [m for key in _COMBINATORS if key in node for m in node.listed(key)]
    return False


def values(node: Node) -> list[Any]:
    """A schema's `const` or `enum` values."""
    return [node.get("const")] if "const" in node else _as_list(node.get("enum"))


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else []


def has_structure(node: Node) -> bool:
    """Whether a schema itself declares properties, items or allowed values."""
    extra = node.get("additionalProperties")
    return "const" in node or node.has_any(_STRUCTURE) or bool(extra and extra is not True)


def affects_type(node: Node) -> bool:
    """Whether a schema affects a value's type. A mere description or bound does not."""
    if node.has_any(_COMBINATORS) or types(node) or has_structure(node):
        return True
    return "$recursiveRef" in node or "$dynamicRef" in node


def alternatives(node: Node) -> list[Node]:
    """A schema's `oneOf` or `anyOf`."""
    return node.listed("oneOf") or node.listed("anyOf")


def all_of(node: Node, seen: set[Place]) -> Iterator[Node]:
    """`node` and the schemas that it includes with `$ref` or `allOf`, most specific last."""
    if node.place not in seen:
        seen.add(node.place)
        for parent in [*([node.target()] if node.text("$ref") else []), *node["allOf"].elements()]:
            yield from all_of(parent, seen)
        yield node


def branches(node: Node) -> list[Node]:
    """A schema's `oneOf` or `anyOf` variants, or none if they only add rules like `required`."""
    listed = alternatives(node)
    if not listed:
        return []
    real = [b for b in listed if affects_type(b) or is_null(b)]
    if node.get("properties") and all(_only_constrains(b, node) for b in listed):
        return []
    return real if types(node) or has_structure(node) or not real else listed


def _only_constrains(branch: Node, parent: Node) -> bool:
    if branch.has_any(_COMBINATORS) or types(branch) not in ([], ["object"]):
        return False
    return not any(affects_type(schema) for _, schema in branch["properties"].items())


def required(nodes: Sequence[Node]) -> set[str]:
    """The keys that any of `nodes` requires."""
    return {str(key) for node in nodes for key in _as_list(node.get("required"))}


def variant_word(branch: Node) -> str:
    """A word to name an inline variant: its tag, title, `$ref` or first (required) key."""
    parts = [branch, *branch.listed("allOf")]
    properties = {key: node for part in parts for key, node in part["properties"].items()}
    for key in sorted(properties, key=lambda key: key != "type"):
        listed = values(properties[key])
        if len(listed) == 1 and isinstance(listed[0], str) and identifiers.pascal(listed[0]):
            return listed[0]
    if 0 < len(identifiers.words(branch.text("title"))) <= _MAX_TITLE_WORDS:
        return branch.text("title")
    for part in parts:
        if part.text("$ref"):
            return part.text("$ref").rpartition("/")[2]
    needed = required(parts)
    return min(properties, key=lambda key: key not in needed, default="Object")


def description(node: Node) -> str:
    """A schema's description, or else that of its only non-null subschema."""
    if not (text := node.text("description")):
        inner = node.listed("anyOf") + node.listed("oneOf") + node.listed("allOf")
        inner = [branch for branch in inner if not is_null(branch)]
        text = inner[0].text("description") if len(inner) == 1 else ""
    return f"{text}\n\nDeprecated.".strip() if node.flag("deprecated") else text
