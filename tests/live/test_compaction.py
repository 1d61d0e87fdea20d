"""A conversation three times as long as the real model's context."""

import pytest

from toolwire import Client, Request, RunState, providers
from toolwire.hooks import compact

pytestmark = [pytest.mark.live, pytest.mark.parametrize("protocol", ["chat"])]

CONTEXT = 2048  # What `make test-live` starts the server with.


async def test_a_conversation_outgrows_the_context(live_model):
    async with Client() as client:
        hook = compact(client, above=CONTEXT // 2, keep=1)
        state, total, turn = RunState([]), 0, 0
        while total < 3 * CONTEXT:
            turn += 1
            diary = " ".join(f"On day {turn}-{hour} the river was calm." for hour in range(25))
            question = f"{diary}\nHow was the river? Answer in one word."
            run = client.run(
                live_model,
                Request([], max_tokens=20),
                state=state.add(question),
                before_step=hook,
                max_steps=turn,
            )
            result, state = await run.result(), run.state
            total += await client.count_tokens(counting(live_model), question)
            assert result.text
    assert len(result.hook_responses) >= 3
    assert max(step.response.usage.input_tokens for step in result.steps) < CONTEXT


def counting(model):
    """llama.cpp counts tokens over Messages."""
    return providers.Anthropic(base_url=model.provider.base_url, api_key="unused").model(model.id)
