"""Handoffs and sub-agents, with approval, limits and resuming."""

import asyncio

import pytest
from attrs import evolve

from toolwire import (
    DEFER,
    STOP,
    Agent,
    AuthenticationError,
    ConfigurationError,
    HandedOff,
    NestedEvent,
    Request,
    RequestError,
    RunState,
    TextDelta,
    Tool,
    ToolCallPending,
    ToolContext,
    ToolDefinitionError,
    ToolResultReady,
    Usage,
    current_agent,
    dispatch,
)
from toolwire.hooks import limit
from toolwire.policy import default_strict, no_store
from toolwire.testing import Call, ErrorReply, Reply


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    async def refund(order: int, context: ToolContext) -> str:
        paid.append(order if context.value is None else (order, context.value))
        return "Refunded."

    return Tool.make(refund)


@pytest.fixture
def agent(server):
    def agent(name, *tools, **settings):
        request = Request([], system=f"You are {name}.", tools=tools)
        return Agent(server.model("chat", name), request, name=name, **settings)

    return agent


def calling(name, **arguments):
    return Reply(calls=[Call(name, arguments)], usage=Usage(100, 1))


def by_model(server, **scripts):
    server.default = lambda request: scripts[request.json["model"]].pop(0)


def models(server):
    return [request.json["model"] for request in server.requests]


def defer_refunds(call):
    return call.name != "refund" or DEFER


async def finished(run):
    await run.result()
    return RunState.loads(run.state.dumps())


async def test_a_handoff_survives_an_approval_and_holds_in_later_turns(
    client, server, agent, refund, paid
):
    triage = agent("triage", agent("billing", refund, approve=defer_refunds).handoff("Refunds."))
    server.script(calling("transfer_to_billing"), calling("refund", order=7), "Done.", "Welcome.")
    run = client.run(triage, "Refund order 7.", context="Ann")
    events = [event async for event in run]
    [call] = run.progress.pending
    assert HandedOff("billing") in events and events[-1] == ToolCallPending(call)

    state = (await finished(run)).approve(call)
    state = await finished(client.run(triage, state=state, context="Ann"))
    result = await client.run(triage, "Thanks.", state=state).result()
    assert (paid, result.agent, result.text) == ([(7, "Ann")], "billing", "Welcome.")
    assert models(server) == ["triage", "billing", "billing", "billing"]
    assert server.requests[-1].json["messages"][0]["content"] == "You are billing."


async def test_handoffs_may_form_a_cycle_which_the_first_agent_s_steps_bound(client, server, agent):
    billing = agent("billing", agent("triage").handoff("Back."), max_steps=50)
    triage = agent("triage", billing.handoff("Refunds."), max_steps=5)
    server.default = lambda request: calling(request.json["tools"][0]["function"]["name"])
    assert (await client.run(triage, "Go.").result()).stop_reason == "max_steps"
    assert models(server) == ["triage", "billing", "triage", "billing", "triage"]


async def test_a_handoff_s_siblings_belong_to_the_agent_that_called_them(
    client, server, agent, refund, paid
):
    links = [agent(name).handoff("Help.") for name in ("a", "b")]
    triage = agent("triage", refund, *links, approve=defer_refunds)
    calls = [Call("transfer_to_a"), Call("transfer_to_b"), Call("refund", {"order": 1})]
    server.script(Reply(calls=calls), "Done.")
    state = await finished(client.run(triage, "Go."))
    result = await client.run(triage, state=state.approve(state.pending[0].id)).result()
    assert [each.outcome for each in result.steps[0].results] == ["ok", "declined", "ok"]
    assert (paid, models(server)) == ([1], ["triage", "a"])


async def test_a_run_that_was_handed_to_an_unknown_agent_is_refused(client, server, agent):
    server.script(calling("transfer_to_billing"), "Hello.")
    state = await finished(client.run(agent("triage", agent("billing").handoff("Bills.")), "Go."))
    with pytest.raises(ConfigurationError, match="'billing'"):
        client.run(agent("triage"), "More.", state=state)


async def test_agents_can_hand_off_to_each_other_through_stand_ins(client, server, agent):
    def stand_in(name):
        return Agent(server.model(), name=name).handoff("Ask them.")

    team = [agent("billing", stand_in("tech")), agent("tech", stand_in("billing"))]
    triage = agent("triage", *(each.handoff("Help.") for each in team))
    names = ["billing", "tech", "billing"]
    server.script(*(calling(f"transfer_to_{name}") for name in names), "Done.")
    assert (await client.run(triage, "Go.").result()).text == "Done."
    assert models(server) == ["triage", *names]


def test_agents_that_cannot_be_told_apart_are_refused(agent, server):
    ways = [agent(name, agent("billing").handoff("Bills.")).handoff("Way.") for name in "ab"]
    twins = [agent("twin").tool("Helps.") for _ in range(2)]
    for tools in (ways, twins, [agent("triage").handoff("Itself.")]):
        with pytest.raises(ConfigurationError, match="Two different agents"):
            agent("triage", *tools)
    with pytest.raises(RequestError, match="name"):
        Agent(server.model()).tool("Helps.")


@pytest.mark.parametrize("link", ["tool", "handoff"])
@pytest.mark.parametrize("own", [None, lambda call: True, lambda call: DEFER])
async def test_no_agent_escapes_the_first_one_s_approve(
    client, server, agent, refund, paid, link, own
):
    tool = getattr(agent("billing", refund, approve=own), link)("Refunds.")
    arguments = {"task": "Refund."} if link == "tool" else {}
    server.script(calling(tool.name, **arguments), calling("refund", order=7), "No.", "No.")
    triage = agent("triage", tool, approve=lambda call: call.name != "refund")
    assert ((await client.run(triage, "Go.").result()).stop_reason, paid) == ("done", [])


async def test_one_approve_is_asked_once_and_the_last_sees_the_edits(
    client, server, agent, refund, paid
):
    asked = []

    def person(call):
        asked.append(call.arguments)
        return True

    inner = agent("inner", refund, approve=lambda call: call.with_arguments({"order": 8}))
    middle = agent("middle", inner.tool("Helps."), approve=person)
    server.script(calling("middle", task="a"), calling("inner", task="b"))
    server.script(calling("refund", order=7), "1", "2", "3")
    await client.run(agent("top", middle.tool("Helps."), approve=person), "Go.").result()
    assert (asked, paid) == ([{"task": "a"}, {"task": "b"}, {"order": 8}], [8])


async def test_a_call_two_levels_down_suspends_the_run_beside_its_siblings(
    client, server, agent, refund, paid
):
    inner = agent("inner", refund, approve=defer_refunds)
    top = agent(
        "top", agent("middle", inner.tool("Pays.")).tool("Asks."), agent("side").tool("Is.")
    )
    both = Reply(calls=[Call(name, {"task": "Do."}, id="call_0") for name in ("middle", "side")])
    again = [Reply(calls=[Call("refund", {"order": 7}, id="call_0")]), "Paid."]
    by_model(
        server,
        top=[both, "All done."],
        middle=[calling("inner", task="Pay."), "It is paid."],
        inner=again,
        side=["Aside."],
    )
    run = client.run(top, "Go.")
    events = [event async for event in run]
    [call] = run.progress.pending
    middle, side = run.progress.response.tool_calls
    assert len({call.id, middle.id, side.id}) == 3
    assert NestedEvent(side, TextDelta("Aside.")) in events
    assert [event for event in events if _is_deep(event)][-1].event.event == ToolCallPending(call)
    assert (run.progress.stop_reason, run.progress.interrupted) == ("pending", [])

    state = await finished(client.run(top, state=await finished(run)))
    assert (state.pending, paid) == ([call], [])
    result = await client.run(top, state=state.approve(call, {"order": 8})).result()
    assert [each.text for each in result.steps[0].results] == ["It is paid.", "Aside."]
    assert (paid, result.text, len(result.charges)) == ([8], "All done.", 7)


def _is_deep(event):
    return isinstance(event, NestedEvent) and isinstance(event.event, NestedEvent)


async def test_no_timeout_runs_while_a_sub_agent_waits_for_a_person(
    client, server, agent, refund, paid
):
    async def slow_person(call):
        return await asyncio.sleep(1.2, True)

    helper = evolve(agent("helper", refund, approve=slow_person).tool("Helps."), timeout=1)
    server.script(calling("helper", task="Pay."), calling("refund", order=7), "Paid.", "Done.")
    result = await client.run(agent("top", helper), "Go.").result()
    assert (paid, result.steps[0].results[0].text) == ([7], "Paid.")


def hanging():
    began, ended = asyncio.Event(), []

    async def hang() -> str:
        began.set()
        try:
            return await asyncio.sleep(60, "late")
        finally:
            ended.append(True)

    return Tool.make(hang), began, ended


async def test_a_sub_agent_that_times_out_is_interrupted(client, server, agent):
    top = agent("top", evolve(agent("helper", hanging()[0]).tool("Helps."), timeout=0.2))
    by_model(server, top=[calling("helper", task="Go."), "Done."], helper=[calling("hang")])
    result = await client.run(top, "Go.").result()
    assert (result.text, result.steps[0].results[0].outcome) == ("Done.", "interrupted")


@pytest.mark.parametrize("how", ["stop", "cancel"])
async def test_stopping_or_cancelling_reaches_sub_agents(client, server, agent, how):
    hang, began, ended = hanging()
    top = agent("top", agent("middle", agent("inner", hang).tool("Is.")).tool("Is."))
    server.script(calling("middle", task="a"), calling("inner", task="b"), calling("hang"))
    run = client.run(top, "Go.")
    task = asyncio.create_task(_all(run))
    await began.wait()
    if how == "cancel":
        task.cancel()
        await asyncio.wait([task])
        assert [call.name for call in run.state.interrupted] == ["hang"]
    else:
        await run.stop()
        *_, inner, _, outer = await task
        assert isinstance(outer, ToolResultReady)
        assert outer.result.outcome == inner.event.event.result.outcome == "interrupted"
        assert (run.state.stop_reason, run.state.interrupted) == ("stopped", [])
    assert ended == [True]


async def _all(run):
    return [event async for event in run]


@pytest.mark.parametrize("link", ["tool", "handoff"])
@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({"before_step": limit(tool_calls=4)}, 3),
        ({"before_step": limit(tokens=300)}, 4),
        ({"max_steps": 2}, 4),
    ],
)
async def test_no_agent_escapes_the_first_one_s_limits(
    client, server, agent, refund, paid, link, settings, most
):
    tool = getattr(agent("billing", refund, max_steps=50), link)("Refunds.")
    greedy = Reply(calls=[Call("refund", {"order": 1})] * 2, usage=Usage(100, 1))
    first = calling(tool.name, **({"task": "Go."} if link == "tool" else {}))
    by_model(server, triage=[first, "Done."], billing=[greedy] * 50)
    await client.run(agent("triage", tool, **settings), "Go.").result()
    assert 0 < len(paid) <= most


async def test_parallel_sub_agents_share_one_limit(client, server, agent, refund, paid):
    top = agent("top", agent("helper", refund).tool("Helps."), before_step=limit(tool_calls=7))
    greedy = Reply(calls=[Call("refund", {"order": 1})] * 3)
    by_model(server, top=[Reply(calls=[Call("helper", {"task": "Go."})] * 3)], helper=[greedy] * 9)
    assert ((await client.run(top, "Go.").result()).stop_reason, len(paid)) == ("stopped", 4)


async def test_a_sub_agent_that_failed_goes_on_where_it_was(client, server, agent, refund, paid):
    top = agent("top", agent("helper", refund).tool("Helps."))
    server.script(calling("helper", task="Pay."), calling("refund", order=7), ErrorReply(401))
    run = client.run(top, "Go.")
    with pytest.raises(AuthenticationError):
        await run.result()
    server.script("Paid.", "Done.")
    result = await client.run(top, state=RunState.loads(run.state.dumps())).result()
    assert (paid, result.steps[0].results[0].text) == ([7], "Paid.")


async def test_a_sub_agent_s_typed_answer_or_lack_of_one_is_the_result(client, server, agent):
    counts = Agent(server.model("chat", "counts"), Request([], output=list[int]), name="counts")
    top = agent(
        "top", counts.tool("Counts."), agent("mute", before_step=lambda _: STOP).tool("No.")
    )
    calls = [Call("counts", {"task": "Go."}), Call("mute", {"task": "Go."}), Call("mute")]
    server.script(Reply(calls=calls), '{"value": [1, 2]}', "Done.")
    typed, stopped, invalid = (await client.run(top, "Go.").result()).steps[0].results
    assert (typed.text, stopped.outcome, invalid.outcome) == ("[1,2]", "error", "error")


async def test_a_link_cannot_be_dispatched(client, server, agent):
    tool = evolve(agent("helper").tool("Helps."), manual=True)
    server.script(calling("helper", task="Go."), "Helped.", "Done.")
    state = await finished(client.run(agent("top", tool), "Go."))
    with pytest.raises(ToolDefinitionError, match="inside a run"):
        await dispatch([tool], state.pending[0])
    result = await client.run(agent("top", tool), state=state.approve(state.pending[0])).result()
    assert result.text == "Done."


async def test_approve_can_tell_a_tool_from_its_namesakes(client, server, agent, refund, paid):
    def approve(call):
        return (current_agent().name, call.namespace) == ("top", None) or DEFER

    top = agent(
        "top",
        refund,
        evolve(refund, namespace="eu"),
        agent("helper", refund).tool("Is."),
        approve=approve,
    )
    calls = [
        Call("refund", {"order": 1}),
        Call("eu_refund", {"order": 2}),
        Call("helper", {"task": "Go."}),
    ]
    by_model(server, top=[Reply(calls=calls)], helper=[calling("refund", order=3)])
    state = await finished(client.run(top, "Go."))
    assert (paid, [call.arguments["order"] for call in state.pending]) == ([1], [2, 3])
    result = await client.run(top, state=state.approve(state.pending[0])).result()
    assert (paid, len(result.pending)) == ([1, 2], 1)
    with pytest.raises(RequestError, match="current_agent"):
        current_agent()


async def test_the_first_agent_s_guardrail_sees_replies_after_a_handoff(client, server, agent):
    guard = lambda response, step: STOP if "secret" in response.text else None  # noqa: E731
    server.script(calling("transfer_to_billing"), "The secret.")
    triage = agent("triage", agent("billing").handoff("Bills."), after_reply=guard)
    result = await client.run(triage, "Go.").result()
    assert (result.stop_reason, result.text) == ("stopped", "")


async def test_thinking_that_is_bound_to_one_agent_is_not_sent_by_the_next(client, server, refund):
    model = server.model("messages", "claude-opus-5-5")
    billing = Agent(model, Request([], system="You refund.", tools=[refund]), name="billing")
    server.script(Reply(reasoning="First.", calls=[Call("transfer_to_billing")]))
    server.script(Reply(reasoning="Second.", calls=[Call("refund", {"order": 7})]), "Done.")
    await client.run(Agent(model, Request([], tools=[billing.handoff("Bills.")])), "Go.").result()
    assert [(b"First." in r.body, b"Second." in r.body) for r in server.requests[1:]] == [
        (False, False),
        (False, True),
    ]


@pytest.mark.parametrize("shared", [True, False])
async def test_a_handoff_keeps_the_history_of_a_provider_s_conversation(client, server, shared):
    stored = {"conversation": "c1"}
    billing = Agent(
        server.model(), Request([], extra_body=stored if shared else None), name="billing"
    )
    triage = Agent(
        server.model(), Request([], tools=[billing.handoff("Bills.")], extra_body=stored)
    )
    server.script(calling("transfer_to_billing"), "Done.")
    await client.run(triage, "Go.").result()
    last = server.requests[-1].json
    assert (len(last["input"]), "conversation" in last) == (1 if shared else 3, shared)


@pytest.mark.parametrize("link", ["handoff", "tool"])
@pytest.mark.parametrize(("own", "sent"), [(None, False), (True, True)])
@pytest.mark.parametrize("by_hook", [None, {"store": False}, {"extra_body": {"store": False}}])
async def test_store_false_is_inherited(client, server, link, own, sent, by_hook):
    other = Agent(server.model(), Request([], store=own), name="other")
    tool = getattr(other, link)("More.")
    hook = (lambda step: step.with_request(**by_hook)) if by_hook else None
    request = Request([], tools=[tool], store=None if by_hook else False)
    first = Agent(server.model(), request, before_step=hook, alternatives=[{"store": False}])
    server.script(calling(tool.name, **({"task": "Do."} if link == "tool" else {})), "A.", "B.")
    await (run := client.run(first, "Go.")).result()
    assert server.requests[1].json["store"] is sent
    if link == "handoff":
        await client.run(first, "More.", state=RunState.loads(run.state.dumps())).result()
        assert server.requests[2].json["store"] is sent


@pytest.mark.parametrize("link", ["handoff", "tool"])
async def test_a_policy_s_hold_on_the_conversation_is_inherited(client, server, link):
    def redact(request, model):
        kept = [m for m in request.messages if "4242" not in m.text]
        return evolve(request, messages=["Hello.", *kept], extra_headers={"x-key": "mine"})

    other = Agent(server.model(), Request([], tools=[hanging()[0]]), name="other")
    tool = getattr(other, link)("More.")
    policies = [redact, no_store, default_strict(True)]
    first = Agent(server.model("messages"), Request([], tools=[tool]), policy=policies)
    server.default = "Done."
    server.script(calling(tool.name, **({"task": "Card 4242."} if link == "tool" else {})))
    state = await finished(client.run(first, "Card 4242."))
    await client.run(first, ["4242 again.", "Well?"], state=state).result()
    for sent in server.requests[1 : 3 if link == "handoff" else 2]:
        assert b"4242" not in sent.body and sent.json["store"] is False
        assert "x-key" not in sent.headers and "strict" not in sent.json["tools"][0]


async def test_a_policy_s_hold_passes_through_every_agent_once(client, server, agent):
    def mark(request, model):
        return evolve(request, messages=["Mark.", *request.messages])

    last = agent("last", agent("helper").tool("Helps."), policy=mark)
    first = agent("first", agent("middle", last.handoff("On."), policy=mark).handoff("On."))
    server.script(calling("transfer_to_middle"), calling("transfer_to_last"))
    server.script(calling("helper", task="Go."), "Helped.", "Done.")
    await client.run(first, "Go.").result()
    assert [sent.body.count(b"Mark.") for sent in server.requests] == [0, 1, 1, 1, 1]


@pytest.mark.parametrize("most", [3, 3.5])
async def test_sub_agents_share_their_caller_s_concurrency(client, server, agent, most):
    running, counts = set(), []

    async def work(context: ToolContext) -> str:
        running.add(context.call.id)
        counts.append(len(running))
        await asyncio.sleep(0.05)
        running.remove(context.call.id)
        return "Worked."

    tool = Tool.make(work)
    top = agent("top", tool, agent("helper", tool).tool("Helps."), max_concurrent_tools=most)

    def answer(request):
        if request.json["messages"][-1]["role"] == "tool":
            return "Done."
        helpers = [Call("helper", {"task": "Go."})] * 2 if request.json["model"] == "top" else []
        return Reply(calls=[*helpers, *[Call("work")] * 3])

    server.default = answer
    await client.run(top, "Go.").result()
    assert len(counts) == 9 and max(counts) <= 3
