"""A strict schema as a graph, which knows how its values differ from the original's.

The graph has cycles where the schema is recursive, so its nodes compare by identity.
"""

from __future__ import annotations

from collections.abc import Container
from itertools import chain, count
from typing import Any

from attrs import Factory, define

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.conversion.encodings import Codec, Wrapped
from toolwire.strict.schema.syntax import same


@define
class Notes:
    """What the model is told about a value, beyond what strict mode enforces."""

    text: list[str] = Factory(list)
    annotations: JsonObject = Factory(dict)
    constraints: list[tuple[str, Any]] = Factory(list)


@define(eq=False)
class StrictType:
    """Values of one JSON type on the wire.

    Attributes:
        pointer: Where the original schema says this.
        keywords: The constraints that the dialect enforces.
        items: For an array.
        fields: For an object, which is closed.
        codec: Applies after the items or fields are restored, and before they are expressed.
        name: For its definition, if it is used more than once.
    """

    type: str
    pointer: str
    keywords: JsonObject = Factory(dict)
    enum: list[Any] | None = None
    items: Slot | None = None
    fields: dict[str, Slot] = Factory(dict)
    codec: Codec | None = None
    notes: Notes = Factory(Notes)
    name: str = ""

    @property
    def slots(self) -> list[Slot]:
        """The slots directly inside."""
        return [self.items] if self.items else list(self.fields.values())

    def lists(self, value: Any) -> bool:
        """Whether the enum, if there is one, has `value`."""
        return self.enum is None or any(same(value, allowed) for allowed in self.enum)


@define(eq=False)
class Slot:
    """A place for a value, such as a property, and the shapes that it may take.

    Attributes:
        optional: The property may be left out on the wire.
        null_omits: The property is required on the wire, where null stands for its absence.
        null_is_default: The original's null may be expressed as that absence.
        exclusive: The options come from a `oneOf`.
    """

    pointer: str
    options: list[StrictType] = Factory(list)
    optional: bool = False
    null_omits: bool = False
    null_is_default: bool = False
    exclusive: bool = False
    notes: Notes = Factory(Notes)

    @property
    def required(self) -> bool:
        """Whether the original value must be there."""
        return not (self.optional or self.null_omits)

    @property
    def takes_null(self) -> bool:
        """Whether null is valid here on the wire."""
        return self.null_omits or any(shape.type == "null" for shape in self.options)


def graph(root: Slot) -> tuple[list[Slot], list[StrictType]]:
    """Every slot and shape that `root` leads to, shallowest first."""
    slots = [root]
    shapes: dict[StrictType, None] = {}
    seen = {root}
    for slot in slots:
        for shape in slot.options:
            if shape not in shapes:
                shapes[shape] = None
                fresh = [inner for inner in shape.slots if inner not in seen]
                seen.update(fresh)
                slots += fresh
    return slots, list(shapes)


def wrapper(key: str, slot: Slot) -> StrictType:
    """An object whose one property holds the value."""
    return StrictType("object", slot.pointer, fields={key: slot}, codec=Wrapped(key), name=key)


def unused(name: str, taken: Container[str]) -> str:
    """`name`, numbered if it is taken."""
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)
