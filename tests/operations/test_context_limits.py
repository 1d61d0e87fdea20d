"""Where a context limit comes from when the profile has none."""

import json

import pytest

from toolwire import Client, ContextOverflowError, providers
from toolwire.operations import context_limits
from toolwire.operations.context_limits import context_limit, learn_limit
from toolwire.testing import ErrorReply, RawReply, ScriptedServer

NOWHERE = "http://127.0.0.1:1/v1"


@pytest.fixture
async def limit_of():
    context_limits._known.cache_clear()
    async with Client() as client:
        yield lambda model: context_limit(client._sender, model)


@pytest.mark.parametrize(
    ("provider", "path", "report"),
    [
        ("llama.cpp", "/props", {"default_generation_settings": {"n_ctx": 4096}}),
        ("ollama", "/api/ps", {"models": [{"name": "kimi-k3:latest", "context_length": 4096}]}),
        ("vllm", "/v1/models", {"data": [{"id": "x"}, {"id": "kimi-k3", "max_model_len": 4096}]}),
    ],
)
async def test_a_local_server_is_asked_once_and_overrules_the_profile(
    limit_of, provider, path, report
):
    async with ScriptedServer(RawReply(json.dumps(report))) as server:
        model = providers.model(f"{provider}:kimi-k3", base_url=server.url)
        assert [await limit_of(model), await limit_of(model)] == [4096, 4096]
    assert [(request.method, request.path) for request in server.requests] == [("GET", path)]


@pytest.mark.parametrize("reply", [ErrorReply(500), RawReply("<html>"), RawReply("{}")])
async def test_a_server_that_does_not_say_is_soon_left_alone(limit_of, reply):
    async with ScriptedServer(default=reply) as server:
        model = providers.model("llama.cpp:mine", base_url=server.url)
        assert [await limit_of(model) for _ in range(5)] == [None] * 5
    assert len(server.requests) == 3


async def test_genai_prices_fills_a_gap(limit_of):
    model = providers.model("openai:gpt-4", base_url=NOWHERE)
    assert (model.profile.context_limit, await limit_of(model)) == (None, 8192)


@pytest.mark.parametrize(
    "message",
    [
        "Range of input length should be [1, 8000]",
        "input length and `max_tokens` exceed context limit: 7000 + 2000 > 8000",
        "prompt is too long: 9000 tokens > 8000 maximum",
        "Current length is 9000 while limit is 8000",
        "prompt token count of 9000 exceeds the limit of 8,000",
        "Your request exceeded model token limit: 8000 (requested: 9000)",
        "request (9000 tokens) exceeds the available context size (8000 tokens)",
        "Prompt contains 9000 tokens, too large for model with 8000 maximum context length",
        "Input length 9000 exceeds the maximum allowed input length of 8000 tokens.",
        "This model's maximum context length is 8000 tokens. However, you requested 9000.",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8000).",
        "This model's maximum prompt length is 8000 but the request contains 9000 tokens.",
    ],
)
async def test_an_overflow_that_states_the_limit(limit_of, message):
    model = providers.model("openai:gpt-5.5", base_url=NOWHERE)
    learn_limit(model, ContextOverflowError(message, status=400), 20_000)
    assert await limit_of(model) == 8000


async def test_an_overflow_that_does_not_teaches_only_where_nothing_is_known(limit_of):
    known, unknown = (providers.model(f"openai:{id}", base_url=NOWHERE) for id in ("gpt-4o", "x"))
    assert await limit_of(unknown) is None
    for model in (known, unknown):
        learn_limit(model, ContextOverflowError("Input is too long.", status=400), 10_000)
    assert [await limit_of(known), await limit_of(unknown)] == [128_000, 9000]
