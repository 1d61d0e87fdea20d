import attrs
import pytest

from toolwire import Client, ProviderError, Request, RequestError, TextDelta, TransportError
from toolwire.testing import EarlyEnd, ErrorReply, Reply, Reset, Stall, StreamError
from toolwire.wire.openai_responses import ResponsesOptions

TEXT = "one two three four five six seven eight"
BACKGROUND = Request("Count", options=ResponsesOptions(background=True))


async def test_start_then_retrieve(client, server):
    @attrs.frozen
    class Count:
        n: int

    server.script(Reply('{"n": 8}', polls=2))
    request = Request("Count", output=Count)
    started = await client.start(server.model(), request)
    assert (started.running, started.text) == (True, "")
    assert (await client.retrieve(server.model(), started.id)).running
    done = await client.retrieve(server.model(), started.id, request, poll=0.001)
    assert (done.running, done.finish_reason, done.output) == (False, "stop", Count(8))


async def test_cancel(client, server):
    server.script(TEXT)
    started = await client.start(server.model(), "Count")
    for _ in range(2):
        cancelled = await client.cancel(server.model(), started.id)
        assert (cancelled.running, cancelled.raw_finish_reason) == (False, "cancelled")


async def test_an_id_stays_one_path_segment(client, server):
    with pytest.raises(ProviderError):
        await client.retrieve(server.model(), "../files?a=b")
    assert server.requests[0].path == "/v1/responses/..%2Ffiles%3Fa%3Db"
    with pytest.raises(RequestError):
        await client.cancel(server.model(), "..")


@pytest.mark.parametrize("fault", [EarlyEnd, Reset, Stall])
async def test_a_dropped_stream_resumes_with_no_event_lost_or_repeated(server, fault):
    later = [fault(after_events=2), EarlyEnd(after_bytes=400), fault(after_events=1)]
    server.script(Reply(TEXT, fault=fault(after_events=6), later_faults=later))
    async with Client(idle_timeout=0.3) as client:
        events = [e async for e in client.stream(server.model(), BACKGROUND, raw=True)]
    assert "".join(e.text for e in events if isinstance(e, TextDelta)) == TEXT
    numbers = [e.payload.sequence_number for e in events if hasattr(e, "payload")]
    assert numbers == list(range(len(numbers)))
    assert [request.method for request in server.requests] == ["POST"] + ["GET"] * 4


async def test_resuming_gives_up_without_progress_and_never_posts_again(client, server):
    later = [ErrorReply(503), EarlyEnd(after_events=0), EarlyEnd(after_events=0)]
    server.script(Reply(TEXT, fault=EarlyEnd(after_events=1), later_faults=later))
    with pytest.raises(TransportError) as caught:
        await client.generate(server.model(), BACKGROUND)
    assert [request.method for request in server.requests] == ["POST", "GET", "GET", "GET"]
    assert caught.value.partial.id


async def test_a_response_that_failed_is_not_resumed(client, server):
    server.script(Reply(TEXT, fault=StreamError()))
    with pytest.raises(ProviderError):
        await client.generate(server.model(), BACKGROUND)
    assert len(server.requests) == 1
