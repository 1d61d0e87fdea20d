"""Anthropic's address and credentials."""

import pytest

from toolwire import ConfigurationError, providers
from toolwire.providers import Anthropic

KEY, TOKEN = {"ANTHROPIC_API_KEY": "env-key"}, {"ANTHROPIC_AUTH_TOKEN": "env-token"}


@pytest.mark.parametrize(
    ("variables", "settings", "key", "authorization"),
    [
        (KEY, {}, "env-key", None),
        (TOKEN, {}, None, "Bearer env-token"),
        (KEY | TOKEN, {}, "env-key", None),
        (KEY | TOKEN, {"api_key": "given"}, "given", None),
        (KEY | TOKEN, {"auth_token": lambda: "fresh"}, None, "Bearer fresh"),
        ({}, {"headers": {"Authorization": "Custom x"}}, None, "Custom x"),
    ],
)
async def test_one_credential_is_sent(
    server, client, monkeypatch, variables, settings, key, authorization
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    server.script("Hello")
    await client.generate(Anthropic(base_url=server.url, **settings).model("claude-opus-5"), "Hi")
    [request] = server.requests
    assert request.path == "/v1/messages"
    assert request.headers["anthropic-version"] == "2023-06-01"
    assert request.headers.get("x-api-key") == key
    assert request.headers.get("authorization") == authorization


async def test_a_missing_key_names_both_variables(server, client):
    with pytest.raises(ConfigurationError, match="ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN"):
        await client.generate(Anthropic(base_url=server.url).model("claude-opus-5"), "Hi")
    assert not server.requests


def test_a_key_and_a_token_together_are_refused():
    with pytest.raises(ConfigurationError, match="not both"):
        Anthropic(api_key="a", auth_token="b")


@pytest.mark.parametrize(
    ("variable", "base"),
    [
        ("", "https://api.anthropic.com/v1"),
        ("http://127.0.0.1:1", "http://127.0.0.1:1/v1"),
        ("http://127.0.0.1:1/anthropic/", "http://127.0.0.1:1/anthropic/v1"),
        ("http://127.0.0.1:1/v1/", "http://127.0.0.1:1/v1"),
    ],
)
async def test_the_variable_may_lack_the_version_segment(client, monkeypatch, variable, base):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", variable)
    model = providers.model("anthropic:claude-opus-5")
    assert client.prepare(model, "Hi").url == f"{base}/messages"
