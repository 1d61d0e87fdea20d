"""What a second try of an activity does with what the first left in the store."""

import asyncio
import dataclasses
import itertools
from contextlib import suppress

import pytest
from temporalio.exceptions import ApplicationError

from tests.runs.support import agent_of, calling, outputs, payments
from tests.temporal.support import Bench
from tests.toolsets.support import PROTOCOLS, catalog, offered, tool
from toolwire import DEFER, Request, Tool, ToolSearch, ToolwireError, providers
from toolwire.hooks import compact, fallback, limit
from toolwire.runs import inbox, writer
from toolwire.runs.outcomes import read_error
from toolwire.temporal import Agent, workflow
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer


@pytest.fixture
def start(tmp_path, client):
    return lambda agent: Bench(agent, tmp_path, client).start()


class Trap:
    """Holds the first caller for ever, as a worker that has died would."""

    def __init__(self):
        self.entered = asyncio.Event()

    async def __call__(self, *_):
        if not self.entered.is_set():
            self.entered.set()
            await asyncio.Event().wait()

    async def interrupt(self, work):
        task = asyncio.create_task(work)
        await self.entered.wait()
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_work_that_temporal_never_heard_of_is_not_repeated(start, server):
    pay, paid = payments(idempotent=True)
    server.script(calling("pay", amount=1), "Done.")
    bench = await start(agent_of(server, pay))
    for _ in range(3):
        await bench.attempt()
        await bench.step(attempt=2)
    result = (await bench.read()).state.progress
    assert (result.text, result.stop_reason, paid, len(server.requests)) == (
        "Done.",
        "done",
        [1],
        2,
    )


@pytest.mark.parametrize(("idempotent", "tries"), [(False, 1), (True, 2)])
async def test_an_interrupted_tool(start, server, idempotent, tries):
    trap, began = Trap(), []

    @Tool.make(idempotent=idempotent)
    async def pay() -> str:
        began.append(True)
        await trap()
        return "Paid."

    server.script(calling("pay"), "Done.")
    bench = await start(agent_of(server, pay))
    await trap.interrupt(bench.finish())
    assert ((await bench.finish(attempt=2)).text, len(began)) == ("Done.", tries)
    assert ("Paid." if idempotent else "outcome is unknown") in outputs(server.requests[1])[0]


async def test_a_finished_hook_is_not_run_again(start, server):
    trap = Trap()
    hooks = [lambda step: step.add("First."), trap, lambda step: step.add("Last.")]
    server.script("Done.")
    bench = await start(agent_of(server, before_step=hooks))
    await trap.interrupt(bench.finish())
    result = await bench.finish(attempt=2)
    assert [message.text for message in result.messages] == ["Go.", "First.", "Last.", "Done."]


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages"])
@pytest.mark.parametrize("when", ["before_step", "on_error"])
async def test_compacting_works_as_in_client_run(start, server, client, protocol, when):
    @Tool.make
    def read(page: int) -> str:
        return f"page-{page} " + "word " * 200

    def reading():
        pages = itertools.count(1)

        def answer(request):
            asks = b"<transcript>" in request.body or "compaction" in request.json
            if asks or request.path.endswith("/compact"):
                return "So far, so good."
            if len(request.body) > 9000:
                return ErrorReply(400, "prompt is too long", code="context_length_exceeded")
            return calling("read", page=page) if (page := next(pages)) <= 12 else "The end."

        return answer

    def outline(result):
        calls = [response.text for response in result.hook_responses]
        return [(m.role, m.text) for m in result.messages], calls, len(result.steps), result.text

    hooks = {when: compact(client, above=1600)}
    server.default = reading()
    plain = await client.run(server.model(protocol), Request("Go.", tools=[read]), **hooks).result()
    count, server.default = len(server.requests), reading()
    result = await (await start(agent_of(server, read, protocol=protocol, **hooks))).finish()
    assert (outline(result), len(server.requests)) == (outline(plain), 2 * count)
    if when == "before_step":
        assert len(result.hook_responses) >= 2
        assert result.usage.input_tokens == sum(len(r.body) // 4 for r in server.requests[count:])
    else:
        assert count > len(result.steps)


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"OPENAI_API_KEY": "two\nlines"},
        {"OPENAI_API_KEY": "k", "OPENAI_CUSTOM_HEADERS": "a: \1"},
    ],
)
async def test_a_worker_that_is_set_up_wrongly_fails_at_once(
    start, server, client, monkeypatch, variables
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    model = providers.OpenAI(base_url=server.url).model("scripted")
    with pytest.raises(ToolwireError) as plain:
        await client.generate(model, "Go.")
    progress = await (bench := await start(Agent(model))).step()
    assert (progress.next, progress.error_class) == (workflow.FINISH, type(plain.value).__name__)
    assert repr(read_error((await bench.read()).notes.error, None)) == repr(plain.value)


async def test_a_store_that_fails_starts_no_tool_and_is_tried_again(
    start, server, tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "_PATIENCE_SECONDS", 0)
    pay, paid = payments()
    folder, away = tmp_path / "default", tmp_path / "away"

    def approve(call):
        if not asked:
            folder.rename(away)
            folder.touch()
        asked.append(call)
        return True

    asked = []
    server.script(calling("pay", amount=1), "Done.")
    bench = await start(agent_of(server, pay, approve=approve))
    with pytest.raises(ApplicationError, match="The store failed") as caught:
        await bench.finish()
    assert (caught.value.non_retryable, paid) == (False, [])
    folder.unlink()
    away.rename(folder)
    assert ((await bench.finish(attempt=2)).text, paid) == ("Done.", [1])


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_tools_that_a_search_found_hold_on_every_worker(start, server, protocol):
    tools = [*catalog(), tool("lookup"), ToolSearch(local=True)]
    lookup = Reply(calls=[Call("crm_lookup", {"id": "7"})])
    server.script(calling("search_tools", query="find an account"), lookup, "Done.")

    def drop_clock(step):
        return step.with_request(tools=tools[1:])

    result = await (
        await start(agent_of(server, *tools, protocol=protocol, before_step=drop_clock))
    ).finish()
    assert (result.text, result.steps[1].results[0].text) == ("Done.", "crm/lookup:7")
    assert result.steps[1].response.tool_calls[0].namespace == "crm"
    first, second, last = (list(offered(request.json)) for request in server.requests)
    assert (first, second[:2], len(second), last) == (["lookup", "search_tools"], first, 3, second)


async def test_headers_stay_with_their_host_on_every_worker(start, server):
    pay, _ = payments()
    headers = {"x-token": "hush", "x-request-id": "7"}
    async with ScriptedServer(calling("pay", amount=1), "Done.") as spare:
        server.script(ErrorReply(401))
        request = Request([], tools=[pay], extra_headers=headers)
        await (
            await start(Agent(server.model(), request, on_error=fallback(spare.model())))
        ).finish()
    sent = [(r.headers.get("x-token"), r.headers["x-request-id"]) for r in spare.requests]
    assert sent == [(None, "7"), (None, "7")]


async def test_a_forbidden_call_does_not_run_on_another_worker(start, server):
    pay, paid = payments()
    server.script(calling("pay", "pay", "pay", amount=1), "Done.")
    await (await start(agent_of(server, pay, before_step=limit(tool_calls=2)))).finish()
    assert paid == [1, 1]


async def test_the_model_is_told_of_an_edit_made_while_the_run_waited(start, server):
    pay, paid = payments()
    server.script(calling("pay", amount=100), "Done.")
    bench = await start(agent_of(server, pay, approve=lambda call: DEFER))
    [call] = (await bench.finish()).pending
    log = await bench.read()
    await inbox.post_decision(log, call, call.with_arguments({"amount": 5}))
    bench.position = dataclasses.replace(bench.position, next=workflow.ANSWER_CALLS)
    await bench.finish()
    assert (paid, '{"amount":5}' in str(outputs(server.requests[1]))) == ([5], True)
