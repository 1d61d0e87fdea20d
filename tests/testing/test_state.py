"""Responses beyond one HTTP request: stored, in the background, and over a WebSocket."""

import aiohttp
import openai
import pytest

from tests.testing.reading import parse, post, stream
from toolwire.testing import (
    Call,
    CloseConnection,
    EarlyEnd,
    ErrorReply,
    RawReply,
    Reply,
    Reset,
    StreamError,
)


async def continue_from(http, response, **body):
    status, body = await post(http, previous_response_id=response["id"], **body)
    return status, body["error"] and body["error"]["code"]


async def test_only_a_stored_response_can_be_continued(server, http):
    server.default = "Hi"
    _, stored = await post(http)
    _, unstored = await post(http, store=False)
    assert await continue_from(http, stored) == (200, None)
    assert await continue_from(http, unstored) == (400, "previous_response_not_found")
    server.forget()
    assert await continue_from(http, stored) == (400, "previous_response_not_found")


async def test_a_continuation_must_answer_the_previous_calls(server, http):
    server.script(Reply(calls=[Call("f", id="c")]), "Done")
    _, first = await post(http)
    result = {"type": "function_call_output", "call_id": "c", "output": "1"}
    assert await continue_from(http, first, input="Never mind") == (400, None)
    assert await continue_from(http, first, input=[result]) == (200, None)


async def test_a_background_response_is_polled_until_it_is_done(server, official):
    server.script(Reply("Done.", polls=2))
    started = await official.responses.create(model="m", input="Go", background=True)
    polls = [await official.responses.retrieve(started.id) for _ in range(4)]
    assert (started.status, started.output) == ("queued", [])
    assert [poll.status for poll in polls] == ["in_progress"] * 2 + ["completed"] * 2
    assert polls[-1].output_text == "Done."
    with pytest.raises(openai.BadRequestError, match="has finished"):
        await official.responses.cancel(started.id)
    with pytest.raises(openai.BadRequestError, match="background and stream"):
        await official.responses.retrieve(started.id, stream=True)


async def test_cancelling_is_idempotent(server, official):
    server.script("Never seen.")
    started = await official.responses.create(model="m", input="Go", background=True)
    for call in (official.responses.cancel, official.responses.cancel, official.responses.retrieve):
        assert (await call(started.id)).status == "cancelled"
    with pytest.raises(openai.NotFoundError):
        await official.responses.retrieve("resp_unknown")


async def test_a_dropped_background_stream_resumes_after_a_sequence_number(server, http):
    later = [EarlyEnd(after_events=2), ErrorReply(503)]
    server.script(Reply("a b c d", fault=EarlyEnd(after_events=6), later_faults=later))
    events = await stream(http, background=True)
    statuses = []
    while events[-1]["type"] != "response.completed":
        query = {"stream": "true", "starting_after": events[-1]["sequence_number"]}
        async with http.get(f"responses/{events[0]['response']['id']}", params=query) as response:
            statuses.append(response.status)
            events += parse(await response.read())
    assert statuses == [200, 503, 200]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert "".join(event.get("delta", "") for event in events) == "a b c d"


async def create(socket, **body):
    """The frames that answer one request, up to its last or the socket's end."""
    await socket.send_json({"type": "response.create", "model": "m", **body})
    events = []
    async for message in socket:
        if message.type is aiohttp.WSMsgType.TEXT:
            events.append(message.json())
            if events[-1]["type"] in ("response.completed", "error"):
                break
    return events


async def test_a_websocket_carries_the_same_events(server, http):
    server.default = Reply("a b", reasoning="c", calls=[Call("f")])
    async with http.ws_connect("responses", headers={"Authorization": "Bearer dummy"}) as socket:
        frames = await create(socket, input="Hi", stream_id="lane")
    assert [frame["type"] for frame in frames] == [event["type"] for event in await stream(http)]
    assert {frame["stream_id"] for frame in frames} == {"lane"}
    frame = server.requests[0]
    assert (frame.method, frame.json["input"]) == ("WEBSOCKET", "Hi")
    assert frame.headers["authorization"] == "Bearer dummy"


async def test_unstored_state_belongs_to_its_socket(server, http):
    server.script("One", "Two")
    async with http.ws_connect("responses") as mine, http.ws_connect("responses") as other:
        warm = (await create(mine, store=False, generate=False))[-1]["response"]
        first = (await create(mine, store=False, previous_response_id=warm["id"]))[-1]["response"]
        [error] = await create(other, previous_response_id=first["id"])
        second = (await create(mine, previous_response_id=first["id"]))[-1]["response"]
    assert (error["status"], error["error"]["code"]) == (400, "previous_response_not_found")
    assert second["output"][0]["content"][0]["text"] == "Two"


async def test_errors_are_frames_and_leave_the_socket_open(server, http):
    limit = ErrorReply(400, code="websocket_connection_limit_reached")
    raw = RawReply(': ping\n\nevent: x\ndata: {"type":\ndata: "response.completed"}\n\n')
    server.script(limit, Reply("a", fault=StreamError("Broke.")), raw)
    async with http.ws_connect("responses") as socket:
        assert (await create(socket))[0]["error"]["code"] == limit.code
        assert (await create(socket, type="other"))[0]["error"]["param"] == "type"
        assert (await create(socket))[-1]["error"]["message"] == "Broke."
        assert await create(socket) == [{"type": "response.completed"}]


@pytest.mark.parametrize(("fault", "clean"), [(EarlyEnd, True), (Reset, False)])
async def test_a_fault_closes_the_socket(server, http, fault, clean):
    server.script(Reply("a b c", fault=fault(after_events=3)))
    async with http.ws_connect("responses") as socket:
        assert len(await create(socket)) == 3
        assert socket.closed
        assert (socket.close_code == 1000) is clean


async def test_a_socket_can_close_between_responses(server, http):
    server.script(Reply("Hi", fault=CloseConnection()))
    async with http.ws_connect("responses") as socket:
        assert (await create(socket))[-1]["type"] == "response.completed"
        assert await create(socket) == []
    assert len(server.requests) == 1


async def test_an_upgrade_can_be_refused(server, http):
    server.refuse_upgrade(ErrorReply(401))
    with pytest.raises(aiohttp.WSServerHandshakeError, match="401"):
        await http.ws_connect("responses")
