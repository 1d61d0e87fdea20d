"""The gate and the bounds on connections, over real sockets."""

import asyncio
import resource

import pytest

import toolwire as tw
from toolwire import providers
from toolwire.testing import ErrorReply, Reply, ScriptedServer, Stall

HELD = Reply("a", fault=Stall(before_headers=True))


@pytest.fixture
def few_descriptors(monkeypatch):
    """Clients believe that the process may open 20 files, and so use 8 connections."""
    monkeypatch.setattr(resource, "getrlimit", lambda _: (20, 20))


async def test_waiters_go_in_order_and_a_refused_call_keeps_its_place(server):
    server.script("a", ErrorReply(429, headers={"retry-after-ms": "20"}), "b", "c", "d")
    async with tw.Client(pace=tw.Pace(concurrency=1)) as client:
        calls = [client.generate(server.model("chat"), text) for text in "ABCD"]
        assert [reply.text for reply in await asyncio.gather(*calls)] == [*"abcd"]
    assert [request.json["messages"][0]["content"] for request in server.requests] == [*"ABBCD"]


@pytest.mark.parametrize("operation", ["generate", "count_tokens", "websocket"])
async def test_one_refusal_pauses_every_operation_of_that_model_and_key(server, operation):
    server.script(ErrorReply(429, headers={"retry-after": "50"}))
    server.default = "a"
    model, charges = server.model(), []
    async with tw.Client(max_retries=0, total_timeout=2, on_charge=charges.append) as client:
        with pytest.raises(tw.RateLimitError):
            await client.generate(model, "Hi")
        with pytest.raises(tw.RequestTimeoutError) as caught:
            if operation == "websocket":
                await client.stream(model, "Hi", websocket=True).response()
            else:
                await getattr(client, operation)(server.model(), "Hi")
        assert (caught.value.phase, caught.value.sent) == ("total", False)
        assert (len(server.requests), charges) == (1, [])
        await client.generate(server.model(id="other"), "Hi")
        await client.generate(
            providers.OpenAI(api_key="b", base_url=server.url).model(model.id), "Hi"
        )
        await client.generate(model, tw.Request("Hi", extra_headers={"Authorization": "Bearer c"}))


async def test_a_wait_that_is_too_long_to_retry_pauses_nobody(server, client):
    server.script(ErrorReply(429, headers={"retry-after": "3600"}), "a")
    with pytest.raises(tw.RateLimitError):
        await client.generate(server.model(), "Hi")
    assert (await client.generate(server.model(), "Hi")).text == "a"


@pytest.mark.parametrize(
    "headers",
    [
        {"x-ratelimit-limit-requests": "1", "x-ratelimit-remaining-requests": "0"},
        {"x-ratelimit-limit-tokens-minute": "5", "x-ratelimit-remaining-tokens-minute": "0"},
        {
            "anthropic-ratelimit-input-tokens-limit": "5",
            "anthropic-ratelimit-input-tokens-remaining": "0",
        },
    ],
)
async def test_headers_hold_back_the_next_call_and_closing_ends_its_wait(server, client, headers):
    server.script(Reply("a", headers=headers))
    await client.generate(server.model(), "Hi")
    waiting = asyncio.create_task(client.generate(server.model(), "Hi"))
    assert not (await asyncio.wait([waiting], timeout=0.1))[0]
    await client.aclose()
    with pytest.raises(tw.ConfigurationError):
        await waiting
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("limit", "remaining", "reset"),
    [
        ("1", "0", "20ms"),
        ("-1", "-1", ""),
        ("0", "0", "soon"),
        ("9" * 400, "٣", "1e999"),
        ("", "0", ""),
    ],
)
async def test_an_early_reset_or_nonsense_holds_nothing_back(
    server, client, limit, remaining, reset
):
    values = {"limit": limit, "remaining": remaining, "reset": reset}
    server.default = Reply("a", headers={f"x-ratelimit-{k}-requests": v for k, v in values.items()})
    async with asyncio.timeout(20):
        for _ in range(3):
            await client.generate(server.model(), "Hi")
    assert len(server.requests) == 3


async def test_cancelled_calls_leave_the_line_and_free_their_place(server):
    server.script(HELD, "b")
    async with tw.Client(pace=tw.Pace(concurrency=1)) as client:
        calls = [asyncio.create_task(client.generate(server.model(), text)) for text in "ABC"]
        await server.received()
        calls[1].cancel()
        calls[0].cancel()
        assert (await calls[2]).text == "b"
    assert len(server.requests) == 2


async def test_the_consumer_of_a_stream_can_call_the_same_model(server):
    server.default = "one two"
    async with tw.Client(pace=tw.Pace(concurrency=1)) as client:
        async for _ in client.stream(server.model(), "Hi"):
            assert (await client.generate(server.model(), "Hi")).text == "one two"


async def test_one_models_line_leaves_connections_for_another(server, few_descriptors):
    server.default = lambda request: HELD if request.json["model"] == "busy" else "a"
    async with tw.Client() as client:
        busy = [
            asyncio.create_task(client.generate(server.model(id="busy"), "Hi")) for _ in range(30)
        ]
        await server.received(6)
        assert (await client.generate(server.model(), "Hi")).text == "a"
        assert len(server.requests) == 7
    assert all(
        isinstance(e, tw.ToolwireError) for e in await asyncio.gather(*busy, return_exceptions=True)
    )


async def test_connections_are_bounded_across_models_and_when_idle(few_descriptors):
    busy = most = 0

    async def answer(_):
        nonlocal busy, most
        most = max(most, busy := busy + 1)
        await asyncio.sleep(0.01)
        busy -= 1
        return "a"

    async with ScriptedServer(default=answer) as server, tw.Client() as client:
        await asyncio.gather(*(client.generate(server.model(id=f"m{n}"), "Hi") for n in range(40)))
        assert most <= 8
        assert await server._wait(lambda: server.open_connections <= 4, 5)


@pytest.mark.parametrize(
    "wrong", [{"requests": 0}, {"tokens": "1"}, {"requests": float("nan")}, {"concurrency": 1.5}]
)
def test_a_wrong_pace_is_refused(wrong):
    with pytest.raises(tw.RequestError, match=next(iter(wrong))):
        tw.Pace(**wrong)
