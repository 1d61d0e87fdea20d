"""Makes unions unambiguous, so that each wire value restores to exactly one original value.

Goal: encoding can make different branches look alike. A map sent as a list of entries, for example,
cannot be told from a real list when both are empty.

Plan: compare each branch of a union with its `Rivals`. If two may accept the same wire value but
decode it differently, wrap one in an object with a distinct key, such as `{"as_object": ...}`.
Repeat until nothing changes.
"""

from collections import defaultdict
from itertools import islice

from toolwire.strict.conversion.encodings import Entries, JsonText, Positions
from toolwire.strict.conversion.graph import Slot, StrictType, graph, unused, wrapper
from toolwire.strict.conversion.rivals import Rivals
from toolwire.strict.conversion.source import Document
from toolwire.strict.schema.syntax import is_listed

# Comparing two types is cheap, so it counts as a fraction of the work of building one slot.
_WORK_PER_COMPARISON = 0.05
# Past this many pairs in one union, its branches are taken to overlap, which only adds a true note.
_MAX_PAIRS_FOR_A_NOTE = 5000


def separate(root: Slot, document: Document) -> None:
    """Wrap each branch that shares a wire value with another but restores it differently."""
    wrappers: dict[tuple[StrictType, str], StrictType] = {}
    changed = True
    while changed:  # Wrapping a branch can create or remove ambiguity in enclosing unions.
        changed = False
        comparison = _Comparison(document)
        for slot in reversed(_slots_that_may_be_ambiguous(root)):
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


def _slots_that_may_be_ambiguous(root: Slot) -> list[Slot]:
    """The slots that hold a codec, or a null that means absence elsewhere, at any depth."""
    slots, strict_types = graph(root)
    fields = [field for strict_type in strict_types for field in strict_type.fields.items()]
    omitted = {key for key, slot in fields if slot.null_omits}
    holders: dict[Slot | StrictType, list[Slot | StrictType]] = defaultdict(list)
    for slot in slots:
        for strict_type in slot.options:
            holders[strict_type].append(slot)
    for strict_type in strict_types:
        for slot in strict_type.slots:
            holders[slot].append(strict_type)
    found: list[Slot | StrictType] = [item for item in strict_types if item.codec]
    found += [s for key, s in fields if key in omitted and not s.null_omits and s.takes_null]
    for item in found:
        found += holders.pop(item, ())
    return [*filter(set(found).__contains__, slots)]


def note_exclusive(root: Slot, document: Document) -> None:
    """Add a note to the description of each `oneOf` whose branches may overlap."""
    comparison = _Comparison(document)
    for slot in graph(root)[0]:
        if slot.exclusive and not comparison.are_all_exclusive(slot.options):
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
        if len(options) < 2:
            return []
        rivals = Rivals(options)
        kept: set[int] = set()
        found = []
        # Prefer to leave types without a codec unwrapped: they are easier for the model to write.
        for index, strict_type in sorted(enumerate(options), key=lambda pair: bool(pair[1].codec)):
            others = (options[other] for other in rivals.on_the_wire(strict_type) if other in kept)
            if any(self._are_ambiguous(strict_type, other, set()) for other in others):
                found.append(index)
            else:
                kept.add(index)
        return found

    def are_all_exclusive(self, options: list[StrictType]) -> bool:
        """Whether no value is valid for two of the schemas that the options came from."""
        rivals = Rivals(options)
        pairs = (
            (option, options[other])
            for index, option in enumerate(options)
            for other in rivals.in_the_original(option)
            if other > index
        )
        compared = islice(pairs, _MAX_PAIRS_FOR_A_NOTE)
        return all(self._are_exclusive(*pair) for pair in compared) and not any(pairs)

    def _are_exclusive(self, a: StrictType, b: StrictType) -> bool:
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
            return not any(is_listed(value, b.enum) for value in a.enum)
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
