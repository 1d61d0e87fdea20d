"""The schema being converted, with its references and compositions multiplied out."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, TypeAlias

from attrs import frozen

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.drafts import normalise, reachable
from toolwire.strict.schema.syntax import ANNOTATIONS, UNIONS, malformed, place, refusal, resolve

Nodes: TypeAlias = tuple[JsonObject, ...]
"""Subschemas that all apply to one value."""

CONDITIONS = ("not", "if", "then", "else")

# Compositions multiply, so a small schema can ask for any amount of work.
_MAX_ALTERNATIVES = 2000
_MAX_COMBINED = 4
_MAX_WORK = 40_000


@frozen
class Change:
    """One thing that a conversion did, and the JSON pointer of the place in the original."""

    pointer: str
    message: str

    def __str__(self) -> str:
        return f"{place(self.pointer)}: {self.message}"


def identities(nodes: Iterable[JsonObject]) -> tuple[int, ...]:
    """A hashable stand-in for some subschemas of one document."""
    return tuple(map(id, nodes))


def is_never(node: Any) -> bool:
    """Whether the subschema says outright that no value is valid."""
    return node is False or (isinstance(node, dict) and node.get("not") in ({}, True))


class Document:
    """Owns `root`, and normalises it in place."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self.changes: dict[Change, None] = {}
        self._work = 0.0
        self._expanded: dict[int, list[Nodes] | None] = {}
        # Holding each node keeps its id from being reused.
        self._origins = {id(node): (pointer, node) for pointer, node in reachable(root)}
        for pointer, message in normalise(root):
            self.record(pointer, message)
        for pointer, node in reachable(root):
            self._origins.setdefault(id(node), (pointer, node))

    def pointer(self, node: Any, default: str = "") -> str:
        """Where `node` stood in the schema as it was given."""
        return self._origins[id(node)][0] if id(node) in self._origins else default

    def adopt(self, node: JsonObject, pointer: str) -> JsonObject:
        """Count a subschema of our own making as standing at `pointer`."""
        self._origins[id(node)] = pointer, node
        return node

    def record(self, pointer: str, message: str) -> None:
        """Report a change, once."""
        self.changes[Change(pointer, message)] = None

    def spend(self, pointer: str, work: float = 1) -> None:
        """Count some work, and give up on a schema that asks for too much."""
        self._work += work
        if self._work > _MAX_WORK:
            raise refusal(pointer, "the schema is too large once its compositions are expanded.")

    def alternatives(self, nodes: Iterable[Any], pointer: str) -> list[Nodes]:
        """The ways to satisfy all of `nodes`, each with its references and unions followed."""
        ways: list[Nodes] = [()]
        for node in nodes:
            ways = self._product(ways, self._expand(node), pointer)
        return ways

    def is_condition(self, node: JsonObject, keyword: str) -> bool:
        """Whether a keyword only restricts values that the rest of `node` describes."""
        if keyword not in UNIONS:
            return keyword in CONDITIONS
        # Expanding "give a or b" at the root would push all the parameters down a level.
        return node is self.root and all(
            isinstance(branch, dict) and branch.keys() <= {"required", "not", *ANNOTATIONS}
            for branch in node[keyword]
        )

    def conditional(self, nodes: Nodes, inherited: Sequence[Any]) -> Nodes:
        """The subschemas that apply to a value only sometimes; they too declare properties."""
        queue = list(inherited)
        for node in nodes:
            queue += self._branches(node, [k for k in node if self.is_condition(node, k)])
        found: dict[int, JsonObject] = {}
        for node in queue:
            if isinstance(node, dict) and id(node) not in found:
                found[id(node)] = self._sound(node)
                queue += self._branches(node, [*CONDITIONS, *UNIONS, "allOf"])
                if "$ref" in node:
                    queue.append(self._target(node))
        return tuple(found.values())

    def _branches(self, node: JsonObject, keywords: list[str]) -> list[Any]:
        found = list(node.get("dependentSchemas", {}).values())
        for keyword in keywords:
            if keyword in node and keyword != "not":
                found += node[keyword] if isinstance(node[keyword], list) else [node[keyword]]
        return found

    def _expand(self, node: Any) -> list[Nodes]:
        if is_never(node):
            return []
        if node is True:
            return [()]
        if id(node) not in self._expanded:
            self._expanded[id(node)] = None
            self._expanded[id(node)] = self._multiply(self._sound(node))
        if (ways := self._expanded[id(node)]) is None:
            raise refusal(self.pointer(node), "references lead back here without nesting a value.")
        return ways

    def _multiply(self, node: JsonObject) -> list[Nodes]:
        pointer = self.pointer(node)
        parts = [*([self._target(node)] if "$ref" in node else ()), *node.get("allOf", ())]
        ways = self._product([(node,)], self.alternatives(parts, pointer), pointer)
        for keyword in UNIONS:
            if keyword in node and not self.is_condition(node, keyword):
                branches = [way for branch in node[keyword] for way in self._expand(branch)]
                if keyword == "anyOf":
                    branches += self._combinations(node, pointer)
                ways = self._product(ways, branches, pointer)
                if keyword == "oneOf":
                    self.record(pointer, "rewrote oneOf as anyOf")
        if "allOf" in node:
            self.record(pointer, "merged allOf")
        if "$ref" in node:
            self.record(pointer, f"resolved the reference {node['$ref']!r}")
        return ways

    def _combinations(self, node: JsonObject, pointer: str) -> list[Nodes]:
        """Where an `anyOf` adds properties to one object, a value may use several branches'."""
        parts = [part for part in node["anyOf"] if isinstance(part, dict) and "properties" in part]
        if "properties" not in node and any("type" in part for part in parts):
            return []
        sizes = range(2, len(parts) + 1) if len(parts) <= _MAX_COMBINED else [len(parts)]
        groups = [group for size in sizes for group in combinations(parts, size)]
        return [way for group in groups for way in self.alternatives(group, pointer)]

    def _product(self, left: list[Nodes], right: list[Nodes], pointer: str) -> list[Nodes]:
        if len(left) * len(right) > _MAX_ALTERNATIVES:
            raise refusal(pointer, f"its unions make over {_MAX_ALTERNATIVES} alternatives.")
        ways = [tuple({id(node): node for node in a + b}.values()) for a in left for b in right]
        self.spend(pointer, sum(map(len, ways)) / 20)
        return list({identities(way): way for way in ways}.values())

    def _target(self, node: JsonObject) -> Any:
        if not (found := resolve(self.root, node["$ref"])):
            problem = f"the reference {node['$ref']!r} names nothing in this schema."
            raise refusal(self.pointer(node), f"{problem} Put its target under $defs.")
        return found[1]

    def _sound(self, node: JsonObject) -> JsonObject:
        for keyword, takes in malformed(node).items():
            raise refusal(self.pointer(node), f"{keyword} must be {takes}.")
        for keyword in {"$dynamicRef", "$recursiveRef"} & node.keys():
            raise refusal(self.pointer(node), f"{keyword} has no strict form. Use $ref.")
        return node
