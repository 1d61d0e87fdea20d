"""What JSON cannot carry is refused, and never sent as something else."""

import math
import re
from collections import OrderedDict
from enum import Enum

import pytest

from toolwire import (
    Client,
    HostedTool,
    Request,
    RequestError,
    Text,
    Tool,
    ToolCall,
    ToolDefinition,
)
from toolwire.providers import OpenAI
from toolwire.wire.openai_chat import ChatOptions


def bounded(number):
    return {"type": "object", "properties": {"n": {"type": "number", "maximum": number}}}


PLACES = {
    "['bias'][1]": lambda n: {"extra_body": {"bias": (0.5, n)}},
    "['frequency_penalty']": lambda n: {"options": ChatOptions(frequency_penalty=n)},
    "['tools'][0]['function']": lambda n: {"tools": [Tool.from_schema("t", bounded(n))]},
    "['parameters']['maximum']": lambda n: {
        "tools": [ToolDefinition("t", None, {"of": OrderedDict(a=1), "maximum": n})]
    },
    "['of']['a']": lambda n: {"tools": [ToolDefinition("t", None, {"of": OrderedDict(a=n)})]},
    "['tools'][0]['depth']": lambda n: {"tools": [HostedTool({"type": "search", "depth": n})]},
    "['n']['maximum']": lambda n: {"output": bounded(n)},
}


@pytest.mark.parametrize("number", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("place", PLACES)
async def test_a_number_that_is_not_finite_is_refused_by_its_place(server, place, number):
    async with Client() as client:
        with pytest.raises(RequestError, match=f"{re.escape(place)}.* is {number}"):
            await client.generate(server.model("chat"), Request("Hi", **PLACES[place](number)))
    assert not server.requests


def test_a_real_null_goes_out_beside_numbers_and_other_objects():
    extra = {"a": [None, 1e308, Enum("Size", {"BIG": "big"}).BIG]}
    prepared = Client().prepare(OpenAI().chat("gpt-5.5"), Request("Hi", extra_body=extra))
    assert prepared.body["a"] == [None, 1e308, "big"]


def test_a_call_made_by_hand_is_checked_too():
    with pytest.raises(RequestError, match=r"\['x'\] is nan"):
        ToolCall("1", "plot", {"x": math.nan})


def test_a_default_that_is_not_finite_does_not_stop_a_typed_tool():
    def search(limit: float = math.inf) -> None: ...

    for strict in (None, True):
        request = Request("Hi", tools=[Tool.make(search, strict=strict)])
        [tool] = Client().prepare(OpenAI().responses("gpt-5.5"), request).body["tools"]
        assert list(tool["parameters"]["properties"]) == ["limit"]


@pytest.mark.parametrize("value", [5, None, b"bytes", ["a"]])
def test_text_is_a_string(value):
    with pytest.raises(RequestError, match="None" if value is None else type(value).__name__):
        Text(value)
