import json

from tests.protocols.responses.sample import model_for
from tests.support.recordings import mismatches, replay
from toolwire import Response
from toolwire.testing import RawReply


async def test_every_recording_gives_its_expected_values():
    assert await mismatches("openai-responses", model_for) == {}


async def test_a_recorded_stream_says_what_its_final_response_says(client, server):
    def meaning(response):
        calls = [(call.id, call.name, call.arguments) for call in response.tool_calls]
        kinds = [type(part) for part in response.message.parts]
        return response.text, calls, kinds, response.citations, response.usage

    compared = 0
    for recording, streamed in await replay("openai-responses", model_for):
        if recording["stream"] and isinstance(streamed, Response):
            lines = recording["response"]["body"].split("\n")
            last = [line for line in lines if line.startswith("data: {")][-1]
            server.script(RawReply(json.dumps(json.loads(last[6:])["response"])))
            plain = await client.generate(model_for(server.url), "Hello", stream=False)
            assert meaning(plain) == meaning(streamed), recording["id"]
            compared += 1
    assert compared > 100
