"""An MCP server on stdio, written without the SDK so that it can misbehave.

Its argument is a JSON file of tools to list, two to a page. A call's arguments say how to answer.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

ANSWERED = []  # Not empty once a call has had the reply that it asked to get `first`.


def notify(method, **params):
    print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}), flush=True)


def act(arguments, params, tools):
    """Do what a call asks for before its answer."""
    if path := arguments.get("log"):
        with open(path, "a") as log:
            print(os.getpid(), file=log)
    if arguments.get("linger"):  # As a timer or a pool does, it keeps the process alive.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        threading.Thread(target=time.sleep, args=[60]).start()
    if arguments.get("child"):
        subprocess.Popen(["sleep", "60"], close_fds=False)  # It inherits the pipes.
    for done in range(arguments.get("progress", 0)):
        token = params["_meta"]["progressToken"]
        notify("notifications/progress", progressToken=token, progress=done, total=2, message="On")
    if "tools" in arguments:
        tools[:] = arguments["tools"]
        notify("notifications/tools/list_changed")
    print(arguments.get("stdout", ""), end="", flush=True)
    time.sleep(arguments.get("sleep", 0))
    if arguments.get("kill"):
        os.kill(os.getpid(), signal.SIGKILL)
    if arguments.get("exit"):
        os._exit(arguments["exit"])


def answer(method, params, tools):
    if method == "initialize":
        info = {"name": "plain", "version": "1"}
        return {
            "result": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": info,
                "instructions": "Be brief.",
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
    act(arguments, params, tools)
    if "first" in arguments and not ANSWERED:
        ANSWERED.append(True)
        return arguments["first"]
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
    print(os.environ.get("BANNER", ""), end="", flush=True)
    for line in sys.stdin:
        message = json.loads(line)
        if message["method"] == "server/discover":
            exec(os.environ.get("ON_PROBE", ""))
        arguments = message.get("params", {}).get("arguments", {})
        print(arguments.get("stderr", ""), end="", file=sys.stderr, flush=True)
        if raw := arguments.get("raw"):
            print(raw.replace("ID", str(message["id"])), flush=True)
        if "id" in message and (
            reply := answer(message["method"], message.get("params") or {}, tools)
        ):
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
