"""The main job against a real model. No test here works around the server."""

import pytest

from toolwire import Client, Request, TextDelta, Tool, ToolCallDelta, ToolResultReady

pytestmark = [
    pytest.mark.live,
    pytest.mark.parametrize("protocol", ["responses", "chat", "messages"]),
]


@pytest.mark.parametrize("strict", [True, False, None])
async def test_a_streamed_tool_loop(live_model, protocol, strict):
    cities = []

    @Tool.make(strict=strict)
    async def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "It is 18 degrees and sunny."

    request = Request("What is the weather in Paris?", tools=[get_weather], max_tokens=200)
    async with Client() as client:
        [sent] = client.prepare(live_model, request).body["tools"]
        async with client.run(live_model, request, max_steps=3) as run:
            events = [event async for event in run]
            result = await run.result()

    def of(kind):
        return [event for event in events if isinstance(event, kind)]

    sent = sent["function"] if protocol == "chat" else sent
    assert sent.get("strict", "absent") == ("absent" if strict is None else strict)
    assert cities == ["Paris"]
    first, last = result.steps
    [call] = first.response.tool_calls
    assert (first.response.finish_reason, last.response.finish_reason) == ("tool_calls", "stop")
    assert "".join(delta.text for delta in of(ToolCallDelta)) == call.raw_arguments
    assert [event.result.call_id for event in of(ToolResultReady)] == [call.id]
    assert len(of(TextDelta)) > 1
    assert "".join(delta.text for delta in of(TextDelta)).endswith(result.text)
    assert "18" in result.text
    assert 0 < first.response.usage.input_tokens < last.response.usage.input_tokens


async def test_calls_in_quick_succession_streamed_and_plain(live_model):
    """llama.cpp offers keep-alive and then closes, which must not cost the caller a retry."""
    request = Request("Say hello.", max_tokens=16)
    async with Client(max_retries=0) as client:
        for stream in [True, True, True, False, True]:
            response = await client.generate(live_model, request, stream=stream)
            assert response.text
            assert response.usage.output_tokens > 0
