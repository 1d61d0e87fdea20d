import base64
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolwire
from tests.protocols.converse.sample import (
    EVENTS,
    PLAIN,
    USAGE,
    WEATHER,
    delta,
    event,
    frame,
    header,
    model_for,
    start,
    stop,
)
from tests.support.bedrock import violations
from toolwire import Image, Limits, Message, RawEvent, Request, TextDelta, Tool, Usage
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader
from toolwire.testing import RawReply
from toolwire.wire import bedrock_converse as wire


def ending(reason="end_turn"):
    return [event("messageStop", stopReason=reason), event("metadata", usage=USAGE)]


def plain(*content, reason="end_turn"):
    reply = {"output": {"message": {"content": content}}, "stopReason": reason, "usage": USAGE}
    return json.dumps(reply).encode()


def b64(data):
    return base64.b64encode(data).decode()


@pytest.fixture
def answer(client, server):
    async def answer(body):
        server.script(RawReply(body))
        return await client.generate(model_for(server.url), "Hi", stream=isinstance(body, list))

    return answer


def sent_back(response):
    """The assistant's blocks in the next request, after the history is saved and loaded."""
    history = [Message.user("Hi"), response.message]
    history += [Message.tool(call, "done") for call in response.tool_calls]
    model = model_for("http://127.0.0.1")
    body = toolwire.Client().prepare(model, Request(toolwire.loads(toolwire.dumps(history)))).body
    assert violations(body, model.id) == []
    return body["messages"][1]["content"]


async def test_streamed_and_plain_replies_are_the_same(answer, server):
    response = await answer(EVENTS)
    assert response == await answer(PLAIN)
    assert (response.text, response.reasoning) == (
        "Checking Zürich and 東京 🌦",
        "Two things to look up.",
    )
    assert [(call.id, call.name, call.arguments) for call in response.tool_calls] == [
        ("tooluse_one", "weather", {"city": "Zürich", "days": 2}),
        ("tooluse_two", "clock", {"city": "東京"}),
    ]
    assert (response.finish_reason, response.raw_finish_reason) == ("tool_calls", "tool_use")
    assert response.usage == Usage(132, 34, cache_read_tokens=100, cache_write_tokens=20)
    assert [r.path.rpartition("/")[2] for r in server.requests] == ["converse-stream", "converse"]
    assert sent_back(response) == json.loads(PLAIN)["output"]["message"]["content"]


async def test_the_tool_loop(client, server):
    tools = [Tool.from_schema(n, {"type": "object"}, execute=len) for n in ("weather", "clock")]
    server.script(RawReply(EVENTS), RawReply([delta(0, text="Mild."), *ending()]))
    async with client.run(model_for(server.url), Request("Hi", tools=tools)) as run:
        assert (await run.result()).text == "Mild."
    assert server.requests[1].json["messages"][2]["content"] == [
        {"toolResult": {"toolUseId": "tooluse_one", "content": [{"text": "2"}]}},
        {"toolResult": {"toolUseId": "tooluse_two", "content": [{"text": "1"}]}},
    ]


async def test_raw_events_are_generated_models(client, server):
    server.script(RawReply(EVENTS))
    async with client.stream(model_for(server.url), "Hi", raw=True) as stream:
        raw = [item.payload async for item in stream if isinstance(item, RawEvent)]
    assert len(raw) == len(EVENTS)
    assert isinstance(raw[-1], wire.Metadata)
    assert raw[-1].extra["metrics"] == {"latencyMs": 420}


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        ("end_turn", "stop"),
        ("stop_sequence", "stop"),
        ("max_tokens", "length"),
        ("model_context_window_exceeded", "length"),
        ("guardrail_intervened", "content_filter"),
        ("content_filtered", "content_filter"),
        ("malformed_tool_use", "other"),
        ("not_invented_yet", "other"),
    ],
)
async def test_finish_reasons(answer, raw, reason):
    response = await answer([delta(0, text="a"), *ending(raw)])
    assert (response.finish_reason, response.raw_finish_reason) == (reason, raw)


async def test_usage_may_come_first_or_not_at_all(answer):
    assert (await answer([delta(0, text="a"), *ending()[::-1]])).usage.output_tokens == 34
    assert (await answer([delta(0, text="a"), ending()[0]])).text == "a"


@pytest.mark.parametrize("deltas", [[], [delta(0, toolUse={"input": ""})]])
async def test_a_call_without_arguments(answer, deltas):
    response = await answer([start(0, toolUse=WEATHER), *deltas, stop(0), *ending("tool_use")])
    assert response == await answer(plain({"toolUse": {**WEATHER, "input": {}}}, reason="tool_use"))
    assert [call.arguments for call in response.tool_calls] == [{}]
    assert sent_back(response) == [{"toolUse": {**WEATHER, "input": {}}}]


async def test_a_cut_off_call_is_not_run(client, server):
    ran, written = [], '{"file":"a.txt","text":"hel'
    tool = Tool.from_schema("weather", {"type": "object"}, execute=ran.append)
    call = [start(0, toolUse=WEATHER), delta(0, toolUse={"input": written}), stop(0)]
    server.script(RawReply([*call, *ending("max_tokens")]))
    async with client.run(model_for(server.url), Request("Hi", tools=[tool])) as run:
        response = (await run.result()).response
    [cut] = response.tool_calls
    assert (cut.arguments, cut.raw_arguments, cut.complete) == (None, written, False)
    assert (response.finish_reason, ran) == ("length", [])


async def test_a_signature_with_no_text_goes_back(answer):
    pieces = [delta(0, reasoningContent={"signature": piece}) for piece in ("c2ln", "bmVk")]
    response = await answer([*pieces, stop(0), start(1, toolUse=WEATHER), *ending("tool_use")])
    signed = {"reasoningContent": {"reasoningText": {"text": "", "signature": "c2lnbmVk"}}}
    assert sent_back(response) == [signed, {"toolUse": {**WEATHER, "input": {}}}]


@pytest.mark.parametrize(
    ("id", "sent"),
    [
        ("anthropic.claude-opus-4-8", True),
        ("arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123", True),
        ("arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-pro-v1:0", False),
        ("global.openai.gpt-5.6-luna", False),
    ],
)
async def test_a_signature_goes_to_no_other_makers_model(answer, client, id, sent):
    request = Request(["Hi", (await answer(EVENTS)).message])
    prepared = client.prepare(model_for("http://127.0.0.1", id), request)
    assert ("c2lnbmVk" in str(prepared.body)) == sent
    assert ("another maker" in str(prepared.warnings)) != sent


async def test_redacted_reasoning_is_joined_as_bytes(answer):
    pieces = [delta(0, reasoningContent={"redactedContent": b64(x)}) for x in (b"a", b"\xffb")]
    response = await answer([*pieces, stop(0), delta(1, text="So."), stop(1), *ending()])
    blocks = [{"reasoningContent": {"redactedContent": b64(b"a\xffb")}}, {"text": "So."}]
    assert response == await answer(plain(*blocks))
    assert sent_back(response) == blocks


async def test_hosted_tools_are_kept_and_not_run(answer):
    use = {"toolUseId": "t1", "name": "nova_code_interpreter", "type": "server_tool_use"}
    result = {"toolUseId": "t1", "status": "success", "type": "nova_code_interpreter_result"}
    output = [{"json": {"stdOut": "4", "signal": None}}]
    blocks = [
        {"toolUse": {**use, "input": {"snippet": "2+2"}}},
        {"toolResult": {**result, "content": output}},
    ]
    streamed = [
        *(start(0, toolUse=use), delta(0, toolUse={"input": '{"snippet":"2+2"}'}), stop(0)),
        *(start(1, toolResult=result), delta(1, toolResult=output), stop(1)),
    ]
    response = await answer([*streamed, *ending()])
    assert response == await answer(plain(*blocks))
    assert (response.tool_calls, response.finish_reason) == ([], "stop")
    assert sent_back(response) == blocks


async def test_citations(answer):
    page = {"title": "Atlas", "location": {"documentPage": {"documentIndex": 0, "start": 1}}}
    web = {"location": {"web": {"url": "https://example.com/", "domain": "example.com"}}}
    streamed = [delta(0, citation=page), delta(0, text="Bern"), delta(1, text=" ")]
    response = await answer([*streamed, delta(2, citation=web), delta(3, text="is."), *ending()])
    assert response == await answer(
        plain(
            {"citationsContent": {"content": [{"text": "Bern"}], "citations": [page]}},
            {"text": " "},
            {"citationsContent": {"citations": [web]}},
            {"text": "is."},
        )
    )
    assert [(c.title, c.url, c.data) for c in response.citations] == [
        ("Atlas", None, page),
        (None, "https://example.com/", web),
    ]
    assert sent_back(response) == [{"text": "Bern is."}]


async def test_a_generated_image(answer):
    pieces = [delta(0, image={"source": {"bytes": b64(x)}}) for x in (b"a", b"b")]
    response = await answer([start(0, image={"format": "jpeg"}), *pieces, stop(0), *ending()])
    assert response.message.parts == (Image(b"ab", "image/jpeg"),)
    whole = {"image": {"format": "jpeg", "source": {"bytes": b64(b"ab")}}}
    assert response == await answer(plain(whole))


async def test_an_index_may_be_used_again(answer):
    call = [start(0, toolUse=WEATHER), delta(0, toolUse={"input": "{}"})]
    response = await answer([delta(0, text="a"), stop(0), *call, *call, *ending("tool_use")])
    assert [call.raw_arguments for call in response.tool_calls] == ["{}", "{}"]


async def test_what_is_unknown_is_tolerated(answer):
    unknown = [event("weather", a=1), start(0, hologram={}), delta(0, hologram="x"), stop(0)]
    assert (await answer([*unknown, delta(1, text="a", toolUse=None), *ending()])).text == "a"
    item, text = (await answer(plain({"hologram": {"a": 1}}, {"text": "a"}))).message.parts
    assert (item.kind, item.replay.data, text.text) == ("hologram", {"hologram": {"a": 1}}, "a")


def failure(name, message="Sorry."):
    headers = header(":message-type", "exception") + header(":exception-type", name)
    return frame(headers, json.dumps({"message": message}).encode())


UNMODELLED = {":message-type": "error", ":error-code": "InternalError", ":error-message": "Sorry."}


@pytest.mark.parametrize(
    ("last", "kind", "code"),
    [
        (failure("throttlingException"), "RateLimitError", "ThrottlingException"),
        (failure("internalServerException"), "ServerError", "InternalServerException"),
        (failure("modelStreamErrorException"), "ServerError", "ModelStreamErrorException"),
        (failure("serviceUnavailableException"), "ServerError", "ServiceUnavailableException"),
        (failure("validationException"), "ProviderError", "ValidationException"),
        (
            failure("validationException", "Sorry. Input is too long for requested model."),
            "ContextOverflowError",
            "ValidationException",
        ),
        (event("throttlingException", message="Sorry."), "RateLimitError", "ThrottlingException"),
        (
            frame(b"".join(header(*pair) for pair in UNMODELLED.items())),
            "ServerError",
            "InternalError",
        ),
    ],
)
async def test_an_exception_comes_after_the_frames_before_it(client, server, last, kind, code):
    server.script(RawReply(delta(0, text="Hel") + last))
    seen = []
    with pytest.raises(toolwire.ProviderError, match="Sorry") as caught:
        async with client.stream(model_for(server.url), "Hi") as stream:
            async for item in stream:
                seen.append(item)
    assert (type(caught.value).__name__, caught.value.code) == (kind, code)
    assert (seen, caught.value.partial.text) == ([TextDelta("Hel")], "Hel")


@pytest.mark.parametrize(
    "bad",
    [
        EVENTS[6][:-1] + bytes([EVENTS[6][-1] ^ 1]),
        delta(1, toolUse={"input": "{}"}),
        delta(0, text=7),
        event("contentBlockDelta"),
        delta(1, reasoningContent={"redactedContent": "*"}) * 2,
    ],
)
async def test_a_bad_frame_is_an_error(answer, bad):
    with pytest.raises(toolwire.DecodeError) as caught:
        await answer([delta(0, text="Hel"), bad, *ending()])
    assert caught.value.partial.text == "Hel"


async def test_json_that_is_no_reply_is_an_error(answer):
    with pytest.raises(toolwire.ProviderError, match="UnknownOperation"):
        await answer(b'{"Output":{"__type":"UnknownOperationException"},"Version":"1.0"}')


def read(data):
    model = model_for("http://127.0.0.1")
    reader = Reader(model.protocol, Assembler(model.target), Limits())
    reader.feed(data)
    reader.close()
    return reader.out.response()


def test_a_cut_at_any_byte_gives_the_whole_answer_or_an_error():
    data, whole = b"".join(EVENTS), []
    for size in range(len(data) + 1):
        with suppress(toolwire.IncompleteStreamError):
            assert read(data[:size]).message == read(data).message
            whole.append(size)
    assert whole == [len(data) - len(EVENTS[-1]), len(data)]


KEYS = st.sampled_from(
    [
        *("text", "toolUse", "toolResult", "reasoningContent", "reasoningText", "citation"),
        *("citationsContent", "citations", "image", "source", "bytes", "s3Location", "uri"),
        *("content", "input", "type", "signature", "redactedContent", "name"),
    ]
)
LEAVES = st.sampled_from([None, 0, "", "YQ==", "server_tool_use", "\ud800", [], {}])
VALUES = st.recursive(
    LEAVES, lambda inner: st.dictionaries(KEYS, inner, max_size=3) | st.lists(inner), max_leaves=6
)


@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=2), min_size=1, max_size=3))
def test_odd_blocks_give_a_reply_or_one_of_our_errors(blocks):
    def framed(name, key, block):
        return frame(header(":event-type", name), json.dumps({key: block}).encode())

    deltas = [framed("contentBlockDelta", "delta", block) for block in blocks[1:]]
    streamed = b"".join([framed("contentBlockStart", "start", blocks[0]), *deltas, *ending()])
    for data in (streamed, plain(*blocks)):
        with suppress(toolwire.DecodeError):
            assert read(data).raw_finish_reason == "end_turn"
