import attrs
import openai
import pytest

from tests.protocols.responses import sample
from tests.protocols.responses.vendor import violations
from toolwire import (
    CacheHint,
    Client,
    File,
    FreeformTool,
    HostedItem,
    HostedTool,
    Image,
    Message,
    Output,
    Reasoning,
    Replay,
    Request,
    RequestError,
    Text,
    Tool,
    ToolCall,
    ToolDefinition,
    ToolDefinitionError,
    dumps,
    loads,
)
from toolwire.policy import codex_parity
from toolwire.providers import OpenAI, OpenAICompatible
from toolwire.testing import RawReply
from toolwire.wire import openai_responses as wire

MODEL = OpenAI().responses("gpt-5.5")
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
PING = Tool.from_schema("ping", SCHEMA, description="Ping")
SQL = FreeformTool("sql", "Query", grammar="SELECT .*", syntax="regex")
CALL = ToolCall("call_1", "ping", {})
PNG, PDF = Image(b"\x89PNG"), File(b"%PDF")
PNG_PART = {"type": "input_image", "image_url": "data:image/png;base64,iVBORw==", "detail": "auto"}
PDF_PART = {
    "type": "input_file",
    "filename": "file.pdf",
    "file_data": "data:application/pdf;base64,JVBERg==",
}
CALL_ITEM = {"type": "function_call", "call_id": "call_1", "name": "ping", "arguments": "{}"}


def prepare(request, model=MODEL, policy=None):
    return Client(policy=policy).prepare(model, request)


def own(**data):
    return Replay("openai", "responses", data)


def said(role, *content):
    content = [{"type": "input_text", "text": c} if isinstance(c, str) else c for c in content]
    return {"type": "message", "role": role, "content": content}


def answer(output, kind="function_call_output", call_id="call_1"):
    return {"type": kind, "call_id": call_id, "output": output}


APPROVAL = {"type": "mcp_approval_response", "approval_request_id": "m", "approve": True}
FEATURES = {
    "settings": (
        Request(
            "Hi",
            system=["One.", "Two."],
            max_tokens=99,
            temperature=0,
            top_p=0.5,
            reasoning_effort="none",
            parallel_tool_calls=False,
            prompt_cache_key="k",
            store=False,
        ),
        {
            "instructions": "One.\n\nTwo.",
            "input": [said("user", "Hi")],
            "max_output_tokens": 99,
            "temperature": 0,
            "top_p": 0.5,
            "parallel_tool_calls": False,
            "prompt_cache_key": "k",
            "store": False,
        },
    ),
    "options merge with settings": (
        Request(
            "Hi",
            reasoning_effort="low",
            options=wire.ResponsesOptions(
                reasoning=wire.ReasoningOptions(summary="auto"), truncation="auto"
            ),
            extra_body={"truncation": "disabled"},
        ),
        {"reasoning": {"effort": "low", "summary": "auto"}, "truncation": "disabled"},
    ),
    "a forced function": (
        Request("Hi", tools=[PING], tool_choice=PING),
        {
            "tools": [
                {"type": "function", "name": "ping", "description": "Ping", "parameters": SCHEMA}
            ],
            "tool_choice": {"type": "function", "name": "ping"},
        },
    ),
    "any tool": (Request("Hi", tools=[PING], tool_choice="required"), {"tool_choice": "required"}),
    "a freeform tool": (
        Request(
            [
                Message.assistant(query := ToolCall("q", "sql", None, "SELECT 1", freeform=True)),
                Message.tool(query, "1"),
            ],
            tools=[SQL],
            tool_choice="sql",
        ),
        {
            "tools": [
                {
                    "type": "custom",
                    "name": "sql",
                    "description": "Query",
                    "format": {"type": "grammar", "syntax": "regex", "definition": "SELECT .*"},
                }
            ],
            "tool_choice": {"type": "custom", "name": "sql"},
            "input": [
                {"type": "custom_tool_call", "call_id": "q", "name": "sql", "input": "SELECT 1"},
                answer("1", "custom_tool_call_output", "q"),
            ],
        },
    ),
    "hosted tools": (
        Request(
            "Hi",
            tools=[HostedTool(wire.WebSearchTool()), HostedTool({"type": "image_generation"})],
            tool_choice="image_generation",
        ),
        {
            "tools": [{"type": "web_search"}, {"type": "image_generation"}],
            "tool_choice": {"type": "image_generation"},
        },
    ),
    "an answer to a hosted item": (
        Request(Message.hosted(HostedItem("mcp_approval_request", own(id="m")), APPROVAL)),
        {"input": [APPROVAL]},
    ),
    "media": (
        Request(Message.user(PNG, PDF, File(url="https://example.com/a"), Image(file_id="f"))),
        {
            "input": [
                said(
                    "user",
                    PNG_PART,
                    PDF_PART,
                    {"type": "input_file", "file_url": "https://example.com/a"},
                    {"type": "input_image", "file_id": "f", "detail": "auto"},
                )
            ]
        },
    ),
    "media in a result": (
        Request([Message.assistant(CALL), Message.tool(CALL, [PNG, PDF])]),
        {"input": [CALL_ITEM, answer([PNG_PART, PDF_PART])]},
    ),
    "an error result": (
        Request([Message.assistant(CALL), Message.tool(CALL, "Down.", is_error=True)]),
        {"input": [CALL_ITEM, answer("Error: Down.")]},
    ),
    "a later system message": (
        Request([Message.assistant("Hello"), Message.system("Be brief.")]),
        {
            "input": [
                {"type": "message", "role": "assistant", "content": "Hello"},
                said("developer", "Be brief."),
            ]
        },
    ),
    "stored history": (
        Request(Message.tool(CALL, {"n": 1}), previous_response_id="resp_1"),
        {"input": [answer('{"n":1}')], "previous_response_id": "resp_1"},
    ),
    "structured output": (
        Request("Hi", output=Output(SCHEMA, name="empty", strict=True)),
        {
            "text": {
                "format": {"type": "json_schema", "name": "empty", "schema": SCHEMA, "strict": True}
            }
        },
    ),
}


@pytest.mark.parametrize("feature", FEATURES)
def test_what_is_sent(feature):
    request, expected = FEATURES[feature]
    prepared = prepare(request)
    assert {key: prepared.body[key] for key in expected} == expected
    assert prepared.warnings == ()


@pytest.mark.parametrize("policy", [None, codex_parity])
@pytest.mark.parametrize("feature", FEATURES)
def test_openai_s_document_admits_it(feature, policy):
    assert violations(prepare(FEATURES[feature][0], policy=policy).body) == []


def test_openai_s_document_can_refuse():
    assert violations(prepare(Request("Hi", extra_body={"tools": [{"type": "function"}]})).body)


def test_nothing_is_sent_that_was_not_asked_for():
    prepared = prepare("Hi")
    assert prepared.url == "https://api.openai.com/v1/responses"
    assert prepared.body == {"model": "gpt-5.5", "input": [said("user", "Hi")], "stream": True}


@pytest.mark.parametrize("strict", [True, False, None])
@pytest.mark.parametrize("kind", ["typed", "dynamic", "definition"])
async def test_strict_reaches_the_wire_as_given(client, server, kind, strict):
    def ping(host: str, count: int = 1): ...

    tool = {
        "typed": Tool.make(ping, strict=strict),
        "dynamic": attrs.evolve(PING, strict=strict),
        "definition": ToolDefinition("ping", None, SCHEMA, strict),
    }[kind]
    server.script("Done")
    await client.generate(server.model(), Request("Hi", tools=[tool]))
    [sent] = server.requests[0].json["tools"]
    assert sent.get("strict", "no key") is ("no key" if strict is None else strict)


@pytest.fixture
async def history(client, server):
    server.script(RawReply(sample.EVENTS))
    reply = await client.generate(server.model(), "Hi")
    return loads(dumps([reply.message, *(Message.tool(call, "ok") for call in reply.tool_calls)]))


async def test_a_reply_goes_back_as_it_came(history):
    reasoning, message, *rest = prepare(Request(history, store=False)).body["input"]
    assert reasoning == sample.REASONING
    assert (message["id"], message["phase"]) == ("msg_1", "commentary")
    assert rest == [*sample.OUTPUT[2:], answer("ok"), answer("ok", call_id="call_2")]


@pytest.mark.parametrize("policy", [None, codex_parity])
async def test_openai_s_document_admits_a_replay(history, policy):
    assert violations(prepare(Request(history), policy=policy).body) == []


async def test_another_provider_gets_no_reasoning_or_item_ids(history):
    prepared = prepare(Request(history), OpenAICompatible("http://localhost/v1").responses("m"))
    assert [item for item in prepared.body["input"] if "id" in item] == []
    assert "BLOB" not in str(prepared.body)
    assert "left out" in prepared.warnings[0]


async def test_encrypted_reasoning_with_no_summary_is_replayed_whole(client, server):
    item = {"type": "reasoning", "id": "rs_a", "summary": [], "encrypted_content": "X"}
    server.script(RawReply(sample.completed(item, sample.call("{}", name="ping"))), "Done")
    tool = Tool.from_schema("ping", SCHEMA, execute=lambda _: "pong")
    await client.run(server.model(), Request("Hi", tools=[tool], store=False)).result()
    assert server.requests[1].json["input"][1:3] == [item, sample.call("{}", name="ping")]


def test_reasoning_that_cannot_be_found_again_goes_with_its_partners_ids():
    parts = [Reasoning("Hm.", replay=own(id="rs", summary=[])), Text("Hi", replay=own(id="msg"))]
    prepared = prepare(Request(Message.assistant(parts), store=False))
    assert prepared.body["input"] == [{"type": "message", "role": "assistant", "content": "Hi"}]
    assert "neither stored nor encrypted" in prepared.warnings[0]


def test_broken_arguments_are_replayed_unless_the_server_would_refuse_them():
    call = ToolCall("c", "ping", None, '{"a":')
    request = Request([Message.assistant(call), Message.tool(call, "Not JSON.")])
    local = OpenAICompatible("http://localhost/v1").responses("m")
    assert prepare(request).body["input"][0]["arguments"] == '{"a":'
    assert prepare(request, local).body["input"][0]["arguments"] == "{}"


def test_cache_hints_go_only_to_models_that_take_them():
    request = Request("Hi", system=Text("Rules", cache=CacheHint()))
    body = prepare(request, OpenAI().responses("gpt-5.6")).body
    assert body["input"][0]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert prepare(request).body["instructions"] == "Rules"
    assert "cache hints were left out" in prepare(request).warnings[0]


def test_settings_that_responses_lacks_are_warned_of():
    warnings = prepare(Request("Hi", stop="END", seed=0, top_k=3)).warnings
    assert [warning.split()[0] for warning in warnings] == ["top_k", "seed"]


def test_mistakes_are_local_errors():
    with pytest.raises(ToolDefinitionError, match="ping"):
        prepare(Request("Hi", tools=[PING, PING]))
    with pytest.raises(ToolDefinitionError, match=r"a\.b"):
        prepare(Request("Hi", tools=[ToolDefinition("a.b", None, SCHEMA)]))
    with pytest.raises(RequestError, match="pong"):
        prepare(Request("Hi", tools=[PING], tool_choice="pong"))
    with pytest.raises(RequestError, match="ResponsesOptions"):
        prepare(Request("Hi", options={"truncation": "auto"}))


def test_editing_a_prepared_body_leaves_the_tool_alone():
    prepare(Request("Hi", tools=[PING])).body["tools"][0]["parameters"].clear()
    assert PING.schema == SCHEMA


async def test_the_official_client_sends_a_prepared_body(server):
    server.script("Hello there")
    body = prepare(Request("Hi", tools=[PING], max_tokens=50), policy=codex_parity).body
    async with openai.AsyncOpenAI(api_key="dummy", base_url=server.url) as official:
        events = [event async for event in await official.responses.create(**body)]
    assert events[-1].response.output_text == "Hello there"
    assert server.requests[0].json == body
