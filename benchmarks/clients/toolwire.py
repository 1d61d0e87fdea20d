from contextlib import asynccontextmanager
from functools import cache

import orjson

from benchmarks.clients import QUESTION
from toolwire import Client, Message, Request, TextDelta, Tool, ToolCall
from toolwire.providers import Anthropic, OpenAI


def conversation(turns):
    messages = []
    for question, call_id, name, arguments, result, answer in turns:
        call = ToolCall(call_id, name, orjson.loads(arguments), arguments)
        messages += [Message.user(question), Message.assistant(call)]
        messages += [Message.tool(call, result), Message.assistant(answer)]
    return messages


@asynccontextmanager
async def connect(url, protocol, history, tools):
    provider = (Anthropic if protocol == "messages" else OpenAI)(api_key="dummy", base_url=url)
    model_named = cache(provider.model)
    tools = [
        Tool.from_schema(t["name"], t["parameters"], description=t["description"]) for t in tools
    ]

    async def ask(model):
        request = Request([*history(conversation), QUESTION], tools=tools)
        async with client.stream(model_named(model, protocol), request) as stream:
            return "".join([event.text async for event in stream if isinstance(event, TextDelta)])

    async with Client() as client:
        yield ask
