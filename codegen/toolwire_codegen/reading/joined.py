"""A view of a document in which each reference to another file has the keys of its target.

It lets an overlay's JSONPath run through many files as if they were one. Files are loaded as the
path reaches them, and each value knows the node that really holds it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

from toolwire_codegen.errors import CodegenError
from toolwire_codegen.reading.document import Node, Place

_Entrances: TypeAlias = dict[Place, Place] | None
"""The one reference through which each target is entered, or `None` to enter through all."""

# Where a schema is used rather than named. There, keys beside `$ref` apply to that use alone.
_HOLDS_SCHEMA = ("schema", "items", "additionalProperties")
_HOLDS_SCHEMAS = ("properties", "allOf", "oneOf", "anyOf")


def joined(root: Node, *, each_file_once: bool) -> JoinedObject:
    """The view from `root`. A search of all descendants needs `each_file_once` in order to end."""
    return JoinedObject(root, {} if each_file_once else None)


def _view(node: Node, entrances: _Entrances) -> Any:
    if isinstance(node.value, dict):
        return JoinedObject(node, entrances)
    return JoinedList(node, entrances) if isinstance(node.value, list) else node.value


class JoinedObject(Mapping[str, Any]):
    """An object's own keys, and those of what it refers to in other files."""

    def __init__(self, node: Node, entrances: _Entrances) -> None:
        self.node = node
        self._entrances = entrances

    @cached_property
    def _chain(self) -> list[Node]:
        chain = [self.node]
        # A reference that cannot be followed may be the very thing that the overlay corrects.
        with suppress(CodegenError):
            while reference := (last := chain[-1]).text("$ref"):
                target = last.follow(reference)
                if not self._may_enter(target, last) or target.place in (n.place for n in chain):
                    break
                chain.append(target)
        return chain

    def _may_enter(self, target: Node, referrer: Node) -> bool:
        if not target.place[0] or not isinstance(target.value, dict):
            return False
        entrances = {} if self._entrances is None else self._entrances
        return entrances.setdefault(target.place, referrer.place) == referrer.place

    def owner(self, key: str) -> Node | None:
        """The node that holds `key`."""
        return next((node for node in self._chain if key in node), None)

    def destination(self, key: str, update: Collection[str]) -> Node:
        """The node in which an update with the keys `update` sets `key`."""
        *_, above, last = "", *self.node.place
        is_use = last in _HOLDS_SCHEMA or above in _HOLDS_SCHEMAS
        if "$ref" in update:
            return self.node
        owner = self.owner(key)
        if is_use and not (owner and isinstance(owner.get(key), dict | list)):
            return self.node
        return owner or self._chain[-1]

    def __getitem__(self, key: str) -> Any:
        if (owner := self.owner(key)) is None:
            raise KeyError(key)
        return _view(owner[key], self._entrances)

    def __iter__(self) -> Iterator[str]:
        return iter({key: None for node in self._chain for key in node.value})

    def __len__(self) -> int:
        return len(list(iter(self)))


class JoinedList(Sequence[Any]):
    """A list whose items are views."""

    def __init__(self, node: Node, entrances: _Entrances) -> None:
        self.node = node
        self._items = [_view(item, entrances) for item in node.elements()]

    def owner(self, index: int) -> Node:
        """The node that holds the item at `index`."""
        return self.node

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return self._items == other
