"""Requests that a provider would refuse."""

import aiohttp
import pytest

from tests.testing.reading import PATHS, post
from toolwire.testing import RawReply, ScriptedServer

OPEN = {"type": "object", "properties": {"a": {"type": "string"}}}
CLOSED = {**OPEN, "required": ["a"], "additionalProperties": False}
ROOT_UNION = {"type": "object", "properties": {}, "oneOf": [OPEN, CLOSED]}


def tools(path, schema, name="f", **flags):
    if path == "messages":
        return [{"name": name, "input_schema": schema, **flags}]
    tool = {"name": name, "parameters": schema, **flags}
    return [{"type": "function", **(tool if path == "responses" else {"function": tool})}]


def output(path, schema):
    named = {"name": "answer", "schema": schema, "strict": True}
    return {
        "responses": {"text": {"format": {"type": "json_schema", **named}}},
        "chat/completions": {"response_format": {"type": "json_schema", "json_schema": named}},
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
    }[path]


def history(path, *, call, result):
    user = {"role": "user", "content": "Hi"}
    calls, results = {
        "responses": (
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "1"},
        ),
        "chat/completions": (
            {"role": "assistant", "tool_calls": [{"id": "c"}]},
            {"role": "tool", "tool_call_id": "c", "content": "1"},
        ),
        "messages": (
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c"}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]},
        ),
    }[path]
    items = [user, *[calls] * call, *[results] * result]
    return {"input" if path == "responses" else "messages": items}


@pytest.mark.parametrize(
    ("path", "param"),
    [("responses", "tools[0].parameters"), ("chat/completions", "tools[0].function.parameters")],
)
async def test_openai_refuses_an_open_strict_schema_and_keeps_the_reply(server, http, path, param):
    server.script("Hi")
    status, body = await post(http, path, tools=tools(path, OPEN, strict=True))
    assert (status, body["error"]["code"]) == (400, "invalid_function_parameters")
    assert body["error"]["param"] == param
    assert (await post(http, path, tools=tools(path, CLOSED, strict=True)))[0] == 200


async def test_anthropic_names_the_tool_by_its_index(server, http):
    _, body = await post(http, "messages", tools=tools("messages", OPEN, strict=True))
    assert body["error"]["type"] == "invalid_request_error"
    assert body["error"]["message"].startswith("tools.0.custom.input_schema: ")


@pytest.mark.parametrize("path", PATHS)
async def test_what_is_accepted(server, http, path):
    server.default = "Hi"
    for body in [
        {"tools": tools(path, OPEN)},
        {"tools": tools(path, OPEN, strict=False)},
        output(path, CLOSED),
        history(path, call=True, result=True),
    ]:
        assert (await post(http, path, **body))[0] == 200


@pytest.mark.parametrize("path", PATHS)
async def test_what_is_refused(server, http, path):
    server.default = "Hi"
    for body in [
        {"tools": tools(path, ROOT_UNION, strict=False)},
        {"tools": tools(path, "not a schema")},
        {"tools": tools(path, CLOSED, name="a.b")},
        {"tools": tools(path, CLOSED, name="a" * 129)},
        {"tools": "weather"},
        output(path, OPEN),
        history(path, call=True, result=False),
        history(path, call=False, result=True),
    ]:
        assert (await post(http, path, **body))[0] == 400, body


async def test_chat_takes_128_tools(server, http):
    path = "chat/completions"
    _, body = await post(http, path, tools=tools(path, CLOSED) * 129)
    assert body["error"]["code"] == "array_above_max_length"


async def test_anthropic_takes_20_strict_tools(server, http):
    server.script("Hi")
    many = [tools("messages", CLOSED, f"f{number}", strict=True)[0] for number in range(21)]
    assert (await post(http, "messages", tools=many))[0] == 400
    assert (await post(http, "messages", tools=many[:20]))[0] == 200


async def test_a_raw_reply_or_validate_false_answers_anything():
    bad = tools("responses", OPEN, strict=True)
    for scripted in (ScriptedServer(RawReply("{}")), ScriptedServer("Hi", validate=False)):
        async with scripted as server, aiohttp.ClientSession() as http:
            assert (await post(http, f"{server.url}/responses", tools=bad))[0] == 200
