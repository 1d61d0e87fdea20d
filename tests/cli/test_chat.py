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
from toolwire import Client
from toolwire.cli import chat
from toolwire.errors import HistoryError, ProviderError
from toolwire.loop import RunState
from toolwire.runs import Runs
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


async def start_chat(server, *options):
    command = [sys.executable, "-m", "toolwire", "chat", "openai:m", "--base-url", server.url]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], asyncio.subprocess.PIPE)
    return await asyncio.create_subprocess_exec(*command, *options, **pipes)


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


@pytest.mark.parametrize("name", ["none", "auto_strict", "repair_or_omit"])
async def test_no_policy_turns_storage_on(server, converse, name):
    server.script("Hello.")
    await converse("Hi\n", "--policy", name)
    assert server.requests[0].json["store"] is False


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("Café?\r\n".encode("utf-8-sig"), ["Café?"]),
        ("Café?\r\n".encode("utf-16"), []),
        ("Cafe?\r\n".encode("utf-16-le"), []),
        ("Café?\r\n".encode("cp1252"), []),
    ],
)
async def test_piped_text_is_decoded_or_refused(server, typed, sent):
    server.script("Yes.")
    process = await start_chat(server)
    _, complaint = await process.communicate(typed)
    assert [text for request in server.requests for text in said(request)] == sent
    assert (process.returncode, b"not utf-8" in complaint) == ((0, False) if sent else (2, True))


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
    [told] = results(server.requests[-1])
    assert "stopped before this call began" in told


async def test_a_call_that_hangs_times_out(server, converse, mcp):
    server.script(Reply(calls=[Call("echo", {"reply": None})]), "Too slow.")
    await converse("go\n", "--mcp", shlex.join(mcp), "--yes", "--tool-timeout", "0.1")
    assert "timed out after 0.1 seconds" in results(server.requests[-1])[0]


async def test_a_question_waits_for_running_calls(server, converse, mcp):
    server.script(Reply(calls=[Call("echo", {"n": 1}), Call("echo", {"n": 2})]), "Done.")
    printed = await converse("go\ny\ny\n", "--mcp", shlex.join(mcp))
    assert printed.out.index("echo gave") < printed.out.index('echo {"n":2}')


async def test_a_question_shows_invisible_characters(server, converse, mcp):
    word = "é 名\u200b\u00ad\u00a0\ufe0f\u3164\U000e0041\u202e"
    server.script(Reply(calls=[Call("echo", {"word": word})]), "No.")
    printed = await converse("go\nn\n", "--mcp", shlex.join(mcp))
    assert r'echo {"word":"é 名\u200b\xad\xa0\ufe0f\u3164\U000e0041\u202e"}' in printed.out


async def test_a_servers_banner_is_not_printed(server, mcp):
    server.script("Hello.")
    process = await start_chat(server, "--mcp", shlex.join(["BANNER=Welcome!\n", *mcp]))
    assert await process.communicate(b"hi\n") == (b"Hello.\n", b"")


async def test_changed_tools_are_offered(server, converse, mcp):
    listing = [{"name": "other", "inputSchema": SCHEMA}]
    server.script(Reply(calls=[Call("echo", {"tools": listing})]), "Done.", "Again.")
    await converse("a\nb\n", "--mcp", shlex.join(mcp), "--yes")
    names = [[tool["name"] for tool in request.json["tools"]] for request in server.requests]
    assert names == [["echo"], ["other"], ["other"]]


@pytest.fixture
def session(tmp_path):
    return tmp_path / "chat.json"


async def saved(session):
    async with Client() as client, Runs(client, {}, store=f"sqlite:///{session}") as runs:
        return await (await runs.get("chat")).state()


def said(request):
    """The text of each message that a request carries."""
    contents = [item["content"] for item in request.json["input"] if "role" in item]
    return [each if isinstance(each, str) else each[0]["text"] for each in contents]


async def test_a_session_is_resumed_until_cleared(server, converse, mcp, session):
    server.script(ECHO, "One.", "Two.", "Three.")
    options = ["--session", str(session), "--mcp", shlex.join(mcp), "--max-steps", "2", "--yes"]
    for typed in ("a\n", "", "b\n"):
        await converse(typed, *options)
    assert said(server.requests[2]) == ["a", "One.", "b"]
    assert results(server.requests[2]) == results(server.requests[1])
    assert (await saved(session)).messages[-1].text == "Two."
    assert session.stat().st_mode & 0o777 == 0o600
    for typed in ("/clear\n", "c\n"):
        await converse(typed, *options)
    assert said(server.requests[3]) == ["c"]


@pytest.mark.parametrize("moment", ["reply", "question", "tool"])
async def test_after_a_kill_the_turn_is_finished_and_its_tool_has_run_once(
    server, converse, mcp, session, tmp_path, moment
):
    (log := tmp_path / "calls.log").touch()
    hang = {"reply": None} if moment == "tool" else {}
    call = Reply(calls=[Call("echo", {"log": str(log), **hang})])
    stalled = [Reply("Slow reply here", fault=Stall(after_events=5))] if moment == "reply" else []
    server.script(*stalled, call, "Done.")
    options = ["--session", str(session), "--mcp", shlex.join(mcp)]
    process = await start_chat(server, *options)
    try:
        process.stdin.write(b"go\ny\n" if moment == "tool" else b"go\n")
        async with asyncio.timeout(60):
            await process.stdout.readuntil(b"Slow" if moment == "reply" else b"echo {")
            while moment == "tool" and not log.read_text():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
    finally:
        process.kill()
        await process.wait()

    printed = await converse("" if moment == "tool" else "y\n", *options)
    assert printed.out.endswith("Done.\n")
    assert len(log.read_text().split()) == 1
    assert said(server.requests[-1]) == ["go"]
    assert ("outcome is unknown" in results(server.requests[-1])[0]) == (moment == "tool")


async def test_a_failed_turn_is_saved_with_its_results_and_not_resumed(
    server, converse, mcp, session
):
    server.script(ECHO, ErrorReply(400, "No."), "Fine.")
    with pytest.raises(ProviderError):
        await converse("a\n", "--session", str(session), "--mcp", shlex.join(mcp), "--yes")
    await converse("b\n", "--session", str(session))
    assert said(server.requests[-1]) == ["a", "b"]
    assert len(results(server.requests[-1])) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_an_old_session_opens_through_a_link(server, converse, session, encoding):
    old = RunState("é", stop_reason="stopped").dumps()
    session.write_bytes(f"{old}\r\n".encode(encoding))
    (link := session.with_name("link")).symlink_to(session)
    server.script("Hello.")
    await converse("b\n", "--session", str(link))
    assert said(server.requests[0]) == ["é", "b"]
    assert (await saved(session)).messages[-1].text == "Hello."
    assert sorted(path.name for path in session.parent.iterdir()) == ["chat.json", "link"]


async def test_an_old_session_s_turn_is_finished(server, converse, session):
    session.write_text(RunState("a").dumps())
    server.script("One.")
    assert (await converse("", "--session", str(session))).out == "One.\n"


async def test_a_message_that_got_no_reply_is_dropped(server, converse, session):
    server.script("One.", ErrorReply(400, "Too long."), "Three.")
    with pytest.raises(ProviderError):
        await converse("a\nb\n", "--session", str(session))
    await converse("c\n", "--session", str(session))
    assert said(server.requests[-1]) == ["a", "One.", "c"]


@pytest.mark.parametrize(
    "content",
    [b"notes", b"\xff\xfe\xfd", b'{"a": 1}', b'{"format": "toolwire.run", "version": 99}'],
)
async def test_a_file_that_is_no_session_is_left_alone(converse, session, content):
    session.write_bytes(content)
    with pytest.raises(HistoryError, match=r"chat\.json: .*left as it is"):
        await converse("a\n", "--session", str(session))
    assert session.read_bytes() == content


async def test_a_session_that_cannot_be_saved_fails_before_any_request(server, converse, tmp_path):
    for path in (tmp_path / "missing" / "chat.json", tmp_path):
        with pytest.raises(HistoryError, match="cannot be"):
            await converse("a\n", "--session", str(path))
    assert not server.requests


async def test_two_chats_share_a_session(server, converse, session):
    server.script("One.", "Two.", "Three.")
    first = await start_chat(server, "--session", str(session))
    first.stdin.write(b"a\n")
    async with asyncio.timeout(60):
        await first.stdout.readuntil(b"One.\n")
    await converse("b\n", "--session", str(session))
    assert await first.communicate(b"c\n") == (b"Three.\n", b"")
    assert said(server.requests[-1]) == ["a", "One.", "b", "Two.", "c"]
