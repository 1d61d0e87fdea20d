"""Recent Claude models refuse thinking once anything that came before it has changed."""

import json

import pytest

from tests.profiles.support import LOOK, exchange, model, png, prepare
from toolwire import Image, Message, ProviderError, Reasoning, Replay, Text
from toolwire.policy import drop_stale_thinking
from toolwire.testing import RawReply

DIRECT, BEDROCK = "anthropic:claude-opus-5-6", "bedrock:us.anthropic.claude-opus-5-6"
BETA = "thinking-binding-controls-2026-08-01"
TOLERANT = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


def thought(spec):
    target = model(spec)
    signed = Replay(target.provider.name, target.protocol.name, {"signature": "S"})
    return Message("assistant", [Reasoning("Hm.", replay=signed), Text("So.")])


def test_converse_keeps_the_tools_when_none_may_be_called():
    body = prepare(BEDROCK, tools=[LOOK], tool_choice="none").body
    assert body["toolConfig"] == prepare(BEDROCK, tools=[LOOK]).body["toolConfig"]
    assert body["additionalModelRequestFields"] == {"tool_choice": {"type": "none"}}


@pytest.mark.parametrize("spec", [DIRECT, BEDROCK])
def test_a_late_result_does_not_rewrite_the_interruption_that_the_model_saw(spec):
    call, result = exchange("Late.")
    before = ["Go.", call, "Never mind."]
    first = prepare(spec, before, tools=[LOOK]).body["messages"]
    later = prepare(spec, [*before, thought(spec), result], tools=[LOOK]).body["messages"]
    assert later[: len(first)] == first and "Late." in str(later[-1])


def test_nothing_is_asked_for_without_the_policy():
    made = prepare(DIRECT, ["Hi.", thought(DIRECT), "And?"])
    assert "thinking" not in made.body and "anthropic-beta" not in made.headers


def test_the_policy_over_messages():
    made = prepare(DIRECT, reasoning_effort="high", policy=drop_stale_thinking)
    assert (made.body["thinking"], made.headers["anthropic-beta"]) == (TOLERANT, BETA)
    assert made.body["output_config"] == {"effort": "high"}


def test_the_policy_over_converse_keeps_the_callers_betas():
    own = {"additionalModelRequestFields": {"anthropic_beta": ["other"]}}
    body = prepare(BEDROCK, extra_body=own, policy=drop_stale_thinking).body
    expected = {"thinking": TOLERANT, "anthropic_beta": ["other", BETA]}
    assert body["additionalModelRequestFields"] == expected


@pytest.mark.parametrize("spec", ["anthropic:claude-sonnet-4-6", "openai:gpt-5.5"])
def test_the_policy_leaves_other_models_alone(spec):
    assert prepare(spec, policy=drop_stale_thinking) == prepare(spec)


def test_where_it_cannot_ask_the_policy_leaves_thinking_out():
    spec = "anthropic:claude-sonnet-5-5"
    history = ["Hi.", thought(spec), "And?"]
    made = prepare(spec, history, reasoning_effort="none", policy=drop_stale_thinking)
    assert made.body["messages"][1]["content"] == [{"type": "text", "text": "So."}]
    assert "left out all thinking" in made.warnings[0]


def test_with_the_policy_the_newest_screenshot_is_seen():
    shots = [Image(png(2500, n + 1)) for n in range(21)]
    history = ["Go.", *(m for n, shot in enumerate(shots) for m in exchange(shot, f"c{n}"))]
    assert "drop_stale_thinking" in prepare(DIRECT, history).warnings[0]
    sent = str(prepare(DIRECT, history, policy=drop_stale_thinking).body)
    assert shots[-1].base64() in sent and shots[0].base64() not in sent


async def test_the_refusal_names_the_policy(client, server):
    message = "messages.1.content.0: The block is bound to a different conversation."
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    server.script(RawReply(json.dumps(error), 400))
    with pytest.raises(ProviderError, match="drop_stale_thinking"):
        await client.generate(server.model("messages"), "Hi")
