"""Shows that time and memory grow linearly, at ten times the size: python -m benchmarks.scaling"""

import asyncio
import gc
import sys
import time
import timeit
import tracemalloc

from benchmarks import schemas, workloads
from benchmarks.clients.toolwire import connect
from benchmarks.server import serving
from toolwire import Client
from toolwire.providers import OpenAI

SIZES = {"deltas": 10_000, "arguments": 400_000, "messages": 1000, "tools": 250, "streams": 100}
LINEAR = 16  # Growth past this, for ten times the size, fails the benchmark.
# The smaller schemas fit in the CPU's cache and the larger do not. Quadratic growth would be 100.
LINEAR_PAST_THE_CACHE = 35


async def measure(url, dimension, size):
    """CPU seconds, the least of three, and peak bytes allocated."""
    sizes = {"deltas": 20, "messages": 0, "tools": 0, "streams": 1, dimension: size}
    history, tools = workloads.history(sizes["messages"]), workloads.tools(sizes["tools"])
    expected = "".join(workloads.words(size if dimension == "arguments" else sizes["deltas"]))
    async with connect(url, "responses", history, tools) as ask, Client() as client:

        async def once():
            if dimension == "arguments":
                name = workloads.model_name(size, kind="call")
                model = OpenAI(api_key="dummy", base_url=url).responses(name)
                [call] = (await client.stream(model, "Hi", partial=True).response()).tool_calls
                return call.arguments["text"]
            return await ask(workloads.model_name(sizes["deltas"]))

        async def timed():
            gc.collect()
            before = time.process_time()
            answers = await asyncio.gather(*(once() for _ in range(sizes["streams"])))
            assert set(answers) == {expected}, "wrong answer"
            return time.process_time() - before

        seconds = min([await timed() for _ in range(3)])
        tracemalloc.start()
        await timed()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return seconds, peak


def cpu_seconds(work):
    """The least of three runs. The collector is off, as its pauses grow with the whole heap."""
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def schema_growth():
    """Print how validation and conversion grow, and return the worst growth."""
    print("\n| Ten times the size | From | CPU ms | Growth |\n" + "|---" * 4 + "|")
    worst = 0
    for name, (size, work) in schemas.CASES.items():
        t1, t2 = [cpu_seconds(work(n)) for n in (size, 10 * size)]
        worst = max(worst, t2 / t1)
        print(f"| {name} | {size:,} | {t1 * 1e3:.2f} → {t2 * 1e3:.1f} | {t2 / t1:.1f}x |")
    return worst


async def main(url):
    print("| Ten times the | From | CPU ms | Growth | Peak MB | Growth |\n" + "|---" * 6 + "|")
    worst = 0
    for dimension, size in SIZES.items():
        (t1, m1), (t2, m2) = [await measure(url, dimension, n) for n in (size, 10 * size)]
        worst = max(worst, t2 / t1, m2 / m1)
        print(
            f"| {dimension} | {size:,} | {t1 * 1e3:.1f} → {t2 * 1e3:.0f} | {t2 / t1:.1f}x "
            f"| {m1 / 1e6:.1f} → {m2 / 1e6:.1f} | {m2 / m1:.1f}x |"
        )
    return schema_growth() > LINEAR_PAST_THE_CACHE or worst > LINEAR


if __name__ == "__main__":
    with serving(recorded=True) as url:
        sys.exit(asyncio.run(main(url)))
