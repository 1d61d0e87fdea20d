import gc
import weakref

import pytest
from attrs import evolve

from tests.toolsets.support import PROTOCOLS, catalog, offered, results, run, tool
from toolwire import (
    DEFER,
    Client,
    Message,
    Reasoning,
    Replay,
    Request,
    RunState,
    ToolCall,
    ToolDefinitionError,
    ToolSearch,
    dispatch,
    policy,
)
from toolwire.testing import Call, Reply
from toolwire.tools import search as searching


def searches(query):
    return Reply(calls=[Call("search_tools", {"query": query})])


def calls(name, id="7"):
    return Reply(calls=[Call(name, {"id": id})])


def sent(server):
    return [list(offered(request.json)) for request in server.requests]


async def found(tools, query, **settings):
    call = ToolCall("1", "search_tools", {"query": query})
    result = await dispatch([*tools, ToolSearch(**settings)], call)
    return [line.removeprefix("- ") for line in result.text.splitlines()[1:]]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_what_is_found_is_offered_from_the_next_step(client, server, protocol):
    server.script(searches("money back"), searches("forecasts"), calls("refund"), "Done.")
    request = Request("Hi", tools=[*catalog(), ToolSearch(local=True)])
    outcome = await run(client, server.model(protocol), request)
    first = ["clock", "search_tools"]
    assert sent(server) == [first, [*first, "refund"], *[[*first, "refund", "get_weather"]] * 2]
    assert results(outcome)[-1] == "/refund:7"
    assert all(b"defer_loading" not in request.body for request in server.requests)
    assert not outcome.response.warnings


async def test_the_search_says_which_namespaces_it_covers(client, server):
    body = client.prepare(
        server.model("chat"), Request("Hi", tools=[*catalog(), ToolSearch()])
    ).body
    assert offered(body)["search_tools"]["description"].endswith("\ncrm: Customer records.")


@pytest.mark.parametrize("status", ["before the search ran", "after it"])
async def test_a_resumed_run_keeps_its_findings(client, server, status):
    server.script(searches("account"), calls("crm_lookup"), "Done.")
    stop = {"approve": lambda call: DEFER} if status.startswith("before") else {"max_steps": 1}
    request = Request("Hi", tools=[*catalog(), ToolSearch()])
    async with client.run(server.model("chat"), request, **stop) as first:
        await first.result()
    state = RunState.loads(first.state.dumps())
    again = Request([], tools=[*catalog(), ToolSearch()])
    outcome = await run(client, server.model("gemini"), again, state=state, approve=lambda _: True)
    assert sent(server)[1] == ["clock", "search_tools", "crm_lookup"]
    assert results(outcome)[-1] == "crm/lookup:7"


async def test_findings_outlast_a_conversation_that_the_provider_stores(client, server):
    server.script(searches("forecast"), calls("clock"), calls("clock"), "Done.")
    tools = [*catalog(), ToolSearch(local=True)]
    await run(client, server.model(), Request("Hi", tools=tools, extra_body={"conversation": "c"}))
    assert len(server.requests[-1].json["input"]) == 1
    assert sent(server)[-1] == ["clock", "search_tools", "get_weather"]


async def test_a_tool_that_is_called_unfound_is_checked_and_then_offered(client, server):
    server.script(calls("refund", id=7), calls("refund"), "Done.")
    request = Request("Hi", tools=[*catalog(), ToolSearch()])
    refused, answered = results(await run(client, server.model("chat"), request))
    assert refused.startswith("Invalid arguments for refund")
    assert (answered, sent(server)[1]) == ("/refund:7", ["clock", "search_tools", "refund"])


async def test_compaction_hides_what_only_the_summarised_turns_found(client, server):
    server.script(searches("forecast money"), calls("refund"), "Done.", "A summary.")
    model, tools = server.model("chat"), [*catalog(), ToolSearch()]
    history = (await run(client, model, Request("Hi", tools=tools))).messages
    summary = await client.compact(model, Request(history[:3], tools=tools))
    body = client.prepare(model, Request([*summary, *history[3:5]], tools=tools)).body
    assert list(offered(body)) == ["clock", "search_tools", "refund"]


async def test_a_tool_that_a_policy_removes_is_neither_found_nor_run(server):
    def no_money(request, model):
        kept = [tool for tool in request.tools if tool.name not in ("refund", "lookup")]
        return evolve(request, tools=kept)

    server.script(searches("refund"), calls("refund"), "Done.")
    async with Client(policy=no_money) as client:
        request = Request("Hi", tools=[*catalog(), ToolSearch()])
        nothing, unknown = results(await run(client, server.model("chat"), request))
    assert nothing.startswith("No tool matches")
    assert unknown.startswith('Unknown tool "refund"')
    assert b"crm" not in server.requests[0].body


@pytest.mark.parametrize("adds_search", [True, False])
async def test_a_policy_can_defer_every_tool(server, adds_search):
    search = [ToolSearch()]

    def defer_all(request, model):
        deferred = [evolve(tool, defer=True) for tool in request.tools]
        return evolve(request, tools=deferred + search * adds_search)

    server.script(searches("search for the time"), "Done.")
    async with Client(policy=[defer_all, policy.non_strict]) as client:
        tools = catalog()[:1] + search * (not adds_search)
        await run(client, server.model("chat"), Request("Hi", tools=tools))
    assert sent(server) == [["search_tools"], ["search_tools", "clock"]]
    assert {spec["strict"] for spec in offered(server.requests[1].json).values()} == {False}


def test_a_forced_tool_needs_no_finding(client, server):
    request = Request("Hi", tools=[*catalog(), ToolSearch()], tool_choice="refund")
    body = client.prepare(server.model("chat"), request).body
    assert list(offered(body)) == ["clock", "search_tools", "refund"]


def test_without_a_search_deferred_tools_are_sent_with_a_warning(client, server):
    prepared = client.prepare(server.model("chat"), Request("Hi", tools=catalog()))
    assert list(offered(prepared.body)) == ["clock", "get_weather", "refund", "crm_lookup"]
    assert "add ToolSearch()" in prepared.warnings[0]


@pytest.mark.parametrize("protocol", ["chat", "responses"])
def test_a_search_with_nothing_to_find_is_not_sent(client, server, protocol):
    request = Request("Hi", tools=[tool("clock"), ToolSearch()])
    assert list(offered(client.prepare(server.model(protocol), request).body)) == ["clock"]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([ToolSearch(), ToolSearch(name="other")], "more than one ToolSearch"),
        ([ToolSearch(), tool("search_tools", defer=True)], "Two tools are named 'search_tools'"),
        ([ToolSearch(), tool("a", defer=True), tool("a", defer=True)], "Two tools are named 'a'"),
        ([ToolSearch(name="no spaces")], "not a legal tool name"),
    ],
)
def test_mistakes_are_refused_before_any_search(client, server, tools, message):
    with pytest.raises(ToolDefinitionError, match=message):
        client.prepare(server.model("chat"), Request("Hi", tools=tools))


async def test_thinking_that_is_bound_to_the_earlier_tools_is_left_out(client, server):
    model, tools = server.model("messages", "claude-opus-5-5"), [*catalog(), ToolSearch(local=True)]
    history = [Message.user("Hi")]
    for name, arguments in ("search_tools", {"query": "refund"}), ("refund", {"id": "7"}):
        thought = Reasoning(name, replay=Replay("anthropic", "messages", {"signature": "signed"}))
        call = ToolCall(name, name, arguments)
        history += [Message.assistant(thought, call), Message("tool", await dispatch(tools, call))]
    turns = client.prepare(model, Request(history, tools=tools)).body["messages"]
    assert [b["thinking"] for turn in turns for b in turn["content"] if "thinking" in b] == [
        "refund"
    ]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("list", "list"),
        ("issues.list", "issues_list"),
        ("List lists", "list_lists"),
        ("creating repositories", "createRepository"),
        ("GITHUB", "createRepository"),
        ("天气", "weather"),
        ("größe", "size"),
    ],
)
async def test_ranking(query, first):
    tools = [
        tool("list_lists", "List the list of lists.", defer=True),
        tool("list", "Open ones, newest first.", defer=True, namespace="issues"),
        tool("list", "Show the entries of a folder on the disk.", defer=True),
        tool("createRepository", "At GitHub.", defer=True),
        tool("weather", "查询城市的天气预报", defer=True),
        tool("size", "Die GRÖSSE einer Datei.", defer=True),
    ]
    assert await found(tools, query, limit=1) == [first]


@pytest.mark.parametrize("query", ["", "?!", "zebra", "time"])
async def test_only_deferred_tools_that_match_are_found(query):
    assert await found(catalog(), query) == []


async def test_one_index_serves_a_tool_set_and_dies_with_it(server, monkeypatch):
    built = []

    class Counted(searching.Index):
        def __init__(self, entries):
            super().__init__(entries)
            built.append(weakref.ref(self))

    monkeypatch.setattr(searching, "Index", Counted)
    server.script(*[searches("forecast"), searches("money"), "Done."] * 2)
    tools = catalog()
    async with Client(policy=policy.auto_strict) as client:
        for _ in range(2):
            await run(client, server.model("chat"), Request("Hi", tools=[*tools, ToolSearch()]))
    assert [index() is not None for index in built] == [True]
    del tools
    gc.collect()
    assert built[0]() is None
