"""What only Temporal has: workflows, their histories, and workers that share a queue."""

import asyncio
from dataclasses import replace

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import PayloadCodec
from temporalio.worker import Worker

from scripts.durable import BUCKET, S3_KEY
from tests.runs.support import agent_of, calling, defer, histories, payments, seen, until
from toolwire import (
    DEFER,
    AuthenticationError,
    ConfigurationError,
    HistoryError,
    RunCancelledError,
    TextDelta,
    ToolwireError,
)
from toolwire.runs import Runs as LocalRuns
from toolwire.runs import inbox
from toolwire.temporal import AgentPlugin, Runs
from toolwire.testing import ErrorReply, Reply, Stall

pytestmark = pytest.mark.durable


async def test_a_long_run_continues_as_new(start, runs, server, site):
    pay, paid = payments()
    server.script(*(calling("pay", amount=amount) for amount in range(90)), "Done.")
    run = await start(agent_of(server, pay, max_steps=100, approve=last_is_deferred))
    await run.pending()
    again = await runs.get(run.id)
    await again.approve(*await again.pending())
    assert ((await run.result()).text, paid) == ("Done.", list(range(90)))
    assert len(await histories(site.temporal, run.id)) == 2


def last_is_deferred(call):
    return DEFER if call.arguments["amount"] == 89 else True


class Reversing(PayloadCodec):
    async def encode(self, payloads):
        return [Payload(data=payload.SerializeToString()[::-1]) for payload in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(payload.data[::-1]) for payload in payloads]


async def test_an_applications_own_converter_and_codec(address, server, name, site):
    server.script(ErrorReply(401), "Done.")
    theirs = replace(pydantic_data_converter, payload_codec=Reversing())
    plugin = AgentPlugin({"agent": agent_of(server)}, store=site.location)
    temporal = await Client.connect(address, data_converter=theirs, plugins=[plugin])
    runs = Runs(temporal, task_queue=name, store=site.location)
    async with Worker(temporal, task_queue=name):
        with pytest.raises(AuthenticationError):
            await (await runs.start("agent", "Go.", id=name)).result()
        assert (await (await runs.resume(name)).result()).text == "Done."


async def test_a_store_named_by_its_url(serve, site, s3, server, name, monkeypatch):
    for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(variable, S3_KEY)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    server.script("Done.")
    await serve(agent_of(server), store=(url := f"s3://{BUCKET}/{name}"))
    runs = Runs(site.temporal, task_queue=name, store=url)
    assert (await (await runs.start("agent", "Go.", id=name)).result()).text == "Done."
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-key")
    with pytest.raises(ConfigurationError, match="store refused"):
        await Runs(site.temporal, task_queue=name, store=url).start("agent", "Go.", id=f"{name}-2")


async def test_a_terminated_run(runs, site, name):
    run = await runs.start("agent", "Go.", id=name)
    await site.temporal.get_workflow_handle(name).terminate()
    with pytest.raises(RunCancelledError, match="terminated"):
        await run.result()


async def test_a_caller_that_waits_in_a_turn_learns_of_a_termination(
    serve, runs, site, server, name
):
    server.script(Reply("one two", fault=Stall(after_events=5)))
    await serve(agent_of(server))
    run = await runs.start("agent", "Go.", id=name)
    with pytest.raises(RunCancelledError, match="terminated"):
        async with asyncio.timeout(50):
            terminated = False
            async for event in run.events():
                if isinstance(event, TextDelta) and not terminated:
                    await site.temporal.get_workflow_handle(name).terminate()
                    terminated = True


async def test_a_caller_that_waits_for_the_result_learns_of_a_termination(
    serve, runs, site, server, name
):
    server.script(Reply("one two", fault=Stall(after_events=5)))
    await serve(agent_of(server))
    run = await runs.start("agent", "Go.", id=name)
    result = asyncio.create_task(run.result())
    await seen(run, TextDelta("one"))
    await site.temporal.get_workflow_handle(name).terminate()
    with pytest.raises(RunCancelledError, match="terminated") as raised:
        await result
    assert [message.text for message in raised.value.run.messages] == ["Go."]


async def test_an_unknown_agent(serve, runs, server, name):
    await serve(agent_of(server), heartbeat_timeout=1)
    with pytest.raises(ConfigurationError, match=r"no agent 'agnet'\. It has: agent"):
        await (await runs.start("agnet", "Go.", id=name)).result()


async def test_a_worker_with_another_store(serve, runs, server, name, tmp_path):
    await serve(agent_of(server), store=tmp_path / "elsewhere")
    with pytest.raises(HistoryError, match=r"log/0\.json\.gz is missing.*same store"):
        await (await runs.start("agent", "Go.", id=name)).result()


async def test_a_worker_that_lacks_the_agent_leaves_the_run(site, serve, server, name):
    server.default = "Done."
    plugin = AgentPlugin({"older": agent_of(server)}, store=site.location)
    async with Worker(await Client.connect(site.address, plugins=[plugin]), task_queue=name):
        started = [await site.open[0].start("agent", "Go.", id=f"{name}-{n}") for n in range(6)]
        while b"unable_since" not in await site.stored():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        await serve(agent_of(server))
        assert [(await run.result()).text for run in started] == 6 * ["Done."]


async def test_a_decision_takes_effect_though_nobody_touches_the_run_again(start, runs, server):
    pay, paid = payments()
    server.script(calling("pay", amount=1), "Done.")
    run = await start(agent_of(server, pay, approve=defer))
    [call] = await run.pending()
    await runs._announce(run._log)
    await inbox.post_decision(run._log, call, True)  # Here its caller dies.
    await until(lambda: paid)


@pytest.mark.parametrize(
    "reply", ['{"age": "PRIVATE"}', ErrorReply(400, "PRIVATE"), calling("PRIVATE")]
)
async def test_the_history_has_no_content(start, site, server, reply):
    server.script(reply, ErrorReply(400, "PRIVATE", param="PRIVATE"))
    run = await start(agent_of(server, output=list[int]), "PRIVATE", data="PRIVATE")
    with pytest.raises(ToolwireError):
        await run.result()
    assert b"PRIVATE" not in await site.history(run.id)


async def test_a_backup_that_temporal_is_ahead_of_is_noticed(site, server, name):
    pay, paid = payments()
    server.script(calling("pay", amount=1), ErrorReply(401))
    async with site.process(agent := agent_of(server, pay)) as runs:
        with pytest.raises(AuthenticationError):
            await (await runs.start("agent", "Go.", id=name)).result()
    for path in await site.objects():
        if "/index/" not in path and "/log/0." not in path:
            await site.overwrite(path, None)
    async with site.process(agent) as runs:
        with pytest.raises(HistoryError, match="is missing"):
            await (await runs.resume(name)).result()
    assert (paid, len(server.requests)) == ([1], 2)


async def test_a_turn_that_began_elsewhere_comes_back_to_temporal(
    start, runs, site, client, server, name
):
    server.script("One.", Reply("one two three", fault=Stall(after_events=5)), "Two.")
    await (await start(agent := agent_of(server))).result()
    async with LocalRuns(client, {"agent": agent}, store=site.location) as local:
        await (await local.get(name)).add("More.")
        await server.received(2, timeout=50)
    assert (await asyncio.wait_for((await runs.get(name)).result(), 50)).text == "Two."


async def test_a_run_moves_to_temporal_with_its_store(site, serve, client, server, name):
    pay, paid = payments()
    server.script(calling("pay", amount=1), "Done.")
    agent = agent_of(server, pay, approve=defer)
    async with LocalRuns(client, {"agent": agent}, store=site.location) as local:
        await (await local.start("agent", "Go.", id=name)).pending()
    run = await (await serve(agent)).get(name)
    await run.approve(*await run.pending())
    assert ((await run.result()).text, paid) == ("Done.", [1])
