"""A place in a loaded document, and the references that lead from it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import attrs

from toolwire_codegen.errors import CodegenError, printable


@attrs.frozen
class Document:
    """An OpenAPI document as plain data."""

    name: str
    data: dict[str, Any]

    @property
    def root(self) -> Node:
        """The top of the document."""
        return Node(self, self.data, ())


@attrs.frozen(eq=False)
class Node:
    """A value with its place. Looking up what is not there gives a node whose value is `None`."""

    document: Document
    value: Any
    path: tuple[str, ...]

    def __getitem__(self, key: str) -> Node:
        return Node(self.document, self.get(key), (*self.path, key))

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def get(self, key: str) -> Any:
        """The plain value of a key, or `None`."""
        return self.value.get(key) if isinstance(self.value, dict) else None

    def text(self, key: str) -> str:
        """The value of a key if it is text, and otherwise the empty string."""
        value = self.get(key)
        return value if isinstance(value, str) else ""

    def items(self) -> Iterator[tuple[str, Node]]:
        """The members of an object."""
        for key in self.value if isinstance(self.value, dict) else ():
            yield key, self[key]

    def elements(self) -> list[Node]:
        """The items of an array."""
        values = self.value if isinstance(self.value, list) else []
        return [Node(self.document, v, (*self.path, str(i))) for i, v in enumerate(values)]

    @property
    def pointer(self) -> str:
        """This place as a JSON pointer."""
        return "#" + "".join("/" + s.replace("~", "~0").replace("/", "~1") for s in self.path)

    def error(self, problem: str) -> CodegenError:
        """An error that names this place."""
        return CodegenError(printable(f"{self.document.name}{self.pointer}: {problem}"))

    def target(self) -> Node:
        """What this node's `$ref` points to."""
        reference = self.text("$ref")
        node = self.document.root
        for step in unquote(reference).split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            if step in node:
                node = node[step]
            elif step.isdecimal() and int(step) < len(node.elements()):
                node = node.elements()[int(step)]
            else:
                raise self.error(f"the reference {reference!r} points to nothing.")
        return node

    def resolved(self) -> Node:
        """This node, or the end of its chain of references."""
        node, seen = self, set()
        while node.text("$ref"):
            if node.path in seen:
                raise self.error("its references go round in a circle.")
            seen.add(node.path)
            node = node.target()
        return node
