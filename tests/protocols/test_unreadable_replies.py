"""Replies that are too long, or that cannot be decoded."""

import pytest

from tests.support.samples import SAMPLES
from toolwire import Client, DecodeError, LimitError, Limits
from toolwire.testing import RawReply, Reply, Stall


@pytest.mark.parametrize("name", SAMPLES)
async def test_a_reply_may_be_as_long_as_the_limit_and_no_longer(server, name):
    sample = SAMPLES[name]
    model, size = sample.model_for(server.url), sum(map(len, sample.EVENTS))
    server.script(RawReply(sample.EVENTS), RawReply(sample.EVENTS))
    async with Client(limits=Limits(max_reply_bytes=size)) as client:
        assert (await client.generate(model, "Hi")).text
    async with Client(limits=Limits(max_reply_bytes=size // 2)) as client:
        with pytest.raises(LimitError, match="max_reply_bytes"):
            await client.generate(model, "Hi")
    assert len(server.requests) == 2


@pytest.mark.parametrize("chunk", [b'{"a":"bcd', b": comment\n", b"\n" * 10])
async def test_an_endless_reply_is_refused_before_its_end(server, chunk):
    server.script(RawReply([chunk] * 20, fault=Stall(after_events=-1)))
    async with Client(limits=Limits(max_reply_bytes=100)) as client:
        with pytest.raises(LimitError, match="max_reply_bytes"):
            await client.generate(server.model(), "Hi")


async def test_websocket_frames_count_towards_the_limit(server):
    server.script(Reply("word " * 2000))
    async with Client(limits=Limits(max_reply_bytes=5000)) as client:
        with pytest.raises(LimitError, match="max_reply_bytes"):
            await client.run(server.model(), "Hi", websocket=True).result()


@pytest.mark.parametrize(
    ("name", "reply", "body"),
    [
        ("chat", b'{"choices": 1}', {"choices": 1}),
        ("chat", b'{"choices": [', '{"choices": ['),
        ("chat", b'data: {"choices": 1}\n\n', {"choices": 1}),
        ("chat", b"data: upstream died\n\n", "upstream died"),
        ("converse", b"upstream connect error", "upstream connect error"),
    ],
)
async def test_a_decode_error_has_what_could_not_be_read(server, client, name, reply, body):
    server.script(RawReply(reply))
    with pytest.raises(DecodeError) as caught:
        await client.generate(SAMPLES[name].model_for(server.url), "Hi")
    assert caught.value.body == body
