"""What hooks change holds after a resume, or the resume is refused."""

import asyncio
from dataclasses import dataclass

import pytest
from attrs import evolve

from toolwire import (
    DEFER,
    Agent,
    CacheHint,
    ConfigurationError,
    Request,
    RequestError,
    RunState,
    ServerError,
    Tool,
    ToolCallDelta,
    ToolCallStarted,
    ToolContext,
    ToolProgress,
    TransportError,
    providers,
)
from toolwire.hooks import fallback
from toolwire.testing import Call, ErrorReply, Reply


@Tool.make
async def pay() -> str:
    return "real"


@Tool.make(name="pay")
async def rehearse() -> str:
    return "dry"


@dataclass
class Total:
    amount: int


PAY = Reply(calls=[Call("pay")])


def first_step(change):
    return lambda step: None if step.progress.steps else change(step)


def paying(model, change=None, **settings):
    request = Request([], tools=[pay], extra_headers={"x-own": "sesame-own"})
    return Agent(model, request, before_step=change and first_step(change), **settings)


async def approved(client, agent):
    run = client.run(agent, "Go.", approve=lambda call: DEFER)
    [call] = (await run.result()).pending
    assert "sesame" not in run.state.dumps()
    return RunState.loads(run.state.dumps()).approve(call)


def keyed(server, key):
    return providers.OpenAI(api_key=f"sesame-{key}", base_url=server.url).chat("m")


async def test_plain_settings_need_no_listing(client, server):
    def change(step):
        headers = {**step.request.extra_headers, "traceparent": "00-1"}
        return step.with_request(
            system="Be brief.",
            stop=["END"],
            auto_cache=CacheHint("1h"),
            tool_choice=pay,
            tools=[evolve(pay, description="Pays.")],
            extra_headers=headers,
        )

    agent = paying(server.model("messages"), change)
    server.script(PAY, "Done.")
    await client.run(agent, state=await approved(client, agent)).result()
    first, second = server.requests
    assert [first.json[key] for key in ("system", "tools", "stop_sequences")] == [
        second.json[key] for key in ("system", "tools", "stop_sequences")
    ]
    assert ("tool_choice" in first.json, "tool_choice" in second.json) == (True, False)
    assert (second.headers["traceparent"], second.headers["x-own"]) == ("00-1", "sesame-own")


@pytest.mark.parametrize("named", [True, False])
async def test_other_values_are_found_by_name_or_the_error_says_what_to_list(client, server, named):
    private, headers = keyed(server, "private"), {"x-tenant": "sesame-tenant"}

    def change(step):
        step = step.with_request(tools=[rehearse], output=Total, extra_headers=headers)
        return evolve(step, model=private)

    def agent(*left_out):
        values = {"m": private, "t": rehearse, "o": Total, "h": headers}
        values = {key: value for key, value in values.items() if key not in left_out}
        listed = values if named else [*values.values()][::-1]
        return paying(keyed(server, "public"), change, alternatives=listed)

    server.script(PAY, '{"amount": 3}')
    state = await approved(client, agent() if named else agent(*"mtoh"))
    for key, what in zip(
        "mtoh", ["model openai:m", "tool pay", "type Total", "x-tenant"], strict=True
    ):
        with pytest.raises(
            ConfigurationError, match=f"{repr(key) if named else what}.*alternatives"
        ):
            client.run(agent(key), state=state)
    result = await client.run(agent(), state=state).result()
    assert (result.steps[0].results[0].text, result.output) == ("dry", Total(3))
    sent = server.requests[-1].headers
    assert (sent["authorization"], sent["x-tenant"]) == ("Bearer sesame-private", "sesame-tenant")


async def test_a_tenant_s_model_is_never_taken_for_another_s(client, server):
    def agent(*tenants):
        choose = lambda step: evolve(step, model=keyed(server, "carol"))  # noqa: E731
        return paying(server.model(), choose, alternatives=[keyed(server, t) for t in tenants])

    server.script(PAY, "Done.")
    state = await approved(client, agent("bob", "carol"))
    with pytest.raises(ConfigurationError):
        client.run(agent("alice"), state=state)
    await client.run(agent("alice", "bob", "carol"), state=state).result()
    assert server.requests[-1].headers["authorization"] == "Bearer sesame-carol"


async def test_a_fallback_holds_with_a_new_key(client, server):
    def agent(key):
        return paying(server.model(), on_error=fallback(keyed(server, key)))

    server.script(ErrorReply(401), PAY, "Done.")
    await client.run(agent("new"), state=await approved(client, agent("old"))).result()
    assert server.requests[-1].headers["authorization"] == "Bearer sesame-new"


def test_values_that_cannot_be_told_apart_are_refused(server):
    tools = [Tool.from_schema("pay", {"type": "object"}, execute=lambda _, n=n: n) for n in (1, 2)]
    with pytest.raises(ConfigurationError, match="could not tell apart"):
        Agent(server.model(), alternatives=tools)
    Agent(server.model(), alternatives=dict(zip("ab", tools, strict=True)))


async def test_an_approved_call_whose_tool_is_gone_is_refused(client, server):
    server.script(PAY)
    state = await approved(client, paying(server.model()))
    with pytest.raises(ConfigurationError, match="'pay'"):
        client.run(Agent(server.model()), state=state)


async def test_a_hook_s_change_is_applied_once_and_a_silent_hook_is_asked_again(client, server):
    asked = []
    hooks = [lambda step: step.add("Hurry.").noting("told", True), asked.append]
    server.script(ErrorReply(500, headers={"x-should-retry": "false"}), "Done.")
    run = client.run(server.model(), "Go.", before_step=hooks)
    with pytest.raises(ServerError):
        await run.result()
    state = RunState.loads(run.state.dumps())
    result = await client.run(server.model(), "Go.", before_step=hooks, state=state).result()
    assert [message.text for message in result.messages] == ["Go.", "Hurry.", "Done."]
    assert [step.notes for step in asked] == [{"told": True}] * 2


# Decisions and checkpoints


async def test_resuming_is_not_approving(client, server):
    saved = []
    server.script(PAY)
    request = Request("Go.", tools=[pay])
    await client.run(
        server.model(), request, approve=lambda c: DEFER, checkpoint=saved.append
    ).result()
    assert [state.calls[0].status for state in saved[:2]] == ["new", "deferred"]
    for state in saved:
        more = evolve(request, messages="No, cancel that!")
        result = await client.run(server.model(), more, state=state).result()
        assert (result.stop_reason, len(result.pending)) == ("pending", 1)
        assert result.messages[-1].text == "No, cancel that!"


async def test_a_turn_that_asked_does_not_go_on_unasked(client, server):
    agent = paying(server.model())
    server.script(PAY, PAY, "Done.", PAY, "Again.")
    run = client.run(agent, state=await approved(client, agent))
    [second] = (await run.result()).pending
    run = client.run(agent, state=run.state.approve(second))
    assert (await run.result()).text == "Done."
    assert (await client.run(agent, "Once more.", state=run.state).result()).text == "Again."


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse"])
async def test_a_decision_fits_one_call_whatever_ids_the_server_sends(client, server, protocol):
    agent = paying(server.model(protocol), approve=lambda call: DEFER)
    server.script(*[Reply(calls=[Call("pay", id="call_0")])] * 2, "Done.")
    state = await approved(client, agent)
    run = client.run(agent, state=state)
    ids = {e.id async for e in run if isinstance(e, ToolCallStarted | ToolCallDelta)}
    [call] = run.state.pending
    assert ids == {call.id} != {state.calls[0].call.id}
    with pytest.raises(RequestError, match="not waiting"):
        run.state.approve(state.calls[0].call.id)
    with pytest.raises(RequestError, match="differs"):
        run.state.approve(call.with_arguments({"all": True}))
    assert (await client.run(agent, state=run.state.approve(call.id)).result()).text == "Done."


async def test_hundreds_of_calls_share_their_checkpoints(client, server):
    saved = []
    server.script(Reply(calls=[Call("pay")] * 400), "Done.")
    agent = paying(
        server.model("chat"), approve=lambda call: asyncio.sleep(0, True), max_concurrent_tools=100
    )
    result = await client.run(agent, "Go.", checkpoint=saved.append).result()
    assert (len(result.steps[0].results), len(saved) < 40) == (400, True)


async def test_a_cancel_waits_for_the_checkpoint_and_the_call_stays_pending(client, server):
    saved, writing = [], asyncio.Event()

    async def save(state):
        if state.interrupted:
            writing.set()
            await asyncio.sleep(0.05)
        saved.append(state)

    server.script(PAY)
    task = asyncio.create_task(client.run(paying(server.model()), "Go.", checkpoint=save).result())
    await writing.wait()
    task.cancel()
    await asyncio.wait([task])
    assert [(len(s.interrupted), len(s.pending)) for s in saved[-2:]] == [(1, 0), (0, 1)]


async def test_a_call_that_was_never_sent_stays_pending(client, server):
    async def remote(context: ToolContext) -> str:
        error = TransportError("The server is gone.")
        error.unsent = context.call
        raise error

    saved = []
    server.script(Reply(calls=[Call("remote")]))
    request = Request("Go.", tools=[Tool.make(remote)])
    with pytest.raises(TransportError):
        await client.run(server.model(), request, checkpoint=saved.append).result()
    assert (len(saved[-1].pending), saved[-1].interrupted) == (1, [])


async def test_unread_progress_is_bounded_and_keeps_the_latest(client, server):
    async def flood(context: ToolContext) -> None:
        for number in range(50_000):
            context.report(number)

    server.script(Reply(calls=[Call("flood")]), "Done.")
    run = client.run(server.model(), Request("Go.", tools=[Tool.make(flood)]), progress=True)
    values = [event.value async for event in run if isinstance(event, ToolProgress)]
    assert values == list(range(50_000 - 4096, 50_000))


async def test_a_server_s_tools_are_found_as_it_lists_them_now(client, server):
    def agent(*listed):
        def follow(step):
            return step.with_request(tools=[evolve(tool, timeout=9) for tool in listed])

        follow.live_tools = lambda: listed
        return Agent(server.model("chat"), before_step=follow)

    server.script(PAY, "Done.")
    state = await approved(client, agent(pay, evolve(pay, name="withdrawn")))
    result = await client.run(agent(rehearse), state=state).result()
    assert result.steps[0].results[0].text == "dry"
