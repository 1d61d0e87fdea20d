"""Applies `Annotated` metadata: descriptions and constraints.

Markers are recognised by their attribute names, which annotated-types, pydantic and msgspec share,
so none of those is a dependency.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from attrs import evolve

from toolwire.plain import to_plain
from toolwire.runtime.digits import rounded
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.derive import pydantic_fields
from toolwire.tools.derive.annotations import Unsupported
from toolwire.tools.derive.typed_schema import Mismatch, TypedSchema, show


def _is_multiple(value: Any, step: Any) -> bool:
    from fractions import Fraction  # In binary floats, 0.3 is no multiple of 0.1.

    return Fraction(str(value)) % Fraction(str(step)) == 0


def _matches(text: object, regex: str | re.Pattern[str]) -> bool:
    """Search with the schema validator's engine, since `re` can backtrack for minutes."""
    from toolwire.strict.schema.patterns import matcher

    if not isinstance(text, str):
        raise TypeError("only strings match patterns")
    source = regex
    if isinstance(source, re.Pattern):
        flags = "".join(letter for letter in "aimsx" if source.flags & getattr(re, letter.upper()))
        source = f"(?{flags}){source.pattern}" if flags else source.pattern
    # A few patterns, such as those with the ASCII flag, can be read only by `re`.
    return bool((matcher(source) or re.compile(regex).search)(text))


def _numeric(keyword: str) -> dict[str, str]:
    return {"integer": keyword, "number": keyword}


# For each marker attribute: its test, its wording in messages, and its keyword by JSON type.
_RULES: dict[str, tuple[Callable[[Any, Any], object], str, dict[str, str]]] = {
    "gt": (operator.gt, "be greater than", _numeric("exclusiveMinimum")),
    "ge": (operator.ge, "be at least", _numeric("minimum")),
    "lt": (operator.lt, "be less than", _numeric("exclusiveMaximum")),
    "le": (operator.le, "be at most", _numeric("maximum")),
    "multiple_of": (_is_multiple, "be a multiple of", _numeric("multipleOf")),
    "min_length": (
        lambda value, size: len(value) >= size,
        "have a length of at least",
        {"string": "minLength", "array": "minItems", "object": "minProperties"},
    ),
    "max_length": (
        lambda value, size: len(value) <= size,
        "have a length of at most",
        {"string": "maxLength", "array": "maxItems", "object": "maxProperties"},
    ),
    "pattern": (_matches, "match", {"string": "pattern"}),
}


def flatten(metadata: Iterable[Any]) -> Iterator[Any]:
    """The markers, with groups such as `Interval` and pydantic's `Field` expanded."""
    for marker in metadata:
        if getattr(marker, "__is_annotated_types_grouped_metadata__", False):
            yield from flatten(marker)
        else:
            yield marker
            if pydantic_fields.is_field(marker):
                yield from flatten(marker.metadata)


def needs_pydantic(marker: object) -> bool:
    """Whether the marker asks for something that only pydantic can do, such as a validator."""
    if type(marker).__name__ == "_PydanticGeneralMetadata":
        return any(name not in _RULES for name, value in vars(marker).items() if value is not None)
    if pydantic_fields.is_field(marker):
        return getattr(marker, "discriminator", None) is not None
    return hasattr(marker, "__get_pydantic_core_schema__")


def annotate(typed: TypedSchema, markers: Iterable[Any]) -> TypedSchema:
    """Apply the markers' descriptions and constraints. Unknown markers are ignored."""
    notes = []
    for marker in markers:
        if isinstance(marker, Mapping):
            typed = _with_raw_keywords(typed, dict(marker))
        elif type(marker).__name__ in ("Predicate", "Not"):
            test = marker if callable(marker) else marker.func
            typed = _with_check(
                typed, test, f"satisfy {getattr(marker.func, '__name__', 'its check')}"
            )
        elif type(marker).__name__ == "Timezone":
            typed, sentence = _with_timezone(typed, marker.tz)
            notes.append(sentence)
        elif text := _description(marker):
            typed = typed.with_keywords(description=text)
        if pydantic_fields.is_field(marker) and (
            added := pydantic_fields.keywords(marker, typed.schema)
        ):
            typed = _with_raw_keywords(typed, added)
        for name in _RULES:
            limit = marker if isinstance(marker, re.Pattern) else getattr(marker, name, None)
            if limit is not None and hasattr(marker, name):
                typed, note = _with_limit(typed, name, limit)
                notes += [note] if note else []
    if notes:
        typed = typed.with_keywords(
            description=" ".join([typed.schema.get("description", ""), *notes]).strip()
        )
    return typed


def _description(marker: object) -> str | None:
    texts = marker, getattr(marker, "description", None), getattr(marker, "documentation", None)
    return next((text for text in texts if isinstance(text, str)), None)


def _with_timezone(typed: TypedSchema, zone: object) -> tuple[TypedSchema, str]:
    if zone is not None and zone is not ...:
        raise Unsupported("JSON has offsets but no time zones. Use Timezone(...) or Timezone(None)")
    requirement = f"have {'a' if zone else 'no'} UTC offset"
    return _with_check(
        typed, lambda value: bool(value.tzinfo) == bool(zone), requirement
    ), f"Must {requirement}."


def _with_limit(typed: TypedSchema, name: str, limit: Any) -> tuple[TypedSchema, str | None]:
    """Apply one of `_RULES`. Also returns a sentence to describe it, if no keyword can."""
    test, wording, keywords = _RULES[name]
    written = limit.pattern if isinstance(limit, re.Pattern) else to_plain(limit)
    requirement = f"{wording} {written}"
    typed = _with_check(
        typed, lambda value: test(value, limit), requirement, on_text="string" in keywords
    )
    flagged = isinstance(limit, re.Pattern) and limit.flags != re.UNICODE
    if flagged or (isinstance(written, str) and name != "pattern"):  # Such as a bound on a date.
        return typed, f"Must {requirement}."
    if (schema := _with_keyword(typed.schema, keywords, written)) is typed.schema:
        if "$ref" in schema or not schema.keys() & {"type", "anyOf"}:
            return typed, f"Must {requirement}."
        raise Unsupported(f"the constraint {name}={written!r} does not apply to {typed.expected}")
    return evolve(typed, schema=schema), None


def _with_keyword(schema: JsonObject, keywords: dict[str, str], limit: Any) -> JsonObject:
    """The schema with the limit added, or the same object if the limit does not apply to it."""
    if "anyOf" in schema:
        members = [_with_keyword(each, keywords, limit) for each in schema["anyOf"]]
        untouched = all(map(operator.is_, members, schema["anyOf"]))
        return schema if untouched else schema | {"anyOf": members}
    if not (keyword := keywords.get(str(schema.get("type")))):
        return schema
    if keyword in schema and (side := re.search("min|max", keyword.lower())):
        limit = (max if side[0] == "min" else min)(limit, schema[keyword])
    return schema | {keyword: limit}


def _with_check(
    typed: TypedSchema, test: Callable[[Any], object], requirement: str, *, on_text: bool = False
) -> TypedSchema:
    """Add a check on loading. With `on_text`, it gets the JSON string, not the parsed value."""

    def build(value: Any) -> Any:
        loaded = typed.build(value)
        try:
            passed = loaded is None or test(value if on_text and isinstance(value, str) else loaded)
        except TypeError:
            # In a union, skip a rule that does not apply to this member's type. Comparing naive
            # and aware times also raises TypeError, and that is a real failure.
            passed = "anyOf" in typed.schema and not hasattr(loaded, "tzinfo")
        if not passed:
            raise Mismatch(f"must {requirement}, got {show(value)}")
        return loaded

    return evolve(typed, build=build)


def _with_raw_keywords(typed: TypedSchema, keywords: JsonObject) -> TypedSchema:
    from toolwire import strict
    from toolwire.strict.schema.patterns import portable
    from toolwire.strict.schema.syntax import malformed, walk

    # The validator skips what it cannot read, which would leave the argument unchecked.
    for _, node in walk(keywords):
        for keyword, expected in malformed(node).items():
            raise Unsupported(f"its keyword {keyword} must be {expected}")
        if "pattern" in node and portable(node["pattern"]) is None:
            raise Unsupported(f"its pattern {node['pattern']!r} cannot be compiled")
    validator = cache(lambda: strict.validator(keywords))

    def build(value: Any) -> Any:
        loaded = typed.build(value)
        if problems := validator()(rounded(value)):
            raise Mismatch([("", problem) for problem in problems])
        return loaded

    return evolve(typed, schema=typed.schema | keywords, build=build)
