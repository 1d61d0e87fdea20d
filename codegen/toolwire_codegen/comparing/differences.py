"""Compare two shapes, one level at a time, and decide which differences are breaking.

A request breaks when the new shape accepts less, and a response when it guarantees less. A new enum
value or tagged variant in a response breaks nothing, since generated clients keep those.

1. Group each side's alternatives by JSON type (`_Side`).
2. Compare the types and enum values, and pair up array items and map values (`_shapes`).
3. Match old models with new ones by tag, or else by similar fields (`_variants`).
4. Compare matched models field by field (`_fields`).

Nested shapes are returned as `Pair`s, which `apis.compare` queues.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

import attrs

from toolwire_codegen.comparing.limits import changed_limits, default_of
from toolwire_codegen.modelling.schemas.shapes import (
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
from toolwire_codegen.modelling.schemas.tags import tag_key
from toolwire_codegen.reading.document import Node

Direction: TypeAlias = Literal["request", "response"]

# Without a matching tag, two models are the same variant only if they share this part of their
# combined keys. Below it, one variant is reported as removed and the other as added.
_MIN_KEY_OVERLAP = 1 / 4


@attrs.frozen
class Difference:
    """One difference at one location. `detail`, such as an enum value, tells several apart."""

    kind: str
    direction: Direction | Literal["operation"]
    breaking: bool
    message: str
    detail: str = ""


@attrs.frozen
class Pair:
    """An old shape and the new shapes to compare it with.

    If `owner` is set, it names the old model, and the models are compared field by field. `tag` is
    then the field that they were matched on, whose values are not compared again.
    """

    old: Shape
    new: tuple[Shape, ...]
    direction: Direction
    owner: str | None = None
    tag: str | None = None


Steps: TypeAlias = Iterator[tuple[str, Difference | Pair]]


class _Side:
    """The alternatives of the old or the new shape, grouped by JSON type."""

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
    """Compares pairs of shapes, caching the results since many operations share them."""

    def __init__(self, old: Definitions, new: Definitions) -> None:
        self._old = old
        self._new = new
        self._recursive = old.recursive_aliases()
        self._done: dict[Pair, list[tuple[str, Difference | Pair]]] = {}

    def may_recur(self, pair: Pair) -> bool:
        """Whether the old shape uses a recursive alias, such as one for any JSON value."""
        return any(isinstance(s, Ref) and s.name in self._recursive for s in within(pair.old))

    def compare(self, pair: Pair) -> list[tuple[str, Difference | Pair]]:
        """This level's differences and nested pairs, each with its path step, such as `.name`."""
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
    """A change between free-form and typed. More typing breaks requests; less, responses."""
    kind = "type-specified" if gained else "type-unspecified"
    return Difference(kind, direction, gained == (direction == "request"), message)


def _as_json(value: Value) -> str:
    return json.dumps(value, ensure_ascii=False)


def _values(old: _Side, new: _Side, direction: Direction) -> Iterator[Difference]:
    is_request = direction == "request"
    for value in dict.fromkeys(old.values):
        if not new.lists(value) and new.admits(kind_of(value).kind):
            message = f"value {_as_json(value)} removed"
            yield Difference("value-removed", direction, is_request, message, str(value))
    for value in dict.fromkeys(new.values):
        if value not in old.values and kind_of(value) in map(kind_of, old.values):
            message = f"value {_as_json(value)} added"
            yield Difference("value-added", direction, False, message, str(value))
    if (old.open - new.open) & {kind_of(value).kind for value in new.values}:
        yield Difference("values-limited", direction, is_request, "now limited to listed values")
    if (new.open - old.open) & {kind_of(value).kind for value in old.values}:
        yield Difference("values-opened", direction, False, "no longer limited to listed values")


def _variants(old: _Side, new: _Side, direction: Direction) -> Steps:
    """Match models by tag. Where tags are missing or shared, match by similar fields."""
    if len(old.models) == len(new.models) == 1:
        model = old.models[0]
        yield "", Pair(Ref(model.name), (Ref(new.models[0].name),), direction, model.name)
        return
    key = tag_key(old.definitions, old.models) or tag_key(new.definitions, new.models)
    if len(old.models) == 1 and key in old.models[0].fields and not old.tags(old.models[0], key):
        # The old model accepts any tag, so compare it with all the new variants together.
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
    """The new model that best matches the old `model` with this `tag`, if any does."""

    def likeness(other: Model) -> tuple[bool, float, int, bool]:
        """A sort key: no enums conflict, key overlap, number of unchanged fields, same name."""
        shared = model.fields.keys() & other.fields.keys()
        listed = [(set(old.tags(model, k)), set(new.tags(other, k))) for k in shared]
        agrees = not any(ours and theirs and ours.isdisjoint(theirs) for ours, theirs in listed)
        overlap = len(shared) / max(len(model.fields.keys() | other.fields.keys()), 1)
        same = sum(_outline(old, model.fields[k]) == _outline(new, other.fields[k]) for k in shared)
        return agrees, overlap, same, other.name == model.name

    tagged = [other for other in new.models if tag in new.tags(other, key)]
    if tagged:
        return max(tagged, key=likeness)
    free = [other for other in new.models if tag is None or not new.tags(other, key)]
    best = max(free, key=likeness, default=None)
    if best is None:
        return None
    has_fields = best.fields.keys() - {key} or model.fields
    _, overlap, _, _ = likeness(best)
    return None if has_fields and overlap < _MIN_KEY_OVERLAP else best


def _outline(side: _Side, field: Field) -> object:
    """A shallow summary of a field, for judging whether two fields are alike."""
    inner = _Side([field.shape], side.definitions)
    return field.required, inner.kinds, set(inner.values), [set(m.fields) for m in inner.models]


def _variant(
    what: str, model: Model, key: str | None, tag: Value | None, direction: Direction
) -> Difference:
    label = model.name if tag is None else f"{key}={_as_json(tag)}"
    breaking = what == "removed" and direction == "request"
    detail = model.name if tag is None else str(tag)
    return Difference(f"variant-{what}", direction, breaking, f"variant {label} {what}", detail)


def _fields(old: _Side, new: _Side, pair: Pair) -> Steps:
    """Compare fields. With several new models, a field is removed only if none of them has it."""
    direction, is_request = pair.direction, pair.direction == "request"

    def sent_fields(model: Model) -> dict[str, Field]:
        fields = model.fields.items()
        return {k: f for k, f in fields if not (f.read_only if is_request else f.write_only)}

    before, afters = sent_fields(old.models[0]), [sent_fields(model) for model in new.models]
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
            if len(nows) == 1:
                for inner, found in rules(was.schemas, nows[0].schemas, direction, required):
                    yield step + inner, found


def rules(old: Sequence[Node], new: Sequence[Node], direction: Direction, required: bool) -> Steps:
    """Compare the limits and the default of one value, given its old and new declarations."""
    is_request = direction == "request"
    for step, keyword, tighter, looser, message in dict.fromkeys(changed_limits(old, new)):
        kind = (
            "limit-changed"
            if tighter and looser
            else f"limit-{'tightened' if tighter else 'loosened'}"
        )
        yield step, Difference(kind, direction, tighter if is_request else looser, message, keyword)
    was, now = default_of(old), default_of(new)
    if was != now:
        # A caller who leaves the value out gets other behaviour than the document promised.
        breaking = is_request and not required and was is not None
        message = f"the default was {was or 'not set'}, and is now {now or 'not set'}"
        yield "", Difference("default-changed", direction, breaking, message)
