"""Read the `content` of a request or a response: a shape for each media type."""

from functools import partial

from toolwire.runtime.openapi import Part
from toolwire.runtime.openapi.media import kind_of
from toolwire_codegen.modelling.api import Content
from toolwire_codegen.modelling.items import event_data
from toolwire_codegen.modelling.normalise import Normaliser
from toolwire_codegen.modelling.shapes import ANY, STRING, Shape, union
from toolwire_codegen.reading.document import Node


def read_contents(owner: Node, words: tuple[str, ...], normaliser: Normaliser) -> list[Content]:
    """The contents of a request body or a response. `words` name their inline schemas."""
    contents = []
    shapes: dict[str, Shape] = {}
    listed = owner["content"].expect(dict).items()
    for media_type, given in sorted(listed, key=lambda pair: kind_of(pair[0]) != "json"):
        node, kind = given.resolved(), kind_of(media_type)
        if "itemSchema" in node and kind in ("events", "lines"):
            if not normaliser.options.legacy:
                contents.append(_items(media_type, node, words, normaliser))
                continue
            node["itemSchema"].note("skipped: it would change this package's types; use --upgrade")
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
    variants = event_data(item)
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
    )
