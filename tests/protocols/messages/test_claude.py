"""What follows from a Claude model's id."""

import pytest

from toolwire import Client, Request
from toolwire.protocols.encoding.claude import Claude, claude
from toolwire.providers import Anthropic


@pytest.mark.parametrize(
    ("id", "family", "version"),
    [
        ("claude-opus-5", "opus", (5, 0)),
        ("claude-fable-5-2", "fable", (5, 2)),
        ("claude-opus-5-10", "opus", (5, 10)),
        ("claude-sonnet-4-20250514", "sonnet", (4, 0)),
        ("claude-haiku-4-5-20251001", "haiku", (4, 5)),
        ("claude-3-7-sonnet-latest", "sonnet", (3, 7)),
        ("claude-3-opus-20240229", "opus", (3, 0)),
        ("claude-mythos-preview", "mythos", (4, 6)),
        ("claude-opus-4@20250514", "opus", (4, 0)),
        ("claude-3-5-sonnet-v2@20241022", "sonnet", (3, 5)),
        ("anthropic.claude-v2:1", "", (2, 0)),
        ("anthropic.claude-opus-4-6-v1", "opus", (4, 6)),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "sonnet", (4, 5)),
        ("arn:aws:bedrock:r:1:inference-profile/eu.anthropic.claude-opus-4-8", "opus", (4, 8)),
        ("anthropic/Claude-Sonnet-4.6", "sonnet", (4, 6)),
        ("claude-sonnet-5-1m", "sonnet", (5, 0)),
    ],
)
def test_ids_of_every_host(id, family, version):
    assert claude(id) == Claude(family, version)


@pytest.mark.parametrize("id", ["qwen3:8b", "claude", "my-claude-deployment", "notclaude-5"])
def test_other_ids(id):
    assert claude(id) is None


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
    assert claude(id).takes_system_messages == native
