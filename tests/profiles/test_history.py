"""Examples of what is changed in the copy of a conversation that is sent, and of the warnings."""

import pytest

from tests.profiles import bodies
from tests.profiles.checker import flat
from tests.profiles.support import LOOK, exchange, model, png, prepare
from toolwire import (
    File,
    HostedItem,
    Image,
    Message,
    Reasoning,
    Replay,
    RequestError,
    Text,
    ToolCall,
)

CLAUDES = ["anthropic:claude-sonnet-5", "bedrock:us.anthropic.claude-sonnet-5"]


def sent(spec, messages, **settings):
    """The blocks of the conversation that is sent, and the warnings as one text."""
    made = prepare(spec, messages, tools=[LOOK], **settings)
    return bodies.read(model(spec).protocol.name, made.body), " ".join(made.warnings)


def images(blocks):
    return [block.data for block in flat(blocks) if block.kind == "image"]


# Media

UNREADABLE = [
    (CLAUDES[0], Image(png(8001, 1)), "8,000 pixels"),
    (CLAUDES[0], Image(png(padding=8_000_000)), "bytes"),
    (CLAUDES[1], Image(png(padding=4_000_000)), "bytes"),
    (CLAUDES[0], File(b"PK\3\4", "application/zip"), "application/zip"),
    ("openai:gpt-5.5", Image(b"<svg/>", "image/svg+xml"), "svg"),
    ("openai:gpt-5.5", File(b"RIFF", "audio/wav"), "audio/wav"),
    ("together:deepseek-ai/DeepSeek-V4-Pro", Image(png()), "an image"),
]


@pytest.mark.parametrize(("spec", "media", "why"), UNREADABLE)
def test_unreadable_media_is_an_error_when_just_attached_and_otherwise_a_note(spec, media, why):
    with pytest.raises(RequestError, match=why):
        prepare(spec, [Message.user("See?", media)])
    for history in (
        ["Go.", *exchange(media)],
        [Message.user(media), Message.assistant("Ah."), "So?"],
    ):
        blocks, warnings = sent(spec, history)
        assert not any(block.data for block in flat(blocks)) and why in warnings
        assert any("Left out" in block.text for block in flat(blocks))


def test_the_users_media_is_not_refused_on_a_guess_but_a_tools_is():
    tall = Image(png(1, 9000))
    blocks, _ = sent("anthropic:claude-opus-9", [Message.user(tall), *exchange(tall)])
    assert images(blocks) == [tall.data] and blocks[0].kind == "image"


@pytest.mark.parametrize("spec", CLAUDES)
def test_an_errors_image_follows_it(spec):
    blocks, warnings = sent(spec, ["Go.", *exchange(["Failed.", Image(png())], is_error=True)])
    assert blocks[2].error and [block.text for block in blocks[2].inside] == ["Failed."]
    assert blocks[-1].data == png() and "holds only text" in warnings


@pytest.mark.parametrize(
    ("id", "kept"), [("claude-sonnet-5", slice(-20, None)), ("claude-opus-5-6", slice(20))]
)
def test_of_too_many_screenshots_the_oldest_go_unless_thinking_is_bound_to_them(id, kept):
    shots = [png(2500, n + 1) for n in range(25)]
    history = [m for n, shot in enumerate(shots) for m in exchange(Image(shot), f"c{n}")]
    blocks, warnings = sent(f"anthropic:{id}", ["Go.", *history])
    assert images(blocks) == shots[kept] and "more than 20 images" in warnings


def test_an_image_that_another_model_drew_goes_to_gemini_only_if_it_can_read_it():
    drawn = Message("assistant", [Image(png()), Image(b"<svg/>", "image/svg+xml")])
    blocks, warnings = sent("google:gemini-3.8-flash", ["Draw.", drawn, "Again."])
    assert images(blocks) == [png()] and "assistant's images" in warnings


# Turns


@pytest.mark.parametrize("spec", [*CLAUDES, "openrouter:anthropic/claude-sonnet-4.6"])
def test_a_user_turn_follows_an_ending_that_the_model_would_not_continue(spec):
    blocks, warnings = sent(spec, ["List them.", Message.assistant("One.")])
    assert [block.text for block in blocks] == ["List them.", "One.", "(continue)"]
    assert "user turn was added" in warnings


@pytest.mark.parametrize("host", ["anthropic:", "bedrock:anthropic.", "openrouter:anthropic/"])
def test_a_prefill_is_trimmed(host):
    prefill = Message("assistant", [Text("One. \n"), Image(png())])
    blocks, warnings = sent(f"{host}claude-sonnet-4-5", ["List them.", prefill])
    assert blocks[-1].text == "One." and "White space" in warnings


@pytest.mark.parametrize("protocol", ["chat", "responses"])
def test_a_blank_result_is_filled_for_claude_behind_a_gateway(protocol):
    blocks, _ = sent(f"openrouter/{protocol}:anthropic/claude-opus-5", ["Go.", *exchange("\n")])
    assert [block.text for block in blocks[-1].inside] == ["(empty)"]


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_mistral_gets_an_assistants_turn_between_a_result_and_the_user(protocol):
    history = ["Go.", *exchange("Seen."), Message.assistant(""), "Stop."]
    blocks, warnings = sent(f"vllm/{protocol}:mistralai/mistral-small-4", history)
    assert [(b.role, b.text) for b in blocks[-2:]] == [("assistant", "OK"), ("user", "Stop.")]
    assert "assistant turn was added" in warnings


def test_a_turn_of_only_redacted_reasoning_is_left_out_on_converse():
    sealed = Reasoning("", replay=Replay("bedrock", "converse", {"redactedContent": "AAAA"}))
    blocks, warnings = sent(CLAUDES[1], ["Hi.", Message("assistant", sealed), "Well?"])
    assert [block.kind for block in blocks] == ["text", "text"] and "no answer" in warnings


def test_only_the_unpaired_half_of_a_surrogate_is_replaced():
    blocks, warnings = sent(CLAUDES[0], ["Go.", *exchange("\ud83d\ude00 \ud83d")])
    assert blocks[-1].inside[0].text == "😀 \ufffd" and "surrogate" in warnings


def test_a_calls_caller_is_copied_to_its_output():
    caller = {"type": "program", "caller_id": "p1"}
    call = ToolCall("c", "look", {}, replay=Replay("openai", "responses", {"caller": caller}))
    body = prepare(
        "openai:gpt-5.6", ["Go.", Message("assistant", call), Message.tool(call, "x")]
    ).body
    assert [item["caller"] for item in body["input"][1:]] == [caller, caller]


# Compaction items


def compacted(provider, protocol, **data):
    item = HostedItem("compaction", Replay(provider, protocol, {"type": "compaction", **data}))
    return ["Hi.", Message("assistant", [item, Text("So.")]), "Go on."]


IN_BAND = {"edits": [{"type": "compact_20260112"}]}


def test_in_band_compaction_gets_its_beta_beside_the_callers_own():
    own = {"anthropic-beta": "other"}
    made = prepare(CLAUDES[0], extra_body={"context_management": IN_BAND}, extra_headers=own)
    assert made.headers["anthropic-beta"] == "other,compact-2026-01-12"
    assert "anthropic-beta" not in prepare(CLAUDES[0]).headers


@pytest.mark.parametrize(
    ("signed", "beta", "management"),
    [({}, "compact-2026-01-12", IN_BAND), ({"signature": "S"}, "compact-2026-09-04", None)],
)
def test_a_compaction_goes_home_with_what_it_needs(signed, beta, management):
    made = prepare(CLAUDES[0], compacted("anthropic", "messages", content="Gist.", **signed))
    assert made.body["messages"][1]["content"][0]["type"] == "compaction"
    assert (made.headers["anthropic-beta"], made.body.get("context_management")) == (
        beta,
        management,
    )


@pytest.mark.parametrize("spec", ["openai:gpt-5.5", CLAUDES[1], "anthropic:claude-haiku-4-5"])
def test_a_readable_compaction_moves_as_text(spec):
    history = compacted("anthropic", "messages", content="Gist.", signature="S")
    blocks, warnings = sent(spec, history)
    assert blocks[1].role == "user" and blocks[1].text.endswith("Gist.")
    assert "went as user text" in warnings


@pytest.mark.parametrize("spec", [*CLAUDES, "openai/chat:gpt-5.5", "azure:gpt-5.5"])
def test_an_opaque_compaction_cannot_move(spec):
    history = compacted("openai", "responses", encrypted_content="X")
    assert prepare("openai:gpt-5.5", history).body["input"][1]["encrypted_content"] == "X"
    with pytest.raises(RequestError, match="compacted by openai/responses"):
        prepare(spec, history)
