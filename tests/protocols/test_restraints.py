"""Stop sequences, toolwire's own token cap, and endings that are not answers, on every protocol."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire import (
    Client,
    HostedItem,
    Message,
    OutputTruncatedError,
    Replay,
    Request,
    RequestError,
    TextDelta,
    ToolCallStarted,
    providers,
)
from toolwire.protocols.decoding.stops import StopFilter, find_stop
from toolwire.testing import Call, Reply

PROTOCOLS = ["responses", "chat", "messages", "gemini", "converse"]
OPENAI = providers.model("openai:m", api_key="k")


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_nothing_after_a_stop_sequence_is_kept(server, client, protocol, stream):
    server.script(Reply("Action: look\nObservation: made up", calls=[Call("pay")]))
    request = Request("Go.", stop="\nObservation:")
    response = await client.generate(server.model(protocol), request, stream=stream)
    assert (response.text, response.finish_reason) == ("Action: look", "stop")
    assert not response.tool_calls
    assert response.usage.output_tokens
    assert not any("stop" in warning for warning in response.warnings)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("text", "kept"), [("a b END c", "a b "), ("a EN b EN", "a EN b EN")])
async def test_deltas_end_at_a_stop_sequence(server, client, protocol, text, kept):
    server.script(Reply(text))
    async with client.stream(server.model(protocol), Request("Go.", stop="END")) as stream:
        assert "".join([e.text async for e in stream if isinstance(e, TextDelta)]) == kept


async def test_a_token_limit_after_the_stop_sequence_cuts_nothing(server, client):
    server.script(Reply("Yes. END and on", finish="length"))
    response = await client.generate(server.model("messages"), Request("Go.", stop="END"))
    assert (response.text, response.finish_reason) == ("Yes. ", "stop")


@given(
    st.lists(st.text("ab", min_size=1, max_size=3)),
    st.lists(st.text("ab", min_size=1, max_size=4), min_size=1, max_size=3),
)
def test_deltas_agree_with_the_whole_text_however_it_is_split(pieces, stops):
    stream, text = StopFilter(stops), "".join(pieces)
    events = [e for piece in pieces for e in stream.filter([TextDelta(piece)], last=False)]
    events += stream.filter([], last=True)
    assert "".join(event.text for event in events) == text[: find_stop(text, stops)]


def test_held_text_comes_before_a_call():
    events = [TextDelta("One\n"), call := ToolCallStarted("c", "look"), TextDelta("\nTwo")]
    expected = [TextDelta("One"), TextDelta("\n"), call]
    assert StopFilter(["\n\n"]).filter(events, last=True) == expected


def test_stop_is_refused_where_the_provider_would_keep_the_rest():
    with pytest.raises(RequestError, match="stored conversation"):
        Client().prepare(OPENAI, Request("Go.", stop="END", extra_body={"conversation": "c"}))


@pytest.mark.parametrize(
    ("protocol", "id"), [("messages", "kimi-k3"), ("converse", "anthropic.claude-sonnet-4-v1:0")]
)
async def test_an_answer_cut_by_the_default_cap_is_an_error(server, client, protocol, id):
    server.script(Reply("The first half", finish="length"))
    with pytest.raises(OutputTruncatedError, match="Set max_tokens") as caught:
        await client.generate(server.model(protocol, id), "Translate this.")
    assert caught.value.response.text == "The first half"


@pytest.mark.parametrize(
    ("id", "settings"),
    [
        ("claude-sonnet-4-5", {}),
        ("kimi-k3", {"max_tokens": 9}),
        ("kimi-k3", {"extra_body": {"max_tokens": 9}}),
    ],
)
async def test_the_callers_cap_or_the_models_is_a_finish_reason(server, client, id, settings):
    server.script(Reply("The first half", finish="length"))
    response = await client.generate(server.model("messages", id), Request("Go.", **settings))
    assert response.finish_reason == "length"


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_refusal_is_not_an_answer(server, client, protocol):
    server.script(Reply(refusal="No."))
    result = await client.run(server.model(protocol), "Go.").result()
    assert (result.response.finish_reason, result.stop_reason) == ("content_filter", "cut_off")


@pytest.mark.parametrize(
    ("protocol", "body"),
    [
        ("chat", {"choices": [{"message": {"content": "So"}, "finish_reason": "tool_calls"}]}),
        ("messages", {"content": [{"type": "text", "text": "So"}], "stop_reason": "tool_use"}),
        ("converse", {"output": {"message": {"content": []}}, "stopReason": "tool_use"}),
    ],
)
async def test_announced_calls_that_never_come_are_not_an_answer(server, client, protocol, body):
    assert client.parse(server.model(protocol), Request("Go."), body).finish_reason == "other"


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        ([{"type": "mcp_approval_request", "id": "a"}], "other"),
        ([{"type": "computer_call", "call_id": "c"}], "other"),
        ([{"type": "shell_call", "call_id": "c"}], "other"),
        ([{"type": f"shell_call{end}", "call_id": "c"} for end in ("", "_output")], "stop"),
        ([{"type": "mcp_call", "id": "a"}], "stop"),
    ],
)
def test_a_hosted_call_that_waits_is_not_an_answer(items, reason):
    assert (
        Client()
        .parse(OPENAI, Request("Go."), {"status": "completed", "output": items})
        .finish_reason
        == reason
    )


def test_another_provider_is_told_what_a_hosted_mcp_tool_did():
    data = {"type": "mcp_call", "id": "i", "name": "refund", "arguments": "{}", "output": "paid"}
    done = Message.assistant(HostedItem("mcp_call", Replay("openai", "responses", data)))
    claude = providers.model("anthropic:m", api_key="k")
    [note] = Client().prepare(claude, Request(["Go.", done, "And?"])).body["messages"][1]["content"]
    assert "refund" in note["text"]
    assert "paid" in note["text"]
