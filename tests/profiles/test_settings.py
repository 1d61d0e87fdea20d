"""A setting that a model is known to refuse becomes the nearest, or an error."""

import pytest

from tests.profiles.support import LOOK, OBJECT, at, prepare
from toolwire import RequestError, Tool, ToolDefinition, policy

LEVEL = "generationConfig.thinkingConfig.thinkingLevel"
BUDGET = "generationConfig.thinkingConfig.thinkingBudget"
MODE = "toolConfig.functionCallingConfig.mode"
CLAUDE_HOSTS = ["anthropic:", "vertex:", "bedrock:us.anthropic.", "openrouter:anthropic/"]


@pytest.mark.parametrize(
    ("spec", "asked", "path", "sent"),
    [
        ("anthropic:claude-sonnet-5-6", "none", "output_config.effort", "low"),
        ("bedrock:us.anthropic.claude-sonnet-5-6", "none", "outputConfig.effort", "low"),
        ("openrouter:anthropic/claude-sonnet-5.6", "none", "reasoning.effort", "low"),
        ("anthropic:claude-opus-4-6", "xhigh", "output_config.effort", "high"),
        ("google:gemini-3-pro-preview", "none", LEVEL, "LOW"),
        ("google:gemini-3.1-pro-preview", "minimal", LEVEL, "LOW"),
        ("google:gemini-3.7-flash", "none", LEVEL, "LOW"),
        ("vertex:gemini-3.8-flash", "max", LEVEL, "HIGH"),
        ("google:gemini-4-argon", "none", LEVEL, "LOW"),
        ("google:gemini-4-neon", "max", LEVEL, "XHIGH"),
        ("google:gemini-2.5-pro", "none", BUDGET, 512),
        ("openai:gpt-5.5", "minimal", "reasoning.effort", "low"),
        ("openai:gpt-6.2-sol", "none", "reasoning.effort", "low"),
        ("openai:gpt-4o", "high", "reasoning", None),
        ("groq:openai/gpt-oss-120b", "none", "reasoning_effort", "low"),
        ("ollama:gpt-oss:20b", "max", "reasoning_effort", "high"),
        ("mistral:mistral-small-latest", "low", "reasoning_effort", "high"),
    ],
)
def test_an_effort_that_the_model_lacks_becomes_the_nearest(spec, asked, path, sent):
    made = prepare(spec, reasoning_effort=asked)
    assert at(made.body, path) == sent
    [warning] = made.warnings
    assert warning.startswith("reasoning_effort")


@pytest.mark.parametrize(
    ("spec", "path", "sent"),
    [
        ("anthropic:claude-sonnet-5", "thinking.type", "disabled"),
        ("anthropic:claude-sonnet-5-5", "thinking.type", "between_tools"),
        ("vertex:gemini-2.5-flash", BUDGET, 0),
        ("openai:gpt-5.5", "reasoning.effort", "none"),
    ],
)
def test_reasoning_is_turned_off_in_the_models_own_way(spec, path, sent):
    made = prepare(spec, reasoning_effort="none")
    assert (at(made.body, path), made.warnings) == (sent, ())


@pytest.mark.parametrize("host", CLAUDE_HOSTS)
@pytest.mark.parametrize(
    "name", ["sonnet-5-5", "opus-5-5", "opus-5-6", "fable-5-1", "fable-5-2", "mythos-5-2"]
)
def test_a_forced_call_that_the_model_refuses_is_an_error(host, name):
    for choice in ("required", "look"):
        with pytest.raises(RequestError, match="forces a call"):
            prepare(f"{host}claude-{name}", tools=[LOOK], tool_choice=choice)


def test_a_forced_call_beats_a_thinking_budget_unless_that_is_the_callers_own():
    forced = {"tools": [LOOK], "tool_choice": "required"}
    made = prepare("anthropic:claude-haiku-4-5", reasoning_effort="high", **forced)
    assert made.body["thinking"] == {"type": "disabled"} and "forced" in made.warnings[0]
    own = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
    with pytest.raises(RequestError, match="while it reasons"):
        prepare("anthropic:claude-sonnet-4-6", extra_body=own, **forced)


@pytest.mark.parametrize("host", CLAUDE_HOSTS)
@pytest.mark.parametrize("name", ["haiku-4-5", "sonnet-4-6"])
@pytest.mark.parametrize(
    ("asked", "sent", "warnings"),
    [
        ({"temperature": 0.2}, (0.2, None), 0),
        ({"temperature": 0.2, "top_p": 0.9}, (0.2, None), 1),
        ({"temperature": 0.2, "reasoning_effort": "low"}, (None, None), 1),
        ({"temperature": 1, "reasoning_effort": "low"}, (1, None), 0),
        ({"top_p": 0.5, "reasoning_effort": "low"}, (None, 0.95), 1),
    ],
)
def test_claudes_sampling(host, name, asked, sent, warnings):
    made = prepare(f"{host}claude-{name}", **asked)
    config = made.body.get("inferenceConfig", made.body)
    assert (config.get("temperature"), at(config, "top_p topP")) == sent
    assert len(made.warnings) == warnings


@pytest.mark.parametrize(
    ("spec", "asked", "sent", "warnings"),
    [
        ("bedrock:us.anthropic.claude-sonnet-5", None, 127_999, 0),
        ("bedrock:us.anthropic.claude-haiku-4-5", None, 63_999, 0),
        ("bedrock:us.anthropic.claude-haiku-4-5", 64_000, 63_999, 1),
        ("bedrock:us.anthropic.claude-haiku-4-5", 100, 100, 0),
        ("bedrock:us.amazon.nova-2-lite-v1:0", None, None, 0),
        ("anthropic:claude-haiku-4-5", 100_000, 64_000, 1),
    ],
)
def test_max_tokens(spec, asked, sent, warnings):
    made = prepare(spec, max_tokens=asked)
    assert at(made.body, "max_tokens inferenceConfig.maxTokens") == sent
    assert len(made.warnings) == warnings


def test_recent_gpt_takes_function_tools_over_chat_only_without_reasoning():
    made = prepare("openai/chat:gpt-5.6", tools=[LOOK])
    assert made.body["reasoning_effort"] == "none" and "Responses" in made.warnings[0]
    assert prepare("openai/chat:gpt-5.6", reasoning_effort="high").warnings == ()
    assert prepare("openai:gpt-5.6", tools=[LOOK], reasoning_effort="high").warnings == ()
    with pytest.raises(RequestError, match="Responses allows both"):
        prepare("openai/chat:gpt-6.2-sol", tools=[LOOK])


def test_system_text_leads_the_input_where_instructions_are_never_cached():
    body = prepare("openai:gpt-6.2-sol", system="Be brief.").body
    assert "instructions" not in body and body["input"][0]["role"] == "developer"
    continued = prepare("openai:gpt-6.2-sol", system="Be brief.", previous_response_id="r").body
    assert continued["instructions"] == "Be brief." and len(continued["input"]) == 1


def test_llama_cpp_can_call_a_tool_though_there_is_an_output():
    made = prepare("llama.cpp:qwen3", tools=[LOOK], output=OBJECT)
    assert "response_format" not in made.body and "schema" in made.body["messages"][0]["content"]
    assert "system text" in made.warnings[0]
    assert "response_format" in prepare("llama.cpp:qwen3", output=OBJECT).body


def test_mistral_has_top_k():
    assert prepare("mistral:mistral-large-latest", top_k=5).body["top_k"] == 5


def tools(*flags):
    return [ToolDefinition(f"t{n}", "A tool.", OBJECT, strict) for n, strict in enumerate(flags)]


@pytest.mark.parametrize(
    ("id", "flags", "choice", "mode", "warnings"),
    [
        ("gemini-2.5-flash", (True, True), None, "VALIDATED", 0),
        ("gemini-3.8-flash", (True,), "auto", "VALIDATED", 0),
        ("gemini-3.8-flash", (True,), "required", "ANY", 0),
        ("gemini-3.8-flash", (True,), "none", "NONE", 0),
        ("gemini-3.8-flash", (True, None), None, None, 1),
        ("gemini-3.8-flash", (False, None), None, None, 0),
        ("gemini-2.0-flash", (True,), None, None, 1),
    ],
)
def test_gemini_is_strict_when_every_tool_is(id, flags, choice, mode, warnings):
    made = prepare(f"google:{id}", tools=tools(*flags), tool_choice=choice)
    assert (at(made.body, MODE), len(made.warnings)) == (mode, warnings)
    assert "strict" not in str(made.body)


@pytest.mark.parametrize("host", ["anthropic:", "bedrock:us.anthropic."])
def test_claudes_strict_budgets_hold_on_both_protocols_and_count_the_output(host):
    spec = f"{host}claude-sonnet-5"
    assert prepare(spec, tools=tools(*[True] * 20), output=OBJECT).warnings == ()
    [warning] = prepare(spec, tools=tools(*[True] * 21)).warnings
    assert "21" in warning
    optional = OBJECT | {"properties": {f"p{n}": {"type": "string"} for n in range(13)}}
    tool = ToolDefinition("t", "A tool.", optional, True)
    assert prepare(spec, tools=[tool]).warnings == ()
    [warning] = prepare(spec, tools=[tool], output=optional).warnings
    assert "26 optional" in warning


def test_auto_strict_follows_anthropics_rules_on_bedrock():
    schema = {"type": "object", "properties": {"ids[]": {"type": "string"}}, "required": ["ids[]"]}
    many = [Tool.from_schema(f"t{n}", schema) for n in range(25)]
    body = prepare(
        "bedrock:us.anthropic.claude-sonnet-5", tools=many, policy=policy.auto_strict
    ).body
    strict = [tool for tool in body["toolConfig"]["tools"] if tool["toolSpec"].get("strict")]
    assert len(strict) == 20
    assert "ids[]" not in at(strict[0], "toolSpec.inputSchema.json.properties")


def test_chat_warns_past_128_tools():
    assert prepare("openai/chat:gpt-4.1", tools=tools(*[None] * 128)).warnings == ()
    made = prepare("openai/chat:gpt-4.1", tools=tools(*[None] * 129))
    assert len(made.body["tools"]) == 129 and "129 tools" in made.warnings[0]
