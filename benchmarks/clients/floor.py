"""Bare aiohttp and orjson: no types, no checks, no errors."""

from contextlib import asynccontextmanager

import aiohttp
import orjson

from benchmarks.clients import openai_arguments


@asynccontextmanager
async def connect(url, protocol, history, tools):
    url += "/responses" if protocol == "responses" else "/chat/completions"

    async def ask(model):
        text, rest, arguments = [], b"", openai_arguments(protocol, history, tools)
        async with session.post(url, data=orjson.dumps({"model": model, **arguments})) as response:
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: {"):
                        event = orjson.loads(line[6:])
                        if event.get("type") == "response.output_text.delta":
                            text.append(event["delta"])
                        elif event.get("choices"):
                            text.append(event["choices"][0]["delta"].get("content") or "")
        return "".join(text)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield ask
