"""Compiles a salvaged schema, so that a value can be tested against any of its subschemas.

Goal: one compilation in linear time, however the subschemas nest and refer to each other.

Plan: give each subschema a number, and write it under `$defs` with references in place of its
children. The compiled schema is an object with a property for each number, so testing
`{"7": value}` tests the value against subschema 7.
"""

import sys
from collections.abc import Callable
from typing import Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.engine import compile_schema
from toolwire.strict.schema.patterns import portable
from toolwire.strict.schema.syntax import COUNTS, HOLD_LISTS, HOLD_MAPS, HOLD_ONE
from toolwire.strict.validation.branches import Branch
from toolwire.strict.validation.salvage import children


class Checker:
    """Says whether values fit the subschemas of one salvaged schema."""

    def __init__(self, root: Any) -> None:
        self._nodes = [root] if isinstance(root, dict) else []
        self._names = {id(root): "0"}
        self._by_keyword: dict[tuple[int, str], Callable[[Any], bool]] = {}
        self._branches: dict[int, list[Branch]] = {}
        for node in self._nodes:
            for item in children(node):
                if id(item) not in self._names:
                    self._names[id(item)] = str(len(self._nodes))
                    self._nodes.append(item)
        table = {self._names[id(node)]: self._write(node) for node in self._nodes}
        entries = {name: {"$ref": f"#/$defs/{name}"} for name in table}
        self._fits = compile_schema({"properties": entries, "$defs": table})

    def fits(self, node: Any, value: Any) -> bool:
        """Whether `value` is valid for the subschema."""
        return node if isinstance(node, bool) else self._fits({self._names[id(node)]: value})

    def satisfies(self, node: JsonObject, keyword: str, value: Any) -> bool:
        """Whether `value` is valid for one keyword of the subschema that holds no other."""
        if (key := (id(node), keyword)) not in self._by_keyword:
            self._by_keyword[key] = compile_schema(self._write({keyword: node[keyword]}))
        return self._by_keyword[key](value)

    def branches(self, union: list[Any]) -> list[Branch]:
        """The branches of an `anyOf` or `oneOf`."""
        if id(union) not in self._branches:
            self._branches[id(union)] = [*map(Branch.of, union)]
        return self._branches[id(union)]

    def _write(self, node: JsonObject) -> JsonObject:
        written = dict(node)
        for keyword, value in node.items():
            if keyword == "$ref":
                written["$ref"] = self._reference(value)
            elif keyword == "pattern":
                written[keyword] = portable(value)
            elif keyword == "patternProperties":
                written[keyword] = {portable(p): self._child(item) for p, item in value.items()}
            elif keyword in HOLD_MAPS:
                written[keyword] = {name: self._child(item) for name, item in value.items()}
            elif keyword in HOLD_ONE:
                written[keyword] = self._child(value)
            elif keyword in HOLD_LISTS:
                written[keyword] = [*map(self._child, value)]
            elif keyword in COUNTS:
                written[keyword] = min(int(value), sys.maxsize)
        return written

    def _reference(self, node: JsonObject) -> str:
        return f"#/$defs/{self._names[id(node)]}"

    def _child(self, node: Any) -> Any:
        if isinstance(node, bool):
            return node
        # Tags stay inline, where the library can use them to pick a union's branch.
        is_leaf = next(children(node), None) is None
        return self._write(node) if is_leaf else {"$ref": self._reference(node)}
