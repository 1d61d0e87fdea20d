"""`from_wire`, on bodies as applications write and store them."""

import copy
import json

import anthropic
import openai
import pydantic
import pytest
from attrs import evolve

from toolwire import CacheHint, Client, File, Image, RequestError, Tool, from_wire, policy
from toolwire.testing import Call, Reply

PROTOCOLS = ["responses", "chat", "messages"]
TARGETS = [*PROTOCOLS, "gemini", "converse"]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CITY["additionalProperties"] = False
PNG, PDF = "iVBORw0KGgo=", "JVBERi0x"
WEATHER = {"name": "weather", "description": "Forecast.", "strict": True}
ASK = {"role": "user", "content": "Weather?"}
PARIS = '{"city": "Paris"}'

BODIES = {
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {
                "type": "message",
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "Weather?"},
                    {
                        "type": "input_image",
                        "image_url": f"data:image/png;base64,{PNG}",
                        "detail": "low",
                    },
                    {
                        "type": "input_file",
                        "filename": "a.pdf",
                        "file_data": f"data:application/pdf;base64,{PDF}",
                    },
                ],
            },
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
            {
                "type": "function_call",
                "id": "fc_1",
                "call_id": "c1",
                "name": "weather",
                "arguments": PARIS,
            },
            {"type": "function_call_output", "call_id": "c1", "output": "Sunny"},
        ],
        "tools": [{"type": "function", **WEATHER, "parameters": CITY}],
        "tool_choice": {"type": "function", "name": "weather"},
        "text": {"format": {"type": "json_schema", "name": "c", "schema": CITY, "strict": False}},
        "reasoning": {"effort": "low", "summary": "auto"},
        "max_output_tokens": 2000,
        "metadata": {"user": "7"},
    },
    "chat": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Weather?"},
                    {
                        "type": "image_url",
                        "image_url": {"url": f"data:image/png;base64,{PNG}", "detail": "low"},
                    },
                    {
                        "type": "file",
                        "file": {
                            "filename": "a.pdf",
                            "file_data": f"data:application/pdf;base64,{PDF}",
                        },
                    },
                ],
            },
            {
                "role": "assistant",
                "content": None,
                "reasoning_details": [
                    {"type": "reasoning.text", "text": "Hm", "signature": "sealed"}
                ],
                "tool_calls": [
                    {
                        "id": "c1",
                        "type": "function",
                        "function": {"name": "weather", "arguments": PARIS},
                    }
                ],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "Sunny"},
        ],
        "tools": [{"type": "function", "function": {**WEATHER, "parameters": CITY}}],
        "tool_choice": {"type": "function", "function": {"name": "weather"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "c", "schema": CITY}},
        "max_completion_tokens": 2000,
        "metadata": {"user": "7"},
    },
    "messages": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Weather?"},
                    {
                        "type": "image",
                        "source": {"type": "base64", "media_type": "image/png", "data": PNG},
                    },
                    {
                        "type": "document",
                        "title": "a.pdf",
                        "context": "Last year's.",
                        "source": {"type": "base64", "media_type": "application/pdf", "data": PDF},
                    },
                ],
            },
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm", "signature": "sealed"},
                    {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Paris"}},
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Sunny"}],
            },
        ],
        "tools": [{**WEATHER, "input_schema": CITY, "cache_control": {"type": "ephemeral"}}],
        "tool_choice": {"type": "tool", "name": "weather", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": CITY}, "effort": "low"},
        "max_tokens": 2000,
        "metadata": {"user_id": "7"},
    },
}


@pytest.fixture
def again(server, client):
    """Import, and prepare for the same protocol or for `to`."""

    def again(protocol, body, to=None, **arguments):
        request = from_wire(protocol, body, **arguments)
        return client.prepare(server.model(to or protocol), request, stream=False)

    return again


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_body_goes_back_as_it_came(again, protocol):
    body = copy.deepcopy(BODIES[protocol])
    prepared = again(protocol, body)
    assert (prepared.body, prepared.warnings) == ({"model": "scripted", **body}, ())
    assert body == BODIES[protocol]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_request_holds_neutral_values(protocol):
    request = from_wire(protocol, BODIES[protocol])
    user, reply, results = request.messages[-3:]
    assert [type(part) for part in user.parts[1:]] == [Image, File]
    assert (user.parts[2].data, user.parts[2].filename) == (b"%PDF-1", "a.pdf")
    assert reply.tool_calls[0].arguments == {"city": "Paris"}
    assert (results.parts[0].name, results.parts[0].text) == ("weather", "Sunny")
    assert (request.tools[0].strict, request.max_tokens) == (True, 2000)
    assert "7" not in repr(request.options)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("target", TARGETS)
async def test_it_moves_to_any_protocol(server, client, protocol, target):
    server.script('{"city": "Paris"}')
    response = await client.generate(server.model(target), from_wire(protocol, BODIES[protocol]))
    sent = server.requests[0].body.decode()
    assert all(piece in sent for piece in ["Be brief.", "Weather?", PNG, PDF, "Paris", "Sunny"])
    assert ("sealed" in sent) == ("metadata" in sent) == (target == protocol)
    assert any("metadata" in warning for warning in response.warnings) == (target != protocol)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_json_text_reads_like_data(protocol, encoding):
    text = json.dumps(BODIES[protocol], indent=2)
    stored = text.encode(encoding) if encoding else text
    assert from_wire(protocol, stored) == from_wire(protocol, BODIES[protocol])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_bare_list_or_one_message(protocol):
    items = BODIES[protocol]["input" if protocol == "responses" else "messages"]
    assert (
        from_wire(protocol, iter(items)).messages == from_wire(protocol, BODIES[protocol]).messages
    )
    assert from_wire(protocol, ASK).messages[0].text == "Weather?"
    assert from_wire(protocol, []).messages == ()


async def test_provider_says_whose_the_signatures_are(again):
    assert "sealed" in str(again("responses", BODIES["responses"], provider="openai").body)
    elsewhere = again("responses", BODIES["responses"], provider="xai")
    assert "sealed" not in str(elsewhere.body)
    assert "xai/responses" in elsewhere.warnings[0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("strict", [True, False, None])
async def test_strict_is_carried_and_policies_apply(server, again, protocol, strict):
    body = copy.deepcopy(BODIES[protocol])
    body["tools"][0].get("function", body["tools"][0])["strict"] = strict

    def flag(prepared):
        [tool] = prepared.body["tools"]
        return tool.get("function", tool).get("strict", "absent")

    assert flag(again(protocol, body)) == ("absent" if strict is None else strict)
    codex = Client(policy=policy.non_strict)
    assert flag(codex.prepare(server.model(protocol), from_wire(protocol, body))) is False


async def test_an_imported_tool_takes_a_handler(server, client):
    server.script(Reply(calls=[Call("weather", {"city": "Oslo"})]), "Cold.")
    request = from_wire("chat", {"messages": [ASK], "tools": BODIES["chat"]["tools"]})
    tools = [evolve(request.tools[0], function=lambda arguments: arguments["city"].upper())]
    async with client.run(server.model(), evolve(request, tools=tools)) as run:
        assert (await run.result()).steps[0].results[0].text == "OSLO"


# The vendors' SDKs


class City(pydantic.BaseModel):
    city: str


async def history_from_sdk(server, protocol):
    """A conversation as the SDK's own examples build it."""
    result = "Sunny"
    if protocol == "messages":
        root = server.url.removesuffix("/v1")
        async with anthropic.AsyncAnthropic(api_key="dummy", base_url=root) as sdk:
            reply = await sdk.messages.create(model="m", max_tokens=9, messages=[ASK])
        answer = {"type": "tool_result", "tool_use_id": "c1", "content": result}
        return [
            ASK,
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": [answer]},
        ]
    async with openai.AsyncOpenAI(api_key="dummy", base_url=server.url) as sdk:
        if protocol == "chat":
            reply = await sdk.chat.completions.parse(
                model="m", messages=[ASK], response_format=City
            )
            return [
                ASK,
                reply.choices[0].message,
                {"role": "tool", "tool_call_id": "c1", "content": result},
            ]
        reply = await sdk.responses.parse(model="m", input=[ASK], text_format=City)
    return [ASK, *reply.output, {"type": "function_call_output", "call_id": "c1", "output": result}]


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_sdk_objects_and_their_stored_dumps(server, client, protocol):
    call = Call("weather", {"city": "Paris"}, id="c1")
    server.script(Reply(PARIS, reasoning="Hm.", calls=[call]), "Fine.")
    history = await history_from_sdk(server, protocol)
    request = from_wire(protocol, history)
    stored = json.dumps(history, default=lambda model: model.model_dump())
    assert from_wire(protocol, stored) == request

    response = await client.generate(server.model(protocol), request)
    sent = server.requests[1].body
    assert (response.text, response.warnings) == ("Fine.", ())
    assert all(piece in sent for piece in [b"Hm.", b"Paris", b"Sunny"])
    assert b"parsed" not in sent


async def test_an_sdk_methods_keyword_arguments(again):
    arguments = {
        "model": "m",
        "messages": (ASK,),
        "tools": openai.NOT_GIVEN,
        "seed": openai.omit,
        "response_format": City,
        "extra_body": {"top_k": 3},
        "extra_headers": {"x-team": "a"},
        "betas": ["one", "two"],
        "timeout": openai.Timeout(5),
    }
    prepared = again("chat", arguments)
    assert set(prepared.body) == {"model", "messages", "response_format", "top_k"}
    assert prepared.body["response_format"]["json_schema"]["schema"]["required"] == ["city"]
    assert (prepared.headers["x-team"], prepared.headers["anthropic-beta"]) == ("a", "one,two")
    assert prepared.warnings == ("timeout was left out: set it on the Client.",)


# Less common shapes


async def test_chats_first_version_of_calls(again):
    call = {"role": "assistant", "function_call": {"name": "weather", "arguments": PARIS}}
    turns = [call, {"role": "function", "name": "weather", "content": "Sunny"}]
    body = {"messages": [ASK, *turns, *turns], "functions": [{"name": "weather"}]}
    sent = again("chat", body | {"function_call": {"name": "weather"}})
    ids = [m.get("tool_call_id") or m["tool_calls"][0]["id"] for m in sent.body["messages"][1:]]
    assert ids[0] == ids[1] != ids[2] == ids[3]
    assert (sent.body["tool_choice"]["function"], sent.warnings) == ({"name": "weather"}, ())


FOUND = {"type": "search_result", "source": "wiki", "title": "Paris"}
FOUND["content"] = [{"type": "text", "text": "It rains."}]


async def test_a_block_with_no_neutral_form_goes_elsewhere_as_text(again):
    cached = FOUND | {"cache_control": {"type": "ephemeral"}}
    use = {"type": "tool_use", "id": "c1", "name": "find", "input": {}}
    messages = [
        {"role": "user", "content": [cached]},
        {"role": "assistant", "content": [use]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [FOUND]}],
        },
    ]
    assert again("messages", messages).body["messages"] == messages
    assert from_wire("messages", messages).messages[0].parts[0].cache == CacheHint()
    moved = again("messages", messages, to="chat")
    assert str(moved.body).count("It rains.") == 2
    assert "A search_result block imported from messages went as text." in moved.warnings


@pytest.mark.parametrize(
    "items",
    [
        [{"id": "fc_1"}, {"type": "function_call_output", "call_id": "c1", "output": "1"}],
        [{"type": "custom_tool_call_output", "call_id": "c1", "output": "1"}],
        [{"type": "code_interpreter_call", "id": "ci_1", "code": "1", "outputs": None}],
        [{"type": "message", "role": "assistant", "content": text} for text in "ab"],
        [
            {
                "type": "message",
                "role": "developer",
                "content": [{"type": "input_image", "file_id": "f"}],
            }
        ],
    ],
)
async def test_responses_items_that_go_back_unchanged(again, items):
    assert again("responses", items).body["input"] == items


@pytest.mark.parametrize(
    ("protocol", "settings"),
    [
        ("responses", {"text": {"format": {"type": "json_object"}}, "conversation": "c"}),
        ("responses", {"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}),
        (
            "responses",
            {
                "tools": [
                    {
                        "type": "custom",
                        "name": "sql",
                        "format": {"type": "grammar", "syntax": "regex", "definition": "a"},
                    }
                ]
            },
        ),
        (
            "chat",
            {"response_format": {"type": "json_object"}, "n": 2, "reasoning_effort": "default"},
        ),
        (
            "chat",
            {"tools": [{"type": "custom", "custom": {"name": "sql"}}], "tool_choice": "required"},
        ),
        ("messages", {"max_tokens": 2000, "thinking": {"type": "enabled", "budget_tokens": 1024}}),
    ],
)
async def test_settings_that_go_back_unchanged(again, protocol, settings):
    key = "input" if protocol == "responses" else "messages"
    body = again(protocol, {key: [ASK], **settings}).body
    assert {name: body[name] for name in settings} == settings


def test_per_tool_settings_and_namespaces():
    own = {"allowed_callers": ["direct"], "input_examples": [{"city": "Oslo"}]}
    tool = {"name": "weather", "input_schema": CITY, "defer_loading": True, **own}
    [read] = from_wire("messages", {"tools": [tool]}).tools
    assert (read.defer, read.options) == (True, {"messages": own})

    member = {"type": "function", "name": "weather", "parameters": CITY, "strict": True}
    group = {"type": "namespace", "name": "sky", "description": "Above.", "tools": [member]}
    [read] = from_wire("responses", {"tools": [group]}).tools
    assert (read.namespace.name, read.namespace.description, read.strict) == ("sky", "Above.", True)


async def test_a_field_with_nowhere_to_go_is_named(again):
    warnings = again("chat", [ASK | {"name": "ann"}, ASK | {"name": "bob"}]).warnings
    assert warnings == ("The field 'name' of a message was left out of the import.",)


def test_content_that_a_system_message_cannot_hold_is_named():
    content = [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]
    [warning] = from_wire("chat", [{"role": "system", "content": content}]).warnings
    assert warning == "The image_url block of a system message was imported as text."


async def test_a_run_continues_an_imported_stored_conversation(server, client):
    server.script(Reply(calls=[Call("weather", {"city": "Oslo"})]), "Cold.")
    request = from_wire("responses", {"input": "Weather?", "conversation": {"id": "conv_1"}})
    tool = Tool.from_schema("weather", CITY, execute=lambda _: "Snow")
    async with client.run(server.model(), evolve(request, tools=[tool])) as run:
        await run.result()
    second = server.requests[1].json
    assert (second["conversation"], [i.get("output") for i in second["input"]]) == (
        "conv_1",
        ["Snow"],
    )


# Bad input


@pytest.mark.parametrize(
    ("protocol", "body", "message"),
    [
        ("gemini", [], 'is "responses", "chat" or "messages"'),
        ("chat", "Hello", "Not valid JSON"),
        ("chat", None, "a request body, or a list"),
        ("chat", {"custom_id": "a"}, "has no 'messages'"),
        ("chat", [ASK, {"role": "robot"}], r"messages\[1\] as chat: there is no role 'robot'"),
        ("chat", [ASK, "Hello"], r"messages\[1\].*expected an object"),
        ("chat", [{"role": "user", "content": object()}], "neither JSON nor"),
        ("chat", [{"role": "tool", "content": "1"}], "no call id"),
        ("chat", {"messages": [], "temperature": "hot"}, "temperature"),
        ("chat", BODIES["messages"], r'Try from_wire\("messages"\)'),
        ("chat", BODIES["responses"]["input"], r'Try from_wire\("responses"\)'),
        ("messages", BODIES["chat"], r'Try from_wire\("chat"\)'),
        ("responses", BODIES["chat"], "another protocol"),
        ("responses", {"input": [], "tools": BODIES["chat"]["tools"]}, r"tools\[0\].*another"),
    ],
)
def test_bad_input_is_named(protocol, body, message):
    with pytest.raises(RequestError, match=message):
        from_wire(protocol, body)


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_any_damage_is_read_or_refused_with_a_request_error(protocol):
    body, refused = copy.deepcopy(BODIES[protocol]), 0
    for container, key in list(places(body)):
        original = container[key]
        for container[key] in [None, True, 7, "", "x", [], [7], [{}], {}, {"type": []}]:
            try:
                from_wire(protocol, body)
            except RequestError:
                refused += 1
        container[key] = original
    assert refused > 100


@pytest.mark.parametrize(
    ("protocol", "setting"),
    [
        ("responses", {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": []}}),
        ("responses", {"max_tool_calls": 1}),
        ("responses", {"text": {"format": {"type": "json_object"}}}),
        ("responses", {"conversation": "conv_1"}),
        ("chat", {"response_format": {"type": "json_object"}}),
    ],
)
def test_a_setting_that_binds_the_model_is_never_left_out(again, protocol, setting):
    key = "input" if protocol == "responses" else "messages"
    body = {key: [{"role": "user", "content": "Hi"}], **setting}
    assert setting.items() <= again(protocol, body).body.items()
    with pytest.raises(RequestError, match="cannot be sent over messages"):
        again(protocol, body, to="messages")
