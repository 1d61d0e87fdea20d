"""What a reply becomes in the next request."""

import pytest

from tests.protocols.chat.support import piece, plain, streamed
from toolwire import Request
from toolwire.providers import DeepSeek, Groq, OpenRouter


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning", "reasoning_text"])
async def test_reasoning_goes_back_in_the_field_that_it_came_in(read, sent_back, field):
    response = await read(streamed({field: "Let me "}, {field: "see."}, {"content": "Hi"}))
    assert response.reasoning == "Let me see."
    assert sent_back(response) == {"role": "assistant", "content": "Hi", field: "Let me see."}


async def test_the_same_text_in_two_fields_counts_once(read):
    assert (await read(plain({"reasoning": "Hm", "reasoning_content": "Hm"}))).reasoning == "Hm"


async def test_reasoning_goes_to_no_other_provider(read, client):
    response = await read(plain({"reasoning": "Hm", "reasoning_opaque": "sig", "content": "Hi"}))
    prepared = client.prepare(Groq().chat("m"), Request(["Hi", response.message]))
    assert prepared.body["messages"][1] == {"role": "assistant", "content": "Hi"}
    assert "left out" in prepared.warnings[0]


async def test_copilots_signature_goes_back_even_with_no_text(read, sent_back):
    response = await read(streamed({"reasoning_opaque": "sig"} | piece("f", "{}", id="a")))
    assert sent_back(response)["reasoning_opaque"] == "sig"


def text(text=None, index=0, **members):
    said = {"text": text} if text is not None else {}
    return {"type": "reasoning.text", **said, "format": "f1", "index": index, **members}


def summary(text):
    return {"type": "reasoning.summary", "summary": text, "index": 0}


def encrypted(data):
    return {"type": "reasoning.encrypted", "data": data, "index": 0}


@pytest.mark.parametrize(
    ("pieces", "blocks", "reasoning"),
    [
        (
            [text("A", signature=""), text("B"), text(signature="s")],
            [text("AB", signature="s")],
            "AB",
        ),
        ([text("", signature="s")], None, ""),
        ([text("A"), text("B", index=1)], None, "AB"),
        ([text("A", id="x"), text("B", id="y")], None, "AB"),
        ([text("A", signature="s"), text("B", signature="t")], None, "AB"),
        ([text("\ud83d"), text("\ude00")], [text("😀")], "😀"),
        (
            [summary("A"), summary("B"), encrypted("X"), encrypted("Y"), summary("C")],
            [summary("AB"), encrypted("X"), encrypted("Y"), summary("C")],
            "ABC",
        ),
    ],
)
async def test_details_go_back_whole_and_in_order(read, sent_back, pieces, blocks, reasoning):
    response = await read(
        streamed(*({"reasoning_details": [p]} for p in pieces), {"content": "Hi"})
    )
    assert response.reasoning == reasoning
    turn = {"role": "assistant", "content": "Hi", "reasoning_details": blocks or pieces}
    assert sent_back(response) == turn
    assert response == await read(plain(turn))


async def test_details_are_not_counted_or_sent_beside_their_own_text(read, sent_back):
    deltas = [{"reasoning": word, "reasoning_details": [text(word)]} for word in "AB"]
    response = await read(streamed(*deltas, {"content": "Hi"}))
    assert response.reasoning == "AB"
    assert set(sent_back(response)) == {"role", "content", "reasoning_details"}


async def test_only_the_signed_call_goes_back_signed(read, sent_back):
    signature = {"google": {"thought_signature": "sig"}}
    first, second = piece("f", "{}", id="a", extra_content=signature), piece("g", "{}", id="b")
    calls = sent_back(await read(streamed(first, second)))["tool_calls"]
    assert [call.get("extra_content") for call in calls] == [signature, None]


async def test_a_signature_on_the_turn_goes_back(read, sent_back):
    turn = {"role": "assistant", "content": "Hi", "extra_content": {"google": {"s": "sig"}}}
    assert sent_back(await read(plain(turn))) == turn


async def test_thinking_chunks_go_back_as_chunks(read, sent_back):
    def thinking(text, **more):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **more}

    hi = {"type": "text", "text": "Hi"}
    deltas = [{"content": [thinking("A")]}, {"content": [thinking("B", signature="s"), hi]}]
    response = await read(streamed(*deltas))
    assert (response.reasoning, response.text) == ("AB", "Hi")
    assert sent_back(response)["content"] == [thinking("AB", signature="s"), hi]


async def test_deepseek_gets_reasoning_on_every_turn_with_calls(server, read, sent_back):
    model = DeepSeek(api_key="dummy", base_url=server.url).chat("deepseek-v4")
    call = piece("f", "{}", id="a")
    thought = await read(plain(call | {"reasoning_content": "Hm"}), model)
    assert sent_back(thought, model)["reasoning_content"] == "Hm"
    assert sent_back(await read(plain(call)), model)["reasoning_content"] == ""


async def test_a_hosts_own_unusual_id_is_kept(server, read, sent_back):
    model = OpenRouter(api_key="dummy", base_url=server.url).chat("moonshotai/kimi-k2")
    id = "functions.a_tool_whose_name_is_really_rather_long:0"
    response = await read(plain(piece("f", '{ "n" : 1 }', id=id)), model)
    [call] = sent_back(response, model)["tool_calls"]
    assert (call["id"], call["function"]["arguments"]) == (id, '{ "n" : 1 }')


async def test_a_custom_call_goes_back_as_one(server, read, sent_back):
    model = Groq(api_key="dummy", base_url=server.url).chat("m")
    first = {"index": 0, "id": "a", "type": "custom", "custom": {"name": "sql", "input": "SEL"}}
    rest = {"index": 0, "custom": {"input": "ECT"}}
    response = await read(streamed({"tool_calls": [first]}, {"tool_calls": [rest]}), model)
    assert [(call.freeform, call.raw_arguments) for call in response.tool_calls] == [
        (True, "SELECT")
    ]
    assert sent_back(response, model)["tool_calls"] == [
        {"id": "a", "type": "custom", "custom": {"name": "sql", "input": "SELECT"}}
    ]
