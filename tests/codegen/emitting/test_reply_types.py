"""Which of an operation's declared replies a body is read as."""

import asyncio

import pytest
from aiohttp import web

from tests.codegen.emitting.support import calling
from tests.codegen.support import built, content, document, obj
from toolwire import errors


@pytest.mark.parametrize("version", [1, 2])
async def test_the_exact_media_type_wins_over_one_with_other_parameters(tmp_path, server, version):
    versions = {
        f"application/json; version={n}": {"schema": obj(**{f"v{n}": {"type": "string"}})}
        for n in (1, 2)
    }
    operation = {"operationId": "show", "responses": {"200": {"content": versions}}}
    api = built(tmp_path, document(paths={"/show": {"get": operation}}))
    server.reply(f'{{"v{version}": "a"}}', content_type=f"application/json; version={version}")
    async with api.Client(server.url) as client:
        assert getattr(await client.show(), f"v{version}") == "a"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    responses = {"200": content(obj(name={"type": "string"}))}
    item = {one: {"operationId": one, "responses": responses} for one in ("get", "post", "delete")}
    return built(tmp_path_factory.mktemp("replies"), document(paths={"/a": item}))


@pytest.mark.parametrize(
    ("method", "status", "body"), [("post", 202, ""), ("post", 201, "\n"), ("delete", 202, "")]
)
async def test_a_writes_undeclared_empty_success_is_none(api, server, method, status, body):
    server.reply(body, status)
    async with api.Client(server.url) as client:
        assert await getattr(client, method)() is None


@pytest.mark.parametrize(
    ("method", "status", "body"),
    [("get", 202, ""), ("post", 200, ""), ("post", 202, "Queued"), ("post", 200, {"name": 1})],
)
async def test_an_unreadable_success_says_that_it_succeeded(api, server, method, status, body):
    server.reply(body, status)
    async with api.Client(server.url) as client:
        with pytest.raises(errors.DecodeError) as caught:
            await getattr(client, method)()
    assert str(caught.value).endswith(f"The request itself succeeded (HTTP {status}).")
    assert caught.value.side_effect is (method == "post")


async def test_a_writes_reply_that_breaks_off_says_so_too(api):
    began = asyncio.Event()

    async def handle(request):
        reply = web.StreamResponse(status=201, headers={"content-length": "9"})
        await reply.prepare(request)
        await reply.write(b"{")
        await began.wait()
        request.transport.close()
        return reply

    async with calling(api, handle) as client:
        with pytest.raises(errors.ToolwireError, match=r"succeeded \(HTTP 201\)") as caught:
            await client.post(on_reply=lambda *_: began.set())
    assert caught.value.side_effect
