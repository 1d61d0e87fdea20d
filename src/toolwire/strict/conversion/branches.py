"""Makes unions unambiguous, so that each wire value restores to exactly one original value.

Goal: encoding can make different branches look alike. A map sent as a list of entries, for example,
cannot be told from a real list when both are empty.

Plan: compare the branches of each union in pairs. If two may accept the same wire value but decode
it differently, wrap one in an object with a distinct key, such as `{"as_object": ...}`. Repeat
until nothing changes.
"""

from itertools import combinations

from toolwire.strict.conversion.encodings import Entries, JsonText, Positions
from toolwire.strict.conversion.graph import Slot, StrictType, graph, unused, wrapper
from toolwire.strict.conversion.source import Document
from toolwire.strict.schema.syntax import same

# Comparing two types is cheap, so it counts as a fraction of the work of building one slot.
_WORK_PER_COMPARISON = 0.05


def separate(root: Slot, document: Document) -> None:
    """Wrap each branch that shares a wire value with another but restores it differently."""
    wrappers: dict[tuple[StrictType, str], StrictType] = {}
    changed = True
    while changed:  # Wrapping a branch can create or remove ambiguity in enclosing unions.
        changed = False
        comparison = _Comparison(document)
        for slot in reversed(graph(root)[0]):
            for index in comparison.ambiguous_options(slot.options):
                strict_type = slot.options[index]
                key = unused(
                    _label(strict_type), {key for other in slot.options for key in other.fields}
                )
                if (strict_type, key) not in wrappers:
                    wrappers[strict_type, key] = wrapper(
                        key, Slot(strict_type.pointer, [strict_type])
                    )
                slot.options[index] = wrappers[strict_type, key]
                document.record(slot.pointer, f"put a branch under {key!r} to tell it apart")
                comparison = _Comparison(document)
                changed = True


def note_exclusive(root: Slot, document: Document) -> None:
    """Add a note to the description of each `oneOf` whose branches may overlap."""
    comparison = _Comparison(document)
    for slot in graph(root)[0]:
        pairs = combinations(slot.options, 2)
        if slot.exclusive and not all(comparison.are_exclusive(a, b) for a, b in pairs):
            slot.notes.text.append("Must match exactly one of the alternatives.")


def _original_type(strict_type: StrictType) -> str:
    match strict_type.codec:
        case Entries() | JsonText(objects_only=True):
            return "object"
        case JsonText():
            return "json"
        case Positions():
            return "array"
    return "number" if strict_type.type == "integer" else strict_type.type


def _label(strict_type: StrictType) -> str:
    return f"as_{_original_type(strict_type)}"


class _Comparison:
    """Compares strict types by JSON type, literals and keys, which is all that restoring uses."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._disjoint: dict[tuple[StrictType, StrictType], bool] = {}

    def ambiguous_options(self, options: list[StrictType]) -> list[int]:
        """The indexes of the options to wrap so that the rest are unambiguous."""
        if not any(strict_type.codec or strict_type.slots for strict_type in options):
            return []
        kept: list[StrictType] = []
        found = []
        # Prefer to leave types without a codec unwrapped: they are easier for the model to write.
        for index, strict_type in sorted(enumerate(options), key=lambda pair: bool(pair[1].codec)):
            if any(self._are_ambiguous(strict_type, other, set()) for other in kept):
                found.append(index)
            else:
                kept.append(strict_type)
        return found

    def are_exclusive(self, a: StrictType, b: StrictType) -> bool:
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

    def _are_ambiguous(
        self, a: StrictType, b: StrictType, seen: set[tuple[StrictType, StrictType]]
    ) -> bool:
        """Whether some wire value may match both types and be restored differently by each."""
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
            if any(self._are_ambiguous(p, q, seen) for p in x.options for q in y.options):
                return True
        return False

    def _are_disjoint(self, a: StrictType, b: StrictType) -> bool:
        if a.type != b.type and {a.type, b.type} != {"integer", "number"}:
            return True
        if (a, b) not in self._disjoint:
            self._document.spend(a.pointer, _WORK_PER_COMPARISON)
            self._disjoint[a, b] = False  # Assume overlap if a cycle leads back to this pair.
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
