from contextlib import asynccontextmanager
from functools import partial

from benchmarks import workloads
from benchmarks.agents import MAX_STEPS, PROMPT
from toolwire import Client, Request, Tool, policy
from toolwire.providers import Anthropic, OpenAI


@asynccontextmanager
async def connect(url, protocol, tools):
    async def answer(model):
        return (await run(model)).text

    async with connect_for_results(url, protocol, tools) as run:
        yield answer


@asynccontextmanager
async def connect_for_results(url, protocol, tools):
    """As `connect`, but `run` returns the whole `RunResult`."""
    provider = (Anthropic if protocol == "messages" else OpenAI)(api_key="dummy", base_url=url)
    tools = [
        Tool.from_schema(
            tool["name"],
            tool["parameters"],
            description=tool["description"],
            execute=partial(workloads.result, tool["name"]),
        )
        for tool in tools
    ]

    async def run(model):
        request = Request(PROMPT, tools=tools)
        async with client.run(provider.model(model, protocol), request, max_steps=MAX_STEPS) as run:
            return await run.result()

    async with Client(policy=policy.codex_parity) as client:
        yield run
