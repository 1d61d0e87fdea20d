"""The tools that Responses echoes in its events are skipped, and nothing else is."""

import json

import pytest

from toolwire import DecodeError, HostedItem, RawEvent, Request, Tool
from toolwire.testing import RawReply

TOOLS = [{"type": "function", "name": f"tool_{n}", "description": 'é "]' * 50} for n in range(40)]
LISTING = {"type": "mcp_list_tools", "id": "l", "tools": TOOLS}
CALL = {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"}


def stream(*output, tools=TOOLS, **form):
    opening = {"id": "r", "model": "m", "tools": tools}
    ending = {"output": output, "tools": tools, "usage": {"input_tokens": 7}}
    events = [("response.created", opening), ("response.completed", ending)]
    texts = [json.dumps({"type": kind, "response": one}, **form) for kind, one in events]
    return "".join(f"data: {text}\n\n" for text in texts)


@pytest.mark.parametrize("form", [{}, {"separators": (",", ":"), "ensure_ascii": False}])
@pytest.mark.parametrize("tools", [TOOLS, TOOLS[:-1], [], None])
async def test_an_item_s_own_list_of_tools_is_kept(client, server, form, tools):
    server.script(RawReply(stream(LISTING, tools=tools, **form)))
    response = await client.generate(server.model(), "Hi")
    [item] = response.message.parts
    assert isinstance(item, HostedItem)
    assert item.replay.data == LISTING
    assert (response.id, response.model, response.usage.input_tokens) == ("r", "m", 7)


async def test_the_echo_may_change_between_steps(client, server):
    echoes = [TOOLS, TOOLS, [*TOOLS, *TOOLS], TOOLS[:30]]
    server.script(*[RawReply(stream(CALL, tools=tools)) for tools in echoes], "Done.")
    look = Tool.from_schema("look", {"type": "object", "properties": {}}, execute=lambda _: "Seen.")
    result = await client.run(server.model(), Request("Hi", tools=[look])).result()
    assert [step.response.usage.input_tokens for step in result.steps[:4]] == [7] * 4


async def test_a_damaged_echo_is_an_error(client, server):
    server.script(RawReply(stream().replace('"tool_9"', "tool_9")))
    with pytest.raises(DecodeError):
        await client.generate(server.model(), "Hi")


async def test_raw_events_have_the_echo(client, server):
    server.script(RawReply(stream()))
    async with client.stream(server.model(), "Hi", raw=True) as events:
        raw = [event.payload async for event in events if isinstance(event, RawEvent)]
    assert [event.response.extra["tools"] for event in raw] == [TOOLS, TOOLS]
