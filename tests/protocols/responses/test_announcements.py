"""Events that echo many tools before the reply begins are read only if they are needed."""

import json

import pytest

from toolwire import IncompleteStreamError, RawEvent
from toolwire.testing import RawReply

TOOLS = [{"type": "function", "name": f"tool_{n}", "description": "x" * 200} for n in range(40)]
CALL = {"type": "function_call", "name": "tool_0", "arguments": "{}"}


def stream(id, *endings):
    created = {"type": "response.created", "response": {"id": id, "model": "m1", "tools": TOOLS}}
    events = [created, *({"type": "response.completed", "response": one} for one in endings)]
    return RawReply("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))


@pytest.mark.parametrize(
    ("ending", "expected"),
    [({}, ("r1", "m1")), ({"id": "r2"}, ("r2", "m1")), ({"id": "r2", "model": "m2"}, ("r2", "m2"))],
)
async def test_the_announcement_fills_in_what_the_ending_lacks(client, server, ending, expected):
    server.script(stream("r1", ending))
    response = await client.generate(server.model(), "Hi")
    assert (response.id, response.model) == expected


async def test_a_reply_that_breaks_off_has_its_id(client, server):
    server.default = stream("r1")
    with pytest.raises(IncompleteStreamError) as caught:
        await client.generate(server.model(), "Hi")
    assert caught.value.partial.id == "r1"


async def test_calls_with_no_id_get_different_ones_in_different_replies(client, server):
    server.script(stream("r1", {"output": [CALL]}), stream("r2", {"output": [CALL]}))
    first, second = [(await client.generate(server.model(), "Hi")).tool_calls[0] for _ in "12"]
    assert first.id != second.id


async def test_raw_events_include_the_announcement(client, server):
    server.script(stream("r1", {}))
    async with client.stream(server.model(), "Hi", raw=True) as events:
        [created, _] = [event.payload async for event in events if isinstance(event, RawEvent)]
    assert created.response.extra["tools"] == TOOLS
