"""OAuth 2 access tokens (RFC 6749), from client credentials or from a refresh token."""

import asyncio
import inspect
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus, urlencode

from yarl import URL

from toolwire.errors import (
    AuthenticationError,
    ConfigurationError,
    DecodeError,
    ProviderError,
    RequestError,
    RequestTimeoutError,
    ToolwireError,
)
from toolwire.runtime import checks, jsonio
from toolwire.runtime.transport.auth import HttpRequest, basic_auth, public_url
from toolwire.runtime.transport.http import Transport, http_url
from toolwire.runtime.transport.redaction import redact
from toolwire.runtime.transport.reply import HttpReply

# A token is renewed this many seconds before it expires, or half-way through a shorter life.
_MARGIN = 60
_REFUSALS = (400, 401, 403)
_FORM = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
# Errors that say that the server read the client's credentials, and refused something else.
_NOT_ABOUT_THE_CLIENT = ("invalid_grant", "invalid_scope", "unsupported_grant_type")


class TokenError(AuthenticationError):
    """The authorization server gave no access token."""


class OAuth2:
    """Fetches and renews access tokens. Give it to a generated client as `api_key`.

    Args:
        client_secret: `None` for a public client, which needs a `refresh_token`.
        token_url: By default, the one in the API's document.
        refresh_token: Use this grant, in place of client credentials.
        on_refresh: A function, plain or async, that is given each new refresh token to store.
    """

    def __init__(
        self,
        client_id: str,
        client_secret: str | None,
        *,
        token_url: str | None = None,
        scopes: Iterable[str] = (),
        refresh_token: str | None = None,
        on_refresh: Callable[[str], object] | None = None,
    ) -> None:
        checks.argument("OAuth2", "client_id", client_id, str, "a string")
        optional = {"token_url": token_url, "refresh_token": refresh_token}
        checks.arguments(
            "OAuth2", str | None, "a string or None", client_secret=client_secret, **optional
        )
        checks.argument("OAuth2", "on_refresh", on_refresh, Callable | None, "a function or None")
        scopes = [scopes] if isinstance(scopes, str) else scopes
        self._scopes = checks.sequence("OAuth2", "scopes", scopes, str, "a list of strings")
        self._client_id = client_id.strip()
        self._client_secret = client_secret and client_secret.strip()
        self._refresh_token = refresh_token and refresh_token.strip()
        if self._refresh_token == "":
            # Client credentials would act as the application, and not as the user.
            raise RequestError("OAuth2's refresh_token is empty.")
        if not (self._client_secret or self._refresh_token):
            raise RequestError("OAuth2 needs a client_secret or a refresh_token.")
        self._token_url = token_url
        self._on_refresh = on_refresh
        self._stored_refresh_token = self._refresh_token
        self._issuer = ""
        self._in_body = not self._client_secret
        self._token = ""
        self._renew_at = self._expires_at = 0.0
        self._renewal: asyncio.Task[str] | None = None

    def __repr__(self) -> str:
        return f"OAuth2({self._client_id!r})"

    def _secrets(self) -> list[str]:
        held = (self._client_secret, self._refresh_token, self._stored_refresh_token, self._token)
        return [secret for secret in held if secret]

    async def _access_token(self, url: str, transport: Transport) -> str:
        """A token from the server at `url`. Calls that need a new one share a single fetch."""
        if url != (self._issuer or url):
            raise ConfigurationError(
                f"This OAuth2 has its tokens from {public_url(self._issuer)}. "
                "Make another for an API with a different token URL."
            )
        self._issuer = url
        if time.time() < self._renew_at:
            return self._token
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew(transport))
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        # A cancelled call must not abandon the fetch, whose reply may have the only refresh token.
        return await asyncio.shield(self._renewal)

    async def _renew(self, transport: Transport) -> str:
        asked_at = time.time()  # Unlike the monotonic clock, this runs while a machine sleeps.
        try:
            granted = await self._fetch(transport)
        except ToolwireError as error:
            redact(error, self._secrets())
            if time.time() < self._expires_at:
                return self._token  # It was an early renewal, and the next call tries again.
            raise
        self._token = str(granted["access_token"]).strip()
        if self._refresh_token and isinstance(new := granted.get("refresh_token"), str) and new:
            self._refresh_token = new
        life = _seconds(granted.get("expires_in"))
        self._expires_at = asked_at + life
        self._renew_at = self._expires_at - min(_MARGIN, life / 2)
        if self._on_refresh and self._refresh_token != self._stored_refresh_token:
            try:
                if inspect.isawaitable(result := self._on_refresh(str(self._refresh_token))):
                    await result
            except BaseException:
                self._renew_at = 0  # The next call renews, and so offers a token to store again.
                raise
            self._stored_refresh_token = self._refresh_token
        return self._token

    async def _fetch(self, transport: Transport) -> dict[str, Any]:
        """Ask with HTTP basic authentication, or else in the body, as some servers require."""
        try:
            return await self._ask(transport, in_body=self._in_body)
        except TokenError as error:
            if self._in_body or self._token or error.code in _NOT_ABOUT_THE_CLIENT:
                raise
        granted = await self._ask(transport, in_body=True)
        self._in_body = True
        return granted

    async def _ask(self, transport: Transport, *, in_body: bool) -> dict[str, Any]:
        form = {
            "grant_type": "refresh_token" if self._refresh_token else "client_credentials",
            "refresh_token": self._refresh_token,
            "scope": " ".join(self._scopes),
        }
        auth = None
        if in_body:
            form |= {"client_id": self._client_id, "client_secret": self._client_secret}
        else:
            auth = basic_auth(quote_plus(self._client_id), quote_plus(self._client_secret or ""))
        body = urlencode({key: value for key, value in form.items() if value}).encode()
        # Some servers revoke every token if a refresh token is used twice.
        request = HttpRequest(
            "POST", self._issuer, _FORM, body, auth, repeatable=not self._refresh_token
        )
        try:
            status, data = await transport.call(request, _read)
        except ProviderError as error:
            if error.status not in _REFUSALS:
                raise
            status, data = error.status, error.body
        data = data if isinstance(data, dict) else {}
        if status not in _REFUSALS and isinstance(data.get("access_token"), str):
            return data
        # The rest of the reply is left out of the error, since it may hold other tokens.
        code, about = (data.get(key) for key in ("error", "error_description"))
        message = f"{public_url(self._issuer)} gave no access token"
        raise TokenError(
            f"{message}: {about}" if isinstance(about, str) else f"{message}.",
            status=status,
            code=code if isinstance(code, str) else None,
        )


class Tokens:
    """Gets the access tokens of one client.

    Args:
        own_server: Gives the address of the document's server.
        api: The client's transport, which may be on a Unix socket.
        network: The transport for a token URL that is absolute.
    """

    def __init__(
        self,
        base_url: str | None,
        own_server: Callable[[], str],
        api: Transport,
        network: Transport,
    ) -> None:
        self._base_url = base_url
        self._own_server = own_server
        self._api = api
        self._network = network
        self._sources: set[OAuth2] = set()

    async def get(
        self, source: OAuth2, token_url: str, refresh_url: str, timeout: float | None
    ) -> str:
        """A token, from the application's token URL or else from one of the document's two."""
        url = source._token_url or (source._refresh_token and refresh_url) or token_url
        if not url:
            raise ConfigurationError("The document has no token URL: give OAuth2 a token_url.")
        transport = self._network
        if "://" not in url:
            base = http_url(self._base_url or self._own_server())
            url, transport = str((base / "").join(URL(url))), self._api
        elif not source._token_url and self._is_foreign(url):
            raise ConfigurationError(
                "base_url is not the document's server, so the secret was not sent to the "
                f"document's {public_url(url)}. Give OAuth2 a token_url."
            )
        self._sources.add(source)
        try:
            async with asyncio.timeout(timeout) as limit:
                return await source._access_token(url, transport)
        except TimeoutError:
            if not limit.expired():
                raise
            raise RequestTimeoutError(f"No access token came in {timeout} s.") from None

    def discard(self, refused: Iterable[tuple[OAuth2, str]]) -> None:
        """Forget tokens that the API refused, unless another call has already replaced them."""
        for source, token in refused:
            if token == source._token:
                source._renew_at = source._expires_at = 0

    async def settle(self) -> None:
        """Wait for fetches that are under way, so that closing the client does not break them."""
        if renewals := [s._renewal for s in self._sources if s._renewal and not s._renewal.done()]:
            await asyncio.wait(renewals)

    def _is_foreign(self, token_url: str) -> bool:
        """Whether the client calls another installation than the one that `token_url` serves."""
        try:
            own = http_url(self._own_server()).origin()
        except ConfigurationError:  # The document names no server.
            return False
        called = http_url(self._base_url).origin() if self._base_url else own
        return called not in (own, http_url(token_url).origin())


async def _read(reply: HttpReply) -> tuple[int, Any]:
    async with reply:
        content = await reply.read_all()
    with suppress(DecodeError):
        return reply.status, jsonio.loads(content)
    return reply.status, None


def _seconds(expires_in: Any) -> float:
    """A token's life. One without any is used until the API refuses it."""
    with suppress(TypeError, ValueError, OverflowError):
        if (seconds := float(expires_in)) > 0:
            return seconds
    return math.inf
