import asyncio
import threading
import time

import pytest

from toolwire import (
    DEFER,
    Request,
    RequestError,
    Tool,
    ToolCall,
    ToolContext,
    ToolProgress,
    ToolResult,
    dispatch,
)
from toolwire.testing import Call, Reply


@pytest.fixture
def paid():
    return []


@pytest.fixture
def paying(client, server, paid):
    def pay(amount: int) -> str:
        paid.append(amount)
        return f"paid {amount}"

    def paying(*amounts, **settings):
        server.script(Reply(calls=[Call("pay", {"amount": amount}) for amount in amounts]), "ok")
        return client.run(server.model(), Request("Go.", tools=[Tool.make(pay)]), **settings)

    return paying


@pytest.mark.parametrize(
    ("approve", "amounts", "told", "is_error"),
    [
        (lambda call: True, [9], "paid 9", False),
        (lambda call: False, [], "declined", True),
        (lambda call: None, [], "declined", True),
        (lambda call: "", [], "declined", True),
        (lambda call: "Over the limit.", [], "Over the limit.", True),
        (lambda call: call.with_arguments({"amount": 5}), [5], "paid 5", False),
        (lambda call: call.with_arguments({"amount": "all"}), [], "Invalid arguments", True),
        (lambda call: ToolResult("any", "any", "Paid last week."), [], "Paid last week.", False),
    ],
)
async def test_what_approve_may_answer(paying, paid, approve, amounts, told, is_error):
    step = (await paying(9, approve=approve).result()).steps[0]
    [answer] = step.results
    assert (paid, answer.is_error, told in answer.text) == (amounts, is_error, True)
    assert answer.call_id == step.response.tool_calls[0].id


@pytest.mark.parametrize("answer", [1, {"approved": False}, ["no"], ToolCall("c", "other", {})])
async def test_any_other_answer_runs_nothing(paying, paid, answer):
    run = paying(9, 10, approve=lambda call: answer)
    with pytest.raises(RequestError, match="nothing was run"):
        await run.result()
    assert (paid, len(run.progress.pending)) == ([], 2)


async def test_approve_is_asked_only_about_valid_arguments(paying):
    asked = []
    await paying("lots", 2, approve=asked.append).result()
    assert [call.arguments for call in asked] == [{"amount": 2}]


async def test_a_deferred_call_waits_while_the_others_run(paying, paid):
    result = await paying(1, 900, approve=lambda c: c.arguments["amount"] < 9 or DEFER).result()
    assert (result.stop_reason, paid) == ("pending", [1])
    assert [call.arguments for call in result.pending] == [{"amount": 900}]


def run_of(client, server, functions, calls, **settings):
    server.script(Reply(calls=[Call(name) for name in calls]), "ok")
    tools = [Tool.make(function) for function in functions]
    return client.run(server.model(), Request("Go.", tools=tools), **settings)


async def broken() -> str:
    await asyncio.sleep(0.01)
    raise KeyError("bug")


@pytest.mark.parametrize("answer", ["Try later.", ToolResult("", "", "Try later.")])
async def test_on_tool_error_answers_the_model(client, server, answer):
    run = run_of(client, server, [broken], ["broken"], on_tool_error=lambda call, error: answer)
    [told] = (await run.result()).steps[0].results
    assert (told.text, told.is_error) == ("Try later.", True)


async def test_siblings_of_a_failed_tool_keep_their_results(client, server):
    def slow() -> str:
        time.sleep(0.05)
        return "receipt"

    settings = {"max_concurrent_tools": 2, "on_tool_error": lambda call, error: None}
    run = run_of(client, server, [slow, broken], ["slow", "broken", "slow"], **settings)
    with pytest.raises(KeyError):
        await run.result()
    assert [result.text for result in run.state.results] == ["receipt"]
    assert [c.name for c in (*run.state.interrupted, *run.state.pending)] == ["broken", "slow"]


async def test_cleanup_finishes_under_repeated_cancels(client, server):
    began, log = asyncio.Event(), []

    async def transaction() -> None:
        try:
            began.set()
            await asyncio.sleep(60)
        finally:
            for step in ("rollback", "close"):
                await asyncio.sleep(0.005)
                log.append(step)

    task = asyncio.create_task(run_of(client, server, [transaction], ["transaction"]).result())
    await began.wait()
    while task.cancel():  # noqa: ASYNC110
        await asyncio.sleep(0)
    assert (task.cancelled(), log) == (True, ["rollback", "close"])


async def test_a_timed_out_thread_keeps_its_place(client, server):
    release, started = threading.Event(), []

    def stuck() -> None:
        started.append(1)
        release.wait(30)

    settings = {"max_concurrent_tools": 1, "tool_timeout": 0.05}
    try:
        result = await run_of(client, server, [stuck], ["stuck"] * 3, **settings).result()
    finally:
        release.set()
    assert len(started) == 1
    assert ["not run" in answer.text for answer in result.steps[0].results] == [False, True, True]


@pytest.mark.parametrize("progress", [True, False])
async def test_progress_reaches_those_who_ask(client, server, progress):
    def copy(context: ToolContext) -> str:
        context.report(0.5)
        return "copied"

    async def scan(context: ToolContext) -> str:
        context.report({"left": 1})
        return "scanned"

    run = run_of(client, server, [copy, scan], ["copy", "scan"], progress=progress)
    seen = {"copy": [], "scan": []}
    async for event in run:
        if isinstance(event, ToolProgress):
            seen[event.call.name].append(event.value)
        elif hasattr(event, "result"):
            seen[event.call.name].append(event.result.text)
    if progress:
        assert seen == {"copy": [0.5, "copied"], "scan": [{"left": 1}, "scanned"]}
    else:
        assert seen == {"copy": ["copied"], "scan": ["scanned"]}


async def test_no_call_starts_beside_a_timed_out_thread_if_parallel_calls_are_forbidden(
    client, server
):
    release, started = threading.Event(), []

    def stuck() -> None:
        started.append(1)
        release.wait(30)

    server.script(*[Reply(calls=[Call("stuck")])] * 2, "ok")
    request = Request("Go.", tools=[Tool.make(stuck, timeout=0.05)], parallel_tool_calls=False)
    try:
        first, second, _ = (await client.run(server.model(), request).result()).steps
    finally:
        release.set()
    assert (first.results[0].outcome, "unknown" in first.results[0].text) == ("interrupted", True)
    assert (len(started), "not run" in second.results[0].text) == (1, True)


async def test_a_tool_that_hangs_gets_a_bounded_number_of_threads():
    release = threading.Event()
    tools = [Tool.make(lambda: release.wait(30), name="hangs"), Tool.make(lambda: 1, name="works")]
    try:
        results = [
            await dispatch(tools, ToolCall("c", "hangs", {}), timeout=0.01) for _ in range(200)
        ]
        assert sum("toolwire-tool" in thread.name for thread in threading.enumerate()) < 40
        assert "was not run" in results[-1].text
        assert (await dispatch(tools, ToolCall("c", "works", {}))).text == "1"
    finally:
        release.set()
