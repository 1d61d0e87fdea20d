"""Translates values between the strict schema and the original, by walking the graph.

Restoring picks the strict type that a wire value matches, restores its contents, then decodes it.
Expressing does the reverse, trying each option of a slot in turn. Both memoise their matches, since
nested unions would otherwise take exponential time.
"""

from collections.abc import Callable, Iterator
from typing import Any

from toolwire.errors import DecodeError
from toolwire.strict.conversion.graph import Slot, StrictType
from toolwire.strict.conversion.rivals import Rivals
from toolwire.strict.schema.syntax import child, is_of_type, place
from toolwire.strict.validation import validator

# Trying each of this many options is quicker than indexing them.
_MAX_UNINDEXED = 8


class _Shortlists:
    """Narrows large unions to the options that a value may fit."""

    def __init__(self) -> None:
        self._indexes: dict[Slot, Rivals] = {}

    def of(self, slot: Slot, value: Any) -> list[StrictType]:
        if len(slot.options) <= _MAX_UNINDEXED:
            return slot.options
        if slot not in self._indexes:
            self._indexes[slot] = Rivals(slot.options)
        return self._indexes[slot].of_value(value)


class Restorer:
    """Translates one value from strict form to the original. Use a new instance for each."""

    def __init__(self) -> None:
        self._fitting: dict[tuple[StrictType, int], bool] = {}
        self._shortlists = _Shortlists()

    def restore(self, slot: Slot, value: Any, path: str) -> Any:
        """`value` in its original form. Parts that match no strict type are left unchanged."""
        strict_type = self._choose(slot, value)
        if strict_type is None:
            return value
        if strict_type.items:
            value = [self.restore(strict_type.items, v, f"{path}/{i}") for i, v in enumerate(value)]
        elif fields := strict_type.fields:
            value = {
                key: self.restore(fields[key], item, child(path, key)) if key in fields else item
                for key, item in value.items()
                if not (item is None and key in fields and fields[key].null_omits)
            }
        try:
            return strict_type.codec.decode(value) if strict_type.codec else value
        except ValueError as error:
            raise DecodeError(f"Cannot decode the value at {place(path)}: {error}") from None

    def _choose(self, slot: Slot, value: Any) -> StrictType | None:
        # `branches.separate` ensures that all matching types restore the value the same way.
        for strict_type in self._shortlists.of(slot, value) if len(slot.options) > 1 else ():
            if self._fits(strict_type, value):
                return strict_type
        candidates = [
            strict_type for strict_type in slot.options if is_of_type(value, strict_type.type)
        ]
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        if isinstance(value, dict):
            return max(candidates, key=lambda strict_type: self._likeness(strict_type, value))
        return None

    def _likeness(self, strict_type: StrictType, value: dict[str, Any]) -> tuple[int, bool]:
        """Rank an imperfect match: by matching properties, then by having no codec."""
        fields = strict_type.fields
        fitting = sum(key in fields and self._fits_slot(fields[key], value[key]) for key in value)
        return fitting, strict_type.codec is None

    def _fits_slot(self, slot: Slot, value: Any) -> bool:
        if value is None:
            return slot.takes_null
        return any(
            self._fits(strict_type, value) for strict_type in self._shortlists.of(slot, value)
        )

    def _fits(self, strict_type: StrictType, value: Any) -> bool:
        if not is_of_type(value, strict_type.type):
            return False
        if not isinstance(value, dict | list):
            return strict_type.enum_allows(value)
        if (key := (strict_type, id(value))) not in self._fitting:
            self._fitting[key] = self._contents_fit(strict_type, value)
        return self._fitting[key]

    def _contents_fit(self, strict_type: StrictType, value: Any) -> bool:
        if strict_type.items:
            return all(self._fits_slot(strict_type.items, item) for item in value)
        return value.keys() <= strict_type.fields.keys() and all(
            self._fits_slot(slot, value[key]) if key in value else slot.optional
            for key, slot in strict_type.fields.items()
        )


class _Mismatch(Exception):
    def __init__(self, path: str, problem: str) -> None:
        self.path = path
        self.problem = problem


class Expresser:
    """Translates one value from the original form to strict. Use a new instance for each."""

    def __init__(self) -> None:
        # The value is kept so that its id is not reused.
        self._tried: dict[tuple[Slot, int], tuple[Any, Any]] = {}
        self._shortlists = _Shortlists()
        self._validators: dict[StrictType, Callable[[Any], list[str]]] = {}

    def express(self, slot: Slot, value: Any) -> Any:
        """`value` in strict form. Raises `DecodeError` if it has none."""
        try:
            return self._slot(slot, value, "")
        except _Mismatch as mismatch:
            message = f"Cannot express the value at {place(mismatch.path)}: {mismatch.problem}"
            raise DecodeError(message) from None

    def _slot(self, slot: Slot, value: Any, path: str) -> Any:
        if (key := (slot, id(value))) not in self._tried:
            self._tried[key] = value, self._first_fit(slot, value, path)
        if isinstance(result := self._tried[key][1], _Mismatch):
            raise result
        return result

    def _first_fit(self, slot: Slot, value: Any, path: str) -> Any:
        if value is None and slot.null_is_default:
            return None
        mismatches = []
        for strict_type in self._in_order_of_trial(slot, value):
            try:
                return self._strict_type(strict_type, value, path)
            except _Mismatch as mismatch:
                mismatches.append(mismatch)
        return max(mismatches, key=lambda mismatch: len(mismatch.path))

    def _in_order_of_trial(self, slot: Slot, value: Any) -> Iterator[StrictType]:
        """The shortlist, then the rest: it goes by wire form, so it can miss an encoded option."""
        yield from (likely := dict.fromkeys(self._shortlists.of(slot, value)))
        yield from (option for option in slot.options if option not in likely)

    def _problems(self, strict_type: StrictType, value: Any) -> list[str]:
        if strict_type not in self._validators:
            self._validators[strict_type] = validator(strict_type.keywords)
        return self._validators[strict_type](value)

    def _strict_type(self, strict_type: StrictType, value: Any, path: str) -> Any:
        try:
            value = strict_type.codec.encode(value) if strict_type.codec else value
        except ValueError as error:
            raise _Mismatch(path, str(error)) from None
        if not is_of_type(value, strict_type.type):
            raise _Mismatch(path, f"expected the type {strict_type.type}")
        if not strict_type.enum_allows(value):
            raise _Mismatch(path, "it is not one of the allowed values")
        if strict_type.keywords and (problems := self._problems(strict_type, value)):
            raise _Mismatch(path, problems[0])
        if strict_type.items:
            return [self._slot(strict_type.items, v, f"{path}/{i}") for i, v in enumerate(value)]
        return self._members(strict_type, value, path) if strict_type.type == "object" else value

    def _members(self, strict_type: StrictType, value: dict[str, Any], path: str) -> dict[str, Any]:
        if unknown := value.keys() - strict_type.fields.keys():
            raise _Mismatch(path, f"{min(unknown)!r} is not a declared property")
        members = {}
        for key, slot in strict_type.fields.items():
            if key in value:
                members[key] = self._slot(slot, value[key], child(path, key))
            elif slot.null_omits:
                members[key] = None
            elif slot.required:
                raise _Mismatch(path, f"{key!r} is missing")
        return members
