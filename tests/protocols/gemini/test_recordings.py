import json

from tests.protocols.gemini.sample import model_for
from tests.support.recordings import body_of, mismatches, replay
from toolwire import Client, Request, Response
from toolwire.providers import Google


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("gemini", model_for) == {}


async def test_every_plain_reply_goes_back_part_for_part():
    model, compared = Google().model("gemini-3-flash-preview"), 0
    for recording, response in await replay("gemini", model_for):
        if recording["stream"] or not isinstance(response, Response):
            continue
        [candidate] = json.loads(body_of(recording))["candidates"]
        received = candidate.get("content", {}).get("parts", [])
        turns = Client().prepare(model, Request(["Hi", response.message])).body["contents"]
        sent = [part for turn in turns if turn["role"] == "model" for part in turn["parts"]]
        for part in sent:
            if part.get("thoughtSignature") == "skip_thought_signature_validator":
                del part["thoughtSignature"]
        assert joined(sent) == joined(received), recording["id"]
        compared += 1
    assert compared


def joined(parts):
    """Neighbouring parts that are nothing but text count as one."""
    result = []
    for part in parts:
        if result and list(part) == list(result[-1]) == ["text"]:
            part = {"text": result.pop()["text"] + part["text"]}
        result.append(part)
    return result
