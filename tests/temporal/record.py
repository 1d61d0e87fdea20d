"""Records runs for test_released.py, on a real Temporal server: python -m tests.temporal.record DIR

Give each change to the workflow or to the store's format a new directory under released/. Never
replace an old one: it stands for the runs that are in flight when that release is upgraded.
"""

import asyncio
import gzip
import json
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from temporalio.client import Client
from temporalio.worker import Worker

from scripts.durable import temporal_server
from tests.runs.support import agent_of, calling, histories, payments
from tests.temporal.workflows import Label, Triage
from toolwire import DEFER, Message, RunState, ToolwireError
from toolwire.hooks import fallback
from toolwire.temporal import AgentPlugin, Runs
from toolwire.temporal.workflow import WORKFLOW, Position
from toolwire.testing import ErrorReply, ScriptedServer

QUEUE = "agents"


def cashier(server, pay):
    """An agent whose payments of 100 and more wait for a decision."""
    return agent_of(
        server,
        pay,
        output=Label,
        approve=lambda call: DEFER if call.arguments["amount"] >= 100 else True,
        on_error=fallback(server.model("chat", "spare")),
    )


async def play(server, temporal, runs):
    """Make a run of each kind, and return the workflows' ids."""
    small, large, label = calling("pay", amount=1), calling("pay", amount=100), '{"topic": "pay"}'

    server.script(ErrorReply(503), ErrorReply(401), small, large, label)
    run = await runs.start("agent", "Pay.", id="approved", data={"user": "u1"})
    [call] = await run.pending()
    await run.add("Be brief.")
    await run.approve(call)
    await run.result()

    server.script(large)
    run = await runs.start("agent", "Pay.", id="cancelled")
    await run.pending()
    await run.cancel()
    with suppress(ToolwireError):
        await run.result()

    server.script(ErrorReply(400))
    with suppress(ToolwireError):
        await (await runs.start("agent", "Pay.", id="failed")).result()

    server.script(small, label)
    opening = json.dumps({"state": RunState("Pay.").dumps(), "data": None})
    position = Position("agent", "continued", opening=opening, max_events=12)
    await temporal.execute_workflow(WORKFLOW, position, id="continued", task_queue=QUEUE)

    server.script(label)
    await temporal.execute_workflow(Triage.run, [Message.user("Hi.")], id="outer", task_queue=QUEUE)
    return ["approved", "cancelled", "failed", "continued", "outer", "outer-label"]


async def record(address, store):
    async with ScriptedServer() as server:
        plugin = AgentPlugin({"agent": cashier(server, payments()[0])}, store=store)
        # The default identity has the machine's name.
        temporal = await Client.connect(address, plugins=[plugin], identity="recorder")
        async with Worker(temporal, task_queue=QUEUE, workflows=[Triage]):
            ids = await play(server, temporal, Runs(temporal, task_queue=QUEUE, store=store))
    return {id: await histories(temporal, id) for id in ids}


def without_paths(fields):
    return {name: value for name, value in fields.items() if name != "stackTrace"}


def write_lines(path, values):
    text = "".join(json.dumps(value) + "\n" for value in values)
    path.write_text(re.sub(r"127\.0\.0\.1:\d+", "model.example", text))  # In models' names.


def main(folder):
    folder.mkdir(parents=True)
    with temporal_server() as address, tempfile.TemporaryDirectory() as store:
        for id, executions in asyncio.run(record(address, store)).items():
            for number, history in enumerate(executions):
                events = json.loads(history.to_json(), object_hook=without_paths)["events"]
                write_lines(folder / f"{id}.{number}.history.jsonl", events)
        objects = [
            [path.relative_to(store).as_posix(), json.loads(gzip.decompress(path.read_bytes()))]
            for path in sorted(Path(store).rglob("*.gz"))
        ]
        write_lines(folder / "store.jsonl", objects)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
