"""A stdio server that dies, babbles or answers badly."""

import asyncio
import logging
import os
import select
import shlex
import sys

import pytest

from tests.mcp.support import call, seen, text
from toolwire import LimitError, Limits, TransportError
from toolwire.mcp import StdioServer, connect

ANSWER = {"result": {"content": [text("fine")]}}


@pytest.mark.parametrize(
    ("how", "status"), [({"exit": 3}, "exited with status 3"), ({"kill": True}, "by signal 9")]
)
async def test_a_death_ends_every_call_with_the_status_and_last_output(serve, how, status):
    program, *args = serve()
    async with connect(StdioServer(program, args, env={"KEY": "hunter2222"})) as tools:
        calls = [call(tools, reply=None), call(tools, stderr="a\nno disk hunter2222", **how)]
        errors = await asyncio.gather(*calls, return_exceptions=True)
        with pytest.raises(TransportError, match=f"{status}.*was not run") as later:
            await call(tools)
    assert not later.value.sent
    for error in errors:
        assert isinstance(error, TransportError)
        assert error.sent
        assert status in str(error)
        assert str(error).endswith("Its last output:\n  a\n  no disk ***")


async def test_a_death_in_the_middle_of_a_reply_is_a_death(serve):
    async with connect(serve()) as tools:
        with pytest.raises(TransportError, match="exited with status 4") as raised:
            await call(tools, stdout='{"jsonrpc": "2.0", "id', stderr="\x1b[2Jno disk", exit=4)
    assert str(raised.value).endswith(r"\x1b[2Jno disk")


async def test_a_child_that_holds_the_pipes_neither_hides_a_death_nor_outlives_it(serve, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    held = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)  # It ends when its last writer does.
    command = ["sh", "-c", f"exec {shlex.join(serve())} 9>{shlex.quote(str(fifo))}"]
    async with connect(command) as tools:
        with pytest.raises(TransportError, match=r"(?s)status 3.*unfinished line"):
            await call(tools, timeout=20, child=True, stderr="unfinished line", exit=3)
    assert select.select([held], [], [], 20)[0]
    os.close(held)


async def test_a_launcher_may_exit_and_leave_its_pipes_to_the_server(serve):
    async with connect(
        ["sh", "-c", f"exec 3<&0; (sleep 0.7; {shlex.join(serve())} <&3) &"]
    ) as tools:
        assert (await seen(tools))["name"] == "echo"


@pytest.mark.parametrize(
    "raw",
    [
        '{"jsonrpc": "2.0", "id": ID}',
        '{"jsonrpc": "2.0", "id": ID, "result": "done"}',
        '{"jsonrpc": "2.0", "id": ID, "result": null}',
        '{"jsonrpc": "2.0", "id": ID, "error": "no"}',
        '{"id": ID, "result": {"content": []}}',
        '{"jsonrpc": "2.0", "id": ID, "result": {"content": [{"ty',
        '{"result": {"id": 1, "a": undefined}, "jsonrpc": "2.0", "id": ID}',
        "{'jsonrpc': '2.0', 'id': ID, 'result': {}}",
        '{"jsonrpc": "2.0", "result": {"content": []}}',
        '{"jsonrpc": "2.0", "id": "other", "result": {"content": []}}',
        '{"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}}',
    ],
)
async def test_a_malformed_reply_ends_its_call_and_no_other(serve, raw):
    async with connect(serve()) as tools:
        bad, good = await asyncio.gather(
            call(tools, timeout=20, raw=raw, reply=None, stderr="oops\n"),
            call(tools, timeout=20, reply=ANSWER),
        )
    assert bad.is_error
    assert "not valid MCP" in bad.text
    assert "oops" in bad.text
    assert good.text == "fine"


@pytest.mark.parametrize(
    "raw",
    [
        "Listening on stdio {",
        '{"level": "info", "id": ID, "msg": "working"}',
        'got {"jsonrpc": "2.0", "id": ID, "method": "tools/call"} from the client',
        '{"jsonrpc": "2.0", "method": "notifications/message", "params": {"id": ID',
        '{"jsonrpc": "2.0", "id": null, "error": {"code": -32601, "message": "No such method"}}',
        '{"jsonrpc": "2.0", "id": 1, "result": {}}',
        "[1, 2]",
    ],
)
async def test_other_output_is_passed_over(serve, raw, caplog):
    program, *args = serve()
    async with connect(StdioServer(program, args, env={"BANNER": "Hello\nStarting..."})) as tools:
        assert (await call(tools, raw=raw, reply=ANSWER)).text == "fine"
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


async def test_a_message_over_the_limit_ends_only_its_call(serve):
    async with connect(serve(), limits=Limits(max_event_bytes=100_000)) as tools:
        with pytest.raises(LimitError, match="max_event_bytes"):
            await call(tools, reply={"result": {"content": [text("x" * 300_000)]}})
        assert (await call(tools, reply=ANSWER)).text == "fine"


async def test_half_an_emoji_passes_both_ways(serve):
    async with connect(serve()) as tools:
        result = await call(tools, reply={"result": {"content": [text("cut \ud83d")]}})
        assert result.text.startswith("cut ")
        assert not result.is_error
        assert (await seen(tools, word="\ud83d"))["arguments"] == {"word": "\ud83d"}


@pytest.mark.parametrize(
    "on_probe", ["sys.exit('initialize must come first')", "sys.exit()", "os.kill(os.getpid(), 9)"]
)
async def test_a_server_that_exits_on_the_probe_is_greeted_the_old_way(serve, on_probe):
    program, *args = serve()
    async with connect(StdioServer(program, args, env={"ON_PROBE": on_probe})) as tools:
        assert (await seen(tools))["name"] == "echo"


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "os._exit(0)", "pass"])
@pytest.mark.parametrize("launcher", ["exec {}", "exec 3<&0; {} <&3 &"])
async def test_a_server_does_not_outlive_its_parent(serve, tmp_path, launcher, ending):
    os.mkfifo(fifo := tmp_path / "fifo")
    held = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)  # It ends when its last writer does.
    script = launcher.format(f"{shlex.join(serve())} 9>{shlex.quote(str(fifo))}")
    application = f"""
import asyncio, os, toolwire, toolwire.mcp
async def main():
    async with toolwire.mcp.connect(["sh", "-c", {script!r}]) as tools:
        result = await toolwire.dispatch(tools, toolwire.ToolCall("1", "echo", {{"linger": 1}}))
        print(result.is_error, flush=True)
        {ending}
asyncio.run(main())
"""
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", application, stdout=-1)
    assert (await parent.communicate())[0].strip() == b"False"
    assert select.select([held], [], [], 20)[0]
    os.close(held)
