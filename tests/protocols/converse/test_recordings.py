import json

from tests.protocols.converse.sample import model_for
from tests.support.bedrock import violations
from tests.support.recordings import mismatches, replay
from toolwire import Client, Message, Request, Response

# It could stand for any of the recorded models.
PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"


def next_body(response):
    results = [Message.tool(call, "done") for call in response.tool_calls]
    request = Request(["Hello", response.message, *(results or ["Go on"])])
    return Client().prepare(model_for("http://127.0.0.1", PROFILE), request).body


async def replies():
    outcomes = await replay("bedrock-converse", model_for)
    return [(r, reply) for r, reply in outcomes if isinstance(reply, Response)]


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("bedrock-converse", model_for) == {}


async def test_every_reply_goes_back_in_a_valid_request():
    found = {r["id"]: violations(next_body(reply), PROFILE) for r, reply in await replies()}
    assert found
    assert {id: wrong for id, wrong in found.items() if wrong} == {}


async def test_a_reply_goes_back_as_the_next_recorded_request_had_it():
    recorded = await replies()
    by_id = {recording["id"]: recording for recording, _ in recorded}
    compared = 0
    for recording, reply in recorded:
        stem, _, number = recording["id"].rpartition("-")
        later = by_id.get(f"{stem}-{int(number) + 1}")
        # The recorded client turns unsigned reasoning into visible text, and we leave it out.
        unsigned = reply.reasoning and "signature" not in recording["response"].get("body", "")
        if not later or not later["request"]["body"] or not reply.tool_calls or unsigned:
            continue
        turns = later["request"]["body"]["messages"]
        for turn in turns:
            if turn["role"] == "assistant" and reply.tool_calls[0].id in json.dumps(turn):
                compared += 1
                assert next_body(reply)["messages"][1] == turn, recording["id"]
    assert compared > 20
