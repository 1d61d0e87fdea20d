import asyncio
import gc
import threading
import weakref

import attrs
import pytest

from toolwire import (
    Client,
    FreeformTool,
    HostedTool,
    IncompleteStreamError,
    Message,
    Request,
    RequestError,
    ServerError,
    TextDelta,
    Tool,
    ToolContext,
    ToolError,
    ToolResultReady,
    Usage,
    dispatch,
)
from toolwire.testing import Call, ErrorReply, Reply, Reset


@Tool.make(strict=True)
def add(a: int, b: int = 1) -> int:
    return a + b


def calling(*calls):
    return Reply(calls=[Call(name, arguments) for name, arguments in calls], usage=Usage(5, 2))


def outputs(request):
    return [item["output"] for item in request.json["input"] if item["type"].endswith("_output")]


@pytest.fixture
def run(client, server):
    def run(tools, *script, **settings):
        server.script(*script)
        return client.run(server.model(), Request("Go", tools=tools), **settings)

    return run


async def test_the_loop_streams_runs_tools_and_sums_usage(run, server):
    script = calling(("add", {"a": 2, "b": None})), Reply("It is 3.", usage=Usage(9, 4))
    async with run([add], *script) as running:
        events = [event async for event in running]
        result = await running.result()
    assert "".join(e.text for e in events if isinstance(e, TextDelta)) == result.text == "It is 3."
    assert [e.result.text for e in events if isinstance(e, ToolResultReady)] == ["3"]
    assert [m.role for m in result.messages] == ["user", "assistant", "tool", "assistant"]
    assert (len(result.steps), result.usage, result.stop_reason) == (2, Usage(14, 6), "done")
    assert outputs(server.requests[1]) == ["3"]
    assert {request.connection for request in server.requests} == {1}


async def test_calls_run_together_up_to_the_limit_and_keep_their_order(run, server):
    running, most, second_done = set(), [], asyncio.Event()

    @Tool.make
    async def work(n: int) -> int:
        running.add(n)
        most.append(len(running))
        await (second_done.wait() if n == 0 else asyncio.sleep(0))
        second_done.set()
        running.remove(n)
        return n

    script = calling(*[("work", {"n": n}) for n in range(5)]), "Done"
    await run([work], *script, max_concurrent_tools=2).result()
    assert max(most) == 2
    assert outputs(server.requests[1]) == ["0", "1", "2", "3", "4"]


async def test_a_sync_tool_runs_off_the_event_loop_with_its_context(run):
    @Tool.make
    def where(context: ToolContext[str]) -> list[object]:
        return [context.value, threading.current_thread() is threading.main_thread()]

    result = await run([where], calling(("where", {})), "Done", context="mine").result()
    assert result.steps[0].results[0].text == '["mine",false]'


async def test_what_the_model_can_mend_goes_back_to_it(run):
    @Tool.make
    async def moody(hang: bool) -> None:
        await asyncio.sleep(60 if hang else 0)
        raise ToolError("Not today.")

    bad = [("add", {"a": "2", "b": 1}), ("add", '{"a":'), ("nope", {})]
    script = calling(*bad, ("moody", {"hang": False}), ("moody", {"hang": True})), "Sorry"
    result = await run([add, moody], *script, tool_timeout=0.05).result()
    results = result.steps[0].results
    assert all(result.is_error for result in results)
    phrases = ["Invalid arguments", "cannot be read", "Unknown tool", "Not today.", "timed out"]
    assert [p in r.text for p, r in zip(phrases, results, strict=True)] == [True] * 5


async def test_a_tool_s_own_bug_ends_the_run_and_keeps_what_was_finished(run):
    cancelled, done = asyncio.Event(), asyncio.Event()

    @Tool.make
    async def work(how: str) -> str:
        if how == "fail":
            await done.wait()
            raise KeyError("bug")
        if how == "hang":
            done.set()
            try:
                await asyncio.sleep(60)
            finally:
                cancelled.set()
        return how

    running = run([work], calling(*[("work", {"how": how}) for how in ("ok", "fail", "hang")]))
    with pytest.raises(KeyError, match="bug"):
        await running.result()
    assert cancelled.is_set()
    assert [result.text for result in running.progress.steps[0].results] == ["ok"]
    assert [call.arguments["how"] for call in running.progress.interrupted] == ["fail", "hang"]
    assert running.progress.pending == []


async def test_a_failed_run_shows_its_steps_and_runs_no_tool_twice(run, server):
    calls = []
    tool = Tool.from_schema("log", {"type": "object", "properties": {}}, execute=calls.append)
    server.default = ErrorReply(500)
    with pytest.raises(ServerError) as caught:
        await run([tool], calling(("log", {})), Reply(fault=Reset(before_headers=True))).result()
    assert len(calls) == 1
    assert caught.value.run.stop_reason == "unfinished"
    assert [m.role for m in caught.value.run.messages] == ["user", "assistant", "tool"]


async def test_the_step_limit_leaves_a_history_that_can_go_on(run, server):
    server.default = calling(("add", {"a": 1, "b": 1}))
    result = await run([add], max_steps=3).result()
    assert (result.stop_reason, len(server.requests), result.pending) == ("max_steps", 3, [])
    assert result.messages[-1].role == "tool"


@pytest.mark.parametrize(("choice", "then"), [("required", None), (add, None), ("auto", "auto")])
async def test_a_forced_choice_is_released_after_the_first_step(client, server, choice, then):
    server.script(calling(("add", {"a": 1, "b": 1})), "Done")
    await client.run(server.model(), Request("Go", tools=[add], tool_choice=choice)).result()
    assert "tool_choice" in server.requests[0].json
    assert server.requests[1].json.get("tool_choice") == then


@pytest.mark.parametrize("arguments", ['{"a":1', '{"a":1}', ""])
async def test_a_cut_off_call_is_never_run(run, arguments):
    result = await run([add], Reply(calls=[Call("add", arguments)], finish="length")).result()
    assert (result.stop_reason, result.steps[0].results, result.pending) == ("cut_off", (), [])
    assert result.response.finish_reason == "length"


async def test_a_tool_with_no_handler_is_left_to_the_application(run, client, server):
    manual = attrs.evolve(add, name="pay", manual=True)
    script = calling(("pay", {"a": 5, "b": 5}), ("add", {"a": 1, "b": 1})), "Paid"
    first = await run([add, manual], *script).result()
    assert (first.stop_reason, [call.name for call in first.pending]) == ("pending", ["pay"])

    results = [Message.tool(call, await dispatch([manual], call)) for call in first.pending]
    request = Request(first.messages + results, tools=[add, manual])
    assert (await client.run(server.model(), request).result()).text == "Paid"
    assert outputs(server.requests[1]) == ["10", "2"]


async def test_a_declined_call_is_not_run(run, server):
    async def approve(call):
        return call.arguments["a"] == 1

    script = calling(("add", {"a": 1, "b": 1}), ("add", {"a": 2, "b": 1})), "Done"
    await run([add], *script, approve=approve).result()
    assert outputs(server.requests[1])[0] == "2"
    assert "declined" in outputs(server.requests[1])[1]


async def test_a_freeform_tool_gets_its_text(run, server):
    await run([FreeformTool("shout", execute=str.upper)], calling(("shout", "hi")), "Ok").result()
    assert outputs(server.requests[1]) == ["HI"]


async def test_a_tool_that_a_policy_withheld_is_not_run(server):
    server.script(calling(("add", {"a": 1, "b": 1})), "Done")
    async with Client(policy=lambda request, _: attrs.evolve(request, tools=[])) as client:
        await client.run(server.model(), Request("Go", tools=[add])).result()
    assert "Unknown tool" in outputs(server.requests[1])[0]


async def test_a_conversation_that_the_provider_keeps_is_sent_only_what_is_new(client, server):
    server.script(calling(("add", {"a": 1, "b": 1})), "Done")
    request = Request("Go", tools=[add], extra_body={"conversation": "conv_1"})
    await client.run(server.model(), request).result()
    assert [item["type"] for item in server.requests[1].json["input"]] == ["function_call_output"]


async def test_cancelling_cancels_running_tools_and_the_result_says_so(run):
    started, cancelled = asyncio.Event(), asyncio.Event()

    @Tool.make
    async def hang() -> None:
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    running = run([hang], calling(("hang", {})))
    task = asyncio.create_task(running.result())
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert cancelled.is_set()
    with pytest.raises(IncompleteStreamError) as caught:
        await running.result()
    assert [call.name for call in caught.value.run.interrupted] == ["hang"]
    assert caught.value.run.pending == []


@pytest.mark.parametrize("being_read", [False, True])
@pytest.mark.parametrize("closer", ["others", "tool"])
async def test_any_task_can_close_a_run_and_so_cancel_its_tools(run, closer, being_read):
    started, cancelled, go = asyncio.Event(), asyncio.Event(), asyncio.Event()

    @Tool.make
    async def hang() -> None:
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0)
            cancelled.set()

    @Tool.make
    async def stop() -> None:
        await go.wait()
        await running.aclose()

    running = run([add, hang, stop], calling(("add", {"a": 1, "b": 1}), ("hang", {}), ("stop", {})))
    while not isinstance(await anext(running), ToolResultReady):
        pass
    await started.wait()
    result = asyncio.create_task(running.result()) if being_read else running.result()
    await asyncio.sleep(0)
    if closer == "tool":
        go.set()
        await asyncio.wait_for(cancelled.wait(), 30)
    else:
        await asyncio.gather(running.aclose(), running.aclose())
        assert cancelled.is_set()
    with pytest.raises(IncompleteStreamError):
        await result


async def test_a_tool_s_stray_cancellation_does_not_pass_for_the_caller_s(run):
    @Tool.make
    async def stray() -> None:
        raise asyncio.CancelledError

    with pytest.raises(RuntimeError, match="was cancelled"):
        await run([stray], calling(("stray", {}))).result()


@pytest.mark.parametrize("settings", [{"messages": None}, {"messages": "Go", "tools": add}])
def test_what_is_no_sequence_is_refused_by_name(settings):
    with pytest.raises(RequestError, match=list(settings)[-1]):
        Request(**settings)


async def test_a_provider_s_own_tool_that_the_application_runs_is_pending(client, server):
    server.script(calling(("bash", {"command": "ls"})))
    shell = HostedTool({"type": "bash_20250124", "name": "bash"})
    result = await client.run(server.model("messages"), Request("Go", tools=[shell])).result()
    assert [call.name for call in result.pending] == ["bash"]


async def test_a_finished_run_is_freed_without_the_cycle_collector(client, server):
    server.script(calling(("add", {"a": 1, "b": 2})), "Three.")
    gc.disable()
    try:
        result = await client.run(server.model(), Request("Go", tools=[add])).result()
        reply = weakref.ref(result.steps[0].response)
        del result
        await asyncio.sleep(0)
        assert reply() is None
    finally:
        gc.enable()
