"""The two HTTP transports: the SDK's, on a client that tells failures apart.

The SDK turns every HTTP error into one JSON-RPC error, and on the older SSE transport into a wait
that never ends. So our client looks at each response first. On a failure it ends the request's
`Exchange` with the right error, and hands the SDK a harmless 202.
"""

import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, aclosing, asynccontextmanager
from typing import Any

import httpx2
from mcp import types
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError

from toolwire import errors
from toolwire.mcp.diagnostics import Diagnostics
from toolwire.mcp.exchange import EXCHANGE, Exchange, SessionLostError, current_exchange
from toolwire.mcp.servers import HttpServer
from toolwire.mcp.sign_in import PausingAuth
from toolwire.runtime import jsonio
from toolwire.runtime.limits import Limits, too_large
from toolwire.runtime.transport.connections import is_loopback
from toolwire.runtime.transport.failures import parse_error_body, provider_error

# No read timeout: the tool's own timeout limits how long a call may take.
_TIMEOUT = httpx2.Timeout(30, read=None)
_NEVER_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
# MCP says 404 for an unknown session, but many servers answer 400 with words like these.
_NO_SESSION = re.compile(
    r"(no valid|invalid|missing|unknown|expired) session|no transport found"
    r"|session.{0,40} (not found|expired|required)|not initiali[sz]ed",
    re.IGNORECASE,
)
# With these codes, such words may be the tool's own, about some other session.
_TOOL_ERRORS = (types.INVALID_PARAMS, types.INTERNAL_ERROR)
# Other classes describe a request to a model, such as one that overflows its context.
_CLASSES = (
    errors.AuthenticationError,
    errors.RateLimitError,
    errors.QuotaError,
    errors.ServerError,
)


@asynccontextmanager
async def http_transport(
    server: HttpServer,
    diagnostics: Diagnostics,
    limits: Limits,
    pause: Callable[[], AbstractContextManager[None]],
) -> AsyncIterator[tuple[Any, Any]]:
    """Yield the SDK's two streams. `pause` stops the timeouts while the user signs in."""
    client, size = _Client(server, diagnostics, limits), limits.max_event_bytes
    if server.auth:
        client.auth = PausingAuth(server.auth, pause)
    if server.sse:
        transport = sse_client(
            server.url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=size
        )
        async with transport as streams:
            yield streams
    else:
        transport = streamable_http_client(
            server.url, http_client=client, max_sse_event_size=size, keep_open_on_network_error=True
        )
        async with client, transport as streams:
            yield streams


class _Client(httpx2.AsyncClient):
    def __init__(self, server: HttpServer, diagnostics: Diagnostics, limits: Limits) -> None:
        # The application limits concurrent calls. A full pool would also hold up cancellations.
        pool = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
        url = httpx2.URL(server.url)
        # The environment's proxy is not used for this machine.
        direct = {f"all://{url.netloc.decode()}": None} if is_loopback(url.host) else None
        super().__init__(
            headers=server.headers,
            timeout=_TIMEOUT,
            limits=pool,
            mounts=direct,
            event_hooks={"request": [self._note_token]},
        )
        self._server, self._diagnostics, self._limits = server, diagnostics, limits
        self._token: str | None = None

    async def _note_token(self, request: httpx2.Request) -> None:
        """Have a token that OAuth obtained masked, as a fixed header is."""
        if (token := request.headers.get("authorization")) and token != self._token:
            self._token = token
            self._diagnostics.secrets.add("authorization", token)

    def build_request(self, method: str, url: Any, **options: Any) -> httpx2.Request:
        if (message := options.pop("json", None)) is not None:
            # httpx2's encoder fails on half an emoji, which would end the whole session.
            options["content"] = jsonio.dumps(message)
            options["headers"] = {"content-type": "application/json"} | (
                options.get("headers") or {}
            )
        return super().build_request(method, url, **options)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST":
            response = await super().send(request, **options)
            if request.method == "DELETE" and response.status_code in (400, 404):
                response.status_code = 204  # The session is gone already, which needs no warning.
            return response
        message = json.loads(await request.aread())
        # Nobody waits for a notification or a response, so their failures are dropped.
        exchange = current_exchange.get() if {"id", "method"} <= message.keys() else Exchange()
        try:
            if not exchange.over:
                return await self._post(request, message, exchange, options)
        except errors.ToolwireError as error:
            exchange.abort(error)
        return httpx2.Response(202, request=request)

    async def _post(
        self, request: httpx2.Request, message: Any, exchange: Exchange, options: Any
    ) -> httpx2.Response:
        sent_before, exchange.sent = exchange.sent, True
        request.extensions[EXCHANGE] = exchange
        try:
            response = await super().send(request, **options)
            exchange.status = response.status_code
            _keep_method(response)
            # At the start, the SDK's message about a redirect says what to correct in the URL.
            if response.is_redirect and (
                _is_followed(response) or message.get("method") != "tools/call"
            ):
                exchange.sent = sent_before
                return response
            if response.is_success and (self._server.sse or _is_stream(response)):
                return response
            response = await self._read(response)
        except (OAuthError, SessionNotFoundError):  # The auth object met a refusal.
            exchange.sent = False
            raise
        except httpx2.RequestError as error:
            if isinstance(error, _NEVER_CONNECTED):
                exchange.sent = sent_before
            reason = self._diagnostics.excerpt(str(error)) or type(error).__name__
            raise errors.TransportError(reason) from None
        if message.get("method") == "server/discover" and not self._server.sse:
            return response  # An older server refuses this probe, and the SDK then falls back.
        if response.is_success:
            self._check_reply(response, message)
        elif message.get("method") != "initialize" and self._lost_session(response):
            exchange.sent = sent_before
            raise SessionLostError(f"it no longer has the session (HTTP {response.status_code})")
        elif self._server.sse or not _is_refusal(response):
            exchange.sent = response.status_code != 401
            raise status_error(response, parse_error_body(response.content), self._diagnostics)
        return response

    async def _read(self, response: httpx2.Response) -> httpx2.Response:
        """`response` with its body read, up to our limits. The SDK reads one of any size."""
        limit = (
            self._limits.max_event_bytes if response.is_success else self._limits.max_error_bytes
        )
        body = bytearray()
        async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > limit:
                    if response.is_success:
                        raise too_large("An MCP message", limit)
                    break
        response.headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code,
            headers=response.headers,
            content=bytes(body),
            request=response.request,
        )

    def _check_reply(self, response: httpx2.Response, request: Any) -> None:
        """Refuse a body that does not answer the request. The SDK would wait for another."""
        reply = _json(response)
        answers = "result" in reply and str(reply.get("id")) == str(request.get("id"))
        if not (answers or "error" in reply):
            raise self._diagnostics.malformed(response.text)

    def _lost_session(self, response: httpx2.Response) -> bool:
        """Whether the server turned the request away unread, as one does after a restart."""
        if response.status_code == 404:
            return self._server.sse or MCP_SESSION_ID in response.request.headers
        if response.status_code != 400:
            return False
        code = _error_code(response)
        if code == types.UNSUPPORTED_PROTOCOL_VERSION:
            return True
        return code not in _TOOL_ERRORS and bool(_NO_SESSION.search(response.text))


def status_error(
    response: httpx2.Response, body: Any, diagnostics: Diagnostics
) -> errors.ToolwireError:
    """The error for an HTTP status, in the class that a model provider's would have."""
    found = provider_error(body, response.status_code, response.headers)
    kind = next((kind for kind in _CLASSES if isinstance(found, kind)), errors.ProviderError)
    error = kind(
        f"{diagnostics.subject}: {found.message if body else response.reason_phrase}",
        status=response.status_code,
        code=found.code,
        request_id=found.request_id,
        retry_after=found.retry_after,
        body=body,
    )
    error.headers = response.headers
    if response.status_code == 401 and "authorization" not in response.request.headers:
        error.advice = "If it signs its users in with OAuth, pass HttpServer(url, auth=...)."
    return diagnostics.redacted(error)


def _keep_method(response: httpx2.Response) -> None:
    """Repeat the POST after a 301 or 302 that only corrects the path, as from /mcp to /mcp/.

    httpx2 makes it a GET, as browsers do, which the SDK does not follow.
    """
    sent, target = response.request, response.next_request
    if target and response.status_code in (301, 302):
        same_path = target.url.path.rstrip("/") == sent.url.path.rstrip("/")
        if same_path or response.status_code == 301:
            response.next_request = httpx2.Request(
                "POST",
                target.url,
                headers=sent.headers,
                content=sent.content,
                extensions=sent.extensions,
            )


def _is_followed(redirect: httpx2.Response) -> bool:
    """Whether the SDK follows it. One to a login page, for instance, it does not."""
    target = redirect.next_request
    return bool(target and target.method == "POST" and target.url.netloc == redirect.url.netloc)


def _is_refusal(response: httpx2.Response) -> bool:
    """Whether this is a JSON-RPC error about the request, which MCP may send as a 400 or 404."""
    return response.status_code in (400, 404) and _error_code(response) is not None


def _error_code(response: httpx2.Response) -> Any:
    reply = _json(response)
    error = reply.get("error")
    return error.get("code") if "jsonrpc" in reply and isinstance(error, dict) else None


def _json(response: httpx2.Response) -> dict[str, Any]:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _is_stream(response: httpx2.Response) -> bool:
    return str(response.headers.get("content-type", "")).lower().startswith("text/event-stream")
