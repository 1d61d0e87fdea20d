"""A credential belongs to one host. Nothing is sent: these read what a request would carry."""

import pytest
from botocore.credentials import Credentials

from toolwire import Client, ConfigurationError, Request, providers
from toolwire.runtime.transport.auth import HttpRequest

ELSEWHERE = "https://other.example/v1"
HOME = {
    "openai": ("OPENAI_API_KEY", "https://eu.api.openai.com/v1"),
    "anthropic": ("ANTHROPIC_AUTH_TOKEN", "https://api.anthropic.com/v1"),
    "google": ("GOOGLE_API_KEY", "https://generativelanguage.googleapis.com/v1"),
    "groq": ("GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    "xai": ("XAI_API_KEY", "https://us-east-1.api.x.ai/v1"),
    "workers-ai": ("CLOUDFLARE_API_TOKEN", "https://api.cloudflare.com/x"),
    "cloudflare-gateway/messages": ("CLOUDFLARE_API_TOKEN", "https://gateway.ai.cloudflare.com/x"),
    "bedrock": (
        "AWS_BEARER_TOKEN_BEDROCK",
        "https://v.bedrock-runtime.us-east-1.vpce.amazonaws.com",
    ),
    "bedrock-mantle": ("AWS_BEARER_TOKEN_BEDROCK", "https://bedrock-mantle.us-east-1.api.aws/v1"),
}
OTHERS = ["azure", "azure/messages", "vertex", "ollama", "vllm", "llama.cpp"]
VARIABLES = """ANTHROPIC_API_KEY ANTHROPIC_FOUNDRY_API_KEY AZURE_OPENAI_API_KEY
OLLAMA_API_KEY VLLM_API_KEY LLAMA_API_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID AWS_ACCESS_KEY_ID
AWS_SECRET_ACCESS_KEY AZURE_OPENAI_AD_TOKEN"""


@pytest.fixture
def crowded(monkeypatch):
    for name in [*VARIABLES.split(), *(variable for variable, _ in HOME.values())]:
        monkeypatch.setenv(name, f"ambient-{name}")
    for name in ("OPENAI", "ANTHROPIC", "GROQ"):
        monkeypatch.setenv(f"{name}_CUSTOM_HEADERS", "Authorization: ambient\nX-Token: ambient")


async def sent(name, request="Hi", **settings):
    model = providers.model(f"{name}:m", **settings)
    prepared = Client().prepare(model, request)
    auth = await model.provider.authenticate(HttpRequest("POST", prepared.url, prepared.headers))
    return {**auth, **prepared.headers}


@pytest.mark.parametrize("key", ["", "given"])
@pytest.mark.parametrize("name", [*HOME, *OTHERS])
async def test_a_given_key_beats_the_whole_environment(crowded, name, key):
    headers = str(await sent(name, api_key=key, base_url="http://127.0.0.1:9/v1"))
    assert ("ambient" in headers, "given" in headers) == (False, bool(key))


async def test_so_does_an_empty_token(crowded):
    assert "ambient" not in str(await sent("anthropic", auth_token=""))


@pytest.mark.parametrize("name", ["openai", "anthropic", "google", "azure", "bedrock"])
async def test_so_does_a_header(crowded, name):
    given, url = {"Authorization": "given"}, "http://127.0.0.1:9/v1"
    assert "ambient" not in str(await sent(name, headers=given, base_url=url))
    headers = await sent(name, Request("Hi", extra_headers=given), base_url=url)
    assert headers["authorization"] == "given"
    assert headers.keys().isdisjoint(["x-api-key", "api-key", "x-goog-api-key"])


@pytest.mark.parametrize("name", HOME)
async def test_the_environments_key_goes_only_to_its_vendor(crowded, name):
    _, home = HOME[name]
    assert "ambient" in str(await sent(name, base_url=home))
    host = home.split("/")[2]
    for url in ELSEWHERE, f"http://{host}", f"https://{host}.example", f"https://{host}@x.example":
        with pytest.raises(ConfigurationError, match=r"will not send.*Pass api_key="):
            await sent(name, base_url=url)


async def test_cloud_credentials_go_elsewhere_only_when_given(crowded):
    for url in ELSEWHERE, "https://my-aiplatform.storage.googleapis.com/v1":
        with pytest.raises(ConfigurationError, match="default credentials"):
            await sent("vertex", base_url=url)
    keys = Credentials("given", "dummy")
    signed = await sent("bedrock", base_url=ELSEWHERE, region="us-east-1", credentials=keys)
    assert "Credential=given/" in signed["authorization"]


@pytest.mark.parametrize("name", ["openai", "vllm"])
async def test_a_key_belongs_to_the_address_beside_it(crowded, monkeypatch, name):
    monkeypatch.setenv(f"{name.upper()}_BASE_URL", ELSEWHERE)
    assert "ambient" in str(await sent(name))
    assert "ambient" in str(await sent(name, base_url="https://other.example/v2"))
    monkeypatch.setattr(providers.OpenAI, "key_required", False)
    for url in "https://api.openai.com/v1", "https://other.example:8443", "http://127.0.0.1:9":
        assert await sent(name, base_url=url) == {}


async def test_ollamas_key_is_for_its_cloud(crowded):
    assert "ambient" in str(await sent("ollama", base_url="https://ollama.com/v1"))
    assert await sent("ollama", base_url=ELSEWHERE) == {}


async def test_an_azure_key_belongs_to_its_resource(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://gpt.openai.azure.com")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "of-gpt")
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_RESOURCE", "claude")
    for name, where in [("azure/messages", {}), ("azure", {"resource": "claude"})]:
        with pytest.raises(ConfigurationError):
            await sent(name, **where)
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", "of-claude")
    assert (await sent("azure/messages"))["x-api-key"] == "of-claude"
    assert (await sent("azure/messages", resource="gpt"))["x-api-key"] == "of-gpt"


async def test_the_gateway_gives_each_vendor_its_own_key():
    keys = {"Authorization": "of-openai", "X-Api-Key": "of-anthropic"}
    settings = {"account_id": "a", "api_key": "k", "headers": keys}
    assert "of-anthropic" not in str(await sent("cloudflare-gateway/responses", **settings))
    headers = await sent("cloudflare-gateway/messages", **settings)
    assert (headers["x-api-key"], "authorization" in headers) == ("of-anthropic", False)


def test_bedrock_follows_the_address_in_a_profile(monkeypatch, tmp_path):
    (config := tmp_path / "config").write_text(
        "[default]\nuse_fips_endpoint = true\n[profile private]\nservices = own\n"
        "endpoint_url = https://all.example\n"
        "[services own]\nbedrock_runtime =\n  endpoint_url = https://own.example\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    assert "bedrock-runtime-fips." in providers.Bedrock(region="us-east-1").base_url
    assert providers.Bedrock(profile="private").base_url == "https://own.example"
    monkeypatch.setenv("AWS_USE_FIPS_ENDPOINT", "false")
    assert "fips" not in providers.Bedrock(region="us-east-1").base_url
