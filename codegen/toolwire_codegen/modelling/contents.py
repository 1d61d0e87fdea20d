"""Read the `content` of a request or a response: a shape for each media type.

A stream may have OpenAPI 3.2's `itemSchema`. For JSON lines it describes one item. For server-sent
events it describes the event around the item: `event` is its name, and `data` is a string whose
`contentSchema` is the item. Alternatives under `oneOf` may give each name its own data.
"""

from functools import partial

import attrs

from toolwire.runtime.openapi import Part
from toolwire.runtime.openapi.media import kind_of
from toolwire_codegen.modelling.api import Content
from toolwire_codegen.modelling.schemas import keywords
from toolwire_codegen.modelling.schemas.keywords import all_of, alternatives
from toolwire_codegen.modelling.schemas.normalise import Normaliser
from toolwire_codegen.modelling.schemas.shapes import ANY, STRING, Shape, union
from toolwire_codegen.reading.document import Node
from toolwire_codegen.reading.swagger import INNER

_DEFAULT_NAME = "message"  # What an event without a name is called.
_EVENT_FIELDS = {"event", "data", "id", "retry"}


def read_contents(owner: Node, words: tuple[str, ...], normaliser: Normaliser) -> list[Content]:
    """The contents of a request body or a response. `words` name their inline schemas."""
    contents = []
    shapes: dict[str, Shape] = {}
    listed = owner["content"].expect(dict).items()
    for media_type, given in sorted(listed, key=lambda pair: kind_of(pair[0]) != "json"):
        node, kind = given.resolved(), kind_of(media_type)
        if "itemSchema" in node and kind in ("events", "lines"):
            contents.append(_items(media_type, node, words, normaliser))
            continue
        schema = node["schema"]
        # Identical inline schemas under several media types share one model.
        written = repr(schema.value)
        if written not in shapes:
            own = (words[0], "Event") if kind == "events" else words
            own += (kind,) if shapes and kind != "events" else ()
            shapes[written] = ANY if schema.value is None else normaliser.shape(schema, *own)
        parts = {name: _part(encoding) for name, encoding in node["encoding"].items()}
        contents.append(Content(media_type, shapes[written], given.pointer, parts, schema=schema))
    return contents


def _items(media_type: str, node: Node, words: tuple[str, ...], normaliser: Normaliser) -> Content:
    """The content of a stream that has an `itemSchema`."""
    item = node["itemSchema"]
    content = partial(Content, media_type, pointer=node.pointer, is_item=True)
    if kind_of(media_type) == "lines":
        return content(normaliser.shape(item, *words, "Item"), schema=item)
    variants = _event_data(item)
    several = len(variants) > 1
    shapes = [
        STRING
        if data.is_text
        else normaliser.shape(data.schema, words[0], *(data.names[:1] if several else ()), "Event")
        for data in variants
    ]
    texts = {data.is_text for data in variants}
    if several and all(data.names for data in variants):
        named: dict[str, Shape] = {}
        for data, shape in zip(variants, shapes, strict=True):
            named |= {name: union([named.get(name, shape), shape]) for name in data.names}
        return content(union(shapes), is_text=any(texts), named=named)
    # Text and JSON can be told apart only by the event's name.
    shape = union(shapes) if len(texts) == 1 else ANY
    return content(shape, is_text=all(texts), schema=None if several else variants[0].schema)


def _part(node: Node) -> Part:
    explode = node.get("explode")
    return Part(
        content_type=node.text("contentType") or None,
        style=node.text("style") or None,
        explode=explode if isinstance(explode, bool) else None,
        inner=node.text(INNER),
    )


@attrs.frozen
class _EventData:
    """The data of some server-sent events.

    Attributes:
        names: The names of those events; empty for any name.
        schema: Describes the data, which is JSON unless `is_text`.
    """

    names: tuple[str, ...]
    schema: Node
    is_text: bool = False


def _event_data(item: Node) -> list[_EventData]:
    """What each alternative of an `itemSchema` for server-sent events carries."""
    shared = list(all_of(item, set()))
    branches = [branch for part in shared for branch in alternatives(part)]
    variants = [[*shared, *all_of(branch, set())] for branch in branches] or [shared]
    fields = {key for parts in variants for part in parts for key, _ in part["properties"].items()}
    if "data" not in fields or not fields <= _EVENT_FIELDS:
        return [_EventData((), item)]  # Some documents describe the data, and not the event.
    return [_data_of(parts) for parts in variants]


def _data_of(parts: list[Node]) -> _EventData:
    def declared(key: str) -> list[Node]:
        return [part["properties"][key] for part in reversed(parts) if key in part["properties"]]

    listed = next(
        filter(None, (keywords.values(node.resolved()) for node in declared("event"))), []
    )
    names = tuple(str(name or _DEFAULT_NAME) for name in listed)
    for data in declared("data"):
        resolved = data.resolved()
        if "contentSchema" in resolved or "json" in resolved.text("contentMediaType"):
            return _EventData(names, resolved["contentSchema"])
        if keywords.affects_type(resolved) and not _is_string(resolved):
            return _EventData(names, data)  # The item's schema, given in place of the string's.
    return _EventData(names, parts[-1]["properties"]["data"], is_text=True)


def _is_string(node: Node) -> bool:
    listed = keywords.values(node)
    return keywords.types(node) == ["string"] or (bool(listed) and isinstance(listed[0], str))
