import asyncio
import sys
from dataclasses import dataclass
from datetime import timedelta

import pytest

from tests.runs.support import (
    agent_of,
    calling,
    outputs,
    payments,
)
from toolwire import (
    DEFER,
    Output,
    OutputMismatchError,
    Request,
    RequestError,
    ResponseDone,
    RunCancelledError,
    TextDelta,
    Tool,
    ToolContext,
)
from toolwire.hooks import compact
from toolwire.runs import current_run
from toolwire.testing import Reply, Stall


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse"])
async def test_a_run_gives_what_client_run_gives(start, server, client, protocol):
    @Tool.make
    def look(context: ToolContext[str]) -> str:
        for half in (1, 2):
            context.report({"halves": half})
        return f"A view of {context.value}."

    script = [Reply("Looking.", reasoning="Hmm.", calls=calling("look").calls), "It is nice."]
    server.script(*script, *script)
    options = {"context": "Rome", "progress": True}
    plain = client.run(server.model(protocol), Request("Go.", tools=[look]), **options)
    expected = [event async for event in plain]
    run = await start(agent_of(server, look, protocol=protocol, **options))
    events, result = [event async for event in run.events()], await run.result()
    assert [type(event) for event in events] == [type(event) for event in expected]
    assert (result.text, result.stop_reason) == ("It is nice.", "done")
    assert result.usage == plain.progress.usage
    assert result.steps[0].results[0].text == "A view of Rome."
    assert [event async for event in run.events()] == events


@dataclass
class Forecast:
    city: str
    degrees: int = 20


async def test_the_result_is_typed(start, runs, server):
    server.script('{"city": "Oslo", "degrees": null}')
    run = await start(agent_of(server, output=Output(Forecast, strict=True)), output=Forecast)
    assert (await run.result()).output == Forecast("Oslo", 20)
    [done] = [event async for event in run.events() if isinstance(event, ResponseDone)]
    assert done.response.output == Forecast("Oslo", 20)
    assert (await (await runs.get(run.id)).result()).output["city"] == "Oslo"
    with pytest.raises(OutputMismatchError):
        await (await runs.get(run.id, output=list[int])).result()


async def test_an_output_need_not_be_an_object(start, server):
    server.script('{"value": [1, 2]}')
    run = await start(agent_of(server, output=list[int]), output=tuple[int, int])
    assert (await run.result()).output == (1, 2)


async def test_tools_and_callbacks_know_their_run(start, server, name):
    seen = []

    @Tool.make
    def whoami() -> str:
        return current_run().data["user"]

    def approve(call):
        seen.append((current_run().id, current_run().agent))
        return True

    server.script(calling("whoami"), "Done.")
    await (await start(agent_of(server, whoami, approve=approve), data={"user": "ada"})).result()
    assert (seen, outputs(server.requests[1])) == ([(name, "agent")], ["ada"])


async def test_starting_twice_runs_once(start, runs, server, name, site):
    server.script("Once.")
    await (await start(agent_of(server))).result()
    before = await site.objects()
    assert (await (await runs.start("agent", "Go.", id=name)).result()).text == "Once."
    with pytest.raises(RequestError, match="already a run"):
        await runs.start("agent", "Something else.", id=name)
    with pytest.raises(RequestError, match="no run with the id"):
        await runs.get(f"{name}-other")
    assert (len(server.requests), sorted(await site.objects())) == (1, sorted(before))


async def test_a_state_of_client_run_goes_on_durably(start, server, client):
    pay, paid = payments()
    server.script(calling("pay", amount=5), "Done.")
    plain = client.run(server.model(), Request("Pay.", tools=[pay]), approve=lambda call: DEFER)
    await plain.result()
    run = await start(agent_of(server, pay), plain.state)
    await run.approve(*await run.pending())
    assert (len((await run.result()).steps), paid) == (2, [5])


async def test_a_message_added_during_the_last_call_is_answered(start, server):
    arrived = asyncio.Event()

    async def slowly(request):
        await arrived.wait()
        return "First."

    server.script(slowly, "Second.")
    run = await start(agent_of(server))
    await server.received(1, timeout=60)
    await run.add("One more.")
    await run.add("And another.")
    arrived.set()
    texts = [message.text for message in (await run.result()).messages]
    assert texts == ["Go.", "First.", "One more.", "And another.", "Second."]


async def test_many_subscribers_get_deltas_live_and_cost_no_history(start, server, site):
    server.script(Reply("one two three", fault=Stall(after_events=6)))
    run = await start(agent_of(server))
    live = asyncio.Barrier(51)

    async def subscribe():
        with pytest.raises(RunCancelledError):
            async for event in run.events():
                if event == TextDelta("one"):
                    await live.wait()

    async with asyncio.TaskGroup() as subscribers:
        for _ in range(50):
            subscribers.create_task(subscribe())
        await live.wait()
        history = await site.history(run.id)
        await run.cancel()
    assert len(history) < 2000
    await server.idle(timeout=60)


async def test_cancelling_cleans_up_and_keeps_finished_results(start, runs, server):
    pay, paid = payments()
    began, cleaned = asyncio.Event(), []

    @Tool.make
    async def linger(amount: int) -> None:
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.05)
            cleaned.append(True)

    server.script(calling("pay", "linger", amount=1), "Done.")
    run = await start(agent_of(server, pay, linger, max_concurrent_tools=1))
    await began.wait()
    await run.cancel()
    with pytest.raises(RunCancelledError) as caught:
        await run.result()
    assert (cleaned, [call.name for call in caught.value.run.interrupted]) == ([True], ["linger"])
    await run.cancel()
    assert (await (await runs.resume(run.id)).result()).text == "Done."
    first, second = outputs(server.requests[1])
    assert (paid, cleaned, first, "outcome is unknown" in second) == ([1], [True], "Paid 1.", True)


async def test_a_worker_that_shuts_down_hands_its_run_over(site, serve, runs, server, name):
    began, paid = asyncio.Event(), []

    @Tool.make
    async def pay() -> str:
        began.set()
        await asyncio.sleep(0.5)
        paid.append(1)
        return "Paid."

    server.script(calling("pay"), "Done.")
    agent = agent_of(server, pay)
    async with site.process(agent, graceful_shutdown_timeout=timedelta(seconds=60)):
        run = await runs.start("agent", "Go.", id=name)
        await began.wait()
    run = await (await serve(agent)).get(name)
    assert ((await run.result()).text, paid) == ("Done.", [1])
    assert outputs(server.requests[-1]) == ["Paid."]


async def test_large_values_stay_out_of_the_history(start, server, site):
    @Tool.make
    def read() -> str:
        return "r" * 5_000_000

    server.script(calling("read"), calling("read"), "Done.")
    run = await start(agent_of(server, read), "q" * 3_000_000)
    assert len((await run.result()).steps[1].results[0].text) == 5_000_000
    assert len(await site.history(run.id)) < 20_000
    assert len(await site.stored()) < 13_100_000


async def test_an_mcp_server_is_connected_once(serve, runs, server, name):
    from toolwire.mcp import connect

    time = calling("get_current_time", timezone="UTC")
    server.script(time, "One.", time, "Two.")
    async with connect([sys.executable, "-m", "mcp_server_time"]) as tools:
        await serve(agent_of(server, *tools))
        for number in (1, 2):
            result = await (await runs.start("agent", "Go.", id=f"{name}-{number}")).result()
            assert "UTC" in result.steps[0].results[0].text


async def test_pruning_removes_only_runs_that_ended_long_enough_ago(start, runs, server, site):
    pay, paid = payments(manual=True)
    server.script(calling("pay", amount=1), "Other.", "Done.")
    waiting = await start(agent_of(server, pay))
    calls, kept = await waiting.pending(), await site.objects()
    await (await runs.start("agent", "Go.", id=f"{waiting.id}-ended")).result()
    assert await runs.prune(timedelta(days=1)) == 0
    assert await runs.prune(timedelta()) == 1
    assert sorted(await site.objects()) == sorted(kept)
    await waiting.approve(*calls)
    assert ((await waiting.result()).text, paid) == ("Done.", [1])


async def test_compacting_is_counted_and_holds(start, server, client):
    pay, paid = payments()
    replies = iter([*(calling("pay", amount=amount) for amount in range(3)), "Done."])
    server.default = lambda request: "So far." if b"<transcript>" in request.body else next(replies)
    hook = compact(client, above=0, keep=1)
    run = await start(agent_of(server, pay, protocol="chat", before_step=hook, on_error=hook))
    result = await run.result()
    assert (result.text, paid, "So far." in result.messages[0].text) == ("Done.", [0, 1, 2], True)
    assert len(result.hook_responses) == len(server.requests) - 4 > 0
    assert result.usage.input_tokens == sum(len(sent.body) // 4 for sent in server.requests)
    assert b"Paid 0." not in server.requests[-1].body
