"""Measures a value without recursion, since it may be nested to any depth."""

from collections.abc import Iterable, Iterator
from typing import Any

CONTAINERS = (dict, list, tuple)


def levels(value: Any) -> Iterator[list[Any]]:
    """The objects and arrays in `value`, one level of nesting at a time."""
    level = [value] if isinstance(value, CONTAINERS) else []
    while level:
        yield level
        level = [
            item for outer in level for item in _members(outer) if isinstance(item, CONTAINERS)
        ]


def sizes(value: Any) -> dict[int, int]:
    """How many values each object and array in `value` holds at any depth, by its `id`."""
    found: dict[int, int] = {}
    for level in reversed(list(levels(value))):
        for outer in level:
            found[id(outer)] = len(outer) + sum(
                [found.get(id(item), 0) for item in _members(outer)]
            )
    return found


def _members(container: Any) -> Iterable[Any]:
    return container.values() if isinstance(container, dict) else container
