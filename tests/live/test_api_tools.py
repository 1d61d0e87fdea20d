"""A real model calls a tool that was generated from a running FastAPI application."""

import json
from importlib import import_module

import pytest

from tests.codegen.emitting import library
from toolwire import Client, Request
from toolwire.policy import auto_strict

pytestmark = pytest.mark.live


@pytest.fixture
def package(tmp_path):
    return library.generated_package(tmp_path)


async def test_the_model_calls_a_generated_tool_and_answers(live_model, package):
    make_tools = import_module(f"{package.__name__}.tools").make_tools
    async with (
        library.running() as url,
        package.Client(url, api_key=library.KEY) as api,
        Client(policy=auto_strict) as client,
    ):
        tools = make_tools(api, "get_book")
        request = Request("Call get_book with book_id 3.", tools=tools, max_tokens=200)
        async with client.run(live_model, request, max_steps=3) as run:
            result = await run.result()

    answer = result.steps[0].results[0]
    assert (answer.name, answer.is_error) == ("get_book", False)
    assert json.loads(answer.text)["id"] == 3
    assert result.stop_reason == "done"
