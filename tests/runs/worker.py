"""A worker in a process of its own: worker.py TEMPORAL QUEUE MODEL_URL FOLDER

Each tool logs that it began, in FOLDER/effects. One that `hangs` does so on its first try.
"""

import asyncio
import os
import sys
from datetime import timedelta
from pathlib import Path

from attrs import evolve
from temporalio.client import Client
from temporalio.worker import Worker

import toolwire
from tests.runs.support import open_store
from toolwire import DEFER, Request, Tool, providers
from toolwire.temporal import Agent, AgentPlugin


async def main(address, queue, url, folder):
    effects = Path(folder, "effects")

    def log(name):
        is_first = not effects.exists() or f"{name} " not in effects.read_text()
        with effects.open("a") as file:
            print(name, os.getpid(), file=file)
        return is_first

    async def act(name: str, hangs: bool = False) -> str:
        if log(name) and hangs:
            await asyncio.Event().wait()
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
    agent = Agent(model, Request([], tools=tools), approve=approve, policy=sign)
    # The first call imports a lot. On a busy machine that could take longer than a heartbeat.
    toolwire.Client().prepare(model, Request("Hi.", tools=tools))
    await toolwire.dispatch(tools, toolwire.ToolCall("id", "act", "{}"))
    plugin = AgentPlugin({"agent": agent}, store=open_store(Path(folder, "store")))
    temporal = await Client.connect(address, plugins=[plugin])
    soon = timedelta(seconds=1)
    async with Worker(temporal, task_queue=queue, sticky_queue_schedule_to_start_timeout=soon):
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
