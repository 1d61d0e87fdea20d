"""Runs one workload on one client, checks its answers, and prints the CPU seconds per unit."""

import asyncio
import sys
import time
from importlib import import_module

from benchmarks import workloads
from benchmarks.timing import least

# Name: concurrent streams, deltas in each, gap in ms, messages, tools.
WORKLOADS = {
    "burst": (1, 10_000, 0, 0, 0),
    "paced": (100, 100, 30, 0, 0),
    "request": (1, 1, 0, 200, 50),
    "turn": (1, 1, 0, 200, 50),
    "start": (1, 5, 0, 0, 0),
}


async def main(client, workload, protocol, url, seconds):
    streams, deltas, gap_ms, messages, tools = WORKLOADS[workload]
    connect = import_module(f"benchmarks.clients.{client}").connect
    history = workloads.history(messages, kept=workload == "turn")
    async with connect(url, protocol, history, workloads.tools(tools)) as ask:

        async def measure(deltas, gap_ms):
            before = time.process_time()
            model = workloads.model_name(deltas, gap_ms)
            answers = await asyncio.gather(*(ask(model) for _ in range(streams)))
            spent = time.process_time() - before
            assert set(answers) == {"".join(workloads.words(deltas))}, "wrong answer"
            return spent / (streams * deltas)

        await measure(5, 0)  # The first answer, which for the other workloads is a warm-up.
        if workload == "start":
            with open("/proc/self/status") as status:  # noqa: ASYNC230
                [peak] = [line.split()[1] for line in status if line.startswith("VmHWM")]
            print(time.process_time(), int(peak) / 1024)
        else:
            print(await least(lambda: measure(deltas, gap_ms), float(seconds)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
