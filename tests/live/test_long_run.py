"""Fifty steps with a real model, through several compactions. Run with `-s` to see the counts."""

from collections import Counter

import pytest

from toolwire import Client, Message, Request, RunState, Tool, policy
from toolwire.hooks import compact

pytestmark = [pytest.mark.live, pytest.mark.parametrize("protocol", ["chat"])]

STEPS = 50
CONTEXT = 2048  # What `make test-live` starts the server with.
CITIES = ["Paris", "Oslo", "Lima", "Cairo", "Tokyo", "Rome", "Quito"]


@Tool.make(idempotent=True)
def get_forecast(city: str, days: int) -> str:
    """Get the weather forecast for a city."""
    return "Sunny."


async def test_fifty_steps(live_model):
    """Each turn is one call, which we close: this model stops calling once it has echoed one."""
    settings = {"max_tokens": 60, "extra_body": {"cache_prompt": True}}
    request = Request([], system="Use the tool.", tools=[get_forecast], **settings)
    state, counts = RunState([]), Counter()
    async with Client(policy=policy.repair_calls) as client:
        hook = compact(client, above=750, keep=1)
        for turn in range(STEPS):
            city, days = CITIES[turn % len(CITIES)], 2 + turn % 5
            question = f"Call get_forecast for {city} for {days} days in a <tool_call>."
            done = [Message.assistant("Sunny.")] if turn else []
            steering = {"before_step": hook, "on_error": hook, "max_steps": 1}
            run = client.run(live_model, request, state=state.add([*done, question]), **steering)
            result = await run.result()
            state, step = RunState.loads(run.state.dumps()), result.steps[-1]
            assert question in [message.text for message in result.messages]
            # The same replies give both counts: one that needed a repair was invalid without it.
            valid = sum(not answer.is_error for answer in step.results)
            repaired = any(note.startswith("repair_calls") for note in step.response.warnings)
            counts.update(
                calls=len(step.results), valid=valid, valid_unrepaired=valid * (not repaired)
            )
            print(turn, dict(counts), len(result.hook_responses), repr(step.response.text))
    summaries = [reply for reply in result.hook_responses if reply.finish_reason == "stop"]
    assert len(result.steps) == STEPS and len(summaries) >= 3
    assert max(step.response.usage.input_tokens for step in result.steps) < CONTEXT
    assert counts["valid"]
