import asyncio
import logging
import pickle
import sys
import threading

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.protocols.converse.sample import CLAUDE, EVENTS
from toolwire import ConfigurationError, ProviderError, Request, RequestError, providers
from toolwire.providers import Bedrock, BedrockMantle
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.testing import ErrorReply, RawReply

ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"
KEYS = Credentials("AKIDDUMMY", "dummy-secret-key", "dummy-session-token")


@pytest.fixture(autouse=True)
def only_our_own_files(monkeypatch, tmp_path):
    monkeypatch.setenv("BOTO_CONFIG", str(tmp_path / "none"))


def botocore_authorization(received, keys, service, region):
    """What botocore makes of the bytes that arrived."""
    names = received.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    assert {"host", "content-type", "x-amz-date"} <= set(names)
    request = AWSRequest(
        received.method,
        f"http://{received.headers['host']}{received.path}",
        {name: received.headers[name] for name in names},
        received.body,
        dict(received.query),
    )
    auth = SigV4Auth(keys, service, region)
    request.context["timestamp"] = received.headers["x-amz-date"]
    to_sign = auth.string_to_sign(request, auth.canonical_request(request))
    auth._inject_signature_to_request(request, auth.signature(to_sign, request))
    return request.headers["Authorization"]


def assert_signed(received, keys=KEYS, service="bedrock", region="eu-west-1"):
    expected = botocore_authorization(received, keys, service, region)
    assert received.headers["authorization"] == expected
    assert received.headers.get("x-amz-security-token") == keys.token


@pytest.mark.parametrize(
    ("id", "escaped"),
    [
        (CLAUDE, CLAUDE.replace(":", "%3A")),
        (ARN, ARN.replace(":", "%3A").replace("/", "%2F")),
        ("é ?#%~", "%C3%A9%20%3F%23%25~"),
    ],
)
async def test_signatures_agree_with_botocore(client, server, id, escaped):
    server.script(RawReply(EVENTS))
    model = Bedrock(base_url=server.url, region="eu-west-1", credentials=KEYS).model(id)
    extras = {"extra_query": {"b": "x y/é", "a": ""}, "extra_headers": {"X-Amzn-Label": "a  b"}}
    await client.generate(model, Request("Grüezi", **extras))
    [received] = server.requests
    assert received.path.endswith(f"/model/{escaped}/converse-stream")
    assert_signed(received)


async def test_each_try_is_signed_with_fresh_keys_fetched_off_the_loop(client, server):
    issued, threads = [], set()

    class Rotating:
        def get_frozen_credentials(self):
            threads.add(threading.current_thread())
            issued.append(Credentials(f"AKID{len(issued)}", f"secret{len(issued)}"))
            return issued[-1].get_frozen_credentials()

    server.script(ErrorReply(503), RawReply(EVENTS))
    provider = Bedrock(base_url=server.url, region="eu-west-1", credentials=Rotating())
    await client.generate(provider.model(CLAUDE), "Hi")
    assert (len(issued), threading.current_thread() in threads) == (2, False)
    for received, keys in zip(server.requests, issued, strict=True):
        assert_signed(received, keys)


async def test_keys_and_region_from_the_environment(client, server, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEYS.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEYS.secret_key)
    monkeypatch.setenv("AWS_SESSION_TOKEN", KEYS.token)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    server.script("a", "b", "c")
    provider = pickle.loads(pickle.dumps(BedrockMantle(base_url=server.url)))
    models = [provider.model("openai.gpt-5.5", name) for name in ("responses", "chat", "messages")]
    await asyncio.gather(*(client.generate(model, "Hi") for model in models))
    assert len(server.requests) == 3
    for received in server.requests:
        assert_signed(received, service="bedrock-mantle")


async def test_a_profile_beats_a_token_in_the_environment(client, server, monkeypatch, tmp_path):
    settings = "region=eu-west-1\naws_access_key_id=AKIDWORK\naws_secret_access_key=dummy"
    (tmp_path / "config").write_text(f"[profile work]\n{settings}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-token")
    server.script(RawReply(EVENTS))
    await client.generate(Bedrock(base_url=server.url, profile="work").model(CLAUDE), "Hi")
    assert_signed(server.requests[0], Credentials("AKIDWORK", "dummy"))
    assert Bedrock(profile="work").base_url == "https://bedrock-runtime.eu-west-1.amazonaws.com"
    with pytest.raises(ConfigurationError, match="play"):
        await client.generate(Bedrock(base_url=server.url, profile="play").model(CLAUDE), "Hi")


async def test_a_token_needs_no_region_and_no_botocore(client, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    model = Bedrock(base_url=server.url).model(CLAUDE)
    with pytest.raises(ConfigurationError, match=r"(?s)toolwire\[aws\].*AWS_BEARER_TOKEN_BEDROCK"):
        await client.generate(model, "Hi")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-token")
    server.script(RawReply(EVENTS))
    await client.generate(model, "Hi")
    assert server.requests[0].headers["authorization"] == "Bearer dummy-token"


@pytest.mark.parametrize("provider", [Bedrock, BedrockMantle])
async def test_what_is_missing_is_named(client, server, provider):
    with pytest.raises(ConfigurationError, match="AWS_REGION"):
        provider(api_key="dummy")
    with pytest.raises(ConfigurationError, match=r"AWS_BEARER_TOKEN_BEDROCK.*AWS_ACCESS_KEY_ID"):
        await client.generate(provider(base_url=server.url).model("m"), "Hi")
    with pytest.raises(ConfigurationError, match="AWS_REGION"):
        await client.generate(provider(base_url=server.url, credentials=KEYS).model("m"), "Hi")
    assert server.requests == []


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"region": "example.com/"}, "such as us-east-1"),
        ({"api_key": "dummy", "profile": "work"}, "only one"),
    ],
)
def test_bad_settings(settings, says):
    with pytest.raises(ConfigurationError, match=says):
        Bedrock(**settings)


def test_credentials_of_the_wrong_type():
    with pytest.raises(RequestError, match="botocore's Credentials"):
        Bedrock(credentials=("key", "secret"))


async def test_the_region_in_a_host_is_the_one_signed_for(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    url = "https://vpce-0a-1b.bedrock-runtime.eu-west-1.vpce.amazonaws.com"
    headers = await Bedrock(base_url=url, credentials=KEYS).authenticate(HttpRequest("POST", url))
    assert "/eu-west-1/bedrock/aws4_request" in headers["authorization"]


async def test_secrets_stay_out_of_logs_and_errors(client, server, caplog):
    caplog.set_level(logging.DEBUG)
    server.script(ErrorReply(403, f"The string to sign had x-amz-security-token:{KEYS.token}"))
    model = Bedrock(base_url=server.url, region="eu-west-1", credentials=KEYS).model(CLAUDE)
    with pytest.raises(ProviderError, match="string to sign") as caught:
        await client.generate(model, "Hi")
    shown = f"{caught.value!r} {caught.value.body} {model!r} {caplog.text}"
    assert KEYS.token not in shown
    assert KEYS.secret_key not in shown


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ("bedrock-mantle:openai.gpt-5.5", "/openai/v1/responses"),
        ("bedrock-mantle:openai.gpt-oss-120b", "/v1/responses"),
        ("bedrock-mantle/chat:openai.gpt-oss-120b", "/v1/chat/completions"),
        ("bedrock-mantle/chat:xai.grok-4.3", "/openai/v1/chat/completions"),
        ("bedrock-mantle/chat:google.gemma-4-31b", "/openai/v1/chat/completions"),
        ("bedrock-mantle:anthropic.claude-opus-4-8", "/anthropic/v1/messages"),
    ],
)
def test_mantles_path_depends_on_the_model(client, spec, path):
    url = client.prepare(providers.model(spec, region="us-west-2"), "Hi").url
    assert url == f"https://bedrock-mantle.us-west-2.api.aws{path}"
    own = client.prepare(providers.model(spec, base_url="http://127.0.0.1/v9"), "Hi").url
    assert own == f"http://127.0.0.1/v9{path.partition('/v1')[2]}"
