"""Facts that depend on both the model and its host."""

import json
import subprocess
import sys
from dataclasses import dataclass

import pytest
from attrs import evolve

import toolwire as tw
from tests.support.reference import REPO
from toolwire import policy, providers
from toolwire.profiles import profile_for
from toolwire.testing import ErrorReply, RawReply, ScriptedServer

OBJECT = {"type": "object", "properties": {}}
LOOK = tw.Tool.from_schema("look", OBJECT)
PNG = b"\x89PNG\r\n\x1a\n"


@dataclass
class Ticket:
    title: str


def prepare(spec, request, policy=(), **known):
    model = providers.model(spec, base_url="http://127.0.0.1/v1", **known)
    return tw.Client(policy=policy).prepare(model, request)


def attaching(media):
    return tw.Request([tw.Message.user("See.", media)])


@pytest.mark.parametrize(
    "host",
    [
        "vllm",
        "vllm/responses",
        "vllm/messages",
        "ollama",
        "groq",
        "cerebras",
        "fireworks",
        "mistral",
    ],
)
def test_an_output_schema_never_blocks_tools(host):
    def in_prompt(**settings):
        made = prepare(f"{host}:m", tw.Request("Go.", output=Ticket, **settings))
        text = json.dumps(made.body)
        assert ("json_schema" in text) != ("fits this schema" in text)
        return "fits this schema" in text

    assert in_prompt(tools=[LOOK])
    assert not in_prompt() and not in_prompt(tools=[LOOK], tool_choice="none")


@pytest.mark.parametrize(
    ("spec", "native"),
    [
        ("azure:gpt-5.5", True),
        ("azure:a-deployment", True),
        ("azure:claude-sonnet-5", True),
        ("azure:Kimi-K3", False),
        ("openai:grok-4.3", False),
        ("anthropic:deepseek-v4-pro", False),
    ],
)
def test_native_features_belong_to_their_makers_models(spec, native):
    target = providers.model(spec, base_url="http://127.0.0.1/v1").target
    assert target.native == ({"compaction", "tool_search"} if native else set())
    assert native or not target.namespaces


def test_claudes_media_limits_differ_by_platform():
    image, pdf = tw.Image(PNG + bytes(5_000_000)), tw.File(b"%PDF" + bytes(25_000_000))
    link = tw.Image(url="https://example.com/a.png")
    for media in (image, pdf, link):
        prepare("anthropic:claude-sonnet-5", attaching(media))
        with pytest.raises(tw.RequestError, match="cannot take"):
            prepare("bedrock-mantle:anthropic.claude-sonnet-5", attaching(media))
    with pytest.raises(tw.RequestError, match="by URL"):
        prepare("vertex:claude-sonnet-9", attaching(link))


def test_a_given_profile_wins_over_a_hosts_facts():
    mine = evolve(profile_for("claude-sonnet-5", "vertex"), media_urls=True)
    link = tw.Image(url="https://example.com/a.png")
    assert link.url in json.dumps(
        prepare("vertex:claude-sonnet-5", attaching(link), profile=mine).body
    )


@pytest.mark.parametrize(
    ("spec", "strict"),
    [
        ("anthropic:claude-opus-5-6", 30),
        ("vertex:claude-opus-5-6", 20),
        ("anthropic:claude-opus-5", 20),
    ],
)
def test_strict_budgets_differ_by_model_and_platform(spec, strict):
    request = tw.Request("Go.", tools=[tw.Tool.from_schema(f"t{n}", OBJECT) for n in range(30)])
    made = prepare(spec, request, policy.auto_strict)
    assert sum(tool["strict"] for tool in made.body["tools"]) == strict
    assert bool(made.warnings) == (strict < 30)


def test_an_id_that_one_host_serves_with_another_model():
    request = tw.Request("Hi", reasoning_effort="none")
    made = [prepare(f"{host}:gemini-2.5-flash", request) for host in ("google", "vertex")]
    budgets = [each.body["generationConfig"]["thinkingConfig"]["thinkingBudget"] for each in made]
    assert budgets == [512, 0]


@pytest.mark.parametrize(
    ("id", "sees"),
    [
        ("qwen3:8b", False),
        ("Qwen/Qwen3-VL-8B-Instruct", True),
        ("Qwen/Qwen3-Omni-30B-A3B", True),
        ("qwen3.5:9b", True),
        ("zai-org/GLM-4.6", False),
        ("zai-org/GLM-4.6V", True),
        ("glm-5.3-flash", True),
        ("nvidia/Nemotron-3-Nano-Omni-30B", True),
    ],
)
def test_a_text_only_model_is_told_from_its_vision_sibling(id, sees):
    assert (profile_for(id).image_types != frozenset()) is sees


async def test_counting_on_bedrock():
    arn = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-5"
    script = RawReply('{"inputTokens": 3}'), ErrorReply(400, "This model cannot count tokens.")
    async with ScriptedServer(*script) as server, tw.Client() as client:
        assert await client.count_tokens(server.model("converse", arn), "Hi") == 3
        with pytest.raises(tw.ProviderError, match="Mantle"):
            await client.count_tokens(server.model("converse", arn), "Hi")
    assert server.requests[0].path == "/v1/model/anthropic.claude-sonnet-5/count-tokens"


def test_drift_reports_what_has_no_reason(tmp_path):
    rows = {
        "gpt-5.5": {
            "tool_calling": True,
            "max_input_tokens": 1_050_000,
            "max_output_tokens": 128_000,
        },
        "gpt-5.5-pro": {"tool_calling": True, "reasoning_effort_levels": ["low"]},
        "gpt-4o": {"tool_calling": True, "max_input_tokens": 64_000},
        "gpt-old": {"tool_calling": True, "status": "deprecated"},
    }
    (folder := tmp_path / "langchain_openai" / "data").mkdir(parents=True)
    (folder / "_profiles.py").write_text(f"_PROFILES: dict = {rows!r}")
    command = [sys.executable, REPO / "scripts" / "profile_drift.py", "compare", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "openai:gpt-4o: context_limit is 128000 here, and 64000 in the table" in done.stdout
    assert "of 3 models, 1 agree, 1 differ for a stated reason and 1 without" in done.stdout


@pytest.mark.parametrize(
    "name",
    ["cerebras", "fireworks", "groq", "llama.cpp", "mistral", "ollama", "vllm", "xai", "together"],
)
def test_a_known_host_keeps_its_tools_through_the_generic_provider(name):
    request = tw.Request("Go.", tools=[LOOK], output=Ticket)
    own = providers.model(f"{name}/chat:m")
    by_address = providers.OpenAICompatible(own.provider.url)
    by_name = providers.OpenAICompatible("https://gateway.example/v1", name=name)
    models = own, by_address.model("m"), by_name.model("m")
    assert len({"response_format" in tw.Client().prepare(m, request).body for m in models}) == 1
