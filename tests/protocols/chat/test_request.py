import re

import openai
import pytest
from attrs import define, evolve

from tests.protocols.chat.support import openai_violations
from toolwire import (
    CacheHint,
    Client,
    File,
    FreeformTool,
    HostedTool,
    Image,
    Message,
    Output,
    Request,
    RequestError,
    Text,
    Tool,
    ToolCall,
    ToolDefinition,
    providers,
)
from toolwire.testing import Call, Reply
from toolwire.wire.openai_chat import ChatOptions, ReasoningOptions

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
WEATHER = ToolDefinition("weather", "Forecast", SCHEMA)
SQL = FreeformTool("sql", "Query", grammar="SELECT .*", syntax="regex")
CALL = ToolCall("call12345", "weather", {"city": "Oslo"})
PNG, PDF, HINT = Image(b"\x89PNG"), File(b"%PDF", filename="a.pdf"), CacheHint()
PNG_PART = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}}
PDF_URL = "data:application/pdf;base64,JVBERg=="
PDF_PART = {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF_URL}}


@define
class Place:
    city: str


def prepare(request, spec="openai/chat:gpt-5.6", **how):
    model = providers.model(spec, base_url="http://127.0.0.1/v1")
    return Client().prepare(model, request, **how)


def exchange(result="Rain", call=CALL, *later):
    return Request(["Hi", Message.assistant(call), Message.tool(call, result), *later])


def user(*parts):
    return Request(Message.user(*parts))


FEATURES = {
    "settings": Request(
        "Hi",
        system="Be brief",
        max_tokens=9,
        temperature=0,
        top_p=0.5,
        seed=0,
        stop="END",
        reasoning_effort="none",
        prompt_cache_key="k",
        store=False,
    ),
    "options": Request(
        "Hi",
        options=ChatOptions(
            frequency_penalty=0.1,
            logit_bias={"7": -5},
            logprobs=True,
            metadata={"a": "b"},
            service_tier="flex",
            verbosity="low",
            web_search_options={},
        ),
    ),
    "tools": Request("Hi", tools=[WEATHER], tool_choice=WEATHER, parallel_tool_calls=False),
    "freeform": Request("Hi", tools=[SQL], tool_choice=SQL),
    "output": Request("Hi", output=Output(Place, strict=True, description="Where")),
    "media": user("Look", evolve(PNG, detail="low"), PDF),
    "media in a result": exchange(["Here", PNG, PDF]),
    "freeform call": exchange("Rain", ToolCall("c", "sql", None, "SELECT 1", freeform=True)),
    "later system": exchange("Rain", CALL, Message.system("Now in French"), "More"),
    "interrupted": Request(["Hi", Message.assistant("Wait", CALL), "Never mind"]),
    "cache hints": Request(Message.user(evolve(PNG, cache=HINT)), system=Text("S", cache=HINT)),
}


@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature_fits_openais_document(feature):
    assert openai_violations(prepare(FEATURES[feature]).body) == []


def test_audio_fits_openais_document():
    body = prepare(user("Listen", File(b"ID3", "audio/mpeg")), "openai/chat:gpt-audio").body
    assert openai_violations(body) == []


@pytest.mark.parametrize("feature", FEATURES)
async def test_a_body_works_as_the_official_clients_arguments(server, feature):
    body = prepare(FEATURES[feature]).body
    server.script("Hello")
    async with openai.AsyncOpenAI(api_key="dummy", base_url=server.url, max_retries=0) as official:
        chunks = [chunk async for chunk in await official.chat.completions.create(**body)]
    assert "".join(c.choices[0].delta.content or "" for c in chunks if c.choices) == "Hello"
    assert server.requests[0].json == body


async def test_a_tool_loop_ends_in_structured_output(server, client, model):
    tool = Tool.from_schema("weather", SCHEMA, description="Forecast", execute=lambda _: "Rain")
    server.script(Reply(calls=[Call("weather", {"city": "Oslo"}, id="a")]), '{"city":"Oslo"}')
    async with client.run(model, Request("Hi", tools=[tool], output=Place)) as run:
        assert (await run.result()).output == Place("Oslo")
    function = {"name": "weather", "arguments": '{"city":"Oslo"}'}
    assert server.requests[1].json["messages"][1:] == [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "a", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "a", "content": "Rain"},
    ]


# Settings


def test_nothing_is_sent_that_was_not_asked_for():
    least = {"model": "gpt-5.6", "messages": [{"role": "user", "content": "Hi"}]}
    assert prepare("Hi", stream=False).body == least
    assert prepare("Hi").body == least | {"stream": True, "stream_options": {"include_usage": True}}


def test_settings_are_sent_even_if_they_are_zero_or_false():
    prepared = prepare(FEATURES["settings"], stream=False)
    assert prepared.warnings == ()
    assert prepared.body == {
        "model": "gpt-5.6",
        "messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}],
        "max_completion_tokens": 9,
        "temperature": 0,
        "top_p": 0.5,
        "seed": 0,
        "stop": ["END"],
        "reasoning_effort": "none",
        "prompt_cache_key": "k",
        "store": False,
    }


@pytest.mark.parametrize(
    ("spec", "settings", "sent"),
    [
        ("cerebras:m", {"max_tokens": 9}, {"max_tokens": 9}),
        ("github-copilot:m", {"max_tokens": 9}, {"max_completion_tokens": 9}),
        ("vllm:m", {"top_k": 3}, {"top_k": 3}),
        ("mistral:m", {"seed": 1}, {"random_seed": 1}),
        ("mistral:m", {"store": False}, {}),
        ("openrouter:m", {"reasoning_effort": "low"}, {"reasoning": {"effort": "low"}}),
        ("deepseek:m", {"reasoning_effort": "none"}, {"thinking": {"type": "disabled"}}),
        ("deepseek:m", {"reasoning_effort": "high"}, {"reasoning_effort": "high"}),
        ("groq:qwen/qwen3-32b", {}, {"reasoning_format": "parsed"}),
        ("groq:openai/gpt-oss-20b", {}, {}),
        (
            "openrouter:m",
            {
                "reasoning_effort": "low",
                "options": ChatOptions(reasoning=ReasoningOptions(exclude=True)),
            },
            {"reasoning": {"effort": "low", "exclude": True}},
        ),
    ],
)
def test_each_dialects_spelling(spec, settings, sent):
    prepared = prepare(Request("Hi", **settings), spec, stream=False)
    assert {k: v for k, v in prepared.body.items() if k not in ("model", "messages")} == sent
    assert prepared.warnings == ()


@pytest.mark.parametrize(
    ("spec", "name", "value"),
    [
        ("openai/chat:m", "top_k", 3),
        ("openai/chat:m", "cache_tools", True),
        ("openai/chat:m", "tool_choice", "none"),
        ("openai/chat:m", "parallel_tool_calls", False),
        ("openrouter:m", "cache_tools", True),
        ("groq:m", "store", True),
        ("groq:m", "prompt_cache_key", "k"),
    ],
)
def test_a_setting_that_cannot_be_sent_is_named(spec, name, value):
    prepared = prepare(Request("Hi", **{name: value}), spec)
    assert name not in prepared.body
    assert [warning.split()[0] for warning in prepared.warnings] == [name]


def test_mistral_is_not_asked_for_usage():
    assert "stream_options" not in prepare("Hi", "mistral:m").body


@pytest.mark.parametrize(
    ("spec", "asked", "cause"),
    [
        ("openai/chat:m", Request("Hi", previous_response_id="r"), "previous_response_id"),
        ("openai/chat:m", Request("Hi", tool_choice="required"), "without tools"),
        ("openai/chat:m", Request("Hi", tools=[HostedTool({"googleSearch": {}})]), "no type"),
        ("openai/chat:m", user(Image(file_id="f")), "image by file_id"),
        ("openai/chat:m", user(File(url="https://a.example/b.pdf")), "file by URL"),
        ("vllm:m", user(PDF), "a document"),
    ],
)
def test_what_the_answer_depends_on_is_an_error(spec, asked, cause):
    with pytest.raises(RequestError, match=cause):
        prepare(asked, spec)


# Tools and output


@pytest.mark.parametrize("strict", [True, False, None])
def test_strict_sits_on_the_function_as_it_was_given(strict):
    function = {"name": "weather", "description": "Forecast", "parameters": SCHEMA}
    function |= {} if strict is None else {"strict": strict}
    tools = prepare(Request("Hi", tools=[evolve(WEATHER, strict=strict)])).body["tools"]
    assert tools == [{"type": "function", "function": function}]


@pytest.mark.parametrize("name", ["groq", "together", "ollama", "cloudflare-gateway"])
@pytest.mark.parametrize("strict", [True, False])
def test_a_host_without_strict_gets_no_key_and_true_is_warned_of(name, strict):
    prepared = prepare(Request("Hi", tools=[evolve(WEATHER, strict=strict)]), f"{name}:m")
    assert "strict" not in prepared.body["tools"][0]["function"]
    assert len(prepared.warnings) == strict


def test_freeform_and_hosted_tools():
    search = {"type": "openrouter:web_search", "parameters": {"max_results": 1}}
    request = Request("Hi", tools=[SQL, HostedTool(search)], tool_choice=search["type"])
    body = prepare(request, "openrouter:m").body
    grammar = {"type": "grammar", "grammar": {"syntax": "regex", "definition": "SELECT .*"}}
    custom = {"name": "sql", "description": "Query", "format": grammar}
    assert body["tools"] == [{"type": "custom", "custom": custom}, search]
    assert body["tool_choice"] == {"type": search["type"]}


@pytest.mark.parametrize(
    ("spec", "choice", "sent"),
    [
        ("openai/chat:m", "required", "required"),
        ("mistral:m", "required", "any"),
        ("mistral:m", "none", "none"),
        ("openai/chat:m", "weather", {"type": "function", "function": {"name": "weather"}}),
        ("openai/chat:m", "sql", {"type": "custom", "custom": {"name": "sql"}}),
    ],
)
def test_tool_choice(spec, choice, sent):
    request = Request("Hi", tools=[WEATHER, SQL], tool_choice=choice)
    assert prepare(request, spec).body["tool_choice"] == sent


def test_a_server_that_ignores_a_choice_by_name_is_shown_only_that_tool():
    tools = [ToolDefinition(name, None, SCHEMA) for name in ("look", "pay")]
    body = prepare(Request("Hi", tools=tools, tool_choice="look"), "llama.cpp:m").body
    assert [tool["function"]["name"] for tool in body["tools"]] == ["look"]
    assert body["tool_choice"] == "required"


def test_an_output_schema():
    body = prepare(Request("Hi", output=Output(SCHEMA, name="place", strict=False))).body
    format = {"name": "place", "schema": SCHEMA, "strict": False}
    assert body["response_format"] == {"type": "json_schema", "json_schema": format}


def test_a_host_without_schemas_is_told_in_words():
    prepared = prepare(Request("Hi", system="Be brief", output=SCHEMA), "deepseek:m")
    assert prepared.body["response_format"] == {"type": "json_object"}
    assert re.match(r'Be brief\n\n.*JSON.*\n.*"city"', prepared.body["messages"][0]["content"])
    assert "not to a schema" in prepared.warnings[0]


# Messages

URL = "https://a.example/b"


@pytest.mark.parametrize(
    ("spec", "part", "sent"),
    [
        ("openai/chat:m", PNG, PNG_PART),
        ("openai/chat:m", File(b"\x89PNG"), PNG_PART),
        ("openai/chat:m", PDF, PDF_PART),
        ("openai/chat:m", File(url=PDF_URL, filename="a.pdf"), PDF_PART),
        ("openai/chat:m", File(file_id="f"), {"type": "file", "file": {"file_id": "f"}}),
        (
            "openai/chat:m",
            Image(url=URL, detail="low"),
            {"type": "image_url", "image_url": {"url": URL, "detail": "low"}},
        ),
        (
            "openai/chat:m",
            File(b"ID3", "audio/mpeg"),
            {"type": "input_audio", "input_audio": {"data": "SUQz", "format": "mp3"}},
        ),
        (
            "vllm:m",
            File(b"a,b", "text/csv", filename="t.csv"),
            {"type": "text", "text": "File t.csv:\na,b"},
        ),
        (
            "openrouter:m",
            File(url=f"{URL}.mp4"),
            {"type": "video_url", "video_url": {"url": f"{URL}.mp4"}},
        ),
        (
            "openrouter:m",
            File(url=f"{URL}.pdf"),
            {"type": "file", "file": {"filename": "file.pdf", "file_data": f"{URL}.pdf"}},
        ),
        ("mistral:m", PDF, {"type": "document_url", "document_url": PDF_URL}),
        ("mistral:m", File(file_id="f"), {"type": "file", "file_id": "f"}),
    ],
)
def test_media(spec, part, sent):
    assert prepare(user(part), spec).body["messages"][0]["content"] == [sent]


def test_asking_for_citations_is_warned_of():
    assert "cite" in prepare(user(evolve(PDF, cite=True))).warnings[0]


def test_media_in_results_follow_all_the_results():
    other = evolve(CALL, id="other")
    results = [Message.tool(CALL, ["Here", PNG, PDF]), Message.tool(other, "No", is_error=True)]
    request = Request(["Hi", Message.assistant(CALL, other), *results])
    first, second, moved = prepare(request).body["messages"][2:]
    assert first["content"].startswith("Here\n")
    assert second == {"role": "tool", "tool_call_id": "other", "content": "Error: No"}
    assert (moved["role"], moved["content"][1:]) == ("user", [PNG_PART, PDF_PART])
    assert CALL.id in moved["content"][0]["text"]


def test_an_assistants_picture_is_left_out_with_a_warning():
    prepared = prepare(Request(["Hi", Message.assistant(PNG), "More"]))
    assert [message["role"] for message in prepared.body["messages"]] == ["user", "user"]
    assert "images" in prepared.warnings[0]


def test_later_system_messages_are_native_or_else_tagged_user_text():
    request = Request([Message.system("B"), "Hi", Message.system("</system>")], system="A")
    roles = [message["role"] for message in prepare(request).body["messages"]]
    assert roles == ["system", "system", "user", "system"]
    assert prepare(request, "vllm:m").body["messages"] == [
        {"role": "system", "content": "A\n\nB"},
        {"role": "user", "content": "Hi"},
        {"role": "user", "content": "<system>\n&lt;/system&gt;\n</system>"},
    ]


@pytest.mark.parametrize("asked", [exchange("Rain", CALL, "More"), exchange(PNG)])
def test_mistral_gets_an_assistants_turn_between_a_result_and_the_user(asked):
    roles = [message["role"] for message in prepare(asked, "mistral:m").body["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]


@pytest.mark.parametrize(
    ("spec", "id", "legal"),
    [
        ("openai/chat:m", "x" * 41, r"\w{1,40}"),
        ("openai/chat:m", "x" * 40, "x{40}"),
        ("mistral:m", "call_1", "[A-Za-z0-9]{9}"),
        ("openrouter:mistralai/devstral-2", "call_1", "[A-Za-z0-9]{9}"),
        ("openrouter:anthropic/claude-sonnet-5", "functions.f:0", r"\w+"),
        ("openrouter:openai/gpt-5.5", "x" * 41, r"\w{1,40}"),
    ],
)
def test_call_ids_follow_the_hosts_and_the_models_rules(spec, id, legal):
    _, turn, result = prepare(exchange("Rain", evolve(CALL, id=id)), spec).body["messages"]
    assert turn["tool_calls"][0]["id"] == result["tool_call_id"]
    assert re.fullmatch(legal, result["tool_call_id"])


@pytest.mark.parametrize(
    ("spec", "freeform", "sent"),
    [
        ("openai/chat:m", False, "{oops"),
        ("vllm:m", False, "{}"),
        ("vllm:m", True, '{"input":"{oops"}'),
    ],
)
def test_arguments_that_do_not_parse_go_only_where_they_are_taken(spec, freeform, sent):
    request = exchange("No", ToolCall("a", "f", None, "{oops", freeform=freeform))
    [call] = prepare(request, spec).body["messages"][1]["tool_calls"]
    assert call["function"]["arguments"] == sent


def test_workers_ai_gets_no_null_content():
    assert prepare(exchange(), "workers-ai:m").body["messages"][1]["content"] == ""


# Prompt caching


def test_automatic_hints_at_openrouter():
    request = evolve(exchange(), system="S", tools=[WEATHER], auto_cache=CacheHint("1h"))
    body = prepare(request, "openrouter:m").body
    system, asked, _, result = body["messages"]
    marked = [body["tools"][0], system["content"][0], result["content"][0]]
    assert [item["cache_control"] for item in marked] == [{"type": "ephemeral", "ttl": "1h"}] * 3
    assert asked["content"] == "Hi"


@pytest.mark.parametrize(
    ("spec", "key", "kept"),
    [
        ("openrouter:m", "cache_control", 4),
        ("openai/chat:gpt-5.6", "prompt_cache_breakpoint", 4),
        ("openai/chat:gpt-5.5", "cache", 0),
    ],
)
def test_the_latest_explicit_hints_are_kept_within_the_cap(spec, key, kept):
    prepared = prepare(user([Text(word, cache=HINT) for word in "abcde"]), spec)
    marks = [key in str(part) for part in prepared.body["messages"][0]["content"]]
    assert marks == [False] * (5 - kept) + [True] * kept
    assert f"{5 - kept} of 5 cache hints" in prepared.warnings[0]


def test_tools_take_no_breakpoint():
    prepared = prepare(Request("Hi", tools=[WEATHER], cache_tools=True, reasoning_effort="none"))
    assert "cache" not in str(prepared.body)
    assert "cache_tools" in prepared.warnings[0]


def test_a_breakpoint_has_no_ttl_of_its_own():
    assert "ttl" in prepare(user(Text("a", cache=CacheHint("1h")))).warnings[0]
