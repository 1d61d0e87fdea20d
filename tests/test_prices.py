"""`toolwire.prices`, and what replies report for it."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import toolwire as tw
from toolwire import Charge, Usage, providers
from toolwire.hooks import limit
from toolwire.prices import price
from toolwire.testing import RawReply, Reply, ScriptedServer, Stall

AT = datetime(2026, 12, 15, tzinfo=UTC)


def priced(spec, *counts, **details):
    provider, _, id = spec.partition(":")
    return price(Charge(id, Usage(*counts, **details), provider=provider), at=AT)


async def reply_of(spec, body):
    async with ScriptedServer(RawReply(json.dumps(body))) as server, tw.Client() as client:
        model = providers.model(spec, api_key="k", base_url=server.url)
        return await client.generate(model, "Hi", stream=False)


@pytest.mark.parametrize(
    ("spec", "details", "dollars"),
    [
        ("anthropic:claude-sonnet-5", {}, "0.2"),
        ("anthropic:claude-sonnet-5", {"batch": True}, "0.1"),
        ("anthropic:claude-sonnet-5", {"web_searches": 2}, "0.22"),
        ("anthropic:claude-sonnet-5", {"cache_write_tokens": 100_000}, "0.25"),
        (
            "anthropic:claude-sonnet-5",
            {"cache_write_tokens": 100_000, "cache_write_1h_tokens": 100_000},
            "0.4",
        ),
        ("bedrock:global.anthropic.claude-sonnet-5", {}, "0.2"),
        (
            "bedrock:arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5",
            {},
            "0.22",
        ),
        ("openai:gpt-5.5", {}, "0.5"),
        ("openai:gpt-5.5", {"service_tier": "flex"}, "0.25"),
        ("openai:gpt-5.5", {"service_tier": "priority"}, "1.25"),
        ("api.openai.com:gpt-5.5", {}, "0.5"),
        ("openai:text-embedding-3-small", {}, "0.002"),
    ],
)
def test_list_prices(spec, details, dollars):
    assert priced(spec, 100_000, **details) == Decimal(dollars)


@pytest.mark.parametrize(
    ("spec", "usage"),
    [
        ("openai:no-such-model", {"input_tokens": 9}),
        ("ollama:gpt-oss:20b", {"input_tokens": 9}),
        ("my-openai-proxy:gpt-5.5", {"input_tokens": 9}),
        ("openai:gpt-5.5", {}),
        ("openai:gpt-5.5", {"input_tokens": 9, "service_tier": "scale"}),
        ("openai:gpt-5.5", {"input_tokens": 9, "cache_read_tokens": 10}),
        ("xai:grok-4.3", {"input_tokens": 9, "file_searches": 1}),
    ],
)
def test_an_unknown_price_is_none_and_not_zero(spec, usage):
    assert priced(spec, **usage) is None


@pytest.mark.parametrize(
    "spec", ["openai:gpt-5.5", "openai/chat:gpt-5.5", "anthropic:claude-sonnet-5"]
)
async def test_a_stopped_reply_is_priced_by_what_arrived_and_counts_towards_a_limit(server, spec):
    server.script(Reply("word " * 2000, fault=Stall()))
    model, charges = providers.model(spec, api_key="dummy", base_url=server.url), []
    async with tw.Client(on_charge=charges.append) as client:
        async with client.run(model, "Hi") as run:
            seen = 0
            async for event in run:
                if isinstance(event, tw.TextDelta) and (seen := seen + len(event.text)) >= 4000:
                    await run.stop()
        [charge] = charges
        least = priced(spec.replace("/chat", ""), 0, 1000)
        assert not charge.complete and least < price(charge, at=AT) < 3 * least
        state = tw.RunState.loads(run.state.dumps()).add("Go on.")
        assert [*state.charges] == charges
        budget = limit(cost=float(price(charge)))
        result = await client.run(model, tw.Request([]), state=state, before_step=budget).result()
    assert result.stop_reason == "stopped" and len(server.requests) == 1


def test_the_hosts_own_figure_wins():
    assert price(Charge("gpt-5.5", Usage(9, 9), 0.1, provider="openai")) == Decimal("0.1")


async def test_a_deployment_is_priced_as_its_model_also_once_stored():
    usage = {"input_tokens": 100_000, "output_tokens": 0}
    body = {"model": "gpt-5.5", "status": "completed", "output": [], "usage": usage}
    response = await reply_of("azure:gpt-4o", body)
    stored = tw.from_json(json.loads(json.dumps(tw.to_json(response))))
    assert price(response, at=AT) == price(stored, at=AT) == priced("azure:gpt-5.5", 100_000) > 0
    assert "gpt-4o" not in json.dumps(tw.to_json(response, public=True))


async def test_what_each_protocol_reports():
    search = {"type": "web_search_call", "id": "a", "action": {"type": "search"}}
    opening = {"type": "web_search_call", "id": "b", "action": {"type": "open_page"}}
    output = [search, opening, {"type": "file_search_call", "id": "c"}]
    body = {
        "status": "completed",
        "service_tier": "flex",
        "output": output,
        "usage": {"input_tokens": 9},
    }
    usage = (await reply_of("openai:m", body)).usage
    assert (usage.service_tier, usage.web_searches, usage.file_searches) == ("flex", 1, 1)

    counts = {"prompt_tokens": 9, "prompt_tokens_details": {"audio_tokens": 4}}
    choice = {"message": {"content": "a"}, "finish_reason": "stop"}
    body = {"choices": [choice], "service_tier": "default", "usage": counts}
    usage = (await reply_of("openai/chat:m", body)).usage
    assert (usage.service_tier, usage.audio_input_tokens) == (None, 4)

    counts = {
        "cache_creation_input_tokens": 9,
        "cache_creation": {"ephemeral_1h_input_tokens": 7},
        "server_tool_use": {"web_search_requests": 2},
        "service_tier": "standard",
        "speed": "fast",
    }
    body = {"type": "message", "content": [], "stop_reason": "end_turn", "usage": counts}
    usage = (await reply_of("anthropic:m", body)).usage
    assert (usage.service_tier, usage.cache_write_1h_tokens, usage.web_searches) == ("fast", 7, 2)

    grounding = {"webSearchQueries": ["a", "", "b", "a"]}
    counts = {
        "promptTokenCount": 9,
        "trafficType": "ON_DEMAND_FLEX",
        "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 5}],
    }
    body = {
        "candidates": [{"finishReason": "STOP", "groundingMetadata": grounding}],
        "usageMetadata": counts,
    }
    usage = (await reply_of("google:gemini-3.1-pro", body)).usage
    assert (usage.service_tier, usage.image_output_tokens, usage.web_searches) == ("flex", 5, 2)
    assert (await reply_of("google:gemini-2.5-pro", body)).usage.web_searches == 1

    counts = {"cacheWriteInputTokens": 9, "cacheDetails": [{"ttl": "1h", "inputTokens": 6}]}
    body = {"stopReason": "end_turn", "usage": counts, "serviceTier": {"type": "priority"}}
    usage = (await reply_of("bedrock:m", body)).usage
    assert (usage.service_tier, usage.cache_write_1h_tokens) == ("priority", 6)


def test_details_are_summed_and_stored():
    flex = Usage(1, 2, web_searches=1, service_tier="flex")
    total = tw.from_json(tw.to_json(sum([flex, flex], Usage())))
    assert (total, total.web_searches, total.service_tier) == (Usage(2, 4), 2, "flex")
    assert (flex + Usage(1)).service_tier is None


def test_the_table_is_imported_only_for_a_price():
    program = "import sys, toolwire.prices, toolwire.hooks; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
