"""The search, on the tools of real MCP servers."""

import json

import pytest

from tests.support.reference import json_lines
from toolwire import Request, Tool, ToolCall, ToolSearch, dispatch
from toolwire.tools import legal_names


@pytest.fixture(params=["in namespaces", "flat"])
def tools(request):
    rows = json_lines("tool-schemas/mcp-tools.jsonl")
    servers = sorted({row["server"] for row in rows})
    namespaces = dict(zip(servers, legal_names(servers), strict=True))
    names = legal_names(row["name"] for row in rows)
    return [
        Tool.from_schema(
            name,
            row["input_schema"],
            description=row.get("description"),
            defer=True,
            namespace=None if request.param == "flat" else namespaces[row["server"]],
        )
        for name, row in zip(names, rows, strict=True)
    ]


def test_the_first_request_is_small(client, server, tools):
    body = client.prepare(server.model("chat"), Request("Hi", tools=[*tools, ToolSearch()])).body
    assert len(tools) == 595
    assert len(json.dumps(body)) < 5000


async def test_a_tools_description_finds_it(tools):
    searchable, hits = [*tools, ToolSearch()], 0
    for tool in tools:
        call = ToolCall("1", "search_tools", {"query": tool.description or ""})
        listed = (await dispatch(searchable, call)).text.split("\n- ")[1:]
        assert len(listed) <= 5
        hits += (f"{tool.namespace}_{tool.name}" if tool.namespace else tool.name) in listed
    assert hits >= 0.95 * len(tools)
