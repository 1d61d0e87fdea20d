"""Streams of our own, through the client."""

import copy
import json
from typing import TypedDict

import pytest

from tests.protocols.messages import sample
from tests.protocols.messages.sample import begin, delta, end, model_for, start, stop
from tests.protocols.messages.streams import (
    call,
    plain,
    search,
    streamed,
    text,
    whole,
)
from toolwire import (
    DecodeError,
    IncompleteStreamError,
    OutputRefusedError,
    ProviderError,
    Request,
    ServerError,
    Text,
    Tool,
    ToolwireError,
    Usage,
)
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader
from toolwire.runtime.limits import Limits
from toolwire.testing import Call, RawReply, Reply


async def test_a_stream_and_a_plain_reply_give_the_same_response(server, client, model, resent):
    server.script(RawReply(sample.EVENTS), RawReply(sample.PLAIN))
    response = await client.generate(model, "Hello")
    assert response == await client.generate(model, "Hello", stream=False)
    assert (response.id, response.model) == ("msg_1", "claude-sonnet-4-5")
    assert (response.finish_reason, response.raw_finish_reason) == ("tool_calls", "tool_use")
    assert response.usage == Usage(361, 57, 300, 40, 9)
    assert resent(response) == sample.CONTENT


async def test_events_come_in_the_order_that_they_were_written(server, client, model):
    server.script(RawReply(sample.EVENTS))
    async with client.stream(model, "Hello") as stream:
        names = [type(event).__name__ async for event in stream]
    a_call = ["ToolCallStarted", "ToolCallDelta", "ToolCallDelta"]
    said = ["ReasoningDelta"] * 2 + ["TextDelta"] * 2
    assert names == [*said, *a_call, *a_call, "ToolCallDone", "ToolCallDone", "ResponseDone"]


@pytest.mark.parametrize(
    ("raw", "reason", "paused"),
    [
        ("end_turn", "stop", False),
        ("stop_sequence", "stop", False),
        ("max_tokens", "length", False),
        ("model_context_window_exceeded", "length", False),
        ("refusal", "content_filter", False),
        ("pause_turn", "other", True),
        ("compaction", "other", True),
        ("bored", "other", False),
        (None, "other", False),
    ],
)
async def test_stop_reasons(read, raw, reason, paused):
    response = await read(begin(), *text(0, "Hi"), *end(raw))
    assert (response.finish_reason, response.paused) == (reason, paused)
    assert (response.raw_finish_reason, response.text) == (raw, "Hi")


async def test_a_refusal_has_its_explanation_and_is_no_structured_output(read):
    class Answer(TypedDict):
        value: int

    events = [begin(), *end("refusal", stop_details={"explanation": "Not that."})]
    response = await read(*events)
    assert (response.text, response.refusal) == ("", "Not that.")
    with pytest.raises(OutputRefusedError, match="Not that"):
        await read(*events, request=Request("Hello", output=Answer))


# Calls


@pytest.mark.parametrize("pieces", [(), ("",)])
@pytest.mark.parametrize("fields", [{"input": {}}, {}], ids=["anthropic", "llama.cpp"])
async def test_a_call_without_arguments_has_an_empty_object(read, resent, pieces, fields):
    response = await read(begin(), *call(0, *pieces, **fields), *end("tool_use"))
    assert [(c.arguments, c.complete) for c in response.tool_calls] == [({}, True)]
    assert resent(response) == [{"type": "tool_use", "id": "toolu_0", "name": "ping", "input": {}}]


@pytest.mark.parametrize(
    "events",
    [
        call(0, input={"n": 2**70}),
        call(0, f'{{"n":{2**70}}}', input={"n": 4}),
        call(0, input=f'{{"n":{2**70}}}'),
    ],
)
async def test_arguments_in_the_start_count_only_without_deltas(read, events):
    response = await read(begin(), *events, *end("tool_use"))
    assert [c.arguments for c in response.tool_calls] == [{"n": 2**70}]


async def test_interleaved_calls_keep_their_own_arguments(read):
    pairs = zip(call(0, '{"a"', ":1}"), call(1, '{"b"', ":2}"), strict=True)
    response = await read(begin(), *(event for pair in pairs for event in pair), *end("tool_use"))
    assert [c.arguments for c in response.tool_calls] == [{"a": 1}, {"b": 2}]


CUT = '{"file":"a.txt","text":"hel'


@pytest.mark.parametrize(
    ("reply", "raw"),
    [
        (streamed(begin(), *call(0, CUT), *end("max_tokens")), CUT),
        (streamed(begin(), *call(0), *end("max_tokens", container={"id": "c"})), ""),
        (
            streamed(begin(), *call(0, "{}"), *end("refusal", stop_details={"explanation": "No"})),
            "{}",
        ),
        (
            plain(
                {"type": "tool_use", "id": "t", "name": "ping", "input": {}}, reason="max_tokens"
            ),
            "",
        ),
    ],
)
async def test_a_call_that_was_cut_off_is_not_run(server, client, model, ping, reply, raw):
    server.script(reply)
    async with client.run(model, Request("Hello", tools=[Tool.make(ping)])) as run:
        result = await run.result()
    assert [(c.raw_arguments, c.complete) for c in result.response.tool_calls] == [(raw, False)]
    assert (result.stop_reason, ping.runs) == ("cut_off", 0)


async def test_a_block_that_the_server_abandons_is_not_whole(read):
    fallback = {"type": "fallback", "to": {"model": "other"}}
    response = await read(
        begin(),
        *call(0, "{}")[:-1],
        stop(0, incomplete=True),
        *search(0, "{}")[:-1],
        stop(0, incomplete=True),
        *whole(0, fallback),
        *end(),
    )
    abandoned, item = response.message.parts
    assert (abandoned.complete, item.replay.data) == (False, fallback)


async def test_a_surrogate_pair_split_inside_a_hosted_block_is_joined(read):
    halves = [delta(0, "compaction", content=half) for half in ("a\ud83d", "\ude00")]
    response = await read(begin(), start(0, "compaction"), *halves, stop(0), *end())
    assert response.message.parts[0].replay.data["content"] == "a😀"


async def test_failed_schema_enforcement_is_an_error_and_runs_nothing(server, client, model, ping):
    failed = end("schema_enforcement_failed")
    server.script(streamed(begin(), *call(0, "{}"), *call(1, "{}"), *failed))
    with pytest.raises(ProviderError) as caught:
        async with client.run(model, Request("Hello", tools=[Tool.make(ping)])) as run:
            await run.result()
    assert caught.value.code == "schema_enforcement_failed"
    assert [c.complete for c in caught.value.partial.tool_calls] == [False, False]
    assert (caught.value.run.steps, ping.runs) == ([], 0)


async def test_the_tool_loop_against_the_scripted_server(server, client, model, ping):
    server.script(Reply(reasoning="Try it.", calls=[Call("ping")]), "It answered.")
    async with client.run(model, Request("Hello", tools=[Tool.make(ping, strict=True)])) as run:
        assert (await run.result()).text == "It answered."
    turns = server.requests[1].json["messages"]
    kinds = [[block["type"] for block in turn["content"]] for turn in turns]
    assert kinds == [["text"], ["thinking", "tool_use"], ["tool_result"]]


# Usage


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ({"output_tokens": 5}, Usage(30, 5, 20)),
        ({"input_tokens": None, "output_tokens": 5}, Usage(30, 5, 20)),
        ({"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 5}, Usage(30, 5, 20)),
        ({"input_tokens": 0, "cache_read_input_tokens": 30}, Usage(30, 1, 30)),
        ({"input_tokens": 50}, Usage(70, 1, 20)),
        (
            {
                "iterations": [
                    {"type": kind, "input_tokens": 900} for kind in ("compaction", "message")
                ]
            },
            Usage(930, 1, 20),
        ),
    ],
)
async def test_counts_are_cumulative(read, last, expected):
    first = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}
    assert (await read(begin(usage=first), *end(usage=last))).usage == expected


# Other servers, and broken ones


async def test_unknown_events_and_missing_starts_and_stops_are_tolerated(read):
    response = await read(
        begin(),
        {"type": "weather_report"},
        delta(0, "thinking", thinking="Hm."),
        delta(0, "text", text="Hi"),
        delta(0, "sparkle", amount=3),
        stop(7),
        *call(1, "{}")[:-1],
        *end("end_turn"),
    )
    assert (response.reasoning, response.text) == ("Hm.", "Hi")
    assert response.finish_reason == "tool_calls"


async def test_a_gateway_may_end_with_done(server, client, model):
    server.script(RawReply([*sample.EVENTS[:-1], b"data: [DONE]\n\n"]))
    assert len((await client.generate(model, "Hello")).tool_calls) == 2


async def test_a_repeated_start_is_harmless_but_a_second_message_is_an_error(read):
    assert (await read(begin(), *text(0, "a"), begin(), *text(1, "b"), *end())).text == "ab"
    with pytest.raises(DecodeError, match="second message"):
        await read(begin(), *text(0, "a"), begin(id="msg_2"), *text(0, "b"), *end())


@pytest.mark.parametrize("event", [delta(0, "text"), delta(3, "input_json", partial_json="{}")])
async def test_a_delta_that_cannot_be_placed_is_an_error(read, event):
    with pytest.raises(DecodeError):
        await read(begin(), start(0, "text", text=""), event, *end())


async def test_an_error_in_the_stream_has_what_came_before(server, client, model):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
    server.script(streamed(begin(), *text(0, "Hi"), error))
    with pytest.raises(ServerError, match="Busy") as caught:
        await client.stream(model, "Hello").response()
    assert caught.value.partial.message.parts == (Text("Hi"),)


def decode(body):
    model = model_for("http://127.0.0.1/v1")
    reader = Reader(model.protocol, Assembler(model.target), Limits())
    reader.feed(body)
    reader.close()
    return reader.out.response()


def test_a_stream_that_ends_early_is_an_error():
    for length in range(len(sample.EVENTS)):
        with pytest.raises(IncompleteStreamError):
            decode(b"".join(sample.EVENTS[:length]))


def mutations(value):
    """`value` with each of its parts in turn removed or given another type."""
    yield from (None, True, 1.5, "", "x", [], [[]], {}, {"type": {}})
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            changed = copy.copy(value)
            del changed[key]
            yield changed
            for replacement in mutations(value[key]):
                changed = copy.copy(value)
                changed[key] = replacement
                yield changed


async def test_a_malformed_payload_gives_a_toolwire_error_or_a_reply_that_can_go_back(resent):
    events = [json.loads(event.partition(b"data:")[2]) for event in sample.EVENTS]
    citation = delta(6, "citations", citation={"type": "page", "url": "u"})
    events[-2:] = [
        *search(4, "{}"),
        *whole(5, {"type": "redacted_thinking", "data": "x"}),
        citation,
        *end("refusal", container={"id": "c"}, stop_details={"explanation": "No"}),
    ]
    bodies = [json.dumps(changed) for changed in mutations(json.loads(sample.PLAIN))]
    lines = [f"data: {json.dumps(event)}\n\n" for event in events]
    for place, event in enumerate(events):
        for changed in mutations(event):
            line = f"data: {json.dumps(changed)}\n\n"
            bodies.append("".join([*lines[:place], line, *lines[place + 1 :]]))
    replies = 0
    for body in bodies:
        try:
            response = decode(body.encode())
        except ToolwireError:
            continue
        assert not response.message.parts or resent(response)
        replies += 1
    assert 0 < replies < len(bodies)
