"""OAuth 2: fetching, sharing and renewing tokens."""

import asyncio
import base64
import time
import traceback
from importlib import import_module
from urllib.parse import parse_qsl

import pytest

from tests.codegen.support import built, document, serving
from toolwire import ToolCall, dispatch, errors
from toolwire.runtime import OAuth2

SECRET, REFRESH = "dummy-secret+1", "dummy-refresh-0"


def spec(token_url, **more):
    schemes = {
        "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": token_url}}},
    }
    paths = {"/pay": {"post": {"operationId": "pay"}}}
    security = [{"key": []}, {"oauth": []}]
    return document(None, paths, components={"securitySchemes": schemes}, security=security, **more)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return built(tmp_path_factory.mktemp("oauth"), spec("/token"), "--tools")


@pytest.fixture
async def issuer():
    async with serving() as issuer:
        yield issuer


@pytest.fixture
def client_with(package, server, issuer):
    def client_with(**options):
        auth = OAuth2("app", SECRET, token_url=issuer.url, **options)
        return package.Client(server.url, api_key=auth, max_retries=0)

    return client_with


def grant(issuer, number, **more):
    issuer.reply({"access_token": f"dummy-token-{number}", "token_type": "bearer", **more})


def tokens(server):
    return "".join(request.headers["authorization"][-1] for request in server.requests)


def form(request):
    return dict(parse_qsl(request.body.decode()))


async def test_many_calls_share_one_fetch(client_with, server, issuer):
    grant(issuer, 1)
    async with client_with(scopes=["read", "write"]) as client:
        await asyncio.gather(*(client.pay() for _ in range(20)))
    [asked] = issuer.requests
    assert form(asked) == {"grant_type": "client_credentials", "scope": "read write"}
    assert base64.b64decode(asked.headers["authorization"][6:]) == b"app:dummy-secret%2B1"
    assert tokens(server) == "1" * 20 and "x-key" not in server.last.headers


async def test_a_token_is_renewed_before_it_expires(client_with, server, issuer, monkeypatch):
    grant(issuer, 1, expires_in="3600")
    issuer.reply({}, 503)
    grant(issuer, 2)
    start = time.time()
    async with client_with() as client:
        for passed in (0, 3000, 3570, 3571):
            monkeypatch.setattr(time, "time", lambda passed=passed: start + passed)
            await client.pay()
    assert (tokens(server), len(issuer.requests)) == ("1112", 3)


async def test_a_401_gets_one_retry_with_a_new_token(client_with, server, issuer):
    for number in (1, 2, 3):
        grant(issuer, number)
    for status in (401, 200, 401, 401):
        server.reply({}, status)
    async with client_with() as client:
        await client.pay()
        with pytest.raises(errors.AuthenticationError):
            await client.pay()
    assert tokens(server) == "1223"


async def test_a_new_refresh_token_is_used_and_reported(client_with, server, issuer):
    stored = []

    async def store(token):
        stored.append(token)

    grant(issuer, 1, refresh_token="dummy-refresh-1")
    grant(issuer, 2, refresh_token="dummy-refresh-1")
    server.reply({}, 401)
    async with client_with(refresh_token=REFRESH, on_refresh=store) as client:
        await client.pay()
    assert [form(one)["refresh_token"] for one in issuer.requests] == [REFRESH, "dummy-refresh-1"]
    assert stored == ["dummy-refresh-1"]


async def test_cancelling_and_closing_do_not_lose_a_refresh_token(client_with, issuer):
    stored, storing, may_store = [], asyncio.Event(), asyncio.Event()

    async def store(token):
        storing.set()
        await may_store.wait()
        stored.append(token)

    grant(issuer, 1, refresh_token="dummy-refresh-1")
    async with client_with(refresh_token=REFRESH, on_refresh=store) as client:
        call = asyncio.create_task(client.pay())
        await storing.wait()
        call.cancel()
        asyncio.get_running_loop().call_soon(may_store.set)
    assert stored == ["dummy-refresh-1"]


async def test_a_server_may_want_the_secret_in_the_body(client_with, issuer):
    issuer.reply({"error": "invalid_client"}, 400)
    grant(issuer, 1)
    async with client_with() as client:
        await client.pay()
    assert form(issuer.last)["client_secret"] == SECRET
    assert "authorization" not in issuer.last.headers


@pytest.mark.parametrize("status", [200, 400, 500])
async def test_a_refusal_shows_no_secret(client_with, server, issuer, caplog, status):
    caplog.set_level("DEBUG", "toolwire")
    issuer.reply({"error": "invalid_grant", "error_description": f"{SECRET} {REFRESH}"}, status)
    async with client_with(refresh_token=REFRESH) as client:
        with pytest.raises(
            errors.ServerError if status == 500 else errors.AuthenticationError
        ) as e:
            await client.pay()
    shown = "".join(traceback.format_exception(e.value)) + repr(vars(e.value)) + caplog.text
    assert "invalid_grant" in shown and "dummy-" not in shown + repr(OAuth2("app", SECRET))
    assert (len(issuer.requests), server.requests) == (1, [])


async def test_a_model_sees_neither_a_token_nor_a_failure_to_get_one(
    package, client_with, server, issuer
):
    issuer.reply({"error": "invalid_scope"}, 400)
    grant(issuer, 1)
    server.reply({"seen": f"dummy-token-1 {SECRET}"})
    async with client_with() as client:
        tools = import_module(".tools", package.__name__).make_tools(client)
        with pytest.raises(errors.AuthenticationError):
            await dispatch(tools, ToolCall("1", "pay", {}))
        result = await dispatch(tools, ToolCall("2", "pay", {}))
    assert result.text == '{"seen":"[redacted] [redacted]"}'


async def test_the_documents_token_url_is_the_default_for_its_own_server(
    package, tmp_path, server, issuer
):
    grant(server, 1)
    async with package.Client(
        f"{server.url}/v1", credentials={"oauth": OAuth2("a", "b")}
    ) as client:
        await client.pay()
    assert [request.target for request in server.requests] == ["/token", "/v1/pay"]

    hosted = built(tmp_path, spec(f"{issuer.url}/t", servers=[{"url": server.url}]))
    grant(issuer, 2)
    async with hosted.Client(api_key=OAuth2("a", "b")) as client:
        await client.pay()
    async with serving() as own, hosted.Client(own.url, api_key=OAuth2("a", "b")) as client:
        with pytest.raises(errors.ConfigurationError, match="Give OAuth2 a token_url"):
            await client.pay()
    assert len(issuer.requests) == 1


async def test_a_token_does_not_go_to_an_api_with_another_issuer(package, server, issuer):
    auth = OAuth2("a", "b")
    grant(server, 1)
    async with package.Client(server.url, api_key=auth) as client:
        await client.pay()
    async with package.Client(issuer.url, api_key=auth) as other:
        with pytest.raises(errors.ConfigurationError, match="Make another"):
            await other.pay()
    assert not issuer.requests


async def test_a_call_waits_for_a_token_only_as_long_as_its_timeout(client_with, issuer):
    may_store = asyncio.Event()
    grant(issuer, 1, refresh_token="dummy-refresh-1")
    async with client_with(refresh_token=REFRESH, on_refresh=lambda _: may_store.wait()) as client:
        with pytest.raises(errors.RequestTimeoutError):
            await client.pay(timeout=0.05)
        may_store.set()


async def test_a_refresh_token_that_was_not_stored_is_followed_by_another(client_with, issuer):
    stored = []

    async def store(token):
        if token.endswith("1"):
            raise OSError("The disk is full.")
        stored.append((token, await client.pay()))  # It may use the client itself.

    for number in (1, 2):
        grant(issuer, number, refresh_token=f"dummy-refresh-{number}")
    async with client_with(refresh_token=REFRESH, on_refresh=store) as client:
        with pytest.raises(OSError, match="disk"):
            await client.pay()
        await client.pay()
    assert form(issuer.last)["refresh_token"] == "dummy-refresh-1"
    assert stored == [("dummy-refresh-2", None)]
