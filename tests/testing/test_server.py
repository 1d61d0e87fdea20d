"""The script, the record of requests, raw replies and the server's lifetime."""

import asyncio
import resource
import ssl

import aiohttp
import openai
import pytest
import trustme

from tests.testing.reading import parse, post
from toolwire import RequestError
from toolwire.testing import RawReply, Reply, ScriptedServer, Stall


def text_of(response):
    return response["output"][0]["content"][0]["text"]


async def test_items_answer_in_order_and_then_the_default(server, http):
    async def later(request):
        return Reply(request.json["input"].upper())

    server.script("one", lambda request: request.json["input"], later)
    server.default = "rest"
    answers = [text_of((await post(http, input="echo"))[1]) for _ in range(5)]
    assert answers == ["one", "echo", "ECHO", "rest", "rest"]


async def test_a_used_up_script_is_an_error_that_is_not_retried(server, official):
    with pytest.raises(openai.BadRequestError, match="script is used up"):
        await official.with_options(max_retries=2).responses.create(model="m", input="Hello")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("function", "error"), [(lambda _: 1 / 0, ZeroDivisionError), (lambda _: None, TypeError)]
)
async def test_a_scripted_functions_failure_reaches_the_test(function, error):
    with pytest.raises(error):
        async with ScriptedServer(function) as server, aiohttp.ClientSession() as http:
            status, body = await post(http, f"{server.url}/responses")
    assert (status, body["error"]["code"]) == (400, "script_failed")


def test_mistakes_in_a_script_are_found_when_it_is_written():
    with pytest.raises(RequestError, match="cannot hold a list"):
        ScriptedServer(["one", "two"])
    with pytest.raises(RequestError, match="must be one fault"):
        Reply("Hi", fault=Stall)
    with pytest.raises(RequestError, match="not both"):
        Stall(after_bytes=1, after_events=1)
    with pytest.raises(RuntimeError, match="async with"):
        _ = ScriptedServer().url


async def test_requests_are_recorded_as_sent(server, http):
    server.default = RawReply("{}")
    await http.put("model/a%2Fb?key=secret", data=b"\xff", headers={"X-Key": "secret"})
    await post(http)
    async with aiohttp.ClientSession() as other:
        await other.get(server.url)

    first, second, third = server.requests
    assert (first.method, first.path) == ("PUT", "/v1/model/a%2Fb")
    assert (first.query, first.headers["x-key"]) == ({"key": "secret"}, "secret")
    assert (first.body, first.json, second.json) == (b"\xff", None, {"model": "m"})
    assert second.connection < third.connection
    assert "secret" not in repr(first)


async def test_a_reply_waits_for_a_request_that_it_can_answer(server, http):
    server.script("Hi")
    assert (await post(http, "embeddings"))[0] == 404
    assert (await http.post("responses", data="[")).status == 400
    assert (await post(http))[0] == 200


@pytest.mark.parametrize(
    ("reply", "path", "content_type"),
    [
        (RawReply(' {"a": 1}'), "x", "application/json"),
        (RawReply([b"", b"[", b"]"]), "x", "application/json"),
        (RawReply("data: 1\n\n"), "x", "text/event-stream"),
        (RawReply(b"\0\0"), "model/m/converse-stream", "application/vnd.amazon.eventstream"),
        (RawReply("{}", headers={"Content-Type": "text/plain"}), "x", "text/plain"),
    ],
)
async def test_a_raw_replys_content_type(server, http, reply, path, content_type):
    server.script(reply)
    async with http.post(path) as response:
        assert response.content_type == content_type


async def test_the_client_sees_a_raw_replys_chunk_boundaries(server, http):
    chunks = [b"d", b"ata", b": \xc3", b"\xa9\r", b"\n", b"\r\n"] * 20
    server.script(RawReply(chunks))
    async with http.get("anything") as response:
        assert [chunk async for chunk in response.content.iter_any()] == chunks


async def test_a_large_request_is_accepted(server, official):
    server.script("Read it.")
    await official.responses.create(model="m", input="x" * 30_000_000)
    assert len(server.requests[0].json["input"]) == 30_000_000


async def test_a_thousand_streams_are_open_at_once(server):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2500), hard))
    everyone = asyncio.Barrier(1000)

    async def echo(request):
        await everyone.wait()
        return request.json["input"]

    async def ask(http, text):
        async with http.post(f"{server.url}/responses", json={"input": text, "stream": True}) as r:
            return text_of(parse(await r.read())[-1]["response"])

    server.default = echo
    texts = [str(number) for number in range(1000)]
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        assert await asyncio.gather(*[ask(http, text) for text in texts]) == texts
        assert server.open_connections == 1000


async def test_leaving_drops_stalled_clients_and_leaves_no_task():
    tasks = asyncio.all_tasks()
    async with aiohttp.ClientSession() as http:
        async with ScriptedServer(Reply("Hi", fault=Stall())) as server:
            response = await http.post(f"{server.url}/responses", json={"stream": True})
        assert asyncio.all_tasks() == tasks
        assert server.open_connections == 0
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()


async def test_idle_waits_for_the_client_to_hang_up(server, http):
    server.script(Reply("Hi", fault=Stall(before_headers=True)))
    call = asyncio.create_task(post(http))
    await server.received()
    with pytest.raises(TimeoutError, match="still open"):
        await server.idle(timeout=0.01)
    call.cancel()
    await server.idle()
    assert server.open_connections == 0


async def test_https():
    authority = trustme.CA()
    serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(trusting)
    async with ScriptedServer("Hi", ssl=serving) as server, aiohttp.ClientSession() as http:
        response = await http.post(f"{server.url}/responses", json={}, ssl=trusting)
        assert (response.url.scheme, text_of(await response.json())) == ("https", "Hi")
