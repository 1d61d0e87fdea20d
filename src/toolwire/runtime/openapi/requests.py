"""Builds the HTTP request for a call: its URL, headers and body, and whether it may be repeated."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

from yarl import URL

from toolwire.errors import ConfigurationError, PaginationError, RequestError
from toolwire.runtime import checks
from toolwire.runtime.model import UNSET
from toolwire.runtime.openapi import bodies
from toolwire.runtime.openapi.calls import Call, MethodOptions, Server
from toolwire.runtime.openapi.parameters import PLACEHOLDER, Parameter, pairs, simple, target
from toolwire.runtime.openapi.security import CallCredentials
from toolwire.runtime.transport.auth import HttpRequest, public_url
from toolwire.runtime.transport.http import http_url
from toolwire.runtime.transport.uploads import Upload

IDEMPOTENCY_HEADER = re.compile(r"(x-)?idempotency[-_]?key", re.IGNORECASE)
"""Matches the name of a header by which a server recognises a repeated request."""

READING_METHODS = ("GET", "HEAD", "OPTIONS", "QUERY", "TRACE")
"""The HTTP methods that change nothing on the server."""

_IDEMPOTENT_METHODS = (*READING_METHODS, "PUT", "DELETE")


async def build_request(
    call: Call,
    options: MethodOptions,
    base_url: str,
    headers: dict[str, str],
    credentials: CallCredentials,
    *,
    stream: bool,
) -> HttpRequest:
    """The request for `call`. `headers` are the defaults, and are added to."""
    parameters = _with_extra_query([*call.parameters, *credentials.parameters], options)
    content: bytes | Upload | None = None
    if call.body is UNSET and call.body_required:
        raise RequestError("`body` is required, and cannot be UNSET.")
    if call.body is not UNSET or (call.switch and stream):
        value = {} if call.body is UNSET else call.body
        data = _with_stream_flag(call.body_data(), call.switch, stream)
        body = bodies.choose(call.takes, value, data, options.get("content_type"))
        content, headers["content-type"] = await bodies.encode(body, data)
        if "on_upload" in options:
            content = Upload.of(content).reporting(options["on_upload"])
    _add_parameter_headers(parameters, headers)
    if "extra_headers" in options:
        headers |= lowered(options["extra_headers"])
    _fill_idempotency_key(call, headers)
    for parameter in parameters:
        if parameter.required and parameter.absent and not is_preset(parameter, headers, base_url):
            raise RequestError(f"{parameter.name!r} is required, and cannot be {parameter.value}.")
    repeatable = is_idempotent(call) or any(map(IDEMPOTENCY_HEADER.fullmatch, headers))
    if call.url:
        url = _with_credentials(_same_origin(call.url, base_url), credentials)
    else:
        url = _join(base_url, target(call.path, parameters))
    if isinstance(content, Upload):
        return HttpRequest(
            call.method, url, headers, None, credentials.auth, repeatable=repeatable, upload=content
        )
    return HttpRequest(call.method, url, headers, content, credentials.auth, repeatable=repeatable)


def is_idempotent(call: Call) -> bool:
    """Whether repeating `call` is harmless."""
    return call.method in _IDEMPOTENT_METHODS if call.idempotent is None else call.idempotent


def checked_variables(given: Mapping[str, str], known: Sequence[str] | None) -> dict[str, str]:
    """A copy of `server_variables`. A misspelt name would send calls to the default host."""
    for name, value in given.items():
        if known is not None and name not in known:
            hint = f"It has {', '.join(map(repr, known))}." if known else "Pass base_url."
            raise ConfigurationError(f"The document's server has no variable {name!r}. {hint}")
        checks.argument("Client", f"server_variables[{name!r}]", value, str, "a string")
    return dict(given)


def server_url(server: Server | None, variables: Mapping[str, str]) -> str:
    """The address of one of the document's servers, with its variables filled in."""
    if server is None or not server.is_absolute:
        path = server.url.rstrip("/") if server and server.url.startswith("/") else ""
        ending = f", ending in {path!r}" if path else ""
        raise ConfigurationError(f"The document names no host: pass base_url{ending}.")
    return _filled(server, variables)


def _filled(server: Server, variables: Mapping[str, str]) -> str:
    values = {**server.variables, **variables}
    if missing := set(PLACEHOLDER.findall(server.url)) - set(values):
        raise ConfigurationError(f"Pass base_url, or {min(missing)!r} in server_variables.")
    return PLACEHOLDER.sub(lambda found: values[found[1]], server.url)


def split_socket(
    base_url: str, server: Server | None, variables: Mapping[str, str]
) -> tuple[str, str | None]:
    """The HTTP address for `base_url`, and the path of the Unix socket that it names, if any.

    `unix:///run/api.sock` keeps the path of the document's server.
    `http+unix://%2Frun%2Fapi.sock/v2` gives its own.
    """
    scheme, _, rest = base_url.partition("://")
    if scheme == "http+unix":
        socket, _, path = rest.partition("/")
    elif scheme == "unix":
        socket, path = rest, URL(_filled(server, variables) if server else "").raw_path
    else:
        return base_url, None
    if not socket:
        raise ConfigurationError("Give the socket's path, as in unix:///run/api.sock.")
    return f"http://localhost/{path.lstrip('/')}", unquote(socket)


def lowered(headers: Mapping[str, str]) -> dict[str, str]:
    """Headers with their names in lower case."""
    return {name.lower(): value for name, value in headers.items()}


def _join(base_url: str, path_and_query: str) -> str:
    http_url(base_url)
    base, _, query = base_url.partition("#")[0].partition("?")
    if query:  # An argument replaces the base URL's value, as it does a client's header.
        given = URL(path_and_query, encoded=True).query
        kept = (pair for pair in query.split("&") if unquote(pair.partition("=")[0]) not in given)
        query = "&".join(kept)
    return _with_query(base.rstrip("/") + path_and_query, query)


def _with_query(url: str, query: str) -> str:
    return url + ("&" if "?" in url else "?") + query if query else url


def _same_origin(link: str, base_url: str) -> str:
    """`link`, if it is at the API's own origin. Credentials would go with it."""
    here, there = http_url(base_url), URL(link, encoded=True)
    if (there.scheme, there.host, there.port) != (here.scheme, here.host, here.port):
        raise PaginationError(
            f"The next page is at another origin, {public_url(link)!r}, and was not fetched. "
            "If you trust that address, use it as the base URL."
        )
    return link


def _with_credentials(url: str, credentials: CallCredentials) -> str:
    """A server's link to the next page, with the query credentials that it lacks."""
    present = URL(url, encoded=True).query
    lacking = [p for p in credentials.parameters if p.location == "query" and p.name not in present]
    return _with_query(url, "&".join(pair for parameter in lacking for pair in pairs(parameter)))


def is_preset(parameter: Parameter, headers: Mapping[str, str], base_url: str) -> bool:
    """Whether the application set this parameter for the whole client, or as an extra header."""
    if parameter.location == "header":
        return parameter.name.lower() in headers
    if parameter.location == "cookie":
        return f" {parameter.name}=" in f" {headers.get('cookie', '')}"
    return parameter.location == "query" and parameter.name in URL(base_url, encoded=True).query


def _fill_idempotency_key(call: Call, headers: dict[str, str]) -> None:
    """Where the operation has a header for a key, and the caller gave none, make one up."""
    for parameter in call.parameters:
        if parameter.location == "header" and IDEMPOTENCY_HEADER.fullmatch(parameter.name):
            name = parameter.name.lower()
            headers[name] = headers.get(name) or str(uuid4())
            return


def _with_extra_query(parameters: list[Parameter], options: MethodOptions) -> list[Parameter]:
    if not (extra := options.get("extra_query")):
        return parameters
    kept = [p for p in parameters if not (p.location == "query" and p.name in extra)]
    return kept + [Parameter("query", name, value) for name, value in extra.items()]


def _add_parameter_headers(parameters: list[Parameter], headers: dict[str, str]) -> None:
    cookies: list[str] = []
    for parameter in parameters:
        if parameter.location == "header" and not parameter.absent:
            headers[parameter.name.lower()] = simple(parameter)
        elif parameter.location == "cookie" and not parameter.absent:
            cookies += pairs(parameter)
    if cookies:
        headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), *cookies]))


def _with_stream_flag(data: Any, switch: str | None, stream: bool) -> Any:
    """Set the body's stream flag for a streaming method. Reject a flag that contradicts it."""
    if switch is None or not isinstance(data, dict):
        return data
    if data.get(switch) is (not stream):
        method = "without" if stream else "with"
        raise RequestError(
            f"The body has {switch}={not stream}: call the method {method} `_stream` in its name."
        )
    return {**data, switch: True} if stream else data
