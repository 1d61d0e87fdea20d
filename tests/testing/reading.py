"""Reading the server's replies without the code that they are there to test."""

import json

PATHS = ["responses", "chat/completions", "messages"]


def parse(body):
    lines = [line[6:] for line in body.splitlines() if line.startswith(b"data: ")]
    return [json.loads(line) for line in lines if line != b"[DONE]"]


async def post(http, path="responses", **body):
    async with http.post(path, json={"model": "m", **body}) as reply:
        return reply.status, await reply.json()


async def stream(http, path="responses", **body):
    async with http.post(path, json={"model": "m", "stream": True, **body}) as reply:
        return parse(await reply.read())
