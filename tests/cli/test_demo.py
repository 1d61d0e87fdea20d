import argparse
import os
import re
import subprocess
import sys

from toolwire.cli import demo, main
from toolwire.testing import Call, Reply, ScriptedServer

EXTRAS = ["botocore", "mcp", "openai", "opentelemetry", "pydantic", "toolwire_codegen", "yaml"]


def test_the_demo_tells_its_story_with_no_extras_on_an_ascii_terminal():
    program = (
        f"import sys, runpy; sys.modules.update(dict.fromkeys({EXTRAS})); "
        "runpy.run_module('toolwire', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", program, "demo"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (0, "")
    intro, payloads, refusal, loop = re.split(r"(?m)^\d\. ", done.stdout)
    assert "no model" in intro
    flags = [re.findall(r'"strict": (\w+)', part) for part in payloads.split("Tool.make")[1:]]
    assert flags == [["true"], ["false"], []]
    assert "SchemaRefusedError" in refusal
    assert "invalid_function_parameters" in refusal
    assert loop.count('sent with "strict": false') == 2
    assert "model  It is 18 C and sunny in Paris. The Louvre in Paris is closed" in loop
    assert "\x1b" not in done.stdout


async def against(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    return await demo.run(argparse.Namespace(model="openai:gpt-test", base_url=server.url))


async def test_a_named_model_runs_the_loop_and_cannot_control_the_terminal(monkeypatch, capsys):
    calls = [Call("weather", {"city": "Atlantis"})]
    async with ScriptedServer(Reply(calls=calls), "Sorry\x1b[2J") as server:
        assert await against(server, monkeypatch) == 0
    out = capsys.readouterr().out
    assert [request.json["model"] for request in server.requests] == ["gpt-test"] * 2
    assert "covers only Paris" in out
    assert "Sorry\\x1b[2J" in out
    assert "no model" not in out


async def test_a_model_that_never_stops_calling_fails_the_demo(monkeypatch, capsys):
    async with ScriptedServer(default=Reply(calls=[Call("weather", {"city": "Oslo"})])) as server:
        assert await against(server, monkeypatch) == 1
    assert "step limit" in capsys.readouterr().out


def test_a_missing_key_or_model_is_one_clear_line(capsys):
    assert main(["demo", "--model", "openai:gpt-5.5"]) == 2
    assert main(["demo", "--base-url", "http://127.0.0.1/v1"]) == 2
    key, model = capsys.readouterr().err.splitlines()
    assert "OPENAI_API_KEY" in key
    assert "needs --model" in model
