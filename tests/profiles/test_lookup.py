"""Finding a model's profile, correcting it, and printing it."""

import json
import string
import subprocess
import sys
from importlib import import_module

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.profiles.support import LOOK, model, prepare
from toolwire import ConfigurationError, RequestError
from toolwire.profiles import TABLES, Profile, profile_for


@pytest.mark.parametrize(
    ("id", "alias"),
    [
        ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929"),
        ("claude-sonnet-4-5", "claude-sonnet-4-5@20250929"),
        ("claude-sonnet-4-5", "anthropic/claude-4.5-sonnet"),
        ("claude-sonnet-4-5", "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ("claude-sonnet-4", "claude-sonnet-4-20250514"),
        (
            "claude-opus-5",
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-5",
        ),
        ("gpt-5", "gpt-5-2025-08-07"),
        ("gpt-4.1", "ft:gpt-4.1-mini:acme::abc"),
        ("gpt-oss-120b", "gpt-oss:20b"),
        ("gemini-2.5-pro", "models/gemini-2.5-pro"),
        ("deepseek-v3.2", "accounts/fireworks/models/deepseek-v3p2"),
    ],
)
def test_every_spelling_of_a_model_has_one_profile(id, alias):
    assert profile_for(alias) is profile_for(id)
    assert not profile_for(id).guessed and profile_for(id).source


@pytest.mark.parametrize("spec", ["anthropic:claude-opus-9", "openai:gpt-9", "vllm:homemade"])
def test_a_newer_or_unknown_model_is_sent_what_the_caller_said(spec):
    asked = {"temperature": 0.3, "top_p": 0.5, "max_tokens": 900_000}
    made = prepare(spec, tools=[LOOK], tool_choice="required", reasoning_effort="max", **asked)
    assert model(spec).profile.guessed and made.warnings == ()
    assert {0.3, 0.5, 900_000} <= {v for v in made.body.values() if isinstance(v, int | float)}
    assert '"max"' in json.dumps(made.body) and made.body["tool_choice"]


@pytest.mark.parametrize("spec", ["anthropic:claude-opus-9", "bedrock:anthropic.claude-opus-9"])
def test_a_guessed_default_says_so(spec):
    [warning] = prepare(spec).warnings
    assert "max_tokens is a guess" in warning and "like=" in warning


def test_a_rule_can_be_corrected():
    assert "temperature" not in prepare("anthropic:claude-opus-5", temperature=0.2).body
    corrected = evolve(profile_for("claude-opus-5"), refuses=(), refuses_while_reasoning=())
    made = prepare(model("anthropic:claude-opus-5", profile=corrected), temperature=0.2)
    assert (made.body["temperature"], made.warnings) == (0.2, ())


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"refuses": ["temprature"]}, "'temprature'"),
        ({"efforts": ["lowest"]}, "'lowest'"),
        ({"prefill": "no"}, "prefill"),
        ({"thinking": "budgeted"}, "thinking"),
        ({"call_ids": "9"}, "call_ids"),
        ({"max_images": 0}, "max_images"),
    ],
)
def test_a_mistake_in_a_profile_is_named(fields, says):
    with pytest.raises(ConfigurationError, match=says):
        Profile(**fields)


@pytest.mark.parametrize(
    "fields", [{"refuses": "stop"}, {"output_limit": "64k"}, {"efforts": 3}, {"compacts": 1}]
)
def test_a_wrong_type_in_a_profile_is_named(fields):
    with pytest.raises(RequestError, match=f"{next(iter(fields))} must be"):
        Profile(**fields)


def command(*arguments):
    line = [sys.executable, "-m", "toolwire", "model", *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_the_command_prints_what_is_known():
    lines = [
        " ".join(line.split()) for line in command("bedrock:claude-opus-5-6").stdout.split("\n")
    ]
    assert {"protocol converse", "output_limit 128,000", "binds_thinking yes"} <= set(lines)


def test_the_command_owns_up_to_a_guess():
    assert "This is a guess" in command("azure:support-bot").stdout
    shown = json.loads(command("azure:support-bot", "--like", "claude-opus-5", "--json").stdout)
    assert (shown["protocol"], shown["profile"]["guessed"]) == ("messages", False)


def test_the_command_explains_a_bad_spec():
    done = command("gpt-5.5")
    assert done.returncode and "provider[/protocol]:id" in done.stderr


@pytest.mark.parametrize("table", TABLES)
@settings(max_examples=150)
@given(data=st.data())
def test_every_row_can_be_reached_through_its_table_s_words(table, data):
    pattern, _ = data.draw(st.sampled_from(import_module(f"toolwire.profiles.{table}").ROWS))
    name = data.draw(st.from_regex(pattern, fullmatch=True, alphabet=string.printable))
    assert any(word in name for word in TABLES[table].split())
