import array
import copy
import email
import ipaddress
import itertools
import json
import sqlite3
import threading
import time
from collections import UserString, deque, namedtuple
from contextlib import closing
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pytest
from multidict import MultiDict

from toolwire import Image, RequestError, Tool, ToolCall, ToolContext, ToolDefinitionError, dispatch

FRAME = pd.DataFrame({"city": ["Oslo", "Rome"], "rain": [7, 2]})


async def run(execute, arguments=None, **options):
    tool = (
        execute
        if isinstance(execute, Tool)
        else Tool.from_schema("t", {}, execute=execute, **options)
    )
    return await dispatch([tool], ToolCall("c", tool.name, arguments or {}))


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (FRAME, {"index": [0, 1], "columns": ["city", "rain"], "data": [["Oslo", 7], ["Rome", 2]]}),
        (FRAME[:0], {"index": [], "columns": ["city", "rain"], "data": []}),
        (
            FRAME.set_index("city")["rain"],
            {"name": "rain", "index": ["Oslo", "Rome"], "data": [7, 2], "index_names": ["city"]},
        ),
        ({"columns": FRAME.columns}, {"columns": ["city", "rain"]}),
        (np.array([(1, 2.5)], dtype=[("id", "i4"), ("score", "f8")]), [{"id": 1, "score": 2.5}]),
        (np.array(["2026-01-02"], dtype="datetime64[ns]"), ["2026-01-02T00:00:00.000000000"]),
        (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        (namedtuple("Point", "x y")(1, 2), {"x": 1, "y": 2}),
        (MultiDict([("a", 1), ("a", 2)]), [["a", 1], ["a", 2]]),
        ({1: "number", "1": "text"}, [["1", "number"], ["1", "text"]]),
        ([deque([1]), range(2), {"a": 1}.values(), array.array("i", [3])], [[1], [0, 1], [1], [3]]),
        ([UserString("text")], ["text"]),
    ],
)
async def test_data_keeps_its_labels(value, sent):
    assert json.loads((await run(lambda _: value)).text) == sent


@pytest.mark.parametrize("row_factory", [None, sqlite3.Row])
@pytest.mark.parametrize(
    ("query", "sent"),
    [
        ("select 5 as owed, 'owed' as kind", [{"owed": 5, "kind": "owed"}]),
        ("select 1 as id, 2 as id", [[["id", 1], ["id", 2]]]),
    ],
)
async def test_a_cursor_s_rows_keep_their_column_names(row_factory, query, sent):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = row_factory

        async def select(_):
            return database.execute(query)

        assert json.loads((await run(select)).text) == sent


@pytest.mark.parametrize(
    "value",
    [
        email.message_from_string("To: a\n\nBody"),
        ipaddress.ip_network("10.0.0.0/8"),
        memoryview(b"a"),
    ],
)
async def test_what_cannot_be_written_whole_is_named(value):
    with pytest.raises(RequestError, match=type(value).__name__):
        await run(lambda _: {"found": value})


async def test_an_endless_result_is_refused():
    with pytest.raises(RequestError, match="more than 1,000,000 items"):
        await run(lambda _: itertools.count())


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_lazy_result_is_consumed_off_the_event_loop_and_under_the_timeout(is_async):
    threads = []

    def slowly(_):
        threads.append(threading.current_thread())
        time.sleep(0.2)

    def lazy(_):
        return {"rows": map(slowly, [1])}

    async def lazy_async(_):
        return lazy(_)

    result = await run(lazy_async if is_async else lazy, timeout=0.05)
    assert "timed out" in result.text
    assert threading.current_thread() not in threads


async def test_a_lazy_result_may_give_images():
    image = Image(b"\x89PNG")
    assert (await run(lambda _: iter(["Here:", image]))).content[1:] == (image,)


async def test_an_unknown_tool_s_error_names_a_few_near_ones():
    names = [f"tool_{number}" for number in range(200)] + ["create_issue"]
    result = await dispatch(
        [Tool.from_schema(n, {}) for n in names], ToolCall("c", "createIssue", {})
    )
    assert "nearest are: create_issue" in result.text and len(result.text) < 200


def roll(sides: int) -> int:
    return sides


@pytest.mark.parametrize("strict", [None, True])
@pytest.mark.parametrize("typed", [False, True])
async def test_an_edited_schema_is_both_sent_and_validated(typed, strict):
    tool = Tool.make(roll, strict=strict)
    if not typed:
        tool = Tool.from_schema("roll", tool.schema, execute=str, strict=strict, convert=True)
    assert not (await run(tool, {"sides": 100})).is_error
    assert "maximum" not in str(tool.definition.input_schema)
    with pytest.raises(TypeError, match="read-only"):
        tool.schema["properties"]["sides"]["maximum"] = 20
    schema = copy.deepcopy(tool.schema)
    schema["properties"]["sides"]["maximum"] = 20
    tool = attrs.evolve(tool, schema=schema)
    assert "maximum" in str(tool.definition.input_schema)
    assert (await run(tool, {"sides": 100})).is_error


async def test_a_schema_edited_past_its_function_is_the_application_s_error():
    tool = attrs.evolve(Tool.make(roll), schema={"properties": {"sides": {"type": "string"}}})
    with pytest.raises(ToolDefinitionError, match="edited schema"):
        await run(tool, {"sides": "six"})


def pop_from(data: dict, more: Any) -> int:
    return data["items"].pop() + more["items"].pop()


@pytest.mark.parametrize(
    "tool",
    [Tool.make(pop_from), Tool.from_schema("pop_from", {}, execute=lambda it: pop_from(**it))],
)
async def test_a_tool_edits_its_own_copy_of_the_arguments(tool):
    call = ToolCall("1", "pop_from", {"data": {"items": [1]}, "more": {"items": [2]}})
    assert (await dispatch([tool], call)).text == "3"
    assert call.arguments == {"data": {"items": [1]}, "more": {"items": [2]}}


async def test_a_raw_handler_s_context_is_found_by_its_type():
    Mine = ToolContext[str]

    def handle(arguments, context: "Mine", other: "NotAToolContext" = "!"):  # noqa: F821
        return context.value + other

    tool = attrs.evolve(Tool.from_schema("h", {}, execute=handle), strict=False)
    assert (await dispatch([tool], ToolCall("1", "h", {}), context="Ann")).text == "Ann!"
