"""`policy.repair_calls`: what small models get nearly right."""

import json
from dataclasses import dataclass
from decimal import Decimal

import pytest
from attrs import evolve

from toolwire import Client, Request, Tool, ToolCallDone, ToolCallStarted, policy
from toolwire.testing import Call, Reply


@dataclass
class Item:
    count: int
    gift: bool = False


@Tool.make
def order(zip: str, items: list[Item], price: Decimal | None = None, days: int | None = 1) -> str:
    return f"{zip!r} {items[0].count!r} {items[0].gift!r} {price} {days}"


RIGHT = {"zip": "10115", "items": [{"count": 2}]}
JSON = json.dumps({"name": "order", "arguments": RIGHT})
RAN = "'10115' 2 False None 1"


async def run(server, reply, protocol="chat", **settings):
    """The result, and the arguments that `approve` saw."""
    server.script(reply, "Done.")
    asked = []
    async with Client(policy=policy.compose(policy.no_store, policy.repair_calls)) as client:
        request = Request("Order.", tools=[order], **settings)
        approve = lambda call: asked.append(call.arguments) or True  # noqa: E731
        return await client.run(server.model(protocol), request, approve=approve).result(), asked


@pytest.mark.parametrize(
    ("arguments", "ran", "note"),
    [
        (json.dumps(json.dumps(RIGHT)), RAN, "encoded twice"),
        ({"arguments": json.dumps(RIGHT)}, RAN, "out of 'arguments'"),
        ({"zip": 10115, "items": '[{"count": "2"}]'}, RAN, "/zip, /items, /items/0/count"),
        (
            {"zip": "007", "items": [{"count": 2, "gift": "True"}], "days": "null"},
            "'007' 2 True None None",
            "/items/0/gift, /days",
        ),
        (
            '{"zip": "1", "items": [{"count": "2"}], "price": 0.10000000000000000001}',
            "'1' 2 False 0.10000000000000000001 1",
            "/items/0/count",
        ),
    ],
)
async def test_arguments_are_repaired_before_approval(server, arguments, ran, note):
    result, [asked] = await run(server, Reply(calls=[Call("order", arguments)]))
    assert result.steps[0].results[0].text == ran
    assert asked["items"][0]["count"] == 2
    assert note in " ".join(result.warnings)
    [sent] = server.requests[1].json["messages"][1]["tool_calls"]
    assert json.loads(sent["function"]["arguments"])["items"][0]["count"] == 2


@pytest.mark.parametrize("count", ["two", "2.5", "02", "", True])
async def test_no_value_is_guessed(server, count):
    arguments = {"zip": 10115, "items": [{"count": count}]}
    result, asked = await run(server, Reply(calls=[Call("order", arguments)]))
    assert (asked, result.steps[0].response.warnings) == ([], ())
    assert result.steps[0].response.tool_calls[0].arguments == arguments


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        (JSON, ""),
        (f"```json\n{JSON}\n```", ""),
        (f"I will order.\n<tool_call>\n{JSON}\n</tool_call>", "I will order."),
        (f"<think>Hm.</think>\n<tool_call>{JSON}", "<think>Hm.</think>"),
        (f"[TOOL_CALLS][{JSON}]", ""),
        (f"[TOOL_CALLS]order[ARGS]{json.dumps(RIGHT)}", ""),
        (f"<|python_tag|>{JSON.replace('arguments', 'parameters')}", ""),
        (f"<function=order>{json.dumps(RIGHT)}</function>", ""),
        (json.dumps({"function": {"name": "order", "arguments": json.dumps(RIGHT)}}), ""),
        (
            "<tool_call>\n<function=order>\n<parameter=zip>\n10115\n</parameter>\n"
            '<parameter=items>\n[{"count": 2}]\n</parameter>\n</function>\n</tool_call>',
            "",
        ),
    ],
)
async def test_a_call_written_as_text_is_read(server, text, prose):
    result, asked = await run(server, text)
    first = result.steps[0]
    assert (first.results[0].text, first.response.text, len(asked)) == (RAN, prose, 1)
    assert "written as text" in first.response.warnings[0]
    assert result.text == "Done."


@pytest.mark.parametrize("protocol", ["responses", "messages", "gemini", "converse"])
async def test_such_calls_can_be_sent_back_on_every_protocol(server, protocol):
    result, asked = await run(server, f"<tool_call>{JSON}</tool_call>\n" * 2, protocol)
    assert (result.text, len(asked)) == ("Done.", 2)


@pytest.mark.parametrize(
    ("reply", "settings"),
    [
        (f"You could send {JSON}", {}),
        (f"The page says <tool_call>{JSON}</tool_call>", {}),
        (f"<tool_call>{JSON}</tool_call> is how it looks.", {}),
        (f"Like this:\n```\n<tool_call>{JSON}</tool_call>\n```", {}),
        (f"<think>\n<tool_call>{JSON}</tool_call>", {}),
        (JSON.replace("order", "wipe"), {}),
        (json.dumps({"name": "order", "description": "Orders.", "parameters": {}}), {}),
        (Reply(JSON, finish="length"), {"max_tokens": 9}),
        (JSON, {"tool_choice": "none"}),
        (JSON, {"output": {"type": "object"}}),
    ],
)
async def test_text_that_is_no_call_stays_text(server, reply, settings):
    result, asked = await run(server, reply, **settings)
    assert (asked, len(result.steps), result.steps[0].response.tool_calls) == ([], 1, [])


async def test_a_stream_announces_the_call_and_nothing_is_repaired_unasked(server, client):
    server.script(JSON, JSON)
    model, request = server.model("chat"), Request("Order.", tools=[order])
    assert (await client.generate(model, request)).text == JSON
    async with Client(policy=policy.repair_calls) as lenient, lenient.stream(model, request) as it:
        kinds = [type(e) async for e in it if isinstance(e, ToolCallStarted | ToolCallDone)]
    assert kinds == [ToolCallStarted, ToolCallDone]


async def test_it_works_inside_a_policy_of_the_application_s_own(server):
    def for_small_models(request, model):
        return policy.repair_calls(request, model) if model.id == "small" else request

    server.script(JSON, JSON)
    request = Request("Order.", tools=[order])
    small, large = (evolve(server.model("chat"), id=id) for id in ("small", "large"))
    async with Client(policy=for_small_models) as client:
        assert (await client.generate(small, request)).tool_calls
        assert not (await client.generate(large, request)).tool_calls
    assert "repairs nothing" in policy.repair_calls(request, small).warnings[0]
