"""Name a package's classes, aliases and fields, and recognise them in a later document.

A component is identified by its key. An inline object has no name, and its index in a `oneOf`
changes when a variant is added. So it is identified by its slot: the field, alias, parameter or
body that holds it. Where a slot holds several objects, each gets the record that fits it best.

A field's slot includes its class's name, so `recognise` works down from the components and
operations. The rest are matched by origin, and lastly by name, which finds schemas that have moved
and records that were recovered from generated code.

When a component that was a class becomes a union of inline objects, the matching variant keeps the
name, since programs construct it. The union gets a new one.
"""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from string import digits
from typing import TypeAlias

import attrs

from toolwire_codegen.config import Options
from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.modelling.schemas.shapes import (
    ABSENT,
    BINARY,
    FORMATS,
    NULL,
    UNKNOWN,
    Alias,
    Definitions,
    Enum,
    Field,
    Model,
    Ref,
    Scalar,
    Shape,
    Union,
    kind_of,
    within,
)
from toolwire_codegen.reading.document import Place

Identity: TypeAlias = str | tuple[Place, ...]
"""A schema within one document: a component's key, a `$ref`'s target, or an inline one's parts."""
Slots: TypeAlias = Iterable[tuple[str, Shape]]

_SEPARATOR = " | "
_VALUE = "="  # Marks an enum's value among a field's traits.


@attrs.frozen
class Claim:
    """What a name was given to. `origin` is the first words of an inline schema's location."""

    identity: Identity
    candidates: Sequence[str]
    origin: str = ""

    @property
    def source(self) -> str:
        """The key or pointer by which the document knows the schema. Empty for an inline one."""
        return self.identity if isinstance(self.identity, str) else ""


class ClassNamer:
    """Gives each schema its name in `kept`, or else the best one that is free.

    Args:
        methods: Method names by `operationId`.
    """

    def __init__(
        self, options: Options, methods: Mapping[str, str], kept: Mapping[Identity, str]
    ) -> None:
        self.claims: dict[str, Claim] = {}
        self._methods = methods
        self._kept = kept
        self._taken = {*kept.values(), *reserved_classes(options)}

    def components(self, keys: Iterable[str]) -> dict[str, str]:
        """Name the component schemas. Keys that are good class names already get priority."""
        given = {}
        for key in sorted(keys, key=lambda key: (self._spelled(key) != key, key)):
            # FastAPI calls the schema of a form `Body_` and the operation's id.
            method = self._methods.get(key.removeprefix("Body_")) if "Body_" in key else None
            name = self._spelled(f"{method} body" if method else key)
            given[key] = self._claim(
                Claim(key, [name, identifiers.class_name(key), f"{name}Schema"])
            )
        return given

    def name(self, identity: Identity, texts: Sequence[str], words: Sequence[str]) -> str:
        """Name any other schema after one of `texts`. `words` say where it is."""
        return self._claim(Claim(identity, [*map(self._spelled, texts)], origin_of(words)))

    def _spelled(self, text: str) -> str:
        return identifiers.class_name(identifiers.tidied(text))

    def _claim(self, claim: Claim) -> str:
        name = self._kept.get(claim.identity) or identifiers.claim(claim.candidates, self._taken)
        self.claims[name] = claim
        return name


def origin_of(words: Sequence[str]) -> str:
    """The start of a location, such as an operation and `Body`, which additions leave alone."""
    return ".".join(words[:2])


def reserved_classes(options: Options) -> frozenset[str]:
    """The names that a models module imports."""
    return identifiers.RESERVED_CLASSES | (
        identifiers.FORMAT_TYPES if options.rich_formats else frozenset()
    )


def name_fields(
    definitions: Definitions, kept: Mapping[str, Mapping[str, str]], *, keep_order: bool
) -> None:
    """Name every field, in place. `kept` has earlier names, by class and then by JSON key."""
    for name, model in definitions.items():
        if isinstance(model, Model):
            keys = {key: key for key in model.fields}
            given = identifiers.snake_all(
                keys, kept.get(name, {}), identifiers.RESERVED_FIELDS, "field"
            )
            for key, field in model.fields.items():
                field.name = given[key]
            if keep_order and name in kept:  # It is their order on the wire.
                order = identifiers.in_kept_order(keys, kept[name])
                model.fields = {key: model.fields[key] for key in order}


@attrs.frozen(kw_only=True)
class ClassRecord:
    """What the manifest says of one class or alias.

    Attributes:
        source: The component's key, or the target of a `$ref`. Empty for an inline schema.
        origin: As in `Claim`.
        fields: Python names by JSON key. `None` for an alias.
        traits: A summary of each field's type, by JSON key, to tell variants apart.
    """

    source: str = ""
    slot: str = ""
    origin: str = ""
    fields: dict[str, str] | None = None
    traits: dict[str, str] = attrs.Factory(dict)


def record_classes(
    definitions: Definitions, claims: Mapping[str, Claim], roots: Slots
) -> dict[str, ClassRecord]:
    """A record of each definition. `roots` are the slots of the operations."""
    named = {name: name for name in definitions if claims[name].source}
    slots: dict[str, str] = {}
    for owner in sorted(definitions):
        for slot, shape in _slots(definitions, owner, owner):
            for name in _referenced(shape):
                # A subclass has its parent's slots too, but may come to override them.
                if name not in slots or _is_declared_in(owner, name, claims[name], slots[name]):
                    slots[name] = slot
    for slot, shape in roots:
        for name in _referenced(shape):
            slots.setdefault(name, slot)
    records = {}
    for name, definition in definitions.items():
        fields = None
        if isinstance(definition, Model):
            fields = {key: field.name for key, field in definition.fields.items()}
        traits = _traits(definitions, name, named)
        if name in named:
            records[name] = ClassRecord(source=claims[name].source, fields=fields, traits=traits)
        else:
            slot, origin = slots.get(name, ""), claims[name].origin
            records[name] = ClassRecord(slot=slot, origin=origin, fields=fields, traits=traits)
    return records


def _is_declared_in(owner: str, name: str, claim: Claim, other_slot: str) -> bool:
    """Whether the inline class `name` comes from `owner`, and not from the other slot's class."""
    start = claim.origin or name  # A name begins as its origin does.
    other = other_slot.partition(".")[0]
    return start.startswith(owner) and (len(owner) > len(other) or not start.startswith(other))


def recognise(
    records: Mapping[str, ClassRecord],
    definitions: Definitions,
    claims: Mapping[str, Claim],
    roots: Slots,
) -> dict[str, str]:
    """The recorded name of each definition that has one, by the name that it has now."""
    matcher = _Matcher(records, definitions, claims)
    matcher.match_sources()
    matcher.match_slots(roots)
    matcher.match_groups(lambda old: records[old].origin, lambda new: [claims[new].origin])
    matcher.match_groups(
        lambda old: old.rstrip(digits),
        lambda new: [name.rstrip(digits) for name in claims[new].candidates],
    )
    return matcher.found


class _Matcher:
    """Pairs definitions (`new`) with records (`old`), each by its name."""

    def __init__(
        self,
        records: Mapping[str, ClassRecord],
        definitions: Definitions,
        claims: Mapping[str, Claim],
    ) -> None:
        self.found: dict[str, str] = {}
        self._left = dict(records)
        self._definitions = definitions
        self._claims = claims
        self._named = {name: name for name in definitions if claims[name].source}
        self._pending: deque[tuple[str, Shape]] = deque()
        self._by_slot = self._grouped(lambda old: records[old].slot)

    def match_sources(self) -> None:
        by_source = {record.source: old for old, record in self._left.items() if record.source}
        # A module without a manifest does not say which of its classes are components.
        unsure = {old for old, record in self._left.items() if not (record.source or record.origin)}
        pairs = {}
        for new in self._named:
            old = by_source.get(self._claims[new].source) or self._namesake(new, unsure)
            if old and (old not in unsure or not self._is_displaced(old, new)):
                unsure.discard(old)
                self._named[new] = pairs[new] = old
        for new, old in pairs.items():
            definition = self._definitions[new]
            if isinstance(definition, Alias) and self._left[old].fields is not None:
                self._match_variant(old, definition)
            if old in self._left:
                self._accept(new, old)

    def match_slots(self, slots: Slots) -> None:
        self._pending += slots
        while self._pending:
            slot, shape = self._pending.popleft()
            self._match(self._by_slot.get(slot, ()), _referenced(shape))

    def match_groups(
        self, old_key: Callable[[str], str], new_keys: Callable[[str], list[str]]
    ) -> None:
        news: dict[str, list[str]] = defaultdict(list)
        for new in self._definitions:
            for key in dict.fromkeys(new_keys(new)):
                news[key].append(new)
        # Those with a slot inside another class wait for that class.
        groups = sorted(self._grouped(old_key).items(), key=lambda group: len(group[0]))
        for key, olds in groups:
            self._match([old for old in olds if not self._awaits_parent(old)], news[key])
            self.match_slots(())
        for key, olds in groups:
            self._match(olds, news[key])
            self.match_slots(())

    def _namesake(self, new: str, olds: Collection[str]) -> str | None:
        """The record with a name that `new` could have: an alias for an alias, if there is one."""
        spellings = (new, *self._claims[new].candidates)
        found = [old for old in spellings if old in olds]
        if isinstance(self._definitions[new], Alias):
            found.sort(key=lambda old: self._left[old].fields is not None or old in self._named)
        return next(iter(found), None)

    def _match_variant(self, old: str, union: Alias) -> None:
        """Pair the record of a class with a variant of the union that its schema has become."""
        record = self._left[old]
        traits = record.traits or dict.fromkeys(record.fields or (), "")
        self._left[old] = attrs.evolve(record, traits=traits)
        self._match([old], [model.name for model in self._definitions.models(union.shape)])

    def _grouped(self, key: Callable[[str], str]) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for old in filter(key, self._left):
            groups[key(old)].append(old)
        return groups

    def _awaits_parent(self, old: str) -> bool:
        return old in self._left and self._left[old].slot.partition(".")[0] in self._left

    def _is_displaced(self, old: str, new: str) -> bool:
        """Whether the class `old` is still inline, and the component `new` only wants its name."""
        parent, _, key = self._left[old].slot.partition(".")
        inside = dict(_slots(self._definitions, parent, "")) if parent in self._definitions else {}
        held = _referenced(inside[f".{key}"]) if f".{key}" in inside else []
        return new not in held and any(old in self._claims[name].candidates for name in held)

    def _match(self, olds: Iterable[str], news: Iterable[str]) -> None:
        """Pair the records with the inline definitions, best fit first."""
        recorded = {old: _split(self._left[old].traits) for old in olds if old in self._left}
        ranked = []
        for new in news if recorded else ():
            if new not in self.found and new not in self._named:
                now = _split(_traits(self._definitions, new, self._named))
                fits = ((_distance(was, now), old) for old, was in recorded.items())
                ranked += [(distance, old != new, old, new) for distance, old in fits if distance]
        for *_, old, new in sorted(ranked):
            if old in self._left and new not in self.found:
                self._accept(new, old)

    def _accept(self, new: str, old: str) -> None:
        self.found[new] = old
        del self._left[old]
        self._pending += _slots(self._definitions, new, old)


def _slots(definitions: Definitions, name: str, label: str) -> Iterator[tuple[str, Shape]]:
    definition = definitions[name]
    if isinstance(definition, Model):
        yield from ((f"{label}.{key}", field.shape) for key, field in definition.fields.items())
    else:
        yield f"{label}.", definition.shape


def _referenced(shape: Shape) -> list[str]:
    return list(dict.fromkeys(part.name for part in within(shape) if isinstance(part, Ref)))


def _traits(definitions: Definitions, name: str, named: Mapping[str, str]) -> dict[str, str]:
    """`named` has the recorded names of the definitions that are not inline."""
    model = definitions[name]
    fields = model.fields.items() if isinstance(model, Model) else ()
    return {
        key: _SEPARATOR.join(sorted(_field_traits(field, definitions, named)))
        for key, field in fields
    }


def _field_traits(field: Field, definitions: Definitions, named: Mapping[str, str]) -> set[str]:
    """These are the same for a field of the document and for one read back from its annotation."""
    found = {"optional" if field.may_be_absent else "required"}
    for part in within(field.shape):
        match part:
            case Enum(values):
                found |= {_VALUE + json.dumps(value) for value in values}
                found |= {kind_of(value).kind for value in values}
            case Scalar(kind) if part not in (NULL, UNKNOWN, ABSENT):
                found.add("string" if kind in FORMATS or part == BINARY else kind)
            case Ref(name) if name in named:
                found.add(named[name])
            case Ref(name) if isinstance(inner := definitions[name], Model):
                found |= {f".{key}" for key in inner.fields}
            case _ if not isinstance(part, Scalar | Ref | Union):
                found.add(type(part).__name__.lower())
    return found


def _split(traits: Mapping[str, str]) -> dict[str, set[str]]:
    return {key: set(text.split(_SEPARATOR)) for key, text in traits.items()}


def _distance(old: dict[str, set[str]], new: dict[str, set[str]]) -> tuple[int, int, int] | None:
    """The fields lost, and the traits lost and gained. `None` if this is another object."""
    shared = old.keys() & new.keys()
    if (old and not shared) or any(_tags_conflict(old[key], new[key]) for key in shared):
        return None
    lost = sum(len(traits - new.get(key, set())) for key, traits in old.items())
    gained = sum(len(traits - old.get(key, set())) for key, traits in new.items())
    return len(old) - len(shared), lost, gained if old else 0


def _tags_conflict(was: Collection[str], now: Collection[str]) -> bool:
    if was == now:
        return False
    old, new = ({trait for trait in side if trait.startswith(_VALUE)} for side in (was, now))
    return len(old) == 1 and bool(new) and old.isdisjoint(new)
