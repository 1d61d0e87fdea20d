import pytest

from toolwire import Client, Request, Tool, Usage
from toolwire.providers import LlamaCpp, OpenAI
from toolwire.testing import Call, Reply

PING = Tool.from_schema("ping", {"type": "object", "properties": {}})


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages"])
def test_what_it_ignores_is_enforced(protocol):
    tools = [PING, Tool.from_schema("pong", PING.schema)]
    request = Request("Hi", tools=tools, tool_choice="ping", output=list[int])
    prepared = Client().prepare(LlamaCpp().model("m", protocol), request)
    assert prepared.body["tool_choice"] in ("required", {"type": "any"})
    assert ("ping" in str(prepared.body), "pong" in str(prepared.body)) == (True, False)
    [warning] = prepared.warnings
    assert "system text" in warning


@pytest.mark.parametrize(
    ("provider", "max_tokens", "finish"),
    [(LlamaCpp, 21, "length"), (LlamaCpp, 22, "tool_calls"), (OpenAI, 21, "tool_calls")],
)
async def test_truncation_that_it_calls_completed(client, server, provider, max_tokens, finish):
    server.script(Reply(calls=[Call("ping", "")], usage=Usage(9, 21)))
    model = provider(api_key="dummy", base_url=server.url).responses("m")
    reply = await client.generate(model, Request("Hi", tools=[PING], max_tokens=max_tokens))
    assert (reply.finish_reason, reply.tool_calls[0].complete) == (finish, finish != "length")
