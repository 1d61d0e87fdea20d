"""`like=` and `profile=` choose a model's profile, and its routes follow that."""

import pickle

import pytest
from attrs import evolve

from toolwire import Client, ConfigurationError, RequestError, providers
from toolwire.profiles import profile_for
from toolwire.providers import Azure, Bedrock, Model, OpenAI

URL = "http://127.0.0.1/v1"
CLAUDE = "claude-sonnet-5"


@pytest.mark.parametrize(
    ("name", "like"),
    [
        ("openai", "gpt-5.6"),
        ("azure", "gpt-5.6"),
        ("azure", CLAUDE),
        ("bedrock", f"us.anthropic.{CLAUDE}"),
        ("bedrock-mantle", f"anthropic.{CLAUDE}"),
        ("cloudflare-gateway/responses", "gpt-5.6"),
        ("github-copilot", "gpt-5.5"),
        ("groq", "qwen/qwen3-32b"),
        ("vertex", CLAUDE),
    ],
)
def test_an_alias_is_treated_as_the_model_behind_it(name, like):
    real = providers.model(f"{name}:{like}", base_url=URL)
    assert providers.model(f"{name}:alias", base_url=URL).route != real.route
    for known in ({"like": like}, {"profile": real.profile}):
        alias = providers.model(f"{name}:alias", base_url=URL, **known)
        assert (alias.id, alias.profile, alias.route) == ("alias", real.profile, real.route)
        assert pickle.loads(pickle.dumps(alias)).target == alias.target


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages"])
def test_each_shortcut_takes_them(protocol):
    mine = evolve(profile_for(CLAUDE), context_limit=7)
    make = getattr(Azure(resource="res"), protocol)
    assert (make("d", profile=mine).target.profile, make("d", like=CLAUDE).profile.family) == (
        mine,
        "claude",
    )


def test_a_dated_deployment_keeps_its_own_name_in_the_path():
    model = Azure(resource="res", api_version="2024-10-21").chat("prod", like="gpt-5.6")
    assert "/deployments/prod/" in Client().prepare(model, "Hi").url


def test_a_string_still_names_an_aws_profile(monkeypatch, tmp_path):
    (tmp_path / "config").write_text("[profile work]\nregion=eu-west-1\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    model = providers.model("bedrock:alias", profile="work", like=CLAUDE)
    assert (model.provider.base_url, model.profile.family) == (
        Bedrock(region="eu-west-1").base_url,
        "claude",
    )


def test_subclasses_and_models_written_without_profiles_work():
    class Mine(OpenAI):
        def model_routes(self, id, profile):
            return super().model_routes(id, profile)[::-1]

        def model(self, id, protocol=None):
            return super().model(id.lower(), protocol)

    model = Mine().model("GPT-5.6")
    assert (model.route, Mine().chat("GPT-5.6").id) == (OpenAI().chat("gpt-5.6").route, "gpt-5.6")
    assert Model(model.id, model.provider, model.route) == model


@pytest.mark.parametrize(
    ("known", "says"),
    [
        ({"like": ""}, "like="),
        ({"like": CLAUDE, "profile": profile_for(CLAUDE)}, "not both"),
    ],
)
def test_mistakes_are_named(known, says):
    with pytest.raises(ConfigurationError, match=says):
        providers.model("openai:alias", **known)


@pytest.mark.parametrize("known", [{"id": 5}, {"like": profile_for(CLAUDE)}, {"profile": CLAUDE}])
def test_a_wrong_type_is_named(known):
    with pytest.raises(RequestError, match=f"{next(iter(known))} must be"):
        OpenAI().model(**{"id": "alias"} | known)
