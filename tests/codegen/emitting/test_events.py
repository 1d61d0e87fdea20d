"""The event iterators of a generated client."""

import json

import pytest

from toolwire import errors
from toolwire.runtime import Unknown

DELTA = 'data: {"type": "answer.text.delta", "text": "Hi"}\n\n'
TEXT_DONE = 'data: {"type": "answer.text.done"}\n\n'
COMPLETED = 'data: {"type": "answer.completed"}\n\n'


async def collect(stream):
    async with stream as events:
        return [event async for event in events]


async def test_the_stream_method_asks_for_a_stream_and_types_it(shop, client, server):
    server.stream(f': ping\n\n{DELTA}data:\n\ndata: {{"type": "new"}}\n\n{COMPLETED.strip()}')
    body = {"question": "?"}
    assert await collect(client.ask_stream(body=body)) == [
        shop.models.AnswerEventAnswerTextDelta(text="Hi"),
        Unknown({"type": "new"}),
        shop.models.AnswerEventAnswerCompleted(),
    ]
    assert json.loads(server.last.body) == {"question": "?", "stream": True}
    assert server.last.headers["accept"] == "text/event-stream"
    assert body == {"question": "?"}


async def test_a_switch_that_contradicts_the_method_is_refused(client):
    with pytest.raises(errors.RequestError, match="with `_stream`"):
        await client.ask(body={"stream": True})
    with pytest.raises(errors.RequestError, match="without `_stream`"):
        await client.ask_stream(body={"stream": False})


@pytest.mark.parametrize("text", ["", DELTA, DELTA + TEXT_DONE, DELTA + COMPLETED[:20]])
async def test_a_stream_that_is_cut_short_is_an_error(client, server, text):
    server.stream(text)
    with pytest.raises(errors.IncompleteStreamError):
        await collect(client.ask_stream(body={}))


async def test_the_document_can_name_the_end(client, server):
    server.stream('event: line\ndata: {"a": 1}\n\ndata: words\n\ndata: [DONE]\n\n')
    stream = client.recite_stream()
    assert [(stream.event_name, e) async for e in stream] == [("line", {"a": 1}), ("", "words")]
    assert server.last.target == "/poems?stream=true"
    server.stream("data: words\n\n")
    with pytest.raises(errors.IncompleteStreamError, match=r"\[DONE\]"):
        await collect(client.recite_stream())


@pytest.mark.parametrize(
    "text", ['data: {"error": {"message": "Overloaded"}}\n\n', "event: error\ndata: Overloaded\n\n"]
)
async def test_an_error_that_the_document_has_no_event_for_is_raised(client, server, text):
    server.stream(DELTA + text)
    with pytest.raises(errors.ProviderError, match="Overloaded"):
        await collect(client.ask_stream(body={}))


async def test_a_refusal_is_raised_on_entering(client, server):
    server.reply({"message": "Slow down"}, 429)
    with pytest.raises(errors.RateLimitError):
        await client.ask_stream(body={})


async def test_a_reply_that_is_no_stream_is_an_error(client, server):
    server.reply({"text": "Hi"})
    with pytest.raises(errors.DecodeError, match="not a stream"):
        await collect(client.ask_stream(body={}))


async def test_a_malformed_event_is_an_error(client, server):
    server.stream("data: {oops}\n\n" + COMPLETED)
    with pytest.raises(errors.DecodeError, match="Not valid JSON"):
        await collect(client.ask_stream(body={}))


async def test_leaving_early_closes_the_stream(client, server):
    server.stream(DELTA * 3 + COMPLETED)
    async with client.ask_stream(body={}) as events:
        assert (await anext(events)).text == "Hi"
    with pytest.raises(errors.RequestError, match="closed"):
        await anext(events)


async def test_a_feed_of_named_events_needs_no_last_one(shop, client, server):
    server.stream('event: restock\ndata: {"name": "Lamp"}\n\nevent: notice\ndata: Closing\n\n')
    restock, notice = await collect(client.watch())
    assert isinstance(restock.data, shop.models.Item)
    assert (restock.data.name, notice.event, notice.data) == ("Lamp", "notice", "Closing")


async def test_json_lines(client, server):
    server.reply('{"name": "a"}\r\n\n{"name": "b"}', content_type="application/x-ndjson")
    assert [item.name for item in await collect(client.export())] == ["a", "b"]
    server.reply('{"name": "a"}\n{"na', content_type="application/x-ndjson")
    with pytest.raises(errors.IncompleteStreamError):
        await collect(client.export())
