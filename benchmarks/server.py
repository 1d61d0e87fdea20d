"""The benchmarks' server, in a process of its own so that its CPU time is not counted."""

import asyncio
import json
import resource
import subprocess
import sys
from contextlib import contextmanager

from benchmarks.workloads import words
from toolwire import testing

FAULTS = {
    "end": testing.EarlyEnd(),
    "reset": testing.Reset(),
    "stall": testing.Stall(),
    "malformed": testing.MalformedEvent(),
    "error": testing.StreamError(),
    "html": testing.HtmlPage(),
}


@contextmanager
def serving():
    """Start the server, and give its URL. It stops when its standard input closes."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(8192, hard) if hard > 0 else 8192, hard))
    command = [sys.executable, "-m", "benchmarks.server"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().decode().strip()


async def main():
    def answer(request):
        server.requests.clear()
        server.forget()
        kind, deltas, gap_ms = request.json["model"].split("-")
        text = words(int(deltas))
        if kind == "call":
            return testing.Reply(calls=[testing.Call("save", json.dumps({"text": "".join(text)}))])
        drip = testing.Drip(delay=int(gap_ms) / 1000) if int(gap_ms) else None
        return testing.Reply(text, fault=FAULTS.get(kind, drip))

    async with testing.ScriptedServer(default=answer, validate=False) as server:
        print(server.url, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
