"""A model's route and profile are resolved once, into its target."""

import pytest
from attrs import evolve

from toolwire import Client, ConfigurationError, Request, RequestError, providers
from toolwire.profiles import Profile, profile_for
from toolwire.protocols import chat, gemini
from toolwire.providers import Model, Route

URL = "http://127.0.0.1/v1"


def test_models_that_are_made_alike_share_a_target():
    one, two = (providers.model("openai:gpt-5.5", api_key="k") for _ in range(2))
    assert one.target is two.target
    changed = evolve(one, profile=evolve(one.profile, output_limit=7))
    assert changed.target.profile.output_limit == 7


def test_the_stricter_of_a_models_and_a_servers_facts_holds():
    own = Profile(call_ids="nine", refuses={"stop"}, max_images=5, efforts=["low", "high"])
    server = Profile(
        call_ids="short", refuses={"top_k"}, max_images=9, efforts=["high"], prefill="never"
    )
    model = Model("m", providers.OpenAI(), Route(chat.CHAT, profile=server), own)
    assert model.profile == own
    assert model.target.profile == evolve(
        own, refuses={"stop", "top_k"}, efforts=["high"], prefill="never"
    )


@pytest.mark.parametrize("provider", ["google", "vertex"])
def test_one_fact_of_a_given_profile_changes_no_other(provider):
    unsigned = evolve(profile_for("gemini-3.1-pro"), signed_calls=False)
    model = providers.model(f"{provider}:gemini-2.5-pro", base_url=URL, profile=unsigned)
    body = Client().prepare(model, Request("Hi", reasoning_effort="low")).body
    assert body["generationConfig"]["thinkingConfig"] == {"thinkingLevel": "LOW"}


def test_a_model_can_refuse_a_setting_on_one_host_only():
    request = Request("Hi", temperature=0.5)
    direct, hosted = (
        Client().prepare(providers.model(spec, base_url=URL), request)
        for spec in ("xai:grok-4.3", "bedrock:xai.grok-4.3")
    )
    assert direct.body["temperature"] == 0.5
    assert "inferenceConfig" not in hosted.body and "temperature" in hosted.warnings[0]


@pytest.mark.parametrize(
    ("facts", "error", "says"),
    [
        ({"quirks": ["NO_STORE"]}, RequestError, "quirks"),
        ({"quirks": [gemini.Quirk.NO_STORE]}, ConfigurationError, "not a Quirk of chat"),
        ({"native": ["compacting"]}, ConfigurationError, "compacting"),
        ({"native": "compaction"}, RequestError, "native"),
        ({"ignores": ["outputs"]}, ConfigurationError, "outputs"),
        ({"strict": 0}, RequestError, "strict"),
    ],
)
def test_a_route_refuses_what_it_would_ignore(facts, error, says):
    with pytest.raises(error, match=says):
        Route(chat.CHAT, **facts)


@pytest.mark.parametrize("name", ["openai", "azure", "bedrock", "vertex", "cloudflare-gateway"])
@pytest.mark.parametrize("wrong", [{"api_key": 5}, {"base_url": 5}, {"headers": {"a": 5}}])
def test_a_providers_wrong_argument_is_named(name, wrong):
    with pytest.raises(RequestError, match=next(iter(wrong))):
        providers.model(f"{name}:m", **{"base_url": URL} | wrong)
