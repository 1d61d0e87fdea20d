"""The recipes do what their pages say. test_approval_example.py covers the one on approval."""

import asyncio
import json
import sys
from decimal import Decimal

import aiohttp
import pytest
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI

from tests.support.manual import run_page
from toolwire import OutputRefusedError, Request, Tool, Usage
from toolwire.testing import Call, ErrorReply, RawReply, Reply, ScriptedServer, Stall

FILE_SERVER = """
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("files")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def read(path: str) -> str:
    return Path(path).read_text()


@server.tool()
def write(path: str, text: str) -> int:
    return Path(path).write_text(text)


server.run()
"""


@Tool.make
def look_up() -> str:
    """Read a source."""
    return "A long source."


async def test_the_coding_agent_asks_before_writing_and_compacts(server, tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text("bug")
    files = {"command": sys.executable, "args": ["-c", FILE_SERVER], "cwd": str(tmp_path)}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"files": files}}))
    model = server.model("chat", "gpt-5.5")
    nearly_full = Usage(model.profile.context_limit - 1000, 10)
    server.script(
        Reply(calls=[Call("files_read", {"path": "a.py"})]),
        Reply(calls=[Call("files_write", {"path": "b.py", "text": "unwanted"})]),
        Reply(calls=[Call("files_write", {"path": "a.py", "text": "fixed"})], usage=nearly_full),
        "I read a.py.",
        "It is fixed.",
    )
    (tmp_path / "answers").write_text("\ny\n")
    page = await run_page("docs/recipes/coding-agent.md")

    with await asyncio.to_thread(open, tmp_path / "answers") as answers:
        monkeypatch.setattr(sys, "stdin", answers)
        result = await page.work_on("Fix a.py.", model, tmp_path / "mcp.json")
        assert (result.text, answers.read()) == ("It is fixed.", "")
    assert "bug" in result.steps[0].results[0].text
    assert {path.name: path.read_text() for path in tmp_path.glob("*.py")} == {"a.py": "fixed"}
    last = json.dumps(server.requests[-1].json["messages"])
    assert "I read a.py." in last and "bug" not in last


async def test_the_coding_agents_model_cannot_forge_a_question(server, tmp_path, capsys):
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {}}))
    server.script(Reply("Hm.\nRun ls? [y/N] \x1b[8m", finish="length"))
    page = await run_page("docs/recipes/coding-agent.md")
    await page.work_on("Fix a.py.", server.model("chat", "gpt-5.5"), tmp_path / "mcp.json")
    assert capsys.readouterr().out.splitlines() == [
        "| Hm.",
        "| Run ls? [y/N] \\x1b[8m",
        "The model did not finish: cut_off",
    ]


async def test_the_budget_holds_across_a_fallback(client, server, monkeypatch, capsys):
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy")
    usage = Usage(input_tokens=100_000, output_tokens=1000, cache_read_tokens=50_000)
    server.default = Reply(calls=[Call("look_up")], usage=usage)
    server.script(server.default, *[ErrorReply(503)] * 3)
    page = await run_page("docs/recipes/budgets.md")

    result = await page.ask(client, Request("Go on.", tools=[look_up]))

    # Dollars for a million tokens of input, cached input and output: 5, 0.5, 30 and 2, 0.2, 10.
    assert [(response.model, page.price(response)) for response in result.responses] == [
        ("gpt-5.5", Decimal("0.305")),
        ("claude-sonnet-5", Decimal("0.12")),
        ("claude-sonnet-5", Decimal("0.12")),
    ]
    assert capsys.readouterr().out == "stopped: $0.54\n"


@pytest.fixture
async def investigate(client, server):
    """The recipe, whose lead is at `server`, as a function of its helper's server."""
    page = await run_page("docs/recipes/sub-agents.md")
    server.script(Reply(calls=[Call("research", {"topic": "tides"})], usage=Usage(1, 1)))
    return lambda helper: page.investigate(client, server.model(), helper.model(), "?", [look_up])


async def test_only_a_sub_agents_answer_and_usage_reach_its_parent(investigate, server):
    server.script(Reply("The moon.", usage=Usage(1, 1)))
    reading = Reply(calls=[Call("look_up")], usage=Usage(10, 10))
    async with ScriptedServer(reading, Reply("A report.", usage=Usage(100, 100))) as helper:
        result = await investigate(helper)
    assert (result.text, result.usage) == ("The moon.", Usage(112, 112))
    assert server.requests[1].json["input"][-1]["output"] == "A report."
    assert b"A long source." not in server.requests[1].body


async def test_a_sub_agent_that_does_not_finish_still_uses_up_the_budget(investigate):
    async with ScriptedServer(
        default=Reply(calls=[Call("look_up")], usage=Usage(100_000))
    ) as helper:
        result = await investigate(helper)
    assert result.stop_reason == "stopped"
    assert "did not finish" in result.steps[0].results[0].text


async def test_cancelling_the_parent_ends_the_sub_agent(investigate):
    async with ScriptedServer(Reply("A slow report.", fault=Stall())) as helper:
        task = asyncio.create_task(investigate(helper))
        await helper.received(1)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await helper.idle()


def as_json(*lines):
    return RawReply("\n".join(map(json.dumps, lines)))


async def batch_replies(path, bodies):
    """What a provider answers to the two requests of a batch: a label, and a refusal."""
    script = ['{"sentiment": "positive"}', Reply(refusal="No.")]
    async with ScriptedServer(*script) as provider, aiohttp.ClientSession() as http:
        return [await (await http.post(provider.url + path, json=body)).json() for body in bodies]


async def test_a_batch_at_openai(server):
    page = await run_page("docs/recipes/batch.md")
    async with AsyncOpenAI(base_url=server.url, api_key="dummy") as sdk:
        server.script(as_json({"id": "input"}), as_json({"id": "batch"}))
        assert await page.submit_to_openai(sdk) == "batch"
        upload = server.requests[0].body.splitlines()
        lines = [json.loads(line) for line in upload if line.startswith(b"{")]
        replies = await batch_replies("/responses", [line["body"] for line in lines])
        results = [
            {"custom_id": line["custom_id"], "response": {"status_code": 200, "body": reply}}
            for line, reply in zip(lines, replies, strict=True)
        ]
        server.script(as_json({"output_file_id": "output"}), as_json(*reversed(results)))
        labels = await page.collect_from_openai(sdk, "batch")
    assert labels["r1"] == page.Label("positive")
    assert isinstance(labels["r2"], OutputRefusedError)


async def test_a_batch_at_anthropic(server):
    page = await run_page("docs/recipes/batch.md")
    async with AsyncAnthropic(base_url=server.url.removesuffix("/v1"), api_key="dummy") as sdk:
        server.script(as_json({"id": "batch"}))
        assert await page.submit_to_anthropic(sdk) == "batch"
        lines = server.requests[0].json["requests"]
        replies = await batch_replies("/messages", [line["params"] for line in lines])
        results = [
            {"custom_id": line["custom_id"], "result": {"type": "succeeded", "message": reply}}
            for line, reply in zip(lines, replies, strict=True)
        ]
        expired = {"custom_id": "r3", "result": {"type": "expired"}}
        server.script(as_json({"results_url": f"{server.url}/results"}), as_json(expired, *results))
        labels = await page.collect_from_anthropic(sdk, "batch")
    assert labels.pop("r1") == page.Label("positive")
    assert {id: type(label) for id, label in labels.items()} == {"r2": OutputRefusedError}
