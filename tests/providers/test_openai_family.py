"""Addresses and credentials. Default URLs are only prepared; all that is sent goes to loopback."""

import pickle

import pytest

from toolwire import Client, ConfigurationError, Image, Message, Request, ToolCall, providers
from toolwire.protocols.chat import CHAT, Quirk
from toolwire.providers import Azure, CloudflareGateway, OpenAICompatible, Provider, Route

CHAT_PATH = "/chat/completions"
WORKERS = f"https://api.cloudflare.com/client/v4/accounts/acct/ai/v1{CHAT_PATH}"
GATEWAY = "https://gateway.ai.cloudflare.com/v1/acct/default"
# The URL of each provider's default protocol, and the variable that has its key.
HOSTED = {
    "openai": ("https://api.openai.com/v1/responses", "OPENAI_API_KEY"),
    "azure": ("https://res.openai.azure.com/openai/v1/responses", "AZURE_OPENAI_API_KEY"),
    "baseten": (f"https://inference.baseten.co/v1{CHAT_PATH}", "BASETEN_API_KEY"),
    "cerebras": (f"https://api.cerebras.ai/v1{CHAT_PATH}", "CEREBRAS_API_KEY"),
    "cloudflare-gateway": (WORKERS, "CLOUDFLARE_API_TOKEN"),
    "deepinfra": (f"https://api.deepinfra.com/v1/openai{CHAT_PATH}", "DEEPINFRA_API_KEY"),
    "deepseek": (f"https://api.deepseek.com/v1{CHAT_PATH}", "DEEPSEEK_API_KEY"),
    "fireworks": (f"https://api.fireworks.ai/inference/v1{CHAT_PATH}", "FIREWORKS_API_KEY"),
    "github-copilot": (f"https://api.githubcopilot.com{CHAT_PATH}", "GITHUB_COPILOT_API_KEY"),
    "groq": (f"https://api.groq.com/openai/v1{CHAT_PATH}", "GROQ_API_KEY"),
    "mistral": (f"https://api.mistral.ai/v1{CHAT_PATH}", "MISTRAL_API_KEY"),
    "openrouter": (f"https://openrouter.ai/api/v1{CHAT_PATH}", "OPENROUTER_API_KEY"),
    "together": (f"https://api.together.xyz/v1{CHAT_PATH}", "TOGETHER_API_KEY"),
    "workers-ai": (WORKERS, "CLOUDFLARE_API_TOKEN"),
    "xai": ("https://api.x.ai/v1/responses", "XAI_API_KEY"),
}
LOCAL = {
    "llama.cpp": (f"http://localhost:9931/v1{CHAT_PATH}", "LLAMA_API_KEY"),
    "ollama": (f"http://localhost:11434/v1{CHAT_PATH}", "OLLAMA_API_KEY"),
    "vllm": (f"http://localhost:8000/v1{CHAT_PATH}", "VLLM_API_KEY"),
}
ALL = HOSTED | LOCAL


@pytest.fixture
def accounts(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://res.openai.azure.com/")
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "acct")


@pytest.fixture
def every_key(monkeypatch):
    for _, variable in ALL.values():
        monkeypatch.setenv(variable, f"secret-{variable}")


@pytest.fixture
def send(server, client):
    """Make a call, and return the request that the server got."""

    async def send(model):
        server.script("Hello")
        assert (await client.generate(model, "Hi")).text == "Hello"
        return server.requests[-1]

    return send


def prepare(model, request="Hi"):
    return Client().prepare(model, request)


def secrets_in(request):
    return {name.lower(): value for name, value in request.headers.items() if "secret" in value}


def credential(name, key):
    return {"api-key": key} if name == "azure" else {"authorization": f"Bearer {key}"}


@pytest.mark.parametrize("name", ALL)
def test_default_urls(accounts, name):
    model = providers.model(f"{name}:m", api_key=None, base_url=None)
    assert (model.provider.name, prepare(model).url) == (name, ALL[name][0])


@pytest.mark.parametrize("name", ALL)
async def test_each_sends_its_own_key_and_no_other(server, send, every_key, name):
    request = await send(providers.model(f"{name}:m", base_url=server.url))
    assert secrets_in(request) == credential(name, f"secret-{ALL[name][1]}")


@pytest.mark.parametrize("name", [*ALL, "openai-compatible"])
async def test_arguments_beat_variables_and_survive_pickling(server, send, every_key, name):
    model = providers.model(f"{name}/chat:m", api_key="secret-given", base_url=server.url)
    request = await send(pickle.loads(pickle.dumps(model)))
    assert (request.path, secrets_in(request)) == (
        f"/v1{CHAT_PATH}",
        credential(name, "secret-given"),
    )
    assert "secret" not in repr((model, model.provider, prepare(model)))


@pytest.mark.parametrize("name", HOSTED)
async def test_a_missing_key_names_its_variable(server, client, every_key, monkeypatch, name):
    monkeypatch.delenv(variable := HOSTED[name][1])
    with pytest.raises(ConfigurationError, match=variable):
        await client.generate(providers.model(f"{name}:m", base_url=server.url), "Hi")
    assert server.requests == []


@pytest.mark.parametrize("name", LOCAL)
@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
async def test_a_local_server_speaks_three_protocols_with_no_key(server, send, name, protocol):
    request = await send(providers.model(f"{name}/{protocol}:m", base_url=server.url))
    assert protocol in request.path
    assert "authorization" not in request.headers


@pytest.mark.parametrize("name", ["openai", *LOCAL])
def test_a_variable_can_move_the_base_url(monkeypatch, name):
    monkeypatch.setenv(ALL[name][1].replace("API_KEY", "BASE_URL"), "http://127.0.0.1:1/v2")
    assert prepare(providers.model(f"{name}/chat:m")).url == f"http://127.0.0.1:1/v2{CHAT_PATH}"


async def test_a_compatible_server_gets_chat_and_no_ambient_key(server, send, every_key):
    request = await send(OpenAICompatible(server.url).model("m"))
    assert (request.path, secrets_in(request)) == (f"/v1{CHAT_PATH}", {})


def test_a_models_id_may_hold_colons_and_slashes():
    model = providers.model("openrouter/responses:qwen/qwen3:free")
    assert (model.id, model.protocol.name) == ("qwen/qwen3:free", "responses")


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("gpt-5.5", "provider"),
        ("nobody:m", "groq"),
        ("groq/responses:m", "it speaks chat"),
        ("openai-compatible:m", "base_url"),
        ("azure:m", "AZURE_OPENAI_ENDPOINT"),
        ("workers-ai:m", "CLOUDFLARE_ACCOUNT_ID"),
        ("cloudflare-gateway:m", "CLOUDFLARE_ACCOUNT_ID"),
    ],
)
def test_a_model_that_cannot_be_made_says_what_is_needed(spec, advice):
    with pytest.raises(ConfigurationError, match=advice):
        providers.model(spec)


async def test_a_provider_of_ones_own(server, send, monkeypatch):
    class Acme(Provider):
        name = "acme"
        url = server.url
        key_variables = ("ACME_API_KEY",)
        key_header = "x-acme-key"
        routes = (Route(CHAT, [Quirk.MAX_TOKENS]),)

    monkeypatch.setenv("ACME_API_KEY", "secret")
    model = Acme().model("m")
    assert secrets_in(await send(model)) == {"x-acme-key": "secret"}
    assert prepare(model, Request("Hi", max_tokens=9)).body["max_tokens"] == 9


# Azure

ROOT = "https://res.openai.azure.com/openai"
DATED = "?api-version=2024-10-21"


@pytest.mark.parametrize(
    "where",
    [
        {"resource": "res"},
        {"endpoint": "https://res.openai.azure.com"},
        {"endpoint": f"{ROOT}/v1/"},
        {"endpoint": f"{ROOT}/deployments/d{CHAT_PATH}?api-version=1"},
    ],
)
def test_azures_addresses(where):
    assert prepare(Azure(**where).chat("d")).url == f"{ROOT}/v1{CHAT_PATH}"
    dated = Azure(**where, api_version="2024-10-21")
    assert prepare(dated.chat("a/b")).url == f"{ROOT}/deployments/a%2Fb{CHAT_PATH}{DATED}"
    assert prepare(dated.responses("d")).url == f"{ROOT}/responses{DATED}"


def test_azure_adds_only_the_version_to_a_base_url():
    azure = Azure(base_url="https://proxy.example/x", api_version="2024-10-21")
    assert prepare(azure.chat("d")).url == f"https://proxy.example/x{CHAT_PATH}{DATED}"


@pytest.mark.parametrize("where", [{"resource": "a.example/"}, {"resource": "a", "endpoint": ROOT}])
def test_azure_refuses_an_unclear_address(where):
    with pytest.raises(ConfigurationError, match="resource"):
        Azure(**where)


async def test_azure_asks_for_a_fresh_bearer_token_each_time(server, send, every_key):
    tokens = iter(["secret-1", "secret-2"])
    model = Azure(base_url=server.url, api_key=lambda: next(tokens)).chat("d")
    assert secrets_in(await send(model)) == {"authorization": "Bearer secret-1"}
    assert secrets_in(await send(model)) == {"authorization": "Bearer secret-2"}


async def test_azure_needs_no_key_beside_a_token_in_the_headers(server, send, every_key):
    token = {"authorization": "Bearer secret"}
    assert secrets_in(await send(Azure(base_url=server.url, headers=token).chat("d"))) == token


# Cloudflare


def test_the_gateways_addresses(accounts):
    assert prepare(CloudflareGateway().responses("m")).url == f"{GATEWAY}/openai/responses"
    assert prepare(CloudflareGateway().messages("m")).url == f"{GATEWAY}/anthropic/v1/messages"
    named = CloudflareGateway(account_id="a/b", gateway_id="mine")
    assert "/v1/a%2Fb/mine/" in prepare(named.responses("m")).url
    assert prepare(named.chat("m")).headers == {"cf-aig-gateway-id": "mine"}


@pytest.mark.parametrize("protocol", ["responses", "messages"])
async def test_the_gateways_token_is_not_in_a_header_that_it_forwards(
    server, send, every_key, protocol
):
    request = await send(CloudflareGateway(base_url=server.url).model("m", protocol))
    assert request.path == f"/v1/{protocol}"
    assert secrets_in(request) == {"cf-aig-authorization": "Bearer secret-CLOUDFLARE_API_TOKEN"}


# Copilot and xAI


@pytest.mark.parametrize(
    ("id", "protocol"),
    [("gpt-5.5", "responses"), ("gpt-5-mini", "chat"), ("gpt-4.1", "chat"), ("claude-5", "chat")],
)
def test_copilots_default_protocol_depends_on_the_model(id, protocol):
    assert providers.model(f"github-copilot:{id}").protocol.name == protocol


def test_copilot_is_told_who_asked_and_whether_there_are_pictures():
    model = providers.model("github-copilot:m", headers={"Copilot-Integration-Id": "mine"})
    assert prepare(model).headers == {"copilot-integration-id": "mine", "x-initiator": "user"}
    call = ToolCall("a", "look", {})
    request = Request(["Hi", Message.assistant(call), Message.tool(call, Image(b"\x89PNG"))])
    headers = prepare(model, request).headers
    assert (headers["x-initiator"], headers["copilot-vision-request"]) == ("agent", "true")


def test_xai_routes_by_the_cache_key():
    prepared = prepare(providers.model("xai/chat:m"), Request("Hi", prompt_cache_key="é\n"))
    assert prepared.headers == {"x-grok-conv-id": "%C3%A9%0A"}
