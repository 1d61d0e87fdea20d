"""`@modelcontextprotocol/server-everything`, on each of its transports."""

import asyncio
import os
import socket

import pytest

from tests.mcp.support import call
from toolwire import Image, SignInRequiredError, Text
from toolwire.mcp import HttpServer, StdioServer, connect

pytestmark = pytest.mark.interop

PROGRAM = "mcp-server-everything"
LINK = "https://consent.invalid/7"
ARGUMENTS = {
    "echo": {"message": "Hi"},
    "get-annotated-message": {"messageType": "success", "includeImage": True},
    "get-structured-content": {"location": "Chicago"},
    "get-sum": {"a": 1, "b": 2},
    # Without `data`, it would fetch a page from the internet.
    "gzip-file-as-resource": {"data": "data:text/plain;base64,SGk=", "outputType": "resource"},
    "trigger-long-running-operation": {"duration": 0.2, "steps": 2},
    "trigger-url-elicitation": {"url": LINK},
    "simulate-research-query": {"topic": "MCP"},
}


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
async def everything(request):
    if request.param == "stdio":
        yield StdioServer(PROGRAM, env={"API_TOKEN": "hunter2222"})
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = await asyncio.create_subprocess_exec(
        PROGRAM,
        request.param,
        env={"PATH": os.environ["PATH"], "PORT": str(port)},
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        async with asyncio.timeout(60):
            await process.stderr.readuntil(str(port).encode())
        # The SSE transport is not named, so it has to be found.
        yield HttpServer(f"http://127.0.0.1:{port}/{'sse' if request.param == 'sse' else 'mcp'}")
    finally:
        process.kill()
        await process.communicate()


async def test_tools_questions_resources_and_prompts(everything):
    asked = []

    def elicit(question):
        asked.append(question.url)
        return True if question.url else {"name": "Ann"}

    async with connect(everything, elicit=elicit) as tools:
        await tools.refresh()
        results = {
            t.name: await call(tools, t.name, 30, **ARGUMENTS.get(t.name, {})) for t in tools
        }
        with pytest.raises(SignInRequiredError) as required:
            await call(tools, "trigger-url-elicitation", 30, url=LINK, errorPath=True)
        resources = [each for each in await tools.list_resources() if not each.template]
        contents = [await tools.read_resource(each) for each in resources]
        prompts = await tools.list_prompts()
        [message] = await tools.get_prompt("args-prompt", {"city": "Oslo"})

    # That one needs the tasks extension, for which the SDK has no client.
    assert [name for name, it in results.items() if it.is_error] == ["simulate-research-query"]
    assert (len(results), len(prompts), asked) == (15, 4, [None, LINK])
    assert any(isinstance(part, Image) for part in results["get-tiny-image"].content)
    assert "Ann" in results["trigger-elicitation-request"].text
    assert "hunter2222" not in results["get-env"].text
    assert required.value.urls
    assert isinstance(contents[0][0], Text)
    assert "Oslo" in message.text
