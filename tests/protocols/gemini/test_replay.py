import pytest

from tests.protocols.gemini.sample import call, chunk, events, signed, thought
from tests.protocols.gemini.vendor import violations
from toolwire import Message, Request, Tool, dumps, loads
from toolwire.providers import Google
from toolwire.testing import RawReply

STOP = chunk("", finish="STOP")
PICTURE = {"inlineData": {"mimeType": "image/png", "data": "iVBORw=="}}
REPLIES = {
    "parallel calls, the first signed": [signed(call("f", {"n": 1}), "b25l"), call("f", {"n": 2})],
    "calls that repeat an id": [signed(call("f", id="x"), "b25l"), call("g", id="x")],
    "a signature on empty text at the end": [{"text": "Yes"}, signed("", "b25l")],
    "signed text among unsigned": [{"text": "A"}, signed("B", "b25l"), {"text": "C"}],
    "thoughts": [thought("Hm"), signed(thought(""), "b25l"), signed("Yes", "dHdv")],
    "pictures": [{**PICTURE, "thought": True}, signed(PICTURE, "b25l")],
    "code execution": [
        signed({"executableCode": {"id": "c", "language": "PYTHON", "code": "1"}}, "b25l"),
        {"codeExecutionResult": {"id": "c", "outcome": "OUTCOME_OK", "output": ""}},
    ],
    "a hosted search": [
        signed({"toolCall": {"id": "s", "toolType": "GOOGLE_SEARCH_WEB", "args": {}}}, "b25l"),
        signed({"toolResponse": {"id": "s", "toolType": "GOOGLE_SEARCH_WEB"}}, "dHdv"),
    ],
}


def next_body(client, model, response):
    results = [Message.tool(call, call.name) for call in reversed(response.tool_calls)]
    prepared = client.prepare(
        model, Request(loads(dumps([Message.user("Hi"), response.message, *results])))
    )
    assert prepared.warnings == ()
    return prepared.body


@pytest.mark.parametrize("name", REPLIES)
async def test_parts_go_back_as_they_came_after_saving(client, model, read, name):
    response = await read(*map(chunk, REPLIES[name]), STOP)
    assert next_body(client, model, response)["contents"][1]["parts"] == REPLIES[name]


@pytest.mark.parametrize("name", REPLIES)
async def test_what_goes_back_passes_googles_definition(client, model, read, name):
    response = await read(*map(chunk, REPLIES[name]), STOP)
    assert violations(next_body(client, model, response)) == []


async def test_results_have_the_ids_that_their_calls_came_with(client, model, read):
    response = await read(chunk(call("f", id="x"), call("g", id="x"), call("h")), STOP)
    results = next_body(client, model, response)["contents"][2]["parts"]
    assert [part["functionResponse"] for part in results] == [
        {"id": "x", "name": "f", "response": {"output": "f"}},
        {"id": "x", "name": "g", "response": {"output": "g"}},
        {"name": "h", "response": {"output": "h"}},
    ]


async def test_a_call_without_arguments_has_and_replays_an_empty_object(client, read):
    response = await read(chunk({"functionCall": {"name": "ping"}}), STOP)
    assert [(c.arguments, c.raw_arguments) for c in response.tool_calls] == [({}, "{}")]
    body = next_body(client, Google().model("gemini-2.0-flash"), response)
    assert body["contents"][1]["parts"] == [call("ping")]


async def test_an_older_models_unsigned_call_is_excused_to_a_newer_one(client, model, read):
    response = await read(chunk(call("f"), call("g")), STOP)
    assert next_body(client, model, response)["contents"][1]["parts"] == [
        signed(call("f"), "skip_thought_signature_validator"),
        call("g"),
    ]


async def test_a_run_calls_a_tool_and_returns_the_signature(client, server, model):
    double = Tool.from_schema("f", {"type": "object"}, description="", execute=lambda a: a["n"] * 2)
    asking = signed(call("f", {"n": 21}), "b25l")
    server.script(RawReply(events(chunk(asking), STOP)), RawReply(events(chunk("42"), STOP)))
    async with client.run(model, Request("Hi", tools=[double])) as run:
        assert (await run.result()).text == "42"
    assert [turn["parts"] for turn in server.requests[1].json["contents"][1:]] == [
        [asking],
        [{"functionResponse": {"name": "f", "response": {"output": "42"}}}],
    ]


def hops(*texts):
    paused = [
        chunk(text, finish="CONTINUATION", continuationToken=f"tok{number}")
        for number, text in enumerate(texts[:-1])
    ]
    return [RawReply(events(hop)) for hop in (*paused, chunk(texts[-1], finish="STOP"))]


async def test_a_run_repeats_the_request_with_the_latest_token(client, server, model):
    server.script(*hops("One, ", "two, ", "three."))
    async with client.run(model, Request("Count", system="Slowly", max_tokens=99)) as run:
        result = await run.result()
    first, *later = [request.json for request in server.requests]
    assert later == [{**first, "continuationToken": token} for token in ("tok0", "tok1")]
    assert (result.text, result.stop_reason) == ("One, two, three.", "done")

    body = client.prepare(model, Request([*result.messages, "Again"])).body
    assert [turn["role"] for turn in body["contents"]] == ["user", "model", "user"]
    assert body["contents"][1]["parts"] == [{"text": t} for t in ("One, ", "two, ", "three.")]
    assert "continuationToken" not in body


async def test_a_paused_turn_goes_on_after_saving(client, model, read):
    response = await read(chunk("One", continuationToken="dA=="), chunk(finish="CONTINUATION"))
    assert response.paused
    body = next_body(client, model, response)
    assert (len(body["contents"]), body["continuationToken"]) == (1, "dA==")


async def test_structured_output_and_a_forced_choice_span_the_pauses(client, server, model):
    server.script(*hops('{"value": [1, ', "2]}"))
    tool = Tool.from_schema("f", {"type": "object"}, description="Anything")
    request = Request("Count", output=list[int], tools=[tool], tool_choice="required")
    async with client.run(model, request) as run:
        assert (await run.result()).output == [1, 2]
    assert server.requests[1].json == {**server.requests[0].json, "continuationToken": "tok0"}
