import asyncio
import gc
import resource

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.protocols.responses import sample
from toolwire import (
    Backoff,
    Client,
    IncompleteStreamError,
    Request,
    RequestTimeoutError,
    TextDelta,
    Tool,
    TransportError,
)
from toolwire.providers import OpenAI
from toolwire.testing import Call, EarlyEnd, ErrorReply, RawReply, Reply, Reset, Stall

STALLING = Reply("one two", fault=Stall(after_events=-1))


@pytest.mark.parametrize("method", ["stream", "run"])
async def test_leaving_early_closes_the_connection(client, server, method):
    server.script(STALLING)
    async with getattr(client, method)(server.model(), "Hi") as events:
        assert await anext(events) == TextDelta("one")
    await server.idle()


async def test_so_does_dropping_a_stream(client, server):
    server.script(STALLING)
    async for _ in client.stream(server.model(), "Hi"):
        break
    gc.collect()
    await server.idle()
    assert server.open_connections == 0


async def test_an_interrupted_stream_never_passes_for_a_whole_one(client, server):
    server.script(STALLING)
    stream = client.stream(server.model(), "Hi")
    await anext(stream)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(stream.response(), 0.05)
    for _ in range(2):
        with pytest.raises(IncompleteStreamError) as caught:
            await stream.response()
        assert caught.value.partial.text.startswith("one")


async def reading(server, events):
    """A task that is waiting for the rest of a reply."""
    task = asyncio.create_task(events.response())
    while not server.requests:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    return task


@pytest.mark.parametrize("websocket", [False, True])
@pytest.mark.parametrize("closed", ["stream", "client"])
@pytest.mark.parametrize("reply", [STALLING, Reply(fault=Stall(before_headers=True))])
async def test_closing_wakes_the_task_that_is_reading(client, server, reply, closed, websocket):
    server.script(reply)
    stream = client.stream(server.model(), "Hi", websocket=websocket)
    async with asyncio.timeout(30):
        task = await reading(server, stream)
        await (stream if closed == "stream" else client).aclose()
        with pytest.raises(TransportError):
            await task
        await server.idle()
    assert (task.cancelling(), len(server.requests)) == (0, 1)


async def test_closing_does_not_swallow_the_reader_s_own_cancellation(client, server):
    server.script(STALLING)
    task = await reading(server, stream := client.stream(server.model(), "Hi"))
    task.cancel()
    await stream.aclose()
    assert task.cancelled()


async def test_a_read_after_the_client_has_closed_raises_our_error(client, server):
    server.script(STALLING)
    await anext(stream := client.stream(server.model(), "Hi"))
    await client.aclose()
    with pytest.raises(IncompleteStreamError) as caught:
        await stream.response()
    assert caught.value.partial.text.startswith("one")


async def test_one_client_serves_one_event_loop_after_another(server):
    server.default, client = "Hello", Client()
    for _ in range(2):
        reply = await asyncio.to_thread(asyncio.run, client.generate(server.model(), "Hi"))
        assert reply.text == "Hello"
    async with asyncio.timeout(30):
        while server.open_connections:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_the_total_timeout_covers_a_token_callback(server):
    model = OpenAI(api_key=asyncio.Event().wait, base_url=server.url).responses("m")
    async with Client(total_timeout=0.01) as client:
        with pytest.raises(RequestTimeoutError, match="total_timeout"):
            await client.generate(model, "Hi")


async def test_a_failed_stream_goes_on_raising(client, server):
    server.script(Reply("one two", fault=EarlyEnd(after_events=-1)))
    stream = client.stream(server.model(), "Hi")
    with pytest.raises(IncompleteStreamError):
        await stream.response()
    with pytest.raises(IncompleteStreamError):
        await anext(stream)


async def test_a_server_that_holds_the_connection_after_the_end_holds_up_nothing(client, server):
    server.script(RawReply([*sample.EVENTS, b": more\n"], fault=Stall(after_events=-1)))
    assert (await client.generate(server.model(), "Hi")).finish_reason == "tool_calls"
    await server.idle()


async def test_what_came_before_a_reset_reaches_a_slow_consumer(client, server):
    server.script(Reply("one two three", fault=Reset(after_events=-1)))
    with pytest.raises(IncompleteStreamError) as caught:
        async for _ in client.stream(server.model(), "Hi", raw=True):
            await server.idle()
    assert caught.value.partial.text == "one two three"


async def test_a_slow_consumer_is_not_an_idle_server(server):
    server.script("one two")
    async with Client(idle_timeout=0.2) as client, client.stream(server.model(), "Hi") as stream:
        await anext(stream)
        await asyncio.sleep(0.3)
        assert (await stream.response()).text == "one two"


def client_tasks():
    """Tasks other than this one and the server's."""
    names = (
        task.get_coro().__qualname__ for task in asyncio.all_tasks() - {asyncio.current_task()}
    )
    return [name for name in names if not name.startswith(("RequestHandler", "BaseSelector"))]


@pytest.mark.parametrize("websocket", [False, True])
async def test_cancelling_at_any_await_leaves_nothing_behind(server, websocket):
    @Tool.make
    async def nap() -> None:
        await asyncio.sleep(0)

    def answer(request):
        if request is server.requests[0]:
            return ErrorReply(500)
        done = request.json["input"][-1]["type"] == "function_call_output"
        return Reply("Done") if done else Reply(calls=[Call("nap"), Call("nap")])

    async def use(client):
        request = Request("Go", tools=[nap])
        async with client.run(server.model(), request, websocket=websocket) as run:
            return await run.result()

    server.default = answer
    for turns in range(1000):
        server.requests.clear()
        async with Client(backoff=Backoff(first=0)) as client:
            task = asyncio.create_task(use(client))
            for _ in range(turns):
                await asyncio.sleep(0)
            if task.done():
                assert task.result().text == "Done"
                break
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert client_tasks() == []
        await server.idle()
    assert 10 < turns < 999


async def test_a_slow_consumer_holds_the_server_back(client):
    sent, event = 0, sample.event("output_text.delta", delta="x" * 100_000)

    async def flood(request):
        nonlocal sent
        response = web.StreamResponse()
        await response.prepare(request)
        for sent in range(1000):  # noqa: B007
            await response.write(event)
        return response

    async with RawTestServer(flood, host="127.0.0.1") as server:
        async with client.stream(sample.model_for(str(server.make_url("/"))), "Hi") as stream:
            await anext(stream)
            for _ in range(5000):
                await asyncio.sleep(0)
            assert sent < 300


async def test_a_thousand_streams_are_all_open_at_once(client, server):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    everyone = asyncio.Barrier(1000)

    async def answer(_):
        await everyone.wait()
        return "Hello"

    server.default = answer
    async with asyncio.timeout(120):
        replies = await asyncio.gather(
            *(client.generate(server.model(), "Hi") for _ in range(1000))
        )
    assert {reply.text for reply in replies} == {"Hello"}
