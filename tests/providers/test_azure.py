"""Claude on Azure, and Entra tokens from the environment."""

import pytest

from toolwire import Client, ConfigurationError, providers
from toolwire.providers import Azure

CLAUDE = "claude-sonnet-5"
MESSAGES = "https://res.services.ai.azure.com/anthropic/v1/messages"


def url(model):
    return Client().prepare(model, "Hi").url


@pytest.mark.parametrize(
    "where",
    [
        {"resource": "res"},
        {"resource": "res", "api_version": "2024-10-21"},
        {"endpoint": "https://res.openai.azure.com/"},
        {"endpoint": "https://res.cognitiveservices.azure.com"},
        {"endpoint": MESSAGES},
        {"base_url": "https://res.openai.azure.com/openai/v1"},
        {"base_url": "https://res.services.ai.azure.com/anthropic/v1"},
    ],
)
def test_claude_is_on_the_resource_s_foundry_host(where):
    assert url(Azure(**where).model(CLAUDE)) == MESSAGES
    assert url(Azure(**where).messages("my-deployment")) == MESSAGES


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ANTHROPIC_FOUNDRY_RESOURCE", "res"),
        ("ANTHROPIC_FOUNDRY_BASE_URL", "https://res.services.ai.azure.com/anthropic/"),
    ],
)
def test_anthropic_s_variables_are_for_claude(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert url(providers.model(f"azure:{CLAUDE}")) == MESSAGES
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://gpt.openai.azure.com")
    assert url(providers.model(f"azure:{CLAUDE}")) == MESSAGES
    assert url(providers.model("azure:d")) == "https://gpt.openai.azure.com/openai/v1/responses"
    assert url(Azure(resource="mine").model(CLAUDE)).startswith("https://mine.services.")


@pytest.fixture
def credentials(server, client):
    async def credentials(id, **settings):
        server.script("Hello")
        await client.generate(Azure(base_url=server.url, **settings).model(id), "Hi")
        return {k.lower(): v for k, v in server.requests[-1].headers.items() if "secret" in v}

    return credentials


async def test_claude_s_key(credentials, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "secret-not-for-azure")
    with pytest.raises(ConfigurationError, match="set ANTHROPIC_FOUNDRY_API_KEY"):
        await credentials(CLAUDE)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "secret-resource")
    assert await credentials(CLAUDE) == {"x-api-key": "secret-resource"}
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "secret-foundry")
    assert await credentials(CLAUDE) == {"x-api-key": "secret-foundry"}
    assert await credentials(CLAUDE, api_key=lambda: "secret") == {"authorization": "Bearer secret"}


@pytest.mark.parametrize(("id", "key_header"), [("d", "api-key"), (CLAUDE, "x-api-key")])
async def test_an_entra_token_serves_when_there_is_no_key(credentials, monkeypatch, id, key_header):
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "secret-token")
    assert await credentials(id) == {"authorization": "Bearer secret-token"}
    assert await credentials(id, headers={key_header: "secret"}) == {key_header: "secret"}
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "secret-key")
    assert await credentials(id) == {key_header: "secret-key"}
