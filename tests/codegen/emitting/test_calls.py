"""Retries, options for one call, and raw replies."""

import asyncio
import socket

import pytest
from aiohttp import web

from tests.codegen.emitting.support import calling
from tests.codegen.support import built, content, document, obj, ref
from toolwire import Backoff, errors
from toolwire.runtime.openapi import Timeouts, raw

NUMBER = {"type": "integer"}
OK = {"responses": {"200": content(ref("Tick"))}}
KEY = {"name": "Idempotency-Key", "in": "header", "required": True, "schema": {"type": "string"}}
TIMEOUT = {"name": "timeout", "in": "query", "schema": NUMBER}


def spec(*tick_parameters):
    def named(name, **more):
        return {"operationId": name, **OK, **more}

    cached = {"responses": OK["responses"] | {"304": {"description": ""}}}
    paths = {
        "/tick": {
            "get": named("tick", parameters=list(tick_parameters), **cached),
            "post": named("charge"),
            "patch": named("amend"),
            "put": named("put"),
            "delete": named("pop", **{"x-toolwire-idempotent": False}),
        },
        "/keyed": {"post": named("keyed", parameters=[KEY])},
        "/safe": {"post": named("safe", **{"x-toolwire-idempotent": True})},
        "/search": {"post": named("search", **{"x-toolwire-read-only": True})},
        "/poll": {"get": named("poll", parameters=[TIMEOUT])},
    }
    return document({"Tick": obj(n=NUMBER)}, paths)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return built(tmp_path_factory.mktemp("calls"), spec())


@pytest.fixture
async def client(package, server):
    async with package.Client(server.url, backoff=Backoff(first=0)) as client:
        yield client


@pytest.mark.parametrize(
    ("method", "status", "headers", "tries"),
    [
        ("charge", 500, {}, 1),
        ("charge", 503, {}, 1),
        ("charge", 409, {}, 1),
        ("amend", 502, {}, 1),
        ("pop", 500, {}, 1),
        ("tick", 409, {}, 1),
        ("charge", 429, {}, 3),
        ("charge", 503, {"retry-after": "0"}, 3),
        ("charge", 500, {"x-should-retry": "true"}, 3),
        ("tick", 500, {}, 3),
        ("put", 500, {}, 3),
        ("safe", 500, {}, 3),
        ("search", 500, {}, 3),
        ("keyed", 500, {}, 3),
    ],
)
async def test_what_is_retried(client, server, method, status, headers, tries):
    for _ in range(3):
        server.reply({}, status, headers=headers)
    with pytest.raises(errors.ProviderError):
        await getattr(client, method)()
    assert len(server.requests) == tries


@pytest.mark.parametrize(("method", "is_repeated"), [("charge", False), ("keyed", True)])
async def test_a_dropped_write_is_repeated_only_under_a_key(package, method, is_repeated):
    keys = []

    async def handle(request):
        if request.method == "POST":
            keys.append(request.headers.get("idempotency-key"))
            request.transport.close()
        return web.json_response({})

    async with calling(package, handle) as client:
        await asyncio.gather(*(client.tick() for _ in range(3)))  # Fills the connection pool.
        with pytest.raises(errors.TransportError):
            await getattr(client, method)()
    assert (len(keys) > 1, len(set(keys))) == (is_repeated, 1)


@pytest.mark.parametrize("fault", ["cut", "stalled"])
@pytest.mark.parametrize(("method", "tries"), [("tick", 3), ("keyed", 3), ("charge", 1)])
async def test_a_reply_that_breaks_off_is_retried_only_if_that_is_safe(
    package, method, tries, fault
):
    keys = []

    async def handle(request):
        keys.append(request.headers.get("idempotency-key"))
        response = web.StreamResponse(headers={"content-length": "2"})
        await response.prepare(request)
        await response.write(b"{")
        await asyncio.sleep(60 if fault == "stalled" else 0)
        request.transport.close()
        return response

    timeouts = Timeouts(idle=1 if fault == "stalled" else 60)
    async with calling(package, handle, timeouts=timeouts) as client:
        with pytest.raises((errors.IncompleteStreamError, errors.RequestTimeoutError)):
            await getattr(client, method)()
    assert (len(keys), len(set(keys))) == (tries, 1)


async def test_a_write_that_never_connected_is_retried(package, caplog):
    caplog.set_level("INFO", "toolwire")
    with socket.socket() as closed:  # Holds a port on which nothing listens.
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        async with package.Client(url, backoff=Backoff(first=0)) as client:
            with pytest.raises(errors.TransportError) as caught:
                await client.charge()
    assert (caught.value.sent, caplog.text.count("Retry")) == (False, 2)


async def test_each_call_has_its_own_key_unless_the_caller_gives_one(client, server):
    for options in ({}, {}, {"idempotency_key": "mine"}):
        await client.keyed(**options)
    first, second, given = (request.headers["idempotency-key"] for request in server.requests)
    assert (first != second, given) == (True, "mine")


async def test_retries_for_one_call(client, server):
    for options, tries in [({"max_retries": 0}, 1), ({"max_retries": 4}, 5), ({}, 3)]:
        server.requests.clear()
        for _ in range(tries):
            server.reply({}, 500)
        with pytest.raises(errors.ServerError):
            await client.tick(**options)
        assert len(server.requests) == tries
    with pytest.raises(errors.RequestError, match="max_retries"):
        await client.tick(max_retries=-1)


async def test_a_timeout_for_one_call_can_be_shorter_or_longer(package):
    async def handle(request):
        await asyncio.sleep(0.1 if request.path == "/tick" else 60)
        return web.json_response({"n": 1})

    async with calling(package, handle, timeouts=Timeouts(idle=0.01), max_retries=0) as client:
        assert (await client.tick(timeout=60)).n == 1
        with pytest.raises(errors.RequestTimeoutError) as caught:
            await client.charge(timeout=0.02)
        assert caught.value.phase == "total"
        with pytest.raises(errors.RequestTimeoutError, match="idle"):
            await client.charge()


async def test_an_apis_own_timeout_keeps_its_name(client, server):
    await client.poll(timeout=5, timeout_=60)
    assert server.last.target == "/poll?timeout=5"


async def test_a_parameter_added_later_does_not_take_an_options_name(tmp_path, server):
    built(tmp_path, spec())
    async with built(tmp_path, spec(TIMEOUT)).Client(server.url) as client:
        await client.tick(timeout=60, timeout_=5)
    assert server.last.target == "/tick?timeout=5"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"message": "The input is too long"}, errors.ProviderError),
        (400, {"code": "billing_address_missing"}, errors.ProviderError),
        (404, {"code": "permission_set_not_found"}, errors.NotFoundError),
        (409, {}, errors.ConflictError),
        (413, {}, errors.ProviderError),
        (401, {}, errors.AuthenticationError),
        (429, {"code": "billing"}, errors.RateLimitError),
    ],
)
async def test_an_error_is_classed_by_its_status_alone(client, server, status, body, kind):
    server.reply(body, status, headers={"x-reset": "9"})
    with pytest.raises(errors.ProviderError) as caught:
        await client.charge(max_retries=0)
    assert (type(caught.value), caught.value.headers["X-Reset"]) == (kind, "9")


async def test_a_raw_reply_is_parsed_only_on_request(package, client, server):
    server.reply('{"n": 1}', 201, headers={"etag": "a"})
    reply = await raw(client.charge)
    assert (reply.status, reply.headers["ETag"], reply.content) == (201, "a", b'{"n": 1}')
    assert reply.parse() == package.models.Tick(n=1)
    server.reply({"n": "one"})
    reply = await raw(client.tick)
    with pytest.raises(errors.DecodeError) as caught:
        reply.parse()
    assert caught.value.body == {"n": "one"}


async def test_raw_takes_the_method_and_not_its_call(client):
    call = client.tick()
    with pytest.raises(errors.RequestError, match=r"raw\(client.get_pet, 7\)"):
        await raw(call)
    call.close()


async def test_a_304_is_raised_so_that_the_result_is_not_optional(package, client, server):
    assert package.Client.tick.__annotations__["return"] == "models.Tick"
    server.reply("", 304, headers={"etag": "a"})
    with pytest.raises(errors.NotModifiedError) as caught:
        await client.tick(extra_headers={"if-none-match": "a"})
    assert caught.value.headers["etag"] == "a"
    server.reply("", 304)
    assert (await raw(client.tick)).status == 304
