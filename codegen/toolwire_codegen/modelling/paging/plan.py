"""Decide an operation's pagination: as before, as inferred, or as `x-toolwire-paging` states."""

from operator import attrgetter
from typing import Any, get_args

import attrs

from toolwire.runtime.openapi import Paging
from toolwire.runtime.openapi.paging import Keys, PagingStyle
from toolwire_codegen.errors import Note
from toolwire_codegen.modelling.api import Api, Operation
from toolwire_codegen.modelling.naming.namer import Namer
from toolwire_codegen.modelling.paging.inference import Clues, has_link_header, list_item
from toolwire_codegen.modelling.schemas.shapes import ANY, Definitions, Map, Shape, union
from toolwire_codegen.reading.document import Node

PAGING = "x-toolwire-paging"

walk_of = attrgetter(
    "style", "parameter", "in_body", "within", "first", "items", "next", "item_key"
)
"""What decides which requests an iterator sends, and which list it yields."""

_STYLES = get_args(PagingStyle)
_PATHS = ("items", "next", "more", "total", "total-pages")
_VALUES: dict[str, type] = {"style": str, "parameter": str, "item-key": str, "first": int}


def find_paging(operation: Operation, api: Api, notes: list[Note]) -> Paging | None:
    """The operation's pagination, if it has any. Its `item` is a shape."""
    declared = operation.node[PAGING]
    contents = (content for listed in operation.successes.values() for content in listed)
    pages = [
        content for content in contents if content.kind == "json" or content.media_type == "*/*"
    ]
    if declared.value is False or (declared.value is None and not pages):
        return None
    if not pages:
        raise declared.error("only an operation with a JSON reply can be paginated.")
    rank = {one: i for i, one in enumerate(api.namer.former_request(operation.name).accepts)}
    page = min(pages, key=lambda content: rank.get(content.media_type, len(rank)))
    clues = Clues(operation, page.shape, api.definitions)
    found = _inferred(clues, api.namer)
    if declared.value is not None:
        found = _declared(declared, found, clues)
    if found is None:
        if obstacle := clues.obstacle():
            notes.append(Note(operation.pointer, f"no iterator: {obstacle}; see `{PAGING}`"))
        return None
    if page.kind == "json" and "*" not in page.media_type:
        found = attrs.evolve(found, media_type=page.media_type)
    return clues.complete(found)


def _inferred(clues: Clues, namer: Namer) -> Paging | None:
    """The previous run's pagination while the document allows it, and otherwise a new inference."""
    method, found = clues.operation.name, clues.infer()
    earlier = namer.previous.paging.get(namer.generated_as(method))
    if earlier and not (found and _is_same_way(earlier, found)):
        found = _if_still_possible(earlier, clues) or found
    if found:
        namer.given.paging[method] = attrs.evolve(found, item=Any)
    return found


def _is_same_way(earlier: Paging, found: Paging) -> bool:
    """Where counted pages start and go on are facts, which the document may correct or add."""
    if earlier.style in ("page", "offset"):
        earlier = attrs.evolve(earlier, first=found.first, next=earlier.next or found.next)
    return walk_of(earlier) == walk_of(found)


def _if_still_possible(earlier: Paging, clues: Clues) -> Paging | None:
    """`earlier` with the shape of its items, if the document has all that it uses."""
    reply, definitions = clues.reply, clues.definitions
    paths = (earlier.next, earlier.more, earlier.total, earlier.total_pages)
    if not all(_shape_at(reply, keys, definitions) for keys in paths):
        return None
    if earlier.style == "link":
        has_way = bool(earlier.next) or has_link_header(clues.operation)
    else:
        place = {
            "parameter": earlier.parameter,
            "in_body": earlier.in_body,
            "within": earlier.within,
        }
        has_way = any(one.place == place and not one.is_time for one in clues.inputs)
    item = list_item(_shape_at(reply, earlier.items, definitions) or ANY, definitions)
    return attrs.evolve(earlier, item=item) if has_way and item else None


def _declared(node: Node, inferred: Paging | None, clues: Clues) -> Paging:
    """What `node` states. Where it keeps the inferred style, the rest stays as inferred."""
    reply, definitions = clues.reply, clues.definitions
    if not isinstance(node.value, dict):
        raise node.error("expected an object, or `false` for no pagination.")
    stated = {key.replace("-", "_"): _setting(key, value) for key, value in node.items()}
    style: Any = stated.get("style", inferred and inferred.style)
    if style not in _STYLES:
        raise node.error(f"`style` must be one of {', '.join(_STYLES)}.")
    if inferred is None or inferred.style != style:
        inferred = Paging(style, ANY, items=clues.items[0] if clues.items else ())
    if "next" in stated:
        stated.setdefault("item_key", "")
    found = attrs.evolve(inferred, **stated)
    for key in _PATHS:
        if key in node and _shape_at(reply, stated[key.replace("-", "_")], definitions) is None:
            raise node[key].error("the reply has no such field.")
    items = _shape_at(reply, found.items, definitions) or ANY
    is_untyped = definitions.members(items) == [ANY]
    if (item := ANY if is_untyped else list_item(items, definitions)) is None:
        raise node.error("`items` must name the reply's list of items.")
    if style == "cursor" and not (found.next or found.item_key):
        raise node.error("a cursor needs `next` or `item-key`.")
    if style == "link" or ("parameter" not in stated and found.parameter):
        return attrs.evolve(found, item=item)
    if (place := _place_of(found.parameter, clues)) is None:
        raise node.error(
            "`parameter` must name a query parameter, or a field of the request's body."
        )
    return attrs.evolve(found, item=item, **place)


def _place_of(name: str, clues: Clues) -> dict[str, Any] | None:
    """The arguments of `Paging` for a query parameter, or for a path into the request's body."""
    if any(one.name == name and not one.in_body for one in clues.inputs):
        return {"in_body": False, "within": ()}
    for keys in ((name,), tuple(name.split("."))) if name else ():
        if any(_shape_at(c.shape, keys, clues.definitions) for c in clues.operation.body):
            return {"parameter": keys[-1], "in_body": True, "within": keys[:-1]}
    return None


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
