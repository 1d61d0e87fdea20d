"""A request that the server may have read is not sent once for each pooled connection."""

import asyncio
import pickle

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from toolwire import Backoff, Client, Limits, RateLimitError, RequestError, TransportError
from toolwire.providers import OpenAI
from toolwire.testing import ErrorReply

POOLED = 5


@pytest.mark.parametrize("padding", [0, 300_000])  # A large body is written after its headers.
async def test_a_dropped_call_is_resent_once_on_a_new_connection(padding):
    warm, dropped, all_open = set(), [], asyncio.Barrier(POOLED)

    async def handle(request):
        if "drop" in await request.text():
            dropped.append(request.transport)
            request.transport.close()
        else:
            warm.add(request.transport)
            await all_open.wait()
        return web.json_response({"id": "r", "status": "completed", "output": []})

    async with RawTestServer(handle) as server, Client(max_retries=0) as client:
        model = OpenAI(api_key="k", base_url=str(server.make_url(""))).responses("m")
        await asyncio.gather(*(client.generate(model, "warm") for _ in range(POOLED)))
        with pytest.raises(TransportError) as caught:
            await client.generate(model, "." * padding + "drop")
    assert [connection in warm for connection in dropped] == [True, False]
    assert caught.value.sent


async def test_a_refused_connection_says_that_nothing_was_sent(unused_tcp_port):
    model = OpenAI(api_key="k", base_url=f"http://127.0.0.1:{unused_tcp_port}").responses("m")
    async with Client(max_retries=0) as client:
        with pytest.raises(TransportError) as caught:
            await client.generate(model, "Hi")
    assert not caught.value.sent


async def test_an_error_has_the_headers_without_an_echoed_key(server):
    key = "sk-a-long-secret"
    server.script(ErrorReply(429, headers={"X-Reset": "9", "X-Echo": f"Bearer {key}"}))
    async with Client(max_retries=0) as client:
        with pytest.raises(RateLimitError) as caught:
            await client.generate(OpenAI(api_key=key, base_url=server.url).responses("m"), "Hi")
    headers = pickle.loads(pickle.dumps(caught.value)).headers
    assert headers["x-reset"] == "9"
    assert key not in headers["x-echo"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Limits(max_event_bytes="1MB"),
        lambda: Limits(max_depth=None),
        lambda: Backoff(first=-1),
        lambda: Client(idle_timeout="30"),
        lambda: Client(total_timeout=float("nan")),
    ],
)
def test_a_setting_that_is_no_amount_is_refused(make):
    with pytest.raises(RequestError, match="must be a number of"):
        make()
