import json
from contextlib import asynccontextmanager

import openai

import agents
from benchmarks import workloads
from benchmarks.agents import MAX_STEPS, PROMPT


def function_tool(name, description, parameters):
    async def invoke(_, arguments):
        return await workloads.result(name, json.loads(arguments))

    return agents.FunctionTool(name, description, parameters, invoke, strict_json_schema=False)


@asynccontextmanager
async def connect(url, protocol, tools):
    agents.set_tracing_disabled(True)
    tools = [function_tool(**tool) for tool in tools]
    responses = protocol == "responses"
    kind = agents.OpenAIResponsesModel if responses else agents.OpenAIChatCompletionsModel

    async def run(model):
        settings = agents.ModelSettings(store=False)
        agent = agents.Agent(
            "bench", model=kind(model, client), tools=tools, model_settings=settings
        )
        result = agents.Runner.run_streamed(agent, PROMPT, max_turns=MAX_STEPS)
        async for _ in result.stream_events():
            pass
        return result.final_output

    async with openai.AsyncOpenAI(api_key="dummy", base_url=url) as client:
        yield run
