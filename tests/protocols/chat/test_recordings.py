import json

from tests.protocols.chat.sample import model_for
from tests.protocols.chat.support import openai_violations
from tests.support.recordings import mismatches, replay
from toolwire import Response

# Mistral's thinking chunks go back as they came, and OpenAI's document has no such part.
DEVIATIONS = ("'type': 'thinking'",)
REASONING = {"reasoning", "reasoning_content", "reasoning_details"}


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("openai-chat", model_for) == {}


async def test_replies_go_back_as_providers_took_them(sent_back):
    outcomes = await replay("openai-chat", model_for)
    replies = [(r, o) for r, o in outcomes if isinstance(o, Response) and o.message.parts]
    turns = {recording["id"]: sent_back(response) for recording, response in replies}
    usual = [turn for turn in turns.values() if not any(mark in str(turn) for mark in DEVIATIONS)]
    assert len(usual) > 0.9 * len(turns)
    assert openai_violations({"model": "m", "messages": usual[::4]}) == []

    requests = {recording["id"]: recording["request"]["body"] for recording, _ in outcomes}
    compared = set()
    for id, ours in turns.items():
        stem, _, position = id.rpartition("-")
        following = requests.get(f"{stem}-{int(position) + 1}") or {"messages": []}
        for theirs in following["messages"]:
            if theirs["role"] == "assistant" and identity(theirs) == identity(ours):
                shared = REASONING & ours.keys() & theirs.keys()
                assert {k: ours[k] for k in shared} == {k: theirs[k] for k in shared}, id
                assert calls(ours) == calls(theirs), id
                compared |= shared
    assert compared == REASONING


def identity(turn):
    return [call["id"] for call in turn.get("tool_calls") or ()] or turn.get("content")


def calls(turn):
    functions = [call["function"] for call in turn.get("tool_calls") or ()]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]
