"""A hand-written loop on the vendor's own SDK, over aiohttp."""

import json
from contextlib import asynccontextmanager

import anthropic
import openai

from benchmarks import workloads
from benchmarks.agents import PROMPT, result_item, settings

# Each gives the reply's items for the history, its text, and its call if it has one.


async def ask_responses(client, history, **fixed):
    [*_, last] = [event async for event in await client.responses.create(input=history, **fixed)]
    output = last.response.output
    items = [item.model_dump(exclude={"id"}, exclude_unset=True) for item in output]
    calls = ((i.call_id, i.name, i.arguments) for i in output if i.type == "function_call")
    return items, last.response.output_text, next(calls, None)


async def ask_chat(client, history, **fixed):
    stream = await client.chat.completions.create(messages=history, **fixed)
    deltas = [chunk.choices[0].delta async for chunk in stream if chunk.choices]
    if not (pieces := [delta.tool_calls[0] for delta in deltas if delta.tool_calls]):
        return [], "".join([delta.content or "" for delta in deltas]), None
    call_id, name = pieces[0].id, pieces[0].function.name
    arguments = "".join([piece.function.arguments for piece in pieces])
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [call]}], "", (call_id, name, arguments)


async def ask_messages(client, history, **fixed):
    events = [event async for event in await client.messages.create(messages=history, **fixed)]
    deltas = [event.delta for event in events if event.type == "content_block_delta"]
    block = next(event.content_block for event in events if event.type == "content_block_start")
    if block.type == "text":
        return [], "".join([delta.text for delta in deltas]), None
    arguments = "".join([delta.partial_json for delta in deltas])
    use = {"type": "tool_use", "id": block.id, "name": block.name, "input": json.loads(arguments)}
    return [{"role": "assistant", "content": [use]}], "", (block.id, block.name, arguments)


@asynccontextmanager
async def connect(url, protocol, tools):
    ask = {"responses": ask_responses, "chat": ask_chat, "messages": ask_messages}[protocol]
    fixed = settings(protocol, tools)
    if protocol == "messages":
        http, url = anthropic.DefaultAioHttpClient(), url.removesuffix("/v1")
        client = anthropic.AsyncAnthropic(api_key="dummy", base_url=url, http_client=http)
    else:
        http = openai.DefaultAioHttpClient()
        client = openai.AsyncOpenAI(api_key="dummy", base_url=url, http_client=http)

    async def run(model):
        history = [{"role": "user", "content": PROMPT}]
        while True:
            items, text, call = await ask(client, history, model=model, **fixed)
            if call is None:
                return text
            call_id, name, arguments = call
            result = await workloads.result(name, json.loads(arguments))
            history += [*items, result_item(protocol, call_id, result)]

    async with client:
        yield run
