"""The official SDK's server with its OAuth endpoints, and a browser that always consents."""

import asyncio
import secrets
import socket
import time
from contextlib import asynccontextmanager

import aiohttp
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken


class Issuer:
    """An authorization server's memory. `grants` lists how each token was obtained."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.grants, self.paid = [], []
        self.url = None

    def expire(self):
        self.access.clear()

    def revoke(self):
        self.access.clear()
        self.refresh.clear()

    def issue(self, client_id, grant):
        self.grants.append(grant)
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = AccessToken(token=access, client_id=client_id, scopes=[])
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            code=code,
            scopes=[],
            expires_at=time.time() + 300,
            client_id=client.client_id,
            **params.model_dump(exclude={"state", "scopes"}),
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self.issue(client.client_id, "code")

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        return self.issue(client.client_id, "refresh")

    async def load_access_token(self, token):
        return self.access.get(token)


@asynccontextmanager
async def protected(transport="streamable"):
    """Yield the `Issuer` of a server with the tools `pay` and `whoami`."""
    issuer = Issuer()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        issuer.url = origin + ("/sse" if transport == "sse" else "/mcp")
        settings = AuthSettings(
            issuer_url=origin,
            resource_server_url=issuer.url,
            validate_token_resource=False,
            client_registration_options=ClientRegistrationOptions(enabled=True),
        )
        remote = MCPServer("bank", auth_server_provider=issuer, auth=settings, log_level="CRITICAL")

        @remote.tool()
        def pay(amount: int) -> str:
            issuer.paid.append(amount)
            return "paid"

        @remote.tool()
        async def whoami() -> str:
            return f"The bearer of {get_access_token().token}"

        app = remote.sse_app() if transport == "sse" else remote.streamable_http_app()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield issuer
        finally:
            server.should_exit = True
            await task


async def browse(url, *, follow=True):
    """Open `url`. Without `follow`, return where it redirects to."""
    async with aiohttp.ClientSession() as http, http.get(url, allow_redirects=follow) as page:
        return page.headers.get("location")
