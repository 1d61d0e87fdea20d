"""Builds the graph of strict types for a schema.

Goal: describe every value of the schema with only the types that the dialect can enforce.

Plan: start with a slot for the root. To fill a slot, expand its subschemas into alternatives and
build strict types for each JSON type that they allow. Objects and arrays queue new slots for their
contents. Strict types are cached by the subschemas they come from, so a recursive schema becomes a
cycle instead of an endless expansion. Last, remove whatever no value can satisfy.
"""

from collections.abc import Sequence
from typing import Any

from toolwire.strict.conversion import containers
from toolwire.strict.conversion.context import BuildContext
from toolwire.strict.conversion.encodings import NULL_KEY, ExplicitNull, JsonText
from toolwire.strict.conversion.graph import Notes, Slot, StrictType, graph, wrapper
from toolwire.strict.conversion.keywords import (
    CONSTRAINTS,
    RELEVANT,
    annotate,
    constrain,
    constraints,
    declared_types,
    implied_types,
    literals,
)
from toolwire.strict.conversion.source import Document, Nodes, identities
from toolwire.strict.rules import Rules
from toolwire.strict.schema.syntax import refusal

_ALL_JSON_TYPES = ["string", "number", "boolean", "null", "array", "object"]


class Builder:
    """Fills queued slots until the graph is complete."""

    def __init__(
        self, document: Document, rules: Rules, *, as_text: bool, defaults_apply: bool
    ) -> None:
        self.document = document
        self.rules = rules
        self._context = BuildContext(document, rules, as_text)
        self._defaults_apply = defaults_apply
        self._built: dict[object, list[StrictType]] = {}
        self._root = self._context.slot([document.root], "")

    def build(self) -> Slot:
        """Build the graph and return its root slot, whose only option is an object."""
        while self._context.pending:
            self._fill(*self._context.pending.popleft())
        root = self._root
        _prune(root, self.document, self.rules)
        if len(root.options) > 1 or root.options[0].type != "object":
            self.document.record("", "put the root under 'value', since it must be one object")
            return Slot("", [wrapper("value", root)])
        return root

    def _fill(self, slot: Slot, nodes: Sequence[Any], conditional: Sequence[Any]) -> None:
        alternatives = self.document.alternatives(nodes, slot.pointer)
        typed = [
            (alternative, kind)
            for alternative in alternatives
            for kind in self._json_types(alternative, slot is self._root)
        ]
        if len(alternatives) == len(nodes) == 1 and not typed:
            raise refusal(slot.pointer, "no value can satisfy it: its types or literals conflict.")
        # Annotations common to all alternatives go on the slot, so that types can be reused.
        shared = (
            set.intersection(*[set(identities(alternative)) for alternative in alternatives])
            if alternatives
            else set()
        )
        if len(typed) == 1:
            shared &= set() if slot is self._root else set(identities(nodes))
        if alternatives:
            annotate(
                slot.notes, tuple(n for n in alternatives[0] if id(n) in shared), self.document
            )
        options: list[StrictType] = []
        for alternative, kind in typed:
            unshared = tuple(node for node in alternative if id(node) not in shared)
            options += self._strict_types(kind, alternative, unshared, conditional, slot)
        slot.options = list(dict.fromkeys(options))
        slot.exclusive = any(
            "oneOf" in node for alternative in alternatives for node in alternative
        )
        if slot.null_omits:
            self._distinguish_null_from_absence(slot)

    def _json_types(self, alternative: Nodes, at_root: bool) -> list[str]:
        """The JSON types that an alternative allows; "any" means free-form JSON in a string."""
        types = declared_types(alternative)
        if (values := literals(alternative, types)) is not None:
            return list(values)
        if types is None:
            # A tool's arguments are an object, whether or not its schema says so.
            anything = (
                ["object"] if at_root else ["any"] if self._context.as_text else _ALL_JSON_TYPES
            )
            return implied_types(alternative) or anything
        return types

    def _strict_types(
        self, kind: str, alternative: Nodes, unshared: Nodes, inherited: Sequence[Any], slot: Slot
    ) -> list[StrictType]:
        """The strict types for one JSON type of one alternative, cached."""
        keywords = RELEVANT.get(kind) or frozenset().union(*RELEVANT.values())
        nodes = tuple(node for node in alternative if not keywords.isdisjoint(node))
        conditional = self.document.conditional(alternative, inherited) if nodes else ()
        notes = Notes()
        annotate(notes, unshared, self.document)
        bare_root = slot is self._root and not any(node.get("properties") for node in nodes)
        key = kind, identities(nodes), identities(conditional), repr(notes), bare_root
        if key not in self._built:
            pointer = self.document.pointer(nodes[0]) if nodes else slot.pointer
            self._built[key] = self._create(kind, nodes, conditional, pointer, bare_root)
            for strict_type in self._built[key]:
                annotate(strict_type.notes, unshared, self.document)
                strict_type.name = pointer.rpartition("/")[2] if nodes else f"any_{kind}"
        return self._built[key]

    def _create(
        self, kind: str, nodes: Nodes, conditional: Nodes, pointer: str, bare_root: bool
    ) -> list[StrictType]:
        if kind == "any":
            self.document.record(pointer, "encoded a free-form value as JSON in a string")
            keywords = dict.fromkeys(
                keyword for keywords in CONSTRAINTS.values() for keyword in keywords
            )
            notes = Notes(["Any value, written as JSON."], constraints=constraints(nodes, keywords))
            return [StrictType("string", pointer, codec=JsonText(), notes=notes)]
        values = (literals(nodes, [kind]) or {}).get(kind)
        if kind not in ("object", "array"):
            strict_type = StrictType(kind, pointer, enum=None if kind == "null" else values)
            return [constrain(strict_type, constraints(nodes, CONSTRAINTS[kind]), self.rules)]
        if values:
            self.document.record(pointer, f"encoded each {kind} literal as JSON in a string")
            codec = JsonText(literals=tuple(values))
            texts = list(dict.fromkeys(map(codec.encode, values)))
            return [StrictType("string", pointer, enum=texts, codec=codec)]
        if kind == "array":
            return containers.arrays(self._context, nodes, conditional, pointer)
        return [containers.record(self._context, nodes, conditional, pointer, bare_root=bare_root)]

    def _distinguish_null_from_absence(self, slot: Slot) -> None:
        """Where null on the wire means "absent", encode a real null as a marker object."""
        nulls = [strict_type for strict_type in slot.options if strict_type.type == "null"]
        slot.options = [strict_type for strict_type in slot.options if strict_type.type != "null"]
        if not nulls:
            return
        default = slot.notes.annotations.get("default", ...)
        if self._defaults_apply and default is None and slot.options:
            slot.null_is_default = True
            return
        self.document.record(slot.pointer, f'encoded null as {{"{NULL_KEY}": true}}')
        description = [
            *nulls[0].notes.text,
            "Sends null itself. A bare null leaves the property out.",
        ]
        if (key := tuple(description)) not in self._built:
            fields = {
                NULL_KEY: Slot(slot.pointer, [StrictType("boolean", slot.pointer, enum=[True])])
            }
            marker = StrictType("object", slot.pointer, fields=fields, codec=ExplicitNull())
            marker.notes.text, marker.name = description, NULL_KEY
            self._built[key] = [marker]
        slot.options += self._built[key]


def _prune(root: Slot, document: Document, rules: Rules) -> None:
    """Remove what no value can satisfy, such as branches that contradict their parent."""
    slots, strict_types = graph(root)
    causes: dict[Slot, str] = {}
    changed = True
    while changed:
        changed = False
        for slot in reversed(slots):
            for strict_type in list(slot.options):
                if blocker := _unsatisfiable_slot(strict_type):
                    slot.options.remove(strict_type)
                    causes[slot] = causes.get(blocker, blocker.pointer)
                    changed = True
    if not root.options:
        raise refusal(causes.get(root, ""), "it is required, but no value can satisfy it.")
    for strict_type in strict_types:
        for key, slot in list(strict_type.fields.items()):
            if not slot.options:
                document.record(slot.pointer, "dropped the property, which no value can satisfy")
                del strict_type.fields[key]
        if strict_type.items and not strict_type.items.options:
            strict_type.items.options = [StrictType("null", strict_type.pointer)]
            strict_type.keywords.pop("maxItems", None)
            constrain(strict_type, [("maxItems", 0)], rules)


def _unsatisfiable_slot(strict_type: StrictType) -> Slot | None:
    """A slot that must hold a value but has no options, which makes the type impossible."""
    if strict_type.items:
        return (
            strict_type.items
            if not strict_type.items.options and strict_type.keywords.get("minItems")
            else None
        )
    return next((s for s in strict_type.fields.values() if s.required and not s.options), None)
