"""Counting tokens and compacting, as the vendors' SDKs and plain HTTP see them."""

import anthropic
import pytest

from tests.support.reference import json_lines
from tests.testing.reading import post
from toolwire import Usage, from_wire
from toolwire.testing import ErrorReply, RawReply, Reply

ASK = {"role": "user", "content": "Hi"}
GEMINI = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
CONVERSE = {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
COUNTS = [
    ("responses/input_tokens", {"input": [ASK]}, "input_tokens"),
    ("messages/count_tokens", {"messages": [ASK]}, "input_tokens"),
    ("publishers/anthropic/models/count-tokens:rawPredict", {"messages": [ASK]}, "input_tokens"),
    ("models/m:countTokens", {"generateContentRequest": GEMINI}, "totalTokens"),
    ("publishers/google/models/m:countTokens", GEMINI | {"tools": []}, "totalTokens"),
    ("model/m/count-tokens", {"input": {"converse": CONVERSE}}, "inputTokens"),
]
BETA = "compact-2026-09-04"
SUMMARIZE = {"model": "m", "max_tokens": 9, "messages": [ASK], "compaction": {"type": "summarize"}}


@pytest.fixture
async def claude(server):
    async with anthropic.AsyncAnthropic(api_key="dummy", base_url=server.url[:-3]) as sdk:
        yield sdk.beta.messages


@pytest.mark.parametrize(("path", "body", "key"), COUNTS)
async def test_a_count_leaves_the_script_alone(server, http, client, path, body, key):
    server.script("Kept")
    async with http.post(path, json=body) as reply:
        assert (await reply.json())[key] == len(server.requests[0].body) // 4
    async with http.post(path, json=body | {"stream": True}) as reply:
        assert reply.status == 400
    assert (await client.generate(server.model(), "Hi")).text == "Kept"


async def test_a_count_can_be_scripted(server, http):
    exact = RawReply('{"input_tokens": 1}')
    server.script(ErrorReply(429), exact, lambda _: exact, lambda _: "Kept")
    answers = [await post(http, "responses/input_tokens") for _ in range(4)]
    assert [body.get("input_tokens", status) for status, body in answers] == [429, 1, 1, 3]
    assert "Kept" in str(await post(http))


async def test_a_count_refuses_a_broken_history(http):
    stray = {"type": "function_call_output", "call_id": "c", "output": ""}
    assert (await post(http, "responses/input_tokens", input=[stray]))[0] == 400


async def test_responses_compacts_and_takes_the_item_back(server, official):
    server.script(Reply(usage=Usage(50, 5)), "Go on")
    history = [ASK, {"role": "assistant", "content": "Hello"}, ASK]
    compacted = await official.responses.compact(model="m", input=history)
    assert [item.type for item in compacted.output] == ["message", "message", "compaction"]
    assert compacted.usage.total_tokens == 55
    items = [item.model_dump(exclude_unset=True, warnings=False) for item in compacted.output]
    assert (await official.responses.create(model="m", input=items)).output_text == "Go on"


async def test_messages_compacts_and_takes_the_block_back(server, claude, client):
    server.script(*[Reply("A greeting.", usage=Usage(50, 5))] * 2, Reply(), "Go on")
    whole = await claude.create(**SUMMARIZE, betas=["other", BETA])
    async with claude.stream(**SUMMARIZE, betas=[BETA]) as stream:
        streamed = await stream.get_final_message()
    for message in (whole, streamed):
        [block] = message.content
        assert (block.content, message.stop_reason) == ("A greeting.", "compaction")
        assert block.signature
        assert (message.usage.input_tokens, message.usage.iterations[0].input_tokens) == (0, 50)
    [failed] = (await claude.create(**SUMMARIZE, betas=[BETA])).content
    assert (failed.content, failed.signature) == (None, None)
    request = from_wire("messages", [whole, ASK])
    assert (await client.generate(server.model("messages"), request)).text == "Go on"
    assert b"A greeting." in server.requests[-1].body


@pytest.mark.parametrize("more", [{}, {"betas": [BETA], "stop_sequences": ["x"]}])
async def test_what_a_messages_compaction_refuses(server, claude, more):
    server.script("A greeting.")
    with pytest.raises(anthropic.BadRequestError, match="compaction"):
        await claude.create(**SUMMARIZE, **more)


async def test_no_request_that_the_provider_accepted_is_refused(server, http):
    server.default, statuses = "A summary.", set()
    for recording in json_lines("operations/recordings.jsonl"):
        request, accepted = recording["request"], recording["response"]["status"] == 200
        if recording["operation"] != "embed" and accepted:
            body = {k: v for k, v in request["body"].items() if k != "previous_response_id"}
            async with http.post(request["url"].split("/", 3)[3], json=body) as reply:
                statuses.add(reply.status if reply.ok else await reply.text())
    assert statuses == {200}
