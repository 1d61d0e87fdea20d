from dataclasses import dataclass

import pytest

from toolwire import OutputMismatchError, ProviderError, Request, ServerError, Tool, Usage
from toolwire.hooks import fallback, retry_output
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer

NO_ARGUMENTS = {"type": "object", "properties": {}}


@dataclass
class Person:
    age: int


@pytest.mark.parametrize(
    "error",
    [*map(ErrorReply, (401, 402, 404, 429, 503)), ErrorReply(400, code="context_length_exceeded")],
)
async def test_fallback_moves_the_run_to_another_model_for_good(client, server, error):
    look = Reply(calls=[Call("look")])
    server.script(look)
    server.default = error
    request = Request("Go.", tools=[Tool.from_schema("look", NO_ARGUMENTS, execute=str)])
    async with ScriptedServer(look, "Done.") as other:
        hook = fallback(other.model("messages"))
        result = await client.run(server.model(), request, on_error=hook).result()
    assert (result.text, len(result.steps), len(other.requests)) == ("Done.", 3, 2)


async def test_fallback_leaves_a_bad_request_alone(client, server):
    server.script(ErrorReply(400), "Not reached.")
    with pytest.raises(ProviderError):
        await client.run(server.model(), "Go.", on_error=fallback(server.model("chat"))).result()


async def test_fallback_tries_each_model_once(client, server):
    server.default = ErrorReply(500, headers={"x-should-retry": "false"})
    hook = fallback(server.model(id="b"), server.model(id="c"))
    with pytest.raises(ServerError):
        await client.run(server.model(id="a"), "Go.", on_error=hook).result()
    assert [request.json["model"] for request in server.requests] == ["a", "b", "c"]


@pytest.mark.parametrize("websocket", [False, True])
async def test_retry_output_shows_the_model_what_did_not_fit(client, server, websocket):
    server.script(*(Reply(text, usage=Usage(10, 1)) for text in ('{"age": "old"}', '{"age": 80}')))
    request = Request("Who?", output=Person)
    run = client.run(server.model(), request, on_error=retry_output(1), websocket=websocket)
    result = await run.result()
    assert (result.output, result.usage) == (Person(80), Usage(20, 2))
    _, wrong, complaint = server.requests[1].json["input"]
    assert "old" in str(wrong) and "age" in str(complaint)


async def test_retry_output_gives_up_and_every_reply_is_counted(client, server):
    server.default = Reply("No idea.", usage=Usage(10, 1))
    request = Request("Who?", output=Person)
    with pytest.raises(OutputMismatchError) as caught:
        await client.run(server.model(), request, on_error=retry_output(2)).result()
    assert caught.value.run.usage == Usage(30, 3)
