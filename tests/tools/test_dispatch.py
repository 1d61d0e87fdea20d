import asyncio
import contextvars
import enum
import threading
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

import attrs
import pydantic
import pytest

from tests.tools.helpers import call
from toolwire.core.definitions import FreeformTool, HostedTool
from toolwire.core.messages import Message
from toolwire.core.parts import Image, Text, ToolCall
from toolwire.errors import RequestError, ToolDefinitionError, ToolError
from toolwire.tools import Tool, can_run, dispatch


@Tool.make
def never(city: str, days: int):
    raise AssertionError("It must not run.")


def raising(error, **options):
    def fail():
        raise error

    return Tool.make(fail, **options)


@pytest.mark.parametrize(
    ("bad", "mentions"),
    [
        (ToolCall("c", "nevr", {}), ['Unknown tool "nevr"', "never"]),
        (ToolCall("c", "never", None, '{"city": '), ["Not valid JSON"]),
        (ToolCall("c", "never", None, "[1]"), ["not a JSON object"]),
        (ToolCall("c", "never", {"city": "a", "days": 1}, complete=False), ["cut off"]),
        (
            ToolCall("c", "never", {"town": "a", "days": "1"}),
            [
                '"town"; the properties are city, days',
                '"city" is missing',
                '/days: expected an integer, got "1"',
            ],
        ),
    ],
)
async def test_what_the_model_can_mend_is_an_error_result(bad, mentions):
    result = await dispatch([HostedTool({"type": "web_search"}), never], bad)
    assert (result.call_id, result.name, result.is_error) == ("c", bad.name, True)
    assert [mention for mention in mentions if mention not in result.text] == []


async def test_a_declared_failure_is_an_error_result():
    result = await call(raising(ToolError("No such city.")), {})
    assert (result.text, result.is_error) == ("No such city.", True)


@pytest.mark.parametrize("error", [KeyError("k"), ValueError("v"), TimeoutError("own")])
async def test_other_exceptions_propagate(error):
    with pytest.raises(type(error), match=error.args[0]):
        await call(raising(error, timeout=60), {})


async def test_stop_iteration_does_not_hang():
    with pytest.raises(RuntimeError, match="StopIteration"):
        await call(raising(StopIteration()), {})


async def test_timeouts():
    release, cancelled = threading.Event(), []

    @Tool.make(timeout=0.01)
    async def slow():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    stuck = Tool.make(lambda: release.wait(), name="stuck")
    results = [await call(slow, {}, timeout=600), await call(stuck, {}, timeout=0.01)]
    release.set()
    assert all(r.is_error and "timed out after 0.01 seconds" in r.text for r in results)
    assert cancelled


async def test_sync_tools_run_side_by_side_with_the_callers_context():
    variable, barrier = contextvars.ContextVar("variable"), threading.Barrier(40, timeout=30)
    variable.set("mine")

    @Tool.make
    def meet():
        barrier.wait()
        return variable.get()

    results = await asyncio.gather(*(call(meet, {}) for _ in range(40)))
    assert {result.text for result in results} == {"mine"}


async def test_awaitables_and_generators_are_finished():
    async def stream():
        yield 1

    for function in [lambda: asyncio.sleep(0, [1]), lambda: (n for n in [1]), stream]:
        assert (await call(Tool.make(function, name="f"), {})).text == "[1]"


async def test_a_dynamic_tool_validates_and_cannot_change_the_call():
    schema = {"type": "object", "properties": {"ids": {"items": {"minimum": 1}}}}
    tool = Tool.from_schema("f", schema, execute=lambda arguments: arguments["ids"].pop())
    arguments = {"ids": [1]}
    assert (await call(tool, arguments)).text == "1"
    assert arguments == {"ids": [1]}
    assert "/ids/0" in (await call(tool, {"ids": [0]})).text


async def test_freeform():
    shout = FreeformTool("shout", execute=str.upper)
    assert (await dispatch([shout], ToolCall("c", "shout", None, "hi", freeform=True))).text == "HI"


async def test_a_manual_tool_runs_only_by_dispatch():
    manual = Tool.make(lambda: "done", name="manual", manual=True)
    idle = [Tool.from_schema("a", {}), FreeformTool("a"), never.definition]
    assert not any(map(can_run, [manual, HostedTool({}), *idle]))
    assert all(map(can_run, [never, FreeformTool("a", execute=str)]))
    assert (await call(manual, {})).text == "done"
    for tool in idle:
        with pytest.raises(ToolDefinitionError, match="no handler"):
            await call(tool, {})


@attrs.frozen
class Row:
    day: date
    _token: str = "secret"


@dataclass
class Page:
    rows: tuple


class Model(pydantic.BaseModel):
    day: date


PNG = Image(b"\x89PNG")


@pytest.mark.parametrize(
    ("value", "parts"),
    [
        ("é", ["é"]),
        (None, ["null"]),
        (["a", "b"], ['["a","b"]']),
        (["see", PNG, {"n": 1}], ["see", PNG, '{"n":1}']),
        (Page((Row(date(2030, 1, 2)),)), ['{"rows":[{"day":"2030-01-02"}]}']),
        ([Model(day=date(2030, 1, 2))], ['[{"day":"2030-01-02"}]']),
        ({1: enum.Enum("E", {"A": "a"}).A, 2: {2, 1}}, ['{"1":"a","2":[1,2]}']),
        ([Decimal("1.10"), timedelta(seconds=-90), float("nan")], ['["1.10","-PT90S","nan"]']),
    ],
)
async def test_results(value, parts):
    result = await call(Tool.make(lambda: value, name="f"), {})
    assert result.content == tuple(Text(p) if isinstance(p, str) else p for p in parts)
    assert Message.tool(ToolCall("c1", "f", {}), value).parts == (result,)


async def test_a_result_that_is_not_data_names_its_tool():
    loop = []
    loop.append(loop)
    for value in (object(), b"bytes", loop):
        with pytest.raises(RequestError, match="tool 'f'"):
            await call(Tool.from_schema("f", {}, execute=lambda _, value=value: value), {})
