"""Comparing two shapes, one level at a time.

A request breaks when the new shape accepts less, and a response when it promises less. An enum
value or a tagged variant that is new in a response breaks nothing: generated clients keep those.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

import attrs

from toolwire_codegen.modelling.shapes import (
    ANY,
    BINARY,
    NULL,
    STRING,
    Array,
    Definitions,
    Enum,
    Field,
    Map,
    Model,
    Ref,
    Scalar,
    Shape,
    Value,
    kind_of,
    union,
    within,
)
from toolwire_codegen.modelling.tags import tag_key

Direction: TypeAlias = Literal["request", "response"]


@attrs.frozen
class Difference:
    """What differs at one place. `detail` tells it from others of its kind there."""

    kind: str
    direction: Direction | Literal["operation"]
    breaking: bool
    message: str
    detail: str = ""


@attrs.frozen
class Pair:
    """An old shape and its counterparts. With an `owner` they are models, to compare by field."""

    old: Shape
    new: tuple[Shape, ...]
    direction: Direction
    owner: str | None = None
    tag: str | None = None


Steps: TypeAlias = Iterator[tuple[str, Difference | Pair]]


class _Side:
    """The alternatives of a shape, sorted by JSON kind."""

    def __init__(self, shapes: Iterable[Shape], definitions: Definitions) -> None:
        shape = union(shapes)
        members = definitions.members(shape)
        self.definitions = definitions
        self.anything = ANY in members
        self.models = definitions.models(shape)
        self.items = [member.item for member in members if isinstance(member, Array)]
        self.entries = [member.item for member in members if isinstance(member, Map)]
        self.values = [v for member in members if isinstance(member, Enum) for v in member.values]
        self.open = {(STRING if m == BINARY else m).kind for m in members if isinstance(m, Scalar)}
        self.kinds = self.open | {kind_of(value).kind for value in self.values}
        self.kinds |= {"array"} if self.items else set()
        self.kinds |= {"object"} if self.models or self.entries else set()

    def admits(self, kind: str) -> bool:
        return kind in self.kinds or (kind == "integer" and "number" in self.kinds)

    def lists(self, value: Value) -> bool:
        return value in self.values or kind_of(value).kind in self.open

    def tags(self, model: Model, key: str | None) -> tuple[Value, ...]:
        field = model.fields.get(key or "")
        return self.definitions.enum_values(field.shape) if field else ()

    def __str__(self) -> str:
        return " or ".join(sorted(self.kinds, key=lambda kind: (kind == NULL.kind, kind)))


class Comparer:
    """Compares pairs, each once however many operations reach it."""

    def __init__(self, old: Definitions, new: Definitions) -> None:
        self._old = old
        self._new = new
        self._recursive = old.recursive_aliases()
        self._done: dict[Pair, list[tuple[str, Difference | Pair]]] = {}

    def may_recur(self, pair: Pair) -> bool:
        """Whether the old shape leads back to itself through aliases alone, as JSON's does."""
        return any(isinstance(s, Ref) and s.name in self._recursive for s in within(pair.old))

    def compare(self, pair: Pair) -> list[tuple[str, Difference | Pair]]:
        """The differences here, and the pairs further in, each with the step that leads to it."""
        if pair not in self._done:
            old, new = _Side([pair.old], self._old), _Side(pair.new, self._new)
            steps = _fields(old, new, pair) if pair.owner else _shapes(old, new, pair.direction)
            self._done[pair] = list(steps)
        return self._done[pair]


def _shapes(old: _Side, new: _Side, direction: Direction) -> Steps:
    if old.anything or new.anything:
        if old.anything != new.anything:
            yield "", _exactness(old.anything, f"was {old}, and is now {new}", direction)
        return
    lost = [kind for kind in old.kinds if not new.admits(kind)]
    gained = [kind for kind in new.kinds if not old.admits(kind)]
    if lost or gained:
        kind = "type-changed" if lost and gained else "type-narrowed" if lost else "type-widened"
        breaking = bool(lost if direction == "request" else gained)
        yield "", Difference(kind, direction, breaking, f"was {old}, and is now {new}")
    yield from (("", difference) for difference in _values(old, new, direction))
    if old.items and new.items:
        yield "[]", Pair(union(old.items), tuple(new.items), direction)
    if old.entries and new.entries:
        yield ".*", Pair(union(old.entries), tuple(new.entries), direction)
    if old.models and new.models:
        yield from _variants(old, new, direction)
    elif old.models and new.entries:
        yield "", _exactness(False, "had declared fields, and is now free-form", direction)
    elif old.entries and new.models and not new.entries:
        yield "", _exactness(True, "was free-form, and now has declared fields", direction)


def _exactness(gained: bool, message: str, direction: Direction) -> Difference:
    kind = "type-specified" if gained else "type-unspecified"
    return Difference(kind, direction, gained == (direction == "request"), message)


def _spelled(value: Value) -> str:
    return json.dumps(value, ensure_ascii=False)


def _values(old: _Side, new: _Side, direction: Direction) -> Iterator[Difference]:
    is_request = direction == "request"
    for value in dict.fromkeys(old.values):
        if not new.lists(value) and new.admits(kind_of(value).kind):
            message = f"value {_spelled(value)} removed"
            yield Difference("value-removed", direction, is_request, message, str(value))
    for value in dict.fromkeys(new.values):
        if value not in old.values and kind_of(value) in map(kind_of, old.values):
            message = f"value {_spelled(value)} added"
            yield Difference("value-added", direction, False, message, str(value))
    if (old.open - new.open) & {kind_of(value).kind for value in new.values}:
        yield Difference("values-limited", direction, is_request, "now limited to listed values")
    if (new.open - old.open) & {kind_of(value).kind for value in old.values}:
        yield Difference("values-opened", direction, False, "no longer limited to listed values")


def _variants(old: _Side, new: _Side, direction: Direction) -> Steps:
    """Pair models by tag, and those with no tag or the same one by the keys they share."""
    if len(old.models) == len(new.models) == 1:
        model = old.models[0]
        yield "", Pair(Ref(model.name), (Ref(new.models[0].name),), direction, model.name)
        return
    key = tag_key(old.definitions, old.models) or tag_key(new.definitions, new.models)
    if len(old.models) == 1 and key in old.models[0].fields and not old.tags(old.models[0], key):
        # One model whose tag is any text stands for all the variants.
        name, every = old.models[0].name, tuple(Ref(model.name) for model in new.models)
        yield "", Pair(Ref(name), every, direction, name, key)
        return
    matched: set[tuple[str, Value | None]] = set()
    for model in old.models:
        counterparts: dict[Shape, None] = {}
        tags = old.tags(model, key)
        for tag in tags or [None]:
            if (best := _counterpart(old, model, new, key, tag)) is not None:
                counterparts[Ref(best.name)] = None
                matched.add((best.name, tag))
            elif not new.entries:
                yield "", _variant("removed", model, key, tag, direction)
        if counterparts:
            step = f"<{tags[0] if len(tags) == 1 else model.name}>" if len(old.models) > 1 else ""
            tagged = key if tags else None
            yield step, Pair(Ref(model.name), tuple(counterparts), direction, model.name, tagged)
    for model in new.models:
        for tag in new.tags(model, key) or [None]:
            found = {known for name, known in matched if name == model.name}
            if not ({tag, None} & found or (tag is None and found)):
                yield "", _variant("added", model, key, tag, direction)


def _counterpart(
    old: _Side, model: Model, new: _Side, key: str | None, tag: Value | None
) -> Model | None:
    def likeness(other: Model) -> tuple[bool, float, int, bool]:
        shared = model.fields.keys() & other.fields.keys()
        listed = [(set(old.tags(model, k)), set(new.tags(other, k))) for k in shared]
        agrees = not any(ours and theirs and ours.isdisjoint(theirs) for ours, theirs in listed)
        overlap = len(shared) / len(model.fields.keys() | other.fields.keys() or [0])
        same = sum(_outline(old, model.fields[k]) == _outline(new, other.fields[k]) for k in shared)
        return agrees, overlap, same, other.name == model.name

    tagged = [other for other in new.models if tag in new.tags(other, key)]
    if tagged:
        return max(tagged, key=likeness)
    free = [other for other in new.models if tag is None or not new.tags(other, key)]
    best = max(free, key=likeness, default=None)
    if best is None or ((best.fields.keys() - {key} or model.fields) and likeness(best)[1] < 1 / 4):
        return None
    return best


def _outline(side: _Side, field: Field) -> object:
    inner = _Side([field.shape], side.definitions)
    return field.required, inner.kinds, set(inner.values), [set(m.fields) for m in inner.models]


def _variant(
    what: str, model: Model, key: str | None, tag: Value | None, direction: Direction
) -> Difference:
    label = model.name if tag is None else f"{key}={_spelled(tag)}"
    breaking = what == "removed" and direction == "request"
    detail = model.name if tag is None else str(tag)
    return Difference(f"variant-{what}", direction, breaking, f"variant {label} {what}", detail)


def _fields(old: _Side, new: _Side, pair: Pair) -> Steps:
    """Where one model has several counterparts, a field is gone only if none of them has it."""
    direction, is_request = pair.direction, pair.direction == "request"

    def travelling(model: Model) -> dict[str, Field]:
        fields = model.fields.items()
        return {k: f for k, f in fields if not (f.read_only if is_request else f.write_only)}

    before, afters = travelling(old.models[0]), [travelling(model) for model in new.models]
    for key in dict.fromkeys(key for fields in (before, *afters) for key in fields):
        was, nows = before.get(key), [fields[key] for fields in afters if key in fields]
        needed = [key in fields and fields[key].required for fields in afters]
        required, step = any(needed) if is_request else all(needed), f".{key}"
        if was is None:
            message = "required field added" if required and is_request else "field added"
            yield step, Difference("field-added", direction, required and is_request, message)
        elif not nows:
            yield step, Difference("field-removed", direction, True, "field removed")
        else:
            if was.required != required:
                state = "required" if required else "optional"
                breaking = required == is_request
                yield step, Difference(f"field-{state}", direction, breaking, f"now {state}")
            if key != pair.tag:
                yield step, Pair(was.shape, tuple(field.shape for field in nows), direction)
