"""Mistakes and failures that must stop a run, and results that must reach it whole."""

import asyncio
import itertools
import json
import math
import threading
from collections import deque
from types import MappingProxyType
from typing import Any

import pydantic
import pytest

from toolwire import (
    Citation,
    Client,
    ConfigurationError,
    Request,
    RequestError,
    Tool,
    ToolCall,
    dispatch,
)
from toolwire.hooks import limit
from toolwire.testing import Call, Reply

SCHEMA = {"type": "object", "properties": {}}


class Holder(pydantic.BaseModel):
    held: Any


async def sent(execute):
    result = await dispatch(
        [Tool.from_schema("t", SCHEMA, execute=execute)], ToolCall("c", "t", {})
    )
    return json.loads(result.text)


async def test_no_waiting_call_starts_after_a_checkpoint_fails(client, server):
    ran, writes = [], itertools.count(1)

    async def save(state):
        await asyncio.sleep(0)
        if next(writes) == 2:
            raise OSError("The disk is full.")

    server.script(Reply(calls=[Call("pay", {"n": n}) for n in range(3)]))
    request = Request("Go.", tools=[Tool.from_schema("pay", SCHEMA, execute=ran.append)])
    run = client.run(server.model(), request, checkpoint=save)
    with pytest.raises(OSError, match="disk"):
        await run.result()
    assert (ran, len(run.state.pending)) == ([], 3)


async def test_each_item_of_a_lazy_result_is_written_before_the_next_is_taken():
    def rows(_):
        row = {}
        for row["n"] in (1, 2):
            yield row

    async def async_rows(_):
        for row in rows(_):
            yield row

    assert await sent(rows) == await sent(async_rows) == [{"n": 1}, {"n": 2}]
    groups = [["a", ["a", "a"]], ["b", ["b"]]]
    assert await sent(lambda _: itertools.groupby("aab")) == groups
    assert await sent(lambda _: {"by": itertools.groupby("aab")}) == {"by": groups}


@pytest.mark.parametrize(
    "wrap", [lambda x: deque([x]), lambda x: MappingProxyType({"a": x}), lambda x: Holder(held=x)]
)
async def test_an_iterator_in_any_container_is_consumed_off_the_event_loop(wrap):
    async def execute(_):
        return wrap(threading.current_thread().name for _ in range(1))

    assert "toolwire-tool" in str(await sent(execute))


async def test_a_model_that_pydantic_cannot_write_is_named():
    with pytest.raises(RequestError, match="A Holder cannot be written"):
        await sent(lambda _: Holder(held=object()))


async def test_a_price_that_is_not_a_number_does_not_lift_the_cost_limit(client, server):
    server.script(Reply(calls=[Call("t")]))
    request = Request("Go.", tools=[Tool.from_schema("t", SCHEMA, execute=str)])
    hook = limit(cost=1, price=lambda response: math.nan)
    with pytest.raises(ConfigurationError, match="cost limit"):
        await client.run(server.model(), request, before_step=hook).result()


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (Client, "backoff", 0.5),
        (Client, "limits", {"max_depth": 9}),
        (Client, "ssl", "ca.pem"),
        (Client, "tracer", True),
        (Citation, "data", None),
        (limit, "price", 0.002),
    ],
)
def test_a_wrong_type_is_refused_at_once(make, name, value):
    with pytest.raises(RequestError, match=name):
        make(**{name: value})
