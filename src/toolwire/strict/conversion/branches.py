"""Keeping the branches of a union apart, so that a value has only one way back."""

from itertools import combinations

from toolwire.strict.conversion.encodings import Entries, JsonText, Positions
from toolwire.strict.conversion.graph import Slot, StrictType, graph, unused, wrapper
from toolwire.strict.conversion.source import Document
from toolwire.strict.schema.syntax import same


def separate(root: Slot, document: Document) -> None:
    """Wrap each branch that shares a wire value with another but restores it differently."""
    wrappers: dict[tuple[StrictType, str], StrictType] = {}
    changed = True
    while changed:  # Wrapping a branch changes the look of everything around it.
        changed = False
        comparison = _Comparison(document)
        for slot in reversed(graph(root)[0]):
            for index in comparison.clashing(slot.options):
                shape = slot.options[index]
                key = unused(_label(shape), {key for other in slot.options for key in other.fields})
                if (shape, key) not in wrappers:
                    wrappers[shape, key] = wrapper(key, Slot(shape.pointer, [shape]))
                slot.options[index] = wrappers[shape, key]
                document.record(slot.pointer, f"put a branch under {key!r} to tell it apart")
                comparison = _Comparison(document)
                changed = True


def note_exclusive(root: Slot, document: Document) -> None:
    """Tell the model of each `oneOf` whose branches do not plainly exclude each other."""
    comparison = _Comparison(document)
    for slot in graph(root)[0]:
        pairs = combinations(slot.options, 2)
        if slot.exclusive and not all(comparison.exclude(a, b) for a, b in pairs):
            slot.notes.text.append("Must match exactly one of the alternatives.")


def _original_type(shape: StrictType) -> str:
    match shape.codec:
        case Entries() | JsonText(objects_only=True):
            return "object"
        case JsonText():
            return "json"
        case Positions():
            return "array"
    return "number" if shape.type == "integer" else shape.type


def _label(shape: StrictType) -> str:
    return f"as_{_original_type(shape)}"


class _Comparison:
    """Compares shapes by types, literals and keys alone, which is all that restoring reads."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._disjoint: dict[tuple[StrictType, StrictType], bool] = {}

    def clashing(self, options: list[StrictType]) -> list[int]:
        """The indexes of options to wrap so that the others do not clash."""
        if not any(shape.codec or shape.slots for shape in options):
            return []
        kept: list[StrictType] = []
        found = []
        # Unencoded shapes are the easier to write, so they are the ones left as they are.
        for index, shape in sorted(enumerate(options), key=lambda pair: bool(pair[1].codec)):
            if any(self._clash(shape, other, set()) for other in kept):
                found.append(index)
            else:
                kept.append(shape)
        return found

    def exclude(self, a: StrictType, b: StrictType) -> bool:
        """Whether no value is valid for both of the schemas that `a` and `b` came from."""
        kinds = {_original_type(a), _original_type(b)}
        if len(kinds) == 2:
            return "json" not in kinds
        if a.type == b.type == "object":
            return any(
                slot.required and key in b.fields and self._slots_disjoint(slot, b.fields[key])
                for key, slot in a.fields.items()
            )
        return a.type == b.type and self._are_disjoint(a, b)

    def _clash(
        self, a: StrictType, b: StrictType, seen: set[tuple[StrictType, StrictType]]
    ) -> bool:
        if a is b or (a, b) in seen or self._are_disjoint(a, b):
            return False
        seen.add((a, b))
        if a.codec != b.codec:
            return True
        pairs = [(slot, b.fields[key]) for key, slot in a.fields.items() if key in b.fields]
        if a.items and b.items:
            pairs.append((a.items, b.items))
        for x, y in pairs:
            if x.takes_null and y.takes_null and x.null_omits != y.null_omits:
                return True
            if any(self._clash(p, q, seen) for p in x.options for q in y.options):
                return True
        return False

    def _are_disjoint(self, a: StrictType, b: StrictType) -> bool:
        if a.type != b.type and {a.type, b.type} != {"integer", "number"}:
            return True
        if (a, b) not in self._disjoint:
            self._document.spend(a.pointer, 0.05)
            self._disjoint[a, b] = False  # The cautious answer, should a cycle ask again.
            self._disjoint[a, b] = self._differ(a, b)
        return self._disjoint[a, b]

    def _differ(self, a: StrictType, b: StrictType) -> bool:
        if a.enum is not None and b.enum is not None:
            return not any(same(x, y) for x in a.enum for y in b.enum)
        for one, other in ((a, b), (b, a)):
            if any(not s.optional and key not in other.fields for key, s in one.fields.items()):
                return True
        return any(
            not (slot.optional and b.fields[key].optional)
            and self._slots_disjoint(slot, b.fields[key])
            for key, slot in a.fields.items()
            if key in b.fields
        )

    def _slots_disjoint(self, x: Slot, y: Slot) -> bool:
        if x.takes_null and y.takes_null:
            return False
        return all(self._are_disjoint(a, b) for a in x.options for b in y.options)
