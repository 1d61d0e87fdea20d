"""Gemini and Converse: replies in the vendors' own shapes, and the requests that are refused."""

import asyncio
import json

import botocore.session
import pytest
from botocore.validate import ParamValidator

from tests.support import discovery
from tests.support.recordings import recordings
from tests.testing.reading import parse
from tests.testing.test_refusals import CLOSED, OPEN
from toolwire import Client, IncompleteStreamError, Request, ServerError, Tool, ToolwireError
from toolwire.core.response import Usage
from toolwire.testing import (
    Call,
    Drip,
    EarlyEnd,
    HtmlPage,
    MalformedEvent,
    Reply,
    Reset,
    StreamError,
)

BOTH = pytest.mark.parametrize("protocol", ["gemini", "converse"])
STREAMED_OR_NOT = pytest.mark.parametrize("stream", [True, False])
CALLS = [Call("weather", {"city": "Paris"}), Call("weather", {"city": "Oslo"})]
FULL = Reply("Let me look.", reasoning="Two cities.", calls=CALLS, usage=Usage(100, 20, 30, 10, 5))
GEMINI, CONVERSE = "models/m:generateContent", "model/m/converse"


@Tool.make(strict=True)
def weather(city: str) -> str:
    """Forecast for a city."""
    return f"Sunny in {city}"


async def status(http, path, body):
    async with http.post(path, json=body) as reply:
        return reply.status


@pytest.mark.parametrize(
    ("protocol", "id", "usage"),
    [
        ("gemini", "scripted", Usage(100, 20, 30, 0, 5)),
        ("gemini", "gemini-2.5-flash", Usage(100, 20, 30, 0, 5)),
        ("converse", "scripted", Usage(100, 20, 30, 10, 0)),
        ("converse", "us.anthropic.claude-sonnet-4-5", Usage(100, 20, 30, 10, 0)),
    ],
)
async def test_a_tool_loop(server, protocol, id, usage):
    server.script(FULL, Reply("Sunny.", reasoning="Done."))
    request = Request("Weather?", tools=[weather])
    model = server.model(protocol, id)
    async with Client() as client, client.run(model, request) as run:
        result = await run.result()

    first = result.steps[0].response
    assert (first.text, first.reasoning, first.usage) == ("Let me look.", "Two cities.", usage)
    assert b"Sunny in Oslo" in server.requests[1].body
    assert b"c2lnbmVkLTE=" in server.requests[1].body  # The first reply's signature.
    assert result.text == "Sunny."


@BOTH
async def test_a_plain_reply_is_the_same_as_a_streamed_one(server, protocol):
    server.default = FULL
    async with Client() as client:
        model = server.model(protocol)
        replies = [await client.generate(model, "Go", stream=stream) for stream in (True, False)]
    streamed, plain = [
        (r.text, r.reasoning, r.usage, r.finish_reason, [c.arguments for c in r.tool_calls])
        for r in replies
    ]
    assert streamed == plain


@BOTH
@STREAMED_OR_NOT
async def test_how_a_reply_ends(server, protocol, stream):
    endings = {"stop": Reply("Hi"), "length": Reply("Hi", finish="length")}
    endings["content_filter"] = Reply(refusal="I cannot.")
    server.script(*endings.values())
    async with Client() as client:
        replies = [
            await client.generate(server.model(protocol), "Go", stream=stream) for _ in endings
        ]
    assert [reply.finish_reason for reply in replies] == list(endings)


@BOTH
@STREAMED_OR_NOT
@pytest.mark.parametrize("fault", [EarlyEnd, Reset, MalformedEvent, StreamError, HtmlPage])
async def test_a_fault_is_an_error(server, protocol, fault, stream):
    server.script(Reply("One two three four", fault=fault()))
    async with Client(max_retries=0) as client:
        with pytest.raises(ToolwireError):
            await client.generate(server.model(protocol), "Go", stream=stream)


@pytest.mark.parametrize(("protocol", "events"), [("gemini", 2), ("converse", 3)])
async def test_faults_count_events(server, protocol, events):
    server.script(
        Reply("One two three", fault=Drip(size=7)),
        Reply("One two three", fault=EarlyEnd(after_events=events)),
    )
    async with Client(max_retries=0) as client:
        assert (await client.generate(server.model(protocol), "Go")).text == "One two three"
        with pytest.raises(IncompleteStreamError) as caught:
            await client.generate(server.model(protocol), "Go")
    assert caught.value.partial.text == "One two"


async def test_gemini_withholds_a_malformed_call(server):
    server.script(Reply(calls=[Call("weather", '{"city": ')]))
    async with Client(max_retries=0) as client:
        with pytest.raises(ServerError) as caught:
            await client.generate(server.model("gemini"), "Go")
    assert caught.value.code == "MALFORMED_FUNCTION_CALL"


@pytest.mark.parametrize("reply", [FULL, Reply("Hi", reasoning="Hm"), Reply(refusal="No"), Reply()])
async def test_gemini_replies_fit_googles_definition(server, http, reply):
    server.default, bodies = reply, []
    for action in ("generateContent", "streamGenerateContent", "streamGenerateContent?alt=sse"):
        async with http.post(f"models/m:{action}", json={"contents": [USER]}) as response:
            bodies.append(await response.read())
    whole, array, events = json.loads(bodies[0]), json.loads(bodies[1]), parse(bodies[2])
    assert len(array) == len(events)
    for chunk in [whole, *array, *events]:
        assert not discovery.violations("gemini-2026-07-17.json", "GenerateContentResponse", chunk)


async def test_botocore_reads_converse(server):
    server.default = FULL
    aws = botocore.session.Session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=server.url,
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
    )
    request = {"modelId": "m", "messages": [ASK]}
    whole = await asyncio.to_thread(aws.converse, **request)
    events = await asyncio.to_thread(lambda: list(aws.converse_stream(**request)["stream"]))
    aws.close()

    assert whole.pop("ResponseMetadata")["RequestId"] == "req_1"
    assert whole["output"]["message"]["content"][-1]["toolUse"]["input"] == {"city": "Oslo"}
    assert events[-2:] == [
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}},
    ]
    shape = aws.meta.service_model.shape_for
    assert not ParamValidator().validate(whole, shape("ConverseResponse")).has_errors()
    for event in events:
        assert not ParamValidator().validate(event, shape("ConverseStreamOutput")).has_errors()


USER = {"role": "user", "parts": [{"text": "Hi"}]}
UNSIGNED = {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]}
SIGNED = {"role": "model", "parts": [UNSIGNED["parts"][0] | {"thoughtSignature": "c2ln"}]}
ANSWER = {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]}


def declaring(*names):
    return {"contents": [USER], "tools": [{"functionDeclarations": [{"name": n} for n in names]}]}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"contents": [USER, SIGNED, ANSWER]}, 200),
        ({"contents": [USER, UNSIGNED, ANSWER, USER]}, 200),
        (declaring("a.b:c"), 200),
        ({"contents": []}, 400),
        ({"contents": [{"role": "user", "parts": []}]}, 400),
        ({"contents": [USER | {"role": "assistant"}]}, 400),
        ({"contents": [USER, UNSIGNED, ANSWER]}, 400),
        ({"contents": [USER, SIGNED]}, 400),
        ({"contents": [USER, SIGNED, USER, ANSWER]}, 400),
        ({"contents": [USER, ANSWER]}, 400),
        ({"contents": [SIGNED, ANSWER]}, 400),
        (declaring("1st"), 400),
        (declaring(*(f"f{number}" for number in range(513))), 400),
    ],
)
async def test_what_gemini_refuses(server, http, body, expected):
    server.script("Hi")
    assert await status(http, GEMINI, body) == expected


ASK = {"role": "user", "content": [{"text": "Hi"}]}
USE = {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "f", "input": {}}}]}
RESULT = {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": []}}]}


def conversing(*messages, schema=CLOSED, **spec):
    tool = {"toolSpec": {"name": "f", "inputSchema": {"json": schema}, **spec}}
    return {"messages": messages or [ASK], "toolConfig": {"tools": [tool]}}


def formatted(schema):
    text_format = {"type": "json_schema", "structure": {"jsonSchema": {"schema": schema}}}
    return {"messages": [ASK], "outputConfig": {"textFormat": text_format}}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (conversing(ASK, USE, RESULT, strict=True), 200),
        (conversing(schema=OPEN), 200),
        (formatted(json.dumps(CLOSED)), 200),
        (formatted(json.dumps(OPEN)), 400),
        (formatted(CLOSED), 400),
        (conversing(schema=OPEN, strict=True), 400),
        (conversing(name="a.b"), 400),
        (conversing(description=""), 400),
        (conversing(ASK, USE), 400),
        (conversing(ASK, USE, ASK), 400),
        (conversing(RESULT), 400),
        (conversing({"role": "user", "content": []}), 400),
        (conversing({"role": "user", "content": [{"text": ""}]}), 400),
        ({"messages": [ASK, USE, RESULT]}, 400),
        ({"messages": [ASK], "toolConfig": {"tools": []}}, 400),
    ],
)
async def test_what_converse_refuses(server, http, body, expected):
    server.script("Hi")
    assert await status(http, CONVERSE, body) == expected


@pytest.mark.parametrize("name", ["gemini", "bedrock-converse"])
async def test_no_request_that_the_provider_accepted_is_refused(server, http, name):
    server.default, refused = "Hi", {}
    accepted = [
        r for r in recordings(name) if r["request"]["body"] and "error" not in r["expected"]
    ]
    for recording in accepted:
        model_and_action = recording["request"]["url"].rpartition("/")[2]
        path = f"models/{model_and_action}" if name == "gemini" else CONVERSE
        async with http.post(path, json=recording["request"]["body"]) as reply:
            if reply.status != 200:
                refused[recording["id"]] = await reply.text()
    assert accepted
    assert not refused
