"""Joins the SDK's OAuth to our HTTP client, and turns a need to sign in into our errors."""

from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager, aclosing, nullcontext
from secrets import token_urlsafe

import httpx2
from mcp import MCPError
from mcp.client import oauth

from toolwire.errors import AuthenticationError, SignInRequiredError, ToolwireError, TransportError
from toolwire.mcp.diagnostics import Diagnostics
from toolwire.mcp.exchange import EXCHANGE, Exchange
from toolwire.mcp.servers import HttpServer


class PausingAuth(httpx2.Auth):
    """An auth object that stops our timeouts while it works, since it may be waiting for a user.

    The SDK's own timeouts limit its requests for tokens, and its wait for the browser.
    Meanwhile the server has not seen the request, or has refused it, so it counts as not sent.
    """

    def __init__(self, auth: httpx2.Auth, pause: Callable[[], AbstractContextManager[None]]):
        self._auth = auth
        never_asks = isinstance(auth, oauth.BearerAuth | oauth.ClientCredentialsAuth)
        self._pause = nullcontext if never_asks else pause

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        own, exchange = request, request.extensions.get(EXCHANGE) or Exchange()
        exchange.sent = False
        async with aclosing(self._auth.async_auth_flow(request)) as flow:
            step = anext(flow)
            while True:
                try:
                    with self._pause():
                        request = await step
                except StopAsyncIteration:
                    return
                is_own = request is own or request.url.path == own.url.path
                sent_before, exchange.sent = exchange.sent, exchange.sent or is_own
                response = yield request
                if response.status_code in (401, 403):
                    exchange.sent = sent_before
                step = flow.asend(response)


async def oauth_error(
    error: oauth.OAuthError, server: HttpServer, diagnostics: Diagnostics
) -> ToolwireError:
    """Our error for a failed authorization. If signing in would help, it has the link."""
    if isinstance(error, oauth.AuthorizationRequiredError) and error.auth:
        session_id = server.session_id or token_urlsafe()
        try:
            link = (await error.start_authorization(session_id=session_id)).url
        except oauth.OAuthError as other:
            error = other
        else:
            required = _sign_in_required([(str(error), link)], diagnostics)
            # The application's own id may be a cookie, and a stored run keeps its error.
            required.session_id = None if server.session_id else session_id
            return required
    message = f"{diagnostics.subject}: {diagnostics.excerpt(str(error))}"
    if isinstance(error, oauth.OAuthUnavailableError):
        unavailable = TransportError(message)
        unavailable.sent = False
        return unavailable
    code = error.error_code or error.reason
    status = 403 if code == "insufficient_scope" else 401
    return AuthenticationError(message, status=status, code=code)


def links_error(error: MCPError, diagnostics: Diagnostics) -> SignInRequiredError:
    """Our error for JSON-RPC error -32042, which lists pages that the user must open first."""
    listed = error.data.get("elicitations") if isinstance(error.data, dict) else None
    links = [
        (str(each.get("message") or ""), each["url"])
        for each in (listed if isinstance(listed, list) else ())
        if isinstance(each, dict) and isinstance(each.get("url"), str)
    ]
    return _sign_in_required(links or [(error.message, "")], diagnostics)


def _sign_in_required(
    links: list[tuple[str, str]], diagnostics: Diagnostics
) -> SignInRequiredError:
    secrets = diagnostics.secrets
    lines = [
        f"\n  {diagnostics.excerpt(why).rstrip('.')}: {secrets.mask(url)}" for why, url in links
    ]
    message = f"{diagnostics.subject} needs the user to sign in first.{''.join(lines)}"
    error = SignInRequiredError(message, status=401)
    error.server, error.urls = diagnostics.label, tuple(url for _, url in links if url)
    return error
