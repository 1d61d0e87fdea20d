import json
from urllib.parse import unquote

from tests.protocols.converse.sample import model_for
from tests.support.bedrock import violations
from tests.support.recordings import mismatches, replay
from toolwire import Client, Message, Request, Response


def model_id(recording):
    return unquote(recording["request"]["url"].split("/model/")[1].rpartition("/")[0])


def next_body(recording, response):
    results = [Message.tool(call, "done") for call in response.tool_calls]
    request = Request(["Hello", response.message, *(results or ["Go on"])])
    return Client().prepare(model_for("http://127.0.0.1", model_id(recording)), request).body


async def replies():
    outcomes = await replay("bedrock-converse", model_for)
    return [
        (r, reply) for r, reply in outcomes if isinstance(reply, Response) and r["request"]["url"]
    ]


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("bedrock-converse", model_for) == {}


async def test_every_reply_goes_back_in_a_valid_request():
    found = {r["id"]: violations(next_body(r, reply), model_id(r)) for r, reply in await replies()}
    assert found
    assert {id: wrong for id, wrong in found.items() if wrong} == {}


async def test_a_reply_goes_back_as_the_next_recorded_request_had_it():
    recorded = await replies()
    by_id = {recording["id"]: recording for recording, _ in recorded}
    compared = 0
    for recording, reply in recorded:
        stem, _, number = recording["id"].rpartition("-")
        later = by_id.get(f"{stem}-{int(number) + 1}")
        if not later or not reply.tool_calls:
            continue
        turns = later["request"]["body"]["messages"]
        for turn in turns:
            if turn["role"] == "assistant" and reply.tool_calls[0].id in json.dumps(turn):
                compared += 1
                assert next_body(recording, reply)["messages"][1] == turn, recording["id"]
    assert compared > 20
