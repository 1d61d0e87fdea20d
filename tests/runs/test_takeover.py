"""Two worker processes, of which the one that has the run is killed or frozen."""

import asyncio
import signal
import sys
from asyncio.subprocess import PIPE

import pytest

from tests.runs.support import outputs
from tests.support.reference import REPO
from toolwire import ResponseDone, RunCancelledError, StepRestarted, TextDelta, ToolResultReady
from toolwire.temporal import Runs
from toolwire.testing import Call, Reply, Stall

pytestmark = pytest.mark.durable


@pytest.fixture
async def workers(address, name, server, tmp_path):
    """The two processes, by pid."""
    command = [sys.executable, "-m", "tests.runs.worker", address, name, server.url, tmp_path]
    processes = [
        await asyncio.create_subprocess_exec(*command, cwd=REPO, stdin=PIPE, stdout=PIPE)
        for _ in range(2)
    ]
    try:
        for process in processes:
            assert await process.stdout.readline() == b"ready\n"
        yield {str(process.pid): process for process in processes}
    finally:
        for process in processes:
            if process.returncode is None:
                process.kill()
            await process.communicate()


@pytest.fixture
def begin(workers, temporal, name, store):
    runs = Runs(temporal, task_queue=name, store=store, heartbeat_timeout=8)
    return lambda: runs.start("agent", "Go.", id=name)


@pytest.fixture
def effects(tmp_path):
    """Gives the name and the worker of each tool run so far."""
    (file := tmp_path / "effects").touch()
    return lambda: [tuple(line.split()) for line in file.read_text().splitlines()]


def act(name, tool="act", **more):
    return Call(tool, {"name": name, **more})


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def test_killed_during_a_model_call(begin, workers, server, effects):
    stalling = Reply("Half an answer", fault=Stall(after_events=5))
    server.script(Reply(calls=[act("a")]), stalling, "Whole.")
    run, seen = await begin(), []
    async for event in run.events():
        seen.append(event)
        if event == TextDelta("Half"):
            workers[server.requests[1].headers["x-worker"]].kill()
    assert [type(event) for event in seen[-4:]] == [
        *(TextDelta, StepRestarted, TextDelta, ResponseDone)
    ]
    _, killed, survivor = (request.headers["x-worker"] for request in server.requests)
    assert (killed != survivor, len(effects())) == (True, 1)
    assert ((await run.result()).text, outputs(server.requests[2])) == ("Whole.", ["Did a."])


async def test_killed_during_tools(begin, workers, server, effects):
    calls = [act("done"), act("risky", hangs=True), act("safe", "repeatable", hangs=True)]
    server.script(Reply(calls=calls), "Done.")
    run, results = await begin(), []
    async for event in run.events():
        if isinstance(event, ToolResultReady):
            results.append(event.call.arguments["name"])
            if results == ["done"]:
                await until(lambda: len(effects()) == 3)
                workers[killed := effects()[0][1]].kill()
    [survivor] = workers.keys() - {killed}
    on_killed = [("done", killed), ("risky", killed), ("safe", killed)]
    assert (sorted(effects()[:3]), effects()[3:]) == (on_killed, [("safe", survivor)])
    done, risky, safe = outputs(server.requests[1])
    assert (done, "outcome is unknown" in risky, safe) == ("Did done.", True, "Did safe.")
    assert (results, len(server.requests)) == (["done", "risky", "safe"], 2)
    assert (await run.result()).text == "Done."


async def test_killed_while_waiting_for_approval(begin, workers, server, effects, tmp_path):
    server.script(Reply(calls=[act("a")]), Reply(calls=[act("b", "guarded")]), "Done.")
    run = await begin()
    [call] = await run.pending()
    workers[killed := (tmp_path / "asked").read_text()].kill()
    await workers[killed].wait()
    await run.approve(call)
    assert ((await run.result()).text, len(server.requests)) == ("Done.", 3)
    [survivor] = workers.keys() - {killed}
    assert effects()[1:] == [("b", survivor)]


async def test_a_worker_that_was_given_up_for_dead_wakes_up(begin, workers, server, effects):
    frozen = []

    def freeze(request):
        frozen.append(workers[request.headers["x-worker"]])
        frozen[0].send_signal(signal.SIGSTOP)
        return Reply(calls=[act("stale")])

    async def thaw(request):
        frozen[0].send_signal(signal.SIGCONT)
        await asyncio.sleep(1)
        return Reply(calls=[act("fresh")])

    server.script(freeze, thaw, "Done.")
    result = await (await begin()).result()
    assert ([name for name, _ in effects()], len(result.steps)) == (["fresh"], 2)


async def test_cancelled_while_its_worker_is_dead(begin, workers, server, effects):
    # On a busy machine, the other worker may take over before it hears of the cancellation.
    server.script(Reply(calls=[act("a", hangs=True)]), Reply("Late.", fault=Stall()))
    run = await begin()
    await until(effects)
    (killed := workers[effects()[0][1]]).kill()
    await killed.wait()
    await asyncio.sleep(1)  # For Temporal to drop its polls.
    await run.cancel()
    with pytest.raises(RunCancelledError):
        await run.result()
    assert len(effects()) == 1
