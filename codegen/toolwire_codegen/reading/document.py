"""Navigate a loaded document and follow its `$ref`s, keeping locations for error messages."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

import attrs
import jsonpointer

from toolwire_codegen.errors import CodegenError, DanglingReferenceError, Note, printable
from toolwire_codegen.reading.parse import MAX_BYTES, parse_file, unshared

Place: TypeAlias = tuple[str, ...]
"""A location: a path relative to the main file ("" for that file), then the keys to a value."""

_MAX_SHOWN = 200  # Characters of a reference quoted in an error message.


class Document:
    """An OpenAPI document as plain data. Files that it references are loaded on first use."""

    def __init__(self, path: Path, data: Any, ref_root: Path, notes: list[Note]) -> None:
        self.path = path
        self.notes = notes
        self.root = Node(self, data, ("",))
        self._ref_root = ref_root
        self._files = {Path(os.path.realpath(path)): self.root}
        self._identified: dict[str, dict[str, Node]] = {}
        self._bytes = 0
        self.targets: dict[tuple[str, str], Node] = {}
        """What `Node.target` has found, by the file and the text of the reference."""

    def file(self, name: str, referrer: Node) -> Node:
        """The root node of the file `name`, resolved relative to `referrer`."""
        here = self.path.parent / (referrer.place[0] or self.path.name)
        wanted = here.parent / printable(name.replace("\\", "/"))
        real = Path(os.path.realpath(wanted))
        if real not in self._files:
            if not real.is_relative_to(os.path.realpath(self._ref_root)):
                raise referrer.error(
                    f"the reference to {name!r} leaves the directory {self._ref_root}. "
                    "If you trust it, name a wider one with --ref-root."
                )
            if not os.path.isfile(real):
                raise DanglingReferenceError(f"{name[:_MAX_SHOWN]!r} points to no file")
            self._bytes += real.stat().st_size
            if self._bytes > MAX_BYTES:
                raise referrer.error(f"the files referred to are over {MAX_BYTES >> 20} MiB.")
            relative = Path(os.path.relpath(wanted, self.path.parent)).as_posix()
            self._files[real] = Node(self, unshared(parse_file(wanted, self.notes)), (relative,))
        return self._files[real]

    def top(self, node: Node) -> Node:
        """The root node of the file that contains `node`."""
        return self.file(Path(node.place[0]).name, node) if node.place[0] else self.root

    def forget_identifiers(self) -> None:
        """Discard `targets` and the index of `identified`, after the data has changed."""
        self.targets.clear()
        self._identified.clear()

    def identified(self, top: Node) -> dict[str, Node]:
        """Index a file's schemas by `$id` and by `#` plus `$anchor`."""
        if top.place[0] not in self._identified:
            found = self._identified[top.place[0]] = {}
            pending = [top]
            while pending:
                node = pending.pop()
                names = (node.text("$id"), f"#{node.text('$anchor')}")
                found.update((name, node) for name in names if name.strip("#"))
                inside = [child for _, child in node.items()] + node.elements()
                pending += [child for child in inside if isinstance(child.value, dict | list)]
        return self._identified[top.place[0]]


@attrs.define(eq=False)  # Not frozen, which would double the cost of making one.
class Node:
    """A value and its location. Looking up a missing key gives a node whose value is `None`."""

    document: Document
    value: Any
    place: Place
    is_missing: bool = False
    """It stands in for the target of a dangling reference."""

    def __getitem__(self, key: str) -> Node:
        return Node(self.document, self.get(key), (*self.place, key))

    def listed(self, key: str) -> list[Node]:
        """The items of the array under `key`."""
        return self[key].elements() if isinstance(self.value, dict) and key in self.value else []

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def get(self, key: str) -> Any:
        """The plain value of a key, or `None`."""
        return self.value.get(key) if isinstance(self.value, dict) else None

    def has_any(self, keys: Iterable[str]) -> bool:
        """Whether any of `keys` has a value that is not empty or false."""
        return isinstance(self.value, dict) and any(map(self.value.get, keys))

    def text(self, key: str) -> str:
        """The value of a key if it is text, and otherwise the empty string."""
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return value if isinstance(value, str) else ""

    def flag(self, key: str) -> bool:
        """Whether a key's value is `true` or the string `"true"`."""
        return (value := self.get(key)) is True or value == "true"

    def items(self) -> Iterator[tuple[str, Node]]:
        """The members of an object."""
        for key in self.value if isinstance(self.value, dict) else ():
            yield key, self[key]

    def elements(self) -> list[Node]:
        """The items of an array."""
        values = self.value if isinstance(self.value, list) else []
        return [Node(self.document, v, (*self.place, str(i))) for i, v in enumerate(values)]

    def expect(self, kind: type) -> Node:
        """Return this node. Raise if its value is non-empty and not of type `kind`."""
        if self.value and not isinstance(self.value, kind):
            raise self.error(f"expected {'an object' if kind is dict else 'a list'} here.")
        return self

    @property
    def pointer(self) -> str:
        """This node's location, written as a `$ref` from the main file."""
        steps = map(jsonpointer.escape, self.place[1 : -1 if self.is_missing else None])
        return "/".join([f"{self.place[0]}#", *steps])

    def error(self, problem: str) -> CodegenError:
        """An error that names this node's file and location."""
        main = self.document.path
        file = main.parent / self.place[0] if self.place[0] else main
        return CodegenError(f"{file}{self.pointer.removeprefix(self.place[0])}: {problem}")

    def note(self, reason: str, *, fault: bool = False) -> None:
        """Record a warning that this node was skipped or given a less precise type."""
        self.document.notes.append(Note(self.pointer, reason, fault))

    def target(self) -> Node:
        """What this node's `$ref` points to. If that is nothing: a note, and an empty node."""
        reference, targets = self.text("$ref"), self.document.targets
        try:
            if (key := (self.place[0], reference)) not in targets:
                targets[key] = self.follow(reference)
            return targets[key]
        except DanglingReferenceError as error:
            self.note(f"skipped or typed as Any: the reference {error}", fault=True)
            return Node(self.document, {}, (*self.place, "$ref"), is_missing=True)

    def follow(self, reference: str) -> Node:
        """Resolve `reference` relative to this node's file."""
        name, _, fragment = reference.strip().partition("#")
        node: Node | None = self._resource(name)
        if node is not None and fragment and not unquote(fragment).startswith("/"):
            node = self.document.identified(self.document.top(node)).get(f"#{fragment}")
        else:
            for step in fragment.split("/")[1:] if fragment != "/" else ():
                node = node._step(step) if node is not None else None
        if node is None:
            raise DanglingReferenceError(f"{reference[:_MAX_SHOWN]!r} points to nothing")
        return node

    def _resource(self, name: str) -> Node:
        top = self.document.top(self)
        if not name:
            return top
        if name in (identified := self.document.identified(top)):
            return identified[name]
        if ":" in name or name.startswith(("//", "\\\\")):
            raise self.error(
                f"{name[:_MAX_SHOWN]!r} is a remote reference, and nothing is fetched. "
                "Save that file beside this one and point to it, with an overlay if need be."
            )
        return self.document.file(unquote(name), self)

    def _step(self, step: str) -> Node | None:
        for spelling in (unquote(step), step):
            key = jsonpointer.unescape(spelling)
            if key in self:
                return self[key]
        return next((item for item in self.elements() if item.place[-1] == step), None)

    def resolved(self) -> Node:
        """This node, or the end of its chain of references."""
        node, seen = self, set()
        while node.text("$ref"):
            if node.place in seen:
                raise self.error("its references go round in a circle.")
            seen.add(node.place)
            node = node.target()
        return node
