import gzip
import json

import pytest

from tests.protocols.responses import sample
from toolwire import (
    Client,
    DecodeError,
    IncompleteStreamError,
    LimitError,
    Limits,
    Request,
    ServerError,
)
from toolwire.testing import RawReply, Stall

GZIP = {"content-encoding": "gzip", "content-type": "text/event-stream"}
STREAM = b"".join(sample.EVENTS)


@pytest.fixture
def generate(server):
    async def generate(reply, request="Hi", **limits):
        server.script(reply)
        async with Client(max_retries=0, limits=Limits(**limits)) as client:
            return await client.generate(server.model(), request)

    return generate


async def test_twenty_megabytes_go_out_and_come_back_in_one_event(generate, server):
    text = "é" * 10_000_000
    reply = RawReply(sample.event("output_text.delta", delta=text) + sample.completed())
    assert (await generate(reply, Request("Hi", system=text))).text == text
    assert server.requests[0].json["instructions"] == text


@pytest.mark.parametrize("opening", [b"data: ", b": ", b'{"a": "'])
async def test_an_endless_event_or_body_is_refused_before_its_end(generate, opening):
    reply = RawReply([opening, *[b"x" * 1000] * 20], fault=Stall(after_events=-1))
    with pytest.raises(LimitError, match="max_event_bytes"):
        await generate(reply, max_event_bytes=10_000)


async def test_an_endless_error_body_is_read_only_in_part(generate):
    reply = RawReply([b"x" * 1000] * 20, 500, fault=Stall(after_events=-1))
    with pytest.raises(ServerError) as caught:
        await generate(reply, max_error_bytes=5000)
    assert caught.value.body == "x" * 5000


@pytest.mark.parametrize("depth", [300, 100_000])
async def test_deep_nesting_is_refused(generate, depth):
    with pytest.raises(LimitError, match="nested"):
        await generate(RawReply(b'data: {"a":' + b"[" * depth + b"]" * depth + b"}\n\n"))


async def test_nesting_is_measured_exactly_and_not_inside_strings(generate):
    def nested(depth):
        junk = json.loads("[" * (depth - 1) + '"[[[[[[[[[[[[[[[[[["' + "]" * (depth - 1))
        return RawReply(sample.event("novelty", junk=junk) + sample.completed())

    assert (await generate(nested(8), max_depth=8)).finish_reason == "stop"
    with pytest.raises(LimitError, match="max_depth"):
        await generate(nested(9), max_depth=8)


async def test_arguments_nested_too_deeply_are_kept_but_not_parsed(generate):
    raw = '{"a":' * 5000 + "1" + "}" * 5000
    [call] = (await generate(RawReply(sample.completed(sample.call(raw))))).tool_calls
    assert (call.arguments, call.raw_arguments) == (None, raw)


@pytest.mark.parametrize("members", [[STREAM], sample.EVENTS, [b": pad\n" * 99999 + STREAM]])
async def test_a_compressed_stream_is_read(generate, members):
    body = b"".join(map(gzip.compress, members))
    assert (await generate(RawReply([body[:5], body[5:]], headers=GZIP))).usage.output_tokens == 9


async def test_a_compression_bomb_is_refused(generate):
    bomb = gzip.compress((b": " + b"x" * 1000 + b"\n") * 5000)
    with pytest.raises(LimitError, match="max_decompressed_bytes"):
        await generate(RawReply(bomb, headers=GZIP), max_decompressed_bytes=1_000_000)


async def test_bad_compression_is_a_typed_error(generate):
    with pytest.raises(IncompleteStreamError):
        await generate(RawReply(gzip.compress(STREAM)[:200], headers=GZIP))
    with pytest.raises(DecodeError, match="corrupt"):
        await generate(RawReply(STREAM, headers=GZIP))
    with pytest.raises(DecodeError, match="'br'"):
        await generate(RawReply(STREAM, headers={"content-encoding": "br"}))
