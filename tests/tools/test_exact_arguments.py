"""A tool gets what the model wrote and what its annotations say, and `approve` can see it."""

import dataclasses
import json
import sys
import uuid
from decimal import Decimal
from typing import Annotated, Any, Literal

import attrs
import pydantic
import pytest
from pydantic import Field

import toolwire as tw
from tests.tools.helpers import call, taking
from toolwire import providers
from toolwire.testing import ScriptedServer
from toolwire.tools.running import resolve_call, run_call

LONG = "1.123456789012345678"


@dataclasses.dataclass
class Line:
    amount: Decimal
    count: int = 1


class Invoice(pydantic.BaseModel):
    amount: Decimal
    count: int = 1
    rate: float = 0


def written(tool, text):
    return attrs.evolve(tw.ToolCall("c1", tool.name, {}), raw_arguments=f'{{"x": {text}}}')


@pytest.mark.parametrize(
    ("annotation", "text", "expected"),
    [
        (Decimal, LONG, Decimal(LONG)),
        (Decimal, "19.90", Decimal("19.90")),
        (int, "1e30", 10**30),
        (int, "9007199254740993.0", 9007199254740993),
        (int | Decimal, "1.0000000000000000001", Decimal("1.0000000000000000001")),
        (list[Decimal], f"[{LONG}, {LONG}1]", [Decimal(LONG), Decimal(LONG + "1")]),
        (dict[str, Line], f'{{"a": {{"amount": {LONG}}}}}', {"a": Line(Decimal(LONG))}),
        (Annotated[Decimal, Field(decimal_places=18)], LONG, Decimal(LONG)),
        (
            Invoice,
            f'{{"amount": {LONG}, "count": 1e30, "rate": 0.50}}',
            Invoice(amount=LONG, count=10**30, rate=0.5),
        ),
    ],
)
async def test_a_number_has_the_digits_that_were_written(annotation, text, expected):
    tool, received = taking(annotation)
    await tw.dispatch([tool], written(tool, text))
    assert repr(received) == repr([expected])


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        (int, "1.0000000000000000001"),
        (int, "1e-999"),
        (Decimal, "1e-999999999"),
        (Invoice, '{"amount": 1, "count": 1.0000000000000000001}'),
        (Annotated[Decimal, Field(le=1)], "1.0000000000000000001"),
    ],
)
async def test_a_number_is_not_rounded_to_fit(annotation, text):
    tool, received = taking(annotation)
    assert (await tw.dispatch([tool], written(tool, text))).is_error
    assert not received


@pytest.mark.parametrize("annotation", [float, Any])
async def test_floats_stay_plain(annotation):
    tool, received = taking(annotation)
    await tw.dispatch([tool], written(tool, "1.50"))
    assert [(type(x), x) for x in received] == [(float, 1.5)]


@pytest.mark.parametrize("shape", [Line, Invoice])
async def test_typed_output_has_its_digits(shape):
    async with ScriptedServer(f'{{"amount": {LONG}, "count": 2}}') as server, tw.Client() as client:
        response = await client.generate(server.model(), tw.Request("Hi", output=shape))
    assert response.output.amount == Decimal(LONG)


ARGS = f'{{"x": {LONG}, "big": {10**30}}}'


GEMINI = {"parts": [{"functionCall": {"name": "take", "args": "@"}}]}
MESSAGES = {"type": "tool_use", "id": "c", "name": "take", "input": "@"}
CONVERSE = {"content": [{"toolUse": {"toolUseId": "c", "name": "take", "input": "@"}}]}
CHAT = {"tool_calls": [{"id": "c", "function": {"name": "take", "arguments": "@"}}]}


@pytest.mark.parametrize(
    ("spec", "body"),
    [
        ("google:m", {"candidates": [{"finishReason": "STOP", "content": GEMINI}]}),
        ("anthropic:m", {"stop_reason": "tool_use", "content": [MESSAGES]}),
        ("bedrock:m", {"stopReason": "tool_use", "output": {"message": CONVERSE}}),
        ("openai/chat:m", {"choices": [{"finish_reason": "tool_calls", "message": CHAT}]}),
    ],
)
async def test_arguments_that_come_as_an_object_keep_their_digits(spec, body):
    model = providers.model(spec, api_key="k", base_url="http://127.0.0.1:9")
    async with tw.Client() as client:
        [made] = client.parse(model, "Hi", json.dumps(body).replace('"@"', ARGS)).tool_calls
    assert made.raw_arguments == ARGS.replace(" ", "")
    assert type(made.arguments["x"]) is float


async def test_a_fields_settings_are_obeyed():
    @dataclasses.dataclass
    class Seat:
        row: int = Field(default=7, ge=1)

    def trains(
        from_: Annotated[str, Field(alias="from", title="Origin", examples=["Oslo"])],
        seat: Seat,
        via: Annotated[list[str], Field(default_factory=list, json_schema_extra={"maxItems": 1})],
        fare: Decimal = Field(default="1.50", validate_default=True, deprecated=True),  # noqa: B008
    ):
        return repr((from_, seat.row, via, fare))

    tool = tw.Tool.make(trains)
    assert tool.schema["required"] == ["from", "seat"]
    origin = {"type": "string", "title": "Origin", "examples": ["Oslo"]}
    assert tool.schema["properties"]["from"] == origin
    assert tool.schema["properties"]["fare"]["deprecated"] is True
    arguments = {"from": "Oslo", "seat": {}}
    assert (await call(tool, arguments)).text == "('Oslo', 7, [], Decimal('1.50'))"
    assert (await call(tool, arguments | {"via": ["a", "b"]})).is_error


async def test_a_discriminator_is_obeyed():
    class Cat(pydantic.BaseModel):
        kind: Literal["cat"] = "cat"

    class Dog(pydantic.BaseModel):
        kind: Literal["dog"] = "dog"

    tool, received = taking(Annotated[Cat | Dog, Field(discriminator="kind")])
    assert (await call(tool, {"x": {}})).is_error
    await call(tool, {"x": {"kind": "dog"}})
    assert received == [Dog()]


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[int, Field(validation_alias=pydantic.AliasChoices("a", "b"))],
        list[Annotated[int, Field(alias="a")]],
        dataclasses.make_dataclass("Box", [("a", Annotated[int, Field(alias="b")])]),
        Annotated[str, {"pattern": "^(a"}],
        Annotated[int, {"maximum": "ten"}],
    ],
)
def test_what_cannot_be_obeyed_is_refused(annotation):
    with pytest.raises(tw.ToolDefinitionError, match="parameter 'x'"):
        taking(annotation)


async def test_a_resolved_call_shows_what_the_tool_gets():
    class Change(pydantic.BaseModel):
        role: Annotated[str, pydantic.AfterValidator(lambda text: text.lower() + "!")]
        force: bool = True
        key: uuid.UUID = Field(default_factory=uuid.uuid4)

    got = []

    def update(change: Change, tags: dict[str, str], price: Decimal, tries: int = 3):
        got.append(change)

    tools = [tw.Tool.make(update, strict=True)]
    strict_form = [{"key": "a", "value": "b"}]
    arguments = {"change": {"role": "ADMIN"}, "tags": strict_form, "price": 1.5, "tries": None}
    shown, runs = resolve_call(tools, tw.ToolCall("c", "update", arguments))
    await run_call(tools, runs, None, None)
    change = {"role": "admin!", "force": True, "key": str(got[0].key)}
    assert shown.arguments == {"change": change, "tags": {"a": "b"}, "price": 1.5, "tries": 3}
    assert got[0].role == "admin!" and "force" not in got[0].model_fields_set
    assert resolve_call(tools, runs).shown == shown


def test_digits_that_a_float_would_lose_are_shown_as_text():
    tool, _ = taking(Decimal)
    assert resolve_call([tool], written(tool, LONG)).shown.arguments == {"x": LONG}


@pytest.mark.parametrize("result", [tw.DEFER, tw.STOP, [tw.STOP]])
async def test_a_signal_is_no_result(result):
    with pytest.raises(tw.RequestError, match="is not data"):
        await call(tw.Tool.from_schema("t", {}, execute=lambda _: result), {})


async def _exit_async(_):
    sys.exit(2)


@pytest.mark.parametrize(
    "execute", [lambda _: sys.exit(2), _exit_async, lambda _: map(sys.exit, [2])]
)
async def test_an_exit_is_an_ordinary_exception(execute):
    with pytest.raises(RuntimeError, match=r"called sys.exit\(2\)"):
        await call(tw.Tool.from_schema("t", {}, execute=execute), {})
