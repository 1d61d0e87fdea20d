"""The recipes do what their pages say. test_approval_example.py covers the one on approval."""

import asyncio
import json
import sys
from decimal import Decimal

import pytest

from tests.support.manual import run_page
from toolwire import Request, Tool, Usage
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer, Stall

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
    assert capsys.readouterr().out == "stopped: $0.54, 0 unpriced\n"


@pytest.fixture
async def investigate(client, server):
    """The recipe, whose lead is at `server`, as a function of its helper's server."""
    page = await run_page("docs/agents.md", "py")
    server.script(Reply(calls=[Call("research", {"task": "tides"})], usage=Usage(1, 1)))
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


@pytest.mark.parametrize("batch", [False, True])
async def test_many_calls(server, monkeypatch, tmp_path, capsys, batch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.chdir(tmp_path)
    page = await run_page("docs/recipes/batch.md")
    server.default = lambda r: (
        Reply(refusal="No.") if b"Bad" in r.body else '{"sentiment":"positive"}'
    )
    for _ in range(2):
        await page.label_all({"r1": "Good.", "r2": "Bad."}, batch=batch)
        good, bad = sorted(capsys.readouterr().out.splitlines())
        assert good == "r1 Label(sentiment='positive')" and "No." in bad
        server.default = None  # The second time, everything comes from the store.
    assert len(server.batches) == batch
