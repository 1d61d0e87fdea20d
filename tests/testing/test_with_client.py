"""One script means the same to toolwire's client in each protocol."""

import pytest

from toolwire import Client, Request, Tool
from toolwire.core.response import Usage
from toolwire.testing import Call, Reply

pytestmark = pytest.mark.parametrize("protocol", ["responses", "chat", "messages"])


@Tool.make(strict=True)
def weather(city: str) -> str:
    """Forecast for a city."""
    return f"Sunny in {city}"


async def test_a_tool_loop(server, protocol):
    calls = [Call("weather", {"city": city}) for city in ("Paris", "Oslo")]
    usage = Usage(100, 20, 30, 10, 5)
    server.script(Reply("Looking.", reasoning="Two cities.", calls=calls, usage=usage), "Sunny.")
    request = Request("Weather?", tools=[weather])
    async with Client() as client, client.run(server.model(protocol), request) as run:
        result = await run.result()

    first = result.steps[0].response
    assert (first.text, first.reasoning, first.usage) == ("Looking.", "Two cities.", usage)
    assert b"Sunny in Oslo" in server.requests[1].body
    assert result.text == "Sunny."


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("finish", ["stop", "length", "content_filter"])
async def test_finish_reasons_and_refusals(server, protocol, finish, stream):
    server.script(Reply("Once upon", finish=finish), Reply(refusal="I cannot."))
    async with Client() as client:
        model = server.model(protocol)
        first, second = [
            await client.generate(model, Request("Go", max_tokens=9), stream=stream)
            for _ in range(2)
        ]
    assert (first.text, first.finish_reason) == ("Once upon", finish)
    assert (second.text, second.refusal) == ("", "I cannot.")
