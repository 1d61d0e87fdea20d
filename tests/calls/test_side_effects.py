"""A request is not sent again once a hosted tool that may write has begun."""

import asyncio
import json

import pytest

from toolwire import (
    Agent,
    Client,
    HostedTool,
    Request,
    RunState,
    ToolwireError,
    TransportError,
    hooks,
)
from toolwire.testing import Call, CloseConnection, RawReply, Reply, ScriptedServer, Stall
from toolwire.testing.apis.framing import aws_event, sse

SHOP = HostedTool({"type": "mcp", "server_label": "shop"})


def item(kind):
    return sse({"type": "response.output_item.added", "output_index": 0, "item": {"type": kind}})


def block(kind, name):
    start = {"type": kind, "id": "s", "name": name}
    return sse({"type": "content_block_start", "index": 0, "content_block": start})


def data(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


def server_tool(name):
    use = {"toolUseId": "s", "name": name, "type": "server_tool_use"}
    return aws_event("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": use}})


def executed(kind):
    return data({"choices": [{"delta": {"executed_tools": [{"index": 0, "type": kind}]}}]})


CODE = data({"candidates": [{"content": {"parts": [{"executableCode": {"code": "1"}}]}}]})


@pytest.mark.parametrize(
    ("protocol", "start"),
    [
        ("responses", item("mcp_call")),
        ("responses", item("a_tool_of_tomorrow_call")),
        ("messages", block("mcp_tool_use", "refund")),
        ("messages", block("server_tool_use", "bash_code_execution")),
        ("gemini", CODE),
        ("converse", server_tool("nova_code_interpreter")),
        ("chat", executed("python")),
    ],
)
@pytest.mark.parametrize("how", ["generate", "stream", "run"])
async def test_a_call_that_began_is_not_repeated(client, server, protocol, start, how):
    server.script(RawReply(start), "ok")
    model = server.model(protocol)
    async with ScriptedServer("ok") as other:
        calls = {
            "generate": lambda: client.generate(model, "Go."),
            "stream": lambda: client.stream(model, "Go.").response(),
            "run": client.run(model, "Go.", on_error=hooks.fallback(other.model())).result,
        }
        with pytest.raises(ToolwireError) as caught:
            await calls[how]()
    assert (caught.value.side_effect, len(server.requests), other.requests) == (True, 1, [])


@pytest.mark.parametrize(
    ("protocol", "start"),
    [
        ("responses", item("web_search_call")),
        ("responses", item("mcp_list_tools")),
        ("messages", block("server_tool_use", "web_search")),
    ],
)
async def test_a_search_is_repeated(client, server, protocol, start):
    server.script(RawReply(start), "ok")
    assert (await client.generate(server.model(protocol), "Go.")).text == "ok"


@pytest.mark.parametrize("depth", [0, 1])
async def test_a_resumed_run_does_not_repeat_a_call_that_began(client, server, depth):
    agent, saved = Agent(server.model(), name="shop"), asyncio.Queue()
    if depth:
        agent = Agent(server.model(), Request([], tools=[agent.tool("Sells.")]))
        server.script(Reply(calls=[Call("shop", {"task": "Refund."})]))
    server.script(RawReply([item("mcp_call"), b"\n"], fault=Stall(after_events=1)))
    server.default = "ok"
    async with client.run(agent, "Go.", checkpoint=saved.put_nowait) as run:
        reading = asyncio.create_task(run.result())
        while '"side_effect":true' not in (stored := (await saved.get()).dumps()):
            pass
        reading.cancel()
    run = client.run(agent, state=RunState.loads(stored))
    with pytest.raises(ToolwireError, match="not sent again") as caught:
        await run.result()
    assert (caught.value.side_effect, len(server.requests)) == (True, 1 + depth)
    assert (await client.run(agent, state=run.state).result()).text == "ok"


FAILED = json.dumps(
    {"status": "failed", "output": [{"type": "mcp_call"}], "error": {"code": "server_error"}}
)


@pytest.mark.parametrize("body", [FAILED, FAILED[:-20]], ids=["failed", "cut"])
async def test_a_whole_body_is_not_asked_for_again(client, server, body):
    server.script(RawReply(body), "ok")
    with pytest.raises(ToolwireError) as caught:
        await client.generate(server.model(), Request("Go.", tools=[SHOP]), stream=False)
    assert (caught.value.side_effect, len(server.requests)) == (True, 1)


async def test_a_websocket_does_not_reconnect_and_resend(client, server):
    limit = {"type": "error", "error": {"code": "websocket_connection_limit_reached"}}
    server.script(RawReply(item("mcp_call") + sse(limit)), "ok")
    with pytest.raises(ToolwireError) as caught:
        await client.stream(server.model(), "Go.", websocket=True).response()
    assert (caught.value.side_effect, len(server.requests)) == (True, 1)


async def test_a_background_response_that_goes_on_is_not_left_for_a_fallback(client, server):
    server.script(RawReply(sse({"type": "response.created", "response": {"id": "r"}})), "ok")
    request = Request("Go.", tools=[SHOP], extra_body={"background": True})
    with pytest.raises(ToolwireError):
        await client.run(server.model(), request, on_error=lambda _, step: step).result()
    assert len(server.requests) == 1


async def test_a_closed_connection_gives_hosted_tools_no_free_resend(server):
    server.script(Reply("Hi", fault=CloseConnection()), "ok")
    async with Client(max_retries=0) as client:
        await client.generate(server.model(), "Hi")
        with pytest.raises(TransportError):
            await client.generate(server.model(), Request("Go.", tools=[SHOP]))
