"""Decide how an operation is paginated: by inference, and then by `x-toolwire-paging`.

A wrong guess would lose items without any error, so inference needs both halves stated: a reply
with one list of items, and a way to the next page under a conventional name. In order of
preference, that way is a link, a cursor, a page's number or an offset. Names are compared in lower
case and without separators, so `nextPageToken` and `next_page_token` are the same.
"""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, get_args

import attrs

from toolwire.runtime.openapi import Paging
from toolwire.runtime.openapi.paging import Keys, PagingStyle
from toolwire_codegen.errors import Note
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.schemas.shapes import (
    ANY,
    NULL,
    Array,
    Definitions,
    Field,
    Map,
    Scalar,
    Shape,
    union,
)
from toolwire_codegen.reading.document import Node

_STYLES = get_args(PagingStyle)
_PATHS = ("items", "next", "more", "total", "total-pages")
_VALUES: dict[str, type] = {"style": str, "parameter": str, "item-key": str, "first": int}
# What decides which requests an iterator sends, and which list it yields.
_PAGES = attrgetter("style", "parameter", "in_body", "items", "next", "item_key")
PAGING = "x-toolwire-paging"

# The reply's fields.
_ITEMS = "data|items|results?|values?|records|entries|elements|content|objects"
_NOT_ITEMS = "errors|warnings|links"
_HOLDERS = "meta|metadata|responsemetadata|pagination|paging|pageinfo|pages?|links|next|cursors"
_NEXT_LINK = "(odata)?next(page)?(url|uri|link|href)|(.*\\.)?links\\.(pages\\.)?next(\\.href)?"
_NEXT_CURSOR = "next(page)?(cursor|token|marker)|endcursor|continue|continuation(token)?"
_MORE = "has(more|next|nextpage|morepages|moreitems|moreresults)"
_TOTAL = "total(count|items|results|elements|records|entries)?"
_TOTAL_PAGES = "totalpages|pagecount"
# The request's parameters.
_CURSOR = (
    "(next|start|page|after|pagination)?cursor|(next|page|nextpage|pagination)token|marker|"
    "continue|continuation(token)?|after(id)?|startingafter|page|pageafter"
)
_PAGE = "page(number|num|no|index)?"
_OFFSET = "(page)?offset|skip"
_SIZE = "(page)?(limit|size)|perpage|count|take|top|max(results|items)"

_LINK_HEADER = re.compile(r"\blink\W{0,2} (response )?header", re.IGNORECASE)
_FIRST_PAGE = re.compile(
    r"\b(?:(0|1|zero|one)[- ](?:based|indexed)|start(?:s|ing) (?:at|from|with) (0|1|zero|one))\b",
    re.IGNORECASE,
)
_MAX_NESTING = 3  # As deep as `links.pages.next`.


def find_paging(operation: Operation, api: Api, notes: list[Note]) -> Paging | None:
    """The operation's pagination, if it has any. Its `item` is a shape."""
    declared = operation.node[PAGING]
    content = _page_content(operation)
    if declared.value is False:
        return None
    found = _inferred(operation, content.shape, api) if content else None
    if declared.value is not None:
        if content is None:
            raise declared.error("only an operation with a JSON reply can be paginated.")
        found = _declared(declared, found, operation, content.shape, api.definitions)
    elif found is None and content and _seems_paged(operation):
        reason = f"no iterator: its pagination is not clear; state it with `{PAGING}`"
        notes.append(Note(operation.pointer, reason))
    if found and content and content.kind == "json" and "*" not in content.media_type:
        return attrs.evolve(found, media_type=content.media_type)
    return found


def _inferred(operation: Operation, reply: Shape, api: Api) -> Paging | None:
    """The inferred pagination, unless additions would take the iterator away from its pages."""
    namer = api.namer
    found = _infer_paging(operation, api.definitions)
    earlier = namer.previous.paging.get(namer.generated_as(operation.name))
    if earlier and not (found and _PAGES(found) == _PAGES(earlier)):
        found = _if_still_possible(earlier, operation, reply, api.definitions) or found
    if found:
        namer.given.paging[operation.name] = attrs.evolve(found, item=Any)
    return found


def _if_still_possible(
    earlier: Paging, operation: Operation, reply: Shape, definitions: Definitions
) -> Paging | None:
    """`earlier` with the shape of its items, if the document has all that it uses."""
    paths = (earlier.next, earlier.more, earlier.total, earlier.total_pages)
    if not all(_shape_at(reply, keys, definitions) for keys in paths):
        return None
    if earlier.style == "link":
        has_way = bool(earlier.next) or _has_link_header(operation)
    else:
        has_way = _is_in_body(earlier.parameter, operation, definitions) == earlier.in_body
    item = _list_item(_shape_at(reply, earlier.items, definitions) or ANY, definitions)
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
        inferred = Paging(style, ANY, items=_infer_items(operation, definitions) or ())
    if "next" in stated:
        stated.setdefault("item_key", "")
    found = attrs.evolve(inferred, **stated)
    for key in _PATHS:
        if key in node and _shape_at(reply, stated[key.replace("-", "_")], definitions) is None:
            raise node[key].error("the reply has no such field.")
    items = _shape_at(reply, found.items, definitions) or ANY
    is_untyped = definitions.members(items) == [ANY]
    if (item := ANY if is_untyped else _list_item(items, definitions)) is None:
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


def _page_content(operation: Operation) -> Content | None:
    """The JSON reply that would hold a page."""
    contents = (content for listed in operation.successes.values() for content in listed)
    return next((c for c in contents if c.kind == "json" or c.media_type == "*/*"), None)


def _list_item(shape: Shape, definitions: Definitions) -> Shape | None:
    """The shape of the items, if `shape` is always a list or null."""
    members = [member for member in definitions.members(shape) if member != NULL]
    items = [member.item for member in members if isinstance(member, Array)]
    return union(items) if items and len(items) == len(members) else None


def _infer_paging(operation: Operation, definitions: Definitions) -> Paging | None:
    """The operation's pagination, if its document leaves no doubt. Its `item` is a shape."""
    content = _page_content(operation)
    if content is None or not (operation.read_only or operation.method == "POST"):
        return None
    clues = _Clues(operation, content.shape, definitions)
    found = clues.items()
    way = found and (clues.cursor(found[1]) if not operation.read_only else clues.way(*found))
    if not (found and way):
        return None
    return Paging(item=found[1], items=found[0], more=clues.field(_MORE, "boolean"), **way)


def _infer_items(operation: Operation, definitions: Definitions) -> Keys | None:
    """The path to the reply's list of items, if there is no doubt which that is."""
    content = _page_content(operation)
    found = content and _Clues(operation, content.shape, definitions).items()
    return found[0] if found else None


def _seems_paged(operation: Operation) -> bool:
    """Whether a reading operation has a parameter that usually selects a page."""
    names = (p.name for p in operation.parameters if p.location == "query")
    return operation.read_only and any(_is(f"{_CURSOR}|{_PAGE}|{_OFFSET}", n) for n in names)


def _has_link_header(operation: Operation) -> bool:
    """Whether a successful reply declares a `Link` header, or a parameter's text mentions one."""
    responses = operation.node["responses"].resolved()
    replies = (node.resolved() for status, node in responses.items() if status.startswith("2"))
    names = {name.lower() for reply in replies for name, _ in reply["headers"].items()}
    texts = (parameter.description for parameter in operation.parameters)
    return "link" in names or any(map(_LINK_HEADER.search, texts))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _is(pattern: str, *keys: str) -> bool:
    return bool(re.fullmatch(pattern, ".".join(map(_plain, keys))))


@attrs.frozen
class _Clues:
    """What one operation's parameters and reply say about its pagination.

    A `way` to the next page is a dict of keyword arguments for `Paging`.
    """

    operation: Operation
    reply: Shape
    definitions: Definitions

    def items(self) -> tuple[Keys, Shape] | None:
        if item := _list_item(self.reply, self.definitions):
            return (), item
        fields = (f for f in self._fields_of(self.reply) if not _is(_NOT_ITEMS, f.key))
        lists = {f.key: item for f in fields if (item := _list_item(f.shape, self.definitions))}
        keys = [key for key in lists if _is(_ITEMS, key)] or list(lists)
        return ((keys[0],), lists[keys[0]]) if len(keys) == 1 else None

    def way(self, items: Keys, item: Shape) -> dict[str, Any] | None:
        return self._link(items) or self.cursor(item) or self._count()

    def _link(self, items: Keys) -> dict[str, Any] | None:
        # A list inside a single resource is not a page, though the resource may have links.
        is_page = not items or _is(_ITEMS, *items) or _seems_paged(self.operation)
        is_page = is_page or bool(self._parameters(_SIZE, "integer"))
        if is_page and _has_link_header(self.operation):
            return {"style": "link"}
        for keys, field in self._fields():
            is_link = _is(_NEXT_LINK, *keys) or _is(_NEXT_LINK, keys[-1])
            is_link = is_link or (_is("next", keys[-1]) and self._is_url(field, keys))
            if is_page and is_link and self._has_type(field.shape, "string"):
                return {"style": "link", "next": keys}
        return None

    def _is_url(self, field: Field, keys: Keys) -> bool:
        """Whether a field that is called just `next` holds a link, and not a cursor."""
        beside = {_plain(other[-1]) for other, _ in self._fields() if other[:-1] == keys[:-1]}
        is_django_page = {"results", "previous"} <= beside
        return is_django_page or bool(re.search(r"\b(URL|URI|[Ll]ink)\b", field.description))

    def cursor(self, item: Shape) -> dict[str, Any] | None:
        in_body = {
            field.key: True
            for content in self.operation.body
            for field in self._fields_of(content.shape)
            if _is(_CURSOR, field.key) and self._has_type(field.shape, "string")
        }
        cursors = dict.fromkeys((p.name for p in self._parameters(_CURSOR, "string")), False)
        cursors = cursors or in_body
        if len(cursors) != 1:
            return None
        ((name, is_in_body),) = cursors.items()
        way = {"style": "cursor", "parameter": name, "in_body": is_in_body}
        has_flag = bool(self.field(_MORE, "boolean"))
        named = f"next{re.escape(_plain(name))}|{_NEXT_CURSOR}" + ("|next" if has_flag else "")
        if keys := self.field(named, "string"):
            return way | {"next": keys}
        if has_flag and _is("after(id)?|startingafter", name):
            if keys := self.field("lastid", "string"):
                return way | {"next": keys}
            models = self.definitions.models(item)
            if models and all("id" in model.fields for model in models):
                return way | {"item_key": "id"}
        return None

    def _count(self) -> dict[str, Any] | None:
        pages, offsets = (self._parameters(names, "integer") for names in (_PAGE, _OFFSET))
        total = {"total": self.field(_TOTAL, "integer")}
        if len(pages) == 1 and not offsets and (first := _first_page(pages[0])) is not None:
            counts = total | {"total_pages": self.field(_TOTAL_PAGES, "integer")}
            return {"style": "page", "parameter": pages[0].name, "first": first, **counts}
        if len(offsets) == 1 and not pages and self._parameters(_SIZE, "integer"):
            return {"style": "offset", "parameter": offsets[0].name, **total}
        return None

    def field(self, pattern: str, kind: str) -> Keys:
        """The path to the reply's one field with such a name and type; empty if there is none."""
        named = ((keys, field) for keys, field in self._fields() if _is(pattern, keys[-1]))
        found = [keys for keys, field in named if self._has_type(field.shape, kind)]
        return found[0] if len(found) == 1 else ()

    def _fields(self, shape: Shape | None = None, above: Keys = ()) -> Iterator[tuple[Keys, Field]]:
        """The reply's fields by path, with those inside objects such as `meta`."""
        for field in self._fields_of(shape or self.reply):
            yield (keys := (*above, field.key)), field
            if len(keys) < _MAX_NESTING and _is(_HOLDERS, field.key):
                yield from self._fields(field.shape, keys)

    def _fields_of(self, shape: Shape) -> list[Field]:
        models = self.definitions.models(shape)
        return list(models[0].fields.values()) if len(models) == 1 else []

    def _parameters(self, pattern: str, kind: str) -> list[Parameter]:
        named = (p for p in self.operation.parameters if _is(pattern, p.name))
        return [p for p in named if p.location == "query" and self._has_type(p.shape, kind)]

    def _has_type(self, shape: Shape, kind: str) -> bool:
        kinds = (kind, "number") if kind == "integer" else (kind,)
        return any(
            isinstance(m, Scalar) and m.kind in kinds for m in self.definitions.members(shape)
        )


def _first_page(parameter: Parameter) -> int | None:
    """Whether pages count from 0 or 1, going by the description, the default or the minimum."""
    if stated := _FIRST_PAGE.search(parameter.description):
        return int((stated[1] or stated[2]).lower() in ("1", "one"))
    if parameter.schema is None:
        return None
    node = parameter.schema.resolved()
    nodes = [node, *node["anyOf"].elements()]
    values = (one.get(keyword) for keyword in ("default", "minimum") for one in nodes)
    first = next((value for value in values if value is not None), None)
    is_exclusive = node.get("exclusiveMinimum") is True and "default" not in node
    return int(first) + is_exclusive if first in (0, 1) else None
