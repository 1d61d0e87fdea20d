"""The benchmarks' server, in a process of its own so that its CPU time is not counted."""

import asyncio
import json
import re
import resource
import subprocess
import sys
from contextlib import closing, contextmanager, suppress

from yarl import URL

from benchmarks import realism, workloads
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
def serving(*, recorded=False):
    """Start the server, and give its URL. It stops when its standard input closes.

    A `recorded` one writes each reply once, and after that sends its bytes all at once. Otherwise
    the server is slower than some clients, which then pay for waking up where slower ones do not.
    """
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(8192, hard) if hard > 0 else 8192, hard))
    command = [sys.executable, "-m", "benchmarks.server", *["recorded"] * recorded]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().decode().strip()


async def record(url):
    """Listen in front of `url`, and answer a request seen before with the same bytes."""
    replies = {}

    async def serve(reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                body = await reader.readexactly(int(re.search(rb"(?i)length: (\d+)", head)[1]))
                if (key := (head.split()[1], body)) not in replies:
                    far, near = await asyncio.open_connection(
                        "127.0.0.1", URL(url).port, limit=2**30
                    )
                    with closing(near):
                        near.write(head + body)
                        replies[key] = await far.readuntil(b"\r\n0\r\n\r\n")
                writer.write(replies[key])

    front = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=4096)
    return URL(url).with_port(front.sockets[0].getsockname()[1])


async def agent_step(body, steps):
    """The next reply of a long run, once the request is found to hold every result so far."""
    history = body.get("input") or body["messages"]
    results = [item["output"] for item in history if item.get("type") == "function_call_output"]
    results += [item["content"] for item in history if item.get("role") == "tool"]
    blocks = [
        b for item in history if isinstance(item.get("content"), list) for b in item["content"]
    ]
    results += [block["content"] for block in blocks if block["type"] == "tool_result"]
    assert len(body["tools"]) == len(workloads.real_tools())
    for step, result in enumerate(results):
        text = result if isinstance(result, str) else result[0]["text"]
        if text != await workloads.result(*workloads.call(step)):
            return testing.Reply(f"Result {step} was wrong.")
    if len(results) == steps - 1:
        return testing.Reply(workloads.final_answer(steps))
    reasoning = "The next item is needed." if "input" in body else ""
    return testing.Reply(reasoning=reasoning, calls=[testing.Call(*workloads.call(len(results)))])


async def main():
    realism.install()

    def answer(request):
        server.requests.clear()
        server.forget()
        assert request.json["stream"]
        kind, deltas, gap_ms = request.json["model"].split("-")
        if kind == "agent":
            return agent_step(request.json, int(deltas))
        text = workloads.words(int(deltas))
        if kind == "call":
            return testing.Reply(calls=[testing.Call("save", json.dumps({"text": "".join(text)}))])
        drip = testing.Drip(delay=int(gap_ms) / 1000) if int(gap_ms) else None
        return testing.Reply(text, fault=FAULTS.get(kind, drip))

    async with testing.ScriptedServer(default=answer, validate=False) as server:
        print(await record(server.url) if "recorded" in sys.argv else server.url, flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
