"""20,000 calls, a tenth of them faulted or cancelled, on Linux: python -m benchmarks.soak

Fails on a wrong answer, or on growth in memory, sockets or tasks.
"""

import asyncio
import gc
import os
import random
import sys
from collections import Counter
from pathlib import Path

from benchmarks.server import FAULTS, serving
from benchmarks.workloads import model_name, words
from toolwire import Backoff, Client, ToolwireError
from toolwire.providers import Anthropic, OpenAI

ROUNDS, WORKERS, CALLS_EACH = 10, 40, 50


async def one_call(client, url, rng):
    """What came of it. Answers differ in length, so that one in the wrong place would show."""
    kind = "text" if rng.random() < 0.9 else rng.choice([*FAULTS, "cancel", "leave"])
    deltas, protocol = rng.randint(8, 40), rng.choice(["responses", "chat", "messages"])
    provider = (Anthropic if protocol == "messages" else OpenAI)(api_key="dummy", base_url=url)
    name = model_name(deltas, kind="stall" if kind in ("cancel", "leave") else kind)
    expected = "".join(words(deltas))
    try:
        async with asyncio.timeout(rng.random() / 20 if kind == "cancel" else None):
            async with client.stream(provider.model(name, protocol), "Hi") as stream:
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


def footprint():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
    return megabytes, len(os.listdir("/proc/self/fd")), len(asyncio.all_tasks())


async def main(url):
    outcomes, footprints = Counter(), []

    async def worker(seed):
        rng = random.Random(seed)
        for _ in range(CALLS_EACH):
            outcomes.update([await one_call(client, url, rng)])

    _, idle_files, idle_tasks = footprint()
    async with Client(idle_timeout=1, backoff=Backoff(first=0.001)) as client:
        for number in range(ROUNDS):
            await asyncio.gather(*(worker(number * WORKERS + n) for n in range(WORKERS)))
            footprints.append(footprint())
            print(
                "{:>6} calls: {:.1f} MB, {} files, {} tasks".format(
                    outcomes.total(), *footprints[-1]
                )
            )
    await asyncio.sleep(0.1)
    print(dict(outcomes))
    failures = {
        "wrong answers": outcomes["WRONG"],
        "memory grew": footprints[-1][0] > footprints[2][0] + 1,
        "sockets grew": max(files for _, files, _ in footprints) > idle_files + WORKERS,
        "tasks grew": max(tasks for *_, tasks in footprints) > idle_tasks,
        "sockets are left": footprint()[1] > idle_files,
    }
    return ", ".join(name for name, failed in failures.items() if failed) or None


if __name__ == "__main__":
    with serving() as url:
        sys.exit(asyncio.run(main(url)))
