"""One of an application's processes: python -m tests.runs.process SETTINGS_AS_JSON

For each id on its input, it starts that run and follows it to its end. With `verdict`, it also
decides every pending call, and with `dies_at` it kills itself at that write to the store.
Each tool logs that it began, in FOLDER/effects. One that `hangs` does so on its first try.
"""

import asyncio
import itertools
import json
import os
import signal
import sys
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from pathlib import Path

from attrs import evolve

import toolwire
from toolwire import DEFER, Agent, Request, RequestError, Tool, providers
from toolwire.runs import Runs
from toolwire.stores import Store


def make_agent(url, folder):
    effects = Path(folder, "effects")

    def log(name):
        is_first = f"{name} " not in effects.read_text()
        with effects.open("a") as file:
            print(name, os.getpid(), file=file)
        return is_first

    async def act(name: str, hangs: bool = False) -> str:
        await (asyncio.Event().wait() if log(name) and hangs else asyncio.sleep(0))
        return f"Did {name}."

    def approve(call):
        if call.name == "guarded":
            Path(folder, "asked").write_text(str(os.getpid()))
            return DEFER
        return True

    def sign(request, model):
        return evolve(request, extra_headers={"x-worker": str(os.getpid())})

    tools = [
        Tool.make(act),
        Tool.make(act, name="guarded"),
        Tool.make(act, name="repeatable", idempotent=True),
    ]
    model = providers.OpenAI(api_key="dummy-key", base_url=url).responses("scripted")
    return Agent(model, Request([], tools=tools), approve=approve, policy=sign)


def die_at(point):
    """Points are just before and just after each write."""
    points, create = itertools.count(), Store.create

    def reach():
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    async def dying(*arguments, **options):
        reach()
        created = await create(*arguments, **options)
        reach()
        return created

    Store.create = dying


async def open_runs(stack, agent, store, address, queue, heartbeat):
    agents, client = {"agent": agent}, await stack.enter_async_context(toolwire.Client())
    # The first call imports a lot. On a busy machine that could take longer than a heartbeat.
    client.prepare(agent.model, Request("Hi.", tools=agent.request.tools))
    await toolwire.dispatch(agent.request.tools, toolwire.ToolCall("id", "act", "{}"))
    if address is None:
        runs = Runs(client, agents, store=store, heartbeat_timeout=heartbeat)
        stack.push_async_callback(runs.aclose)  # Not entered: the database may be restarting.
        return runs
    from temporalio.client import Client
    from temporalio.worker import Worker

    from toolwire import temporal

    connection = await Client.connect(address, plugins=[temporal.AgentPlugin(agents, store=store)])
    soon = {"sticky_queue_schedule_to_start_timeout": timedelta(seconds=1)}
    await stack.enter_async_context(Worker(connection, task_queue=queue, **soon))
    return temporal.Runs(connection, task_queue=queue, store=store, heartbeat_timeout=heartbeat)


async def follow(runs, id, verdict):
    run = await runs.start("agent", "Go.", id=id)
    while verdict and (calls := await run.pending()):
        for call in calls:
            with suppress(RequestError):  # The other process was first.
                await getattr(run, verdict)(call)
    with suppress(toolwire.RunCancelledError):
        await run.result()


async def main(url, folder, verdict=None, dies_at=None, **place):
    async with AsyncExitStack() as stack, asyncio.TaskGroup() as followers:
        runs = await open_runs(stack, make_agent(url, folder), **place)
        print("ready", flush=True)
        die_at(dies_at)
        while id := (await asyncio.to_thread(sys.stdin.readline)).strip():
            followers.create_task(follow(runs, id, verdict))


if __name__ == "__main__":
    asyncio.run(main(**json.loads(sys.argv[1])))
