"""Follows a paginated operation from page to page, with no I/O.

An iteration ends only on evidence that the list is over: a flag, a total that is reached, an empty
page that names no next one, or a page with no cursor or link. Where the evidence is weak it asks
for one more page. Where it conflicts, or the server would have us loop for ever, it raises.

`Pager.read` takes a page's items. `Pager.advance` then works out the next call, from a link, a
cursor or a count, and runs only if the consumer asks for more.
"""

import re
import string
from http import HTTPStatus
from typing import Any, Literal, TypeAlias
from urllib.parse import quote

from attrs import evolve, field, frozen
from yarl import URL

from toolwire.errors import PaginationError, ProviderError
from toolwire.runtime.codec import structurer
from toolwire.runtime.openapi.calls import Call
from toolwire.runtime.openapi.parameters import Parameter
from toolwire.runtime.openapi.replies import Loads, RawResponse, check_modified, parse_json

Keys: TypeAlias = tuple[str, ...]
"""A path into a JSON object."""

PagingStyle: TypeAlias = Literal["link", "cursor", "page", "offset"]

# What servers answer to a request for a page past the end.
_PAST_THE_END = (400, 404, 416, 422)
# Some servers name a next offset or page for ever, even past the end.
_MAX_EMPTY_PAGES = 100
_LINK = re.compile(r'<([^>]*)>((?:[^"<]|"[^"]*")*)')
_RELATIONS = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]*))', re.IGNORECASE)


@frozen
class Paging:
    """How an operation is paginated. Paths lead into the reply's JSON.

    Attributes:
        item: The type of an item.
        items: The list of items; empty if the reply is that list.
        parameter: The query parameter, or with `in_body` the body's field, that selects a page.
        next: The next page's link, cursor, number or offset. By default a link is in the `Link`
            header, and a number or offset is counted.
        item_key: The cursor is this field of the page's last item.
        more: A flag that is false on the last page.
        total: The number of items on all pages.
        total_pages: The number of pages.
        first: The number of the first page.
        within: The object in the request's body that has `parameter`.
        starts: Other parameters with which a caller may start at a later page.
        flag: A boolean parameter that must be true for the server to page in this way.
        otherwise: How the server pages if the caller sets neither `flag` nor a cursor.
        beside: The page's keys. A server may leave out an empty list, and send only these.
            Empty if they are not known, and `None` if the document requires the list.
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
    within: Keys = field(default=(), kw_only=True)
    starts: tuple[str, ...] = field(default=(), kw_only=True)
    flag: str = field(default="", kw_only=True)
    otherwise: "Paging | None" = field(default=None, kw_only=True)
    beside: Keys | None = field(default=(), kw_only=True)
    media_type: str = field(default="application/json", kw_only=True)


class Pager:
    """The state of one iteration.

    Attributes:
        call: The call for the current page; `None` after the last.
    """

    def __init__(self, paging: Paging, call: Call, loads: Loads) -> None:
        if paging.flag:
            is_chosen = any(_given(paging, call, name) for name in (paging.flag, paging.parameter))
            if paging.otherwise and not is_chosen:
                paging = evolve(paging.otherwise, item=paging.item)
            else:
                call = _with(paging, call, paging.flag, True)
        self.call: Call | None = call
        self._paging = paging
        self._loads = loads
        self._position = _given(paging, call, paging.parameter)
        is_first_page = paging.style == "page" and self._position == paging.first
        self._is_from_start = (is_first_page or self._position in (None, "")) and not any(
            _given(paging, call, name) for name in paging.starts
        )
        if paging.style == "page" and self._position is None:
            # Some servers do not paginate at all unless they are given a page's number.
            self._position = paging.first
            self.call = _with(paging, call, paging.parameter, paging.first)
        self._start = self._position
        self._visited = {str(self._position)}
        self._data: Any = None
        self._items: list[Any] = []
        self._count = 0
        self._least_total: int | None = None
        self._is_confirming = False
        """The total has been reached, and this page is fetched only to make sure."""
        self._empty_pages = 0
        self._names_next = False
        """The server has named a next offset or page, so a page that names none is the last."""
        self._has_gaps = False
        """The server's offsets skip items, which its total may count."""

    def read(self, page: RawResponse[Any]) -> list[Any]:
        """The items of a page."""
        paging = self._paging
        check_modified(page.status, page.headers)
        is_empty = page.status == HTTPStatus.NO_CONTENT
        self._data = None if is_empty else parse_json(page, self._loads)
        items = [] if is_empty else self._list()
        item: Any = paging.item
        typed: list[Any] = structurer(list[item], lenient=True)(items)
        if items and items == self._items and paging.style in ("page", "offset"):
            if not self._is_confirming:
                raise PaginationError(
                    f"The server ignores {paging.parameter!r}: it repeated a page."
                )
            items = typed = []
        self._items = items
        self._count += len(items)
        self._empty_pages = 0 if items else self._empty_pages + 1
        if (total := _number_at(self._data, paging.total)) is not None:
            # Items that are added meanwhile raise the total, and may be on a page already read.
            self._least_total = min(
                total, total if self._least_total is None else self._least_total
            )
        return typed

    def is_past_the_end(self, error: ProviderError) -> bool:
        """Whether an error for the current page only confirms that the list was over."""
        return self._is_confirming and error.status in _PAST_THE_END

    def advance(self, page: RawResponse[Any]) -> None:
        """Set `call` for the page after `page`."""
        paging, call = self._paging, self.call
        more = _at(self._data, paging.more) if paging.more else None
        position = None if more is False else self._next_position(page, more)
        if call is None or position is None or position is False or position == "":
            if more is True:
                raise PaginationError("The server says that there are more items, but not where.")
            if more is not False:
                self._check_total()
            self.call = None
            return
        if paging.style == "link":
            self._visited.add(page.url)
        if str(position) in self._visited:
            noun = "page" if paging.style == "offset" else paging.style
            raise PaginationError(f"The server repeated a {noun}, which would never end.")
        self._visited.add(str(position))
        self._position = position
        is_link = paging.style == "link"
        self.call = (
            evolve(call, url=position)
            if is_link
            else _with(paging, call, paging.parameter, position)
        )

    def _list(self) -> Any:
        """The page's list. Null counts as empty, as Go writes it."""
        paging, holder = self._paging, self._data
        for key in paging.items:
            if not isinstance(holder, dict):
                raise PaginationError(f"The reply is not a page with its items in {key!r}.")
            if key not in holder:
                if not self._may_omit_list():
                    raise PaginationError(f"The reply is not a page: it has no {key!r}.")
                return []
            holder = holder[key]
        if not holder and paging.items and _is_error(self._data):
            raise PaginationError("The reply is not a page: it has an error in place of its items.")
        return [] if holder is None else holder

    def _may_omit_list(self) -> bool:
        """Whether a reply without the list is an empty page, and not something else."""
        paging, data = self._paging, self._data
        if paging.beside is None or _is_error(data):
            return False
        if not paging.beside or data.keys() <= set(paging.beside):
            return True
        stated = (keys for keys in (paging.next, paging.more, paging.total) if keys)
        return any(_at(data, keys) is not None for keys in stated)

    def _next_position(self, page: RawResponse[Any], more: Any) -> Any:
        paging, data, items = self._paging, self._data, self._items
        if paging.style == "link":
            link = _at(data, paging.next) if paging.next else _next_link(page)
            return _absolute(str(link), page.url) if link else None
        if paging.style == "cursor" and not paging.item_key:
            return _at(data, paging.next)
        if paging.style != "cursor" and paging.next:
            if named := _position_at(data, paging.next):
                return self._follow(named, more)
            holder = _at(data, paging.next[:-1])
            is_null = isinstance(holder, dict) and holder.get(paging.next[-1], 0) is None
            if is_null or self._names_next:
                return None
        if not items:
            return None
        if paging.style == "cursor":
            if (cursor := _at(items[-1], (paging.item_key,))) in (None, ""):
                raise PaginationError(
                    f"The page's last item has no {paging.item_key!r} to go on from."
                )
            return cursor
        if paging.style == "page":
            position, passed = int(self._position) + 1, self._count
            pages = _number_at(data, paging.total_pages)
            if not more and pages and pages <= position - paging.first:
                return None
        else:
            position = passed = int(self._position or 0) + len(items)
        # A short page is not taken for the last, since a server may cap the size asked for. Nor is
        # a total that may only count this page, or that has been passed.
        total = None if more else _number_at(data, paging.total)
        self._is_confirming = total is not None and 0 < total == passed
        return None if self._is_confirming and total != len(items) else position

    def _follow(self, named: int, more: Any) -> int | None:
        """The offset or page that the server names. A filter may have left this page empty."""
        position, is_offset = int(self._position or 0), self._paging.style == "offset"
        if not self._items and not more:
            passed = self._count + (int(self._start or 0) if is_offset else 0)
            if named <= position or passed == _number_at(self._data, self._paging.total):
                return None
            if self._empty_pages >= _MAX_EMPTY_PAGES:
                raise PaginationError(
                    f"The server still names a next page after {_MAX_EMPTY_PAGES} empty ones."
                )
        self._names_next = True
        self._has_gaps |= is_offset and named > position + len(self._items)
        return named

    def _check_total(self) -> None:
        """Raise if the list seems to be over, though the server counted more items or pages."""
        if self._paging.style == "page" and not self._items:
            number = int(self._position) - self._paging.first + 1
            if number < (pages := _number_at(self._data, self._paging.total_pages) or 0):
                raise PaginationError(f"Page {number} is empty, but the server counted {pages}.")
        is_offset = self._paging.style == "offset"
        passed = int(self._position or 0) + len(self._items) if is_offset else self._count
        is_comparable = not self._has_gaps if is_offset else self._is_from_start
        if is_comparable and passed < (self._least_total or 0):
            total = self._least_total
            message = f"The pages end after {passed} items, but the server counted {total}."
            if (keys := self._paging.items) and _at(self._data, keys) is None:
                message += f" The last reply has no {'.'.join(keys)!r}."
            raise PaginationError(message)


def _is_error(data: dict[str, Any]) -> bool:
    has_failed = data.get("ok") is False or data.get("success") is False
    return has_failed or data.get("status") == "error" or any(map(data.get, ("error", "errors")))


def _at(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _number_at(data: Any, keys: Keys) -> int | None:
    return number if keys and type(number := _at(data, keys)) is int else None


def _position_at(data: Any, keys: Keys) -> int:
    """The next offset or page's number, or 0 for none. Servers also write none as -1."""
    try:
        return max(int(_at(data, keys) or 0), 0)
    except (TypeError, ValueError, OverflowError):
        raise PaginationError(f"The reply's {'.'.join(keys)!r} is not a number.") from None


def _given(paging: Paging, call: Call, name: str) -> Any:
    """The caller's value for a parameter that is in the same place as the one for pages."""
    if paging.in_body:
        return _at(call.body_data(), (*paging.within, name))
    given = (p for p in call.parameters if (p.location, p.name) == ("query", name) and not p.absent)
    return next((parameter.data() for parameter in given), None)


def _with(paging: Paging, call: Call, name: str, value: Any) -> Call:
    """`call`, with another value for such a parameter."""
    if paging.in_body:
        return evolve(call, body=_replaced(call.body_data(), (*paging.within, name), value))
    others = [p for p in call.parameters if (p.location, p.name) != ("query", name)]
    return evolve(call, parameters=[*others, Parameter("query", name, value)])


def _replaced(data: Any, keys: Keys, value: Any) -> Any:
    if not keys:
        return value
    return {**(data or {}), keys[0]: _replaced(_at(data, keys[:1]), keys[1:], value)}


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
