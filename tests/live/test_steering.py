"""Resuming and falling back, with a real model."""

import socket

import pytest

from toolwire import DEFER, Client, Request, RunState, StepRestarted, Tool, providers
from toolwire.hooks import fallback

pytestmark = [
    pytest.mark.live,
    pytest.mark.parametrize("protocol", ["responses", "chat", "messages"]),
]


def asking(cities):
    @Tool.make
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "It is 18 degrees and sunny."

    return Request("What is the weather in Paris?", tools=[get_weather], max_tokens=200)


async def test_a_deferred_call_is_resumed_from_stored_text(live_model):
    cities = []
    async with Client() as client:
        run = client.run(live_model, asking(cities), approve=lambda call: DEFER)
        assert ((await run.result()).stop_reason, cities) == ("pending", [])
    async with Client() as client:
        state = RunState.loads(run.state.dumps()).approve(run.state.pending[0])
        result = await client.run(live_model, asking(cities), state=state).result()
    assert (result.stop_reason, cities) == ("done", ["Paris"])
    assert "18" in result.text


async def test_a_run_falls_back_from_a_dead_server(live_model):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/v1"
        dead = providers.OpenAI(api_key="unused", base_url=url).model("gone")
        async with Client(max_retries=0) as client:
            run = client.run(dead, asking([]), on_error=fallback(live_model))
            events = [event async for event in run]
    assert isinstance(events[0], StepRestarted)
    assert "18" in run.progress.text
