"""Finds the options of a union that can share a value, without comparing every pair.

Goal: time about linear in the branches of a large union. Those nearly always differ in a literal,
such as `"op": "and"`, or in a property's name.

Plan: index the options by their property names and by the literals allowed in each property. A
lookup takes the most selective entry. It returns a superset, which the caller still has to test.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Any

from toolwire.strict.conversion.graph import Slot, StrictType

_ITSELF = None  # In place of a property's name, for the literals of an option that is a scalar.


class Rivals:
    """An index of one union's options. Its results are in the options' order."""

    def __init__(self, options: Iterable[StrictType]) -> None:
        self._options = list(options)
        self._with_literal: dict[tuple[str | None, Hashable], list[int]] = defaultdict(list)
        self._unrestricted: dict[str | None, list[int]] = defaultdict(list)
        self._with_name: dict[str | None, list[int]] = defaultdict(list)
        self._without_name: dict[str | None, set[int]] = {}
        for index, option in enumerate(self._options):
            for name, literals, _ in _places(option):
                self._with_name[name].append(index)
                if literals is None:
                    self._unrestricted[name].append(index)
                for literal in literals or ():
                    self._with_literal[name, literal].append(index)

    def of_value(self, value: Any) -> list[StrictType]:
        """The options that a wire value may fit."""
        members = value.items() if isinstance(value, dict) else [(_ITSELF, value)]
        entries = [
            self._entries(name, [item] if isinstance(item, str | int | float) else None)
            for name, item in members
        ]
        return [self._options[index] for index in self._fewest(entries)]

    def on_the_wire(self, option: StrictType) -> list[int]:
        """The indexes of the options that may accept a wire value that `option` accepts."""
        return self._fewest(
            self._entries(name, literals)
            for name, literals, slot in _places(option)
            if not (slot and slot.optional)
        )

    def in_the_original(self, option: StrictType) -> list[int]:
        """Like `on_the_wire`, but an object there may also have undeclared properties."""
        return self._fewest(
            [*self._entries(name, literals), self._lacking(name)]
            for name, literals, slot in _places(option)
            if literals is not None and (slot is None or slot.required)
        )

    def _entries(self, name: str | None, literals: Iterable[Any] | None) -> list[Collection[int]]:
        if literals is None:
            return [self._with_name.get(name, ())]
        matching = (self._with_literal.get((name, literal), ()) for literal in literals)
        return [self._unrestricted.get(name, ()), *matching]

    def _lacking(self, name: str | None) -> set[int]:
        if name not in self._without_name:
            self._without_name[name] = set(range(len(self._options))) - set(self._with_name[name])
        return self._without_name[name]

    def _fewest(self, lookups: Iterable[list[Collection[int]]]) -> list[int]:
        everything: list[Collection[int]] = [range(len(self._options))]
        best = min(lookups, key=lambda entries: sum(map(len, entries)), default=everything)
        return sorted({index for entry in best for index in entry})


def _places(option: StrictType) -> Iterator[tuple[str | None, list[Any] | None, Slot | None]]:
    """Each property's name, the only literals that it allows if it lists them, and its slot."""
    if option.type != "object":
        yield _ITSELF, None if option.codec else option.enum, None
    for name, slot in option.fields.items():
        listed = not slot.takes_null and all(inner.enum is not None for inner in slot.options)
        yield (
            name,
            [v for inner in slot.options for v in inner.enum or ()] if listed else None,
            slot,
        )
