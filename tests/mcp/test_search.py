"""A server's deferred tools, found by a search."""

import json

from toolwire import Client, Request, ToolSearch, policy
from toolwire.mcp import connect
from toolwire.testing import Call, Reply


async def test_a_model_finds_a_servers_tool_and_calls_it(serve, server):
    search = Reply(calls=[Call("search_tools", {"query": "echo"})])
    server.script(search, Reply(calls=[Call("wiki_echo", {})]), "Done.")
    connecting = connect(serve(["echo", "other"]), defer=True, namespace="wiki")
    async with connecting as tools, Client(policy=policy.repair_schemas) as client:
        request = Request("Hi", tools=[*tools, ToolSearch()])
        async with client.run(server.model("chat"), request) as run:
            result = await run.result()
    first, second, _ = ([t["function"]["name"] for t in r.json["tools"]] for r in server.requests)
    assert (first, second) == (["search_tools"], ["search_tools", "wiki_echo"])
    assert json.loads(result.steps[1].results[0].text)["name"] == "echo"
