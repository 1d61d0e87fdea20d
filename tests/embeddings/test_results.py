"""Order, concurrency, failures, and the value that comes back."""

import asyncio
import json
import pickle

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.embeddings.hosts import answer, model_at, numbered
from toolwire import AuthenticationError, Client, ContextOverflowError, DecodeError
from toolwire.otel import Tracer
from toolwire.testing import ErrorReply, RawReply, Reset


@pytest.fixture
def model(server):
    return model_at(server, "openai:m")


def reply(*vectors, indexes=None):
    pairs = zip(indexes or range(len(vectors)), vectors, strict=True)
    return RawReply(json.dumps({"data": [{"index": i, "embedding": v} for i, v in pairs]}))


async def test_requests_are_bounded_and_replies_may_come_in_any_order(server, client, model):
    waiting = []

    async def last_first(request):
        waiting.append(turn := asyncio.Event())
        if len(waiting) == 3:
            await asyncio.sleep(0.02)  # A fourth request, if there were one, would arrive now.
        else:
            await turn.wait()
        assert waiting.pop() is turn
        if waiting:
            waiting[-1].set()
        return answer(request)

    server.default = last_first
    result = await client.embed(model, iter(numbered(12)), batch_size=2, concurrency=3)
    assert [vector[0] for vector in result.vectors] == list(range(12))


async def test_only_the_batch_that_failed_is_sent_again(server, client, model):
    server.script(answer, ErrorReply(429), RawReply([b'{"data": [', b"]}"], fault=Reset()))
    result = await client.embed(model, numbered(3), batch_size=1, concurrency=1)
    assert [request.json["input"][0][-1] for request in server.requests] == list("01112")
    assert (len(result.vectors), result.usage.input_tokens) == (3, 3)


async def test_a_failure_names_its_texts_and_stops_the_rest(server, client, model):
    async def refuse_the_second(request):
        if "text 2" not in request.json["input"]:
            await asyncio.Event().wait()
        return ErrorReply(401)

    server.default = refuse_the_second
    with pytest.raises(AuthenticationError) as caught:
        await client.embed(model, numbered(100), batch_size=2, concurrency=2)
    assert caught.value.__notes__ == ["While embedding texts[2:4]."]
    assert len(server.requests) <= 2
    assert not [task for task in asyncio.all_tasks() if "embed.<locals>" in repr(task)]


async def test_vectors_that_were_paid_for_are_kept(server, client, model):
    refused = asyncio.Event()

    async def refuse_one(request):
        if "text 2" in request.json["input"]:
            await server.received(3)
            refused.set()
            return ErrorReply(400, "The maximum context length is 8 tokens.")
        if "text 4" in request.json["input"]:  # Still in flight at the refusal.
            await refused.wait()
            await asyncio.sleep(0.05)
        return answer(request)

    server.default = refuse_one
    with pytest.raises(ContextOverflowError) as caught:
        await client.embed(model, numbered(6), batch_size=2, concurrency=2)
    partial = pickle.loads(pickle.dumps(caught.value.partial))
    assert dict(partial.vectors) == {number: [number, 0.5] for number in (0, 1, 4, 5)}
    assert (partial.missing, partial.usage.input_tokens, 2 in partial.vectors) == ([2, 3], 4, False)


async def test_a_text_that_was_cut_short_costs_only_its_own_vector(server, client):
    found = [{"values": [1.0], "statistics": {"truncated": cut}} for cut in (False, True)]
    server.script(RawReply(json.dumps({"predictions": [{"embeddings": each} for each in found]})))
    with pytest.raises(ContextOverflowError, match=r"texts\[1\]") as caught:
        await client.embed(model_at(server, "vertex:m"), numbered(2))
    assert (dict(caught.value.partial.vectors), caught.value.partial.missing) == ({0: [1.0]}, [1])


async def test_cancelling_leaves_no_work_behind(server, client, model):
    arrived = asyncio.Event()

    async def stall(request):
        arrived.set()
        await asyncio.Event().wait()

    server.default = stall
    call = asyncio.create_task(client.embed(model, numbered(100), batch_size=1))
    await arrived.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert not [task for task in asyncio.all_tasks() if "embed.<locals>" in repr(task)]


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (reply([1]), "1 vectors for 2 texts"),
        (reply([1], [2], [3]), "3 vectors for 2 texts"),
        (reply([1], [2], indexes=[0, 0]), "repeat or skip"),
        (reply([1], [2], indexes=[1, 2]), "repeat or skip"),
        (reply([1], [2, 3]), "has 2 numbers, not 1"),
        (reply([], []), "empty vector"),
        (reply([1], [None]), "embedding"),
        (reply([1], [10**400]), "too large"),
        (reply([1], [1e39]), "too large"),
        (reply([1], "AADAfw=="), "NaN"),
        (reply([1], "AACA/w=="), "infinity"),
        (reply([1], "AAA="), "base64"),
        (reply([1], "é"), "base64"),
        (RawReply("{}"), "data"),
    ],
)
async def test_a_reply_that_does_not_fit_is_an_error(server, client, model, bad, says):
    server.script(bad)
    with pytest.raises(DecodeError, match=says) as caught:
        await client.embed(model, numbered(2))
    assert caught.value.body == json.loads(bad.body)


async def test_all_vectors_have_the_length_asked_for_or_that_of_the_first(server, client, model):
    with pytest.raises(DecodeError, match="not 8 as asked"):
        await client.embed(model, ["1"], dimensions=8)
    server.script(reply([1, 2, 3]))
    with pytest.raises(DecodeError, match="has 2 numbers, not 3"):
        await client.embed(model, numbered(2), batch_size=1, concurrency=1)


async def test_items_without_an_index_keep_their_order(server, client, model):
    server.script(reply([1], [2], indexes=[None, 1]))
    assert (await client.embed(model, numbered(2))).vectors == [[1], [2]]


async def test_a_text_that_was_cut_short_is_an_error(server, client):
    cut = {"embeddings": {"values": [1, 2], "statistics": {"truncated": True}}}
    server.script(answer, RawReply(json.dumps({"predictions": [cut]})))
    model = model_at(server, "vertex:m")
    with pytest.raises(ContextOverflowError, match=r"texts\[1\] is too long"):
        await client.embed(model, numbered(3), batch_size=1, concurrency=1)


async def test_no_texts_need_no_request_and_a_string_is_one_text(server, client, model):
    none = (await client.embed(model, [], dimensions=2)).vectors
    assert (none, none.buffer.tolist(), server.requests) == ([], [], [])
    assert (await client.embed(model, "text 7")).vectors == [[7, 0.5]]


async def test_vectors_read_as_lists_and_are_stored_as_float32(client, model):
    result = await client.embed(model, numbered(3))
    vectors, expected = result.vectors, [[0, 0.5], [1, 0.5], [2, 0.5]]
    assert (vectors[-1], vectors[:2], list(vectors)) == (expected[-1], expected[:2], expected)
    with pytest.raises(IndexError):
        vectors[3]
    view = vectors.buffer
    assert (view.shape, view.nbytes, view.tolist(), view.readonly) == ((3, 2), 24, expected, True)
    assert pickle.loads(pickle.dumps(result)) == result
    assert (vectors != expected[:2], repr(vectors)) == (True, "<3 vectors of 2 dimensions>")


async def test_one_span_covers_all_the_requests(model):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    async with Client(tracer=Tracer(provider)) as client:
        await client.embed(model, numbered(5), batch_size=2)
    [span] = exporter.get_finished_spans()
    assert (span.name, span.attributes["gen_ai.usage.input_tokens"]) == ("embeddings m", 5)
