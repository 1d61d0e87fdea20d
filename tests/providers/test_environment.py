"""The variables that the vendors' own SDKs read. Addresses are only prepared, never called."""

import pytest
from botocore.session import Session

from toolwire import Client, ConfigurationError, providers

GEMINI = "/models/m:streamGenerateContent?alt=sse"
CHAT = "/chat/completions"


@pytest.fixture
def prepare(monkeypatch):
    def prepare(spec, variables, **settings):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return Client().prepare(providers.model(spec, **settings), "Hi")

    return prepare


def test_openai_bills_the_organization_and_project_that_are_set(prepare):
    variables = {"OPENAI_ORG_ID": "org-1\n", "OPENAI_PROJECT_ID": "proj_1"}
    billed = {"openai-organization": "org-1", "openai-project": "proj_1"}
    assert prepare("openai:m", variables).headers == billed
    given = prepare("openai:m", {"OPENAI_ORG_ID": ""}, headers={"OpenAI-Project": "proj_2"})
    assert given.headers == {"openai-project": "proj_2"}
    for other in ("azure:m", "openai-compatible:m", "groq:m"):
        assert prepare(other, variables, base_url="http://127.0.0.1/v1").headers == {}


@pytest.mark.parametrize("name", ["openai", "anthropic", "groq"])
def test_custom_headers(prepare, name):
    variables = {f"{name.upper()}_CUSTOM_HEADERS": "X-Team: a:b\r\n\nX-Tier: 1\nnonsense"}
    headers = prepare(f"{name}:m", variables, headers={"x-tier": "2"}).headers
    assert (headers["x-team"], headers["x-tier"], "nonsense" in headers) == ("a:b", "2", False)
    assert "x-team" not in prepare("mistral:m", {}).headers


@pytest.mark.parametrize(
    ("name", "variable", "version", "path"),
    [
        ("google", "GOOGLE_GEMINI_BASE_URL", "/v1beta", GEMINI),
        ("groq", "GROQ_BASE_URL", "/openai/v1", CHAT),
    ],
)
def test_a_base_url_may_lack_its_version(prepare, name, variable, version, path):
    for end in ("", "/", version, f"{version}/"):
        url = prepare(f"{name}:m", {variable: f"https://proxy.example/x{end}"}).url
        assert url == f"https://proxy.example/x{version}{path}"


@pytest.mark.parametrize(
    ("host", "base"),
    [
        ("box", "http://box:11434"),
        ("box:5555/", "http://box:5555"),
        (":5555", "http://127.0.0.1:5555"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("[::]:5555", "http://127.0.0.1:5555"),
        ("[::1]", "http://[::1]:11434"),
        ("https://box", "https://box"),
        ("http://box:5555/ollama/v1", "http://box:5555/ollama"),
        (" ", "http://localhost:11434"),
    ],
)
def test_ollama_s_host(prepare, host, base):
    assert prepare("ollama:m", {"OLLAMA_HOST": host}).url == f"{base}/v1{CHAT}"
    url = prepare("ollama:m", {"OLLAMA_BASE_URL": "http://other/v1"}).url
    assert url == f"http://other/v1{CHAT}"


def test_a_bad_ollama_host_is_named(prepare):
    with pytest.raises(ConfigurationError, match="OLLAMA_HOST"):
        prepare("ollama:m", {"OLLAMA_HOST": "box:port"})


@pytest.mark.parametrize("fips", ["True", "false"])
@pytest.mark.parametrize("dual_stack", ["true", ""])
def test_bedrock_s_address_is_botocore_s_in_every_partition(prepare, fips, dual_stack):

    class Prepared(Exception):
        pass

    def stop(request, **_):
        raise Prepared(request.url)

    variables = {"AWS_USE_FIPS_ENDPOINT": fips, "AWS_USE_DUALSTACK_ENDPOINT": dual_stack}
    regions = ["us-east-1", "us-gov-west-1", "cn-north-1", "eusc-de-east-1"]
    if not dual_stack:  # botocore makes no dual-stack client for these.
        regions += ["eu-isoe-west-1", "us-iso-east-1", "us-isob-east-1", "us-isof-south-1"]
    session = Session()
    session.set_credentials("dummy", "dummy")
    session.register("request-created", stop)
    for region in regions:
        ours = prepare("bedrock:m", variables, region=region).url
        with pytest.raises(Prepared) as theirs:
            session.create_client("bedrock-runtime", region).converse_stream(modelId="m")
        assert ours == theirs.value.args[0]


def test_bedrock_s_own_endpoint_beats_the_general_one(prepare):
    def origin(**variables):
        return prepare("bedrock:m", variables, region="us-east-1").url.partition("/model/")[0]

    assert origin(AWS_ENDPOINT_URL="http://all.example") == "http://all.example"
    assert origin(AWS_ENDPOINT_URL_BEDROCK_RUNTIME="http://own.example") == "http://own.example"
    assert origin(AWS_IGNORE_CONFIGURED_ENDPOINT_URLS="true").endswith("us-east-1.amazonaws.com")


def test_each_publisher_on_vertex_has_its_own_sdk_s_variables(prepare):
    claude = {"ANTHROPIC_VERTEX_PROJECT_ID": "a", "CLOUD_ML_REGION": "us-east5"}
    expected = "https://us-east5-aiplatform.googleapis.com/v1/projects/a/locations/us-east5/"
    assert prepare("vertex:claude-opus-4-8", claude).url.startswith(expected)
    assert prepare("vertex:claude-opus-4-8", {"GOOGLE_CLOUD_PROJECT": "g"}).url.startswith(expected)
    assert prepare("vertex:m", {}).url.startswith(
        "https://aiplatform.googleapis.com/v1beta1/projects/g/locations/global/"
    )
    given = prepare("vertex:claude-opus-4-8", {}, project="p", location="eu")
    assert "/projects/p/locations/eu/" in given.url

    urls = {
        "GOOGLE_VERTEX_BASE_URL": "http://g.example",
        "ANTHROPIC_VERTEX_BASE_URL": "http://a/v1",
    }
    assert prepare("vertex:m", urls).url.startswith("http://g.example/v1beta1/projects/g/")
    assert prepare("vertex:claude-opus-4-8", urls).url.startswith("http://a/v1/projects/a/")
