"""Validation of a value against the schema that its author wrote."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from toolwire.errors import SchemaError
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.drafts import link, normalise, reachable
from toolwire.strict.patterns import compiled
from toolwire.strict.syntax import (
    HOLD_MAPS,
    child,
    is_number,
    is_schema,
    malformed,
    plain_copy,
    resolve,
)

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_PROBLEMS = 20
_MAX_MESSAGE = 300


def validator(schema: Any) -> Callable[[Any], list[str]]:
    """A function that lists what is wrong with a value, each problem with its path.

    No reference is fetched. A part of the schema that is invalid or cannot be resolved is
    passed over, and the rest still applies. `format` is an annotation, as in JSON Schema.
    """
    try:
        schema = plain_copy(schema)
    except SchemaError:
        schema = True
    checker = load(usable(schema) if is_schema(schema) else True)

    def problems(value: Any) -> list[str]:
        found = []
        try:
            for error in islice(checker.iter_errors(value), _MAX_PROBLEMS):
                found.append(_describe(error))
        except RecursionError:
            pass  # References that loop without consuming the value say nothing about it.
        return list(dict.fromkeys(found))

    return problems


def usable(schema: Any) -> Any:
    """Edit `schema` into valid draft 2020-12 whose references are all local pointers."""
    normalise(schema)
    nodes = [node for _, node in reachable(schema)]
    targets = [isinstance(n.get("$ref"), str) and resolve(schema, n["$ref"]) for n in nodes]
    for node in nodes:
        _prune(node)
    for node, target in zip(nodes, targets, strict=True):
        node.pop("$ref", None)
        if target and resolve(schema, link(target[0])):
            node["$ref"] = link(target[0])
    return schema


def _prune(node: JsonObject) -> None:
    for keyword in malformed(node):
        value = node.pop(keyword)
        if keyword in HOLD_MAPS and isinstance(value, dict):
            node[keyword] = {key: item if is_schema(item) else True for key, item in value.items()}
    for keyword in ("$id", "$schema", "$anchor", "$dynamicRef", "$dynamicAnchor"):
        node.pop(keyword, None)
    if "pattern" in node and (expression := compiled(node.pop("pattern"))):
        node["pattern"] = expression.pattern
    for pattern in list(node.get("patternProperties", ())):
        held = node["patternProperties"].pop(pattern)
        if expression := compiled(pattern):
            node["patternProperties"][expression.pattern] = held
        else:  # Nor can we tell any longer which properties are additional.
            node.pop("additionalProperties", None)
            node.pop("unevaluatedProperties", None)


def load(schema: Any) -> Any:
    """The jsonschema validator of a `usable` schema."""
    from referencing import Registry

    # An empty registry takes the place of the default one, which fetches references.
    return _validator_class()(schema, registry=Registry())


@cache
def _validator_class() -> Any:
    import jsonschema

    def multiple_of(_: Any, step: float, value: Any, __: Any) -> Iterator[ValidationError]:
        # In binary floating point, 0.3 is no multiple of 0.1.
        if is_number(value) and Fraction(str(value)) % Fraction(str(step)):
            yield jsonschema.ValidationError(f"{value!r} is not a multiple of {step!r}")

    extend: Any = jsonschema.validators.extend
    return extend(jsonschema.Draft202012Validator, {"multipleOf": multiple_of})


def _describe(error: ValidationError) -> str:
    path = child("", *error.absolute_path)
    return f"{path}: {error.message[:_MAX_MESSAGE]}" if path else error.message[:_MAX_MESSAGE]
