import json

import pytest
from attrs import frozen

from tests.protocols.converse.sample import CLAUDE, model_for
from tests.support.bedrock import violations
from toolwire import (
    CacheHint,
    Client,
    File,
    FreeformTool,
    HostedTool,
    Image,
    Message,
    Reasoning,
    Replay,
    Request,
    RequestError,
    Text,
    ToolCall,
    ToolDefinition,
)
from toolwire.wire import bedrock_converse as wire

CLAUDE_3 = "anthropic.claude-3-7-sonnet-20250219-v1:0"
OPUS = "global.anthropic.claude-opus-4-8"
NOVA = "us.amazon.nova-2-lite-v1:0"
LLAMA = "us.meta.llama4-maverick-17b-instruct-v1:0"
PIXTRAL = "us.mistral.pixtral-large-2502-v1:0"
OSS = "openai.gpt-oss-120b-1:0"
QWEN = "qwen.qwen3-vl-235b-a22b"
PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"

SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}
TOOL = ToolDefinition("ping", "Pings.", SCHEMA)
CALL = ToolCall("call_1", "ping", {})
PNG, PDF = Image(b"\x89PNG"), File(b"%PDF", filename="report.pdf")
POINT = {"cachePoint": {"type": "default"}}


def prepare(messages="Hi", id=CLAUDE, *, warns=None, **settings):
    """A body that AWS's definition accepts, with only the warning that was expected."""
    prepared = Client().prepare(model_for("http://127.0.0.1", id), Request(messages, **settings))
    assert violations(prepared.body, id) == []
    assert bool(prepared.warnings) == bool(warns), prepared.warnings
    assert (warns or "") in " ".join(prepared.warnings)
    return prepared.body


def called(result="pong", call=CALL, **flags):
    return ["Hi", Message.assistant(call), Message.tool(call, result, **flags)]


def kinds(body):
    return [[next(iter(block)) for block in turn["content"]] for turn in body["messages"]]


def result_in(body):
    return body["messages"][2]["content"][0]["toolResult"]


def test_the_check_finds_faults():
    turn = {"role": "user", "content": [{"text": "Hi"}]}
    assert violations({"messages": [turn], "model": "x"}, CLAUDE)
    assert violations({"messages": [turn, turn]}, CLAUDE)
    assert violations({"messages": [turn], "serviceTier": {"type": "gold"}}, CLAUDE)


def test_only_what_was_said_is_sent():
    assert prepare(id=NOVA) == {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}


def test_claude_has_room_but_not_exactly_its_limit():
    assert prepare() == prepare(id=NOVA) | {"inferenceConfig": {"maxTokens": 63_999}}
    assert prepare(max_tokens=64_000, warns="63999") == prepare()


# Settings


def test_sampling():
    body = prepare(id=CLAUDE_3, max_tokens=9, temperature=0, top_p=0.5, top_k=3, stop="END")
    wanted = {"maxTokens": 9, "temperature": 0, "topP": 0.5, "stopSequences": ["END"]}
    assert (body["inferenceConfig"], body["additionalModelRequestFields"]) == (wanted, {"top_k": 3})
    nova = prepare(id=NOVA, top_k=3)
    assert nova["additionalModelRequestFields"] == {"inferenceConfig": {"topK": 3}}


@pytest.mark.parametrize(
    ("id", "name", "value"),
    [
        (CLAUDE, "seed", 0),
        (CLAUDE, "parallel_tool_calls", False),
        (CLAUDE, "prompt_cache_key", "k"),
        (CLAUDE, "store", True),
        (CLAUDE, "cache_tools", True),
        (OPUS, "temperature", 0.5),
        (OPUS, "top_k", 3),
        ("us.xai.grok-4.6", "top_p", 0.5),
        (LLAMA, "top_k", 3),
        (LLAMA, "auto_cache", True),
        (LLAMA, "reasoning_effort", "low"),
        ("amazon.nova-micro-v1:0", "reasoning_effort", "low"),
    ],
)
def test_a_setting_that_the_model_lacks_is_a_warning(id, name, value):
    assert prepare(id=id, warns=name, **{name: value}) == prepare(id=id)


@pytest.mark.parametrize(
    ("id", "effort", "fields", "warns"),
    [
        (CLAUDE, "none", {"thinking": {"type": "disabled"}}, None),
        (NOVA, "none", {"reasoningConfig": {"type": "disabled"}}, None),
        (
            NOVA,
            "max",
            {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "high"}},
            "max",
        ),
        (OSS, "low", {"reasoning_effort": "low"}, None),
        (QWEN, "high", {"reasoning_config": "high"}, None),
        ("us.openai.gpt-5.6-luna", "low", {"reasoning": {"effort": "low"}}, None),
    ],
)
def test_effort_in_each_makers_terms(id, effort, fields, warns):
    body = prepare(id=id, reasoning_effort=effort, warns=warns)
    assert body["additionalModelRequestFields"] == fields


def test_a_thinking_budget_leaves_room_to_answer():
    body = prepare(reasoning_effort="high", stop="END")
    budget = body["additionalModelRequestFields"]["thinking"]["budget_tokens"]
    assert 1024 <= budget < body["inferenceConfig"]["maxTokens"]
    assert body["inferenceConfig"]["stopSequences"] == ["END"]


def test_effort_and_output_share_a_member():
    @frozen
    class City:
        name: str

    body = prepare(id=OPUS, reasoning_effort="high", output=City)
    assert body["additionalModelRequestFields"] == {"thinking": {"type": "adaptive"}}
    assert body["outputConfig"]["effort"] == "high"
    format = body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]
    assert (format["name"], json.loads(format["schema"])["additionalProperties"]) == ("City", False)


def test_an_unknown_model_is_sent_what_was_asked():
    body = prepare(id=PROFILE, reasoning_effort="minimal", auto_cache=True, warns="went as 'low'")
    assert (body["outputConfig"], kinds(body)) == ({"effort": "low"}, [["text", "cachePoint"]])


def test_options_merge_with_settings():
    options = wire.ConverseOptions(
        additional_model_request_fields=wire.ClaudeFields(anthropic_beta=["b"]),
        guardrail_config=wire.GuardrailConfig(guardrail_identifier="g1", guardrail_version="1"),
        performance_config=wire.PerformanceConfig(latency="optimized"),
        request_metadata={"team": "a"},
        service_tier=wire.ServiceTier(type="flex"),
    )
    body = prepare(top_k=3, options=options)
    assert body["additionalModelRequestFields"] == {"top_k": 3, "anthropic_beta": ["b"]}
    assert body["guardrailConfig"] == {"guardrailIdentifier": "g1", "guardrailVersion": "1"}


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"previous_response_id": "r"}, "previous_response_id"),
        ({"tools": [FreeformTool("patch")]}, "freeform tool 'patch'"),
        ({"tool_choice": "required"}, "without tools"),
        ({"messages": Message.user(Image(url="https://example.com/a.png"))}, "pass bytes"),
        ({"messages": Message.user(File(file_id="f"))}, "pass bytes"),
        ({"messages": Message.user(File(b"", "text/plain"))}, "empty"),
        ({"messages": Message.user(Image(b"BM", "image/bmp"))}, "image/bmp"),
        ({"messages": Message.user(File(url="s3://bucket/key"))}, "pass media_type="),
    ],
)
def test_what_cannot_be_sent_is_an_error(settings, says):
    with pytest.raises(RequestError, match=says):
        prepare(**settings)


# Tools


@pytest.mark.parametrize(
    ("id", "strict", "sent", "warns"),
    [
        (CLAUDE, True, {"strict": True}, None),
        (CLAUDE, False, {"strict": False}, None),
        (CLAUDE, None, {}, None),
        (CLAUDE_3, False, {}, None),
        (CLAUDE_3, True, {}, "strict=True"),
        (NOVA, True, {}, "strict=True"),
        (PIXTRAL, True, {}, "strict=True"),
        ("mistral.mistral-large-3-675b-instruct", True, {"strict": True}, None),
        (OPUS, False, {}, None),
        (PROFILE, False, {}, None),
        (PROFILE, True, {"strict": True}, None),
    ],
)
def test_strict(id, strict, sent, warns):
    body = prepare(id=id, tools=[ToolDefinition("ping", "", SCHEMA, strict)], warns=warns)
    spec = {"name": "ping", "inputSchema": {"json": SCHEMA}, **sent}
    assert body["toolConfig"] == {"tools": [{"toolSpec": spec}]}


@pytest.mark.parametrize(
    ("choice", "sent"),
    [("auto", {"auto": {}}), ("required", {"any": {}}), (TOOL, {"tool": {"name": "ping"}})],
)
def test_tool_choice(choice, sent):
    assert prepare(tools=[TOOL], tool_choice=choice)["toolConfig"]["toolChoice"] == sent


def test_none_withholds_the_tools_until_history_needs_them():
    settings = {"tools": [TOOL], "tool_choice": "none"}
    assert "toolConfig" not in prepare(**settings)
    claude = prepare(called(), **settings)
    assert claude["additionalModelRequestFields"] == {"tool_choice": {"type": "none"}}
    [tool] = prepare(called(), NOVA, warns="placeholder", **settings)["toolConfig"]["tools"]
    assert tool["toolSpec"]["name"] == "unavailable"


def test_stop_is_not_sent_to_a_model_that_lacks_it():
    assert prepare(id=OSS, stop="END") == prepare(id=OSS)


def test_a_history_of_calls_with_no_tools():
    [tool] = prepare(called(), NOVA, warns="placeholder")["toolConfig"]["tools"]
    assert tool["toolSpec"]["name"] == "unavailable"


def test_a_hosted_tool():
    tool = HostedTool(wire.Tool(system_tool=wire.ToolName(name="nova_grounding")))
    sent = prepare(id=NOVA, tools=[tool])["toolConfig"]["tools"]
    assert sent == [{"systemTool": {"name": "nova_grounding"}}]


@pytest.mark.parametrize(
    ("id", "kept"), [(OSS, True), (CLAUDE, False), (PROFILE, False), (PIXTRAL, False)]
)
def test_call_ids_follow_the_models_rules(id, kept):
    body = prepare(called(call=ToolCall("functions.ping:0", "ping", {})), id, tools=[TOOL])
    sent = result_in(body)["toolUseId"]
    assert sent == "functions.ping:0" if kept else sent.isalnum() and len(sent) == 9


def test_an_error_result():
    assert result_in(prepare(called("no", is_error=True)))["status"] == "error"
    body = prepare(called("no", is_error=True), "writer.palmyra-x5-v1:0", tools=[TOOL])
    assert result_in(body) == {"toolUseId": "call_1", "content": [{"text": "Error: no"}]}


@pytest.mark.parametrize(
    ("id", "inside", "after"),
    [
        (CLAUDE, ["image", "document"], [["toolResult"]]),
        (NOVA, ["image"], [["toolResult", "text", "document"]]),
        (QWEN, ["text"], [["toolResult", "text", "image", "document"]]),
        (PIXTRAL, ["document"], [["toolResult"], ["text"], ["text", "image"]]),
    ],
)
def test_media_in_a_result(id, inside, after):
    body = prepare(called([PNG, PDF]), id, tools=[TOOL], warns="apart" * (len(after) > 1))
    assert [next(iter(block)) for block in result_in(body)["content"]] == inside
    assert kinds(body)[2:] == after


def test_what_may_share_a_turn_with_results():
    assert kinds(prepare([*called(), "And?"]))[2:] == [["toolResult", "text"]]
    llama = prepare([*called(), "And?"], LLAMA, tools=[TOOL], warns="apart")
    assert kinds(llama)[2:] == [["toolResult"], ["text"], ["text"]]
    claude = prepare([*called(), Message.user(PDF)], warns="apart")
    assert kinds(claude)[2:] == [["toolResult"], ["text"], ["document", "text"]]


# Messages


def test_system_messages():
    body = prepare([Message.system("b"), "Hi", Message.system("<c>")], system=["a", " "])
    assert body["system"] == [{"text": "a"}, {"text": "b"}]
    later = {"text": "<system>\n&lt;c&gt;\n</system>"}
    assert body["messages"] == [{"role": "user", "content": [{"text": "Hi"}, later]}]


def test_nothing_blank_is_sent():
    body = prepare([*called(" "), Message.assistant("\n"), Message.assistant("a"), ""])
    assert result_in(body)["content"] == body["messages"][-1]["content"] == [{"text": "(empty)"}]


def test_the_user_speaks_first():
    assert len(prepare([Message.assistant("Hello!"), "Hi"], warns="first")["messages"]) == 3


def test_an_interrupted_call_is_answered():
    body = prepare(["Hi", Message.assistant(CALL), "Stop."], warns="no result")
    assert result_in(body)["status"] == "error"


@pytest.mark.parametrize(
    "part",
    [
        Reasoning("Hm.", replay=Replay("anthropic", "messages", {"signature": "s"})),
        Reasoning("Hm.", replay=Replay("bedrock", "converse", {})),
        PNG,
    ],
)
def test_what_an_assistant_cannot_send_back(part):
    body = prepare(["Hi", Message.assistant(part, "a"), "b"], warns="left out")
    assert kinds(body) == [["text"]] * 3


@pytest.mark.parametrize(
    ("part", "kind", "format"),
    [
        (Image(b"\xff\xd8\xff"), "image", "jpeg"),
        (Image(url="s3://bucket/a.JPG"), "image", "jpeg"),
        (File(b"\x89PNG"), "image", "png"),
        (File(b"a", "text/markdown; charset=utf-8"), "document", "md"),
        (File(b"{}", "application/json"), "document", "txt"),
        (File(b"a", "application/octet-stream", filename="a.xlsx"), "document", "xlsx"),
        (File(b"a", "video/quicktime"), "video", "mov"),
        (File(b"a", "audio/mp4"), "audio", "mp4"),
        (File(b"a", "audio/x-wav"), "audio", "wav"),
    ],
)
def test_formats(part, kind, format):
    assert prepare(Message.user(part), NOVA)["messages"][0]["content"][0][kind]["format"] == format


def test_an_images_detail_is_a_warning():
    body = prepare(Message.user(Image(b"\x89PNG", detail="low")), warns="detail")
    assert body["messages"][0]["content"][0]["image"]["source"] == {"bytes": "iVBORw=="}


def test_documents_get_legal_and_distinct_names():
    names = ["a (2).pdf", "a.pdf", "a.pdf", "q3_report  v1.2.pdf", "報告.pdf", None]
    *first, last = [File(b"%PDF", filename=name) for name in names]
    body = prepare([Message.user(first), Message.assistant("Read."), Message.user(last)])
    blocks = [block for turn in body["messages"] for block in turn["content"]]
    sent = [block["document"]["name"] for block in blocks if "document" in block]
    assert sent == ["a (2)", "a", "a (3)", "q3 report v1 2", "document", "document (2)"]


def test_citations_are_asked_for_where_they_can_be():
    def document(file, id=CLAUDE, warns=None):
        return prepare(Message.user(file), id, warns=warns)["messages"][0]["content"][0]["document"]

    text = document(File("né".encode(), "text/markdown", cite=True))
    assert (text["citations"], text["source"]) == ({"enabled": True}, {"text": "né"})
    assert document(File(b"%PDF", cite=True))["citations"] == {"enabled": True}
    assert "citations" not in document(File(b"%PDF", cite=True), NOVA, "cite")
    assert "citations" not in document(File(b"\xff", "text/plain", cite=True), warns="cite")


# Caching


def test_automatic_cache_points():
    body = prepare(called(), system="s", tools=[TOOL], auto_cache=CacheHint("1h"))
    lists = (body["toolConfig"]["tools"], body["system"], body["messages"][-1]["content"])
    assert [items[-1] for items in lists] == [{"cachePoint": {"type": "default", "ttl": "1h"}}] * 3


def test_at_most_four_cache_points():
    body = prepare(Message.user([Text(c, cache=CacheHint()) for c in "abcde"]), warns="1 of 5")
    assert kinds(body) == [["text"] + ["text", "cachePoint"] * 4]


def test_nova_caches_neither_tools_nor_results():
    body = prepare(called(), NOVA, system="s", tools=[TOOL], auto_cache=True)
    assert (json.dumps(body).count("cachePoint"), body["system"][-1]) == (1, POINT)
    assert "cachePoint" not in str(prepare(id=NOVA, tools=[TOOL], cache_tools=True, warns="tools"))


def test_a_ttl_that_the_model_lacks():
    body = prepare(id=CLAUDE_3, auto_cache=CacheHint("1h"), warns="five minutes")
    assert body["messages"][0]["content"][-1] == POINT


def test_the_prefix_before_a_cache_point_does_not_change():
    first = Message.user("Read this.", File(b"a", "text/plain"))
    assert kinds(prepare(first, auto_cache=True)) == [["text", "document", "text", "cachePoint"]]
    later = prepare([first, Message.assistant("Done."), "And?"], auto_cache=True)
    assert kinds(later)[0] == ["text", "document", "text"]
