"""A handoff, and a sub-agent that needs approval, with a real model."""

import pytest

from toolwire import DEFER, Agent, Client, HandedOff, NestedEvent, Request, RunState, Tool

pytestmark = pytest.mark.live

QUESTION = "What is the weather in Paris?"


@pytest.fixture
def protocol():
    return "chat"


@pytest.fixture
def cities():
    return []


@pytest.fixture
def forecaster(live_model, cities):
    @Tool.make
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "It is 18 degrees and sunny."

    def ask_again(step):
        """A small model would only echo the transfer's result, so it gets just the question."""
        handed_off = step.progress.agent and len(step.progress.steps) == 1
        return step.with_request(messages=QUESTION) if handed_off else None

    request = Request([], tools=[get_weather], tool_choice="required", max_tokens=50)
    return Agent(live_model, request, name="weather", before_step=ask_again)


def front_desk(model, tool, **settings):
    request = Request([], tools=[tool], tool_choice="required", max_tokens=50)
    return Agent(model, request, name="desk", max_steps=4, **settings)


async def test_a_handoff_gives_the_conversation_to_another_agent(live_model, forecaster, cities):
    desk = front_desk(live_model, forecaster.handoff("Get the current weather."))
    async with Client() as client:
        run = client.run(desk, QUESTION)
        events = [event async for event in run]
    assert HandedOff("weather") in events
    assert (run.progress.stop_reason, run.progress.agent, cities) == ("done", "weather", ["Paris"])
    assert "18" in run.progress.text


async def test_a_sub_agent_s_call_suspends_the_run(live_model, forecaster, cities):
    tool = forecaster.tool("Get the current weather. The task is the whole question.")
    desk = front_desk(live_model, tool, approve=lambda call: call.name == "weather" or DEFER)
    async with Client() as client:
        run = client.run(desk, QUESTION)
        assert any([isinstance(event, NestedEvent) async for event in run])
    [call] = run.progress.pending
    assert (call.name, cities) == ("get_weather", [])
    async with Client() as client:
        state = RunState.loads(run.state.dumps()).approve(call, {"city": "Paris"})
        result = await client.run(desk, state=state).result()
    assert (result.stop_reason, cities) == ("done", ["Paris"])
    assert "18" in result.steps[0].results[0].text
