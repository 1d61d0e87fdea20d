import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.protocols.gemini.sample import EVENTS, PLAIN, call, chunk, events, model_for, thought
from toolwire import (
    Client,
    DecodeError,
    HostedItem,
    Image,
    IncompleteStreamError,
    Limits,
    ProviderError,
    RateLimitError,
    RawEvent,
    Request,
    ServerError,
    Tool,
    ToolCallDelta,
    Usage,
)
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader
from toolwire.testing import RawReply
from toolwire.wire import gemini as wire

STOP = chunk(finish="STOP")
PAYLOADS = [json.loads(event.removeprefix(b"data: ")) for event in EVENTS]


def decode(*payloads):
    """Without a socket, for tests that read many streams."""
    model = model_for("http://127.0.0.1")
    reader = Reader(model.protocol, Assembler(model.target), Limits())
    reader.feed(b"".join(events(*payloads)))
    reader.close()
    return reader.out.response(), reader.take()


async def test_a_stream_gives_events_and_a_response(client, server, model):
    server.script(RawReply(EVENTS))
    async with client.stream(model, "Hello") as stream:
        names = [type(event).__name__ async for event in stream]
        response = await stream.response()
    assert names == [
        *["ReasoningDelta"] * 2,
        *["TextDelta"] * 2,
        *["ToolCallStarted", "ToolCallDelta"] * 2,
        *["ToolCallDone"] * 2,
        "ResponseDone",
    ]
    assert response.text == "Checking Zürich and 東京 🌦"
    assert response.reasoning == "Two cities, so two calls."
    assert [(call.id, call.arguments) for call in response.tool_calls] == [
        ("w1", {"city": "Zürich", "days": 2}),
        ("w2", {"city": "東京"}),
    ]
    assert (response.finish_reason, response.raw_finish_reason) == ("tool_calls", "STOP")
    assert (response.id, response.model) == ("r-1", "gemini-3-flash")
    assert response.usage == Usage(40, 30, 16, 0, 9)


async def test_a_stream_a_body_and_an_array_give_the_same_response(client, server, model):
    server.script(RawReply(EVENTS), RawReply(PLAIN), RawReply(json.dumps(PAYLOADS, indent=2)))
    streamed = await client.generate(model, "Hello")
    assert await client.generate(model, "Hello", stream=False) == streamed
    assert await client.generate(model, "Hello") == streamed
    assert [(r.path.rpartition("/")[2], dict(r.query)) for r in server.requests[:2]] == [
        ("gemini-3-flash-preview:streamGenerateContent", {"alt": "sse"}),
        ("gemini-3-flash-preview:generateContent", {}),
    ]


async def test_raw_events_are_generated_models(client, server, model):
    server.script(RawReply(EVENTS))
    async with client.stream(model, "Hello", raw=True) as stream:
        raw = [type(event.payload) async for event in stream if isinstance(event, RawEvent)]
    assert raw == [wire.GenerateContentResponse] * len(EVENTS)


@pytest.mark.parametrize("body", [EVENTS[:-1], json.dumps(PAYLOADS[:-1])], ids=["events", "array"])
async def test_an_end_before_the_finish_reason_is_an_error(client, server, model, body):
    server.script(RawReply(body))
    with pytest.raises(IncompleteStreamError) as caught:
        await client.stream(model, "Hello").response()
    assert caught.value.partial.text.startswith("Checking")


async def test_an_error_late_in_an_array_is_raised(client, server, model):
    error = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow down"}}
    server.script(RawReply(json.dumps([chunk("So"), error])))
    with pytest.raises(RateLimitError, match="Slow down"):
        await client.stream(model, "Hello").response()


async def test_one_body_is_whole_without_a_finish_reason_but_must_be_a_reply(client, server, model):
    server.script(RawReply(json.dumps(chunk("So"))), RawReply('{"message": "No route"}'))
    response = await client.generate(model, "Hello", stream=False)
    assert (response.text, response.finish_reason) == ("So", "other")
    with pytest.raises(ProviderError, match="No route"):
        await client.generate(model, "Hello", stream=False)


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        ("STOP", "stop"),
        ("MAX_TOKENS", "length"),
        ("CONTINUATION", "length"),
        ("SAFETY", "content_filter"),
        ("RECITATION", "content_filter"),
        ("UNEXPECTED_TOOL_CALL", "other"),
        ("YET_TO_BE_INVENTED", "other"),
    ],
)
async def test_finish_reasons(read, raw, reason):
    response = await read(chunk("So", finish="FINISH_REASON_UNSPECIFIED"), chunk(finish=raw))
    assert (response.finish_reason, response.raw_finish_reason) == (reason, raw)
    assert not response.paused


@pytest.mark.parametrize(
    ("raw", "kind"),
    [("MALFORMED_FUNCTION_CALL", ServerError), ("MISSING_THOUGHT_SIGNATURE", ProviderError)],
)
async def test_a_failure_is_an_error_and_not_a_short_answer(client, server, model, raw, kind):
    ending = chunk(finish=raw, finishMessage="Why", usage={"promptTokenCount": 3})
    server.script(RawReply(events(chunk("So"), ending)))
    with pytest.raises(ProviderError) as caught:
        await client.stream(model, "Hello").response()
    error = caught.value
    assert (type(error), error.code, error.message) == (kind, raw, "Why")
    assert (error.partial.text, error.partial.usage.input_tokens) == ("So", 3)


async def test_a_malformed_call_is_tried_again_if_nothing_was_delivered(client, server, model):
    server.script(RawReply(events(chunk(finish="MALFORMED_FUNCTION_CALL"))), RawReply(EVENTS))
    assert len((await client.generate(model, "Hello")).tool_calls) == 2


async def test_a_blocked_prompt_has_no_candidate(read):
    response = await read({"promptFeedback": {"blockReason": "OTHER"}})
    assert (response.finish_reason, response.raw_finish_reason) == ("content_filter", "OTHER")


async def test_usage_is_cumulative_and_may_follow_the_finish_reason(read):
    response = await read(
        chunk("So", usage={"promptTokenCount": 5, "cachedContentTokenCount": 2}),
        chunk(finish="STOP", usage={"promptTokenCount": 5, "candidatesTokenCount": 1}),
        {"usageMetadata": {"candidatesTokenCount": 4, "toolUsePromptTokenCount": 10}},
    )
    assert response.usage == Usage(15, 4, 2)


async def test_nulls_unknown_members_and_other_candidates_are_passed_over(read):
    nulls = dict.fromkeys(["thought", "functionCall", "inlineData", "executableCode"])
    response = await read(
        {"novelty": 1, "candidates": None},
        chunk("Other", index=1, finish="SAFETY"),
        chunk({"text": "So", "partMetadata": {}, **nulls}, nulls, {}, groundingMetadata={}),
        STOP,
    )
    assert (len(response.message.parts), response.text, response.finish_reason) == (1, "So", "stop")


async def test_text_and_thoughts_keep_their_order(read):
    response = await read(chunk("A", "\ud83c"), chunk("\udf26", thought("B"), "C"), STOP)
    assert [part.text for part in response.message.parts] == ["A🌦", "B", "C"]


# Calls


async def test_calls_with_no_id_or_the_same_id_get_distinct_ones(read):
    calls = [call("f"), call("f"), call("f", id="x"), call("f", {"n": 2**80}, id="x")]
    response = await read(chunk(*calls), STOP)
    assert len({call.id for call in response.tool_calls}) == 4
    assert response.tool_calls[3].arguments == {"n": 2**80}


def piece(*values, more=True, **members):
    keys = {str: "stringValue", bool: "boolValue", int: "numberValue", float: "numberValue"}
    arguments = [
        {"jsonPath": path, keys.get(type(value), "nullValue"): value} for path, value in values
    ]
    return chunk({"functionCall": {"partialArgs": arguments, "willContinue": more, **members}})


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text()
KEYS = st.text("ab.'\"\\[] é", max_size=3)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(KEYS, inner, min_size=1),
    max_leaves=6,
)


def scalars(value, path="$"):
    if isinstance(value, dict):
        for key, item in value.items():
            escaped = key.replace("\\", "\\\\").replace("'", "\\'")
            quoted = f"['{escaped}']" if len(key) % 2 else f"[{json.dumps(key)}]"
            yield from scalars(item, path + (f".{key}" if key.isalpha() else quoted))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from scalars(item, f"{path}[{index}]")
    else:
        halves = [value[:1], value[1:]] if isinstance(value, str) else [value]
        yield from ((path, half) for half in halves)


@example({"é": 2**80, "b": ["x"]})
@settings(max_examples=60)
@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_streamed_arguments_spell_the_whole_ones(arguments):
    pieces = [piece(value) for value in scalars(arguments)]
    response, seen = decode(piece(name="f"), *pieces, piece(more=False), STOP)
    [made] = response.tool_calls
    assert (made.arguments, made.complete) == (arguments, True)
    deltas = [event.text for event in seen if isinstance(event, ToolCallDelta)]
    assert json.loads("".join(deltas)) == arguments


async def test_streamed_arguments_may_come_in_any_order_and_lack_their_last_piece(read):
    response = await read(
        piece(("$.a.x", "he"), name="f", id="1"),
        piece(("$.b", 1), ("$.a.y", None), ("$.a.x", "y"), name="f", id="1"),
        piece(("$.c", False), name="g"),
        STOP,
    )
    assert [(call.arguments, call.complete) for call in response.tool_calls] == [
        ({"a": {"x": "hey", "y": None}, "b": 1}, True),
        ({"c": False}, True),
    ]


@pytest.mark.parametrize("raw", ["MAX_TOKENS", "STOP"])
async def test_a_cut_off_call_is_not_repaired_or_run(client, server, model, raw):
    ran = []
    write = Tool.from_schema("write", {"type": "object"}, description="Write", execute=ran.append)
    text = {"jsonPath": "$.text", "stringValue": "hel", "willContinue": True}
    payloads = piece(("$.file", "a.txt"), name="write"), piece(partialArgs=[text])
    server.script(RawReply(events(*payloads, chunk(finish=raw))))
    async with client.run(model, Request("Go", tools=[write]), max_steps=1) as run:
        response = (await run.result()).response
    [cut] = response.tool_calls
    assert (cut.raw_arguments, cut.arguments) == ('{"file":"a.txt","text":"hel', None)
    assert (response.finish_reason == "length") == (raw == "MAX_TOKENS")
    assert not ran


@pytest.mark.parametrize(
    "paths",
    [["$"], ["a"], ["$.a["], ["$[0]"], ["$.a[999999999]"], ["$.a", "$.a.b"], ["$" + ".a" * 999]],
)
def test_a_path_that_leads_nowhere_is_an_error(paths):
    with pytest.raises(DecodeError):
        decode(piece(*[(path, "x") for path in paths], name="f", more=False), STOP)


# Media and sources


async def test_a_generated_image_is_a_part_and_a_draft_of_one_is_not(read):
    picture = {"inlineData": {"mimeType": "image/png", "data": "-_8"}}
    sound = {"inlineData": {"mimeType": "audio/L16;rate=24000", "data": "AAA="}}
    response = await read(chunk({**picture, "thought": True}, picture, sound), STOP)
    draft, image, file = response.message.parts
    assert isinstance(draft, HostedItem)
    assert image == Image(b"\xfb\xff", "image/png")
    assert (file.data, file.media_type) == (b"\0\0", "audio/L16;rate=24000")


SPAN = {"endIndex": 4, "text": "Rain"}
GROUNDED = [
    chunk(
        "Rain",
        groundingMetadata={
            "webSearchQueries": ["oslo"],
            "groundingChunks": [{"web": {"uri": "https://a.example", "title": "A"}}],
        },
    ),
    chunk(
        finish="STOP",
        groundingMetadata={
            "groundingChunks": [{"retrievedContext": {"title": "B"}}, {"novelty": {}}],
            "groundingSupports": [{"segment": SPAN, "groundingChunkIndices": [1, 0, 7, -1]}],
        },
        citationMetadata={"citations": [{}, {"uri": "https://c.example"}]},
        urlContextMetadata={"urlMetadata": [{"retrievedUrl": "https://d.example"}]},
    ),
]


async def test_grounding_becomes_citations_and_reports_that_are_not_sent_back(read, model):
    response = await read(*GROUNDED)
    assert [(c.url, c.title, c.data.get("segment")) for c in response.citations] == [
        (None, "B", SPAN),
        ("https://a.example", "A", SPAN),
        (None, None, None),
        ("https://c.example", None, None),
    ]
    _, search, fetched = response.message.parts
    assert search.replay.data == {"webSearchQueries": ["oslo"]}
    assert fetched.kind == "urlContextMetadata"
    prepared = Client().prepare(model, Request(["Hi", response.message]))
    assert prepared.body["contents"][1]["parts"] == [{"text": "Rain"}]
    assert prepared.warnings == ()


def damaged(value):
    """`value` with each of its members in turn replaced by something else."""
    yield from (None, True, -1, "", "é", [], [None], {}, {"a": 1})
    if isinstance(value, dict):
        yield from ({**value, key: other} for key in value for other in damaged(value[key]))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in damaged(item))


def test_a_damaged_payload_gives_our_error_or_a_reply_that_can_be_sent_back():
    blob = chunk({"inlineData": {"mimeType": "image/png", "data": "AAA="}}, {"toolCall": {}})
    paused = chunk(finish="CONTINUATION", continuationToken="dA==")
    model, outcomes = model_for("http://127.0.0.1"), set()
    for payload in [*PAYLOADS, *GROUNDED, blob, paused, piece(("$.a[0]", 1), name="f")]:
        for variant in damaged(payload):
            try:
                response, _ = decode(variant, STOP)
            except DecodeError:
                outcomes.add("refused")
            else:
                body = Client().prepare(model, Request(["Hi", response.message])).body
                outcomes.add(body["contents"][0]["role"])
    assert outcomes == {"refused", "user"}
