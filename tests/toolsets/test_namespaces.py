import json

import pytest
from attrs import evolve

from tests.toolsets.support import (
    CRM,
    ID,
    PROTOCOLS,
    followed_up,
    function_call,
    offered,
    responses_reply,
    results,
    run,
    tool,
)
from toolwire import (
    Client,
    FreeformTool,
    HostedTool,
    PartialArguments,
    Request,
    RequestError,
    SchemaRefusedError,
    Tool,
    ToolCallStarted,
    ToolDefinitionError,
    dispatch,
    dumps,
    loads,
    policy,
)
from toolwire.testing import Call, ErrorReply, Reply

FLAT = PROTOCOLS[1:]
TOOLS = [
    tool("lookup", "By id.", namespace="crm"),
    tool("lookup"),
    tool("lookup", namespace="billing"),
    tool("merge", namespace=CRM),
]


def test_responses_groups_the_tools(client, server):
    tools = [*TOOLS, FreeformTool("query", namespace="billing", defer=True)]
    crm, plain, billing = client.prepare(server.model(), Request("Hi", tools=tools)).body["tools"]
    assert (crm["type"], crm["name"], crm["description"]) == ("namespace", "crm", CRM.description)
    assert [member["name"] for member in crm["tools"]] == ["lookup", "merge"]
    assert plain == {"type": "function", "name": "lookup", "parameters": ID}
    assert billing["description"] == "The billing tools."
    assert billing["tools"][1] == {"type": "custom", "name": "query", "defer_loading": True}


@pytest.mark.parametrize("protocol", FLAT)
async def test_flat_names_are_mapped_back(client, server, protocol):
    server.script(Reply(calls=[Call("billing_lookup", {"id": "7"})]), "Done.")
    request = Request("Hi", tools=TOOLS)
    async with client.run(server.model(protocol), request, partial=True) as running:
        events = [e async for e in running if isinstance(e, ToolCallStarted | PartialArguments)]
        outcome = await running.result()
    specs = offered(server.requests[0].json)
    assert list(specs) == ["crm_lookup", "lookup", "billing_lookup", "crm_merge"]
    assert specs["crm_merge"]["description"] == CRM.description
    named = [*events, *outcome.messages[1].tool_calls]
    assert {(one.namespace, one.name) for one in named} == {("billing", "lookup")}
    assert {type(event) for event in events} == {ToolCallStarted, PartialArguments}
    assert results(outcome) == ["billing/lookup:7"]

    history = loads(dumps(followed_up(outcome)))
    [call] = [
        i for i in client.prepare(server.model(), Request(history)).body["input"] if "name" in i
    ]
    assert (call["namespace"], call["name"]) == ("billing", "lookup")


@pytest.mark.parametrize("protocol", FLAT)
async def test_a_native_call_moves_to_a_flat_provider(client, server, protocol):
    server.script(responses_reply(function_call("lookup", "crm")), "Done.")
    outcome = await run(client, server.model(), Request("Hi", tools=TOOLS))
    assert results(outcome) == ["crm/lookup:7"]
    assert server.requests[1].json["input"][1] == function_call("lookup", "crm")
    text = json.dumps(client.prepare(server.model(protocol), Request(followed_up(outcome))).body)
    assert '"crm_lookup"' in text
    assert '"lookup"' not in text


@pytest.mark.parametrize(
    ("name", "namespace", "answer"),
    [
        ("lookup", None, "/lookup:7"),
        ("lookup", "lookup", "/lookup:7"),
        ("same", "same", "same/same:7"),
        ("lookup", "admin", 'Unknown tool "admin_lookup"'),
    ],
)
async def test_a_call_reaches_only_its_own_tool(client, server, name, namespace, answer):
    server.script(responses_reply(function_call(name, namespace)), "Done.")
    request = Request("Hi", tools=[*TOOLS, tool("same", namespace="same")])
    assert results(await run(client, server.model(), request))[0].startswith(answer)


async def test_a_namespace_in_wire_form_needs_none_on_its_handlers(client, server):
    member = {"type": "function", "name": "lookup", "parameters": ID}
    group = HostedTool({"type": "namespace", "name": "crm", "description": "", "tools": [member]})
    server.script(responses_reply(function_call("lookup", "crm")))
    response = await client.generate(server.model(), Request("Hi", tools=[group]))
    assert (await dispatch([tool("lookup")], response.tool_calls[0])).text == "/lookup:7"
    body = client.prepare(server.model(), Request(["Hi", response.message], tools=[group])).body
    assert body["input"][1]["namespace"] == "crm"


async def test_long_names_are_shortened_and_stay_apart(client, server):
    tools = [tool("x" * 40 + end, namespace="n" * 40) for end in "ab"]
    server.script(lambda got: Reply(calls=[Call([*offered(got.json)][1], {"id": "7"})]), "Done.")
    request = Request("Hi", tools=tools, tool_choice=tools[1])
    outcome = await run(client, server.model("chat"), request)
    first, second = (received.json for received in server.requests)
    name = first["tool_choice"]["function"]["name"]
    assert (len(name), name) == (64, [*offered(first)][1])
    assert second["messages"][1]["tool_calls"][0]["function"]["name"] == name
    assert results(outcome)[0].endswith("xb:7")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_colliding_names_are_refused(client, server, protocol):
    with pytest.raises(ToolDefinitionError, match="Two tools are named 'crm_merge'"):
        client.prepare(server.model(protocol), Request("Hi", tools=[*TOOLS, tool("crm_merge")]))


@pytest.mark.parametrize("choice", [TOOLS[3], "crm_merge", "merge"])
def test_a_tool_is_forced_by_either_name(client, server, choice):
    request = Request("Hi", tools=TOOLS, tool_choice=choice)
    for protocol, name in ("responses", "crm.merge"), ("messages", "crm_merge"):
        assert client.prepare(server.model(protocol), request).body["tool_choice"]["name"] == name


def test_an_ambiguous_choice_is_refused(client, server):
    request = Request("Hi", tools=[TOOLS[0], TOOLS[2]], tool_choice="lookup")
    with pytest.raises(RequestError, match="could be crm_lookup or billing_lookup"):
        client.prepare(server.model(), request)


@pytest.mark.parametrize("strict", [True, False, None])
def test_strict_is_sent_as_given(client, server, strict):
    tools = [tool("lookup", namespace="crm", defer=True, strict=strict)]
    [group] = client.prepare(server.model(), Request("Hi", tools=tools)).body["tools"]
    [flat] = client.prepare(server.model("messages"), Request("Hi", tools=tools)).body["tools"]
    expected = "absent" if strict is None else strict
    assert group["tools"][0].get("strict", "absent") == flat.get("strict", "absent") == expected


async def test_each_tool_restores_its_own_arguments(server):
    optional = Tool.from_schema("lookup", ID | {"required": []}, namespace="crm")
    nullable = evolve(optional, namespace="billing", strict=False)
    calls = [function_call("lookup", n, id=n, call_id=n) for n in ("crm", "billing")]
    server.script(responses_reply(*(call | {"arguments": '{"id":null}'} for call in calls)))
    async with Client(policy=policy.auto_strict) as client:
        response = await client.generate(server.model(), Request("Hi", tools=[optional, nullable]))
    assert [call.arguments for call in response.tool_calls] == [{}, {"id": None}]


async def test_a_refusal_counts_a_namespace_as_one_tool(client, server):
    refusal = {"code": "invalid_function_parameters", "param": "tools[1].parameters"}
    server.script(ErrorReply(400, "Invalid schema.", **refusal))
    with pytest.raises(SchemaRefusedError) as raised:
        await client.generate(server.model(), Request("Hi", tools=[*TOOLS[::3], tool("clock")]))
    assert raised.value.tool == "clock"


async def test_a_script_calls_a_tool_by_its_joined_name(client, server):
    query = FreeformTool("query", namespace="crm", execute=str.upper)
    server.script(Reply(calls=[Call("crm_merge", {"id": "7"}), Call("crm_query", "all")]), "Done.")
    outcome = await run(client, server.model(), Request("Hi", tools=[*TOOLS, query]))
    assert results(outcome) == ["crm/merge:7", "ALL"]
    calls = server.requests[1].json["input"][1:3]
    assert [(call["namespace"], call["name"]) for call in calls] == [
        ("crm", "merge"),
        ("crm", "query"),
    ]


async def test_a_strict_schema_is_checked_inside_a_namespace(client, server):
    tools = [tool("clock"), tool("merge", namespace="crm", strict=True)]
    with pytest.raises(SchemaRefusedError) as raised:
        await client.generate(server.model(), Request("Hi", tools=tools))
    assert raised.value.tool == "merge"
