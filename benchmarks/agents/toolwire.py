from contextlib import asynccontextmanager
from functools import partial

from benchmarks import workloads
from benchmarks.agents import MAX_STEPS, PROMPT
from toolwire import Client, Request, Tool, policy
from toolwire.providers import Anthropic, OpenAI


@asynccontextmanager
async def connect(url, protocol, tools):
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
            return (await run.result()).text

    async with Client(policy=policy.codex_parity) as client:
        yield run
