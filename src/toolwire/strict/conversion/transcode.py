"""Values carried between a strict schema's shape and the original's."""

from typing import Any

from toolwire.errors import DecodeError
from toolwire.strict.conversion.graph import Slot, StrictType
from toolwire.strict.schema.syntax import child, is_of_type, place
from toolwire.strict.validate import validator


class Restorer:
    """Restores one value. It remembers what fits, or nested unions would cost exponential time."""

    def __init__(self) -> None:
        self._fitting: dict[tuple[StrictType, int], bool] = {}

    def restore(self, slot: Slot, value: Any, path: str) -> Any:
        """`value` in the original's shape; unchanged where it is not in the strict one."""
        shape = self._choose(slot, value)
        if shape is None:
            return value
        if shape.items:
            value = [self.restore(shape.items, v, f"{path}/{i}") for i, v in enumerate(value)]
        elif fields := shape.fields:
            value = {
                key: self.restore(fields[key], item, child(path, key)) if key in fields else item
                for key, item in value.items()
                if not (item is None and key in fields and fields[key].null_omits)
            }
        try:
            return shape.codec.decode(value) if shape.codec else value
        except ValueError as error:
            raise DecodeError(f"Cannot decode the value at {place(path)}: {error}") from None

    def _choose(self, slot: Slot, value: Any) -> StrictType | None:
        candidates = [shape for shape in slot.options if is_of_type(value, shape.type)]
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        # `unions.separate` saw to it that all the shapes that fit restore alike.
        for shape in candidates:
            if self._fits(shape, value):
                return shape
        if isinstance(value, dict):
            return max(candidates, key=lambda shape: self._likeness(shape, value))
        return None

    def _likeness(self, shape: StrictType, value: dict[str, Any]) -> tuple[int, bool]:
        fields = shape.fields
        fitting = sum(key in fields and self._holds(fields[key], value[key]) for key in value)
        return fitting, shape.codec is None

    def _holds(self, slot: Slot, value: Any) -> bool:
        if value is None:
            return slot.takes_null
        return any(self._fits(shape, value) for shape in slot.options)

    def _fits(self, shape: StrictType, value: Any) -> bool:
        if not is_of_type(value, shape.type):
            return False
        if not isinstance(value, dict | list):
            return shape.lists(value)
        if (key := (shape, id(value))) not in self._fitting:
            self._fitting[key] = self._contents_fit(shape, value)
        return self._fitting[key]

    def _contents_fit(self, shape: StrictType, value: Any) -> bool:
        if shape.items:
            return all(self._holds(shape.items, item) for item in value)
        return value.keys() <= shape.fields.keys() and all(
            self._holds(slot, value[key]) if key in value else slot.optional
            for key, slot in shape.fields.items()
        )


class _Misfit(Exception):
    def __init__(self, path: str, problem: str) -> None:
        self.path = path
        self.problem = problem


class Expresser:
    """Expresses one value, remembering each attempt for the same reason."""

    def __init__(self) -> None:
        # The value is kept so that its id is not reused.
        self._tried: dict[tuple[Slot, int], tuple[Any, Any]] = {}

    def express(self, slot: Slot, value: Any) -> Any:
        """`value` as the strict schema wants it."""
        try:
            return self._slot(slot, value, "")
        except _Misfit as misfit:
            message = f"Cannot express the value at {place(misfit.path)}: {misfit.problem}"
            raise DecodeError(message) from None

    def _slot(self, slot: Slot, value: Any, path: str) -> Any:
        if (key := (slot, id(value))) not in self._tried:
            self._tried[key] = value, self._first_fit(slot, value, path)
        if isinstance(result := self._tried[key][1], _Misfit):
            raise result
        return result

    def _first_fit(self, slot: Slot, value: Any, path: str) -> Any:
        if value is None and slot.null_is_default:
            return None
        misfits = []
        for shape in slot.options:
            try:
                return self._shape(shape, value, path)
            except _Misfit as misfit:
                misfits.append(misfit)
        return max(misfits, key=lambda misfit: len(misfit.path))

    def _shape(self, shape: StrictType, value: Any, path: str) -> Any:
        try:
            value = shape.codec.encode(value) if shape.codec else value
        except ValueError as error:
            raise _Misfit(path, str(error)) from None
        if not is_of_type(value, shape.type):
            raise _Misfit(path, f"expected the type {shape.type}")
        if not shape.lists(value):
            raise _Misfit(path, "it is not one of the allowed values")
        if shape.keywords and (problems := validator(shape.keywords)(value)):
            raise _Misfit(path, problems[0])
        if shape.items:
            return [self._slot(shape.items, v, f"{path}/{i}") for i, v in enumerate(value)]
        return self._members(shape, value, path) if shape.type == "object" else value

    def _members(self, shape: StrictType, value: dict[str, Any], path: str) -> dict[str, Any]:
        if unknown := value.keys() - shape.fields.keys():
            raise _Misfit(path, f"{min(unknown)!r} is not a declared property")
        members = {}
        for key, slot in shape.fields.items():
            if key in value:
                members[key] = self._slot(slot, value[key], child(path, key))
            elif slot.null_omits:
                members[key] = None
            elif slot.required:
                raise _Misfit(path, f"{key!r} is missing")
        return members
