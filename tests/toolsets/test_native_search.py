import json

import pytest
from attrs import evolve

from tests.support.vendor import violations
from tests.toolsets.support import (
    catalog,
    followed_up,
    native_search,
    offered,
    results,
    run,
    tool,
)
from toolwire import Client, Request, RequestError, ToolSearch, from_wire, policy, providers
from toolwire.testing import Call, Reply

NATIVE = ["responses", "messages"]
SEARCH = {"responses": "tool_search", "messages": "tool_search_tool_bm25"}
OLD = {"responses": "gpt-5.2", "messages": "claude-sonnet-4-0"}
TOOLS = [*catalog(), ToolSearch()]


def still_deferred(body):
    return [name for name, spec in offered(body).items() if spec.get("defer_loading")]


async def searched(client, server, protocol):
    """A conversation in which a search found two tools, and the model called `refund`."""
    if protocol == "chat":
        search = Call("search_tools", {"query": "forecast money"})
        server.script(Reply(calls=[search]), Reply(calls=[Call("refund", {"id": "7"})]), "Done.")
    else:
        server.script(native_search(protocol, ["get_weather", "refund"], "refund"), "Done.")
    outcome = await run(client, server.model(protocol), Request("Hi", tools=TOOLS))
    assert results(outcome)[-1] == "/refund:7"
    return followed_up(outcome)


@pytest.mark.parametrize(
    ("name", "search"),
    [
        ("openai:gpt-5.4", "tool_search"),
        ("openai:gpt-5.4-mini", "tool_search"),
        ("openai:a-model-to-come", "tool_search"),
        ("openai:gpt-5.4-nano", "search_tools"),
        ("openai:gpt-5.2", "search_tools"),
        ("anthropic:claude-haiku-4-5", "tool_search_tool_bm25"),
        ("anthropic:claude-opus-4-1", "search_tools"),
        ("openrouter:openai/gpt-5.4", "search_tools"),
    ],
)
def test_the_search_is_native_where_host_and_model_have_one(client, name, search):
    body = client.prepare(providers.model(name), Request("Hi", tools=TOOLS)).body
    assert list(offered(body))[-1] == search
    assert ("refund" in still_deferred(body)) == (search != "search_tools")


@pytest.mark.parametrize("protocol", NATIVE)
async def test_the_tools_stay_the_same_after_a_search(client, server, protocol):
    await searched(client, server, protocol)
    first, second = (request.json for request in server.requests)
    assert first["tools"] == second["tools"]
    assert "refund" in still_deferred(second)
    assert "tool_search" in json.dumps(second.get("input") or second["messages"])


@pytest.mark.parametrize("source", [*NATIVE, "chat"])
@pytest.mark.parametrize("protocol", NATIVE)
async def test_what_another_search_found_is_loaded(client, server, source, protocol):
    history = await searched(client, server, source)
    body = client.prepare(server.model(protocol), Request(history, tools=TOOLS)).body
    assert {"get_weather", "refund", SEARCH[protocol]} <= offered(body).keys()
    assert ("get_weather" in still_deferred(body)) == (source == protocol)
    for item in body.get("input", ()):
        if item.get("name") == "refund":
            assert item.get("namespace") == ("refund" if source == protocol else None)


@pytest.mark.parametrize("source", NATIVE)
@pytest.mark.parametrize("same_provider", [True, False])
async def test_a_local_search_takes_over_native_findings(client, server, source, same_provider):
    history = await searched(client, server, source)
    model = server.model(source, OLD[source]) if same_provider else server.model("gemini")
    body = client.prepare(model, Request(history, tools=TOOLS)).body
    assert list(offered(body)) == ["clock", "search_tools", "get_weather", "refund"]
    for trace in ("tool_search", "namespace", "rs_1", "fc_1"):
        assert trace not in json.dumps(body)


async def test_a_native_model_may_still_call_the_local_search(client, server):
    server.script(Reply(calls=[Call("search_tools", {"query": "money"})]), "Done.")
    await run(client, server.model("messages"), Request("Hi", tools=TOOLS))
    assert still_deferred(server.requests[1].json) == ["get_weather", "crm_lookup"]


async def test_a_call_gains_the_namespace_of_a_deferred_tool(client, server):
    history = await searched(client, server, "messages")
    body = client.prepare(server.model(), Request(history, tools=catalog())).body
    assert [item["namespace"] for item in body["input"] if "arguments" in item] == ["refund"]


async def test_references_to_removed_tools_are_left_out(client, server):
    history = await searched(client, server, "messages")
    tools = [tool for tool in TOOLS if tool.name != "get_weather"]
    prepared = client.prepare(server.model("messages"), Request(history, tools=tools))
    found = prepared.body["messages"][1]["content"][1]["content"]["tool_references"]
    assert found == [{"type": "tool_reference", "tool_name": "refund"}]
    assert prepared.warnings == ("References to tools that are gone were left out: get_weather.",)


def test_an_imported_reference_to_a_removed_tool_goes_as_text(client, server):
    use = {"type": "tool_use", "id": "t", "name": "find", "input": {}}
    reference = {"type": "tool_reference", "tool_name": "refund"}
    result = {"type": "tool_result", "tool_use_id": "t", "content": [reference]}
    turns = [("user", "Hi"), ("assistant", [use]), ("user", [result])]
    request = from_wire("messages", [{"role": role, "content": said} for role, said in turns])
    for tools, content in (TOOLS, [reference]), (TOOLS[:1], "[tool_reference]\nrefund"):
        body = client.prepare(server.model("messages"), evolve(request, tools=tools)).body
        assert body["messages"][-1]["content"][0]["content"] == content


@pytest.mark.parametrize("protocol", NATIVE)
def test_the_flag_is_sent_without_a_search(client, server, protocol):
    prepared = client.prepare(server.model(protocol), Request("Hi", tools=catalog()[1:3]))
    assert still_deferred(prepared.body) == ["get_weather", "refund"]
    assert "Nothing can find" in prepared.warnings[0]


@pytest.mark.parametrize("protocol", NATIVE)
def test_a_forced_tool_is_loaded(client, server, protocol):
    request = Request("Hi", tools=TOOLS, tool_choice="refund")
    body = client.prepare(server.model(protocol), request).body
    assert "refund" in offered(body).keys() - still_deferred(body)


def test_only_messages_can_force_its_search(client, server):
    request = Request("Hi", tools=TOOLS, tool_choice=TOOLS[-1])
    body = client.prepare(server.model("messages"), request).body
    assert body["tool_choice"] == {"type": "tool", "name": "tool_search_tool_bm25"}
    with pytest.raises(RequestError, match="local=True"):
        client.prepare(server.model("responses"), request)


def test_the_cache_hint_avoids_deferred_tools(client, server):
    request = Request("Hi", tools=[ToolSearch(), *catalog()], cache_tools=True)
    specs = offered(client.prepare(server.model("messages"), request).body)
    assert [name for name, spec in specs.items() if "cache_control" in spec] == ["clock"]


def test_deferred_tools_share_the_strict_budget(server):
    tools = [ToolSearch(), *(tool(f"t{n}", defer=True, namespace="a") for n in range(21))]
    client = Client(policy=policy.auto_strict)
    specs = client.prepare(server.model("messages"), Request("Hi", tools=tools)).body["tools"]
    assert [spec.get("strict") for spec in specs] == [None, *[True] * 20, False]


@pytest.mark.parametrize("source", [*NATIVE, "chat"])
@pytest.mark.parametrize(
    ("protocol", "document", "schema"),
    [
        ("responses", "openai-2026-08-21.json", "CreateResponse"),
        ("chat", "openai-2026-08-21.json", "CreateChatCompletionRequest"),
        ("messages", "anthropic-2026-07-28.json", "CreateMessageParams"),
    ],
)
async def test_requests_fit_the_vendors_definitions(
    client, server, source, protocol, document, schema
):
    options = {
        "messages": {"input_examples": [{"id": "7"}], "allowed_callers": ["direct"]},
        "responses": {"allowed_callers": ["programmatic"]},
    }
    tools = [*TOOLS, tool("merge", namespace="crm", options=options), tool("a", namespace="b")]
    request = Request(await searched(client, server, source), tools=tools, tool_choice="crm_merge")
    body = Client(policy=policy.non_strict).prepare(server.model(protocol), request).body
    assert violations(document, schema, body) == []
