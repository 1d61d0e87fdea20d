"""Compares servers for `useChat`, on Linux: python -m benchmarks.browsers

Each server has a process of its own under uvicorn, whose whole CPU time counts. toolwire stores
every run in SQLite. pydantic-ai's adapter stores nothing.
"""

import argparse
import asyncio
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import aiohttp
import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from benchmarks import workloads
from benchmarks.server import serving

# Label: concurrent streams, deltas in each, gap in ms.
ROWS = {
    "One stream of 10,000 deltas": (1, 10_000, 0),
    "50 streams of 200 deltas, one every 30 ms": (50, 200, 30),
}
CROWD, WAVES = (500, 10, 500), 4
LEAST_SPEED_UP = 3


@asynccontextmanager
async def toolwire(url, model):
    from toolwire import Agent, Client
    from toolwire.providers import OpenAI
    from toolwire.runs import Runs
    from toolwire.ui import chat_app

    agents = {"agent": Agent(OpenAI(api_key="dummy", base_url=url).responses(model))}
    with tempfile.TemporaryDirectory() as folder:
        store = f"sqlite:///{folder}/chats.db"
        async with Client() as client, Runs(client, agents, store=store) as runs:
            yield Mount("/chat", chat_app(runs, "agent", user=lambda request: "ann"))


@asynccontextmanager
async def pydantic_ai(url, model):
    import openai
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.ui.vercel_ai import VercelAIAdapter

    http = openai.DefaultAioHttpClient()  # The faster of its two transports.
    client = openai.AsyncOpenAI(api_key="dummy", base_url=url, http_client=http)
    agent = Agent(OpenAIResponsesModel(model, provider=OpenAIProvider(openai_client=client)))

    async def chat(request):
        return await VercelAIAdapter.dispatch_request(request, agent=agent)

    async with client:
        yield Route("/chat/", chat, methods=["POST"])


SERVERS = {"toolwire": toolwire, "pydantic_ai": pydantic_ai}


def usage(_):
    [line] = [x for x in Path("/proc/self/status").read_text().splitlines() if "VmRSS" in x]
    return JSONResponse({"seconds": time.process_time(), "mb": int(line.split()[1]) / 1024})


async def serve(name, url, model):
    """Serve until standard input closes."""
    async with SERVERS[name](url, model) as route:
        app = Starlette(routes=[route, Route("/usage", usage)])
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=600))
        with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
            task = asyncio.create_task(server.serve([listener]))
            print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
            await asyncio.to_thread(sys.stdin.read)
            server.should_exit = True
            await task


@contextmanager
def site(name, url, deltas, gap_ms):
    model = workloads.model_name(deltas, gap_ms)
    command = [sys.executable, "-m", "benchmarks.browsers", "--serve", name, url, model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().decode().strip()


async def wave(url, streams, deltas):
    """Hold new chats at once. Gives the CPU seconds a delta, and the MB with all streams open."""
    begun = asyncio.Barrier(streams + 1)

    async def chat():
        message = {"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Go."}]}
        body = {"id": uuid.uuid4().hex, "trigger": "submit-message", "messages": [message]}
        async with http.post("/chat/", json=body) as response:
            data = await response.content.readuntil(b"text-delta")
            await begun.wait()
            data += await response.content.read()
        chunks = [orjson.loads(x[6:]) for x in data.split(b"\n") if x.startswith(b"data: {")]
        text = [chunk["delta"] for chunk in chunks if chunk["type"] == "text-delta"]
        assert (text, chunks[-1]["type"]) == (workloads.words(deltas), "finish"), "wrong answer"

    async def used():
        return await (await http.get("/usage")).json()

    async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as http:
        before = await used()
        async with asyncio.TaskGroup() as group:
            for _ in range(streams):
                group.create_task(chat())
            await begun.wait()
            during = await used()
        return ((await used())["seconds"] - before["seconds"]) / (streams * deltas), during["mb"]


def compare(names, rounds):
    print(
        f"\n| µs of CPU a delta | {' | '.join(names)} | ratio |\n" + "|---" * (len(names) + 2) + "|"
    )
    for label, (streams, deltas, gap_ms) in ROWS.items():
        best = []
        with serving(recorded=not gap_ms) as url:
            for name in names:
                with site(name, url, deltas, gap_ms) as address:
                    waves = [asyncio.run(wave(address, streams, deltas)) for _ in range(rounds)]
                best.append(min(seconds for seconds, _ in waves) * 1e6)
        ratio = f"{best[1] / best[0]:.1f}x (target {LEAST_SPEED_UP})" if len(best) == 2 else ""
        print(f"| {label} | {' | '.join(f'{us:.0f}' for us in best)} | {ratio} |", flush=True)


def crowd():
    streams, deltas, gap_ms = CROWD
    with serving() as url, site("toolwire", url, deltas, gap_ms) as address:
        _, alone = asyncio.run(wave(address, 1, deltas))
        sizes = [asyncio.run(wave(address, streams, deltas))[1] for _ in range(WAVES)]
    print(f"\ntoolwire's resident MB with one stream open: {alone:.0f}.")
    print(
        f"With {streams}, in {WAVES} waves of new chats: {', '.join(f'{mb:.0f}' for mb in sizes)}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", nargs="+", default=list(SERVERS), choices=SERVERS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["cpu", "memory"])
    parser.add_argument("--serve", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        asyncio.run(serve(*args.serve))
        return
    if args.only != "memory":
        compare([name for name in SERVERS if name in args.servers], args.rounds)
    if args.only != "cpu":
        crowd()


if __name__ == "__main__":
    main()
