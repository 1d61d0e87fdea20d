"""The base class of generated clients: sends an operation's request and decodes its reply."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from ssl import SSLContext
from typing import Any, ClassVar, ParamSpec, Self, TypeVar, overload

import aiohttp
from attrs import evolve, frozen

from toolwire.errors import DecodeError, LimitError, ProviderError, RequestError, ToolwireError
from toolwire.runtime.codec import structurer
from toolwire.runtime.limits import Limits, Timeouts
from toolwire.runtime.openapi import events, replies
from toolwire.runtime.openapi.calls import Call, CallOptions, MethodOptions, Server, checked
from toolwire.runtime.openapi.events import Events, EventStream
from toolwire.runtime.openapi.paging import Pager, Paging
from toolwire.runtime.openapi.replies import RawResponse, api_error
from toolwire.runtime.openapi.requests import build_request, lowered, server_url
from toolwire.runtime.openapi.security import Credentials, Scheme
from toolwire.runtime.transport.auth import Secret
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.redaction import redact
from toolwire.runtime.transport.reply import HttpReply
from toolwire.runtime.transport.retry import Backoff

P = ParamSpec("P")
T = TypeVar("T")

# The option by which `exchange_of` makes a method hand over its request instead of sending it.
_INTERCEPT = "_intercept"


class BaseClient:
    """Use a client in `async with`, or `await client.aclose()` when done.

    Args:
        base_url: Replaces the document's server, path included.
        api_key: A token or key, or a function that gives one, sent as each operation asks.
        username: With `password`, for basic authentication.
        credentials: Secrets by the name of their security scheme, where one key is not enough.
        headers: Sent with every request.
        server_variables: Values for the placeholders in the document's server.
        max_retries: Retries after a transient failure. A POST or PATCH is retried only if the
            server cannot have acted on it, asks for a retry, or was sent an idempotency key.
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
        self._headers = lowered(headers or {})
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
            make_error=api_error,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the connections."""
        await self._transport.close()

    # What generated methods call

    async def _fetch(self, call: Call, returns: replies.Returns, options: CallOptions) -> Any:
        accept = dict.fromkeys(media for content in returns.values() for media in content)
        parser = partial(replies.parse, returns, self._transport.limits)
        if exchange := self._exchange(call, ", ".join(accept), parser, options):
            return (await exchange.fetch()).parse()
        return None

    def _stream(self, call: Call, declared: Events, options: CallOptions) -> EventStream[Any]:
        parser = partial(events.parse_all, declared, self._transport.limits)
        exchange: Any = self._exchange(call, declared.media_type, parser, options, stream=True)
        return EventStream(lambda: exchange.open(), declared)

    async def _iterate(
        self, call: Call, paging: Paging, options: CallOptions
    ) -> AsyncIterator[Any]:
        settings = checked(options)
        pager = Pager(paging, call, self._transport.limits)
        while pager.call:
            page = await Exchange(self, pager.call, paging.media_type, pager.read, settings).fetch()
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
    """One request of a client, and how to parse its reply."""

    client: BaseClient
    call: Call
    accept: str
    parser: Callable[[RawResponse[Any]], Any]
    options: MethodOptions
    stream: bool = False

    async def fetch(self) -> RawResponse[Any]:
        """Send the request and read the whole reply. A reply that breaks off may be retried."""
        return await self._send(self._read, {})

    async def open(self, **default_headers: str) -> HttpReply:
        """Send the request, with retries, and return once a successful reply has begun."""

        async def unread(reply: HttpReply) -> HttpReply:
            return reply

        return await self._send(unread, default_headers)

    async def _read(self, reply: HttpReply) -> RawResponse[Any]:
        async with reply:
            try:
                content = await reply.read_all()
            except LimitError as error:
                error.add_note("toolwire.runtime.openapi.download streams a body of any size.")
                raise
        return RawResponse(
            reply.status, reply.headers, content, self.parser, reply.secrets, reply.url
        )

    async def _send(
        self, receive: Callable[[HttpReply], Awaitable[T]], default_headers: dict[str, str]
    ) -> T:
        client, call, options = self.client, self.call, self.options
        security = client._security if call.security is None else call.security
        credentials = await client._credentials.resolve(security)
        base_url = client._base_url
        if base_url is None:
            base_url = server_url(call.server or client._server, client._variables)
        headers = default_headers | ({"accept": self.accept} if self.accept else {})
        request = await build_request(
            call, options, base_url, headers | client._headers, credentials, stream=self.stream
        )
        secrets = credentials.secrets

        def on_success(reply: HttpReply) -> Awaitable[T]:
            reply.secrets += secrets
            self._notify(reply)
            return receive(reply)

        try:
            return await self._transport().call(request, on_success)
        except ToolwireError as error:
            redact(error, secrets)
            if isinstance(error, ProviderError):
                _add_detail(error, call.errors)
            raise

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
