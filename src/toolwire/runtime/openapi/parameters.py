"""Serializes parameters in OpenAPI's styles, escaped so that no value can act as URL syntax."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import quote
from uuid import UUID

from attrs import field, frozen

from toolwire.errors import RequestError
from toolwire.runtime import digits
from toolwire.runtime.codec import unstructure
from toolwire.runtime.model import UNSET

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

_IN_QUERY = ("query", "querystring")
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_SAFE_IN_PATH = "/:@!$&'()*+,;=%"
# RFC 3986's reserved characters, less those that would end the value or the query.
_RESERVED = ":/?@!$'()*,;="
_SAFE_IN_COOKIE = "!#$&'()*+/:<=>?@[]^`{|}"


@frozen
class Parameter:
    """One argument of a call. `None` and `UNSET` are left out, unless it is `required`.

    Besides OpenAPI's styles there are `json`, for a parameter described by `content`, and
    `tabDelimited`, from Swagger 2. The location `querystring` is a whole query: an object's
    members, or else the value as one piece of text. `inner` is for Swagger 2's arrays of arrays:
    it has the delimiter of each inner depth.
    """

    location: Literal["path", "query", "querystring", "header", "cookie"]
    name: str
    value: Any = field(repr=False)
    style: str | None = field(default=None, kw_only=True)
    explode: bool | None = field(default=None, kw_only=True)
    inner: str = field(default="", kw_only=True)
    reserved: bool = field(default=False, kw_only=True)
    required: bool = field(default=False, kw_only=True)

    @property
    def absent(self) -> bool:
        """Whether there is nothing to send."""
        return self.value is None or self.value is UNSET

    def data(self) -> Any:
        """The value as JSON data."""
        data = self.value if type(self.value) in (str, int) else unstructure(self.value)
        return digits.dumps(data).decode() if self.style == "json" else data

    def escape(self, value: Any) -> str:
        """A name or a scalar, encoded for this parameter's location."""
        if self.location == "header":
            return text(value)
        if self.style == "cookie":  # OpenAPI 3.2's style, which encodes nothing.
            if ";" in text(value):
                raise RequestError(f"The cookie {self.name!r} cannot contain ';'.")
            return text(value)
        if type(value) is int or (type(value) is str and value.isascii() and value.isalnum()):
            return str(value)
        reserved = "/:@" if self.location == "path" else _RESERVED
        safe = _SAFE_IN_COOKIE if self.location == "cookie" else reserved if self.reserved else ""
        return quote(utf8(text(value)), safe=safe)

    def join(self, pieces: list[str]) -> str:
        """Escaped items as one value, with the style's delimiter between them."""
        delimiter = _DELIMITERS.get(self.style or "")
        return (self.escape(delimiter) if delimiter else ",").join(pieces)

    def pieces(self, data: Any, *, explode: bool) -> list[str]:
        """The escaped items of `data`, for a style to join."""
        if not isinstance(data, dict):
            items = data if isinstance(data, list) else [data]
            if self.inner:
                return [self._nested(item, self.inner) for item in items if item is not None]
            return [self.escape(item) for item in items if item is not None]
        pairs = [(self.escape(k), self.escape(v)) for k, v in data.items() if v is not None]
        return [f"{k}={v}" for k, v in pairs] if explode else [s for pair in pairs for s in pair]

    def _nested(self, item: Any, delimiters: str) -> str:
        if not (delimiters and isinstance(item, list)):
            return self.escape(item)
        delimiter = "," if delimiters[0] == "," else self.escape(delimiters[0])
        return delimiter.join(self._nested(one, delimiters[1:]) for one in item if one is not None)


def text(value: Any) -> str:
    """A value as a server expects it outside JSON."""
    if isinstance(value, Enum):
        return text(value.value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, date | UUID | Decimal):
        return str(unstructure(value))
    if isinstance(value, time):
        return value.isoformat()
    return digits.dumps(value).decode()


def utf8(value: str) -> bytes:
    """`value` encoded, or a `RequestError`."""
    try:
        return value.encode()
    except UnicodeEncodeError:
        raise RequestError("Text with a lone surrogate cannot be sent outside JSON.") from None


def simple(parameter: Parameter) -> str:
    """A header's value, or what fills a path's placeholder."""
    data, explode = parameter.data(), bool(parameter.explode)
    pieces = parameter.pieces(data, explode=explode)
    if parameter.style == "label":
        return "." + ("." if explode else ",").join(pieces)
    if parameter.style == "matrix":
        return "".join(f";{pair}" for pair in _form(parameter, data, explode))
    return parameter.join(pieces)


def pairs(parameter: Parameter) -> list[str]:
    """The `name=value` pairs of a query parameter, a cookie or a field of a form."""
    if parameter.absent:
        return []
    data = parameter.data()
    if type(data) is not str and (_has_empty_list(data) or (parameter.required and data == {})):
        raise RequestError(
            f"{parameter.name!r} is empty, or has an empty list. A query or a form cannot say "
            "that, so the server would see no filter at all. Pass None if that is what you mean."
        )
    if parameter.location == "querystring" and not isinstance(data, dict):
        return [parameter.escape(data)]
    if parameter.style == "deepObject":
        found = _bracketed(parameter.name, data)
        return [f"{parameter.escape(name)}={parameter.escape(value)}" for name, value in found]
    by_default = parameter.style not in _DELIMITERS
    return _form(parameter, data, by_default if parameter.explode is None else parameter.explode)


def _has_empty_list(data: Any) -> bool:
    if isinstance(data, list):
        return all(item is None for item in data) or any(map(_has_empty_list, data))
    return isinstance(data, dict) and any(map(_has_empty_list, data.values()))


def _form(parameter: Parameter, data: Any, explode: bool) -> list[str]:
    name = parameter.escape(parameter.name)
    if explode and isinstance(data, dict):
        return [
            f"{parameter.escape(key)}={piece}"
            for key, value in data.items()
            for piece in parameter.pieces(
                value if isinstance(value, list) else [value], explode=True
            )
        ]
    pieces = parameter.pieces(data, explode=explode)
    if explode or not pieces:
        return [f"{name}={piece}" for piece in pieces]
    return [f"{name}={parameter.join(pieces)}"]


def _bracketed(name: str, data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _bracketed(f"{name}[{key}]", value)
    elif data is not None:
        yield name, data


def target(template: str, parameters: Iterable[Parameter]) -> str:
    """The encoded path and query for a path template, which may have a query of its own."""
    parameters = list(parameters)
    by_name = {p.name: p for p in parameters if p.location == "path"}
    pieces = list(_split(template))
    pieces[1::2] = [_segment(by_name[name]) for name in pieces[1::2]]
    path, _, fixed = "".join(pieces).partition("?")
    query = [pair for p in parameters if p.location in _IN_QUERY for pair in pairs(p)]
    query = [fixed, *query] if fixed else query
    return f"/{path.removeprefix('/')}{'?' if query else ''}{'&'.join(query)}"


@lru_cache(maxsize=1024)
def _split(template: str) -> tuple[str, ...]:
    """The template's encoded text, with the names of its placeholders in between."""
    pieces = PLACEHOLDER.split(template.partition("#")[0])
    pieces[::2] = [quote(utf8(piece), safe=_SAFE_IN_PATH + "?") for piece in pieces[::2]]
    return tuple(pieces)


def _segment(parameter: Parameter) -> str:
    value = "" if parameter.absent else simple(parameter)
    # These would address another resource, and servers undo any escaping of them.
    if not value or ("." in value and {".", ".."} & set(value.split("/"))):
        raise RequestError(f"The path parameter {parameter.name!r} cannot be empty, '.' or '..'.")
    return value
