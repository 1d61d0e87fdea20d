"""The schema being converted, and the expansion of its references and compositions.

Goal: spare the later steps from `$ref`, `allOf`, `anyOf` and `oneOf`.

Plan: expand a subschema into a list of alternatives, as in disjunctive normal form. A value is
valid if it satisfies every subschema of some alternative. A union concatenates the lists of its
branches; `allOf` and `$ref` take their cross product. That can grow exponentially, so work is
counted and capped.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any, TypeAlias

from attrs import frozen

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.drafts import normalise, reachable
from toolwire.strict.schema.references import resolver
from toolwire.strict.schema.syntax import ANNOTATIONS, UNIONS, malformed, place, refusal

Nodes: TypeAlias = tuple[JsonObject, ...]
"""Subschemas that all apply to one value."""

CONDITIONS = ("not", "if", "then", "else")

# The most alternatives that multiplying unions together may make. One union can have more.
_MAX_ALTERNATIVES = 2000
# Up to this many `anyOf` branches, every subset is combined. Beyond it, only the full set is.
_MAX_COMBINED_BRANCHES = 4
_LARGE_UNION = 16
# The work allowed for one schema, where building one slot counts as 1.
_MAX_WORK = 40_000
# Copying a subschema into an alternative is cheap, so it takes this many to count as 1.
_COPIES_PER_WORK_UNIT = 20


@frozen
class Change:
    """One thing that a conversion did, and the JSON pointer of the place in the original."""

    pointer: str
    message: str

    def __str__(self) -> str:
        return f"{place(self.pointer)}: {self.message}"


def identities(nodes: Iterable[JsonObject]) -> tuple[int, ...]:
    """A hashable key for subschemas of one document, by object identity."""
    return tuple(map(id, nodes))


def is_never(node: Any) -> bool:
    """Whether the subschema is `false` or an equivalent `not`, so that no value is valid."""
    return node is False or (isinstance(node, dict) and node.get("not") in ({}, True))


class Document:
    """The source schema and the log of changes to it. `root` is normalised in place."""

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
        self._resolve = resolver(root)

    def pointer(self, node: Any, default: str = "") -> str:
        """The JSON pointer of `node` in the schema before it was normalised."""
        return self._origins[id(node)][0] if id(node) in self._origins else default

    def adopt(self, node: JsonObject, pointer: str) -> JsonObject:
        """Register a subschema that the conversion created, so that it is reported at `pointer`."""
        self._origins[id(node)] = pointer, node
        return node

    def record(self, pointer: str, message: str) -> None:
        """Report a change, once."""
        self.changes[Change(pointer, message)] = None

    def spend(self, pointer: str, work: float = 1) -> None:
        """Count work against the limit, and raise `SchemaError` once it is exceeded."""
        self._work += work
        if self._work > _MAX_WORK:
            raise refusal(pointer, "the schema is too large once its compositions are expanded.")

    def alternatives(self, nodes: Iterable[Any], pointer: str) -> list[Nodes]:
        """The alternatives that satisfy all of `nodes`, with references and unions expanded."""
        alternatives: list[Nodes] = [()]
        for node in nodes:
            alternatives = self._product(alternatives, self._expand(node), pointer)
        return alternatives

    def shared_union(self, node: Any) -> Hashable | None:
        """If `node` only refers to a large union, a key that is equal for each node like it."""
        if not (isinstance(node, dict) and isinstance(node.get("$ref"), str)):
            return None
        if (
            node.keys() - ANNOTATIONS != {"$ref"}
            or len(self._expand(self._target(node))) < _LARGE_UNION
        ):
            return None
        self.record(self.pointer(node), f"resolved the reference {node['$ref']!r}")
        return repr(node)

    def is_condition(self, node: JsonObject, keyword: str) -> bool:
        """Whether a keyword is treated as a condition: stated in the description, not expanded."""
        if keyword not in UNIONS:
            return keyword in CONDITIONS
        # A root union that only says "a or b is required" is a condition too. Expanding it would
        # force all the parameters under a wrapper property, since the root must be one object.
        return node is self.root and all(
            isinstance(branch, dict) and branch.keys() <= {"required", "not", *ANNOTATIONS}
            for branch in node[keyword]
        )

    def conditional(self, nodes: Nodes, inherited: Sequence[Any]) -> Nodes:
        """The subschemas that apply only under a condition. They can declare properties too."""
        queue = list(inherited)
        for node in nodes:
            queue += self._branches(node, [k for k in node if self.is_condition(node, k)])
        found: dict[int, JsonObject] = {}
        for node in queue:
            if isinstance(node, dict) and id(node) not in found:
                found[id(node)] = self._require_well_formed(node)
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
            self._expanded[id(node)] = self._expand_compositions(self._require_well_formed(node))
        if (alternatives := self._expanded[id(node)]) is None:
            raise refusal(self.pointer(node), "references lead back here without nesting a value.")
        return alternatives

    def _expand_compositions(self, node: JsonObject) -> list[Nodes]:
        pointer = self.pointer(node)
        parts = [*([self._target(node)] if "$ref" in node else ()), *node.get("allOf", ())]
        alternatives = self._product([(node,)], self.alternatives(parts, pointer), pointer)
        for keyword in UNIONS:
            if keyword in node and not self.is_condition(node, keyword):
                branches = [
                    alternative for branch in node[keyword] for alternative in self._expand(branch)
                ]
                if keyword == "anyOf":
                    branches += self._combinations(node, pointer)
                alternatives = self._product(alternatives, branches, pointer)
                if keyword == "oneOf":
                    self.record(pointer, "rewrote oneOf as anyOf")
        if "allOf" in node:
            self.record(pointer, "merged allOf")
        if "$ref" in node:
            self.record(pointer, f"resolved the reference {node['$ref']!r}")
        return alternatives

    def _combinations(self, node: JsonObject, pointer: str) -> list[Nodes]:
        """Alternatives for objects that use the properties of several `anyOf` branches at once."""
        parts = [part for part in node["anyOf"] if isinstance(part, dict) and "properties" in part]
        if "properties" not in node and any("type" in part for part in parts):
            return []
        sizes = range(2, len(parts) + 1) if len(parts) <= _MAX_COMBINED_BRANCHES else [len(parts)]
        groups = [group for size in sizes for group in combinations(parts, size)]
        return [
            alternative for group in groups for alternative in self.alternatives(group, pointer)
        ]

    def _product(self, left: list[Nodes], right: list[Nodes], pointer: str) -> list[Nodes]:
        if len(left) * len(right) > max(_MAX_ALTERNATIVES, len(left), len(right)):
            raise refusal(pointer, f"its unions make over {_MAX_ALTERNATIVES} alternatives.")
        alternatives = [
            tuple({id(node): node for node in a + b}.values()) for a in left for b in right
        ]
        self.spend(pointer, sum(map(len, alternatives)) / _COPIES_PER_WORK_UNIT)
        return list({identities(alternative): alternative for alternative in alternatives}.values())

    def _target(self, node: JsonObject) -> Any:
        if not (found := self._resolve(node["$ref"])):
            problem = f"the reference {node['$ref']!r} names nothing in this schema."
            raise refusal(self.pointer(node), f"{problem} Put its target under $defs.")
        return found[1]

    def _require_well_formed(self, node: JsonObject) -> JsonObject:
        for keyword, expected in malformed(node).items():
            raise refusal(self.pointer(node), f"{keyword} must be {expected}.")
        for keyword in {"$dynamicRef", "$recursiveRef"} & node.keys():
            raise refusal(self.pointer(node), f"{keyword} has no strict form. Use $ref.")
        return node
