"""Keeps a model's arguments from reaching an operation or a parameter that it was not offered."""

import re
from collections.abc import Collection, Iterable
from urllib.parse import unquote

from toolwire.errors import ToolError
from toolwire.runtime.openapi import Call, Parameter
from toolwire.runtime.openapi.parameters import PLACEHOLDER, pairs, simple
from toolwire.runtime.openapi.requests import IDEMPOTENCY_HEADER

# These are matched against a name in snake_case.
_SECRET = re.compile(
    r"(.*_)?(api_?key|(access|auth|private|session|security)_(token|key)|client_secret|password)"
)
_SECRET_HEADER = re.compile(
    r"(?!.*(page|next|continuation|sync))(.*_)?"
    r"(auth|authorization|cookie|credentials?|secret|session(_?id)?|signature|token|subscription_key)"
)
# Headers that decide where a request goes, which method it has or where it ends.
_ROUTING_HEADER = re.compile(
    r"(x_)?(host|forwarded(_.*)?|(original|rewrite)_(url|uri|host)|(http_)?method(_override)?)"
    r"|content_length|transfer_encoding|connection|upgrade"
)
_METHOD_OVERRIDE = re.compile(
    r"_+(http)?method(_override)?|(x.)?http.method.override", re.IGNORECASE
)
_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_SLASH = re.compile(r"[/\\]")
# What routers ignore at the end of a segment: matrix parameters, a format, spaces and dots.
_IGNORED_ENDING = r"(\.json|\.xml)?[\s.]*(;.*)?"


def is_secret_name(name: str, location: str) -> bool:
    """Whether a parameter is named like a credential."""
    is_header = location in ("header", "cookie")
    return bool(
        _SECRET.fullmatch(_snake(name)) or (is_header and _SECRET_HEADER.fullmatch(_snake(name)))
    )


def is_control_name(name: str, location: str) -> bool:
    """Whether a parameter decides where a request goes, or whether it counts as a repeat."""
    if location in ("header", "cookie"):
        return bool(_ROUTING_HEADER.fullmatch(_snake(name)) or IDEMPOTENCY_HEADER.fullmatch(name))
    return bool(_METHOD_OVERRIDE.fullmatch(name))


def plain(name: str) -> str:
    """A name without case or separators, so that `tenant_id` and `tenantId` are the same."""
    return re.sub(r"[\W_]", "", name).lower()


def segments(path: str) -> list[str]:
    """The parts of a path template, between its slashes."""
    return re.split("[?#]", path)[0].strip("/").split("/")


def check_segment(name: str, value: object, *, slashes: bool) -> None:
    """Refuse a path argument that would leave its place in the path."""
    items = [*value, *value.values()] if isinstance(value, dict) else value
    for item in items if isinstance(items, list) else [items]:
        parts = _SLASH.split(_decoded(str(item)))
        if {".", ".."}.intersection(part.partition(";")[0].strip() for part in parts):
            raise ToolError(f"{name!r} cannot have '.' or '..' as a segment of its path.")
        if len(parts) > 1 and not slashes:
            raise ToolError(f"{name!r} is one segment of a path, and cannot have a slash.")
        if not any(part.partition(";")[0].strip() for part in parts):
            raise ToolError(f"{name!r} cannot be empty.")


def check_route(call: Call, given: Iterable[Parameter], rivals: Iterable[str]) -> None:
    """Refuse a model's path values that spell one of the `rivals`, as `all` does `/notes/all`."""
    values = {p.name: _decoded(simple(p)) for p in given if p.location == "path"}
    # What the application has bound is its own choice, so it matches no fixed text.
    own = [PLACEHOLDER.sub(lambda m: values.get(m[1], "\0"), one) for one in segments(call.path)]
    for rival in rivals:
        if all(map(_matches, segments(rival), own)):
            raise ToolError(f"These values lead to {rival}, which is another operation.")


def check_keys(given: Iterable[Parameter], reserved: Collection[str]) -> None:
    """Refuse an object whose members would go into the query under a name in `reserved`."""
    for parameter in given:
        if parameter.location in ("query", "querystring", "cookie"):
            # Some servers split a query at `;` too, which `allowReserved` leaves unescaped.
            found = (one for pair in pairs(parameter) for one in pair.split(";") if "=" in one)
            for key in (unquote(pair.partition("=")[0]) for pair in found):
                is_own = key.partition("[")[0] == parameter.name.partition("[")[0]
                if not is_own or plain(key) in reserved:
                    check_key(key, parameter.location, reserved, parameter.name)


def innermost(name: str) -> str:
    """The `plain` form of the field that a name such as `filter[tenant]` or `note.tenant` means."""
    return plain(re.split(r"[\[.]", name.rstrip("[]"))[-1])


def check_fields(value: object, bound: Collection[str], owner: str) -> None:
    """Refuse a field, at any depth, whose name is among `bound`."""
    pending = [value]
    for one in pending:
        if isinstance(one, list):
            pending += one
        elif isinstance(one, dict):
            pending += one.values()
            # An operation of a JSON Patch names its fields in pointers.
            for pointer in (one.get("path"), one.get("from")) if "op" in one else ():
                if any(plain(step) in bound for step in str(pointer or "").split("/")):
                    raise ToolError(f"{owner!r} cannot change {pointer!r}.")
            for key in one:
                if not {plain(key), *map(plain, re.split(r"[\[.]", key))}.isdisjoint(bound):
                    raise ToolError(f"{owner!r} cannot have the key {key!r}.")


def check_key(key: str, location: str, reserved: Collection[str], owner: str) -> None:
    """Refuse a key of a free-form object that is the application's to set."""
    name = key.partition("[")[0]  # Many servers read `tenant[]` as `tenant`.
    is_reserved = plain(name) in reserved or plain(key) in reserved
    if is_reserved or is_secret_name(name, location) or is_control_name(name, location):
        raise ToolError(f"{owner!r} cannot have the key {key!r}.")


def _snake(name: str) -> str:
    return "_".join(filter(None, _WORD_BOUNDARY.split(name))).lower()


def _decoded(text: str) -> str:
    """`text` as a server behind a proxy may see it, after each has undone one escaping."""
    return unquote(unquote(text))


def _matches(template: str, segment: str) -> bool:
    pattern = ".+".join(map(re.escape, PLACEHOLDER.split(template)[::2])) + _IGNORED_ENDING
    return bool(re.fullmatch(pattern, segment.strip("/ "), re.IGNORECASE | re.DOTALL))
