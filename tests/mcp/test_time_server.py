"""The Model Context Protocol project's own time server, driven through the tool loop."""

import json
import sys

from toolwire.client import Client
from toolwire.core.request import Request
from toolwire.mcp import connect
from toolwire.policy import auto_strict, codex_parity
from toolwire.testing import Call, Reply, ScriptedServer

TIME_SERVER = [sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"]


async def test_the_time_server_answers_in_a_run():
    convert = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    calls = [Call("convert_time", convert), Call("get_current_time", {"timezone": "Mars/Base"})]
    async with connect(TIME_SERVER) as tools, ScriptedServer() as server:
        for policy, flag in [(codex_parity, False), (auto_strict, True)]:
            server.script(Reply(calls=calls), "Nine at night.")
            request = Request("Noon UTC in Tokyo?", tools=tools)
            async with Client(policy=policy) as client, client.run(server.model(), request) as run:
                result = await run.result()
            converted, failed = result.steps[0].results
            assert json.loads(converted.text)["target"]["datetime"].endswith("T21:00:00+09:00")
            assert failed.is_error
            assert "Mars/Base" in failed.text
            assert {tool["strict"] for tool in server.requests[-1].json["tools"]} == {flag}
            assert result.text == "Nine at night."
