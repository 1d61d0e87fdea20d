"""A `Reply` in each protocol, as the official client and the vendors' documents see it."""

import json

import openai
import pytest
from jsonschema import Draft202012Validator

from tests.support.reference import reference
from tests.testing.reading import post, stream
from toolwire.core.response import Usage
from toolwire.testing import Call, ErrorReply, Reply, StreamError

FULL = Reply(
    "Let me look, s'il vous plaît.",
    reasoning="Two cities, two calls.",
    calls=[Call("weather", {"city": "Paris"}), Call("weather", '{"city": "Oslo"}', id="mine")],
    usage=Usage(100, 20, 30, 10, 5),
)
ARGUMENTS = ['{"city":"Paris"}', '{"city": "Oslo"}']
SAMPLES = [
    FULL,
    Reply(),
    Reply(refusal="I cannot help."),
    Reply("Once upon", finish="length"),
    Reply("Well", finish="content_filter"),
    Reply(calls=[Call("weather", '{"ci')], finish="length"),
]
HELLO = [{"role": "user", "content": "Hello"}]


async def test_the_official_client_accumulates_a_responses_stream(server, official):
    server.script(FULL)
    async with official.responses.stream(model="m", input="Hello") as events:
        seen = [event async for event in events]
        response = await events.get_final_response()

    assert [event.sequence_number for event in seen] == list(range(len(seen)))
    texts = [event for event in seen if event.type == "response.output_text.delta"]
    assert len(texts) == 6
    assert texts[-1].snapshot == response.output_text == "Let me look, s'il vous plaît."
    reasoning, message, *calls = response.output
    assert reasoning.summary[0].text == "Two cities, two calls."
    assert reasoning.encrypted_content != seen[2].item.encrypted_content
    assert message.phase == "commentary"
    assert [call.arguments for call in calls] == ARGUMENTS
    assert calls[1].call_id == "mine"
    assert response.usage.input_tokens_details.cached_tokens == 30
    assert response.usage.total_tokens == 120


async def test_the_official_client_accumulates_a_chat_stream(server, official):
    server.script(FULL, FULL)
    async with official.chat.completions.stream(
        model="m", messages=HELLO, stream_options={"include_usage": True}
    ) as events:
        streamed = await events.get_final_completion()
    plain = await official.chat.completions.create(model="m", messages=HELLO)

    for completion in (streamed, plain):
        [choice] = completion.choices
        assert choice.finish_reason == "tool_calls"
        assert choice.message.content == "Let me look, s'il vous plaît."
        assert choice.message.reasoning_content == "Two cities, two calls."
        assert [call.function.arguments for call in choice.message.tool_calls] == ARGUMENTS
        assert completion.usage.completion_tokens_details.reasoning_tokens == 5


async def test_chat_streams_usage_only_on_request(server, http):
    server.script("Hi")
    assert ["usage" in chunk for chunk in await stream(http, "chat/completions")] == [False] * 3


async def test_a_messages_stream_carries_signatures_and_uncached_input(server, http):
    server.script(FULL, FULL)
    events = await stream(http, "messages")
    _, message = await post(http, "messages")

    deltas = [event["delta"] for event in events if event["type"] == "content_block_delta"]
    assert "".join(delta.get("partial_json", "") for delta in deltas) == "".join(ARGUMENTS)
    assert [delta["signature"] for delta in deltas if "signature" in delta] == ["signed-1"]
    assert events[-2]["delta"]["stop_reason"] == message["stop_reason"] == "tool_use"
    assert events[-1] == {"type": "message_stop"}
    assert message["content"][3]["input"] == {"city": "Oslo"}
    assert message["usage"]["input_tokens"] == 60


async def test_a_cut_off_reply_marks_its_last_item(server, official):
    server.script(Reply("Calling.", calls=[Call("weather", '{"ci')], finish="length"))
    response = await official.responses.create(model="m", input="Hello")
    assert response.incomplete_details.reason == "max_output_tokens"
    assert [item.status for item in response.output] == ["completed", "incomplete"]


async def test_a_call_to_a_freeform_tool_has_input(server, official):
    server.script(Reply(calls=[Call("sql", "SELECT 1")]))
    tools = [{"type": "custom", "name": "sql"}]
    [call] = (await official.responses.create(model="m", input="Go", tools=tools)).output
    assert (call.type, call.input) == ("custom_tool_call", "SELECT 1")


async def test_a_sequence_gives_the_deltas_even_half_a_surrogate_pair(server, http):
    server.script(Reply(["a b", "\ud83d", "\ude00"]))
    events = await stream(http)
    assert [event["delta"] for event in events if "delta" in event] == ["a b", "\ud83d", "\ude00"]


async def test_the_official_client_raises_errors(server, official):
    error = ErrorReply(429, "Slow down.", code="rate_limit_exceeded", headers={"Retry-After": "7"})
    server.script(error, Reply("a b c", fault=StreamError("Broke.")))
    with pytest.raises(openai.RateLimitError) as caught:
        await official.responses.create(model="m", input="Hello")
    assert caught.value.code == "rate_limit_exceeded"
    assert caught.value.response.headers["retry-after"] == "7"
    assert caught.value.request_id == "req_1"
    with pytest.raises(openai.APIError, match="Broke"):
        async for _ in await official.responses.create(model="m", input="Hello", stream=True):
            pass


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("messages", {"type": "error", "error": {"type": "rate_limit_error", "message": "No."}}),
        (
            "models/m:generateContent",
            {"error": {"code": 429, "message": "No.", "status": "RESOURCE_EXHAUSTED"}},
        ),
        ("model/m/converse", {"message": "No."}),
    ],
)
async def test_an_error_has_its_protocols_shape(server, http, path, body):
    server.script(ErrorReply(429, "No."))
    assert await post(http, path) == (429, body)


@pytest.mark.parametrize(
    ("document", "path", "whole", "event"),
    [
        ("openai-2026-08-21", "responses", "Response", "ResponseStreamEvent"),
        (
            "openai-2026-08-21",
            "chat/completions",
            "CreateChatCompletionResponse",
            "CreateChatCompletionStreamResponse",
        ),
        ("anthropic-2026-07-28", "messages", "Message", "MessageStreamEvent"),
    ],
)
async def test_replies_fit_the_vendors_document(server, http, document, path, whole, event):
    text = reference(f"vendor-specs/{document}.json").read_text(encoding="utf-8")
    components = json.loads(text, object_hook=with_nullable)["components"]

    def validate(value, name):
        schema = {"$ref": f"#/components/schemas/{name}", "components": components}
        Draft202012Validator(schema).validate(value)

    for reply in SAMPLES:
        server.script(reply, reply)
        validate((await post(http, path))[1], whole)
        for value in await stream(http, path, stream_options={"include_usage": True}):
            if value != {"type": "ping"}:  # Anthropic sends it, but its document lacks it.
                validate(value, event)


def with_nullable(schema):
    """OpenAI's 3.1 document still has 3.0's `nullable` in places."""
    return {"anyOf": [schema, {"type": "null"}]} if schema.get("nullable") is True else schema


@pytest.mark.parametrize("path", ["responses", "chat/completions"])
async def test_a_cost_is_reported_with_the_usage(server, http, path):
    server.script(Reply("Hi", cost=0.25), "Hi")
    assert (await post(http, path))[1]["usage"]["cost"] == 0.25
    assert "cost" not in (await post(http, path))[1]["usage"]
