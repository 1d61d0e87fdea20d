"""Two real processes, which are killed or frozen, race to decide, and lose their database."""

import asyncio
import json
import os
import random
import signal
import sys
from asyncio.subprocess import PIPE
from collections import Counter
from contextlib import suppress

import pytest

from tests.runs.support import outputs, until
from tests.support.reference import REPO
from toolwire import (
    RequestError,
    ResponseDone,
    RunCancelledError,
    StepRestarted,
    TextDelta,
    ToolResultReady,
)
from toolwire.testing import Call, Reply, Stall


@pytest.fixture
def effects(tmp_path):
    """Gives the name and the process of each tool run so far."""
    (file := tmp_path / "effects").touch()
    return lambda: [tuple(line.split()) for line in file.read_text().splitlines()]


@pytest.fixture
async def spawn(site, server, tmp_path, effects):
    if not isinstance(site.location, str):
        pytest.skip("These processes take the store as text.")
    processes = []

    async def spawn(**settings):
        place = {"store": site.location, "address": site.address, "queue": site.queue}
        settings |= {"url": server.url, "folder": str(tmp_path), "heartbeat": 5, **place}
        command = [sys.executable, "-m", "tests.runs.process", json.dumps(settings)]
        variables = os.environ | {"TMPDIR": str(tmp_path)}  # For the lock files of those killed.
        process = await asyncio.create_subprocess_exec(
            *command, cwd=REPO, env=variables, stdin=PIPE, stdout=PIPE
        )
        processes.append(process)
        assert await process.stdout.readline() == b"ready\n"
        return process

    yield spawn
    for process in processes:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


@pytest.fixture
async def workers(spawn):
    """The two processes, by pid."""
    return {str(process.pid): process for process in await asyncio.gather(spawn(), spawn())}


@pytest.fixture
def begin(workers, runs, name):
    async def begin():
        for process in workers.values():
            process.stdin.write(f"{name}\n".encode())
        return await found(runs, name)

    return begin


async def found(runs, id):
    async with asyncio.timeout(50):
        while True:
            with suppress(RequestError):
                return await runs.get(id)
            await asyncio.sleep(0.02)


def act(name, tool="act", **more):
    return Call(tool, {"name": name, **more})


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


async def test_forked_processes_do_not_take_each_other_s_turns(server, tmp_path):
    server.script(Reply("one two three", fault=Stall(after_events=5)))
    arguments = (server.url, str(tmp_path), f"sqlite:///{tmp_path}/runs.db")
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "tests.runs.forking", *arguments, cwd=REPO, stdout=PIPE
    )
    assert ((await process.communicate())[0], len(server.requests)) == (b"one\n", 1)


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


@pytest.mark.parametrize("seed", range(int(os.environ.get("TOOLWIRE_CRASHES", 1))))
async def test_random_kills_racing_decisions_and_a_restart(
    seed, spawn, runs, server, effects, name, engine, request
):
    """One process approves all and the other declines all. Each dies twice, at a random write."""
    chance, ids = random.Random(seed), [f"{name}-{number}" for number in range(4)]
    tags, noted = iter(range(1000)), []

    async def answer(sent):
        if len(outputs(sent)) >= 9:
            # The processes let go of a run that has ended, so nobody would answer a later note.
            await until(lambda: len(noted) == len(ids))
            return "Done."
        tools = ("act", "guarded", "guarded")
        return Reply("Working on it.", calls=[act(f"t{next(tags)}", tool) for tool in tools])

    async def keep_alive(verdict, deaths):
        for point in (*deaths, None):
            process = await spawn(verdict=verdict, dies_at=point)
            process.stdin.write("".join(f"{id}\n" for id in ids).encode())
            assert await process.wait() == -signal.SIGKILL

    async def use(id):
        run = await found(runs, id)
        await run.add("A note.")
        noted.append(id)
        events = [event async for event in run.events()]
        return events, await run.result()

    async def restart_database():
        await until(lambda: len(effects()) >= 4)
        await asyncio.to_thread(lambda: (postgres.stop(), postgres.start()))

    server.default = answer
    async with asyncio.TaskGroup() as group:
        lives = [
            group.create_task(keep_alive(verdict, chance.sample(range(6, 60), 2)))
            for verdict in ("approve", "decline")
        ]
        if postgres := engine == "postgres" and request.getfixturevalue("postgres"):
            group.create_task(restart_database())
        outcomes = await asyncio.gather(*map(use, ids))
        for life in lives:
            life.cancel()

    done = Counter(tag for tag, _ in effects())
    assert set(done.values()) == {1}
    for events, result in outcomes:
        assert (result.text, [m.text for m in result.messages].count("A note.")) == ("Done.", 1)
        told = [event for event in events if isinstance(event, ToolResultReady)]
        results = [one for step in result.steps for one in step.results]
        assert Counter(event.result for event in told) == Counter(results) and len(results) == 9
        for event in told:
            ran = done.pop(event.call.arguments["name"], 0)
            assert ran in {"ok": [1], "declined": [0], "interrupted": [0, 1]}[event.result.outcome]
    assert not done
