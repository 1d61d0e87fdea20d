"""Caches a schema's validator and strict conversions."""

import copy
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from toolwire.errors import SchemaError
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.derive.typed_schema import Mismatch

if TYPE_CHECKING:
    from toolwire.strict import Conversion, Dialect


class SchemaCache:
    """A copy of a schema, with its validator and its conversions, each made at first use."""

    def __init__(self, schema: JsonObject) -> None:
        self.schema = snapshot(schema)
        self._conversions: dict[tuple[Dialect, bool], Conversion | SchemaError] = {}
        self._validator: Callable[[Any], list[str]] | None = None

    def conversion(self, dialect: "Dialect", subject: str, *, typed: bool) -> "Conversion":
        """The schema in a strict dialect, or a `SchemaError` that names `subject`.

        A `typed` schema's values go to Python code, which fills in defaults.
        """
        if (outcome := self._conversions.get((dialect, typed))) is None:
            from toolwire.strict import convert

            try:
                outcome = convert(self.schema, dialect, defaults_apply=typed)
            except SchemaError as error:
                outcome = error.with_traceback(None)
            self._conversions[dialect, typed] = outcome
        if isinstance(outcome, SchemaError):
            message = f"{subject} cannot be strict for {dialect}: {outcome}"
            raise SchemaError(message, pointer=outcome.pointer)
        return outcome

    def validate(self, value: Any) -> Any:
        """Return the value if it is valid, or raise `Mismatch`."""
        if problems := self.problems(value):
            raise Mismatch([("", problem) for problem in problems])
        return value

    def problems(self, value: Any) -> list[str]:
        """What is wrong with the value."""
        if self._validator is None:
            from toolwire.strict import validator

            self._validator = validator(self.schema)
        return self._validator(value)


def snapshot(schema: Mapping[str, Any]) -> JsonObject:
    """A deep copy, unaffected by later changes to the original."""
    return copy.deepcopy(dict(schema))
