"""Bare aiohttp and orjson: no types, no checks, no errors, and one call a reply."""

from contextlib import asynccontextmanager

import aiohttp
import orjson

from benchmarks import workloads
from benchmarks.agents import PROMPT, result_item, settings

# Each reader gives the reply's items for the history, its text, and its call if it has one.


def read_responses(events):
    items = events[-1]["response"]["output"]
    for item in items:
        del item["id"]
    if (last := items[-1])["type"] == "function_call":
        return items, "", (last["call_id"], last["name"], last["arguments"])
    return items, last["content"][0]["text"], None


def read_chat(events):
    deltas = [event["choices"][0]["delta"] for event in events if event["choices"]]
    text = "".join([delta.get("content") or "" for delta in deltas])
    if not (pieces := [delta["tool_calls"][0] for delta in deltas if delta.get("tool_calls")]):
        return [], text, None
    call = {key: pieces[0][key] for key in ("id", "type", "function")}
    call["function"]["arguments"] = "".join([piece["function"]["arguments"] for piece in pieces])
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    return [{"role": "assistant", "tool_calls": [call]}], text, (call["id"], name, arguments)


def read_messages(events):
    deltas = [event["delta"] for event in events if event["type"] == "content_block_delta"]
    block = next(event["content_block"] for event in events if "content_block" in event)
    if block["type"] == "text":
        return [], "".join([delta["text"] for delta in deltas]), None
    arguments = "".join([delta["partial_json"] for delta in deltas])
    block["input"] = orjson.loads(arguments)
    return [{"role": "assistant", "content": [block]}], "", (block["id"], block["name"], arguments)


APIS = {
    "responses": ("/responses", "input", read_responses),
    "chat": ("/chat/completions", "messages", read_chat),
    "messages": ("/messages", "messages", read_messages),
}


@asynccontextmanager
async def connect(url, protocol, tools):
    (path, key, read), fixed = APIS[protocol], settings(protocol, tools)
    # The last event of Responses has the whole reply, so the others need not be parsed.
    needed = b'data: {"type":"response.completed"' if protocol == "responses" else b"data: {"

    async def run(model):
        history = [{"role": "user", "content": PROMPT}]
        while True:
            events, rest = [], b""
            body = orjson.dumps({"model": model, key: history, **fixed})
            async with session.post(url + path, data=body) as response:
                async for chunk in response.content.iter_any():
                    *lines, rest = (rest + chunk).split(b"\n")
                    data = [line[6:] for line in lines if line.startswith(needed)]
                    events += map(orjson.loads, data)
            items, text, call = read(events)
            if call is None:
                return text
            call_id, name, arguments = call
            result = await workloads.result(name, orjson.loads(arguments))
            history += [*items, result_item(protocol, call_id, result)]

    async with aiohttp.ClientSession() as session:
        yield run
