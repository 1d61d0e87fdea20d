import pytest

from toolwire import ConfigurationError, Request, RequestError, RunState, Tool, Usage
from toolwire.hooks import limit
from toolwire.testing import Call, Reply

NO_ARGUMENTS = {"type": "object", "properties": {}}
REQUEST = Request("Go.", tools=[Tool.from_schema("look", NO_ARGUMENTS, execute=str)])


def looking(cost=None):
    return Reply(calls=[Call("look"), Call("look")], usage=Usage(90, 10), cost=cost)


@pytest.mark.parametrize(
    ("limits", "cost", "steps"),
    [
        ({"tokens": 250}, None, 3),
        ({"tokens": 0}, None, 0),
        ({"tool_calls": 4}, None, 2),
        ({"cost": 1}, 0.25, 4),
        ({"cost": 1, "price": lambda response: response.usage.input_tokens / 90}, None, 1),
        ({"cost": 1, "price": pytest.fail}, 0.5, 2),
    ],
)
async def test_a_run_stops_at_its_limit(client, server, limits, cost, steps):
    server.default = looking(cost)
    result = await client.run(server.model("chat"), REQUEST, before_step=limit(**limits)).result()
    assert (result.stop_reason, len(result.steps), result.pending) == ("stopped", steps, [])


async def test_a_limit_counts_across_a_resume(client, server):
    server.default = looking()
    first = client.run(server.model(), REQUEST, max_steps=2)
    await first.result()
    state = RunState.loads(first.state.dumps())
    await client.run(server.model(), REQUEST, state=state, before_step=limit(tokens=300)).result()
    assert len(server.requests) == 3


async def test_a_cost_limit_with_no_price_is_an_error(client, server):
    server.default = looking()
    with pytest.raises(ConfigurationError, match="price="):
        await client.run(server.model(), REQUEST, before_step=limit(cost=1)).result()


@pytest.mark.parametrize("value", [-1, "5", float("nan")])
def test_a_limit_is_a_number(value):
    with pytest.raises(RequestError, match="tokens"):
        limit(tokens=value)
