"""A schema with its validator and its strict conversions."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from attrs import evolve

from toolwire.core.derived import Derivable
from toolwire.core.readonly import read_only
from toolwire.errors import SchemaError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.derive.typed_schema import Mismatch

if TYPE_CHECKING:
    from toolwire.strict import Conversion, Dialect


class CompiledSchema(Derivable):
    """A read-only schema. Its validator and conversions are each made at first use."""

    def __init__(self, schema: JsonObject) -> None:
        self.schema: JsonObject = read_only(schema)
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
                outcome = evolve(outcome, schema=read_only(outcome.schema))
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


def compiled(schema: Mapping[str, Any]) -> CompiledSchema:
    """One `CompiledSchema` for all equal schemas, since some are built anew for each request."""
    return _from_json(jsonio.dumps(dict(schema)))


@lru_cache(maxsize=1024)
def _from_json(schema: bytes) -> CompiledSchema:
    return CompiledSchema(jsonio.loads(schema))
