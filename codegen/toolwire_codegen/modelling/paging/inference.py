"""Infer how an operation is paginated.

A wrong guess would lose items, so inference needs both halves stated: a reply with one list of
items, and a way to the next page under a conventional name. In order of preference, that way is a
link, a cursor, a page's number or an offset. Names are compared in lower case and without
separators, so `nextPageToken` and `next_page_token` are the same.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import attrs

from toolwire.runtime.openapi import Paging
from toolwire.runtime.openapi.paging import Keys
from toolwire_codegen.modelling.api import Operation
from toolwire_codegen.modelling.schemas.keywords import all_of, alternatives
from toolwire_codegen.modelling.schemas.shapes import (
    NULL,
    Array,
    Definitions,
    Field,
    Scalar,
    Shape,
    union,
)
from toolwire_codegen.reading.document import Node

# The reply's fields.
_ITEMS = "data|items|results?|values?|records|entries|elements|content|objects"
_NOT_ITEMS = "errors|warnings|links"
_HOLDERS = (
    "meta|metadata|responsemetadata|pagination|paging|pageinfo|pages?|links|next(page)?|cursors?"
)
_NEXT_LINK = r"(odata)?next(page)?(url|uri|link|href)|(.*\.)?links\.(pages\.)?next(\.href)?"
_NEXT_CURSOR = "next(page)?(cursor|token|marker)|(end|after)cursor|continue|continuation(token)?"
_MORE = "hasnext(page)?|(has)?more(pages|items|results)?"
_TOTAL = "total(count|items|results|elements|records|entries)?"
_TOTAL_PAGES = "totalpages|pagecount|numpages|pages"
_OUTCOME = "errors?|message|msg|detail|ok|success|status|code"  # An error may have only these.
# The request's parameters and fields.
_AFTER = "after(id)?|startingafter"
_CURSOR = (
    "(next|start|page|after|pagination)?cursor|(next|page|nextpage|pagination)token|marker|"
    f"continue|continuation(token)?|{_AFTER}|page|pageafter"
)
_PAGE = "page(number|num|no|index)?"
_OFFSET = "(page)?offset|skip"
_SIZE = "(page)?(limit|size)|perpage|count|take|top|max(results|items)"
_SELECTS_PAGE = f"{_CURSOR}|{_PAGE}|{_OFFSET}"
_STARTS = f"{_SELECTS_PAGE}|start(at|index)?|before(id)?|endingbefore|since(id)?"
_FLAG = "use(marker|cursor)s?(pag(ing|ination))?|(marker|cursor)pag(ing|ination)"

_TIME = re.compile(r"\b(date(time)?|timestamp|this time|ISO.?8601|RFC.?3339)\b", re.IGNORECASE)
_NOT_A_COUNT = re.compile(r"estimat|approximat|\b(amount|sum|price)\b", re.IGNORECASE)
_LINK_HEADER = re.compile(r"\blink\W{0,2} (response )?header", re.IGNORECASE)
_FIRST_PAGE = re.compile(
    r"\b(?:(0|1|zero|one)[- ](?:based|indexed)|start(?:s|ing) (?:at|from|with) (0|1|zero|one))\b",
    re.IGNORECASE,
)
_MAX_NESTING = 3  # As deep as `links.pages.next`.


@attrs.frozen
class Input:
    """A query parameter, or with `in_body` a field of the request's body under `within`."""

    name: str
    shape: Shape
    description: str
    schemas: Sequence[Node]
    in_body: bool = False
    within: Keys = ()

    @property
    def place(self) -> dict[str, Any]:
        """The arguments of `Paging` that name it."""
        return {"parameter": self.name, "in_body": self.in_body, "within": self.within}

    def stated(self, keyword: str) -> Any:
        """The value of a keyword in its schema, or in one of that schema's alternatives."""
        parts = [part for node in self.schemas for part in all_of(node, set())]
        parts += [branch for part in parts for branch in alternatives(part)]
        return next((one for part in parts if (one := part.get(keyword)) is not None), None)

    @property
    def is_time(self) -> bool:
        """Whether it filters by time, though its name may be that of a cursor."""
        if self.stated("format") in ("date", "date-time"):
            return True
        mentions_id = re.search(r"\b(cursor|ID|[Ii]dentifier|id)\b", self.description)
        return _is(_AFTER, self.name) and bool(_TIME.search(self.description)) and not mentions_id


def list_item(shape: Shape, definitions: Definitions) -> Shape | None:
    """The shape of the items, if `shape` is always a list or null."""
    members = [member for member in definitions.members(shape) if member != NULL]
    items = [member.item for member in members if isinstance(member, Array)]
    return union(items) if items and len(items) == len(members) else None


class Clues:
    """What one operation's request and reply say about its pagination."""

    def __init__(self, operation: Operation, reply: Shape, definitions: Definitions) -> None:
        self.operation = operation
        self.reply = reply
        self.definitions = definitions

    @cached_property
    def inputs(self) -> list[Input]:
        """The query's parameters, and then the fields of the body."""
        found = [
            Input(p.name, p.shape, p.description, [p.schema] if p.schema else [])
            for p in self.operation.parameters
            if p.location == "query"
        ]
        for content in self.operation.body[:1]:
            for keys, field in self._fields(content.shape):
                found.append(
                    Input(field.key, field.shape, field.description, field.schemas, True, keys[:-1])
                )
        return found

    @cached_property
    def items(self) -> tuple[Keys, Shape] | None:
        """The path to the reply's list of items, and their shape, if there is no doubt."""
        return self._lists[0] if len(self._lists) == 1 else None

    def infer(self) -> Paging | None:
        """The operation's pagination, if its document leaves no doubt. Its `item` is a shape."""
        operation = self.operation
        if not (operation.read_only or operation.method == "POST") or not self.items:
            return None
        way = (operation.read_only and self._link()) or self._cursor() or self._count()
        return self._paging(way) if way else None

    def complete(self, paging: Paging) -> Paging:
        """`paging`, with what the runtime needs to tell that no item was missed."""
        near = [i for i in self.inputs if (i.in_body, i.within) == (paging.in_body, paging.within)]
        others = [one for one in near if one.name != paging.parameter]
        starts = tuple(one.name for one in others if _is(_STARTS, one.name))
        paging = attrs.evolve(
            paging, beside=self._beside(paging.items), starts=starts if paging.total else ()
        )
        flags = self._named(_FLAG, "boolean", others)
        if paging.style != "cursor" or not flags:
            return paging
        counted = self.items and (way := self._count()) and self._paging(way)
        otherwise = attrs.evolve(self.complete(counted), item=Any) if counted else None
        return attrs.evolve(paging, flag=flags[0].name, otherwise=otherwise)

    def obstacle(self) -> str | None:
        """Why an operation that gives a list has no iterator. `None` if it gives no list."""
        operation = self.operation
        if not (operation.read_only or operation.method == "POST"):
            return None
        selects = [one for one in self.inputs if _is(_SELECTS_PAGE, one.name) and not one.is_time]
        is_list = any(map(self._is_page, (keys for keys, _ in self._lists)))
        is_list = is_list or bool(self._lists and self._field(_TOTAL, "integer"))
        if not operation.read_only:  # It may well be a write that returns what it made.
            is_search = re.search("search|filter|query|list|find", operation.name)
            if not (is_list and (selects or is_search)):
                return None
        if not selects:
            return "no parameter or link leads to another page" if is_list else None
        if not self.items:
            return f"its reply has {'several lists' if self._lists else 'no list'}"
        if self._named(_PAGE, "integer"):
            return "the document does not say whether its pages count from 0 or 1"
        if self._named(_OFFSET, "integer"):
            return "its offset has no page size beside it"
        return "no one field of its reply is clearly the next cursor"

    def _paging(self, way: dict[str, Any]) -> Paging:
        assert self.items
        keys, item = self.items
        more, total = self._field(_MORE, "boolean"), self._field(_TOTAL, "integer", _NOT_A_COUNT)
        return Paging(item=item, items=keys, more=more, total=total, **way)

    @cached_property
    def _lists(self) -> list[tuple[Keys, Shape]]:
        """The lists that may hold the items: the least nested, and by a usual name if any has."""
        if item := list_item(self.reply, self.definitions):
            return [((), item)]
        level: list[tuple[Keys, Shape]] = [((), self.reply)]
        for _ in range(_MAX_NESTING):
            level = [
                ((*keys, field.key), field.shape)
                for keys, shape in level
                for field in self._fields_of(shape)
                if not _is(_NOT_ITEMS, field.key)
            ]
            lists = [
                (keys, item)
                for keys, shape in level
                if (item := list_item(shape, self.definitions))
            ]
            if lists:
                return [one for one in lists if _is(_ITEMS, one[0][-1])] or lists
        return []

    def _is_page(self, items: Keys) -> bool:
        """Whether a list is what the operation is for, and not one field of a single resource."""
        if not items or _is(_ITEMS, items[-1]):
            return True
        if any(_is(f"{_SELECTS_PAGE}|{_SIZE}", one.name) for one in self.inputs):
            return True
        return len(items) == len(
            self._fields_of(self.reply)
        ) == 1 or "list" in self.operation.name.split("_")

    def _beside(self, items: Keys) -> Keys | None:
        fields, holder = self._fields_of(self.reply), self.reply
        for key in items:
            field = next((one for one in self._fields_of(holder) if one.key == key), None)
            if field is None or field.may_be_absent:
                others = (f.key for f in fields if f.key != items[0] and not _is(_OUTCOME, f.key))
                return (items[0], *others)
            holder = field.shape
        return None if items else ()

    # Each of the next three gives a way to the next page, as keyword arguments for `Paging`.

    def _link(self) -> dict[str, Any] | None:
        if not (self.items and self._is_page(self.items[0])):
            return None
        if has_link_header(self.operation):
            return {"style": "link"}
        for keys, field in self._page_fields:
            is_link = _is(_NEXT_LINK, *keys) or _is(_NEXT_LINK, keys[-1])
            is_link = is_link or (_is("next", keys[-1]) and self._is_url(field, keys))
            if is_link and self._has_type(field.shape, "string"):
                return {"style": "link", "next": keys}
        return None

    def _cursor(self) -> dict[str, Any] | None:
        cursors = [one for one in self._named(_CURSOR, "string") if not one.is_time]
        cursors = [one for one in cursors if not one.in_body] or cursors
        if len(cursors) != 1 or not self.items:
            return None
        name, way = cursors[0].name, {"style": "cursor", **cursors[0].place}
        has_flag = bool(self._field(_MORE, "boolean"))
        if keys := self._next_cursor(re.escape(_plain(name)), has_flag):
            return way | {"next": keys}
        if has_flag and _is(_AFTER, name):
            if keys := self._field("lastid", "string"):
                return way | {"next": keys}
            models = self.definitions.models(self.items[1])
            # Beside a page's number, a bare `after` is more likely a filter.
            if models and all("id" in model.fields for model in models) and not self._count():
                return way | {"item_key": "id"}
        return None

    def _count(self) -> dict[str, Any] | None:
        pages, offsets = (self._named(names, "integer") for names in (_PAGE, _OFFSET))
        if len(pages) == 1 and not offsets and (first := _first_page(pages[0])) is not None:
            total_pages = self._field(_TOTAL_PAGES, "integer")
            way = {"style": "page", "first": first, "total_pages": total_pages, **pages[0].place}
            return way | {"next": self._next_number(_PAGE)}
        if len(offsets) == 1 and not pages:
            keys = self._next_number(_OFFSET)
            if keys or self._named(_SIZE, "integer"):
                return {"style": "offset", "next": keys, **offsets[0].place}
        return None

    def _next_number(self, names: str) -> Keys:
        """The path to the next page's number or offset, as in `next_offset` or `next.offset`."""
        named = rf"(.*\.)?next(page)?\.?({names})"
        # As text, `next_page` is more likely a link or a cursor.
        kinds = ("integer", "string") if names == _OFFSET else ("integer",)
        found = [
            keys
            for keys, field in self._page_fields
            if (_is(named, *keys) and any(self._has_type(field.shape, kind) for kind in kinds))
            or (
                _is("next", keys[-1])
                and self._has_type(field.shape, "integer")
                and (names == _PAGE or re.search(names, field.description, re.IGNORECASE))
            )
        ]
        return found[0] if len(found) == 1 else ()

    def _next_cursor(self, parameter: str, has_flag: bool) -> Keys:
        """The path to the cursor: in an object such as `meta`, or failing that in any object."""
        named = f"next{parameter}|{_NEXT_CURSOR}" + ("|next" if has_flag else "")
        nested = rf"(.*\.)?(next(page)?\.({parameter}|cursor|token)|cursors?\.(next|after))"
        for fields in (self._page_fields, self._fields(self.reply, anywhere=True)):
            found = [
                keys
                for keys, field in fields
                if _is(named, keys[-1])
                or _is(nested, *keys)
                # A field with the parameter's own name may only repeat what was sent.
                or (
                    _is(f"{parameter}|next", keys[-1])
                    and re.search(r"\bnext\b", field.description, re.IGNORECASE)
                )
                if any(self._has_type(field.shape, kind) for kind in ("string", "integer"))
            ]
            found = [keys for keys in found if _is(named, keys[-1])] or found
            if found:
                return found[0] if len(found) == 1 else ()
        return ()

    def _is_url(self, field: Field, keys: Keys) -> bool:
        """Whether a field that is called just `next` holds a link, and not a cursor."""
        beside = {_plain(other[-1]) for other, _ in self._page_fields if other[:-1] == keys[:-1]}
        is_django_page = {"results", "previous"} <= beside
        return is_django_page or bool(re.search(r"\b(URL|URI|[Ll]ink)\b", field.description))

    def _field(self, pattern: str, kind: str, unless: re.Pattern[str] | None = None) -> Keys:
        """The path to the page's one field with such a name and type; empty if there is none."""
        found = [
            keys
            for keys, field in self._page_fields
            if _is(pattern, keys[-1]) and self._has_type(field.shape, kind)
            if not (unless and unless.search(field.description))
        ]
        return found[0] if len(found) == 1 else ()

    @cached_property
    def _page_fields(self) -> list[tuple[Keys, Field]]:
        return list(self._fields(self.reply, through=self.items[0] if self.items else ()))

    def _fields(
        self, shape: Shape, above: Keys = (), through: Keys = (), *, anywhere: bool = False
    ) -> Iterator[tuple[Keys, Field]]:
        """Fields by path, with those in objects such as `meta`, and those along `through`."""
        for field in self._fields_of(shape):
            yield (keys := (*above, field.key)), field
            is_holder = anywhere or keys == through[: len(keys)] or _is(_HOLDERS, field.key)
            if len(keys) < _MAX_NESTING and is_holder:
                yield from self._fields(field.shape, keys, through, anywhere=anywhere)

    def _fields_of(self, shape: Shape) -> list[Field]:
        """The fields of an object, or those that all the variants of a union have."""
        models = self.definitions.models(shape)
        if len(models) < 2:
            return [field for model in models for field in model.fields.values()]
        shared = ([model.fields.get(key) for model in models] for key in models[0].fields)
        return [_merged([*filter(None, fields)]) for fields in shared if all(fields)]

    def _named(self, pattern: str, kind: str, among: list[Input] | None = None) -> list[Input]:
        inputs = self.inputs if among is None else among
        return [i for i in inputs if _is(pattern, i.name) and self._has_type(i.shape, kind)]

    def _has_type(self, shape: Shape, kind: str) -> bool:
        kinds = (kind, "number") if kind == "integer" else (kind,)
        return any(
            isinstance(m, Scalar) and m.kind in kinds for m in self.definitions.members(shape)
        )


def _merged(fields: list[Field]) -> Field:
    required = all(field.required for field in fields)
    return attrs.evolve(fields[0], shape=union(field.shape for field in fields), required=required)


def _first_page(page: Input) -> int | None:
    """Whether pages count from 0 or 1, going by the description, the default or the minimum."""
    if stated := _FIRST_PAGE.search(page.description):
        return int((stated[1] or stated[2]).lower() in ("1", "one"))
    first = page.stated("default")
    if first is None:
        first, above = page.stated("minimum"), page.stated("exclusiveMinimum")
        if (above is True and first == 0) or (type(above) in (int, float) and above == 0):
            first = 1
    return int(first) if first in (0, 1) else None


def has_link_header(operation: Operation) -> bool:
    """Whether a successful reply declares a `Link` header, or a parameter's text mentions one."""
    responses = operation.node["responses"].resolved()
    replies = (node.resolved() for status, node in responses.items() if status.startswith("2"))
    names = {name.lower() for reply in replies for name, _ in reply["headers"].items()}
    texts = (parameter.description for parameter in operation.parameters)
    return "link" in names or any(map(_LINK_HEADER.search, texts))


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _is(pattern: str, *keys: str) -> bool:
    return bool(re.fullmatch(pattern, ".".join(map(_plain, keys))))
