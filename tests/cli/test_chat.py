import argparse
import asyncio
import io
import json
import os
import pty
import shlex
import signal
import sys

import pytest

from tests.mcp import server as mcp_server
from toolwire.cli import chat
from toolwire.errors import ProviderError
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer, Stall

SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}}
ECHO = Reply(calls=[Call("echo", {"word": "hi"})])


@pytest.fixture
def mcp(tmp_path):
    listing = tmp_path / "tools.json"
    listing.write_text(json.dumps([{"name": "echo", "inputSchema": SCHEMA}]))
    return [sys.executable, "-S", mcp_server.__file__, str(listing)]


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    async with ScriptedServer() as server:
        yield server


@pytest.fixture
def converse(server, monkeypatch, capsys):
    async def converse(typed, *options):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        parser = argparse.ArgumentParser()
        chat.add_arguments(parser)
        assert (
            await chat.run(parser.parse_args(["openai:m", "--base-url", server.url, *options])) == 0
        )
        return capsys.readouterr()

    return converse


def results(request):
    items = request.json["input"]
    return [item["output"] for item in items if item.get("type") == "function_call_output"]


async def test_a_conversation_keeps_its_history_until_cleared(server, converse):
    server.script("One \x1b[2J.", "Two.", "Three.")
    printed = await converse("a\n\nb\r\n/clear\nc\n/exit\nd\n")
    assert printed.out == "One \\x1b[2J.\nTwo.\nThree.\n"
    assert [len(request.json["input"]) for request in server.requests] == [1, 3, 1]


@pytest.mark.parametrize(
    ("typed", "options", "ran"),
    [
        ("go\ny\nn\n", [], [True, False]),
        ("go\nalways\n", [], [True, True]),
        ("go\n", [], [False, False]),
        ("go\n", ["--yes"], [True, True]),
    ],
)
async def test_calls_are_shown_and_run_only_if_approved(server, converse, mcp, typed, options, ran):
    server.script(ECHO, ECHO, "Done.")
    printed = await converse(typed, "--mcp", shlex.join(mcp), *options)
    assert printed.out.count('echo {"word":"hi"}\n') == 2
    assert ["declined" not in output for output in results(server.requests[-1])] == ran


async def test_a_piped_line_that_is_no_answer_is_the_next_message(server, converse, mcp):
    server.script(ECHO, "Declined.", "Second.")
    printed = await converse("go\nyesterday?\n", "--mcp", shlex.join(mcp))
    assert "declined" in results(server.requests[1])[0]
    assert printed.out.endswith("Declined.\nSecond.\n")


@pytest.mark.parametrize(
    ("options", "flag"),
    [([], False), (["--policy", "none"], None), (["--policy", "auto-strict"], True)],
)
async def test_policies_and_a_configuration_file(server, converse, mcp, tmp_path, options, flag):
    config = tmp_path / "servers.json"
    config.write_text(json.dumps({"mcpServers": {"my": {"command": mcp[0], "args": mcp[1:]}}}))
    server.script("Hello.")
    await converse("hi\n", "--mcp-config", str(config), *options)
    [tool] = server.requests[0].json["tools"]
    assert (tool["name"], tool.get("strict")) == ("my_echo", flag)


async def test_a_cut_off_call_leaves_a_conversation_that_can_go_on(server, converse, mcp):
    server.script(Reply(calls=[Call("echo", '{"wo')], finish="length"), "Next.")
    printed = await converse("a\nb\n", "--mcp", shlex.join(mcp), "--yes")
    assert "cut off" in printed.err
    assert printed.out.endswith("Next.\n")


async def test_a_failure_ends_piped_input(server, converse):
    server.script(ErrorReply(400, "No."))
    with pytest.raises(ProviderError):
        await converse("a\nb\n")


async def test_at_a_terminal_interrupts_and_errors_end_only_the_turn(server, mcp):
    server.script(
        Reply("Slow reply here", fault=Stall(after_events=5)), ErrorReply(400, "No."), ECHO, "Fine."
    )
    ours, theirs = pty.openpty()
    screen = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(screen), os.fdopen(ours, "rb")
    )
    command = [
        "-m",
        "toolwire",
        "chat",
        "openai:m",
        "--base-url",
        server.url,
        "--mcp",
        shlex.join(mcp),
    ]
    process = await asyncio.create_subprocess_exec(
        sys.executable, *command, stdin=theirs, stdout=theirs, stderr=theirs
    )
    script = [(b"> ", b"a\n"), (b"Slow", None), (b"> ", b"b\n"), (b"No.", b""), (b"> ", b"c\n")]
    script += [(b"for echo: ", None), (b"> ", b"d\n"), (b"Fine.", b""), (b"> ", b"/exit\n")]
    try:
        async with asyncio.timeout(60):
            for awaited, typed in script:
                await screen.readuntil(awaited)
                if typed is None:
                    await asyncio.sleep(0.2)  # Readline notices a signal only once it is waiting.
                    process.send_signal(signal.SIGINT)
                else:
                    os.write(ours, typed)
            assert await process.wait() == 0
    finally:
        if process.returncode is None:
            process.kill()
        transport.close()
        os.close(theirs)
    assert results(server.requests[-1]) == ["Error: The call was stopped before it gave a result."]
