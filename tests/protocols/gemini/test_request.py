import pytest

from tests.protocols.gemini.vendor import violations
from toolwire import (
    CacheHint,
    Client,
    File,
    FreeformTool,
    HostedTool,
    Image,
    Message,
    Output,
    Reasoning,
    Replay,
    Request,
    RequestError,
    Text,
    ToolCall,
    ToolDefinition,
    ToolDefinitionError,
)
from toolwire.providers import Google, Vertex
from toolwire.wire import gemini as wire

SCHEMA = {"type": "object", "properties": {"city": {"type": ["string", "null"], "const": "Oslo"}}}
WEATHER = ToolDefinition("weather", "Forecast.", SCHEMA)
SEARCH = HostedTool(wire.Tool(google_search={}))
PNG, PDF = Image(b"\x89PNG"), File(b"%PDF")
PNG_PART = {"inlineData": {"mimeType": "image/png", "data": "iVBORw=="}}
PDF_PART = {"inlineData": {"mimeType": "application/pdf", "data": "JVBERg=="}}
HI = {"role": "user", "parts": [{"text": "Hi"}]}
SKIP = "skip_thought_signature_validator"
A, B = ToolCall("a", "weather", {"city": "Oslo"}), ToolCall("b", "weather", {})
NEW, OLD = "gemini-3-flash-preview", "gemini-2.5-flash-lite"


def prepare(request, id=NEW, provider=None):
    return Client().prepare((provider or Google()).model(id), request)


def calling(**config):
    return {"functionCallingConfig": config}


def thinking(**config):
    return wire.GeminiOptions(
        generation_config=wire.GenerationConfig(thinking_config=wire.ThinkingConfig(**config))
    )


DECLARED = {
    "functionDeclarations": [
        {"name": "weather", "description": "Forecast.", "parametersJsonSchema": SCHEMA}
    ]
}
FEATURES = {
    "bare": (Request("Hi"), {}),
    "sampling, where zero is a value": (
        Request("Hi", max_tokens=9, temperature=0, top_p=0.5, top_k=3, seed=0, stop="END"),
        {
            "generationConfig": {
                "maxOutputTokens": 9,
                "temperature": 0,
                "topP": 0.5,
                "topK": 3,
                "seed": 0,
                "stopSequences": ["END"],
            }
        },
    ),
    "store": (Request("Hi", store=False), {"store": False}),
    "caching, which needs no asking": (Request("Hi", auto_cache=True), {}),
    "system text, and opening system messages": (
        Request([Message.system("Two"), "Hi"], system="One"),
        {"systemInstruction": {"parts": [{"text": "One"}, {"text": "Two"}]}},
    ),
    "a later system message": (
        Request(["Hi", Message.system("</system>")]),
        {
            "contents": [
                HI,
                {"role": "user", "parts": [{"text": "<system>\n&lt;/system&gt;\n</system>"}]},
            ]
        },
    ),
    "a tool, with its schema unchanged": (Request("Hi", tools=[WEATHER]), {"tools": [DECLARED]}),
    "a tool with no description": (
        Request("Hi", tools=[ToolDefinition("f", None, SCHEMA)]),
        {"tools": [{"functionDeclarations": [{"name": "f", "parametersJsonSchema": SCHEMA}]}]},
    ),
    **{
        f"tool choice {choice}": (
            Request("Hi", tools=[WEATHER], tool_choice=choice),
            {"tools": [DECLARED], "toolConfig": config},
        )
        for choice, config in {
            "auto": calling(mode="AUTO"),
            "none": calling(mode="NONE"),
            "required": calling(mode="ANY"),
            "weather": calling(mode="ANY", allowedFunctionNames=["weather"]),
        }.items()
    },
    "a choice with no functions": (Request("Hi", tool_choice="none"), {}),
    "hosted tools, typed and raw": (
        Request("Hi", tools=[SEARCH, HostedTool({"codeExecution": {}})]),
        {"tools": [{"googleSearch": {}}, {"codeExecution": {}}]},
    ),
    "a hosted tool beside a function": (
        Request("Hi", tools=[SEARCH, WEATHER]),
        {
            "tools": [DECLARED, {"googleSearch": {}}],
            "toolConfig": {"includeServerSideToolInvocations": True},
        },
    ),
    "structured output": (
        Request("Hi", output=Output(SCHEMA, strict=True)),
        {
            "generationConfig": {
                "responseMimeType": "application/json",
                "responseJsonSchema": SCHEMA,
            }
        },
    ),
    "options merge with settings": (
        Request("Hi", reasoning_effort="low", options=thinking(include_thoughts=True)),
        {"generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW", "includeThoughts": True}}},
    ),
    "options of their own": (
        Request(
            "Hi",
            options=wire.GeminiOptions(
                cached_content="cachedContents/1",
                service_tier="flex",
                safety_settings=[
                    wire.SafetySetting(category="HARM_CATEGORY_HARASSMENT", threshold="OFF")
                ],
                tool_config=wire.ToolConfig(
                    function_calling_config=wire.FunctionCallingConfig(mode="VALIDATED")
                ),
            ),
        ),
        {
            "cachedContent": "cachedContents/1",
            "serviceTier": "flex",
            "safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}],
            "toolConfig": calling(mode="VALIDATED"),
        },
    ),
    "media": (
        Request(
            Message.user(
                "",
                PNG,
                PDF,
                Image(url=PNG.data_url()),
                Image(url="gs://bucket/a.jpg?generation=1.5"),
                File(file_id="files/1", media_type="video/mp4"),
                File(url="https://example.com/watch"),
            )
        ),
        {
            "contents": [
                {
                    "role": "user",
                    "parts": [
                        PNG_PART,
                        PDF_PART,
                        PNG_PART,
                        {
                            "fileData": {
                                "mimeType": "image/jpeg",
                                "fileUri": "gs://bucket/a.jpg?generation=1.5",
                            }
                        },
                        {"fileData": {"mimeType": "video/mp4", "fileUri": "files/1"}},
                        {"fileData": {"fileUri": "https://example.com/watch"}},
                    ],
                }
            ]
        },
    ),
    "another model's calls, with results in one turn": (
        Request(
            [
                "Hi",
                Message.assistant("Wait."),
                Message.assistant(A, B),
                Message.tool(B, "No city", is_error=True),
                Message.tool(A, ["Rain", PNG, PDF]),
            ]
        ),
        {
            "contents": [
                HI,
                {
                    "role": "model",
                    "parts": [
                        {"text": "Wait."},
                        {
                            "functionCall": {"id": "a", "name": "weather", "args": A.arguments},
                            "thoughtSignature": SKIP,
                        },
                        {"functionCall": {"id": "b", "name": "weather", "args": {}}},
                    ],
                },
                {
                    "role": "user",
                    "parts": [
                        {
                            "functionResponse": {
                                "id": "a",
                                "name": "weather",
                                "response": {"output": "Rain"},
                                "parts": [PNG_PART, PDF_PART],
                            }
                        },
                        {
                            "functionResponse": {
                                "id": "b",
                                "name": "weather",
                                "response": {"error": "No city"},
                            }
                        },
                    ],
                },
            ]
        },
    ),
}


@pytest.mark.parametrize("name", FEATURES)
def test_body(name):
    request, expected = FEATURES[name]
    prepared = prepare(request)
    assert prepared.body == {"contents": [HI], **expected}
    assert prepared.warnings == ()


@pytest.mark.parametrize("id", [NEW, OLD])
@pytest.mark.parametrize("name", FEATURES)
def test_body_passes_googles_definition(name, id):
    assert violations(prepare(FEATURES[name][0], id).body) == []


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"contents": [HI], "temperature": 1},
        {"contents": [{"parts": [{"text": 1}]}]},
        {"contents": [{"parts": [{"thoughtSignature": "not base 64"}]}]},
        {"contents": [HI], "toolConfig": calling(mode="SOME")},
    ],
)
def test_googles_definition_refuses_a_wrong_body(body):
    assert len(violations(body)) == 1


@pytest.mark.parametrize("strict", [True, False, None])
def test_strict_is_a_mode_of_the_request(strict):
    prepared = prepare(
        Request("Hi", tools=[ToolDefinition("weather", "Forecast.", SCHEMA, strict)])
    )
    mode = {"toolConfig": {"functionCallingConfig": {"mode": "VALIDATED"}}} if strict else {}
    assert (prepared.body, prepared.warnings) == (
        {"contents": [HI], "tools": [DECLARED]} | mode,
        (),
    )


@pytest.mark.parametrize(
    ("request_", "word"),
    [
        (Request("Hi", parallel_tool_calls=False), "parallel_tool_calls"),
        (Request("Hi", prompt_cache_key="k"), "prompt_cache_key"),
        (Request("Hi", tools=[WEATHER], cache_tools=True), "cache hints"),
        (Request(Message.user(Text("Hi", cache=CacheHint()))), "cache hints"),
        (Request(Message.user(Image(b"\x89PNG", detail="high"))), "detail"),
        (Request(Message.user(File(b"%PDF", cite=True))), "cite"),
        (Request([Message.assistant(A), Message.tool(A, "Rain")]), "opens with a call"),
    ],
)
def test_what_cannot_be_sent_is_warned_of(request_, word):
    prepared = prepare(request_)
    [warning] = prepared.warnings
    assert word in warning
    assert prepared.body["contents"][0]["role"] == "user"


def test_the_outputs_description_goes_in_its_schema():
    body = prepare(Request("Hi", output=Output(SCHEMA, description="A city"))).body
    assert body["generationConfig"]["responseJsonSchema"] == SCHEMA | {"description": "A city"}


def test_none_withholds_hosted_tools():
    assert prepare(Request("Hi", tools=[SEARCH], tool_choice="none")).body == {"contents": [HI]}


@pytest.mark.parametrize(
    ("request_", "word"),
    [
        (Request("Hi", previous_response_id="r"), "previous_response_id"),
        (Request("Hi", tools=[FreeformTool("patch")]), "freeform"),
        (Request("Hi", tools=[SEARCH], tool_choice="required"), "tool_choice"),
        (Request("Hi", reasoning_effort="some"), "reasoning_effort"),
        (Request("", system="Be brief."), "user message"),
        (Request(Message.tool(A, "Rain"), extra_body={"conversation": "c"}), "without its call"),
    ],
)
def test_what_would_give_a_wrong_answer_is_an_error(request_, word):
    with pytest.raises(RequestError, match=word):
        prepare(request_)


def test_a_tools_name_cannot_begin_with_a_digit():
    with pytest.raises(ToolDefinitionError, match="2fa"):
        prepare(Request("Hi", tools=[ToolDefinition("2fa", None, SCHEMA)]))


def test_another_providers_signatures_and_reasoning_stay_behind():
    theirs = Replay("vertex", "gemini", {"thoughtSignature": "dGhlaXJz"})
    reply = Message.assistant(Reasoning("Hm", replay=theirs), "Yes", Text("", replay=theirs))
    prepared = prepare(Request(["Hi", reply, "Hi"]))
    assert prepared.body["contents"] == [HI, {"role": "model", "parts": [{"text": "Yes"}]}, HI]
    assert "vertex/gemini" in prepared.warnings[0]


def test_media_that_no_result_can_hold_follows_the_results():
    sound, link = File(b"ID3", "audio/mpeg"), Image(url="https://example.com/a.png")
    history = ["Hi", Message.assistant(A), Message.tool(A, [sound, PNG, link])]
    results, attached = prepare(Request(history)).body["contents"][2:]
    assert results["parts"][0]["functionResponse"]["parts"] == [PNG_PART]
    assert [list(part) for part in attached["parts"]] == [["text"], ["inlineData"], ["fileData"]]


# Quirks


@pytest.mark.parametrize(
    ("id", "effort", "config", "warned"),
    [
        (NEW, "none", {"thinkingLevel": "MINIMAL"}, True),
        (NEW, "minimal", {"thinkingLevel": "MINIMAL"}, False),
        (NEW, "max", {"thinkingLevel": "HIGH"}, True),
        ("gemini-flash-latest", "medium", {"thinkingLevel": "MEDIUM"}, False),
        ("gemini-10-pro", "high", {"thinkingLevel": "HIGH"}, False),
        (OLD, "none", {"thinkingBudget": 0}, False),
        (OLD, "medium", {"thinkingBudget": 8192}, False),
        (OLD, "xhigh", {"thinkingBudget": 24576}, True),
    ],
)
def test_effort_is_a_level_or_else_a_thinking_budget(id, effort, config, warned):
    prepared = prepare(Request("Hi", reasoning_effort=effort), id)
    assert prepared.body["generationConfig"] == {"thinkingConfig": config}
    assert bool(prepared.warnings) == warned


def test_a_budget_in_the_options_is_never_sent_beside_a_level():
    prepared = prepare(Request("Hi", reasoning_effort="low", options=thinking(thinking_budget=0)))
    assert prepared.body["generationConfig"] == {"thinkingConfig": {"thinkingBudget": 0}}
    assert "reasoning_effort" in prepared.warnings[0]


def test_older_models_get_no_call_ids_no_signature_and_no_media_in_results():
    history = ["Hi", Message.assistant(B), Message.tool(B, ["Map", PNG])]
    turns = prepare(Request(history), OLD).body["contents"]
    assert [turn["parts"] for turn in turns[1:]] == [
        [{"functionCall": {"name": "weather", "args": {}}}],
        [{"functionResponse": {"name": "weather", "response": {"output": "Map"}}}],
        [{"text": "Attached to the result of weather:"}, PNG_PART],
    ]


def test_vertex_has_no_store_and_is_not_asked_to_show_hosted_calls():
    request = Request("Hi", store=True, tools=[WEATHER, SEARCH])
    prepared = prepare(request, provider=Vertex(project="p"))
    assert list(prepared.body) == ["contents", "tools"]
    assert "store" in prepared.warnings[0]
