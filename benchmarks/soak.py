"""Many calls and runs, some faulted or cancelled, on Linux: python -m benchmarks.soak

Fails on a wrong answer, on growth in memory, sockets or tasks, or if a message, request, state or
tool outlives its call or run.
"""

import asyncio
import gc
import os
import random
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from benchmarks.server import FAULTS, serving
from benchmarks.workloads import model_name, words
from toolwire import Backoff, Client, Message, Request, RunState, Tool, ToolwireError, policy
from toolwire.providers import Anthropic, OpenAI

ROUNDS, WORKERS, CALLS_EACH, RUNS_EACH = 10, 40, 50, 5
PROTOCOLS = ("responses", "chat", "messages")


def model_at(url, protocol, name):
    provider = Anthropic if protocol == "messages" else OpenAI
    return provider(api_key="dummy", base_url=url).model(name, protocol)


async def one_call(client, url, rng):
    """What came of it. Answers differ in length, so that one in the wrong place would show."""
    kind = "text" if rng.random() < 0.9 else rng.choice([*FAULTS, "cancel", "leave"])
    deltas, protocol = rng.randint(8, 40), rng.choice(PROTOCOLS)
    name = model_name(deltas, kind="stall" if kind in ("cancel", "leave") else kind)
    expected = "".join(words(deltas))
    try:
        async with asyncio.timeout(rng.random() / 20 if kind == "cancel" else None):
            async with client.stream(model_at(url, protocol, name), "Hi") as stream:
                if kind == "leave":
                    await anext(stream)
                    return "left early"
                response = await stream.response()
    except ToolwireError as error:
        right = kind in FAULTS and expected.startswith(error.partial.text)
        return "typed error" if right else "WRONG"
    except TimeoutError:
        return "cancelled"
    return "whole" if kind == "text" and response.text == expected else "WRONG"


async def one_run(client, url, rng):
    """What came of a tool loop. One that is stopped or fails goes on from its last checkpoint."""
    kind = "text" if rng.random() < 0.6 else rng.choice(["reset", "cancel", "leave", "raise"])
    deltas, calls, protocol = rng.randint(8, 40), rng.randint(1, 5), rng.choice(PROTOCOLS)
    expected, padding, saved = "".join(words(deltas)), rng.randbytes(2000).hex(), None
    trouble = kind

    # The tool is new and the results differ each time, so that keeping either would show.
    @Tool.make(idempotent=True)
    async def save(text: str) -> str:
        if trouble == "raise":
            raise ZeroDivisionError
        await asyncio.sleep(rng.random() / 100)
        return text + padding

    def model_for(reply):
        return model_at(url, protocol, model_name(deltas, kind=reply))

    def checkpoint(state):
        nonlocal saved
        saved = state.dumps()

    def start(state=None):
        last = model_for("reset" if trouble == "reset" else "text")

        def choose_reply(step):
            return None if len(step.progress.steps) < calls else evolve(step, model=last)

        hooks = {
            "before_step": choose_reply,
            "alternatives": {"last": last},
            "checkpoint": checkpoint,
        }
        return client.run(model_for("call"), Request("Hi", tools=[save]), state=state, **hooks)

    result = None
    with suppress(TimeoutError, ToolwireError if kind == "reset" else ZeroDivisionError):
        async with asyncio.timeout(rng.random() / 2 if kind == "cancel" else None), start() as run:
            if kind == "leave":
                for _ in range(rng.randint(1, deltas)):
                    await anext(run, None)
            else:
                result = await run.result()
    if resumed := result is None:
        trouble = None
        result = await start(saved and RunState.loads(saved)).result()
    results = [each.text for step in result.steps for each in step.results]
    if result.text != expected or results != [expected + padding] * calls:
        return "WRONG"
    return f"resumed after {kind}" if resumed else "whole"


class Footprint(NamedTuple):
    megabytes: float
    files: int
    tasks: int
    values: int  # Messages, requests, states and tools that are alive, apart from constants.


def footprint():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    constants = {id(value) for module in sys.modules.values() for value in vars(module).values()}
    values = (each for each in gc.get_objects() if type(each) in (Message, Request, RunState, Tool))
    return Footprint(
        pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
        len(os.listdir("/proc/self/fd")),
        len(asyncio.all_tasks()),
        sum(id(value) not in constants for value in values),
    )


async def soak(url, work, times, **settings):
    """Have each worker do `work` so many times a round. Returns what went wrong."""
    outcomes, footprints = Counter(), []

    async def worker(seed):
        rng = random.Random(seed)
        for _ in range(times):
            outcomes.update([await work(client, url, rng)])

    idle = footprint()
    async with Client(backoff=Backoff(first=0.001), **settings) as client:
        for number in range(ROUNDS):
            await asyncio.gather(*(worker(number * WORKERS + n) for n in range(WORKERS)))
            footprints.append(footprint())
            line = "{:>6} x {}: {:.1f} MB, {} files, {} tasks, {} values"
            print(line.format(outcomes.total(), work.__name__, *footprints[-1]))
    await asyncio.sleep(0.1)
    print(dict(outcomes))
    # Resident memory goes up and down between rounds, but a leak raises its lowest point.
    megabytes = [each.megabytes for each in footprints]
    failures = {
        "wrong answers": outcomes["WRONG"],
        "memory grew": min(megabytes[-3:]) > max(megabytes[:3]) + 1,
        "sockets grew": max(each.files for each in footprints) > idle.files + WORKERS,
        "tasks grew": max(each.tasks for each in footprints) > idle.tasks,
        "values were kept": any(each.values for each in footprints),
        "sockets are left": footprint().files > idle.files,
    }
    return [f"{work.__name__}: {name}" for name, failed in failures.items() if failed]


async def main(url):
    failures = await soak(url, one_call, CALLS_EACH, idle_timeout=1)
    failures += await soak(url, one_run, RUNS_EACH, policy=policy.codex_parity)
    return "\n".join(failures) or None


if __name__ == "__main__":
    with serving() as url:
        sys.exit(asyncio.run(main(url)))
