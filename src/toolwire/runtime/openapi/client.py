"""The base class of generated clients: sends an operation's request and decodes its reply."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from ssl import SSLContext
from typing import Any, ClassVar, ParamSpec, Self, TypeVar, overload
from urllib.parse import parse_qsl

from aiohttp import ClientSession
from attrs import evolve, field, frozen

from toolwire.errors import (
    ConfigurationError,
    DecodeError,
    LimitError,
    ProviderError,
    RequestError,
    ToolwireError,
)
from toolwire.runtime import checks, digits
from toolwire.runtime.codec import structurer
from toolwire.runtime.limits import Limits, Timeouts
from toolwire.runtime.openapi import events, replies
from toolwire.runtime.openapi.calls import Call, CallOptions, MethodOptions, Server, checked
from toolwire.runtime.openapi.events import Events, EventStream
from toolwire.runtime.openapi.oauth import OAuth2, Tokens
from toolwire.runtime.openapi.paging import Pager, Paging
from toolwire.runtime.openapi.parameters import Parameter
from toolwire.runtime.openapi.replies import RawResponse, api_error
from toolwire.runtime.openapi.requests import (
    READING_METHODS,
    build_request,
    checked_variables,
    is_idempotent,
    is_preset,
    lowered,
    server_url,
    split_socket,
)
from toolwire.runtime.openapi.security import (
    Alternatives,
    CallCredentials,
    Credential,
    Credentials,
    Scheme,
)
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.redaction import redact, secrets_in
from toolwire.runtime.transport.reply import HttpReply
from toolwire.runtime.transport.retry import Backoff

P = ParamSpec("P")
T = TypeVar("T")

# The option by which `exchange_of` makes a method hand over its request instead of sending it.
_INTERCEPT = "_intercept"


class BaseClient:
    """Use a client in `async with`, or `await client.aclose()` when done.

    Args:
        base_url: Replaces the document's server, path included. `unix:///run/api.sock` is a socket.
        api_key: A key, a function that gives one, or an `OAuth2`. Sent as each operation asks.
        username: With `password`, for basic authentication.
        credentials: Secrets by the name of their security scheme, where one key is not enough.
        headers: Sent with every request.
        server_variables: Values for the placeholders in the document's server.
        max_retries: Retries after a transient failure. A POST or PATCH is retried only if the
            server cannot have acted on it, asks for a retry, or was sent an idempotency key.
        session: An aiohttp session to use, which is never closed here.
    """

    _server: ClassVar[Server | None] = None
    _server_variables: ClassVar[Sequence[str] | None] = None  # `None` in an older package.
    _schemes: ClassVar[Mapping[str, Scheme]] = {}
    _security: ClassVar[Alternatives] = ()
    _added_security: ClassVar[Alternatives] = ()
    _has_decimals: ClassVar[bool] = False

    def __init__(
        self,
        base_url: str | None = None,
        *,
        api_key: Credential | None = None,
        username: str | None = None,
        password: str | None = None,
        credentials: Mapping[str, Credential] | None = None,
        headers: Mapping[str, str] | None = None,
        server_variables: Mapping[str, str] | None = None,
        max_retries: int = 2,
        backoff: Backoff | None = None,
        timeouts: Timeouts | None = None,
        limits: Limits | None = None,
        session: ClientSession | None = None,
        ssl: SSLContext | None = None,
    ) -> None:
        texts = {"base_url": base_url, "username": username, "password": password}
        checks.arguments("Client", str | None, "a string or None", **texts)
        tables = {
            "credentials": credentials,
            "headers": headers,
            "server_variables": server_variables,
        }
        checks.arguments("Client", Mapping | None, "a mapping or None", **tables)
        checks.argument("Client", "backoff", backoff, Backoff | None, "a Backoff or None")
        checks.argument("Client", "timeouts", timeouts, Timeouts | None, "a Timeouts or None")
        checks.argument("Client", "limits", limits, Limits | None, "a Limits or None")
        checks.argument(
            "Client", "session", session, ClientSession | None, "a ClientSession or None"
        )
        checks.argument("Client", "ssl", ssl, SSLContext | bool | None, "an ssl.SSLContext or None")
        self._variables = checked_variables(server_variables or {}, self._server_variables)
        self._base_url, socket = base_url, None
        if base_url is not None:
            self._base_url, socket = split_socket(base_url, self._server, self._variables)
        if socket and session:
            raise ConfigurationError("With a session, give it the socket: aiohttp.UnixConnector.")
        self._headers = lowered(headers or {})
        self._credentials = Credentials(
            self._schemes, api_key, username, password, credentials or {}
        )
        transport = partial(
            Transport,
            session=session,
            max_retries=max_retries,
            backoff=backoff,
            timeouts=timeouts,
            limits=limits,
            ssl=ssl,
            make_error=api_error,
        )
        self._network = transport()
        self._transport = transport(unix_socket=socket) if socket else self._network
        own_server = partial(server_url, self._server, self._variables)
        self._tokens = Tokens(self._base_url, own_server, self._transport, self._network)
        max_depth = self._transport.limits.max_depth
        self._loads = partial(digits.loads, max_depth=max_depth, always=self._has_decimals)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the connections."""
        try:
            await self._tokens.settle()
        finally:
            await self._transport.close()
            await self._network.close()

    # What generated methods call

    async def _fetch(self, call: Call, returns: replies.Returns, options: CallOptions) -> Any:
        accept = dict.fromkeys(media for content in returns.values() for media in content)
        # The document of a HEAD may describe the body that a GET would give.
        declared = {} if call.method == "HEAD" else returns
        is_write = call.method not in READING_METHODS
        parser = partial(replies.parse, declared, self._loads, is_write=is_write)
        if exchange := self._exchange(call, ", ".join(accept), parser, options):
            return (await exchange.fetch()).parse()
        return None

    def _stream(self, call: Call, declared: Events, options: CallOptions) -> EventStream[Any]:
        parser = partial(events.parse_all, declared, self._transport.limits, self._loads)
        exchange: Any = self._exchange(call, declared.media_type, parser, options, stream=True)
        return EventStream(lambda: exchange.open(), declared, self._loads)

    async def _iterate(
        self, call: Call, paging: Paging, options: CallOptions
    ) -> AsyncIterator[Any]:
        settings = checked(options)
        pager = Pager(paging, call, self._loads)
        while pager.call:
            exchange = Exchange(self, pager.call, paging.media_type, pager.read, settings)
            try:
                page = await exchange.fetch()
            except ProviderError as error:
                if pager.is_past_the_end(error):
                    return
                raise
            for item in page.parse():
                yield item
            pager.advance(page)

    def _exchange(
        self,
        call: Call,
        accept: str,
        parser: Callable[[RawResponse[Any]], Any],
        options: Mapping[str, Any],
        *,
        stream: bool = False,
    ) -> "Exchange | None":
        """The exchange to carry out; `None` if it was intercepted."""
        options = dict(options)
        intercept = options.pop(_INTERCEPT, None)
        exchange = Exchange(self, call, accept, parser, checked(options), stream)
        if intercept:
            intercept(exchange)
            return None
        return exchange


class Group:
    """The base of a generated class that holds the methods of one tag."""

    def __init__(self, client: BaseClient) -> None:
        self._fetch = client._fetch
        self._stream = client._stream
        self._iterate = client._iterate


@frozen(repr=False)
class Exchange:
    """One request of a client, and how to parse its reply.

    Attributes:
        secrets: The credentials that it has sent.
    """

    client: BaseClient
    call: Call
    accept: str
    parser: Callable[[RawResponse[Any]], Any]
    options: MethodOptions
    stream: bool = False
    secrets: list[str] = field(factory=list)

    async def fetch(self) -> RawResponse[Any]:
        """Send the request and read the whole reply. A reply that breaks off may be retried."""
        return await self._send(self._read, {})

    async def open(self, **default_headers: str) -> HttpReply:
        """Send the request, with retries, and return once a successful reply has begun."""

        async def unread(reply: HttpReply) -> HttpReply:
            return reply

        return await self._send(unread, default_headers)

    def known_secrets(self) -> list[str]:
        """The client's credentials, sent with this request or not."""
        client, options = self.client, self.options
        extra = [*options.get("extra_headers", {}).items(), *options.get("extra_query", {}).items()]
        named = secrets_in((name, str(value)) for name, value in [*client._headers.items(), *extra])
        return [*self.secrets, *client._credentials.secrets(), *named]

    def is_preset(self, parameter: Parameter) -> bool:
        """Whether the client's headers or base URL give a value for `parameter`."""
        return is_preset(parameter, self.client._headers, self.client._base_url or "")

    def preset_names(self) -> list[str]:
        """The names of the parameters that the client sets, and no argument does."""
        addresses = (self.client._base_url or "", self.call.path)
        queries = (parse_qsl(one.partition("?")[2], keep_blank_values=True) for one in addresses)
        schemes = [scheme.name for scheme in self.client._schemes.values() if scheme.name]
        return [*schemes, *(name for query in queries for name, _ in query)]

    async def _read(self, reply: HttpReply) -> RawResponse[Any]:
        async with reply:
            try:
                content = await reply.read_all()
            except LimitError as error:
                error.add_note("toolwire.runtime.openapi.download streams a body of any size.")
                raise
        return RawResponse(
            reply.status,
            reply.headers,
            content,
            self.parser,
            reply.secrets,
            reply.url,
            side_effect=not is_idempotent(self.call),
        )

    async def _send(
        self, receive: Callable[[HttpReply], Awaitable[T]], default_headers: dict[str, str]
    ) -> T:
        credentials = await self._credentials()
        headers = default_headers | ({"accept": self.accept} if self.accept else {})
        client, call = self.client, self.call
        base_url = client._base_url
        if base_url is None:
            base_url = server_url(call.server or client._server, client._variables)
        request = await build_request(
            call, self.options, base_url, headers | client._headers, credentials, stream=self.stream
        )
        try:
            return await self._call(request, credentials, receive)
        except ProviderError as error:
            if error.status != HTTPStatus.UNAUTHORIZED or not credentials.tokens:
                raise
            client._tokens.discard(credentials.tokens)
            if error.side_effect or (request.upload and not request.upload.rewinds):
                raise
        # The token was refused, so nothing was carried out. Try once with a new one.
        credentials = await self._credentials()
        return await self._call(evolve(request, auth=credentials.auth), credentials, receive)

    def _credentials(self) -> Awaitable[CallCredentials]:
        client, call = self.client, self.call
        if call.security is None:
            return client._credentials.resolve(
                client._security, client._added_security, self._token
            )
        return client._credentials.resolve(call.security, call.added_security, self._token)

    def _token(self, source: OAuth2, scheme: Scheme) -> Awaitable[str]:
        timeout = self._transport().timeouts.total
        return self.client._tokens.get(source, scheme.token_url, scheme.refresh_url, timeout)

    async def _call(
        self,
        request: HttpRequest,
        credentials: CallCredentials,
        receive: Callable[[HttpReply], Awaitable[T]],
    ) -> T:
        secrets, status = credentials.secrets, None

        def on_success(reply: HttpReply) -> Awaitable[T]:
            nonlocal status
            status = reply.status
            reply.secrets += secrets
            self._notify(reply)
            return receive(reply)

        try:
            return await self._transport().call(request, on_success)
        except ToolwireError as error:
            redact(error, [*self.secrets, *secrets])
            if isinstance(error, ProviderError):
                _add_detail(error, self.call.errors)
            elif status and not is_idempotent(self.call):
                replies.note_success(error, status, side_effect=True)
            raise
        finally:
            self.secrets.extend(secrets)

    def _notify(self, reply: HttpReply) -> None:
        """Connect the caller's callbacks to a reply that has begun."""
        reply.on_progress = self.options.get("on_download")
        try:
            if "on_reply" in self.options:
                self.options["on_reply"](reply.status, reply.headers)
        except BaseException:
            reply.close()
            raise

    def _transport(self) -> Transport:
        """The client's transport, with this call's own timeout and retries."""
        transport, options = self.client._transport, self.options
        if "timeout" not in options and "max_retries" not in options:
            return transport
        timeouts = options.get("timeout", transport.timeouts)
        if not isinstance(timeouts, Timeouts):
            # The client's idle timeout must not cut a longer call short.
            timeouts = evolve(transport.timeouts, idle=None, total=timeouts)
        return transport.with_settings(options.get("max_retries", transport.max_retries), timeouts)


def _add_detail(error: ProviderError, errors: Mapping[str, Any]) -> None:
    hint = replies.for_status(errors, error.status)
    if hint is not None:
        with suppress(DecodeError):  # The body may be something else, like a proxy's error page.
            error.detail = structurer(hint, lenient=True)(error.body)


@overload
async def raw(
    method: Callable[P, EventStream[T]], /, *args: P.args, **kwargs: P.kwargs
) -> RawResponse[list[T]]: ...


@overload
async def raw(
    method: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
) -> RawResponse[T]: ...


async def raw(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> RawResponse[Any]:
    """Call a generated method, and return its reply unparsed: `await raw(client.get_pet, 7)`."""
    return await (await exchange_of(method, args, kwargs)).fetch()


async def exchange_of(
    method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Exchange:
    """The request that a generated method would send with these arguments."""
    found: list[Exchange] = []
    if callable(method):
        result = method(*args, **kwargs, **{_INTERCEPT: found.append})
        if inspect.iscoroutine(result):
            await result
    if not found:
        raise RequestError(
            "Pass a generated method that makes one request, and then its arguments, "
            "as in raw(client.get_pet, 7)."
        )
    return found[0]
