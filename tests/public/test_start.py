"""A single call loads only what it uses."""

import subprocess
import sys

PROGRAM = """
import asyncio, sys, toolwire
from aiohttp import web

async def answer(request):
    return web.json_response({"status": "completed", "output": []})

async def main():
    server = await asyncio.get_running_loop().create_server(web.Server(answer), "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    model = toolwire.providers.model("openai:gpt-5.5", api_key="k", base_url=url)
    tool = toolwire.ToolDefinition("f", None, {"type": "object"})
    async with toolwire.Client() as client:
        await client.generate(model, toolwire.Request("Hi", tools=[tool]))

asyncio.run(main())
print(*sys.modules)
assert {*toolwire.__all__} <= {*dir(toolwire)}
from toolwire import *
"""
UNUSED = ("toolwire.loop", "toolwire.profiles.claude", "toolwire.strict", "toolwire.wire.gemini")
FEATURES = (
    "embeddings",
    "importing",
    "tools.search",
    "ranking",
    "operations",
    "websocket",
    "running",
)


def test_a_single_call_imports_no_loop_and_no_other_family():
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True
    )
    loaded = done.stdout.split()
    assert "toolwire.profiles.gpt" in loaded
    assert [name for name in loaded if name.startswith(UNUSED)] == []
    ours = [name for name in loaded if name.startswith("toolwire.")]
    assert [name for name in ours if any(word in name for word in FEATURES)] == []
