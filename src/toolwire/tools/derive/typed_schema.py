"""`TypedSchema`: a Python type's JSON Schema, paired with a loader from JSON to that type."""

from collections.abc import Callable, Iterable
from typing import Any

from attrs import evolve, frozen

from toolwire.runtime import digits
from toolwire.runtime.jsonio import JsonObject

_MAX_PROBLEMS = 10


class Mismatch(Exception):
    """A value does not match its schema. Each problem is a JSON pointer and a message."""

    def __init__(self, problems: str | list[tuple[str, str]]) -> None:
        self.problems = [("", problems)] if isinstance(problems, str) else problems

    def under(self, key: str | int) -> list[tuple[str, str]]:
        """The problems with `key` prepended to their pointers."""
        import jsonpointer

        step = jsonpointer.escape(str(key))
        return [(f"/{step}{pointer}", text) for pointer, text in self.problems]

    def __str__(self) -> str:
        lines = [f"- {at}: {text}" if at else f"- {text}" for at, text in self.problems]
        if (more := len(lines) - _MAX_PROBLEMS) > 0:
            lines[_MAX_PROBLEMS:] = [f"- and {more} more"]
        return "\n".join(lines)


@frozen(eq=False, repr=False)
class TypedSchema:
    """A schema and its loader, built together so that they cannot disagree.

    Attributes:
        expected: What the model should have written, such as "an integer".
        fits: A shallow check of a value, such as its JSON type. Contents are not checked.
        build: Converts a value that fits to the Python type, or raises `Mismatch`.
        distance: Scores a value that fits by its wrong keys and discriminators. Unions prefer
            the member with the lowest score.
    """

    schema: JsonObject
    expected: str
    fits: Callable[[Any], bool]
    build: Callable[[Any], Any] = lambda value: value
    distance: Callable[[Any], int] = lambda value: 0

    def load(self, value: Any) -> Any:
        """Convert a JSON value to the Python type, or raise `Mismatch`."""
        if not self.fits(value):
            raise Mismatch(f"expected {self.expected}, got {show(value)}")
        return self.build(value)

    def with_keywords(self, **keywords: Any) -> "TypedSchema":
        """A copy with keywords added to its schema. Loading is unchanged."""
        return evolve(self, schema=self.schema | keywords)


def load_all(
    entries: Iterable[tuple[str | int, TypedSchema, Any]], known: Iterable[tuple[str, str]] = ()
) -> list[Any]:
    """Load each value, and report all problems together so that one retry can fix them."""
    loaded, problems = [], list(known)
    for key, typed, value in entries:
        try:
            loaded.append(typed.load(value))
        except Mismatch as mismatch:
            problems += mismatch.under(key)
    if problems:
        raise Mismatch(problems)
    return loaded


def show(value: Any, limit: int = 80) -> str:
    """A value as JSON, truncated for use in a message."""
    text = digits.write(value)
    return text if len(text) <= limit else f"{text[:limit]}..."
