"""`toolwire chat` with MCP servers that sign in, ask and restrict."""

# ruff: noqa: F811
import json
import queue
import shlex
import stat
import sys
import urllib.request
import webbrowser

import pytest

from tests.cli.test_chat import converse, mcp, results, server  # noqa: F401
from tests.mcp import oauth_server
from tests.mcp.test_questions import SHOP
from toolwire.testing import Call, Reply


@pytest.fixture(autouse=True)
def opened(monkeypatch, tmp_path):
    """The URLs that were given to the browser, which opens none."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    urls = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", urls.put)
    return urls


async def test_it_signs_in_once_and_keeps_the_tokens_privately(
    converse, server, monkeypatch, tmp_path
):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    monkeypatch.setattr(webbrowser, "open", lambda url: direct.open(url).close())
    server.script(*[Reply(calls=[Call("pay", {"amount": 3})]), "Paid."] * 2)
    async with oauth_server.protected() as bank:
        for _ in range(2):
            shown = await converse("Pay.\n", "--mcp", bank.url, "--yes")
    assert (bank.grants, bank.paid) == (["code"], [3, 3])
    assert not [token for token in bank.access if token in shown.out + shown.err]
    [file] = (tmp_path / "state/toolwire").iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]


@pytest.mark.parametrize(
    ("typed", "result"),
    [("y\n9\n\n", "9 in red"), ("n\n", "decline"), ("y\nbig\n", "cancel"), ("y\n", "cancel")],
)
async def test_it_asks_a_server_s_question_even_with_yes(converse, server, typed, result):
    server.script(Reply(calls=[Call("order", {})]), "Done.")
    shown = await converse(
        f"Go.\n{typed}", "--mcp", shlex.join([sys.executable, SHOP, "new"]), "-y"
    )
    assert results(server.requests[1]) == [result]
    assert f"MCP server {sys.executable!r} asks: Which shoe?" in shown.out


async def test_it_shows_a_sign_in_link_and_then_makes_the_call_again(converse, server, mcp, opened):
    asks = [{"url": "https://a.invalid/\x1b[2J"}, {"url": "file:///etc/passwd"}]
    refusal = {"error": {"code": -32042, "message": "More.", "data": {"elicitations": asks}}}
    server.script(Reply(calls=[Call("echo", {"first": refusal})]), "Done.")
    shown = await converse("Go.\ny\ny\ny\n", "--mcp", shlex.join(mcp))
    assert json.loads(results(server.requests[1])[0])["name"] == "echo"
    assert "https://a.invalid/" in shown.out
    assert "\x1b" not in shown.out
    assert (opened.get(timeout=20), opened.empty()) == (asks[0]["url"], True)


async def test_it_obeys_a_configuration_and_can_skip_a_broken_server(
    converse, server, mcp, tmp_path
):
    (path := tmp_path / "config.toml").write_text(f"""
        [mcp_servers.a]
        command = {json.dumps(mcp[0])}
        args = {json.dumps(mcp[1:])}
        default_tools_approval_mode = "prompt"
        [mcp_servers.b]
        command = "no-such-program"
    """)
    server.script(Reply(calls=[Call("a_echo", {})]), "Done.")
    shown = await converse("Go.\nn\n", "--mcp-config", str(path), "--yes", "--skip-broken")
    assert "declined" in results(server.requests[1])[0]
    assert "MCP server 'b' cannot be started" in shown.err


async def test_a_schema_that_the_provider_refuses_does_not_end_the_chat(
    converse, server, mcp, tmp_path
):
    schemas = {"bare": {"type": "object"}, "odd": {"type": "string"}}
    listing = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
    (tmp_path / "tools.json").write_text(json.dumps(listing))
    server.script("Hello.")
    shown = await converse("Hi.\n", "--mcp", shlex.join(mcp))
    assert [tool["name"] for tool in server.requests[0].json["tools"]] == ["bare"]
    assert (shown.out, "'odd'" in shown.err) == ("Hello.\n", True)
