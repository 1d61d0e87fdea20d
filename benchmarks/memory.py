"""Measures the memory that a conversation holds: python -m benchmarks.memory

A message keeps its encoded form, so it takes more memory once it has been sent.
"""

import asyncio
import gc
import tracemalloc

from benchmarks import workloads
from benchmarks.agents import toolwire as agent
from benchmarks.clients import toolwire as client
from benchmarks.server import serving

PROTOCOLS = ["responses", "chat", "messages"]
MESSAGES = 1000
STEPS = 100


def traced_megabytes():
    """What Python has allocated and not freed since tracing began."""
    gc.collect()
    return tracemalloc.get_traced_memory()[0] / 1e6


async def chat(url, protocol):
    """Megabytes that a chat's messages hold, before and after they are sent."""
    model = workloads.model_name(1)
    async with client.connect(url, protocol, workloads.history(4), []) as ask:
        await ask(model)  # Imports and compiles what any call needs.
    tracemalloc.start()
    messages = client.conversation(workloads.turns(MESSAGES))
    unsent = traced_megabytes()
    async with client.connect(url, protocol, lambda _: messages, []) as ask:
        assert await ask(model) == "".join(workloads.words(1)), "wrong answer"
    sent = traced_megabytes()
    tracemalloc.stop()
    return unsent, sent


async def long_run(url, protocol):
    """Megabytes that a long run's result holds, and the most that the run took."""
    async with agent.connect_for_results(url, protocol, workloads.real_tools()) as run:
        await run(workloads.model_name(3, kind="agent"))
        tracemalloc.start()
        result = await run(workloads.model_name(STEPS, kind="agent"))
        held, peak = traced_megabytes(), tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    assert result.text == workloads.final_answer(STEPS), "wrong answer"
    return held, peak


async def main(url):
    print(f"\n| MB | {MESSAGES:,} messages | Once sent | A run of {STEPS} steps | Its peak |")
    print("|---" * 5 + "|")
    for protocol in PROTOCOLS:
        figures = [*await chat(url, protocol), *await long_run(url, protocol)]
        print(f"| {protocol} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    with serving() as url:
        asyncio.run(main(url))
