"""Compare what shapes leave out: bounds, patterns, formats and defaults.

A limit that is tightened breaks a request, and one that is loosened breaks a response. Where a
value has several alternatives of one JSON type, the loosest limit among them counts.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import islice, product
from typing import Any, NamedTuple, TypeAlias

from toolwire.runtime.jsonio import is_non_finite
from toolwire_codegen.modelling.schemas import keywords
from toolwire_codegen.modelling.schemas.keywords import all_of, alternatives
from toolwire_codegen.reading.document import Node, Place

_Parts: TypeAlias = list[Node]
"""Schemas that all apply to one value."""

_MAX_ALTERNATIVES = 256  # Of one value. The rest are not compared.
_KEYWORDS = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": ("minimum", "maximum", "multipleOf", "format"),
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}
_INSIDE = {"[]": "items", ".*": "additionalProperties"}
# Formats that rule out no value that the plain type would carry.
_NO_LIMIT = ("password", "binary", "int64", "double")


class LimitChange(NamedTuple):
    """A change at `step` below the value. A pattern that is replaced is both tighter and looser."""

    step: str
    keyword: str
    tighter: bool
    looser: bool
    message: str


class _Limit(NamedTuple):
    value: Any
    exclusive: bool = False

    def __str__(self) -> str:
        return json.dumps(self.value, ensure_ascii=False) + " (exclusive)" * self.exclusive


def changed_limits(
    old: Sequence[Node], new: Sequence[Node], step: str = "", seen: frozenset[Place] = frozenset()
) -> Iterator[LimitChange]:
    """The changes between two values, each given by the schemas that all apply to it."""
    before, after = _alternatives(old), _alternatives(new)
    for kind, listed in _KEYWORDS.items():
        was, now = ([p for p in side if _may_be(p, kind)] for side in (before, after))
        for keyword in listed if was and now else ():
            olds, news = ([_limits(parts, keyword) for parts in side] for side in (was, now))
            tighter, looser = not _covers(news, olds, keyword), not _covers(olds, news, keyword)
            if tighter or looser:
                message = f"{keyword} was {_shown(olds)}, and is now {_shown(news)}"
                yield LimitChange(step, keyword, tighter, looser, message)
    for inner, key in _INSIDE.items():
        olds_in, news_in = (_inside(side, key) for side in (before, after))
        if len(olds_in) == len(news_in) == 1 and (place := olds_in[0][-1].place) not in seen:
            yield from changed_limits(olds_in[0], news_in[0], step + inner, seen | {place})


def default_of(nodes: Sequence[Node]) -> str | None:
    """A value's default as JSON, if it has one that is not null."""
    stated = (part.get("default") for node in nodes for part in reversed([*all_of(node, set())]))
    value = next((one for one in stated if one is not None), None)
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return None if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _alternatives(nodes: Sequence[Node], seen: frozenset[Place] = frozenset()) -> list[_Parts]:
    visited = set(seen)
    parts = [part for node in nodes for part in all_of(node, visited)]
    unions = [
        [one for branch in listed for one in _alternatives([branch], frozenset(visited))]
        for listed in map(alternatives, parts)
        if listed
    ]
    chosen = islice(product(*unions), _MAX_ALTERNATIVES)
    return [[*parts, *(part for one in choice for part in one)] for choice in chosen]


def _may_be(parts: _Parts, kind: str) -> bool:
    stated = {"number" if t == "integer" else t for part in parts for t in keywords.types(part)}
    if stated:
        return kind in stated
    is_typed = any(keywords.has_structure(part) for part in parts)
    return not is_typed or any(key in part for part in parts for key in _hints(kind))


def _hints(kind: str) -> tuple[str, ...]:
    return {"array": ("items",), "object": ("properties",)}.get(kind, ())


def _inside(side: list[_Parts], key: str) -> list[_Parts]:
    found = ([part[key] for part in parts if isinstance(part.get(key), dict)] for parts in side)
    return list(filter(None, found))


def _limits(parts: _Parts, keyword: str) -> list[_Limit]:
    """The limits of one kind that all apply."""
    found = []
    for part in parts:
        value = part.get(keyword)
        if keyword in ("pattern", "format", "uniqueItems"):
            found += [_Limit(value)] if value and value not in _NO_LIMIT else []
        elif keyword in ("minimum", "maximum"):
            exclusive = part.get(f"exclusive{keyword.title()}")
            found += [_Limit(value, exclusive is True)] if _is_number(value) else []
            found += [_Limit(exclusive, True)] if _is_number(exclusive) else []
        elif _is_number(value) and (value > 0 or keyword.startswith("max")):
            found.append(_Limit(value))
    if any(keywords.types(part) == ["integer"] for part in parts):
        step = 1 if keyword == "minimum" else -1
        return [_Limit(v + step) if out and v % 1 == 0 else _Limit(v, out) for v, out in found]
    return found


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and not is_non_finite(value)


def _covers(wide: list[list[_Limit]], narrow: list[list[_Limit]], keyword: str) -> bool:
    """Whether each alternative in `narrow` is within one in `wide`."""
    implies = _implication(keyword)
    return all(
        any(all(any(implies(has, limit) for has in own) for limit in other) for other in wide)
        for own in narrow
    )


def _implication(keyword: str) -> Callable[[_Limit, _Limit], bool]:
    """The test of whether a value within one limit is always within another."""
    if keyword.startswith("min"):
        return lambda one, other: one >= other
    if keyword.startswith("max"):
        return lambda one, other: (-one.value, one.exclusive) >= (-other.value, other.exclusive)
    if keyword == "multipleOf":
        return lambda one, other: Fraction(str(one.value)) % Fraction(str(other.value)) == 0
    return lambda one, other: one == other


def _shown(side: list[list[_Limit]]) -> str:
    return " or ".join(dict.fromkeys(" and ".join(map(str, one)) or "not set" for one in side))
