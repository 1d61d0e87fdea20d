"""Real exchanges: what we read from them, and what we would send next."""

import json

from tests.protocols.messages.sample import model_for
from tests.protocols.messages.vendor import violations
from tests.support.recordings import mismatches, replay
from toolwire import Client, Message, Request, Response

MODEL = model_for("http://127.0.0.1/v1")
# Anthropic sends this in a hosted tool's result, which we return untouched. Its document lacks it.
UNDOCUMENTED = "abort_reason"


def without(key, value):
    if isinstance(value, dict):
        return {name: without(key, item) for name, item in value.items() if name != key}
    return [without(key, item) for item in value] if isinstance(value, list) else value


def sent_back(response):
    results = [Message.tool(call, "Done") for call in response.tool_calls]
    following = [] if response.paused else results or ["Go on"]
    return Client().prepare(MODEL, Request(["Hello", response.message, *following]))


async def replies():
    outcomes = await replay("anthropic-messages", model_for)
    return [(r, outcome) for r, outcome in outcomes if isinstance(outcome, Response)]


def essential(block):
    """Without what a client may add or leave out and mean the same."""
    optional = ("cache_control", "file_id")
    if isinstance(block, list):
        return [essential(item) for item in block]
    if not isinstance(block, dict):
        return block
    return {
        key: essential(value)
        for key, value in block.items()
        if key not in optional and value not in (None, [], {"type": "direct"})
    }


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("anthropic-messages", model_for) == {}


async def test_every_reply_goes_back_whole_in_a_body_that_the_vendor_accepts():
    for recording, response in await replies():
        prepared = sent_back(response)
        assert prepared.warnings == (), recording["id"]
        assert violations(without(UNDOCUMENTED, prepared.body)) == [], recording["id"]
        if not recording["stream"] and response.message.parts:
            received = json.loads(recording["response"]["body"])["content"]
            assert essential(prepared.body["messages"][1]["content"]) == essential(received)


async def test_signed_blocks_and_calls_go_back_as_in_the_next_recorded_request():
    def exact(blocks):
        kinds = ("thinking", "redacted_thinking", "tool_use", "server_tool_use")
        return [essential(b) for b in blocks if isinstance(b, dict) and b["type"] in kinds]

    def name(block):
        return block.get("id") or block.get("signature") or block["data"]

    pairs = await replies()
    accepted = {
        name(block): block
        for recording, _ in pairs
        for message in (recording["request"]["body"] or {}).get("messages", [])
        for block in exact(message["content"])
    }
    turns = [turn for _, response in pairs for turn in sent_back(response).body["messages"]]
    ours = [block for turn in turns for block in exact(turn["content"]) if name(block) in accepted]
    assert len(ours) > 100
    assert ours == [accepted[name(block)] for block in ours]
