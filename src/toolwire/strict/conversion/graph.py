"""The intermediate form of a conversion: a graph of slots and strict types.

A `Slot` is a place for a value, and lists the `StrictType`s allowed there. An object or array type
has slots in turn. Recursive schemas give cycles, so slots and types compare by identity.
"""

from __future__ import annotations

from collections.abc import Container
from itertools import chain, count
from typing import Any

from attrs import Factory, define

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.conversion.encodings import Codec, Wrapped
from toolwire.strict.schema.syntax import is_listed


@define
class Notes:
    """Descriptions, annotations and unenforced constraints to show to the model."""

    text: list[str] = Factory(list)
    annotations: JsonObject = Factory(dict)
    constraints: list[tuple[str, Any]] = Factory(list)


@define(eq=False)
class StrictType:
    """One JSON type as strict mode can enforce it, with the codec for its values, if any.

    Attributes:
        pointer: The JSON pointer of its source in the original schema.
        keywords: The constraints that the dialect enforces.
        items: The slot for an array's items.
        fields: The slots for an object's properties. No others are allowed.
        codec: Applies after the items or fields are restored, and before they are expressed.
        name: Its name under `$defs`, if it is used more than once.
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
        """The slots for its items or properties."""
        return [self.items] if self.items else list(self.fields.values())

    def enum_allows(self, value: Any) -> bool:
        """Whether `value` is in the enum; true if there is no enum."""
        return self.enum is None or is_listed(value, self.enum)


@define(eq=False)
class Slot:
    """A place for a value, such as a property, and the strict types allowed there.

    Attributes:
        optional: The property may be left out on the wire.
        null_omits: The property is required on the wire, where null stands for its absence.
        null_is_default: The default is null, so an original null may be sent as absence.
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
        """Whether the original schema requires the value."""
        return not (self.optional or self.null_omits)

    @property
    def takes_null(self) -> bool:
        """Whether null is valid here on the wire."""
        return self.null_omits or any(strict_type.type == "null" for strict_type in self.options)


def graph(root: Slot) -> tuple[list[Slot], list[StrictType]]:
    """Every slot and strict type reachable from `root`, in breadth-first order."""
    slots = [root]
    strict_types: dict[StrictType, None] = {}
    seen = {root}
    for slot in slots:
        for strict_type in slot.options:
            if strict_type not in strict_types:
                strict_types[strict_type] = None
                fresh = [inner for inner in strict_type.slots if inner not in seen]
                seen.update(fresh)
                slots += fresh
    return slots, list(strict_types)


def wrapper(key: str, slot: Slot) -> StrictType:
    """An object whose one property holds the value."""
    return StrictType("object", slot.pointer, fields={key: slot}, codec=Wrapped(key), name=key)


def unused(name: str, taken: Container[str]) -> str:
    """`name`, with a numeric suffix if it is already taken."""
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)
