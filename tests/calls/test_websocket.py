import asyncio

import pytest

from toolwire import (
    AuthenticationError,
    Client,
    IncompleteStreamError,
    LimitError,
    Limits,
    ProviderError,
    Request,
    RequestTimeoutError,
    TextDelta,
    Tool,
)
from toolwire.testing import Call, EarlyEnd, ErrorReply, Reply, Reset, ScriptedServer, Stall

CALLING = Reply("Let me see.", reasoning="Hm.", calls=[Call("ping")])


def with_ping(during=lambda: None):
    @Tool.make
    async def ping() -> str:
        during()
        return "pong"

    return Request("Go", tools=[ping], store=False)


def shape(request):
    kinds = [item["type"] for item in request.json["input"]]
    return request.connection, "previous_response_id" in request.json, kinds


WHOLE = ["message", "reasoning", "message", "function_call", "function_call_output"]


async def test_the_events_are_those_of_http(client, server):
    server.default = Reply("Hello there", reasoning="Hm.", calls=[Call("ping", id="c")])
    seen = [
        [event async for event in client.stream(server.model(), "Hi", websocket=websocket)]
        for websocket in (False, True)
    ]
    assert seen[0][:-2] == seen[1][:-2]
    assert [type(event) for event in seen[0]] == [type(event) for event in seen[1]]
    assert "stream" not in server.requests[1].json
    assert server.requests[1].headers["authorization"] == "Bearer dummy-key"


async def test_a_run_uses_one_connection_and_sends_only_new_items(client, server):
    server.script(CALLING, CALLING, "Done")
    result = await client.run(server.model(), with_ping(), websocket=True).result()
    assert result.text == "Done"
    later = (1, True, ["function_call_output"])
    assert [shape(request) for request in server.requests] == [(1, False, WHOLE[:1]), later, later]
    await server.idle()


async def test_all_is_sent_again_when_the_server_has_forgotten(server):
    server.script(CALLING, "Done")
    async with Client(max_retries=0) as client:
        result = await client.run(server.model(), with_ping(server.forget), websocket=True).result()
    assert result.text == "Done"
    assert shape(server.requests[2]) == (1, False, WHOLE)


async def test_an_expired_connection_is_replaced(server):
    server.script(CALLING, ErrorReply(400, code="websocket_connection_limit_reached"), "Done")
    async with Client(max_retries=0) as client:
        await client.run(server.model(), with_ping(), websocket=True).result()
    assert shape(server.requests[2]) == (2, False, WHOLE)


async def test_a_connection_lost_while_tools_ran_is_replaced(client, server):
    @Tool.make
    async def ping() -> str:
        server.disconnect()
        await server.idle()
        await asyncio.sleep(0.05)
        return "pong"

    server.script(CALLING, "Done")
    await client.run(server.model(), Request("Go", tools=[ping]), websocket=True).result()
    assert shape(server.requests[1]) == (2, False, WHOLE)


@pytest.mark.parametrize("fault", [EarlyEnd(after_events=0), Reset(after_events=0), EarlyEnd()])
async def test_a_request_that_may_have_been_accepted_is_not_sent_again(client, server, fault):
    server.default = Reply("one two three", fault=fault)
    with pytest.raises(IncompleteStreamError):
        await client.stream(server.model(), "Hi", websocket=True).response()
    assert len(server.requests) == 1


async def test_a_refusal_that_will_pass_is_retried(client, server):
    server.refuse_upgrade(ErrorReply(503))
    server.script(ErrorReply(429), "Done")
    assert (await client.stream(server.model(), "Hi", websocket=True).response()).text == "Done"


async def test_a_refused_upgrade_keeps_its_message(client, server):
    server.refuse_upgrade(ErrorReply(401, "Who is dummy-key?"))
    with pytest.raises(AuthenticationError, match=r"Who is \[redacted\]"):
        await client.stream(server.model(), "Hi", websocket=True).response()


async def test_an_upgrade_follows_no_redirect(client, server):
    async with ScriptedServer("Hi") as other:
        server.refuse_upgrade(ErrorReply(307, headers={"location": f"{other.url}/responses"}))
        with pytest.raises(ProviderError):
            await client.stream(server.model(), "Hi", websocket=True).response()
        assert other.requests == []


@pytest.mark.parametrize(
    ("reply", "settings", "error"),
    [
        (Reply("one two", fault=Stall()), {"idle_timeout": 0.2}, RequestTimeoutError),
        (Reply("x" * 9000), {"limits": Limits(max_event_bytes=8000)}, LimitError),
    ],
)
async def test_timeouts_and_limits_hold(server, reply, settings, error):
    server.script(reply)
    async with Client(max_retries=0, **settings) as client:
        with pytest.raises(error):
            await client.stream(server.model(), "Hi", websocket=True).response()
        await server.idle()


async def test_leaving_early_closes_the_socket(client, server):
    server.script(Reply("one two", fault=Stall(after_events=-1)))
    async with client.stream(server.model(), "Hi", websocket=True) as stream:
        assert await anext(stream) == TextDelta("one")
    await server.idle()


async def test_only_so_many_sockets_stay_open_while_tools_run(client, server, monkeypatch):
    monkeypatch.setattr("toolwire.calls.websocket.max_connections", lambda: 4)
    all_running = asyncio.Barrier(6)

    @Tool.make
    async def ping() -> str:
        await all_running.wait()
        return "pong"

    server.default = lambda request: "Done." if b"pong" in request.body else CALLING
    request = Request("Go", tools=[ping], store=False)
    runs = [client.run(server.model(), request, websocket=True).result() for _ in range(6)]
    assert [result.text for result in await asyncio.gather(*runs)] == ["Done."] * 6
    assert sum("previous_response_id" in request.json for request in server.requests) == 2
