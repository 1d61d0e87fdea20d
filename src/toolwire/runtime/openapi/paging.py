"""Follows a paginated operation from page to page, with no I/O.

The goal is to yield every item once, and to raise where a server would have us loop for ever.
`Pager.read` takes a page's items. `Pager.advance` then works out the next call, from a link, a
cursor or a count, and runs only if the consumer asks for more.
"""

import re
import string
from typing import Any, Literal, TypeAlias
from urllib.parse import quote

from attrs import evolve, field, frozen
from yarl import URL

from toolwire.errors import DecodeError, PaginationError
from toolwire.runtime.codec import structurer, unstructure
from toolwire.runtime.limits import Limits
from toolwire.runtime.model import UNSET
from toolwire.runtime.openapi.calls import Call
from toolwire.runtime.openapi.parameters import Parameter
from toolwire.runtime.openapi.replies import RawResponse, check_modified, parse_json

Keys: TypeAlias = tuple[str, ...]
"""A path into a JSON object."""

PagingStyle: TypeAlias = Literal["link", "cursor", "page", "offset"]

_LINK = re.compile(r'<([^>]*)>((?:[^"<]|"[^"]*")*)')
_RELATIONS = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]*))', re.IGNORECASE)


@frozen
class Paging:
    """How an operation is paginated. Paths lead into the reply's JSON.

    Attributes:
        item: The type of an item.
        items: The list of items; empty if the reply is that list.
        parameter: The query parameter, or with `in_body` the body's field, that selects a page.
        next: The next page's link or cursor. A link is by default in the `Link` header.
        item_key: The cursor is this field of the page's last item.
        more: A flag that is false on the last page.
        total: The number of items on all pages.
        total_pages: The number of pages.
        first: The number of the first page.
    """

    style: PagingStyle
    item: Any = Any
    items: Keys = field(default=(), kw_only=True)
    parameter: str = field(default="", kw_only=True)
    in_body: bool = field(default=False, kw_only=True)
    next: Keys = field(default=(), kw_only=True)
    item_key: str = field(default="", kw_only=True)
    more: Keys = field(default=(), kw_only=True)
    total: Keys = field(default=(), kw_only=True)
    total_pages: Keys = field(default=(), kw_only=True)
    first: int = field(default=1, kw_only=True)
    media_type: str = field(default="application/json", kw_only=True)


class Pager:
    """The state of one iteration.

    Attributes:
        call: The call for the current page; `None` after the last.
    """

    def __init__(self, paging: Paging, call: Call, limits: Limits) -> None:
        self.call: Call | None = call
        self._paging = paging
        self._limits = limits
        self._position = _given_position(paging, call)
        if paging.style == "page" and self._position is None:
            # Some servers do not paginate at all unless they are given a page's number.
            self._position = paging.first
            self.call = _call_at(paging, call, paging.first)
        self._visited = {str(self._position)}
        self._data: Any = None
        self._items: list[Any] = []
        self._count = 0

    def read(self, page: RawResponse[Any]) -> list[Any]:
        """The items of a page."""
        paging = self._paging
        check_modified(page.status, page.headers)
        self._data = parse_json(page, self._limits) if page.content else None
        if paging.items and not isinstance(self._data, dict | None):
            raise DecodeError(f"The page is not an object with its items in {paging.items[0]!r}.")
        found = _at(self._data, paging.items)
        items = [] if found is None else found  # Some servers leave an empty list out.
        item: Any = paging.item
        typed: list[Any] = structurer(list[item], lenient=True)(items)
        if items and items == self._items and paging.style in ("page", "offset"):
            raise PaginationError(f"The server ignores {paging.parameter!r}: it repeated a page.")
        self._items = items
        self._count += len(items)
        return typed

    def advance(self, page: RawResponse[Any]) -> None:
        """Set `call` for the page after `page`."""
        paging, call = self._paging, self.call
        more = _at(self._data, paging.more) if paging.more else None
        position = None if more is False else self._next_position(page)
        if call is None or position in (None, ""):
            if more is True:
                raise PaginationError("The server says that there are more items, but not where.")
            self.call = None
            return
        if paging.style == "link":
            self._visited.add(page.url)
        if str(position) in self._visited:
            raise PaginationError(f"The server repeated a {paging.style}, which would never end.")
        self._visited.add(str(position))
        self._position = position
        self.call = _call_at(paging, call, position)

    def _next_position(self, page: RawResponse[Any]) -> Any:
        paging, data, items = self._paging, self._data, self._items
        if paging.style == "link":
            link = _at(data, paging.next) if paging.next else _next_link(page)
            return _absolute(str(link), page.url) if link else None
        if paging.style == "cursor":
            if paging.item_key:
                return _at(items[-1], (paging.item_key,)) if items else None
            return _at(data, paging.next)
        if paging.style == "page":
            position, passed = int(self._position) + 1, self._count
            if _is_reached(_at(data, paging.total_pages), position - paging.first):
                return None
        else:
            position = passed = int(self._position or 0) + len(items)
        # A short page is not taken for the last, since a server may cap the size asked for.
        return None if not items or _is_reached(_at(data, paging.total), passed) else position


def _is_reached(total: Any, count: int) -> bool:
    """Whether `count` has reached the `total` that a reply may have stated."""
    return type(total) is int and 0 < total <= count


def _at(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _given_position(paging: Paging, call: Call) -> Any:
    """The page, offset or cursor that the caller asked to start at."""
    if paging.in_body:
        return None if call.body is UNSET else _at(unstructure(call.body), (paging.parameter,))
    given = (p for p in call.parameters if _selects_page(paging, p) and not p.absent)
    return next((parameter.data() for parameter in given), None)


def _selects_page(paging: Paging, parameter: Parameter) -> bool:
    return (parameter.location, parameter.name) == ("query", paging.parameter)


def _call_at(paging: Paging, call: Call, position: Any) -> Call:
    if paging.style == "link":
        return evolve(call, url=position)
    if paging.in_body:
        body = {} if call.body is UNSET else unstructure(call.body)
        return evolve(call, body={**body, paging.parameter: position})
    others = [parameter for parameter in call.parameters if not _selects_page(paging, parameter)]
    return evolve(call, parameters=[*others, Parameter("query", paging.parameter, position)])


def _next_link(page: RawResponse[Any]) -> str | None:
    """The target of `rel="next"` in the `Link` headers (RFC 8288)."""
    header = ", ".join(value for name, value in page.headers.items() if name.lower() == "link")
    for link, parameters in _LINK.findall(header):
        relations = _RELATIONS.search(parameters)
        if relations and "next" in (relations[1] or relations[2] or "").lower().split():
            return str(link)
    return None


def _absolute(link: str, url: str) -> str:
    """`link`, resolved against the address of the page that has it."""
    try:
        relative = URL(quote(link.strip(), safe=string.punctuation), encoded=True)
        return str(URL(url, encoded=True).join(relative).with_fragment(None).with_user(None))
    except ValueError:
        raise PaginationError("The link to the next page is not a URL.") from None
