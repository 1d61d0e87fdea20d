"""Vertex with google-auth: a service account's file, whose token server is on loopback."""

import asyncio
import json
import pickle
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Loopback
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt
from google.oauth2 import service_account

from tests.protocols.gemini.sample import EVENTS
from toolwire import Client, ConfigurationError, ProviderError, RequestError, TransportError
from toolwire.providers import Vertex
from toolwire.testing import ErrorReply, RawReply

VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"


class TokenServer:
    """It runs on the test's event loop, so a refresh that blocked the loop would never end."""

    def __init__(self):
        self.grants, self.lifetime, self.refusal = [], 3600, None

    async def answer(self, request):
        self.grants.append(jwt.decode((await request.post())["assertion"], verify=False))
        if self.refusal:
            return web.json_response(self.refusal, status=400)
        token = f"dummy-token-{len(self.grants)}"
        return web.json_response({"access_token": token, "expires_in": self.lifetime})


@pytest.fixture(scope="module")
def private_key():
    return (
        rsa.generate_private_key(public_exponent=65537, key_size=2048)
        .private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        .decode()
    )


@pytest.fixture(autouse=True)
async def tokens(monkeypatch, tmp_path, private_key):
    tokens, app = TokenServer(), web.Application()
    app.router.add_post("/token", tokens.answer)
    async with Loopback(app) as tokens.server:
        tokens.account = {
            "type": "service_account",
            "project_id": "from-file",
            "private_key": private_key,
            "client_email": "tests@example.com",
            "token_uri": str(tokens.server.make_url("/token")),
        }
        tokens.file = tmp_path / "account.json"
        tokens.file.write_text(json.dumps(tokens.account))
        monkeypatch.setenv(VARIABLE, str(tokens.file))
        yield tokens


@pytest.fixture
def call(server, client):
    async def call(provider, id="gemini-3-pro"):
        server.script(RawReply(EVENTS))
        await client.generate(provider.model(id), "Hi")
        return server.requests[-1].headers

    return call


async def test_concurrent_calls_share_one_token(server, call, tokens):
    vertex = Vertex(base_url=server.url)
    sent = await asyncio.gather(*(call(vertex) for _ in range(10)))
    assert {headers["authorization"] for headers in sent} == {"Bearer dummy-token-1"}
    [grant] = tokens.grants
    assert grant["scope"] == "https://www.googleapis.com/auth/cloud-platform"


async def test_an_expiring_token_is_replaced(server, call, tokens):
    tokens.lifetime = 1
    vertex = Vertex(base_url=server.url)
    sent = [(await call(vertex))["authorization"] for _ in range(2)]
    assert sent == ["Bearer dummy-token-1", "Bearer dummy-token-2"]


async def test_the_quota_project_is_billed(server, call, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "payer")
    assert (await call(Vertex(base_url=server.url)))["x-goog-user-project"] == "payer"


async def test_credentials_that_are_given_need_no_scopes(server, call, tokens):
    given = service_account.Credentials.from_service_account_info(
        tokens.account | {"project_id": "given", "client_email": "given@example.com"}
    )
    assert Vertex(credentials=given).project == "given"
    await call(Vertex(credentials=given, base_url=server.url))
    assert (tokens.grants[0]["iss"], bool(tokens.grants[0]["scope"])) == ("given@example.com", True)


async def test_the_file_names_the_project_and_preparing_needs_no_token(tokens, monkeypatch):
    assert "/projects/from-file/" in Client().prepare(Vertex().model("claude-opus-4-8"), "Hi").url
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "chosen")
    assert (Vertex().project, tokens.grants) == ("chosen", [])


@pytest.mark.parametrize(
    "own", [{"api_key": "mine"}, {"headers": {"Authorization": "Bearer mine"}}]
)
async def test_a_token_of_ones_own_needs_no_google_auth(server, call, monkeypatch, own):
    monkeypatch.setitem(sys.modules, "google.auth", None)
    assert (await call(Vertex(base_url=server.url, **own)))["authorization"] == "Bearer mine"
    with pytest.raises(ConfigurationError, match=r"(?s)toolwire\[vertex\].*api_key="):
        await call(Vertex(base_url=server.url))


@pytest.mark.parametrize(
    ("content", "says"),
    [(None, "not found"), ("{", "not a valid json"), ('{"type": "service_account"}', "service")],
)
async def test_a_bad_file_is_named(server, call, tokens, content, says):
    tokens.file.write_text(content) if content else tokens.file.unlink()
    with pytest.raises(ConfigurationError, match=says) as caught:
        await call(Vertex(base_url=server.url))
    assert ("account.json" in str(caught.value), server.requests) == (True, [])


async def test_a_refusal_is_final_and_an_outage_is_transient(server, call, tokens):
    tokens.refusal = {"error": "invalid_grant", "error_description": "The account is disabled."}
    with pytest.raises(ConfigurationError, match="The account is disabled"):
        await call(Vertex(base_url=server.url))
    assert len(tokens.grants) == 1
    await tokens.server.close()
    with pytest.raises(TransportError, match="access token"):
        await call(Vertex(base_url=server.url))


async def test_neither_key_nor_token_shows_or_is_pickled(server, client, call):
    vertex = Vertex(base_url=server.url)
    server.script(ErrorReply(401, "dummy-token-1 has expired."))
    with pytest.raises(ProviderError, match=r"\[redacted\] has expired"):
        await client.generate(vertex.model("gemini-3-pro"), "Hi")
    stored = pickle.dumps(vertex)
    assert (b"dummy-token" in stored, b"PRIVATE" in stored) == (False, False)
    assert (await call(pickle.loads(stored)))["authorization"] == "Bearer dummy-token-2"


async def test_bad_settings():
    with pytest.raises(RequestError, match="google-auth's"):
        Vertex(project="p", credentials="key.json")
    with pytest.raises(ConfigurationError, match="both"):
        Vertex(project="p", credentials=1, api_key="k")


@pytest.mark.parametrize("passing", [True, False])
async def test_a_passing_failure_inside_a_refresh_error_is_retried(server, client, passing):
    from google.auth import credentials, exceptions

    class Flaky(credentials.Credentials):
        failed = False

        def refresh(self, request):
            if not self.failed:
                self.failed = True
                cause = exceptions.TransportError("timed out") if passing else "invalid_grant"
                raise exceptions.RefreshError(cause)
            self.token = "dummy-token"

    server.default = "ok"
    model = Vertex(project="p", credentials=Flaky(), base_url=server.url).model("gemini-3-pro")
    if passing:
        assert (await client.generate(model, "Hi")).text == "ok"
    else:
        with pytest.raises(ConfigurationError, match="invalid_grant"):
            await client.generate(model, "Hi")
