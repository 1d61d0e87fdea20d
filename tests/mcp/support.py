import asyncio
import json
import os
from pathlib import Path

from tests.support.asgi import serving
from toolwire import ToolCall, dispatch

SERVER = str(Path(__file__).with_name("server.py"))
OPEN = {"type": "object"}


async def call(tools, /, name="echo", timeout=None, **arguments):
    return await dispatch(tools, ToolCall("c1", name, arguments), timeout=timeout)


async def seen(tools, name="echo", **arguments):
    return json.loads((await call(tools, name, **arguments)).text)


def text(value):
    return {"type": "text", "text": value}


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def sdk_server():
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("sums", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    return server


def over_http(app):
    async def guarded(scope, receive, send):
        if (
            scope["type"] == "http"
            and (b"authorization", b"Bearer hunter2222") not in scope["headers"]
        ):
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    return serving(guarded)


async def outcome_of_stop(run, when):
    """Stop a run once `when` is set, and give the outcome of its one call."""
    result = asyncio.create_task(run.result())
    await when.wait()
    await run.stop()
    [answer] = (await result).messages[-1].parts
    return answer.outcome
