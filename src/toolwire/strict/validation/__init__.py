"""Validates values against a tool's original schema, with short messages for the model."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from toolwire.errors import SchemaError
from toolwire.strict.schema.syntax import is_schema, plain_copy
from toolwire.strict.validation.checker import Checker
from toolwire.strict.validation.explain import Explainer, levels
from toolwire.strict.validation.salvage import salvage

_MAX_DEPTH = 1000
# The library recurses in native code, once for each subschema at each level of the value, and
# overflowing that stack would kill the process.
_MAX_NATIVE_RECURSION = 5000
_TOO_DEEP = "the value is nested too deeply to be checked"


def validator(schema: Any) -> Callable[[Any], list[str]]:
    """A function that lists what is wrong with a value, each problem with its path.

    No reference is fetched. A part of the schema that is invalid or cannot be resolved is
    skipped, and the rest still applies. `format` is an annotation, as in JSON Schema.
    """
    try:
        schema = plain_copy(schema)
    except SchemaError:
        schema = None
    salvaged = salvage(schema if is_schema(schema) else True)
    checker = Checker(salvaged.root)
    max_depth = min(_MAX_DEPTH, _MAX_NATIVE_RECURSION // salvaged.longest_chain)

    def problems(value: Any) -> list[str]:
        if any(islice(levels(value), max_depth, None)):
            return [_TOO_DEEP]
        try:
            if checker.fits(salvaged.root, value):
                return []
            return [*map(str, Explainer(checker, value).explain(salvaged.root))]
        except RecursionError:
            return [_TOO_DEEP]
        except ValueError as error:
            return [f"the value is not JSON: {error}"]

    return problems
