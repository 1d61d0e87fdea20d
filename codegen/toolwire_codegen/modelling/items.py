"""Find the schemas of a stream's items in OpenAPI 3.2's `itemSchema`.

For JSON lines, `itemSchema` describes one item. For server-sent events it describes the event
around the item: `event` is its name, and `data` is a string whose `contentSchema` is the item.
Alternatives under `oneOf` may give each name its own data.
"""

from collections.abc import Iterator

import attrs

from toolwire_codegen.modelling import schema
from toolwire_codegen.reading.document import Node, Place

_DEFAULT_NAME = "message"  # What an event without a name is called.
_EVENT_FIELDS = {"event", "data", "id", "retry"}


@attrs.frozen
class EventData:
    """The data of some server-sent events.

    Attributes:
        names: The names of those events; empty for any name.
        schema: Describes the data, which is JSON unless `is_text`.
    """

    names: tuple[str, ...]
    schema: Node
    is_text: bool = False


def event_data(item: Node) -> list[EventData]:
    """What each alternative of an `itemSchema` for server-sent events carries."""
    shared = list(all_of(item, set()))
    branches = [branch for part in shared for branch in alternatives(part)]
    variants = [[*shared, *all_of(branch, set())] for branch in branches] or [shared]
    fields = {key for parts in variants for part in parts for key, _ in part["properties"].items()}
    if "data" not in fields or not fields <= _EVENT_FIELDS:
        return [EventData((), item)]  # Some documents describe the data, and not the event.
    return [_data_of(parts) for parts in variants]


def alternatives(node: Node) -> list[Node]:
    """A schema's `oneOf` or `anyOf`."""
    return node["oneOf"].elements() or node["anyOf"].elements()


def all_of(node: Node, seen: set[Place]) -> Iterator[Node]:
    """`node` and the schemas that it includes with `$ref` or `allOf`, most specific last."""
    if node.place not in seen:
        seen.add(node.place)
        for parent in [*([node.target()] if node.text("$ref") else []), *node["allOf"].elements()]:
            yield from all_of(parent, seen)
        yield node


def _data_of(parts: list[Node]) -> EventData:
    def declared(key: str) -> list[Node]:
        return [part["properties"][key] for part in reversed(parts) if key in part["properties"]]

    listed = next(filter(None, (schema.values(node.resolved()) for node in declared("event"))), [])
    names = tuple(str(name or _DEFAULT_NAME) for name in listed)
    for data in declared("data"):
        resolved = data.resolved()
        if "contentSchema" in resolved or "json" in resolved.text("contentMediaType"):
            return EventData(names, resolved["contentSchema"])
        if schema.affects_type(resolved) and not _is_string(resolved):
            return EventData(names, data)  # The item's schema, given in place of the string's.
    return EventData(names, parts[-1]["properties"]["data"], is_text=True)


def _is_string(node: Node) -> bool:
    listed = schema.values(node)
    return schema.types(node) == ["string"] or (bool(listed) and isinstance(listed[0], str))
