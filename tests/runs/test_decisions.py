import asyncio

import pytest

from tests.runs.support import agent_of, calling, defer, outputs, payments
from tests.toolsets.support import catalog, tool
from toolwire import (
    DEFER,
    RequestError,
    RunCancelledError,
    Tool,
    ToolCallDone,
    ToolCallPending,
    ToolResultReady,
    ToolSearch,
)
from toolwire.testing import Call, Reply


async def test_each_kind_of_decision(start, server, site):
    pay, paid = payments()
    asked = []
    server.script(Reply(calls=[Call("pay", {"amount": n}) for n in (1, 2, 3, 4)]), "Done.")
    run = await start(agent_of(server, pay, approve=lambda call: asked.append(call) or DEFER))
    events = run.events()
    calls = []
    while len(calls) < 4:
        if isinstance(event := await anext(events), ToolCallPending):
            calls.append(event.call)
    await run.approve(calls[0].id)
    assert await run.pending() == calls[1:]
    await run.approve(calls[1], arguments={"amount": 20})
    await run.decline(calls[2], "Over the limit.")
    await run.add("Be brief.")
    await run.answer(calls[3], {"by": "cheque"})
    assert sum([isinstance(event, ToolResultReady) async for event in events]) == 4
    first, second, declined, answered = outputs(server.requests[1])
    assert (first, answered) == ("Paid 1.", '{"by":"cheque"}')
    assert second.startswith("Paid 20.") and second.endswith('{"amount":20}')
    assert declined.endswith("Reason: Over the limit.")
    assert (paid, asked, await run.pending()) == ([1, 20], calls, [])
    assert (await run.result()).messages[-2].text == "Be brief."
    assert b"limit" not in await site.history(run.id)


async def test_only_one_of_two_decisions_counts(site, serve, runs, server, name):
    pay, paid = payments()
    server.script(calling("pay", amount=1), "Done.")
    agent = agent_of(server, pay, approve=defer)
    async with site.process(agent):
        run = await runs.start("agent", "Go.", id=name)
        [call] = await run.pending()
    run = await runs.get(name)
    await run.decline(call)  # No process has the agent.
    with pytest.raises(RequestError, match=r"decided already|not waiting"):
        await run.approve(call)
    run = await (await serve(agent)).get(name)
    assert ((await run.result()).text, paid) == ("Done.", [])
    with pytest.raises(RequestError, match="not waiting"):
        await run.approve(call)


@pytest.mark.parametrize("answer", [DEFER, "No."])
async def test_an_early_approval_does_not_overrule_the_agent(start, server, answer):
    pay, paid = payments()
    approving = asyncio.Event()

    async def approve(call):
        await approving.wait()
        await asyncio.sleep(0.2)
        return answer

    server.script(calling("pay", amount=1), "Done.")
    run = await start(agent_of(server, pay, approve=approve))
    async for event in run.events():
        if isinstance(event, ToolCallDone):
            approving.set()
            [outcome] = await asyncio.gather(run.approve(event.call), return_exceptions=True)
    assert (paid, type(outcome)) == (([1], type(None)) if answer is DEFER else ([], RequestError))


async def test_a_reused_call_id_needs_a_new_decision(start, server):
    pay, paid = payments()
    server.script(*(Reply(calls=[Call("pay", {"amount": n}, id="same")]) for n in (1, 2)), "Done.")
    run = await start(agent_of(server, pay, approve=defer))
    [first] = await run.pending()
    await run.approve(first)
    [second] = await run.pending()
    with pytest.raises(RequestError):
        await run.approve(first)
    with pytest.raises(RequestError, match="arguments="):
        await run.approve(second.with_arguments({"amount": 9}))
    await run.decline(second)
    assert ((await run.result()).text, paid) == ("Done.", [1])


async def test_manual_tools_wait_for_the_caller(start, server):
    pay, paid = payments(manual=True)
    ask = Tool.from_schema("ask", {"type": "object", "properties": {}})
    server.script(calling("pay", "ask", amount=1), "Done.")
    run = await start(agent_of(server, pay, ask))
    payment, question = await run.pending()
    with pytest.raises(RequestError, match="no handler"):
        await run.approve(question)
    await run.answer(question, "Blue.")
    await run.approve(payment)
    await run.result()
    assert (paid, outputs(server.requests[1])) == ([1], ["Paid 1.", "Blue."])


async def test_a_waiting_run_can_be_cancelled(start, server):
    pay, paid = payments()
    server.script(calling("pay", amount=1))
    run = await start(agent_of(server, pay, approve=defer))
    calls = await run.pending()
    await run.cancel()
    with pytest.raises(RunCancelledError) as caught:
        await run.result()
    with pytest.raises(RequestError, match="has ended"):
        await run.approve(*calls)
    assert (caught.value.run.pending, paid) == (calls, [])


async def test_a_namespaced_tool_is_found_and_approved(start, server):
    search = calling("search_tools", query="find an account")
    server.script(search, Reply(calls=[Call("crm_lookup", {"id": "7"})]), "Done.")
    tools = [*catalog(), tool("lookup", execute=None), ToolSearch(local=True)]
    run = await start(agent_of(server, *tools, approve=lambda c: DEFER if c.namespace else True))
    [call] = await run.pending()
    await run.approve(call, arguments={"id": "8"})
    assert ((await run.result()).text, call.namespace) == ("Done.", "crm")
    assert outputs(server.requests[2])[1].startswith("crm/lookup:8\n")
