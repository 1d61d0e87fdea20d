"""From a schema to the graph of shapes that a dialect can enforce."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from toolwire.strict.conversion import containers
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

_ANY = ["string", "number", "boolean", "null", "array", "object"]


class Builder:
    """Builds each shape once, from a queue, which is how recursion becomes a cycle.

    Attributes:
        as_text: Free-form values travel as JSON in a string, not as a recursive shape.
    """

    def __init__(
        self, document: Document, rules: Rules, *, as_text: bool, defaults_apply: bool
    ) -> None:
        self.document = document
        self.rules = rules
        self.as_text = as_text
        self._defaults_apply = defaults_apply
        self._queue: deque[tuple[Slot, Sequence[Any], Sequence[Any]]] = deque()
        self._built: dict[object, list[StrictType]] = {}
        self._root = self.slot([document.root], "")

    def build(self) -> Slot:
        """The root, whose one option is an object."""
        while self._queue:
            self._fill(*self._queue.popleft())
        root = self._root
        _prune(root, self.document, self.rules)
        if len(root.options) > 1 or root.options[0].type != "object":
            self.document.record("", "put the root under 'value', since it must be one object")
            return Slot("", [wrapper("value", root)])
        return root

    def slot(
        self,
        nodes: Sequence[Any],
        pointer: str,
        *,
        required: bool = True,
        conditional: Sequence[Any] = (),
    ) -> Slot:
        """A slot for the values that satisfy all of `nodes`. Its options come later."""
        slot = Slot(self.document.pointer(nodes[0], pointer) if nodes else pointer)
        self.document.spend(slot.pointer)
        if not required:
            slot.optional = self.rules.optional_properties
            slot.null_omits = not slot.optional
        self._queue.append((slot, nodes, conditional))
        return slot

    def _fill(self, slot: Slot, nodes: Sequence[Any], conditional: Sequence[Any]) -> None:
        ways = self.document.alternatives(nodes, slot.pointer)
        typed = [(way, kind) for way in ways for kind in self._types(way, slot is self._root)]
        if len(ways) == len(nodes) == 1 and not typed:
            raise refusal(slot.pointer, "no value can satisfy it: its types or literals conflict.")
        # What is said of the value as a whole stays on the slot, so that shapes can be shared.
        shared = set.intersection(*[set(identities(way)) for way in ways]) if ways else set()
        if len(typed) == 1:
            shared &= set() if slot is self._root else set(identities(nodes))
        if ways:
            annotate(slot.notes, tuple(n for n in ways[0] if id(n) in shared), self.document)
        options: list[StrictType] = []
        for way, kind in typed:
            own = tuple(node for node in way if id(node) not in shared)
            options += self._shapes(kind, way, own, conditional, slot)
        slot.options = list(dict.fromkeys(options))
        slot.exclusive = any("oneOf" in node for way in ways for node in way)
        if slot.null_omits:
            self._keep_null_apart(slot)

    def _types(self, way: Nodes, at_root: bool) -> list[str]:
        types = declared_types(way)
        if (values := literals(way, types)) is not None:
            return list(values)
        if types is None:
            # A tool's arguments are an object, whether or not its schema says so.
            anything = ["object"] if at_root else ["any"] if self.as_text else _ANY
            return implied_types(way) or anything
        return types

    def _shapes(
        self, kind: str, way: Nodes, own: Nodes, inherited: Sequence[Any], slot: Slot
    ) -> list[StrictType]:
        words = RELEVANT.get(kind) or frozenset().union(*RELEVANT.values())
        nodes = tuple(node for node in way if not words.isdisjoint(node))
        conditional = self.document.conditional(way, inherited) if nodes else ()
        notes = Notes()
        annotate(notes, own, self.document)
        bare_root = slot is self._root and not any(node.get("properties") for node in nodes)
        key = kind, identities(nodes), identities(conditional), repr(notes), bare_root
        if key not in self._built:
            pointer = self.document.pointer(nodes[0]) if nodes else slot.pointer
            self._built[key] = self._new(kind, nodes, conditional, pointer, bare_root)
            for shape in self._built[key]:
                annotate(shape.notes, own, self.document)
                shape.name = pointer.rpartition("/")[2] if nodes else f"any_{kind}"
        return self._built[key]

    def _new(
        self, kind: str, nodes: Nodes, conditional: Nodes, pointer: str, bare_root: bool
    ) -> list[StrictType]:
        if kind == "any":
            self.document.record(pointer, "encoded a free-form value as JSON in a string")
            words = dict.fromkeys(word for words in CONSTRAINTS.values() for word in words)
            notes = Notes(["Any value, written as JSON."], constraints=constraints(nodes, words))
            return [StrictType("string", pointer, codec=JsonText(), notes=notes)]
        values = (literals(nodes, [kind]) or {}).get(kind)
        if kind not in ("object", "array"):
            shape = StrictType(kind, pointer, enum=None if kind == "null" else values)
            return [constrain(shape, constraints(nodes, CONSTRAINTS[kind]), self.rules)]
        if values:
            self.document.record(pointer, f"encoded each {kind} literal as JSON in a string")
            codec = JsonText(literals=tuple(values))
            texts = list(dict.fromkeys(map(codec.encode, values)))
            return [StrictType("string", pointer, enum=texts, codec=codec)]
        if kind == "array":
            return containers.arrays(self, nodes, conditional, pointer)
        return [containers.record(self, nodes, conditional, pointer, bare_root=bare_root)]

    def _keep_null_apart(self, slot: Slot) -> None:
        nulls = [shape for shape in slot.options if shape.type == "null"]
        slot.options = [shape for shape in slot.options if shape.type != "null"]
        if not nulls:
            return
        default = slot.notes.annotations.get("default", ...)
        if self._defaults_apply and default is None and slot.options:
            slot.null_is_default = True
            return
        self.document.record(slot.pointer, f'encoded null as {{"{NULL_KEY}": true}}')
        told = [*nulls[0].notes.text, "Sends null itself. A bare null leaves the property out."]
        if (key := tuple(told)) not in self._built:
            fields = {
                NULL_KEY: Slot(slot.pointer, [StrictType("boolean", slot.pointer, enum=[True])])
            }
            marker = StrictType("object", slot.pointer, fields=fields, codec=ExplicitNull())
            marker.notes.text, marker.name = told, NULL_KEY
            self._built[key] = [marker]
        slot.options += self._built[key]


def _prune(root: Slot, document: Document, rules: Rules) -> None:
    """Remove what no value can satisfy, such as branches that contradict their parent."""
    slots, shapes = graph(root)
    causes: dict[Slot, str] = {}
    changed = True
    while changed:
        changed = False
        for slot in reversed(slots):
            for shape in list(slot.options):
                if blocker := _blocker(shape):
                    slot.options.remove(shape)
                    causes[slot] = causes.get(blocker, blocker.pointer)
                    changed = True
    if not root.options:
        raise refusal(causes.get(root, ""), "it is required, but no value can satisfy it.")
    for shape in shapes:
        for key, slot in list(shape.fields.items()):
            if not slot.options:
                document.record(slot.pointer, "dropped the property, which no value can satisfy")
                del shape.fields[key]
        if shape.items and not shape.items.options:
            shape.items.options = [StrictType("null", shape.pointer)]
            shape.keywords.pop("maxItems", None)
            constrain(shape, [("maxItems", 0)], rules)


def _blocker(shape: StrictType) -> Slot | None:
    if shape.items:
        return shape.items if not shape.items.options and shape.keywords.get("minItems") else None
    return next((s for s in shape.fields.values() if s.required and not s.options), None)
