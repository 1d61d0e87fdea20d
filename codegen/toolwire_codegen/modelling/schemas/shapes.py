"""Shapes: the generator's types for values on the wire, with one form for each type."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import attrs

from toolwire_codegen.reading.document import Node

Value: TypeAlias = str | int | bool


@attrs.frozen(cache_hash=True)
class Scalar:
    """A JSON Schema type name, or `any`, `unknown` (a variant), `binary` (a file) or `bytes`.

    With rich formats, it may also be one of `FORMATS`.
    """

    kind: str


@attrs.frozen
class Enum:
    """A set of values. Only tags are `closed`; other enums accept values that a server adds."""

    values: tuple[Value, ...]
    closed: bool = False


@attrs.frozen
class Array:
    """A list."""

    item: Shape


@attrs.frozen
class Map:
    """An object with arbitrary keys, whose values all have the shape `item`."""

    item: Shape


@attrs.frozen
class Ref:
    """A reference by name to a model or an alias."""

    name: str


@attrs.frozen
class Union:
    """One of several shapes. `extensible` means that the document expects more variants."""

    members: tuple[Shape, ...]
    extensible: bool = False


Shape: TypeAlias = Scalar | Enum | Array | Map | Ref | Union

ANY, NULL, UNKNOWN = Scalar("any"), Scalar("null"), Scalar("unknown")
ABSENT = Scalar("unset")  # Only in shapes that are read back from generated code.
STRING, BINARY, BYTES = Scalar("string"), Scalar("binary"), Scalar("bytes")

FORMATS = {"date-time": "datetime", "date": "date", "uuid": "UUID", "decimal": "Decimal"}
"""The Python class of each string format that has one."""


@attrs.define
class Field:
    """A property of an object, under its JSON key. `name` is its name in Python."""

    key: str
    shape: Shape
    required: bool
    description: str = ""
    read_only: bool = False
    write_only: bool = False
    secret: bool = False
    name: str = ""
    schemas: Sequence[Node] = attrs.field(default=(), eq=False, repr=False)
    """Its declarations in the document, all of which apply."""

    @property
    def may_be_absent(self) -> bool:
        """One class serves both directions, and a read-only or write-only field is in just one."""
        return not self.required or self.read_only or self.write_only


@attrs.define
class Model:
    """An object with declared properties. If `nullable`, every reference to it allows null."""

    name: str
    pointer: str
    description: str
    fields: dict[str, Field] = attrs.Factory(dict)
    nullable: bool = False


@attrs.define
class Alias:
    """A named schema that is not an object."""

    name: str
    pointer: str
    description: str
    shape: Shape


def union(shapes: Iterable[Shape], *, extensible: bool = False) -> Shape:
    """The simplest shape for a value of any of `shapes`."""
    members: list[Shape] = []
    for shape in shapes:
        extensible |= isinstance(shape, Union) and shape.extensible
        members += shape.members if isinstance(shape, Union) else [shape]
    if len(members) == 1 and not extensible:
        return members[0]
    if not members or ANY in members:
        return ANY
    enums = [member for member in members if isinstance(member, Enum)]
    if len(enums) > 1:
        merged = Enum(tuple(dict.fromkeys(value for enum in enums for value in enum.values)))
        members = [merged if isinstance(member, Enum) else member for member in members]
    members = sorted(dict.fromkeys(members), key=lambda member: (member == NULL, member == UNKNOWN))
    return members[0] if len(members) == 1 and not extensible else Union(tuple(members), extensible)


def kind_of(value: Value) -> Scalar:
    """The type of an enum's value."""
    return Scalar({str: "string", int: "integer", bool: "boolean"}[type(value)])


def within(shape: Shape) -> Iterator[Shape]:
    """`shape` and the shapes inside it, without following references."""
    yield shape
    if isinstance(shape, Union):
        for member in shape.members:
            yield from within(member)
    elif isinstance(shape, Array | Map):
        yield from within(shape.item)


class Definitions(dict[str, Model | Alias]):
    """A document's models and aliases by name."""

    def members(self, shape: Shape) -> list[Shape]:
        """The alternatives of `shape`, with nested unions flattened and aliases resolved."""
        if not isinstance(shape, Union | Ref):
            return [shape]
        found: dict[Shape, None] = {}
        pending: list[Shape] = [shape]
        seen = set()
        while pending:
            shape = pending.pop()
            if shape in seen:
                continue
            seen.add(shape)
            definition = self[shape.name] if isinstance(shape, Ref) else None
            if isinstance(shape, Union):
                pending += reversed(shape.members)
            elif isinstance(definition, Alias):
                pending.append(definition.shape)
            else:
                found[shape] = None
                pending += [NULL] if definition and definition.nullable else []
        return list(found) or [ANY]

    def models(self, shape: Shape) -> list[Model]:
        """The models among the alternatives of `shape`."""
        named = (self[member.name] for member in self.members(shape) if isinstance(member, Ref))
        return [definition for definition in named if isinstance(definition, Model)]

    def is_structured(self, shape: Shape) -> bool:
        """Whether `shape` may be an object or an array."""
        return any(isinstance(member, Ref | Array | Map) for member in self.members(shape))

    def enum_values(self, shape: Shape) -> tuple[Value, ...]:
        """The values of `shape` if it is an enum or a nullable enum, and otherwise `()`."""
        members = [member for member in self.members(shape) if member != NULL]
        enums = [member for member in members if isinstance(member, Enum)]
        if len(enums) < len(members):
            return ()
        return tuple(dict.fromkeys(value for enum in enums for value in enum.values))

    def shapes(self, name: str) -> list[Shape]:
        """The shapes that a definition is made of."""
        definition = self[name]
        if isinstance(definition, Alias):
            return [definition.shape]
        return [field.shape for field in definition.fields.values()]

    def aliases_in(self, name: str, *, nested: bool = True) -> list[str]:
        """The aliases that alias `name` uses. Unless `nested`, not those inside arrays or maps."""
        (shape,) = self.shapes(name)
        parts = within(shape) if nested else shape.members if isinstance(shape, Union) else [shape]
        return [p.name for p in parts if isinstance(p, Ref) and isinstance(self[p.name], Alias)]

    def recursive_aliases(self, *, nested: bool = True) -> set[str]:
        """The aliases that lead back to themselves without passing through a model."""
        aliases = [name for name, definition in self.items() if isinstance(definition, Alias)]
        uses = {name: self.aliases_in(name, nested=nested) for name in aliases}
        found = set()
        for start in aliases:
            seen: set[str] = set()
            pending = list(uses[start])
            while pending and start not in seen:
                if (name := pending.pop()) not in seen:
                    seen.add(name)
                    pending += uses[name]
            if start in seen:
                found.add(start)
        return found

    def reached(self, shapes: Iterable[Shape]) -> set[str]:
        """The names of all the definitions that `shapes` refer to, directly or indirectly."""
        names: set[str] = set()
        pending = list(shapes)
        while pending:
            for shape in within(pending.pop()):
                if isinstance(shape, Ref) and shape.name not in names:
                    names.add(shape.name)
                    pending += self.shapes(shape.name)
        return names
