import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.protocols.chat import sample
from tests.protocols.chat.support import COUNTS, DONE, delta, piece, plain, sse, streamed
from toolwire import (
    DecodeError,
    Image,
    IncompleteStreamError,
    Limits,
    ProviderError,
    RawEvent,
    Request,
    ServerError,
    Tool,
    ToolwireError,
    Usage,
)
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader
from toolwire.testing import RawReply
from toolwire.wire import openai_chat as wire


async def test_the_sample_streams_its_events_in_order(server, client, model):
    server.script(RawReply(sample.EVENTS))
    async with client.stream(model, "Hi") as stream:
        kinds = [type(event).__name__ async for event in stream]
        response = await stream.response()
    assert kinds == [
        *["ReasoningDelta"] * 2,
        *["TextDelta"] * 2,
        *["ToolCallStarted", "ToolCallDelta", "ToolCallDelta"] * 2,
        *["ToolCallDone"] * 2,
        "ResponseDone",
    ]
    assert (response.reasoning, response.text) == (
        "Two cities, so two calls.",
        "Voilà: Zürich and 東京 🌦.",
    )
    assert [(call.id, call.arguments) for call in response.tool_calls] == [
        ("call_a", {"city": "Zürich"}),
        ("call_b", {"city": "東京", "days": 2}),
    ]
    assert (response.id, response.model) == ("chatcmpl-sample", "gpt-5.5")
    assert response.usage == Usage(120, 45, 64, 0, 12)


async def test_streamed_and_plain_replies_are_equal(read):
    assert await read(sample.EVENTS) == await read(sample.PLAIN)


async def test_parts_have_one_order_however_they_were_streamed(read):
    call, text, thought = piece("f", "{}", id="a"), {"content": "Hi"}, {"reasoning": "Hm"}
    assert await read(streamed(call, text, thought)) == await read(plain(call | text | thought))


async def test_raw_events_are_generated_models_that_keep_unknown_members(server, client, model):
    server.script(RawReply(sse(delta("stop", content="Hi", novel=1) | {"timings": 2}, DONE)))
    async with client.stream(model, "Hi", raw=True) as stream:
        [chunk] = [event.payload async for event in stream if isinstance(event, RawEvent)]
    assert isinstance(chunk, wire.Completion)
    assert (chunk.extra, chunk.choices[0].delta.extra) == ({"timings": 2}, {"novel": 1})


# Endings

HI, STOP, USED = delta(content="Hi"), delta("stop"), {"choices": [], "usage": COUNTS}
UNSAID = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": ""}]}


@pytest.mark.parametrize(
    "payloads",
    [
        [HI, STOP],
        [HI, STOP, USED],
        [HI, STOP | {"usage": None}, DONE],
        [UNSAID, USED, DONE],
        [{"id": "", "choices": [], "prompt_filter_results": []}, HI, STOP, DONE],
        [{"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}, DONE],
        [HI, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}, DONE],
        [HI, {"choices": [{"index": 1, "delta": {"content": "Other"}}]}, STOP, DONE],
        [HI, {"type": "novel"}, STOP, DONE, HI],
    ],
)
async def test_whole_streams(read, payloads):
    response = await read(sse(*payloads))
    assert (response.text, response.finish_reason) == ("Hi", "stop")


@pytest.mark.parametrize(
    "payloads",
    [
        [HI],
        [HI, DONE],
        [HI, USED, DONE],
        [HI, STOP | {"usage": None}],
        [UNSAID, DONE],
        [UNSAID, USED],
        [UNSAID | {"usage": COUNTS}, USED, DONE],
        [HI, {"choices": [{"index": 1, "finish_reason": "stop"}]}, DONE],
    ],
)
async def test_a_stream_that_ends_early_is_an_error_with_what_came(read, payloads):
    with pytest.raises(IncompleteStreamError) as caught:
        await read(sse(*payloads))
    assert caught.value.partial.text == "Hi"


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        ("eos", "stop"),
        ("STOP", "stop"),
        ("tool_calls", "other"),
        ("length", "length"),
        ("model_length", "length"),
        ("content_filter", "content_filter"),
        ("novel", "other"),
    ],
)
async def test_finish_reasons(read, raw, reason):
    for body in (streamed({"content": "Hi"}, finish=raw), plain({"content": "Hi"}, raw)):
        response = await read(body)
        assert (response.finish_reason, response.raw_finish_reason) == (reason, raw)


async def test_a_later_stop_does_not_hide_a_length_stop(read):
    assert (await read(sse(HI, delta("length"), STOP, DONE))).finish_reason == "length"


@pytest.mark.parametrize(
    ("payload", "kind", "message"),
    [
        ({"error": {"code": 502, "message": "Host down"}}, ServerError, "Host down"),
        ({"choices": [{"error": {"code": 502, "message": "Gone"}}]}, ServerError, "Gone"),
        ({"x_groq": {"error": "Over capacity"}}, ProviderError, "Over capacity"),
        (delta("error"), ServerError, "'error'"),
        (delta("insufficient_system_resource"), ServerError, "insufficient"),
    ],
)
async def test_failures_inside_a_stream(read, payload, kind, message):
    with pytest.raises(kind, match=message) as caught:
        await read(sse(HI, payload, DONE))
    assert caught.value.partial.text == "Hi"


@pytest.mark.parametrize("body", [{}, {"choices": []}, {"choices": [{}]}, STOP])
async def test_json_that_is_no_completion_is_an_error(read, body):
    with pytest.raises(ProviderError):
        await read(json.dumps(body))


# Calls

A, B = ("f", {"n": 1}), ("f", {"n": 2})
ONE, TWO, OPEN = '{"n":1}', '{"n":2}', '{"n":'
DIALECTS = {
    "interleaved": [
        piece("f", OPEN, index=0, id="a"),
        piece("f", OPEN, index=1, id="b"),
        piece(None, "1}", index=0),
        piece(None, "2}", index=1),
    ],
    "no index": [piece("f", OPEN, id="a"), piece(None, "1}"), piece("f", TWO, id="b")],
    "no index, interleaved": [
        piece("f", OPEN, id="a"),
        piece("f", TWO, id="b"),
        piece(None, "1}", id="a"),
    ],
    "always index 0": [piece("f", ONE, index=0, id="a"), piece("f", TWO, index=0, id="b")],
    "from index 1": [piece("f", ONE, index=1, id="a"), piece("f", TWO, index=2, id="b")],
    "name and id repeated": [
        piece("f", OPEN, index=0, id="a"),
        piece("f", "1}", index=0, id="a"),
        piece("f", TWO, index=1, id="b"),
    ],
    "a new id in each piece": [
        piece("f", OPEN, index=0, id="a"),
        piece(None, "1}", index=0, id="other"),
        piece("f", TWO, index=1, id="b"),
    ],
    "late name and id": [
        piece(None, OPEN, index=0),
        piece("f", "1}", index=0, id="a"),
        piece("f", TWO, index=1, id="b"),
    ],
    "objects": [piece("f", {"n": 1}, index=0, id="a"), piece("f", {"n": 2}, index=1, id="b")],
    "a blank piece": [piece("f", ONE, id="a"), piece("f", TWO, id="b"), piece(index=2, id="")],
}


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_pieces_find_their_calls(read, dialect):
    response = await read(streamed(*DIALECTS[dialect]))
    assert [(c.id, c.name, c.arguments) for c in response.tool_calls] == [("a", *A), ("b", *B)]
    assert response.finish_reason == "tool_calls"


@pytest.mark.parametrize("members", [{}, {"id": ""}, {"id": "null", "index": 0}])
async def test_calls_with_no_id_stay_apart_and_are_given_one(read, members):
    first, second = piece("f", ONE, **members), piece("f", TWO, **members)
    response = await read(streamed(first, second))
    assert [(call.name, call.arguments) for call in response.tool_calls] == [A, B]
    assert len({call.id for call in response.tool_calls} - {"", "null"}) == 2
    assert response == await read(plain({"tool_calls": first["tool_calls"] + second["tool_calls"]}))


async def test_calls_with_one_id_stay_apart(read):
    body = streamed(piece("f", ONE, index=0, id="a"), piece("f", TWO, index=1, id="a"))
    assert [(call.name, call.arguments) for call in (await read(body)).tool_calls] == [A, B]


async def test_one_id_at_interleaved_indexes_does_not_mix_calls(read):
    pieces = [piece("f", OPEN, index=0, id="a"), piece("f", OPEN, index=1, id="a")]
    pieces += [piece(None, "1}", index=0, id="a"), piece(None, "2}", index=1, id="a")]
    calls = (await read(streamed(*pieces))).tool_calls
    assert [(call.name, call.arguments) for call in calls] == [A, B]


async def test_braces_inside_a_string_do_not_begin_a_call(read):
    body = streamed(piece("f", '{"s":"}', index=0, id="a"), piece("f", '{"}', index=0, id="a"))
    assert [call.arguments for call in (await read(body)).tool_calls] == [{"s": "}{"}]


async def test_a_name_may_come_in_pieces(read):
    body = streamed(piece("get_", index=0, id="a"), piece("time", index=0))
    assert [call.name for call in (await read(body)).tool_calls] == ["get_time"]


async def test_the_first_version_of_a_call_is_read(read):
    pieces = ({"function_call": f} for f in ({"name": "f", "arguments": OPEN}, {"arguments": "1}"}))
    [call] = (await read(streamed(*pieces, finish="function_call"))).tool_calls
    assert (call.name, call.arguments) == A


async def test_text_and_calls_may_be_in_two_choices(read):
    choices = [{"message": {"content": "Hi"}}, {"message": piece("f", ONE, id="a")}]
    response = await read(json.dumps({"choices": choices}))
    assert (response.text, response.finish_reason) == ("Hi", "tool_calls")


async def test_a_call_without_arguments_has_an_empty_object(read, sent_back):
    response = await read(streamed(piece("ping", index=0, id="a"), finish="tool_calls"))
    assert [call.arguments for call in response.tool_calls] == [{}]
    assert sent_back(response)["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_a_cut_off_call_is_not_repaired_or_run(server, client, model):
    ran, raw = [], '{"file":"a.txt","text":"hel'
    tool = Tool.from_schema("write", {"type": "object"}, description="Write", execute=ran.append)
    server.script(RawReply(streamed(piece("write", raw, index=0, id="a"), finish="length")))
    async with client.run(model, Request("Hi", tools=[tool])) as run:
        response = (await run.result()).response
    [call] = response.tool_calls
    assert (call.arguments, call.raw_arguments, call.complete) == (None, raw, False)
    assert (response.finish_reason, ran) == ("length", [])


# Other content


async def test_a_refusal_is_not_text(read, sent_back):
    response = await read(streamed({"refusal": "I will "}, {"refusal": "not."}))
    assert (response.text, response.refusal) == ("", "I will not.")
    assert sent_back(response) == {"role": "assistant", "content": "I will not."}


async def test_annotations_are_citations(read):
    page = {"type": "url_citation", "url_citation": {"url": "https://a.example", "title": "A"}}
    file = {"type": "file", "file": {"name": "b.pdf", "hash": "1"}}
    response = await read(plain({"content": "Hi", "annotations": [page, file]}))
    assert [(c.url, c.title, c.data) for c in response.citations] == [
        ("https://a.example", "A", page),
        (None, "b.pdf", file),
    ]


@pytest.mark.parametrize(
    ("sources", "title"),
    [
        ({"citations": ["https://a.example"]}, None),
        ({"search_results": [{"url": "https://a.example", "title": "A"}]}, "A"),
    ],
)
async def test_sources_repeated_in_each_chunk_are_cited_once(read, sources, title):
    response = await read(sse(HI | sources, STOP | sources))
    assert [(c.url, c.title) for c in response.citations] == [("https://a.example", title)]


async def test_pictures_are_parts(read):
    urls = ["data:image/png;base64,AAEC", "https://a.example/b.png"]
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    response = await read(plain({"images": images}))
    assert response.message.parts == (Image(b"\0\1\2", "image/png"), Image(url=urls[1]))
    with pytest.raises(DecodeError, match="base 64"):
        await read(plain({"images": [{"image_url": "data:image/png;base64,A"}]}))


async def test_audio_is_joined_and_goes_back_by_id(read, sent_back):
    first, second = {"id": "au", "data": "AA==", "transcript": "H"}, {"data": "AQ=="}
    response = await read(streamed({"audio": first}, {"audio": second | {"transcript": "i"}}))
    assert response.message.parts[0].replay.data == {"id": "au", "data": "AAE=", "transcript": "Hi"}
    assert sent_back(response) == {"role": "assistant", "content": None, "audio": {"id": "au"}}


async def test_a_tool_that_the_server_ran_is_one_hosted_item(read, client, model):
    begun = {"index": 0, "type": "search", "arguments": "{}"}
    ended = {"executed_tools": [begun | {"output": "Rain"}]}
    response = await read(streamed({"executed_tools": [begun]}, ended, {"content": "Hi"}))
    assert response.message.parts[1].replay.data == begun | {"output": "Rain"}
    prepared = client.prepare(model, Request(["Hi", response.message]))
    assert prepared.body["messages"][1] == {"role": "assistant", "content": "Hi"}
    assert "Tools that the provider ran" in prepared.warnings[0]


async def test_an_unknown_chunk_of_content_goes_back_untouched(read, sent_back):
    content = [{"type": "text", "text": "Hi"}, {"type": "reference", "reference_ids": [1]}]
    assert sent_back(await read(plain({"content": content})))["content"] == content


# Usage


@pytest.mark.parametrize(
    ("more", "usage"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 3}}, (10, 5, 4, 3)),
        ({"prompt_cache_hit_tokens": 4}, (10, 5, 4)),
        ({"num_cached_tokens": 4}, (10, 5, 4)),
        ({"cached_tokens": 4, "prompt_tokens_details": None}, (10, 5, 4)),
        ({"cache_read_input_tokens": 4, "cache_creation_input_tokens": 3}, (10, 5, 4, 3)),
        ({"completion_tokens_details": {"reasoning_tokens": 2}}, (10, 5, 0, 0, 2)),
        ({"reasoning_tokens": 20, "total_tokens": 35}, (10, 25, 0, 0, 20)),
        ({"prompt_tokens_details": {"audio_tokens": 7}, "total_tokens": 22}, (17, 5)),
    ],
)
async def test_each_dialect_of_usage(read, more, usage):
    assert (await read(plain({"content": "Hi"}, usage=COUNTS | more))).usage == Usage(*usage)


@pytest.mark.parametrize(
    "payloads",
    [
        [STOP | {"x_groq": {"usage": COUNTS}}],
        [{"choices": [{"finish_reason": "stop", "usage": COUNTS}]}],
        [HI | {"usage": COUNTS | {"completion_tokens": 1}}, STOP | {"usage": COUNTS}],
        [STOP, USED, {"usage": {"prompt_tokens": 0, "completion_tokens": 0}}],
    ],
)
async def test_each_place_of_usage(read, payloads):
    assert (await read(sse(HI, *payloads, DONE))).usage == Usage(10, 5)


# Malformed payloads

JUNK = st.sampled_from([None, True, 0, -1, 1.5, "", "x", "\ud83d", [], {}, [None], [{}], ["x"]])
RICH = delta(
    "stop",
    content=[{"type": "thinking", "thinking": [{"text": "a"}]}, {"type": "text", "text": "b"}],
    reasoning_details=[{"type": "reasoning.text", "text": "c", "signature": "s", "index": 0}],
    annotations=[{"url_citation": {"url": "u"}}],
    images=[{"image_url": {"url": "data:image/png;base64,AAEC"}}],
    audio={"id": "a", "data": "AA=="},
    executed_tools=[{"index": 0}],
    **piece("f", "{}", index=0, id="a", custom={"input": "i"}, extra_content={"g": 1}),
) | {"usage": COUNTS, "citations": ["u"], "x_groq": {"usage": COUNTS}}


def spoil(draw, value):
    if not isinstance(value, dict | list) or draw(st.integers(0, 9)) == 0:
        return draw(JUNK)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    spoilt = value.copy()
    spoilt[key] = spoil(draw, value[key])
    return spoilt


@given(st.data())
def test_a_malformed_chunk_raises_only_our_errors(data):
    choice = spoil(data.draw, RICH["choices"][0])
    chunks = [RICH | {"choices": [choice]}, RICH, spoil(data.draw, RICH)]
    model = sample.model_for("http://127.0.0.1/v1")
    reader = Reader(model.protocol, Assembler(model.target), Limits())
    try:
        reader.feed(b"".join(sse(*chunks, DONE)))
    except ToolwireError:
        assert not reader.out.done
    else:
        assert "b" in reader.out.response().text
