"""Durable runs over two worker processes and a real Temporal server: python -m benchmarks.durable

A scripted model asks for one tool call a step, and in the end answers with a digest of the results
that it was sent. Results are random text, so that compression does not flatter the store. Fails on
a wrong answer, a repeated call, a history over 5 MB, or a store over twice the conversation's size.
"""

import argparse
import asyncio
import base64
import gzip
import hashlib
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from temporalio.client import Client
from temporalio.worker import Worker

import toolwire
from scripts.durable import temporal_server
from tests.runs.support import histories
from toolwire import Request, Tool, providers
from toolwire.temporal import Agent, AgentPlugin, Runs, current_run
from toolwire.testing import Call, Reply, ScriptedServer

QUEUE = "benchmark"
MAX_HISTORY_BYTES = 5_000_000
MAX_STORE_RATIO = 2


class Case(NamedTuple):
    runs: int
    results: int
    size: int


CASES = {
    "long": Case(runs=1, results=500, size=20_000),
    "large": Case(runs=1, results=1, size=10_000_000),
    "many": Case(runs=200, results=5, size=20_000),
    "small": Case(runs=1, results=100, size=100),
}


def page(run, number, size):
    return base64.b64encode(random.Random(f"{run} {number}").randbytes(size * 3 // 4)).decode()


def digest(pages):
    return hashlib.sha256("".join(pages).encode()).hexdigest()


async def work(address, url, folder):
    """Be a worker, until standard input closes. Then print the CPU time that the work took."""

    @Tool.make
    async def read(number: int, size: int) -> str:
        with Path(folder, "effects").open("a") as effects:  # noqa: ASYNC230
            print(current_run().id, number, file=effects)
        return page(current_run().id, number, size)

    model = providers.OpenAI(api_key="dummy-key", base_url=url).chat("scripted")
    agent = Agent(model, Request([], tools=[read]), max_steps=1000)
    plugin = AgentPlugin({"reader": agent}, store=Path(folder, "store"))
    async with Worker(await Client.connect(address, plugins=[plugin]), task_queue=QUEUE):
        print("ready", flush=True)
        began = time.process_time()
        await asyncio.to_thread(sys.stdin.read)
        print(time.process_time() - began)


def start_workers(stack, *arguments):
    command = [sys.executable, "-m", "benchmarks.durable", "--worker", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(2)]
    if any(worker.stdout.readline() != b"ready\n" for worker in workers):
        sys.exit("A worker did not start.")
    return workers


async def measure(address, name, folder):
    """Run one case. Returns its figures, and whether each requirement is met."""
    case, model_calls = CASES[name], Counter()

    def answer(request):
        server.requests.clear()
        messages = request.json["messages"]
        pages = [message["content"] for message in messages if message["role"] == "tool"]
        model_calls[messages[0]["content"], len(pages)] += 1
        if len(pages) == case.results:
            return digest(pages)
        return Reply(calls=[Call("read", {"number": len(pages), "size": case.size})])

    async def one_run(id):
        return await (await runs.start("reader", id, id=id)).result()

    temporal = await Client.connect(address)
    runs = Runs(temporal, task_queue=QUEUE, store=Path(folder, "store"))
    ids = [f"{name}-{number}" for number in range(case.runs)]
    async with ScriptedServer(default=answer, validate=False) as server:
        with ExitStack() as stack:
            workers = start_workers(stack, address, server.url, folder)
            began = time.perf_counter()
            results = await asyncio.gather(*map(one_run, ids))
            seconds = time.perf_counter() - began
            cpu_seconds = sum(float(worker.communicate()[0]) for worker in workers)

    executions = [history for id in ids for history in await histories(temporal, id)]
    history = max(sum(event.ByteSize() for event in one.events) for one in executions)
    conversations = sum(len(toolwire.dumps(result.messages)) for result in results)
    stored, unpacked, on_disk = store_sizes(Path(folder, "store"))
    effects = Path(folder, "effects").read_text().splitlines()  # noqa: ASYNC240
    expected = [digest(page(id, n, case.size) for n in range(case.results)) for id in ids]
    steps = sum(len(result.steps) for result in results)
    figures = {
        **case._asdict(),
        "steps a second": round(steps / seconds, 1),
        "workers' CPU ms a step": round(1000 * cpu_seconds / steps),
        "executions": len(executions),
        "workers used": len(workers_in(executions)),
        "largest history": history,
        "conversations": conversations,
        "stored": stored,
        "stored, unpacked": unpacked,
        "stored, in disk blocks": on_disk,
    }
    met = {
        "right answers": [result.text for result in results] == expected,
        "each tool call once": len(effects) == len(set(effects)) == case.runs * case.results,
        "each model call once": set(model_calls.values()) == {1},
        "small history": history < MAX_HISTORY_BYTES,
        # With tiny results, the records' own fields are most of the store.
        "small store": unpacked < MAX_STORE_RATIO * conversations or name == "small",
    }
    return figures, met


def store_sizes(folder):
    files = list(folder.rglob("*.gz"))
    return (
        sum(file.stat().st_size for file in files),
        sum(len(gzip.decompress(file.read_bytes())) for file in files),
        sum(file.stat().st_blocks * 512 for file in files),
    )


def workers_in(executions):
    events = (event for history in executions for event in history.events)
    return {event.activity_task_started_event_attributes.identity for event in events} - {""}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="by default, all")
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return asyncio.run(work(*args.worker))
    failures = []
    with temporal_server() as address:
        for name in args.case or CASES:
            with tempfile.TemporaryDirectory() as folder:
                figures, met = asyncio.run(measure(address, name, folder))
            print(name, json.dumps(figures, indent=2), flush=True)
            failures += [f"{name}: {what}" for what, is_met in met.items() if not is_met]
    return f"Not met: {'; '.join(failures)}" if failures else None


if __name__ == "__main__":
    sys.exit(main())
