"""Compares tool loops' CPU time over 100 steps: python -m benchmarks.long_run"""

import argparse
import asyncio
import time
from importlib import import_module

from benchmarks import timing, workloads
from benchmarks.agents import PROTOCOLS
from benchmarks.processes import figures_from
from benchmarks.server import serving

STEPS = 100
MOST_OVER_THE_FLOOR = 2.5


async def measure(client, protocol, url, seconds):
    """Print the CPU seconds of a step, in the best run. The server checks each step."""
    connect = import_module(f"benchmarks.agents.{client}").connect
    async with connect(url, protocol, workloads.real_tools()) as run:

        async def seconds_a_step(steps):
            before = time.process_time()
            answer = await run(workloads.model_name(steps, kind="agent"))
            spent = time.process_time() - before
            assert answer == workloads.final_answer(steps), f"wrong answer: {answer}"
            return spent / steps

        await seconds_a_step(3)  # A warm-up.
        print(await timing.least(lambda: seconds_a_step(STEPS), float(seconds)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", nargs="+", default=list(PROTOCOLS), choices=PROTOCOLS)
    parser.add_argument("--protocols", nargs="+", default=PROTOCOLS["floor"])
    parser.add_argument("--worker", nargs=4, help=argparse.SUPPRESS)
    args = timing.parse_arguments(parser, clients=["floor", "toolwire"])
    if args.worker:
        asyncio.run(measure(*args.worker))
        return
    source = "from MCP servers" if workloads.CORPUS.exists() else "made up, for want of the corpus"
    print(f"\n{STEPS} steps with 4 kB results and {len(workloads.real_tools())} tools, {source}.")
    print(f"\n| ms a step | {' | '.join(args.clients)} | toolwire over the floor |")
    print("|---" * (len(args.clients) + 2) + "|")
    for protocol in args.protocols:
        best = {}
        with serving(recorded=True) as url:
            for client in args.clients * args.rounds:
                if protocol in PROTOCOLS[client]:
                    [seconds] = figures_from(
                        "benchmarks.long_run", "--worker", client, protocol, url, args.seconds
                    )
                    best[client] = min(seconds * 1e3, best.get(client, float("inf")))
        cells = [f"{best[client]:.3g}" if client in best else "" for client in args.clients]
        both = {"floor", "toolwire"} <= best.keys()
        ratio = (
            f"{best['toolwire'] / best['floor']:.1f}x (target {MOST_OVER_THE_FLOOR})"
            if both
            else ""
        )
        print(f"| {protocol} | {' | '.join(cells)} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
