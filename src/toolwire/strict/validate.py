"""Validates values against a tool's original schema, with short messages for the model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from toolwire.errors import SchemaError
from toolwire.runtime.jsonio import is_non_finite
from toolwire.strict.salvage import salvage
from toolwire.strict.schema.syntax import child, is_number, is_schema, plain_copy

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_PROBLEMS = 20
_MAX_QUOTED = 80
_MAX_MESSAGE = 400


def validator(schema: Any) -> Callable[[Any], list[str]]:
    """A function that lists what is wrong with a value, each problem with its path.

    No reference is fetched. A part of the schema that is invalid or cannot be resolved is
    skipped, and the rest still applies. `format` is an annotation, as in JSON Schema.
    """
    from referencing import Registry

    try:
        schema = plain_copy(schema)
    except SchemaError:
        schema = None
    schema = schema if is_schema(schema) else True
    # An empty registry takes the place of the default one, which fetches references.
    checker = _validator_class()(salvage(schema), registry=Registry())

    def problems(value: Any) -> list[str]:
        found: list[str] = []
        try:
            errors = (cause for error in checker.iter_errors(value) for cause in _causes(error))
            for error in islice(errors, _MAX_PROBLEMS):
                found.append(_describe(error))
        except RecursionError:
            found.append("the value is nested too deeply to be checked")
        except re.error:
            pass  # jsonschema joins patternProperties into one pattern, which may not compile.
        return list(dict.fromkeys(found))

    return problems


@cache
def _validator_class() -> Any:
    from fractions import Fraction

    import jsonschema

    def multiple_of(_: Any, step: float, value: Any, __: Any) -> Iterator[ValidationError]:
        # In binary floating point, 0.3 is no multiple of 0.1.
        infinite = is_non_finite(value)
        if is_number(value) and (infinite or Fraction(str(value)) % Fraction(str(step))):
            yield jsonschema.ValidationError(f"{value!r} is not a multiple of {step!r}")

    extend: Any = jsonschema.validators.extend
    return extend(jsonschema.Draft202012Validator, {"multipleOf": multiple_of})


def _causes(error: ValidationError) -> Iterator[ValidationError]:
    """For a union, the errors of the only plausible branch; otherwise the error itself."""
    candidates = [errors for errors in _branches(error) if not any(map(_rules_out, errors))]
    if len(candidates) == 1:
        for inner in candidates[0]:
            yield from _causes(inner)
    else:
        yield error


def _branches(error: ValidationError) -> list[list[ValidationError]]:
    branches: dict[Any, list[ValidationError]] = {}
    for inner in error.context or ():
        branches.setdefault(next(iter(inner.relative_schema_path), None), []).append(inner)
    return list(branches.values())


def _rules_out(error: ValidationError) -> bool:
    """Whether the error excludes its union branch: a wrong type or a wrong discriminator."""
    allowed: Any = error.validator_value
    literal = error.validator == "const" or (error.validator == "enum" and len(allowed) == 1)
    return (error.validator == "type" and not error.path) or (literal and len(error.path) <= 1)


def _describe(error: ValidationError) -> str:
    path = child("", *error.absolute_path)
    message = _message(error)
    return f"{path}: {message}" if path else message


def _message(error: ValidationError) -> str:
    quoted = repr(error.instance)
    message = error.message.replace(quoted, _shorten(quoted, _MAX_QUOTED), 1)
    if branches := _branches(error):
        reasons = dict.fromkeys(_describe(errors[0]) for errors in branches)
        message = f"no alternative fits: {'; '.join(reasons)}"
    elif error.validator == "oneOf" and "under each" in message:
        message = "more than one alternative fits, where exactly one must"
    return _shorten(message, _MAX_MESSAGE)


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
