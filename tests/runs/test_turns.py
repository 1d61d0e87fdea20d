"""A stored run as a chat: later turns, Stop, edits, following, listing and deleting."""

import asyncio
import os
import threading
from datetime import timedelta

import pytest

from tests.runs.engines import local_engines
from tests.runs.support import agent_of, calling, defer, outputs, payments, seen
from tests.support.scenarios import Scenario, summary
from toolwire import (
    AuthenticationError,
    Client,
    HistoryError,
    Message,
    NestedEvent,
    RequestError,
    ResponseDone,
    RunCancelledError,
    RunState,
    TextDelta,
    Tool,
    ToolCallPending,
    ToolResultReady,
)
from toolwire.runs import MessagesAdded, ToolCallDecided, TurnEnded, current_run
from toolwire.runs.inbox import Command
from toolwire.stores import Store
from toolwire.testing import ErrorReply, Reply, Stall


def texts(result):
    return [message.text for message in result.messages]


async def test_each_turn_has_its_own_answer(start, runs, server):
    server.script("One.", ErrorReply(401), "Three.")
    run = await start(agent_of(server, max_steps=1), "1")
    assert (await run.result()).text == "One."
    await run.add("2", id="second")
    with pytest.raises(AuthenticationError):
        await run.result()
    await run.add("2", id="second")  # A retried request.
    await (await runs.get(run.id)).add("3")
    assert texts(await run.result()) == ["1", "One.", "2", "3", "Three."]
    events, _ = await run.history()
    assert [e.reason for e in events if isinstance(e, TurnEnded)] == ["done", "failed", "done"]
    assert [e.id for e in events if isinstance(e, MessagesAdded)] == [None, "second", None]
    assert not any(isinstance(event, TextDelta) for event in events)
    with pytest.raises(RequestError, match="has finished"):
        await runs.resume(run.id)


def held(reply):
    """A scripted reply that waits for an event, and that event."""
    release = asyncio.Event()

    async def answer(request):
        await release.wait()
        return reply

    return answer, release


async def test_a_message_added_during_a_reply_gets_its_own_output(start, server):
    first, release = held('{"n": 1}')
    server.script(first, '{"n": 2}')
    shape = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    run = await start(agent_of(server, output=shape))
    await server.received(1, timeout=50)
    await run.add("Another.")
    release.set()
    assert (await run.result()).output == {"n": 2}


async def test_the_reply_to_a_message_that_waited_is_streamed(start, server):
    first, release = held("One.")
    server.script(first, Reply(["Two", " and", " on"], fault=Stall(after_events=-3)))
    run = await start(agent_of(server))
    await server.received(1, timeout=50)
    await run.add("Another.")
    release.set()
    await asyncio.wait_for(seen(run, TextDelta("Two")), 50)
    await run.stop()


async def test_a_message_after_a_failure_has_all_its_steps(start, server):
    pay, call = payments()[0], calling("pay", amount=1)
    server.script(call, ErrorReply(401), call, "Paid.")
    run = await start(agent_of(server, pay, max_steps=2))
    with pytest.raises(AuthenticationError):
        await run.result()
    await run.add("Pay again.")
    result = await run.result()
    assert (result.text, result.new_messages[0].text) == ("Paid.", "Pay again.")


async def test_events_go_on_after_any_number(start, site, server):
    pay, _ = payments()
    server.script(Reply("a b " * 30, calls=calling("pay", amount=1).calls), "It is paid.")
    run = await start(agent_of(server, pay))
    events = [event async for event in run.events()]
    elsewhere = await site.open[0].get(run.id)
    for after in (0, 1, 40, *range(len(events) - 9, len(events) + 2)):
        for handle in (run, elsewhere):
            assert [event async for event in handle.events(after=after)] == events[after:]


@pytest.mark.parametrize("where", [0, -1], ids=["elsewhere", "here"])
async def test_stop_keeps_the_text_so_far(start, site, server, where):
    server.script(Reply("one two three", fault=Stall(after_events=5)), "Next.")
    run = await site.open[where].get((await start(agent_of(server))).id)
    await seen(run, TextDelta("one"))
    _, cursor = await run.history()
    following = run.follow(cursor)
    assert TextDelta("one") in await anext(following)  # A reply under way comes from its start.
    await run.stop()
    result = await run.result()
    assert (result.stop_reason, result.text) == ("stopped", "one")
    *_, done, ended = [event async for batch in following for event in batch]
    assert (done.response.text, ended) == ("one", TurnEnded("stopped"))
    await run.stop()
    await (run := await site.open[-1].get(run.id)).add("Go on.")
    assert texts(await run.result()) == ["Go.", "one", "Go on.", "Next."]


async def test_stop_just_after_add_keeps_the_text_and_the_message(start, server):
    server.script(Reply("one two three", fault=Stall(after_events=5)), "Next.")
    run = await start(agent_of(server))
    await seen(run, TextDelta("one"))
    await run.add("Be brief.")
    await run.stop()
    result = await run.result()
    assert (result.stop_reason, result.text) == ("stopped", "one")
    assert result.new_messages == result.messages
    await run.add("Go on.")
    assert texts(await run.result()) == ["Go.", "one", "Be brief.", "Go on.", "Next."]


async def test_stop_just_after_add_interrupts_a_tool_and_keeps_the_message(start, server):
    began = asyncio.Event()

    @Tool.make
    async def pay() -> str:
        began.set()
        await asyncio.Event().wait()

    server.script(Reply("Paying.", calls=calling("pay").calls))
    run = await start(agent_of(server, pay))
    await began.wait()
    await run.add("Be brief.")
    await run.stop()
    result = await run.result()
    assert (result.text, texts(result)[-1]) == ("Paying.", "Be brief.")
    [told] = [event async for event in run.events() if isinstance(event, ToolResultReady)]
    assert ([told.result], told.result.outcome) == ([*result.steps[0].results], "interrupted")


@local_engines
async def test_a_stop_that_comes_as_a_turn_begins_is_not_overtaken(start, server, monkeypatch):
    writing, stored, create = asyncio.Event(), asyncio.Event(), Store.create

    async def slow_create(folder, name, fields, **options):
        if name.startswith("log/") and not writing.is_set():
            writing.set()
            await stored.wait()
        created = await create(folder, name, fields, **options)
        if fields.get("kind") == "stop":
            stored.set()
        return created

    server.default = "Hi."
    await (run := await start(agent_of(server))).result()
    monkeypatch.setattr(Store, "create", slow_create)
    await run.add("More.")
    await writing.wait()
    await run.stop()
    result = await run.result()
    assert (result.stop_reason, result.text, len(server.requests)) == ("stopped", "", 1)
    assert texts(result) == ["Go.", "Hi.", "More."]


@pytest.mark.parametrize(
    ("replacing", "expected"),
    [("a", ["Edited.", "Next."]), ("gone", ["Go.", "one", "Edited.", "Next."])],
)
async def test_an_edit_that_races_with_a_turn_stops_it(start, server, replacing, expected):
    server.script(Reply("one two three", fault=Stall(after_events=5)), "Next.")
    run = await start(agent_of(server), message_id="a")
    await seen(run, TextDelta("one"))
    # As `add` posts it, if it checked the run just before this turn began.
    await run._post(Command("add", (Message.user("Edited."),), "b", replacing))
    assert texts(await run.result()) == expected
    endings = [e.reason for e in (await run.history())[0] if isinstance(e, TurnEnded)]
    assert endings == ["stopped", "done"]


async def test_stop_loses_no_charge_that_is_being_saved_for_a_user(start, site, server):
    began, go_on, saved = asyncio.Event(), asyncio.Event(), []

    async def save(charge):
        began.set()
        await go_on.wait()
        saved.append((current_run().data["user"], charge))

    server.script("Hello.")
    async with Client(on_charge=save) as site.client:
        run = await start(agent_of(server), data={"user": "ada"})
        await began.wait()
        await run.stop()
        [charge] = (await run.result()).charges
        go_on.set()
    assert saved == [("ada", charge)]


async def test_stop_declines_pending_calls(start, server):
    pay, paid = payments()
    server.script(calling("pay", amount=1))
    run = await start(agent_of(server, pay, approve=defer))
    [call] = await run.pending()
    await run.stop()
    assert ((await run.result()).stop_reason, await run.pending()) == ("stopped", [])
    with pytest.raises(RequestError, match="not waiting"):
        await run.approve(call)
    [told] = [event async for event in run.events() if isinstance(event, ToolResultReady)]
    assert (told.result.outcome, paid, len(server.requests)) == ("declined", [], 1)


async def test_cancel_does_not_wait_for_a_retry(start, server):
    server.script(ErrorReply(429, headers={"retry-after": "3000"}))
    run = await start(agent_of(server, backoff=None))
    await anext(run.events())
    await run.cancel()
    with pytest.raises(RunCancelledError):
        await run.result()


async def test_cancel_keeps_a_sync_tool_s_result_and_an_accepted_message(start, runs, server):
    began, release = threading.Event(), threading.Event()

    @Tool.make
    def pay() -> str:
        began.set()
        release.wait(50)
        return "Receipt."

    server.script(calling("pay"), "Done.")
    run = await start(agent_of(server, pay))
    await asyncio.to_thread(began.wait, 50)
    await run.add("Thanks.")
    await run.cancel()
    ending = asyncio.create_task(run.result())
    assert not (await asyncio.wait([ending], timeout=1))[0]
    release.set()
    with pytest.raises(RunCancelledError):
        await ending
    assert texts(await (await runs.resume(run.id)).result())[-2:] == ["Thanks.", "Done."]
    assert outputs(server.requests[1]) == ["Receipt."]


async def test_an_earlier_message_is_replaced(start, server):
    server.script("One.", "Two.", "Other.", "Again.")
    run = await start(agent_of(server), "1", message_id="a")
    await run.result()
    await run.add("2", id="b")
    await run.result()
    for _ in range(2):  # A retried request does nothing, during the turn or after it.
        await run.add("2b", id="c", replacing="b")
        await run.add("2b", id="c", replacing="b")
        assert texts(await run.result()) == ["1", "One.", "2b", "Other."]
    with pytest.raises(RequestError, match="no message with the id 'b'"):
        await run.add("2c", replacing="b")
    await run.add("1", id="a", replacing="a")
    result = await run.result()
    assert (texts(result), len(result.charges)) == (["1", "Again."], 4)


async def test_a_sub_agent_s_call_is_decided_from_another_process(start, site, server):
    pay, paid = payments()
    cashier = agent_of(server, pay, name="cashier", approve=defer)
    server.script(calling("cashier", task="Pay."), calling("pay", amount=9), "Paid.", "Done.")
    run = await start(agent_of(server, cashier.tool("Pays.")))
    elsewhere = await site.open[0].get(run.id)
    [call] = await elsewhere.pending()
    await elsewhere.approve(call.id, arguments={"amount": 5})
    assert ((await run.result()).text, paid) == ("Done.", [5])
    events, _ = await elsewhere.history()
    assert events == (await run.history())[0]
    assert ToolCallPending(call) in [e.event for e in events if isinstance(e, NestedEvent)]
    assert [e.call.arguments for e in events if isinstance(e, ToolCallDecided)] == [{"amount": 5}]


async def test_a_caller_that_is_cancelled_still_decides(start, server):
    pay, paid = payments()
    server.script(calling("pay", amount=1), "Done.")
    run = await start(agent_of(server, pay, approve=defer))
    [call] = await run.pending()
    approving = asyncio.create_task(run.approve(call))
    while not run._runs._deliveries:  # noqa: ASYNC110
        await asyncio.sleep(0)
    approving.cancel()
    assert ((await run.result()).text, paid) == ("Done.", [1])


async def test_runs_are_listed_by_prefix_and_last_update(serve, server, name):
    server.default = "Hi."
    runs = await serve(agent_of(server))
    ids = [f"{name}{rest}" for rest in ("/Ann/1", "/ann/1", "/Ann/ü %", "/Ann/" + "x" * 900)]
    for id in ids:
        await (await runs.start("agent", "Go.", id=id, data={"id": id})).result()
    await (first := await runs.get(ids[0])).add("More.")
    await first.result()
    found = await runs.list(f"{name}/Ann/")
    assert [(one.id, one.data) for one in found] == [(ids[n], {"id": ids[n]}) for n in (0, 3, 2)]
    assert [one.id for one in await runs.list(limit=1)] == ids[:1]
    assert first.data == {"id": ids[0]}


async def test_a_wrong_argument_is_named_and_starts_nothing(serve, server, name):
    runs = await serve(agent_of(server))
    for wrong, value in (("output", "Label"), ("data", object())):
        with pytest.raises(RequestError, match=f"start's {wrong} must be"):
            await runs.start("agent", "Go.", id=name, **{wrong: value})
    with pytest.raises(RequestError, match="get's output must be"):
        await runs.get(name, output="Label")
    assert await runs.list() == []


async def test_deleting_leaves_nothing_and_frees_the_id(start, runs, site, server):
    server.script(Reply("one two three", fault=Stall(after_events=5)), "New.")
    run = await start(agent_of(server))
    await seen(run, TextDelta("one"))
    await runs.delete(run.id)
    for use in (run.state, run.result, lambda: run.add("More.")):
        with pytest.raises(HistoryError, match="was deleted"):
            await use()
    with pytest.raises(RequestError, match="no run with the id"):
        await runs.get(run.id)
    await server.idle(timeout=50)
    async with asyncio.timeout(50):
        while await site.objects():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert texts(await (await runs.start("agent", "Go.", id=run.id)).result()) == ["Go.", "New."]


async def test_an_interrupted_deletion_is_not_taken_for_a_run(
    start, runs, site, server, monkeypatch
):
    async def fail(folder):
        await folder.delete(["log/2", "head"])
        raise OSError

    server.script(ErrorReply(401))
    with pytest.raises(AuthenticationError):
        await (run := await start(agent_of(server))).result()
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Store, "clear", fail)
        await runs.delete(run.id)
    for use in (runs.resume, runs.get, lambda id: runs.start("agent", "Go.", id=id)):
        with pytest.raises(HistoryError, match="partly deleted"):
            await use(run.id)
    assert (await runs.list(), await runs.prune(timedelta(days=1))) == ([], 1)
    assert (await site.objects(), len(server.requests)) == ({}, 1)


async def test_lost_records_are_not_done_again(start, runs, site, server):
    pay, paid = payments()
    server.script(calling("pay", amount=1), ErrorReply(401))
    with pytest.raises(AuthenticationError):
        await (run := await start(agent := agent_of(server, pay))).result()
    for path in await site.objects():
        if "/log/" in path and int(path.rpartition("/")[2].partition(".")[0]) >= 3:
            await site.overwrite(path, None)
    async with site.process(agent) as fresh:
        for process in (fresh, site.open[1]):
            with pytest.raises(HistoryError, match="is missing"):
                await process.resume(run.id)
    assert paid == [1]


async def test_the_next_turn_reads_no_deltas(start, site, server, monkeypatch):
    server.script("word " * 500, "Short.")
    await (run := await start(agent := agent_of(server))).result()
    read, get_many = [], Store.get_many
    monkeypatch.setattr(
        Store, "get_many", lambda s, names: read.extend(names) or get_many(s, names)
    )
    async with site.process(agent) as fresh:
        await (again := await fresh.get(run.id)).add("More.")
        assert (await again.result()).text == "Short."
    batches = [path for path in await site.objects() if "/events/" in path]
    assert batches and not any(
        path.endswith(f"{name}.json.gz") for path in batches for name in read
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("TOOLWIRE_SCENARIOS", 4))))
async def test_a_random_scenario_ends_as_it_does_in_memory(site, server, client, name, seed):
    wanted, state = Scenario(seed), RunState("Question 0.")
    server.default = wanted.reply
    while True:
        await (plain := client.run(wanted.agent(server, client), state=state)).result()
        if not (moves := wanted.moves(state := plain.state)):
            break
        for method, arguments, options in moves:
            state = getattr(state, method)(*arguments, **options)

    got = Scenario(seed)
    server.default = got.reply
    async with site.process(got.agent(server, client)) as runs:
        run, cursor = await runs.start("agent", "Question 0.", id=name), 0
        while True:
            async for events in run.follow(cursor):
                if isinstance(events[-1], TurnEnded):
                    break
            history, cursor = await run.history()
            if not (moves := got.moves(stored := await run.state())):
                break
            for method, arguments, options in moves:
                await getattr(run, method)(*arguments, **options)
    assert (summary(stored), got.effects) == (summary(state), wanted.effects)
    assert sorted(got.requests) == sorted(wanted.requests)
    assert stored.progress.usage == got.billed
    assert sum(isinstance(event, ResponseDone) for event in history) == len(stored.steps)
    assert summary(await (await site.open[0].get(name)).state()) == summary(stored)
