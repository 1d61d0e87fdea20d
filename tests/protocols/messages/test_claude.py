"""Claude's defaults and thinking settings over Messages."""

import pytest

from toolwire import Client, Message, Request
from toolwire.providers import Anthropic


def prepare(id, **settings):
    return Client().prepare(Anthropic().model(id), Request("Hi", **settings))


@pytest.mark.parametrize(
    ("id", "expected"),
    [
        ("claude-3-haiku-20240307", 4096),
        ("claude-opus-4-1", 8192),
        ("claude-haiku-4-5", 64_000),
        ("claude-opus-5", 128_000),
        ("qwen3", 4096),
    ],
)
def test_default_max_tokens(id, expected):
    assert prepare(id).body["max_tokens"] == expected


@pytest.mark.parametrize(
    ("id", "asked", "kind", "effort", "warns"),
    [
        ("claude-3-5-haiku-latest", "low", None, None, True),
        ("claude-3-5-haiku-latest", "none", None, None, False),
        ("claude-haiku-4-5", "none", "disabled", None, False),
        ("claude-haiku-4-5", "max", "enabled", None, False),
        ("qwen3", "low", "enabled", None, False),
        ("claude-opus-4-6", "xhigh", "adaptive", "high", True),
        ("claude-opus-4-7", "xhigh", "adaptive", "xhigh", False),
        ("claude-opus-5", "minimal", "adaptive", "low", True),
        ("claude-opus-5", "none", "disabled", None, False),
        ("claude-opus-5-5", "none", "adaptive", "low", True),
        ("claude-fable-5", "none", "adaptive", "low", True),
        ("claude-sonnet-5-5", "none", "between_tools", None, False),
    ],
)
def test_reasoning_effort(id, asked, kind, effort, warns):
    prepared = prepare(id, reasoning_effort=asked)
    assert prepared.body.get("thinking", {}).get("type") == kind
    assert prepared.body.get("output_config", {}).get("effort") == effort
    assert bool(prepared.warnings) == warns


@pytest.mark.parametrize(
    ("limit", "budget", "warns"),
    [(9000, 8192, False), (8192, 4096, True), (1025, 1024, True), (1024, None, True)],
)
def test_the_budget_fits_in_the_callers_max_tokens(limit, budget, warns):
    prepared = prepare("claude-haiku-4-5", reasoning_effort="medium", max_tokens=limit)
    assert prepared.body["max_tokens"] == limit
    assert prepared.body.get("thinking", {}).get("budget_tokens") == budget
    assert bool(prepared.warnings) == warns


@pytest.mark.parametrize(
    ("id", "native"),
    [("claude-opus-4-7", False), ("claude-sonnet-5", False), ("claude-sonnet-5-5", True)],
)
def test_later_system_messages(id, native):
    body = Client().prepare(Anthropic().model(id), Request(["Hi", Message.system("S")])).body
    assert (body["messages"][-1]["role"] == "system") == native
