import pytest

from tests.protocols.gemini.sample import EVENTS
from toolwire import Client, ConfigurationError, providers
from toolwire.providers import Google, Vertex
from toolwire.testing import RawReply

STREAM = ":streamGenerateContent?alt=sse"


def url(model):
    return Client().prepare(model, "Hi").url


@pytest.mark.parametrize(
    ("id", "path"),
    [
        ("gemini-3-pro", "models/gemini-3-pro"),
        ("models/gemini-3-pro", "models/gemini-3-pro"),
        ("tunedModels/mine", "tunedModels/mine"),
        ("../a b?c#d", "models/..%2Fa%20b%3Fc%23d"),
    ],
)
def test_a_models_id_is_one_segment_of_the_path(id, path):
    expected = f"https://generativelanguage.googleapis.com/v1beta/{path}{STREAM}"
    assert url(providers.model(f"google:{id}")) == expected


@pytest.mark.parametrize("variable", ["GEMINI_API_KEY", "GOOGLE_API_KEY"])
async def test_googles_key_goes_in_a_header(client, server, monkeypatch, variable):
    model = Google(base_url=server.url).model("gemini-3-pro")
    with pytest.raises(ConfigurationError, match=variable):
        await client.generate(model, "Hi")
    monkeypatch.setenv(variable, "dummy")
    server.script(RawReply(EVENTS))
    await client.generate(model, "Hi")
    assert server.requests[0].headers["x-goog-api-key"] == "dummy"
    assert "authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    ("location", "host"),
    [
        ("global", "aiplatform.googleapis.com"),
        ("eu", "aiplatform.eu.rep.googleapis.com"),
        ("us-east5", "us-east5-aiplatform.googleapis.com"),
    ],
)
def test_vertex_has_a_host_for_each_location_and_a_path_for_each_publisher(location, host):
    vertex = Vertex(project="p/1", location=location)
    place = f"projects/p%2F1/locations/{location}/publishers"
    assert url(vertex.model("gemini-3-pro")) == (
        f"https://{host}/v1beta1/{place}/google/models/gemini-3-pro{STREAM}"
    )
    assert url(vertex.model("claude-opus-4-8")) == (
        f"https://{host}/v1/{place}/anthropic/models/claude-opus-4-8:streamRawPredict"
    )


@pytest.mark.parametrize(
    ("base", "project", "rest"),
    [
        ("/v1", "p", "/projects/p/locations/global/publishers/google"),
        ("/v1", None, "/publishers/google"),
        ("/v1/publishers/google", "p", ""),
    ],
)
def test_vertex_behind_a_gateway(base, project, rest):
    vertex = Vertex(base_url=f"https://example.com{base}", project=project)
    assert url(vertex.model("m")) == f"https://example.com{base}{rest}/models/m{STREAM}"


def test_vertex_reads_and_checks_its_settings(monkeypatch):
    with pytest.raises(ConfigurationError, match="GOOGLE_CLOUD_PROJECT"):
        Vertex()
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us")
    assert "/projects/p/locations/us/" in url(providers.model("vertex:gemini-3-pro"))
    with pytest.raises(ConfigurationError, match="not a location"):
        Vertex(location="example.com/")


async def test_vertex_asks_for_a_token_each_time(client, server):
    tokens = iter(["one", "two"])
    vertex = Vertex(project="p", api_key=lambda: next(tokens), base_url=server.url)
    server.script(RawReply(EVENTS), RawReply(EVENTS))
    for _ in range(2):
        await client.generate(vertex.model("gemini-3-pro"), "Hi")
    assert [r.headers["authorization"] for r in server.requests] == ["Bearer one", "Bearer two"]


async def test_vertex_takes_no_other_providers_key(client, server, monkeypatch):
    for variable in ("GOOGLE_API_KEY", "GEMINI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, "dummy")
    for id in ("gemini-3-pro", "claude-opus-4-8"):
        with pytest.raises(ConfigurationError, match="access token"):
            await client.generate(Vertex(project="p", base_url=server.url).model(id), "Hi")
    assert not server.requests


def test_claude_on_vertex_has_its_version_in_the_body():
    body = Client().prepare(Vertex(project="p").model("claude-opus-4-8"), "Hi").body
    assert body["anthropic_version"].startswith("vertex-")
    assert "model" not in body
