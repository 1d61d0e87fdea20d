"""Finds what to correct in a value that does not fit its schema.

Goal: a few problems, each with its path, in time about linear in the value and the schema.

Plan: walk the schema and the value together, skipping the members that the `Checker` says fit. In a
union, follow the branch that the value's type and tag point to, or else the one that it got
furthest into. Results are memoised, since branches that share a recursive child would otherwise
take exponential time.
"""

import reprlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.patterns import matcher
from toolwire.strict.schema.syntax import UNIONS, child
from toolwire.strict.validation.branches import json_types
from toolwire.strict.validation.checker import Checker
from toolwire.strict.validation.salvage import children

_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")
_MAX_PROBLEMS = 20
# After this many subschemas, a problem is reported where it is met, with no cause.
_MAX_VISITS = 10_000
# Each nested subschema takes a few Python frames, so a deeper one is explained from the top.
_MAX_NESTING = 32
_CONTAINERS = (dict, list, tuple)
MAX_MESSAGE = 400
_MAX_QUOTED = 80

# Each keyword that looks at a value as a whole, and what to say after a value that fails it.
COMPLAINTS = {
    "enum": "is not one of {}",
    "const": "is not the expected {}",
    "type": "is not of type {}",
    "minimum": "is less than the minimum of {}",
    "maximum": "is greater than the maximum of {}",
    "exclusiveMinimum": "is less than or equal to the minimum of {}",
    "exclusiveMaximum": "is greater than or equal to the maximum of {}",
    "multipleOf": "is not a multiple of {}",
    "pattern": "does not match {}",
    "minLength": "is too short: the minimum length is {}",
    "maxLength": "is too long: the maximum length is {}",
    "minItems": "is too short: the minimum number of items is {}",
    "maxItems": "is too long: the maximum number of items is {}",
    "minProperties": "has too few properties: the minimum is {}",
    "maxProperties": "has too many properties: the maximum is {}",
    "uniqueItems": "has non-unique elements",
}

# Unlike `repr`, this takes no longer for a huge value than for a small one.
_brief = reprlib.Repr()
_brief.maxlevel = 3
_brief.maxstring = _brief.maxother = _MAX_QUOTED


class Problem(NamedTuple):
    """One thing that is wrong, at a JSON pointer into the value."""

    path: str
    message: str

    def __str__(self) -> str:
        message = shorten(self.message, MAX_MESSAGE)
        return f"{self.path}: {message}" if self.path else message


class _Postponed(Exception):
    """Holds the arguments of a call that would nest too deeply."""


class Explainer:
    """Explains one value that does not fit."""

    def __init__(self, checker: Checker, value: Any) -> None:
        self._checker = checker
        self._fits = checker.fits
        self._value = value
        self._sizes = sizes(value)
        self._known: dict[tuple[int, str, int], list[Problem]] = {}
        self._visits = 0
        self._nesting = 0

    def explain(self, root: Any) -> list[Problem]:
        """What is wrong with the value: at least one problem."""
        waiting: list[tuple[Any, ...]] = [(root, self._value, "")]
        while waiting:
            self._nesting = 0
            try:
                found = self._problems(*waiting[-1])
                waiting.pop()  # The call that needed this one now finds it memoised.
            except _Postponed as postponed:
                waiting.append(postponed.args)
        return found or [_not_allowed(self._value, "")]

    def _problems(self, node: Any, value: Any, path: str) -> list[Problem]:
        if (key := (id(node), path, id(value))) in self._known:
            return self._known[key]
        if self._nesting == _MAX_NESTING:
            raise _Postponed(node, value, path)
        self._visits += 1
        if isinstance(node, bool) or self._visits > _MAX_VISITS:
            found = [] if self._fits(node, value) else [_not_allowed(value, path)]
        else:
            self._nesting += 1
            found = [*islice(self._keywords(node, value, path), _MAX_PROBLEMS)]
            found = found or [*islice(self._unevaluated(node, value, path), _MAX_PROBLEMS)]
            self._nesting -= 1
        self._known[key] = found = list(dict.fromkeys(found))
        return found

    def _keywords(self, node: JsonObject, value: Any, path: str) -> Iterator[Problem]:
        for keyword, held in node.items():
            if keyword in COMPLAINTS:
                if not self._checker.satisfies(node, keyword, value):
                    yield Problem(path, complaint(keyword, held, value))
            elif keyword in ("$ref", "allOf"):
                for part in held if keyword == "allOf" else [held]:
                    yield from self._problems(part, value, path)
            elif keyword in UNIONS:
                yield from self._union(keyword, held, value, path)
            elif keyword == "if":
                outcome = "then" if self._fits(held, value) else "else"
                yield from self._problems(node.get(outcome, True), value, path)
            elif keyword == "not":
                if self._fits(held, value):
                    yield Problem(path, f"{quote(value)} must not match {quote(held)}")
            elif isinstance(value, dict):
                yield from self._object(node, keyword, value, path)
            elif isinstance(value, list | tuple):
                yield from self._array(node, keyword, value, path)

    def _object(
        self, node: JsonObject, keyword: str, value: JsonObject, path: str
    ) -> Iterator[Problem]:
        held = node[keyword]
        if keyword == "properties":
            yield from self._members(((k, held[k]) for k in held if k in value), value, path)
        elif keyword == "patternProperties":
            pairs = ((k, item) for p, item in held.items() for k in value if _matches(p, k))
            yield from self._members(pairs, value, path)
        elif keyword == "additionalProperties":
            yield from self._undeclared([node], held, value, path)
        elif keyword == "propertyNames":
            for name in value:
                for problem in self._problems(held, name, path):
                    yield Problem(path, f"the property name {problem.message}")
        elif keyword == "required":
            yield from (
                Problem(path, f"{k!r} is a required property") for k in held if k not in value
            )
        elif keyword == "dependentRequired":
            for name in filter(value.__contains__, held):
                missing = (other for other in held[name] if other not in value)
                yield from (Problem(path, f"{k!r} is required with {name!r}") for k in missing)
        elif keyword == "dependentSchemas":
            for name in filter(value.__contains__, held):
                yield from self._problems(held[name], value, path)

    def _array(self, node: JsonObject, keyword: str, value: Any, path: str) -> Iterator[Problem]:
        held, start = node[keyword], len(node.get("prefixItems", ()))
        if keyword == "prefixItems":
            yield from self._members(enumerate(held[: len(value)]), value, path)
        elif keyword == "items" and held is False and len(value) > start:
            yield Problem(path, complaint("maxItems", start, value))
        elif keyword == "items":
            yield from self._members(((i, held) for i in range(start, len(value))), value, path)
        elif keyword == "contains":
            count = sum(self._fits(held, item) for item in value)
            least, most = node.get("minContains", 1), node.get("maxContains", count)
            if not least <= count <= most:
                bound = f"at least {least}" if count < least else f"at most {most}"
                yield Problem(path, f"{bound} of the items must match {quote(held)}, not {count}")

    def _members(
        self, pairs: Iterable[tuple[Any, Any]], value: Any, path: str
    ) -> Iterator[Problem]:
        half = self._sizes[id(value)] // 2
        for key, node in pairs:
            # Testing the bulk of the value again at each level would be quadratic in its depth.
            if self._sizes.get(id(value[key]), 0) > half or not self._fits(node, value[key]):
                yield from self._problems(node, value[key], child(path, key))

    def _undeclared(
        self, nodes: list[JsonObject], held: Any, value: JsonObject, path: str
    ) -> Iterator[Problem]:
        """Check the properties that none of `nodes` declares against `held`."""
        names = [name for name in value if not any(_declares(node, name) for node in nodes)]
        if held is not False:
            yield from self._members(((name, held) for name in names), value, path)
        elif names:
            listed = ", ".join(map(quote, names[:_MAX_PROBLEMS]))
            yield Problem(path, f"additional properties are not allowed: {listed}")

    def _unevaluated(self, node: JsonObject, value: Any, path: str) -> Iterator[Problem]:
        """Blame these keywords only if nothing else failed, since any failure sets them off."""
        if node.keys().isdisjoint(_UNEVALUATED) or self._fits(node, value):
            return
        if isinstance(value, dict):
            applied = {id(node): node}
            for outer in (queue := [node]):
                for item in children(outer, same_value=True):
                    if id(item) not in applied and self._fits(item, value):
                        applied[id(item)] = item
                        queue.append(item)
            yield from self._undeclared(queue, node.get("unevaluatedProperties", True), value, path)
        else:
            yield Problem(path, f"{quote(value)} has items that its schema does not allow")

    def _union(self, keyword: str, union: list[Any], value: Any, path: str) -> list[Problem]:
        branches, kinds = self._checker.branches(union), json_types(value)
        typed = [branch for branch in branches if branch.allows_types(kinds)]
        tags = [branch.wrong_tag(value) for branch in typed]
        plausible = [branch for branch, tag in zip(typed, tags, strict=True) if not tag]
        if not plausible and len(names := {tag.name for tag in tags if tag}) == 1:
            if (name := names.pop()) is not None:
                value, path = value[name], child(path, name)
            return [Problem(path, complaint("enum", [tag.expected for tag in tags if tag], value))]
        outcomes = [self._problems(b.schema, value, path) for b in plausible or typed or branches]
        if keyword == "oneOf" and outcomes.count([]) > 1:
            return [Problem(path, "more than one alternative fits, where exactly one must")]
        return _closest(outcomes, path) if all(outcomes) else []


def _not_allowed(value: Any, path: str) -> Problem:
    return Problem(path, f"{quote(value)} is not allowed here")


def _closest(outcomes: list[list[Problem]], path: str) -> list[Problem]:
    """What the branches that fail deepest in the value agree on, or else a reason from each."""
    depths = [max(problem.path.count("/") for problem in found) for found in outcomes]
    deepest = max(depths)
    closest = [found for found, depth in zip(outcomes, depths, strict=True) if depth == deepest]
    if agreed := [problem for problem in closest[0] if all(problem in found for found in closest)]:
        return agreed
    # Paths are relative to the union, since a long one would crowd out the reasons.
    firsts = (Problem(at.removeprefix(path), message) for (at, message), *_ in closest)
    reasons = "; ".join(dict.fromkeys(map(str, firsts)))
    return [Problem(path, shorten(f"no alternative fits: {reasons}", MAX_MESSAGE))]


def _matches(pattern: str, name: str) -> bool:
    matches = matcher(pattern)
    return bool(matches and matches(name))


def _declares(node: JsonObject, name: str) -> bool:
    patterns = node.get("patternProperties", ())
    return name in node.get("properties", ()) or any(_matches(p, name) for p in patterns)


def complaint(keyword: str, expected: Any, value: Any) -> str:
    """The message for a value that fails one of `COMPLAINTS`."""
    listed = keyword == "type" and isinstance(expected, list)
    wanted = " or ".join(map(repr, expected)) if listed else repr(expected)
    return f"{quote(value)} {COMPLAINTS[keyword].format(wanted)}"


def quote(value: Any) -> str:
    """The start of a value, so that it does not crowd out the reason."""
    return shorten(_brief.repr(value), _MAX_QUOTED)


def shorten(text: str, length: int) -> str:
    """`text`, cut to at most `length` characters."""
    return text if len(text) <= length else f"{text[: length - 3]}..."


def levels(value: Any) -> Iterator[list[Any]]:
    """The objects and arrays in `value`, one level of nesting at a time. It does not recurse."""
    level = [value] if isinstance(value, _CONTAINERS) else []
    while level:
        yield level
        level = [
            item for outer in level for item in _contents(outer) if isinstance(item, _CONTAINERS)
        ]


def sizes(value: Any) -> dict[int, int]:
    """How many values each object and array in `value` holds at any depth, by its `id`."""
    found: dict[int, int] = {}
    for level in reversed(list(levels(value))):
        for outer in level:
            found[id(outer)] = len(outer) + sum(
                [found.get(id(item), 0) for item in _contents(outer)]
            )
    return found


def _contents(container: Any) -> Iterable[Any]:
    return container.values() if isinstance(container, dict) else container
