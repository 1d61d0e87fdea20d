"""A server whose JSON has `Infinity` and `NaN`, as Python's `json.dumps` writes them."""

import shlex
import sys

from toolwire import Request
from toolwire.mcp import connect, parse_server
from toolwire.testing import Call, Reply

SERVER = """
import json, sys
from math import inf, nan

number = {"type": "number", "minimum": 0.5, "maximum": inf, "examples": [1, nan]}
schema = {"type": "object", "properties": {"n": number}}
info = {"name": "numbers", "version": "1"}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info},
    "tools/list": {"tools": [{"name": "scale", "inputSchema": schema}]},
    "tools/call": {"content": [], "structuredContent": {"ratio": inf}},
}
for message in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32601, "message": "No such method."}}
    if message["method"] in results:
        answer = {"result": results[message["method"]]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


async def test_its_tool_can_be_offered_and_run(client, server, caplog):
    server.script(Reply(calls=[Call("scale", '{"n": 1}')]), "Done.")
    async with connect(parse_server(shlex.join([sys.executable, "-c", SERVER]))) as tools:
        result = await client.run(server.model(), Request("Go.", tools=tools)).result()
    [sent] = server.requests[0].json["tools"]
    number = {"type": "number", "minimum": 0.5, "examples": [1]}
    assert sent["parameters"]["properties"] == {"n": number}
    assert "inf was left out of the schema of tool 'scale'" in caplog.text
    assert result.steps[0].results[0].text == '{"ratio":"inf"}'
