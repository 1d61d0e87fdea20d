import copy
import gc
import json
import weakref
from itertools import groupby
from operator import is_
from typing import Annotated, Any

import pytest
from attrs import evolve, frozen

from tests.strict.schemas import (
    FOLDER,
    INTEGER,
    NULLABLE,
    OBJECT,
    ROOT_UNION,
    STRING,
    array,
    closed,
    obj,
    ref,
)
from tests.support.reference import json_lines
from toolwire import (
    Client,
    FreeformTool,
    HostedItem,
    HostedTool,
    Message,
    Output,
    Reasoning,
    Replay,
    Request,
    Text,
    Tool,
    ToolCall,
    ToolDefinition,
    ToolSearch,
    providers,
)
from toolwire.errors import RequestError, SchemaError, SchemaRefusedError, ToolDefinitionError
from toolwire.policy import (
    auto_strict,
    codex_parity,
    compose,
    default_strict,
    no_store,
    non_strict,
    repair_or_omit,
    repair_schemas,
    strip_item_ids,
)
from toolwire.strict import check
from toolwire.testing import Call, Reply, ScriptedServer
from toolwire.tools import legal_names
from toolwire.wire.openai_responses import ResponsesOptions

LOCAL = {"api_key": "dummy", "base_url": "http://127.0.0.1:9/v1"}
MODEL = providers.OpenAI(**LOCAL).responses("m")
BOOKS = obj("shelf", shelf=STRING, genre=STRING)
DANGLING = obj(a=ref("missing"))


def claude():
    return providers.Anthropic(**LOCAL).model("claude")


def prepare(policy, tools=(), model=MODEL, messages="Hi", **settings):
    return Client(policy=policy).prepare(model, Request(messages, tools=tools, **settings))


def flags(prepared):
    return [tool.get("function", tool).get("strict", "unset") for tool in prepared.body["tools"]]


def three(schema=BOOKS):
    return [Tool.from_schema(f"t{flag}", schema, strict=flag) for flag in (True, False, None)]


def history():
    def replay(**data):
        return Replay("openai", "responses", data)

    call = ToolCall("call_1", "f", {}, replay=replay(id="fc_1"))
    said = Message.assistant(
        Reasoning(
            "", replay=replay(type="reasoning", id="rs_1", summary=[], encrypted_content="X")
        ),
        HostedItem("web_search_call", replay(type="web_search_call", id="ws_1")),
        Text("Looking.", replay=replay(id="msg_1", phase="commentary")),
        call,
    )
    return [Message.user("Hi"), said, Message.tool(call, "ok")]


def ids(prepared):
    return [item["id"] for item in prepared.body["input"] if "id" in item]


# Codex parity


def test_without_a_policy_true_false_and_unset_are_three_bodies():
    prepared = prepare(None, three())
    assert flags(prepared) == [True, False, "unset"]
    assert [tool["parameters"] for tool in prepared.body["tools"]] == [BOOKS] * 3
    assert "store" not in prepared.body


@pytest.mark.parametrize("protocol", ["responses", "chat"])
@pytest.mark.parametrize("provider", ["OpenAI", "Azure", "BedrockMantle"])
def test_codex_parity_sends_false_even_for_true(provider, protocol):
    model = getattr(providers, provider)(**LOCAL).model("m", protocol)
    tools = [*three(), ToolDefinition("plain", None, BOOKS, True)]
    prepared = prepare(codex_parity, tools, model)
    assert flags(prepared) == [False] * 4
    assert prepared.body["store"] is False


@pytest.mark.parametrize("provider", ["OpenAICompatible", "Anthropic", "OpenRouter"])
def test_codex_parity_leaves_other_providers_alone(provider):
    request = Request(history(), tools=three())
    assert codex_parity(request, getattr(providers, provider)(**LOCAL).model("m")) is request


def test_codex_parity_leaves_other_tools_and_the_output_alone():
    tools = [FreeformTool("free"), HostedTool({"type": "web_search"})]
    prepared = prepare(codex_parity, tools, output=Output(closed(a=STRING), strict=True))
    assert flags(prepared) == ["unset", "unset"]
    assert prepared.body["text"]["format"]["strict"] is True


def test_only_item_ids_are_stripped():
    prepared = prepare(codex_parity, messages=history())
    assert ids(prepared) == []
    sent = json.dumps(prepared.body["input"])
    assert sent.count("call_1") == 2 and '"X"' in sent and "commentary" in sent


@pytest.mark.parametrize(
    "asked",
    [
        {"store": True},
        {"options": ResponsesOptions(extra={"store": True})},
        {"extra_body": {"store": True}},
    ],
)
def test_asking_for_storage_keeps_the_ids(asked):
    prepared = prepare(codex_parity, messages=history(), **asked)
    assert prepared.body["store"] is True
    assert ids(prepared) == ["rs_1", "ws_1", "msg_1", "fc_1"]


def test_storage_is_read_where_it_wins_on_the_wire():
    prepared = prepare(codex_parity, messages=history(), store=True, extra_body={"store": False})
    assert (prepared.body["store"], ids(prepared)) == (False, [])


def test_the_parts_work_alone():
    def effects(policy):
        prepared = prepare(policy, three(), messages=history())
        return flags(prepared) == [False] * 3, "store" in prepared.body, not ids(prepared)

    assert effects(non_strict) == (True, False, False)
    assert effects(no_store) == (False, True, False)
    assert effects(strip_item_ids) == (False, False, True)


@pytest.mark.parametrize(
    "policy", [codex_parity, auto_strict, repair_schemas, repair_or_omit, default_strict(True)]
)
def test_no_policy_mutates_its_input_and_each_is_idempotent(policy):
    def make():
        broken = ToolDefinition("broken", None, obj(a={"type": "array"}))
        return Request(history(), tools=[*three(), broken], output=copy.deepcopy(BOOKS))

    request = make()
    once = policy(request, MODEL)
    assert request == make() != once
    assert policy(once, MODEL) == once


def test_policies_keep_neither_messages_nor_handlers_alive():
    class Agent:
        def __init__(self):
            self.tools = [Tool.from_schema("t", OBJECT, execute=self.handle)]
            self.messages = history()

        def handle(self, arguments): ...

    agent = Agent()
    prepare([repair_schemas, auto_strict, codex_parity], agent.tools, messages=agent.messages)
    watched = [weakref.ref(agent), weakref.ref(agent.messages[1])]
    del agent
    gc.collect()
    assert [each() for each in watched] == [None, None]


# Strict flags


def test_default_strict_fills_only_unset_flags_and_rewrites_no_raw_schema():
    prepared = prepare(default_strict(True), three(), output=BOOKS)
    assert flags(prepared) == [True, False, True]
    assert prepared.body["tools"][2]["parameters"] == BOOKS
    assert prepared.body["text"]["format"]["strict"] is True
    assert flags(prepare(default_strict(False), three())) == [True, False, False]
    with pytest.raises(RequestError, match="True or False"):
        default_strict(None)


def test_compose_runs_from_left_to_right():
    assert flags(prepare(compose(default_strict(True), non_strict), three())) == [False] * 3
    assert flags(prepare(compose(default_strict(False), auto_strict), three()))[2] is False


def test_compose_is_the_same_as_a_list_when_a_policy_adds_a_search():
    def add_search(request, model):
        return evolve(request, tools=[*request.tools, ToolSearch(local=True)])

    tools = [Tool.from_schema("hidden", BOOKS, defer=True)]
    listed = prepare([add_search, non_strict], tools)
    assert flags(listed) == [False]
    assert prepare(compose(add_search, non_strict), tools) == listed
    assert prepare([compose(compose(add_search), non_strict)], tools) == listed


@pytest.mark.parametrize(
    "policy", [auto_strict, codex_parity, default_strict(True), non_strict, repair_schemas]
)
def test_a_policy_gives_the_same_objects_each_time(policy):
    no_root_type = {"properties": {"a": {"type": "string"}}}
    tools = [Tool.from_schema("a", no_root_type), ToolDefinition("b", None, no_root_type)]
    reply = Message.assistant(Text("Hi", replay=Replay("openai", "responses", {"id": "msg_1"})))
    request, model = Request(["Hi", reply], tools=tools), providers.model("openai:gpt-5.5")
    first, second = policy(request, model), policy(request, model)
    assert first.tools != request.tools
    assert all(map(is_, first.tools + first.messages, second.tools + second.messages))


def test_auto_strict_converts_what_it_can_and_says_why_not():
    others = [ToolDefinition("dangling", None, DANGLING), ToolDefinition("text", None, STRING)]
    prepared = prepare(auto_strict, [*three(), *others])
    assert flags(prepared) == [True, False, True, False, False]
    sent = [tool["parameters"] for tool in prepared.body["tools"]]
    assert check(sent.pop(2), "openai") == []
    assert sent == [BOOKS, BOOKS, DANGLING, STRING]
    first, second = prepared.warnings
    assert "'dangling'" in first and "/properties/a" in first and "'text'" in second


def test_auto_strict_sees_a_definition_that_has_changed():
    definition = ToolDefinition("t", None, obj(a=STRING))
    prepare(auto_strict, [definition])
    schema = copy.deepcopy(definition.input_schema)
    schema["properties"]["b"] = STRING
    definition = evolve(definition, input_schema=schema)
    assert prepare(auto_strict, [definition]).body["tools"][0]["parameters"]["required"] == [
        "a",
        "b",
    ]


def test_auto_strict_where_there_is_no_flag_warns_once():
    model = evolve(MODEL, route=evolve(MODEL.route, strict=False))
    prepared = prepare(auto_strict, [ToolDefinition(name, None, BOOKS) for name in "ab"], model)
    assert flags(prepared) == ["unset", "unset"]
    [warning] = prepared.warnings
    assert "tool 'a', tool 'b'" in warning and "no strict flag" in warning


@frozen
class Book:
    title: str
    pages: int = 100


@pytest.mark.parametrize(
    ("shape", "reply", "value"),
    [
        (BOOKS, {"shelf": "a", "genre": None}, {"shelf": "a"}),
        (Book, {"title": "a", "pages": None}, Book("a")),
    ],
)
async def test_auto_strict_covers_the_output(shape, reply, value):
    async with ScriptedServer(Reply(json.dumps(reply))) as server, Client(policy=auto_strict) as c:
        response = await c.generate(server.model(), Request("Hi", output=shape))
    assert server.requests[0].json["text"]["format"]["strict"] is True
    assert response.output == value


def test_an_output_that_does_not_convert_is_sent_as_it_is():
    prepared = prepare(auto_strict, output=DANGLING)
    sent = prepared.body["text"]["format"]
    assert (sent["strict"], sent["schema"]) == (False, DANGLING)
    assert "the output" in prepared.warnings[0]


async def run(policy, schema, arguments):
    """One call through the loop: what the handler received, the result, and the requests."""
    received = []
    tool = Tool.from_schema("t", schema, execute=lambda given: received.append(given) or "ok")
    script = Reply(calls=[Call("t", arguments)]), Reply("Done.")
    async with (
        ScriptedServer(*script) as server,
        Client(policy=policy) as client,
        client.run(server.model(), Request("Hi", tools=[tool])) as running,
    ):
        return received, await running.result(), [request.json for request in server.requests]


async def test_handlers_see_the_original_shape_and_history_replays_what_was_written():
    schema = obj("id note", id=INTEGER, size=STRING | {"enum": ["S", "L"]}, note=NULLABLE)
    written = {"id": 1, "size": None, "note": None}
    received, result, (first, second) = await run(auto_strict, schema, written)
    size = first["tools"][0]["parameters"]["properties"]["size"]
    assert "null" in size["type"] and None in size["enum"]
    [call] = [call for message in result.messages for call in message.tool_calls]
    assert received == [call.arguments] == [{"id": 1, "note": None}]
    assert json.loads(second["input"][1]["arguments"]) == written


async def test_a_map_reaches_the_handler_as_a_map():
    written = {"labels": [{"key": "team", "value": "red"}]}
    received, _, _ = await run(auto_strict, obj(labels=OBJECT), written)
    assert received == [{"labels": {"team": "red"}}]


@pytest.mark.parametrize(
    ("written", "words"),
    [({"tags": ["a", "a"], "labels": None}, "non-unique"), ({"labels": [1]}, "/labels")],
)
async def test_a_moved_constraint_or_a_bad_encoding_goes_back_to_the_model(written, words):
    schema = obj(tags=array(STRING, uniqueItems=True), labels=OBJECT)
    received, _, (_, second) = await run(auto_strict, schema, written)
    assert received == []
    assert words in second["input"][-1]["output"]


def test_references_pass_through_or_convert_or_are_refused_by_name():
    line = obj(
        start=obj(x=INTEGER), end={"$ref": "#/properties/start", "description": "Last point"}
    )
    tools = [Tool.from_schema("folder", FOLDER), Tool.from_schema("line", line)]
    loose = prepare([repair_schemas, codex_parity], tools)
    assert [tool["parameters"] for tool in loose.body["tools"]] == [FOLDER, line]
    strict = prepare(auto_strict, tools)
    assert flags(strict) == [True, True]
    assert '{"$ref": "#"}' in json.dumps(strict.body) and "Last point" in json.dumps(strict.body)
    refused = prepare(auto_strict, tools, claude())
    assert flags(refused) == [False, True]
    assert "'folder'" in refused.warnings[0] and "recursive" in refused.warnings[0]


FIVE = obj(**dict.fromkeys("abcde", STRING))


@pytest.mark.parametrize(
    ("schema", "count", "words"), [(FIVE, 5, "24 optional"), (closed(), 21, "20 strict tools")]
)
async def test_auto_strict_keeps_within_anthropics_budgets(schema, count, words):
    tools = [Tool.from_schema(f"t{n}", schema) for n in range(count)]
    prepared = prepare(auto_strict, tools, claude())
    assert flags(prepared) == [True] * (count - 1) + [False]
    assert "null" not in json.dumps(prepared.body["tools"])
    assert words in prepared.warnings[0]
    everything = [evolve(tool, strict=True, convert=True) for tool in tools]
    async with ScriptedServer(default=Reply("Hi")) as server, Client(policy=auto_strict) as client:
        await client.generate(server.model("messages"), Request("Hi", tools=tools))
        with pytest.raises(SchemaRefusedError, match=r"t0: \d, t1: \d"):
            await client.generate(server.model("messages"), Request("Hi", tools=everything))


def test_explicit_flags_and_the_output_spend_the_budget_first():
    tools = [Tool.from_schema(f"t{n}", FIVE) for n in range(4)]
    tools += [Tool.from_schema("last", FIVE, strict=True, convert=True)]
    tools += [Tool.from_schema("small", obj(a=STRING))]
    prepared = prepare(auto_strict, tools, claude(), output=FIVE)
    assert flags(prepared) == [True, True, False, False, True, True]


# Repairs

SET = [
    ToolDefinition("sound", None, BOOKS),
    ToolDefinition("bare", None, OBJECT),
    Tool.from_schema("rows", obj(rows={"type": "array"})),
    Tool.from_schema("union", ROOT_UNION),
]


def test_a_tool_beyond_repair_is_named_before_sending():
    with pytest.raises(SchemaError, match=r"'union'.*the root.*repair_or_omit"):
        prepare(repair_schemas, SET)
    with pytest.raises(SchemaError, match=r"'union'.*tool_choice"):
        prepare(repair_or_omit, SET, tool_choice="union")


async def test_one_bad_tool_no_longer_fails_the_request():
    async with ScriptedServer(default=Reply("Hi")) as server:
        async with Client(policy=codex_parity) as client:
            with pytest.raises(SchemaRefusedError) as caught:
                await client.generate(server.model(), Request("Hi", tools=SET))
        assert caught.value.tool == "bare"
        for policy in ([codex_parity, repair_or_omit], [auto_strict, repair_schemas]):
            async with Client(policy=policy) as client:
                assert (
                    await client.generate(server.model(), Request("Hi", tools=SET))
                ).text == "Hi"
    sent = [tool["parameters"] for tool in server.requests[1].json["tools"]]
    assert sent == [BOOKS, OBJECT | {"properties": {}}, obj(rows=array({}))]
    assert len(server.requests[2].json["tools"]) == 4
    assert "'union'" in prepare(repair_or_omit, SET).warnings[0]


async def test_a_repaired_tool_still_runs():
    received, _, _ = await run(repair_schemas, obj(rows={"type": "array"}), {"rows": [1, "a"]})
    assert received == [{"rows": [1, "a"]}]


def test_names_that_a_provider_refuses_are_a_local_error_or_become_legal():
    chat = providers.OpenAI(**LOCAL).chat("m")
    names = ["notes.add", "notes_add", "n" * 70]
    for name in names[::2]:
        with pytest.raises(ToolDefinitionError, match=name):
            prepare(codex_parity, [ToolDefinition(name, None, BOOKS)], chat)
    tools = [ToolDefinition(name, None, BOOKS) for name in legal_names(names)]
    sent = prepare(auto_strict, tools, chat).body["tools"]
    assert len({tool["function"]["name"] for tool in sent}) == 3


@pytest.mark.parametrize("protocol", ["responses", "messages"])
@pytest.mark.parametrize("policy", [codex_parity, auto_strict])
async def test_every_real_servers_tool_set_is_accepted(policy, protocol):
    def server_of(tool):
        return tool["server"]

    corpus = sorted(json_lines("tool-schemas/mcp-tools.jsonl"), key=server_of)
    async with (
        ScriptedServer(default=Reply("Hi")) as server,
        Client(policy=[policy, repair_schemas]) as client,
    ):
        for _, group in groupby(corpus, server_of):
            listed = list(group)
            tools = [
                Tool.from_schema(name, tool["input_schema"], description=tool["description"])
                for name, tool in zip(legal_names(t["name"] for t in listed), listed, strict=True)
            ]
            await client.generate(server.model(protocol), Request("Hi", tools=tools))
    assert sum(len(request.json["tools"]) for request in server.requests) == len(corpus)


def test_a_repaired_typed_tool_still_takes_null_for_its_default():
    def plot(points: Annotated[Any, {"type": "array"}], label: str | None = None): ...

    [sent] = prepare([repair_schemas, auto_strict], [Tool.make(plot)]).body["tools"]
    assert sent["parameters"]["properties"]["label"]["type"] == ["string", "null"]
