"""Each fault, as a plain HTTP client sees it."""

import aiohttp
import pytest
from botocore.eventstream import EventStreamBuffer

from tests.testing.reading import PATHS, parse, post, stream
from toolwire.testing import (
    CloseConnection,
    Drip,
    EarlyEnd,
    ErrorReply,
    HtmlPage,
    MalformedEvent,
    RawReply,
    Reply,
    Reset,
    Stall,
    StreamError,
)

BODY = b"data: 1\n\ndata: 2\r\n\r\ndata: 3\n\ndata: 4\n\n"


async def fetch(http, path="responses"):
    async with http.post(path, json={"stream": True}) as response:
        return await response.read()


@pytest.mark.parametrize(
    ("place", "size"),
    [
        ({}, 20),
        ({"after_events": 0}, 0),
        ({"after_events": 1}, 9),
        ({"after_events": -1}, 29),
        ({"after_bytes": 12}, 12),
        ({"after_bytes": -1}, 37),
        ({"after_bytes": 999}, 38),
    ],
)
async def test_an_early_end_is_valid_http(server, http, place, size):
    server.script(RawReply(BODY, fault=EarlyEnd(**place)))
    assert await fetch(http) == BODY[:size]


async def test_a_plain_reply_ends_halfway(server, http):
    server.script(RawReply('{"a": 123}', fault=EarlyEnd()))
    assert await fetch(http) == b'{"a":'


async def test_a_body_shorter_than_its_stated_length_closes_the_connection(server, http):
    server.script(RawReply("{}", headers={"Content-Length": "9"}))
    with pytest.raises(aiohttp.ClientPayloadError):
        await fetch(http)


async def test_a_reset_comes_after_the_bytes_before_it(server, http):
    server.script(RawReply(BODY, fault=Reset(after_bytes=12)))
    async with http.post("responses") as response:
        assert await response.content.readexactly(12) == BODY[:12]
        with pytest.raises(aiohttp.ClientPayloadError, match="ConnectionResetError"):
            await response.content.read()


@pytest.mark.parametrize(
    ("fault", "error"),
    [(Reset, aiohttp.ClientOSError), (EarlyEnd, aiohttp.ServerDisconnectedError)],
)
async def test_a_connection_can_end_before_the_headers(server, http, fault, error):
    server.script(Reply("Hi", fault=fault(before_headers=True)))
    with pytest.raises(error):
        await fetch(http)


async def test_a_stall_lasts_until_the_client_hangs_up(server, http):
    server.script(RawReply(BODY, fault=Stall(after_events=1)))
    async with http.post("responses", timeout=aiohttp.ClientTimeout(sock_read=0.2)) as response:
        assert await response.content.readany() == BODY[:9]
        with pytest.raises(TimeoutError):
            await response.content.readany()
    await server.idle()


@pytest.mark.parametrize("place", [{"after_bytes": 12}, {"before_headers": True}])
async def test_a_timed_stall_goes_on(server, http, place):
    server.script(RawReply(BODY, 202, fault=Stall(seconds=0.01, **place)))
    async with http.post("responses") as response:
        assert (response.status, await response.read()) == (202, BODY)


@pytest.mark.parametrize("place", [{"after_events": 1}, {"after_bytes": 12}])
async def test_a_malformed_event_comes_between_two_others(server, http, place):
    server.script(RawReply(BODY, fault=MalformedEvent(**place)))
    first, malformed, rest = (await fetch(http)).split(b"\n\n", 2)
    assert first + b"\n\n" + rest == BODY
    with pytest.raises(ValueError, match="Unterminated"):
        parse(malformed)


@pytest.mark.parametrize("path", PATHS)
async def test_an_error_inside_a_reply(server, http, path):
    server.default = Reply("a b c", fault=StreamError("Broke.", after_events=3))
    events = await stream(http, path)
    assert (len(events), events[-1]["error"]["message"]) == (4, "Broke.")
    status, body = await post(http, path)
    assert (status, body["error"]["message"]) == (200, "Broke.")


async def test_converse_faults_are_aws_frames(server, http):
    path = "model/m/converse-stream"
    server.script(RawReply([], fault=MalformedEvent()))
    frame = await fetch(http, path)
    server.script(RawReply(frame * 3, fault=StreamError("Broke.", after_events=2)))
    frames = EventStreamBuffer()
    frames.add_data(await fetch(http, path))
    *events, error = frames
    assert [event.headers[":message-type"] for event in events] == ["event", "event"]
    assert error.headers[":exception-type"] == "internalServerException"
    assert error.payload == b'{"message":"Broke."}'


async def test_a_web_page_comes_with_status_200(server, http):
    server.script(ErrorReply(500, fault=HtmlPage()))
    async with http.post("responses") as response:
        assert (response.status, response.content_type) == (200, "text/html")


@pytest.mark.parametrize(("size", "sizes"), [(1, [1] * 38), (30, [30, 8]), (None, [9, 11, 9, 9])])
async def test_a_drip(server, http, size, sizes):
    server.script(RawReply(BODY, fault=Drip(size=size)))
    async with http.post("responses") as response:
        assert [len(chunk) async for chunk in response.content.iter_any()] == sizes


async def test_a_kept_alive_connection_fails_when_it_is_reused(server, http):
    server.script(Reply("One", fault=CloseConnection()), "Two")
    assert b"response.completed" in await fetch(http)
    with pytest.raises(aiohttp.ServerDisconnectedError):
        await fetch(http)
    assert b"Two" in await fetch(http)
    assert [request.connection for request in server.requests] == [1, 2]
