"""A type as a model meets it: a JSON Schema, and the way from JSON to a value of the type."""

from collections.abc import Callable, Iterable
from typing import Any

import jsonpointer
from attrs import evolve, frozen

from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject

_MAX_PROBLEMS = 10


class Mismatch(Exception):
    """JSON does not fit a shape. Each problem is a JSON pointer and what is wrong there."""

    def __init__(self, problems: str | list[tuple[str, str]]) -> None:
        self.problems = [("", problems)] if isinstance(problems, str) else problems

    def under(self, key: str | int) -> list[tuple[str, str]]:
        """The problems as seen from the parent of `key`."""
        step = jsonpointer.escape(str(key))
        return [(f"/{step}{pointer}", text) for pointer, text in self.problems]

    def __str__(self) -> str:
        lines = [f"- {at}: {text}" if at else f"- {text}" for at, text in self.problems]
        if (more := len(lines) - _MAX_PROBLEMS) > 0:
            lines[_MAX_PROBLEMS:] = [f"- and {more} more"]
        return "\n".join(lines)


@frozen
class TypedSchema:
    """A schema and its reader, built together so that they cannot disagree.

    Attributes:
        expected: What the model should have written, such as "an integer".
        fits: Whether a value is meant as this shape, without looking inside it.
        build: Makes the typed value of one that fits, or raises `Mismatch`.
        distance: For one that fits, how wrong its keys and tags are. Unions choose by it.
    """

    schema: JsonObject
    expected: str
    fits: Callable[[Any], bool]
    build: Callable[[Any], Any] = lambda value: value
    distance: Callable[[Any], int] = lambda value: 0

    def load(self, value: Any) -> Any:
        """The typed value, or `Mismatch`."""
        if not self.fits(value):
            raise Mismatch(f"expected {self.expected}, got {show(value)}")
        return self.build(value)

    def saying(self, **keywords: Any) -> "TypedSchema":
        """The shape with more keywords in its schema."""
        return evolve(self, schema=self.schema | keywords)


def load_all(
    entries: Iterable[tuple[str | int, TypedSchema, Any]], known: Iterable[tuple[str, str]] = ()
) -> list[Any]:
    """Load each value by its shape. All problems come at once, so one retry can mend them."""
    loaded, problems = [], list(known)
    for key, shape, value in entries:
        try:
            loaded.append(shape.load(value))
        except Mismatch as mismatch:
            problems += mismatch.under(key)
    if problems:
        raise Mismatch(problems)
    return loaded


def show(value: Any, limit: int = 80) -> str:
    """A JSON value, short enough for a message."""
    text = jsonio.dumps(value).decode()
    return text if len(text) <= limit else f"{text[:limit]}..."
