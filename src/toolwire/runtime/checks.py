"""Checks of arguments' types. A wrong one raises `RequestError` at once, and names the argument."""

from collections.abc import Iterable
from typing import Any

from toolwire.errors import RequestError


def wrong_type(owner: object, name: str, expected: str, value: object) -> RequestError:
    """The error for an argument of `owner`: an object being made, or a function's name.

    It omits the value, which may be a secret.
    """
    subject = owner if isinstance(owner, str) else type(owner).__name__
    found = "None" if value is None else type(value).__name__
    owned = f"{subject}'" if subject.endswith("s") else f"{subject}'s"
    return RequestError(f"{owned} {name} must be {expected}, not {found}.")


def argument(owner: object, name: str, value: object, kind: Any, expected: str) -> None:
    """Raise `wrong_type` unless `value` is an instance of `kind`, which `expected` describes."""
    if not isinstance(value, kind):
        raise wrong_type(owner, name, expected, value)


def arguments(owner: object, kind: Any, expected: str, /, **values: object) -> None:
    """`argument`, for several of one kind."""
    for name, value in values.items():
        argument(owner, name, value, kind, expected)


def sequence(owner: object, name: str, values: Any, kind: Any, expected: str) -> tuple[Any, ...]:
    """`values` as a tuple. Raises `wrong_type` unless they are an iterable of `kind`."""
    if not isinstance(values, Iterable) or isinstance(values, str | bytes):
        raise wrong_type(owner, name, expected, values)
    for value in (items := tuple(values)):
        argument(owner, name, value, kind, expected)
    return items
