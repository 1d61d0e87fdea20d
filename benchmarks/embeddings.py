"""Shows that embedding takes at most twice its vectors' memory: python -m benchmarks.embeddings

Each case runs in a new process, against a server in another, and measures how far the peak resident
memory rises during the call. That counts the allocator's waste and the replies in flight too.
"""

import asyncio
import base64
import json
import random
import resource
import subprocess
import sys
import time
from array import array
from functools import cache

from aiohttp import web

from toolwire import Client, providers

TEXTS = 100_000
# The provider, the length of its vectors, and how its server writes them.
CASES = [
    ("OpenAI", 1536, "base64"),
    ("OpenAI", 384, "base64"),
    ("OpenAI", 384, "numbers"),  # The worst case: the largest batches, and base64 is ignored.
    ("OpenAICompatible", 384, "numbers"),
]
MOST = 2
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@cache
def reply(count, dimensions, encoding):
    generator = random.Random(1)
    vector = array("f", (generator.gauss(0, 0.05) for _ in range(dimensions)))
    written = base64.b64encode(vector).decode() if encoding == "base64" else vector.tolist()
    return json.dumps({"data": [{"index": i, "embedding": written} for i in range(count)]}).encode()


async def serve():
    async def answer(request):
        body = await request.json()
        dimensions, encoding = body["model"].split("-")
        return web.Response(body=reply(len(body["input"]), int(dimensions), encoding))

    app = web.Application()
    app.router.add_post("/embeddings", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT


async def measure(url, provider, name):
    model = getattr(providers, provider)(base_url=url, api_key="dummy").embedding(name)
    texts = [f"Text number {number}." for number in range(TEXTS)]
    async with Client() as client:
        await client.embed(model, texts[:1])  # Imports what the call needs.
        before, started = peak(), time.process_time()
        vectors = (await client.embed(model, texts)).vectors
    assert len(vectors) == TEXTS and vectors[0] == vectors[-1], "wrong answer"
    print(json.dumps([peak() - before, vectors.buffer.nbytes, time.process_time() - started]))


def main():
    command, worst = [sys.executable, "-m", "benchmarks.embeddings"], 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "serve"], text=True, **pipes) as server:
        url = server.stdout.readline().strip()
        for provider, dimensions, encoding in CASES:
            case = [*command, url, provider, f"{dimensions}-{encoding}"]
            rise, size, seconds = json.loads(subprocess.check_output(case))
            worst = max(worst, rise / size)
            print(
                f"{provider}, {dimensions} dimensions as {encoding}: {rise / 1e6:.0f} MB for "
                f"{size / 1e6:.0f} MB of vectors ({rise / size:.2f} times), {seconds:.1f} s of CPU"
            )
    return int(worst > MOST)


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            sys.exit(main())
        case ["serve"]:
            asyncio.run(serve())
        case arguments:
            asyncio.run(measure(*arguments))
