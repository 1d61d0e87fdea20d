from contextlib import asynccontextmanager

import orjson

from toolwire import Client, Message, Request, TextDelta, Tool, ToolCall
from toolwire.providers import OpenAI


def conversation(turns):
    messages = []
    for question, call_id, name, arguments, result, answer in turns:
        call = ToolCall(call_id, name, orjson.loads(arguments), arguments)
        messages += [Message.user(question), Message.assistant(call)]
        messages += [Message.tool(call, result), Message.assistant(answer)]
    return [*messages, "Go on."]


@asynccontextmanager
async def connect(url, protocol, turns, tools):
    provider = OpenAI(api_key="dummy", base_url=url)
    tools = [
        Tool.from_schema(t["name"], t["parameters"], description=t["description"]) for t in tools
    ]

    async def ask(model):
        request = Request(conversation(turns), tools=tools)
        async with client.stream(provider.model(model, protocol), request) as stream:
            return "".join([event.text async for event in stream if isinstance(event, TextDelta)])

    async with Client() as client:
        yield ask
