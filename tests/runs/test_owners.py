"""Which process runs a turn: shutting down, stepping in, and leaving work to others."""

import asyncio
import time

import pytest

from tests.runs.engines import local_engines
from tests.runs.support import agent_of, calling, defer, outputs, payments, until
from toolwire import (
    ConfigurationError,
    RequestError,
    RunCancelledError,
    StepRestarted,
    TextDelta,
    Tool,
    ToolContext,
    TransportError,
)
from toolwire.runs import Runs
from toolwire.stores import TemporaryError
from toolwire.testing import Call, RawReply, Reply, Stall
from toolwire.testing.apis.framing import sse


async def test_the_default_store_is_a_private_sqlite_file(client, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script("Hi.")
    async with Runs(client, {"agent": agent_of(server)}) as runs:
        run = await runs.start("agent", "Go.", id="a")
        await run.result()
        with pytest.raises(ConfigurationError, match=r"no agent 'agnet'\. It has: agent"):
            await runs.start("agnet", "Go.", id="b")
    assert [(f.name, f.stat().st_mode & 0o777) for f in tmp_path.iterdir()] == [
        ("toolwire-runs.db", 0o600)
    ]
    with pytest.raises(RequestError, match="closed"):
        await run.add("More.")


@local_engines
async def test_a_turn_runs_with_nobody_listening(start, server):
    pay, paid = payments()
    server.script(calling("pay", amount=1), "Done.")
    await start(agent_of(server, pay))
    await server.received(2, timeout=50)
    assert paid == [1]


@local_engines
async def test_leaving_breaks_off_a_reply_and_the_next_to_touch_it_goes_on(site, server, name):
    server.script(Reply("one two three", fault=Stall(after_events=5)), "Whole.")
    async with site.process(agent := agent_of(server)) as runs:
        await anext((await runs.start("agent", "Go.", id=name)).events())
    async with site.process(agent) as runs:
        run = await runs.get(name)
        await server.received(2, timeout=50)
        *events, _ = [event async for event in run.events()]
    assert events == [TextDelta("one"), StepRestarted("RunError"), TextDelta("Whole.")]


@local_engines
@pytest.mark.parametrize("edit", [False, True], ids=["stop", "edit"])
async def test_deltas_that_are_not_kept_are_withdrawn(site, server, name, edit):
    server.script(Reply("one two three", fault=Stall(after_events=5)), "Next.")
    async with site.process(agent := agent_of(server)) as runs:
        await anext((run := await runs.start("agent", "Go.", id=name, message_id="a")).events())
        if edit:
            await run.cancel()
            with pytest.raises(RunCancelledError):
                await run.result()
    if not edit:
        await (await site.open[0].get(name)).stop()
    async with site.process(agent) as runs:
        await (run := await runs.get(name)).add("More.", replacing="a" if edit else None)
        *events, _ = [event async for event in run.events()]
    assert events == [TextDelta("one"), StepRestarted("RunError"), TextDelta("Next.")]


@local_engines
async def test_a_reply_whose_hosted_tool_began_is_not_asked_for_again(serve, server, name):
    began = {"type": "response.output_item.added", "output_index": 0, "item": {"type": "mcp_call"}}
    server.script(RawReply([sse(began), b"\n"], fault=Stall(after_events=1)), "Again.")
    runs = await serve(agent_of(server))
    run = await runs.start("agent", "Go.", id=name)
    while not (state := await run.state()).side_effect:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await run.stop()
    taken_over = await runs.start("agent", state, id=f"{run.id}-2")
    with pytest.raises(TransportError, match="not sent again"):
        await taken_over.result()
    assert len(server.requests) == 1
    assert (await (await runs.resume(taken_over.id)).result()).text == "Again."


@pytest.mark.parametrize("engine", ["sqlite", "directory"])
async def test_a_short_outage_loses_no_result(start, server, monkeypatch):
    async def down(_):
        raise TemporaryError("The store failed.")

    @Tool.make
    async def pay() -> str:
        for method in ("read", "write"):
            monkeypatch.setattr(run._log.root._backend, method, down)
        asyncio.get_running_loop().call_later(0.3, monkeypatch.undo)
        return "Receipt."

    server.script(calling("pay"), "Done.")
    run = await start(agent_of(server, pay))
    assert ((await run.result()).text, outputs(server.requests[1])) == ("Done.", ["Receipt."])


def unreachable(tries):
    async def pay(amount: int, context: ToolContext) -> str:
        tries.append(amount)
        error = TransportError("The server has died.")
        error.unsent = context.call
        raise error

    return Tool.make(pay)


async def test_a_process_that_cannot_send_a_call_leaves_it_to_another(start, serve, server):
    (pay, paid), tries = payments(), []
    server.script(calling("pay", amount=1), "Done.")
    id = (await start(agent_of(server, unreachable(tries)))).id
    await until(lambda: tries)
    run = await (await serve(agent_of(server, pay))).get(id)
    assert ((await run.result()).text, paid) == ("Done.", [1])


async def test_the_run_fails_if_no_process_can_send_the_call(serve, server, name, engine):
    server.script(calling("pay", amount=1))
    runs = await serve(agent_of(server, unreachable([])), heartbeat_timeout=1)
    with pytest.raises(TransportError, match="has died") as caught:
        await (await runs.start("agent", "Go.", id=name)).result()
    assert (len(caught.value.run.pending), caught.value.run.interrupted) == (1, [])


@local_engines
async def test_time_without_the_agent_does_not_use_up_the_wait(site, server, name, monkeypatch):
    (pay, paid), tries, now = payments(), [], time.time
    server.script(Reply(calls=[Call("pay", {"amount": n}) for n in (1, 2)]), "Done.")
    async with site.process(agent_of(server, pay, approve=defer)) as runs:
        first, second = await (await runs.start("agent", "Go.", id=name)).pending()
    await (agentless := await site.open[0].get(name)).approve(first)
    assert await agentless.pending() == [second]
    await agentless.decline(second)
    await until(lambda: not site.open[0]._attendants)
    monkeypatch.setattr(time, "time", lambda: now() + 3600)
    async with site.process(agent_of(server, unreachable(tries))) as runs:
        await runs.get(name)
        await until(lambda: tries)
    async with site.process(agent_of(server, pay)) as runs:
        assert ((await (await runs.get(name)).result()).text, paid) == ("Done.", [1])


@local_engines
async def test_many_processes_approve_at_once(start, serve, server):
    pay, paid = payments()
    server.script(calling("pay", amount=1), "Done.")
    [call] = await (first := await start(agent := agent_of(server, pay, approve=defer))).pending()
    handles = [await (await serve(agent)).get(first.id) for _ in range(4)]
    await asyncio.gather(*(run.approve(call) for run in handles * 2), return_exceptions=True)
    results = await asyncio.gather(*(run.result() for run in handles))
    assert ({result.text for result in results}, paid, len(server.requests)) == ({"Done."}, [1], 2)
