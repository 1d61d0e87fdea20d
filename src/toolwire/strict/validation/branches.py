"""Rules out a union's branches by the value's type, and by tags such as `"op": "and"`."""

from typing import Any, NamedTuple

from attrs import frozen

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.syntax import TYPES, is_of_type, same, types_of


class Tag(NamedTuple):
    """The one literal that a branch allows in a property, or with no `name` as the whole value."""

    name: str | None
    expected: Any


@frozen
class Branch:
    """A salvaged branch of a union, with what can be tested without descending into a value."""

    schema: Any
    _types: list[list[str]]
    _tags: list[Tag]

    @classmethod
    def of(cls, schema: Any) -> "Branch":
        """Read the types and tags of `schema`."""
        nodes = _always_applied(schema)
        places = [
            (None, schema),
            *(p for node in nodes for p in node.get("properties", {}).items()),
        ]
        tags = [Tag(name, literal) for name, held in places for literal in _literals(held)]
        return cls(schema, [types_of(node) for node in nodes if "type" in node], tags)

    def allows_types(self, kinds: set[str]) -> bool:
        """Whether the branch allows a value whose `json_types` are `kinds`."""
        return not any(map(kinds.isdisjoint, self._types))

    def wrong_tag(self, value: Any) -> Tag | None:
        """A tag that `value` contradicts, if there is one."""
        for tag in self._tags:
            if tag.name is None:
                if not same(tag.expected, value):
                    return tag
            elif isinstance(value, dict) and not same(tag.expected, value.get(*tag)):
                return tag
        return None


def json_types(value: Any) -> set[str]:
    """The JSON types that `value` has. A whole number has two."""
    return {kind for kind in TYPES if is_of_type(value, kind)}


def _literals(schema: Any) -> list[Any]:
    nodes = _always_applied(schema)
    single = [node["enum"][0] for node in nodes if len(node.get("enum", ())) == 1]
    return [node["const"] for node in nodes if "const" in node] + single


def _always_applied(schema: Any) -> list[JsonObject]:
    """`schema`, and the subschemas that it includes through `$ref` and `allOf`."""
    found: dict[int, JsonObject] = {}
    for node in (queue := [schema]):
        if isinstance(node, dict) and id(node) not in found:
            found[id(node)] = node
            queue += (node.get("$ref"), *node.get("allOf", ()))
    return list(found.values())
