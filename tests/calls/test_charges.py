"""Each attempt that a provider may bill gives one charge."""

import asyncio
import base64
import random

import pytest

import toolwire as tw
from toolwire.calls.attempts import collecting, estimate_tokens
from toolwire.testing import ErrorReply, RawReply, Reply, Reset, ScriptedServer, Stall

USAGE = tw.Usage(100, 7)


@pytest.fixture
def charges():
    return []


@pytest.fixture
async def client(charges):
    async with tw.Client(on_charge=charges.append, backoff=tw.Backoff(first=0)) as client:
        yield client


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse"])
async def test_a_broken_reply_and_its_retry_are_charged_and_a_refusal_is_not(
    client, charges, protocol
):
    script = ErrorReply(503), Reply("a b c d e f", fault=Reset()), Reply("ok", usage=USAGE)
    async with ScriptedServer(*script) as server:
        model = server.model(protocol)
        await client.generate(model, "Hi")
    broken, whole = charges
    assert not broken.complete and broken.tokens > 0
    assert (whole.model, whole.provider) == ("scripted", model.provider.name)
    assert (whole.usage, whole.complete, whole.tokens) == (USAGE, True, 107)
    assert tw.from_json(tw.to_json(whole)) == whole


async def test_a_rejected_answer_is_charged_with_the_hosts_cost(client, charges):
    async with ScriptedServer(Reply("not JSON", usage=USAGE, cost=0.25)) as server:
        with pytest.raises(tw.OutputError):
            await client.generate(server.model("chat"), tw.Request("Hi", output=list[int]))
    assert [(c.usage, c.cost, c.complete) for c in charges] == [(USAGE, 0.25, True)]


@pytest.mark.parametrize("websocket", [False, True])
async def test_a_stream_that_is_left_is_charged(client, charges, websocket):
    async with ScriptedServer(Reply("word " * 40, fault=Stall())) as server:
        async with client.stream(server.model(), "Hi", websocket=websocket) as stream:
            await anext(stream)
        assert [charge.complete for charge in charges] == [False]


async def test_a_call_that_is_cancelled_before_its_headers_is_charged(client, charges):
    async with ScriptedServer(Reply("a", fault=Stall(before_headers=True))) as server:
        call = asyncio.create_task(client.generate(server.model(), "Hi"))
        await server.received()
        call.cancel()
        await asyncio.wait([call])
    assert [(charge.complete, charge.usage) for charge in charges] == [(False, tw.Usage())]


async def test_a_call_that_never_connected_is_free(client, charges):
    async with ScriptedServer() as server:
        model = server.model()
    with pytest.raises(tw.TransportError):
        await client.generate(model, "Hi")
    assert charges == []


@pytest.mark.parametrize("protocol", ["responses", "messages", "gemini"])
async def test_a_compaction_is_charged_and_a_count_is_not(client, charges, protocol):
    history = tw.Request([tw.Message.user("a"), tw.Message.assistant("b")])
    async with ScriptedServer(Reply("Summary.", usage=USAGE)) as server:
        model = server.model(protocol, "claude-opus-4-6" if protocol == "messages" else "gpt-5.5")
        await client.count_tokens(model, history)
        await client.compact(model, history)
    assert [charge.usage for charge in charges] == [USAGE]


async def test_embeddings_are_charged_even_if_the_reply_is_refused(client, charges):
    body = '{"data": [{"index": 0, "embedding": [1.0]}], "usage": {"prompt_tokens": 5}}'
    async with ScriptedServer(default=RawReply(body)) as server:
        model = server.model().provider.embedding("e")
        await client.embed(model, ["a"])
        with pytest.raises(tw.DecodeError):
            await client.embed(model, ["a", "b"])
    assert [(charge.model, charge.usage.input_tokens) for charge in charges] == [("e", 5)] * 2


async def test_a_background_response_is_charged_once_when_it_has_ended(client, charges):
    async with ScriptedServer(Reply("a", usage=USAGE, polls=2), "b") as server:
        model = server.model()
        started = await client.start(model, "Hi")
        assert charges == []
        await client.retrieve(model, started.id, poll=0)
        await client.retrieve(model, started.id)
        assert [(c.usage, c.response_id) for c in charges] == [(USAGE, started.id)]
        stored = await client.generate(model, tw.Request("Hi", store=True))
        await client.retrieve(model, stored.id)
    assert len(charges) == 2


async def test_collectors_nest_and_a_callback_may_be_async():
    outer, inner, own = [], [], []

    async def on_charge(charge):
        await asyncio.sleep(0)
        own.append(charge)

    async with ScriptedServer(default="a") as server, tw.Client(on_charge=on_charge) as client:
        with collecting(outer.append):
            await client.generate(server.model(), "Hi")
            with collecting(inner.append):
                await client.generate(server.model(), "Hi")
        await client.generate(server.model(), "Hi")
    assert (len(inner), len(outer), len(own)) == (1, 2, 3)


async def test_a_callback_outlasts_its_cancelled_call_and_closing_waits_for_it():
    began, go_on, saved = asyncio.Event(), asyncio.Event(), []

    async def save(charge):
        began.set()
        await go_on.wait()
        saved.append(charge.usage)

    async with ScriptedServer(Reply("a", usage=USAGE)) as server:
        async with tw.Client(on_charge=save) as client:
            call = asyncio.create_task(client.generate(server.model(), "Hi"))
            await began.wait()
            call.cancel()
            await asyncio.wait([call])
            asyncio.get_running_loop().call_later(0.05, go_on.set)
        assert (call.cancelled(), saved) == (True, [USAGE])


async def test_an_async_callback_can_stop_its_run_or_fail_its_call():
    async def stop(charge):
        await run.stop()

    async def refuse(charge):
        raise OSError("The ledger is down.")

    async with ScriptedServer(default="a") as server:
        async with tw.Client(on_charge=stop) as client:
            run = client.run(server.model(), "Hi")
            assert (await run.result()).stop_reason == "stopped"
        async with tw.Client(on_charge=refuse) as client:
            with pytest.raises(OSError, match="ledger"):
                await client.generate(server.model(), "Hi")


def test_media_is_not_estimated_as_text():
    assert estimate_tokens(b"word " * 40_000) == 50_000
    assert estimate_tokens(base64.b64encode(random.Random(0).randbytes(3_000_000))) < 11_000
