"""Settle an operation's pagination: what is inferred, and then what `x-toolwire-paging` states."""

from operator import attrgetter
from typing import Any, get_args

import attrs

from toolwire.runtime.openapi import Paging
from toolwire.runtime.openapi.paging import Keys, PagingStyle
from toolwire_codegen.errors import Note
from toolwire_codegen.modelling import paging
from toolwire_codegen.modelling.api import Api, Operation
from toolwire_codegen.modelling.shapes import ANY, Definitions, Map, Shape, union
from toolwire_codegen.reading.document import Node

_STYLES = get_args(PagingStyle)
_PATHS = ("items", "next", "more", "total", "total-pages")
_VALUES: dict[str, type] = {"style": str, "parameter": str, "item-key": str, "first": int}
# What decides which requests an iterator sends, and which list it yields.
_PAGES = attrgetter("style", "parameter", "in_body", "items", "next", "item_key")


def find_paging(operation: Operation, api: Api, notes: list[Note]) -> Paging | None:
    """The operation's pagination, if it has any. Its `item` is a shape."""
    declared = operation.node[paging.PAGING]
    content = paging.page_content(operation)
    if declared.value is False:
        return None
    found = _inferred(operation, content.shape, api) if content else None
    if declared.value is not None:
        if content is None:
            raise declared.error("only an operation with a JSON reply can be paginated.")
        found = _declared(declared, found, operation, content.shape, api.definitions)
    elif found is None and content and paging.seems_paged(operation):
        reason = f"no iterator: its pagination is not clear; state it with `{paging.PAGING}`"
        notes.append(Note(operation.pointer, reason))
    if found and content and content.kind == "json" and "*" not in content.media_type:
        return attrs.evolve(found, media_type=content.media_type)
    return found


def _inferred(operation: Operation, reply: Shape, api: Api) -> Paging | None:
    """The inferred pagination, unless additions would take the iterator away from its pages."""
    naming = api.naming
    found = paging.infer_paging(operation, api.definitions)
    earlier = naming.previous.paging.get(naming.generated_as(operation.name))
    if earlier and not (found and _PAGES(found) == _PAGES(earlier)):
        found = _if_still_possible(earlier, operation, reply, api.definitions) or found
    if found:
        naming.given.paging[operation.name] = attrs.evolve(found, item=Any)
    return found


def _if_still_possible(
    earlier: Paging, operation: Operation, reply: Shape, definitions: Definitions
) -> Paging | None:
    """`earlier` with the shape of its items, if the document has all that it uses."""
    paths = (earlier.next, earlier.more, earlier.total, earlier.total_pages)
    if not all(_shape_at(reply, keys, definitions) for keys in paths):
        return None
    if earlier.style == "link":
        has_way = bool(earlier.next) or paging.has_link_header(operation)
    else:
        has_way = _is_in_body(earlier.parameter, operation, definitions) == earlier.in_body
    item = paging.list_item(_shape_at(reply, earlier.items, definitions) or ANY, definitions)
    return attrs.evolve(earlier, item=item) if has_way and item else None


def _declared(
    node: Node,
    inferred: Paging | None,
    operation: Operation,
    reply: Shape,
    definitions: Definitions,
) -> Paging:
    """What `node` states. Where it keeps the inferred style, the rest stays as inferred."""
    if not isinstance(node.value, dict):
        raise node.error("expected an object, or `false` for no pagination.")
    stated = {key.replace("-", "_"): _setting(key, value) for key, value in node.items()}
    style: Any = stated.get("style", inferred and inferred.style)
    if style not in _STYLES:
        raise node.error(f"`style` must be one of {', '.join(_STYLES)}.")
    if inferred is None or inferred.style != style:
        inferred = Paging(style, ANY, items=paging.infer_items(operation, definitions) or ())
    if "next" in stated:
        stated.setdefault("item_key", "")
    found = attrs.evolve(inferred, **stated)
    for key in _PATHS:
        if key in node and _shape_at(reply, stated[key.replace("-", "_")], definitions) is None:
            raise node[key].error("the reply has no such field.")
    items = _shape_at(reply, found.items, definitions) or ANY
    is_untyped = definitions.members(items) == [ANY]
    if (item := ANY if is_untyped else paging.list_item(items, definitions)) is None:
        raise node.error("`items` must name the reply's list of items.")
    if style == "cursor" and not (found.next or found.item_key):
        raise node.error("a cursor needs `next` or `item-key`.")
    in_body = style != "link" and _is_in_body(found.parameter, operation, definitions)
    if in_body is None:
        raise node.error(
            "`parameter` must name a query parameter, or a field of the request's body."
        )
    return attrs.evolve(found, item=item, in_body=in_body)


def _setting(key: str, node: Node) -> Any:
    if key in _VALUES:
        if type(node.value) is not _VALUES[key]:
            raise node.error(f"expected {'a whole number' if key == 'first' else 'text'} here.")
        return node.value
    if key not in _PATHS:
        raise node.error(f"not one of {', '.join([*_VALUES, *_PATHS])}.")
    keys = node.value.split(".") if isinstance(node.value, str) else node.value
    if not isinstance(keys, list) or not all(isinstance(one, str) for one in keys):
        raise node.error("expected a path such as `meta.next`, or a list of keys.")
    return tuple(filter(None, keys))


def _shape_at(shape: Shape, keys: Keys, definitions: Definitions) -> Shape | None:
    """The shape at a path into `shape`; `None` if nothing can be there."""
    for key in keys:
        members = definitions.members(shape)
        found = [m.fields[key].shape for m in definitions.models(shape) if key in m.fields]
        found += [m.item if isinstance(m, Map) else m for m in members if _is_open(m)]
        if not found:
            return None
        shape = union(found)
    return shape


def _is_open(shape: Shape) -> bool:
    return shape == ANY or isinstance(shape, Map)


def _is_in_body(name: str, operation: Operation, definitions: Definitions) -> bool | None:
    """False for a query parameter, true for a field of the body, and `None` for neither."""
    if any((p.location, p.name) == ("query", name) for p in operation.parameters):
        return False
    if name and any(_shape_at(c.shape, (name,), definitions) for c in operation.body):
        return True
    return None
