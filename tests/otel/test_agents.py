"""The spans of runs that have several turns or agents, are stopped, or are stored."""

import asyncio

import pytest

from tests.otel.test_spans import nesting
from toolwire import DEFER, Agent, AuthenticationError, Request, Tool, Usage
from toolwire.runs import Runs
from toolwire.testing import Call, ErrorReply, Reply, Stall

refund = Tool.make(lambda: "Refunded.", name="refund")
DELEGATING = [
    Reply(calls=[Call("billing", {"task": "Refund."})], usage=Usage(1, 1)),
    Reply(calls=[Call("refund")], usage=Usage(10, 1)),
    Reply("Refunded.", usage=Usage(100, 1)),
    Reply("It is done.", usage=Usage(1000, 1)),
]
DELEGATED = [
    ("invoke_agent billing", "pending", 10),
    ("invoke_agent lead", "pending", 11),
    ("invoke_agent billing", "done", 100),
    ("invoke_agent lead", "done", 1100),
]


def invocations(spans):
    keys = ("toolwire.stop_reason", "gen_ai.usage.input_tokens")
    found = (span for span in spans if span.name.startswith("invoke_agent"))
    return [(span.name, *(span.attributes[key] for key in keys)) for span in found]


@pytest.fixture
def billing(server):
    return Agent(server.model(), Request([], tools=[refund]), name="billing")


@pytest.fixture
def lead(server, billing):
    request = Request([], tools=[billing.tool("Refunds.")])
    return Agent(
        server.model(), request, name="lead", approve=lambda call: call.name != "refund" or DEFER
    )


async def test_a_later_turn_counts_only_its_own_tokens(client, server, spans):
    server.script(Reply("One.", usage=Usage(10, 1)), Reply("Two.", usage=Usage(100, 1)))
    agent = Agent(server.model())
    await (run := client.run(agent, "Hi")).result()
    await client.run(agent, "More", state=run.state).result()
    assert invocations(spans()) == [("invoke_agent", "done", 10), ("invoke_agent", "done", 100)]


async def test_a_resumed_run_counts_only_its_own_tokens(client, server, spans, lead):
    server.script(*DELEGATING)
    [call] = (await (run := client.run(lead, "Hi")).result()).pending
    await client.run(lead, state=run.state.approve(call)).result()
    assert invocations(spans()) == DELEGATED


async def test_steps_name_the_agent_after_a_handoff(client, server, spans, billing):
    server.script(Reply(calls=[Call("transfer_to_billing")]), "Done.")
    triage = Agent(server.model(), Request([], tools=[billing.handoff("Refunds.")]), name="triage")
    await client.run(triage, "Hi").result()
    steps = [span.attributes["gen_ai.agent.name"] for span in spans() if span.name == "step"]
    assert steps == ["triage", "billing"]


async def test_a_stopped_run_says_so(client, server, spans):
    server.script(Reply("A long answer, in many words.", fault=Stall()))
    async with client.run(server.model(), "Hi") as run:
        await anext(run)
        await run.stop()
    assert invocations(spans()) == [("invoke_agent", "stopped", 0)]


@pytest.mark.parametrize("stored", [False, True])
async def test_a_stopped_sub_agent_says_so(client, server, spans, tmp_path, stored):
    began = asyncio.Event()

    async def hang() -> None:
        began.set()
        await asyncio.Event().wait()

    billing = Agent(server.model(), Request([], tools=[Tool.make(hang)]), name="billing")
    lead = Agent(server.model(), Request([], tools=[billing.tool("Refunds.")]), name="lead")
    server.script(DELEGATING[0], Reply(calls=[Call("hang")], usage=Usage(10, 1)))
    async with Runs(client, {"lead": lead}, store=tmp_path) as runs:
        run = await runs.start("lead", "Hi", id="chat-7") if stored else client.run(lead, "Hi")
        result = asyncio.create_task(run.result())
        await began.wait()
        await run.stop()
        await result
    assert invocations(spans()) == [
        ("invoke_agent billing", "stopped", 10),
        ("invoke_agent lead", "stopped", 11),
    ]


async def test_a_stored_turn_is_one_trace(client, server, spans, lead, tmp_path):
    server.script(*DELEGATING)
    async with Runs(client, {"lead": lead}, store=tmp_path) as runs:
        run = await runs.start("lead", "Hi", id="chat-7")
        await run.approve(*await run.pending())
        await run.result()
    roots = [span for span in spans() if span.parent is None]
    assert {span.attributes["gen_ai.conversation.id"] for span in roots} == {"chat-7"}
    assert ("step", "invoke_agent lead") in nesting(spans())
    # A decision that comes at once is taken up within the same span.
    assert sum(tokens for *_, tokens in invocations(roots)) == 1111
    assert invocations(roots)[-1][1] == "done"


async def test_a_stored_turn_that_fails_is_an_error(client, server, spans, lead, tmp_path):
    server.script(ErrorReply(401))
    async with Runs(client, {"lead": lead}, store=tmp_path) as runs:
        with pytest.raises(AuthenticationError):
            await (await runs.start("lead", "Hi", id="chat-7")).result()
    [root] = [span for span in spans() if span.parent is None]
    assert root.attributes["error.type"] == "AuthenticationError"
