"""The base class of generated clients: sends an operation's request and decodes its reply."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from ssl import SSLContext
from typing import Any, ClassVar, Self, TypedDict

import aiohttp
from attrs import evolve, field, frozen

from toolwire.errors import (
    ConfigurationError,
    DecodeError,
    ProviderError,
    RequestError,
    ToolwireError,
)
from toolwire.runtime.codec import structurer, unstructure
from toolwire.runtime.limits import Limits, Timeouts
from toolwire.runtime.model import UNSET
from toolwire.runtime.openapi import bodies, replies
from toolwire.runtime.openapi.events import Events, EventStream
from toolwire.runtime.openapi.parameters import PLACEHOLDER, Parameter, pairs, simple, target
from toolwire.runtime.openapi.security import Credentials, Scheme
from toolwire.runtime.transport.auth import HttpRequest, Secret
from toolwire.runtime.transport.http import Transport, http_url
from toolwire.runtime.transport.redaction import redact
from toolwire.runtime.transport.reply import HttpReply
from toolwire.runtime.transport.retry import Backoff


class CallOptions(TypedDict, total=False):
    """Keyword arguments that every method takes."""

    extra_headers: Mapping[str, str]
    extra_query: Mapping[str, Any]
    content_type: str
    """The body's media type, where the operation takes several or a wildcard."""
    on_reply: Callable[[int, Mapping[str, str]], object]
    """Called with the status and headers of the successful reply."""


@frozen
class Server:
    """An address from the document, with the defaults of its variables."""

    url: str
    variables: Mapping[str, str] = field(factory=dict)


@frozen(repr=False)
class Call:
    """An operation with its arguments.

    Attributes:
        security: Alternative sets of security schemes; by default the client's.
        errors: The type of an error's body, by status.
        switch: The field of the body that asks for a stream.
    """

    method: str
    path: str
    parameters: Sequence[Parameter] = field(default=(), kw_only=True)
    body: Any = field(default=UNSET, kw_only=True)
    takes: Sequence[bodies.Body] = field(default=(), kw_only=True)
    security: Sequence[Sequence[str]] | None = field(default=None, kw_only=True)
    errors: Mapping[str, Any] = field(factory=dict, kw_only=True)
    server: Server | None = field(default=None, kw_only=True)
    switch: str | None = field(default=None, kw_only=True)


class BaseClient:
    """Use a client in `async with`, or `await client.aclose()` when done.

    Args:
        base_url: Replaces the document's server, path included.
        api_key: A token or key, or a function that gives one, sent as each operation asks.
        username: With `password`, for basic authentication.
        credentials: Secrets by the name of their security scheme, where one key is not enough.
        headers: Sent with every request.
        server_variables: Values for the placeholders in the document's server.
        max_retries: Retries after a transient failure, whatever the HTTP method.
        session: An aiohttp session to use, which is never closed here.
    """

    _server: ClassVar[Server | None] = None
    _schemes: ClassVar[Mapping[str, Scheme]] = {}
    _security: ClassVar[Sequence[Sequence[str]]] = ()

    def __init__(
        self,
        base_url: str | None = None,
        *,
        api_key: Secret | None = None,
        username: str | None = None,
        password: str | None = None,
        credentials: Mapping[str, Secret] | None = None,
        headers: Mapping[str, str] | None = None,
        server_variables: Mapping[str, str] | None = None,
        max_retries: int = 2,
        backoff: Backoff | None = None,
        timeouts: Timeouts | None = None,
        limits: Limits | None = None,
        session: aiohttp.ClientSession | None = None,
        ssl: SSLContext | None = None,
    ) -> None:
        self._base_url = base_url
        self._variables = dict(server_variables or {})
        self._headers = _lowered(headers or {})
        self._credentials = Credentials(
            self._schemes, api_key, username, password, credentials or {}
        )
        self._transport = Transport(
            session=session,
            max_retries=max_retries,
            backoff=backoff,
            timeouts=timeouts,
            limits=limits,
            ssl=ssl,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the connections."""
        await self._transport.close()

    async def _fetch(self, call: Call, returns: replies.Returns, options: CallOptions) -> Any:
        accept = dict.fromkeys(media for content in returns.values() for media in content)
        async with await self._send(call, ", ".join(accept), options, stream=False) as reply:
            return await replies.read(reply, returns)

    def _stream(self, call: Call, events: Events, options: CallOptions) -> EventStream[Any]:
        return EventStream(
            lambda: self._send(call, events.media_type, options, stream=True), events
        )

    async def _send(
        self, call: Call, accept: str, options: CallOptions, *, stream: bool
    ) -> HttpReply:
        if unknown := options.keys() - CallOptions.__optional_keys__:
            raise TypeError(f"This method has no argument {min(unknown)!r}.")
        resolved = await self._credentials.resolve(
            self._security if call.security is None else call.security
        )
        parameters = _with_extra_query([*call.parameters, *resolved.parameters], options)
        headers = ({"accept": accept} if accept else {}) | self._headers
        content = None
        if call.body is not UNSET:
            data = _with_stream_flag(unstructure(call.body), call.switch, stream)
            body = bodies.choose(call.takes, call.body, data, options.get("content_type"))
            content, headers["content-type"] = await bodies.encode(body, data)
        elif call.switch and stream:
            return await self._send(evolve(call, body={}), accept, options, stream=True)
        headers |= _parameter_headers(parameters, headers.get("cookie"))
        headers |= _lowered(options.get("extra_headers", {}))
        url = self._url(call.server or self._server, target(call.path, parameters))
        try:
            reply = await self._transport.open(
                HttpRequest(call.method, url, headers, content, resolved.auth)
            )
        except ToolwireError as error:
            redact(error, [parameter.value for parameter in resolved.parameters])
            if isinstance(error, ProviderError):
                _add_detail(error, call.errors)
            raise
        try:
            if "on_reply" in options:
                options["on_reply"](reply.status, reply.headers)
        except BaseException:
            reply.close()
            raise
        return reply

    def _url(self, server: Server | None, path_and_query: str) -> str:
        base = self._base_url
        if base is None:
            if server is None:
                raise ConfigurationError("The document names no server: pass base_url.")
            values = {**server.variables, **self._variables}
            if missing := set(PLACEHOLDER.findall(server.url)) - set(values):
                raise ConfigurationError(f"Pass base_url, or {min(missing)!r} in server_variables.")
            base = PLACEHOLDER.sub(lambda found: values[found[1]], server.url)
        http_url(base)
        base, _, query = base.partition("#")[0].partition("?")
        joint = "&" if "?" in path_and_query else "?"
        return base.rstrip("/") + path_and_query + (joint + query if query else "")


def _lowered(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def _with_extra_query(parameters: list[Parameter], options: CallOptions) -> list[Parameter]:
    extra = options.get("extra_query", {})
    kept = [p for p in parameters if not (p.location == "query" and p.name in extra)]
    return kept + [Parameter("query", name, value) for name, value in extra.items()]


def _parameter_headers(parameters: list[Parameter], cookie: str | None) -> dict[str, str]:
    given = [parameter for parameter in parameters if not parameter.absent]
    headers = {p.name.lower(): simple(p) for p in given if p.location == "header"}
    if cookies := [pair for p in given if p.location == "cookie" for pair in pairs(p)]:
        headers["cookie"] = "; ".join(filter(None, [headers.get("cookie", cookie), *cookies]))
    return headers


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


def _add_detail(error: ProviderError, errors: Mapping[str, Any]) -> None:
    hint = replies.for_status(errors, error.status)
    if hint is not None:
        with suppress(DecodeError):  # The body may be something else, like a proxy's error page.
            error.detail = structurer(hint, lenient=True)(error.body)
