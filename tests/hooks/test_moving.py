"""A run that moves to another protocol leaves the first one's options behind."""

import pytest
from attrs import evolve

import toolwire as tw
from toolwire import hooks
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer
from toolwire.wire.anthropic_messages import MessagesOptions
from toolwire.wire.openai_responses import ResponsesOptions

LOOK = tw.Tool.from_schema("look", {"type": "object", "properties": {}}, execute=lambda _: "seen")
FLEX = tw.Request(
    "Go.", tools=[LOOK], options=ResponsesOptions(service_tier="flex"), extra_body={"beta": 1}
)


@pytest.fixture
async def client():
    async with tw.Client(max_retries=0) as client:
        yield client


async def test_options_stay_behind_also_after_a_resume(client):
    async with ScriptedServer(ErrorReply(503), Reply(calls=[Call("look")]), "ok") as server:
        hook = hooks.fallback(server.model("messages"))
        agent = tw.Agent(
            server.model(), evolve(FLEX, messages=[]), on_error=hook, approve=lambda call: tw.DEFER
        )
        run = client.run(agent, "Go.")
        [call] = (await run.result()).pending
        state = tw.RunState.loads(run.state.dumps()).approve(call)
        result = await client.run(agent, state=state).result()
    assert result.text == "ok" and any("service_tier, beta" in text for text in result.warnings)
    assert ["beta" in r.json or "service_tier" in r.json for r in server.requests] == [
        True,
        False,
        False,
    ]


async def test_they_come_back_with_their_protocol(client):
    async with ScriptedServer(ErrorReply(503), ErrorReply(503), "ok") as server:
        hook = hooks.fallback(server.model("gemini"), server.model(id="other"))
        result = await client.run(server.model(), FLEX, on_error=hook).result()
    assert (server.requests[2].json["service_tier"], server.requests[2].json["beta"]) == ("flex", 1)
    assert not result.response.warnings


async def test_a_hook_may_give_the_new_model_its_own(client):
    def move(step):
        options = MessagesOptions(service_tier="auto")
        return evolve(step, model=claude).with_request(options=options)

    async with ScriptedServer("ok") as server:
        claude = server.model("messages")
        await client.run(server.model(), FLEX, before_step=move).result()
    assert server.requests[0].json["service_tier"] == "auto"


async def test_what_they_forbid_stays_forbidden(client):
    async with ScriptedServer(ErrorReply(503), "ok") as server:
        request = tw.Request("Go.", extra_body={"store": False})
        await client.run(
            server.model("chat"), request, on_error=hooks.fallback(server.model())
        ).result()
        assert server.requests[1].json["store"] is False

        server.script(ErrorReply(503), "ok")
        request = tw.Request("Go.", tools=[LOOK], extra_body={"tool_choice": "none"})
        claude, same = server.model("messages"), server.model(id="same")
        await client.run(server.model(), request, on_error=hooks.fallback(claude, same)).result()
        assert server.requests[-1].json["model"] == "same"
        with pytest.raises(tw.RequestError, match="tool_choice"):
            await client.run(
                server.model(), request, before_step=lambda s: evolve(s, model=claude)
            ).result()


async def test_a_cost_limit_needs_no_price_function(client):
    costly = Reply(calls=[Call("look")], usage=tw.Usage(100_000, 0))  # Half a dollar.
    async with ScriptedServer(default=costly) as server:
        request, limit = tw.Request("Go.", tools=[LOOK]), hooks.limit(cost=1.2)
        result = await client.run(server.model(id="gpt-5.5"), request, before_step=limit).result()
        assert (result.stop_reason, len(result.steps)) == ("stopped", 3)
        with pytest.raises(tw.ConfigurationError, match="price is not known"):
            await client.run(server.model(id="unheard-of"), request, before_step=limit).result()
