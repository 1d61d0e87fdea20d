import copy
import json
from dataclasses import dataclass
from datetime import date
from typing import Literal, NotRequired, TypedDict

import attrs
import pydantic
import pytest

from toolwire import strict
from toolwire.core.definitions import Output
from toolwire.core.events import PartialArguments, PartialOutput
from toolwire.core.request import Request
from toolwire.errors import (
    OutputMismatchError,
    OutputRefusedError,
    OutputTruncatedError,
    RequestError,
)
from toolwire.testing import Call, Reply
from toolwire.tools import Tool
from toolwire.tools.output import offer_output


@attrs.frozen
class Person:
    name: str
    born: date | None = None
    age: int = 30


@dataclass
class Tree:
    children: "list[Tree]"


class Note(TypedDict):
    text: str
    stars: NotRequired[int]


class Model(pydantic.BaseModel):
    name: str


class Chain(pydantic.BaseModel):
    next: "Chain | None"


RAW = {"type": "object", "properties": {"a": {"type": "integer"}}}


@pytest.mark.parametrize("flag", [True, None])
@pytest.mark.parametrize(
    ("shape", "written", "expected"),
    [
        (Person, {"name": "A", "born": "2000-01-02", "age": None}, Person("A", date(2000, 1, 2))),
        (Tree, {"children": [{"children": []}]}, Tree([Tree([])])),
        (Note, {"text": "t", "stars": None}, {"text": "t"}),
        (Model, {"name": "A"}, Model(name="A")),
        (Chain, {"next": {"next": None}}, Chain(next=Chain(next=None))),
        (list[Person], {"value": [{"name": "A", "born": None, "age": 3}]}, [Person("A", age=3)]),
        (Literal["yes", "no"], {"value": "no"}, "no"),
        (int | None, {"value": None}, None),
    ],
)
async def test_a_type_gives_a_typed_object(server, client, flag, shape, written, expected):
    server.script(json.dumps(written))
    response = await client.generate(
        server.model(), Request("?", output=Output(shape, strict=flag))
    )
    assert response.output == expected
    sent = server.requests[0].json["text"]["format"]
    assert (sent.get("strict"), sent["schema"]["type"]) == (flag, "object")


async def test_a_raw_schema_is_sent_as_it_is_unless_it_may_be_converted(server, client):
    server.script('{"a": 1}', '{"a": null}', '{"a": "1"}')
    assert (await client.generate(server.model(), Request("?", output=RAW))).output == {"a": 1}
    assert server.requests[0].json["text"]["format"]["schema"] == RAW
    converted = Output(RAW, strict=True, convert=True)
    assert (await client.generate(server.model(), Request("?", output=converted))).output == {}
    with pytest.raises(OutputMismatchError, match="/a"):
        await client.generate(server.model(), Request("?", output=RAW))


def test_a_target_that_always_constrains_gets_its_dialect():
    offer = offer_output(dict[str, Person], "anthropic", always_strict=True)
    assert (offer.strict, strict.check(offer.schema, "anthropic")) == (None, [])
    assert offer.schema is offer_output(dict[str, Person], "anthropic", always_strict=True).schema
    assert offer_output(RAW, "anthropic", always_strict=True).schema == RAW


@pytest.mark.parametrize("output", [bytes, Person("A"), "json"])
def test_what_cannot_be_an_output_is_a_local_error(output):
    with pytest.raises(RequestError, match=r"[Oo]utput"):
        offer_output(output, "openai", always_strict=False)
    with pytest.raises(RequestError, match="Output's strict"):
        Output(Person, strict="yes")


@pytest.mark.parametrize(
    ("reply", "error", "mention"),
    [
        (Reply(refusal="Not that."), OutputRefusedError, "Not that"),
        (Reply("", finish="content_filter"), OutputRefusedError, "filter"),
        (Reply('{"name": "A"}', finish="length"), OutputTruncatedError, "max_tokens"),
        (Reply("Sure!"), OutputMismatchError, "JSON"),
        (Reply('{"name": 1}'), OutputMismatchError, "/name: expected a string"),
    ],
)
async def test_failures_hold_the_response(server, client, reply, error, mention):
    server.script(reply)
    with pytest.raises(error, match=mention) as caught:
        await client.generate(server.model(), Request("?", output=Person))
    assert caught.value.response.text == "".join(reply.text)


async def test_a_fenced_answer_is_read(server, client):
    server.script('```json\n{"name": "A"}\n```')
    assert (await client.generate(server.model(), Request("?", output=Person))).output == Person(
        "A"
    )


async def test_a_run_streams_partial_values_and_ends_with_the_object(server, client):
    @Tool.make
    def find(name: str):
        return "found"

    server.script(
        Reply(calls=[Call("find", {"name": "Ada Lovelace"})]),
        Reply(['{"value": [{"na', 'me": "A', 'da", "age": 3', "6}]}"]),
    )
    request = Request("?", tools=[find], output=list[Person])
    seen = {PartialArguments: [], PartialOutput: []}
    async with client.run(server.model(), request, partial=True) as run:
        async for event in run:
            if type(event) in seen:
                seen[type(event)].append(copy.deepcopy(event.value))
        assert (await run.result()).output == [Person("Ada", age=36)]
    assert seen[PartialArguments] == [{}, {"name": "Ada Lov"}, {"name": "Ada Lovelace"}]
    assert seen[PartialOutput] == [
        [{}],
        [{"name": "A"}],
        [{"name": "Ada"}],
        [{"name": "Ada", "age": 36}],
    ]


@pytest.mark.parametrize("size", [1, 5, 200])
@pytest.mark.parametrize(
    "thinking",
    [
        '<think>Is it {"name": "B"}?</think>\n',
        "<thinking>a</thinking><think></think>",
        "So.</think>",
    ],
)
async def test_partial_values_begin_after_inline_thinking(server, client, thinking, size):
    text = thinking + '{"name": "A</think>"}'
    server.script(Reply([text[at : at + size] for at in range(0, len(text), size)]))
    async with client.stream(server.model(), Request("?", output=Person), partial=True) as stream:
        seen = [dict(event.value) async for event in stream if isinstance(event, PartialOutput)]
    assert seen[-1] == {"name": "A</think>"}
    assert all("A</think>".startswith(value.get("name", "")) for value in seen)


def test_a_raw_schema_is_converted_once_for_as_long_as_it_is_unchanged():
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}

    def sent():
        output = Output(schema, strict=True, convert=True)
        return offer_output(output, "openai", always_strict=False).schema

    assert sent() is sent()
    schema["properties"]["b"] = {"type": "integer"}
    assert sent()["required"] == ["a", "b"]
