"""What storing a run costs, on SQLite and PostgreSQL: python -m benchmarks.stored

A scripted model asks for one tool call a step. Results are 4 kB of random text, so that compression
does not flatter a store. CPU time is the application's, with SQLite's thread and without the
PostgreSQL server's. openai-agents does the same work with its SQLite session, if it is installed.
"""

import argparse
import asyncio
import base64
import gc
import importlib.util
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import toolwire
from toolwire import Agent, Client, Request, TextDelta, Tool, providers
from toolwire.runs import Runs

SHORT, LONG, AT_ONCE, DELTAS = 50, 500, 200, 100


async def read(number: int) -> str:
    """Read a page."""
    return base64.b64encode(random.randbytes(3000)).decode()


async def serve():
    """Be the model, whose id says how many steps to take, until standard input closes."""

    from toolwire.testing import Call, Drip, Reply, ScriptedServer

    def answer(request):
        server.requests.clear()
        server.forget()
        if (steps := request.json["model"]) == "drip":
            return Reply([f" {n}" for n in range(DELTAS)], fault=Drip(delay=0.02))
        done = sum(message["role"] == "tool" for message in request.json["messages"])
        return "Done." if done == int(steps) - 1 else Reply(calls=[Call("read", {"number": done})])

    async with ScriptedServer(default=answer, validate=False) as server:
        print(server.url, flush=True)
        await asyncio.to_thread(sys.stdin.read)


def agents_for(url):
    provider, request = (
        providers.OpenAI(api_key="dummy", base_url=url),
        Request([], tools=[Tool.make(read)]),
    )
    names = map(str, (3, 5, SHORT, LONG, "drip"))
    return {name: Agent(provider.chat(name), request, max_steps=LONG) for name in names}


async def cpu_ms(work):
    began = time.process_time()
    await work
    return 1000 * (time.process_time() - began)


async def stored_run(runs, steps):
    result = await (await runs.start(str(steps), "Read.", id=uuid.uuid4().hex)).result()
    assert (result.text, len(result.steps)) == ("Done.", steps)
    return result


async def size_of(store):
    """On disk, with indexes and free space."""
    if store.startswith("sqlite"):
        return Path(store.removeprefix("sqlite:///")).stat().st_size  # noqa: ASYNC240
    import asyncpg

    connection = await asyncpg.connect(store)
    size = await connection.fetchval("SELECT pg_total_relation_size('toolwire_objects')")
    await connection.close()
    return size


async def step_costs(client, agents, new_store, rounds):
    figures = {}
    for steps in (SHORT, LONG):
        plain, stored = [], []
        for _ in range(rounds * (4 if steps == SHORT else 1)):
            plain.append(await cpu_ms(client.run(agents[str(steps)], "Read.").result()))
            async with Runs(client, agents, store=new_store()) as runs:
                await stored_run(runs, 3)  # A warm-up.
                stored.append(await cpu_ms(stored_run(runs, steps)))
        figures[f"CPU ms a step unstored, {steps} steps"] = min(plain) / steps
        figures[f"  added by storing (target 2), {steps} steps"] = (
            min(stored) - min(plain)
        ) / steps
    async with Runs(client, agents, store=(store := new_store())) as runs:
        conversation = len(toolwire.dumps((await stored_run(runs, LONG)).messages))
    return figures | {"Store over conversation (target 1.5)": await size_of(store) / conversation}


async def at_once(client, agents, store):
    """A stall is the CPU time of one turn of the event loop, so other programs do not count."""
    stalls, collections = [0.0], [0.0]

    def time_collection(phase, _):
        now = time.thread_time()
        collections.append(now if phase == "start" else now - collections.pop())

    async def watch():
        while True:
            before = time.thread_time()
            await asyncio.sleep(0)
            stalls.append(time.thread_time() - before)
            if stalls[-1] < 0.0002:  # The loop is idle, so leave the CPU to the servers.
                time.sleep(0.001)  # noqa: ASYNC251

    async with Runs(client, agents, store=store) as runs:
        gc.callbacks.append(time_collection)
        watching, began, started = asyncio.create_task(watch()), time.perf_counter(), []
        for _ in range(AT_ONCE):  # As a web server takes its requests, one after another.
            started.append(asyncio.create_task(stored_run(runs, 5)))
            await asyncio.sleep(0)
        await asyncio.gather(*started)
        watching.cancel()
        gc.callbacks.remove(time_collection)
    return {
        f"{AT_ONCE} runs of 5 steps at once, seconds": time.perf_counter() - began,
        "  longest stall, ms (target 50)": 1000 * max(stalls),
        "  longest pause of Python's garbage collector, ms": 1000 * max(collections),
    }


async def arrivals(run):
    """When each delta came, by the clock that all processes share."""
    return [time.time() async for event in run.events() if isinstance(event, TextDelta)]


async def follow(store):
    async with Client() as client, Runs(client, {}, store=store) as runs:
        print("ready", flush=True)
        id = (await asyncio.to_thread(sys.stdin.readline)).strip()
        print(json.dumps(await arrivals(await runs.get(id))))


async def delays(client, agents, store):
    """From when the engine has a delta until `events` yields it."""

    async def received(run):
        found = []
        async for events in run.follow(0):  # This reads the engine's memory.
            found += [time.time() for event in events if isinstance(event, TextDelta)]
        return found

    figures = {}
    async with Runs(client, agents, store=store) as runs:
        run = await runs.start("drip", "Go.", id="here")
        figures["this process (target 20)"] = await asyncio.gather(received(run), arrivals(run))
        command = [sys.executable, "-m", "benchmarks.stored", "--follow", store]
        other = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
        await other.stdout.readline()
        run = await runs.start("drip", "Go.", id="elsewhere")
        sent, (said, _) = await asyncio.gather(received(run), other.communicate(b"elsewhere\n"))
        figures["another (target 250)"] = sent, json.loads(said)
    return {
        f"A delta's delay, ms, 95th percentile: {where}": statistics.quantiles(
            [1000 * (late - early) for early, late in zip(*times, strict=True)], n=20
        )[-1]
        for where, times in figures.items()
    }


async def measure(url, new_store, rounds):
    async with Client() as client:
        agents = agents_for(url)
        return {
            **await step_costs(client, agents, new_store, rounds),
            **await at_once(client, agents, new_store()),
            **await delays(client, agents, new_store()),
        }


async def peer(url, folder, rounds):
    import agents
    import openai

    agents.set_tracing_disabled(True)

    async def run(session):
        model = agents.OpenAIChatCompletionsModel(str(SHORT), client)
        agent = agents.Agent("reader", model=model, tools=[tool])
        result = agents.Runner.run_streamed(agent, "Read.", max_turns=SHORT, session=session)
        async for _ in result.stream_events():
            pass
        assert result.final_output == "Done."
        sizes.append(len(json.dumps(result.to_input_list())))

    plain, stored, sizes, tool = [], [], [], agents.function_tool(read)
    async with openai.AsyncOpenAI(api_key="dummy", base_url=url) as client:
        for number in range(rounds + 1):
            plain.append(await cpu_ms(run(None)))
            session = agents.SQLiteSession("run", file := Path(folder, f"peer-{number}.db"))
            stored.append(await cpu_ms(run(session)))
            session.close()
    return {
        f"CPU ms a step unstored, {SHORT} steps": min(plain) / SHORT,
        f"  added by storing, {SHORT} steps": (min(stored) - min(plain)) / SHORT,
        f"Store over conversation, {SHORT} steps": await size_of(f"sqlite:///{file}") / sizes[-1],
    }


def show(title, figures):
    print(f"\n{title}", *(f"{value:8.2f}  {name}" for name, value in figures.items()), sep="\n")


def main():
    kinds = ["sqlite", "postgres", "peer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--follow", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve or args.follow:
        asyncio.run(serve() if args.serve else follow(args.follow))
        return
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        command = [sys.executable, "-m", "benchmarks.stored", "--serve"]
        server = stack.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True))
        url = server.stdout.readline().strip()
        if "sqlite" in args.only:
            files = (f"sqlite:///{folder}/{number}.db" for number in itertools.count())
            show("SQLite", asyncio.run(measure(url, files.__next__, args.rounds)))
        if "postgres" in args.only:
            from scripts.durable import postgres_server

            postgres = stack.enter_context(postgres_server())
            show("PostgreSQL", asyncio.run(measure(url, postgres.new_database, args.rounds)))
        if "peer" in args.only and importlib.util.find_spec("agents"):
            show("openai-agents, SQLite session", asyncio.run(peer(url, folder, args.rounds)))


if __name__ == "__main__":
    main()
