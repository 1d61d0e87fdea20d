"""A real model drives the Model Context Protocol project's own time server."""

import json

import pytest

from tests.mcp.test_time_server import TIME_SERVER
from toolwire import Client, Request
from toolwire.mcp import connect
from toolwire.policy import auto_strict, non_strict

pytestmark = pytest.mark.live


@pytest.mark.parametrize("policy", [non_strict, auto_strict])
async def test_the_model_calls_the_time_server_and_answers(live_model, policy):
    async with connect(TIME_SERVER) as tools, Client(policy=policy) as client:
        question = "Call get_current_time with timezone Europe/London."
        request = Request(question, tools=tools, max_tokens=200)
        async with client.run(live_model, request, max_steps=3) as run:
            result = await run.result()

    answer = result.steps[0].results[0]
    assert (answer.name, answer.is_error) == ("get_current_time", False)
    assert json.loads(answer.text)["timezone"] == "Europe/London"
    assert result.stop_reason == "done"
    assert result.text
