from contextlib import asynccontextmanager

from pydantic_ai import Agent, Tool, UsageLimits
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks import workloads
from benchmarks.agents import MAX_STEPS, PROMPT

MODELS = {"responses": OpenAIResponsesModel, "chat": OpenAIChatModel, "messages": AnthropicModel}


def function_tool(name, description, parameters):
    async def invoke(**arguments):
        return await workloads.result(name, arguments)

    tool = Tool.from_schema(invoke, name, description, parameters)
    tool.strict = False
    return tool


async def consume(_, events):
    async for _ in events:
        pass


@asynccontextmanager
async def connect(url, protocol, tools):
    if protocol == "messages":
        provider = AnthropicProvider(api_key="dummy", base_url=url.removesuffix("/v1"))
    else:
        provider = OpenAIProvider(api_key="dummy", base_url=url)
    tools = [function_tool(**tool) for tool in tools]

    async def run(model):
        agent = Agent(MODELS[protocol](model, provider=provider), tools=tools)
        limits = UsageLimits(request_limit=MAX_STEPS)
        return (await agent.run(PROMPT, usage_limits=limits, event_stream_handler=consume)).output

    yield run
