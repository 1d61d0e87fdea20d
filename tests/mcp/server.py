"""An MCP server on stdio, written without the SDK so that it can misbehave.

Its argument is a JSON file of tools to list, two to a page. A call's arguments say how to answer.
"""

import json
import os
import sys
from pathlib import Path


def answer(method, params, tools):
    if method == "initialize":
        info = {"name": "plain", "version": "1"}
        return {
            "result": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": info,
            }
        }
    if method == "tools/list" and tools is not None:
        start = int(params.get("cursor") or 0)
        more = {"nextCursor": str(start + 2)} if start + 2 < len(tools) else {}
        loop = {"nextCursor": "0"} if os.environ.get("ENDLESS") else {}
        return {"result": {"tools": tools[start : start + 2], **more, **loop}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    arguments = params.get("arguments", {})
    if arguments.get("exit"):
        sys.exit(1)
    seen = {
        "name": params["name"],
        "arguments": arguments,
        "pid": os.getpid(),
        "env": dict(os.environ),
    }
    return arguments.get(
        "reply", {"result": {"content": [{"type": "text", "text": json.dumps(seen)}]}}
    )


if __name__ == "__main__":
    tools = json.loads(Path(sys.argv[1]).read_text())
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message and (
            reply := answer(message["method"], message.get("params") or {}, tools)
        ):
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
