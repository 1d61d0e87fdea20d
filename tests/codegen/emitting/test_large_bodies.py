"""Uploads and downloads that stream."""

import asyncio
import io
import os
import stat

import pytest
from aiohttp import web

from tests.codegen.emitting.support import calling
from tests.codegen.support import built, content, document, serving
from toolwire import errors
from toolwire.runtime.limits import MIB, Limits
from toolwire.runtime.openapi import download

BINARY = content({"type": "string", "format": "binary"}, "application/octet-stream")
LARGE = 5 * MIB  # Too large to be read at once.


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    get = {"operationId": "get", "responses": {"200": BINARY}}
    put = {"operationId": "put", "requestBody": BINARY}
    spec = document(paths={"/file": {"get": get, "put": put}})
    return built(tmp_path_factory.mktemp("large"), spec)


@pytest.fixture
async def client(package, server):
    async with package.Client(server.url, api_key="dummy") as client:
        yield client


async def size_of(request):
    return sum([len(chunk) async for chunk in request.content.iter_any()])


async def test_a_download_replaces_a_file_only_when_it_is_whole(package, tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)

    async def handle(request):
        outcome = request.query["outcome"]
        if outcome.isdigit():
            return web.Response(status=int(outcome))
        response = web.StreamResponse(headers={"content-length": "3"})
        await response.prepare(request)
        await response.write(b"new" if outcome == "whole" else b"n")
        if outcome == "cut":
            request.transport.close()
        await asyncio.sleep(60 if outcome == "stalled" else 0)
        return response

    async with calling(package, handle) as client:

        def saving(outcome, to=link):
            return download(client.get, extra_query={"outcome": outcome}).save(to)

        for outcome, error in [
            ("cut", errors.IncompleteStreamError),
            ("404", errors.ProviderError),
            ("304", errors.NotModifiedError),
            ("stalled", TimeoutError),
        ]:
            with pytest.raises(error):
                await asyncio.wait_for(saving(outcome), 0.2 if outcome == "stalled" else 60)
            assert (path.read_bytes(), len(list(tmp_path.iterdir()))) == (b"old", 2)
        assert await saving("whole") == 3
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)


async def test_a_large_file_is_sent_again_from_its_position_but_an_iterator_is_not(package):
    sizes = []

    async def handle(request):
        sizes.append(await size_of(request))
        return web.json_response({}, status=500)

    async def once():
        yield b"abc"

    file = io.BytesIO(bytes(LARGE + 10))
    file.seek(10)
    async with calling(package, handle, max_retries=1) as client:
        for body in (file, once()):
            with pytest.raises(errors.ServerError):
                await client.put(body=body)
    assert sizes == [LARGE, LARGE, 3]


async def test_an_uploads_own_failure_is_raised_as_it_is(client):
    async def failing():
        yield b"a"
        raise LookupError("gone")

    async def text():
        yield "a"

    with pytest.raises(LookupError, match="gone"):
        await client.put(body=failing())
    with pytest.raises(errors.RequestError, match="yields bytes, not str"):
        await client.put(body=text())


async def test_a_path_that_cannot_be_replaced_is_refused_before_the_call(client, server, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("", "is a directory"), ("pipe", "a pipe"), ("a/b", "does not exist")]:
        with pytest.raises(errors.RequestError, match=message):
            await download(client.get).save(tmp_path / name)
    assert not server.requests


async def test_a_named_pipe_is_streamed(client, server, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    await asyncio.gather(client.put(body=pipe), asyncio.to_thread(pipe.write_bytes, b"abc"))
    assert (server.last.body, server.last.headers["transfer-encoding"]) == (b"abc", "chunked")


async def test_a_file_that_shrinks_is_an_error(package, tmp_path):
    (path := tmp_path / "file").write_bytes(bytes(LARGE))

    async def handle(request):
        return web.json_response(await size_of(request))

    async with calling(package, handle) as client:
        with pytest.raises(errors.RequestError, match="got shorter"):
            await client.put(body=path, on_upload=lambda *_: os.truncate(path, MIB))


async def test_a_download_redirected_elsewhere_is_uncompressed_and_has_no_key(client, server):
    async with serving() as storage:
        server.reply("", 302, headers={"location": storage.url})
        storage.reply("abc")
        assert [chunk async for chunk in download(client.get)] == [b"abc"]
    assert storage.last.headers["accept-encoding"] == "identity"
    assert ["authorization" in one.last.headers for one in (server, storage)] == [True, False]


async def test_a_body_past_the_limit_can_still_be_downloaded(package, server, tmp_path):
    server.reply("abc")
    server.reply("abc")
    async with package.Client(server.url, limits=Limits(max_event_bytes=2)) as client:
        with pytest.raises(errors.LimitError, match="download streams"):
            await client.get()
        assert await download(client.get).save(tmp_path / "file") == 3
