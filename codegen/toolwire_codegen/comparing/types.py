"""Compare Python types as a program meets them: a class by its name, and not by its fields."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from toolwire_codegen.emitting.python import annotation
from toolwire_codegen.modelling.schemas.shapes import (
    ABSENT,
    ANY,
    BYTES,
    FORMATS,
    NULL,
    UNKNOWN,
    Array,
    Definitions,
    Enum,
    Map,
    Model,
    Ref,
    Scalar,
    Shape,
    kind_of,
)


class TypeComparer:
    """Finds the alternatives of one type that another lacks. Each result is an annotation."""

    def __init__(self, old: Definitions, new: Definitions) -> None:
        self._old, self._new = old, new
        # The loss of a class is reported once, and not again wherever it was used.
        self._lost = {
            Ref(name)
            for name, one in old.items()
            if isinstance(one, Model) and not isinstance(new.get(name), Model)
        }
        self._open: set[tuple[Shape, Shape, bool]] = set()

    def no_longer_taken(self, old: Shape, new: Shape) -> str:
        """What a program could send, and no longer can. Empty if nothing."""
        return _written(self._unmatched(old, new, received=False))

    def newly_given(self, old: Shape, new: Shape) -> str:
        """What a program could now get, and is not prepared for. Empty if nothing."""
        return _written(self._unmatched(old, new, received=True))

    def newly_shadowed(self, old: Shape, new: Shape) -> str:
        """A variant whose values could now be decoded as another. Empty if there is none."""
        if not (found := list(_shadowed(new, self._new))):
            return ""
        before = set(_shadowed(old, self._old))
        known = {one for members in _unions(old, self._old) for one in members}
        for first, second in found:
            if second in known and (first, second) not in before:
                return f"{_written([first])} for what was {_written([second])}"
        return ""

    def _unmatched(self, old: Shape, new: Shape, *, received: bool) -> list[Shape]:
        before, after = self._old.members(old), self._new.members(new)
        if (key := (old, new, received)) in self._open or not self._lost.isdisjoint(before):
            return []
        self._open.add(key)  # An alias may be recursive.
        narrow, wide = (after, before) if received else (before, after)
        found: list[Shape] = []
        for member in narrow:
            if isinstance(member, Enum):
                found += _unlisted(member, wide, received=received)
            elif not self._fits(member, narrow, wide, received=received):
                found.append(member)
        self._open.remove(key)
        return found

    def _fits(
        self, member: Shape, narrow: list[Shape], wide: list[Shape], *, received: bool
    ) -> bool:
        if isinstance(member, Array | Map):
            items = [one.item for one in wide if isinstance(one, type(member))]
            pairs = (
                (one, member.item) if received else (member.item, one)
                for one in items + [ANY] * (ANY in wide)
            )
            return any(not self._unmatched(*pair, received=received) for pair in pairs)
        if member in wide or (member == Scalar("integer") and Scalar("number") in wide):
            return True
        if ANY in wide:  # A program that got plain JSON would now get an object in its place.
            is_plain = (
                isinstance(member, Scalar)
                and member.kind not in FORMATS
                and member not in (UNKNOWN, BYTES)
            )
            return is_plain or not received
        # A program that handles `Unknown` is prepared for new variants beside those that it knows.
        known = (one for one in wide if isinstance(one, Ref))
        return (
            received
            and isinstance(member, Ref)
            and UNKNOWN in wide
            and all(one in narrow for one in known)
        )


def _unions(shape: Shape, definitions: Definitions) -> Iterator[list[Shape]]:
    """The alternatives of `shape`, and those of its lists' and dicts' items."""
    pending = [shape]
    for one in pending:
        yield (members := definitions.members(one))
        pending += {m.item for m in members if isinstance(m, Array | Map)}.difference(pending)


def _shadowed(shape: Shape, definitions: Definitions) -> Iterator[tuple[Shape, Shape]]:
    """Pairs of variants that one value may fit equally well. Decoding chooses the first."""
    for members in _unions(shape, definitions):
        yield from (pair for pair in combinations(members, 2) if _overlap(*pair, definitions))


def _overlap(first: Shape, second: Shape, definitions: Definitions) -> bool:
    if isinstance(first, Ref) and isinstance(second, Ref):
        [one], [other] = definitions.models(first), definitions.models(second)
        return _share_an_object(one, other, definitions)
    if isinstance(first, Array | Map) and isinstance(second, type(first)):
        return bool(definitions.models(first.item) and definitions.models(second.item))
    return False


def _share_an_object(first: Model, second: Model, definitions: Definitions) -> bool:
    """Whether one object can be valid for both models, with no key that either lacks."""
    shared = first.fields.keys() & second.fields.keys()
    required = {f.key for model in (first, second) for f in model.fields.values() if f.required}
    if not (shared and required <= shared):
        return False
    for key in shared:
        one, other = (definitions.members(m.fields[key].shape) for m in (first, second))
        values = [{v for m in ms if isinstance(m, Enum) for v in m.values} for ms in (one, other)]
        if all(values) and values[0].isdisjoint(values[1]):
            return False
        if key in required and ANY not in (*one, *other) and _kinds(one).isdisjoint(_kinds(other)):
            return False
    return True


def _kinds(members: list[Shape]) -> set[str]:
    """The JSON types of `members`, other than null."""
    kinds = set()
    for member in set(members) - {NULL, ABSENT}:
        scalar = kind_of(member.values[0]) if isinstance(member, Enum) else member
        if isinstance(scalar, Scalar) and scalar != UNKNOWN:
            kind = "string" if scalar.kind in FORMATS else scalar.kind
            kinds.add("number" if kind == "integer" else kind)
        else:
            kinds.add("array" if isinstance(member, Array) else "object")
    return kinds


def _unlisted(enum: Enum, wide: list[Shape], *, received: bool) -> list[Shape]:
    listed = {value for one in wide if isinstance(one, Enum) for value in one.values}
    # An open enum has `str` too. That lets a program read any value, but the server may refuse it.
    is_open = received or not listed
    values = tuple(
        value
        for value in enum.values
        if value not in listed and not (is_open and (ANY in wide or kind_of(value) in wide))
    )
    return [Enum(values)] if values else []


def _written(shapes: Iterable[Shape]) -> str:
    return " | ".join(annotation(shape, "models.") for shape in shapes)
