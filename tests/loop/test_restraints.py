"""What the caller forbade does not happen, even if the server ignores the setting."""

from dataclasses import asdict, dataclass, field
from uuid import uuid4

import pytest
from attrs import evolve

from toolwire import (
    DEFER,
    HostedTool,
    Request,
    RunState,
    ServerError,
    Tool,
    ToolResultReady,
    Usage,
    hooks,
)
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer

PROTOCOLS = ["responses", "chat", "messages", "gemini", "converse"]
SECRET = "dummy-secret-0123456789"


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    def pay(amount: int = 1) -> str:
        ran.append(("pay", amount))
        return "paid " * 50

    def look() -> str:
        ran.append("look")
        return "seen"

    return [Tool.make(pay), Tool.make(look)]


def calling(*names):
    return Reply(calls=[Call(name) for name in names])


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_no_tool_runs_under_none(client, server, tools, ran, protocol):
    server.script(calling("pay", "ask"), "ok")
    ask = Tool.from_schema("ask", {"type": "object", "properties": {}})
    request = Request("Go.", tools=[*tools, ask], tool_choice="none")
    async with client.run(server.model(protocol), request, approve=pytest.fail) as run:
        told = [event.result async for event in run if isinstance(event, ToolResultReady)]
    assert (ran, run.progress.text, [result.is_error for result in told]) == ([], "ok", [True] * 2)


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_chosen_tool_stays_chosen_until_it_is_called(client, server, tools, ran, protocol):
    server.script(calling("pay"), calling("pay", "look"), calling("pay"), "ok")
    request = Request("Go.", tools=tools, tool_choice="look")
    result = await client.run(server.model(protocol), request).result()
    assert ran == ["look", ("pay", 1)]
    assert "Call look" in result.steps[0].results[0].text


async def test_a_chosen_tool_is_not_its_namesake_in_a_namespace(client, server, tools, ran):
    server.script(calling("shop_pay"), calling("pay"), "ok")
    request = Request(
        "Go.", tools=[tools[0], evolve(tools[0], namespace="shop")], tool_choice="pay"
    )
    result = await client.run(server.model("chat"), request).result()
    assert [step.results[0].is_error for step in result.steps[:2]] == [True, False]


async def test_choosing_a_hosted_tool_allows_no_function(client, server, tools, ran):
    server.script(calling("pay"), "ok")
    offered = [*tools, HostedTool({"type": "web_search"})]
    await client.run(
        server.model(), Request("Go.", tools=offered, tool_choice="web_search")
    ).result()
    assert ran == []


async def test_a_providers_own_form_and_a_policy_are_enforced(client, server, tools, ran):
    only = {
        "type": "allowed_tools",
        "mode": "auto",
        "tools": [{"type": "function", "name": "look"}],
    }
    server.script(calling("pay", "look"), "ok", calling("pay"), "ok")
    request = Request("Go.", tools=tools, extra_body={"tool_choice": only})
    await client.run(server.model(), request).result()
    async with type(client)(policy=lambda request, _: evolve(request, tool_choice="none")) as other:
        await other.run(server.model(), Request("Go.", tools=tools)).result()
    assert ran == ["look"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_one_call_in_each_reply(client, server, tools, ran, protocol):
    server.script(calling("look", "pay"), calling("pay"), "ok")
    request = Request("Go.", tools=tools, parallel_tool_calls=False)
    result = await client.run(server.model(protocol), request).result()
    assert ran == ["look", ("pay", 1)]
    assert [r.is_error for r in result.steps[0].results] == [False, True]


@pytest.mark.parametrize("most", [0, 3, 5])
async def test_a_limit_on_calls_holds_within_a_reply(client, server, tools, ran, most):
    server.default = calling(*["look"] * 4)
    limits = [hooks.limit(tool_calls=most), hooks.limit(tool_calls=100)]
    result = await client.run(
        server.model(), Request("Go.", tools=tools), before_step=limits
    ).result()
    assert (len(ran), result.stop_reason) == (most, "stopped")


async def test_refused_calls_stay_refused_after_a_resume(client, server, tools, ran):
    server.script(calling("look", "pay"), "ok")
    request = Request("Go.", tools=tools)
    limit = hooks.limit(tool_calls=1)
    run = client.run(server.model(), request, before_step=limit, approve=lambda call: DEFER)
    assert len((await run.result()).pending) == 1
    state = RunState.loads(run.state.dumps())
    await client.run(server.model(), request, state=state, approve=lambda call: True).result()
    assert ran == ["look"]


async def test_a_limit_on_tokens_estimates_missing_usage(client, server, tools):
    server.default = Reply(calls=[Call("pay")], usage=Usage())
    request, limit = Request("Go.", tools=tools), hooks.limit(tokens=1000)
    result = await client.run(server.model("chat"), request, before_step=limit).result()
    assert (result.stop_reason, result.usage) == ("stopped", Usage())
    assert 3 <= len(result.steps) <= 6


async def test_the_model_is_told_of_an_edit_after_a_resume(client, server, tools, ran):
    saved = []
    server.script(calling("pay", "look"), "ok", "ok")
    request = Request("Go.", tools=tools)

    def approve(call):
        return call.with_arguments({"amount": 77} if call.name == "pay" else {})

    await client.run(server.model(), request, approve=approve, checkpoint=saved.append).result()
    started = next(state for state in saved if state.interrupted)
    state = RunState.loads(started.dumps())
    await client.run(server.model(), request, state=state, approve=approve).result()
    for sent in server.requests[1:]:
        paid, seen = (str(item["output"]) for item in sent.json["input"][-2:])
        assert "77" in paid and "changed" not in seen


@pytest.mark.parametrize("protocol", ["responses", "chat"])
async def test_a_refusal_is_not_done(client, server, protocol):
    server.script(Reply(refusal="No."))
    result = await client.run(server.model(protocol), "Go.").result()
    assert (result.stop_reason, result.response.refusal) == ("cut_off", "No.")


async def test_a_result_has_the_warnings_of_all_steps(client, server, tools):
    server.script(calling("look"), calling("look"), "ok")

    def warn(step):
        return step.with_request(warnings=["late" if step.progress.steps else "early"])

    result = await client.run(
        server.model(), Request("Go.", tools=tools), before_step=warn
    ).result()
    assert result.warnings == ("early", "late")


def with_credentials(**settings):
    headers = {"X-Gateway": SECRET, "X-Request-Id": "r1"}
    return Request("Go.", extra_headers=headers, extra_query={"code": SECRET}, **settings)


async def test_credentials_do_not_follow_a_fallback(client, server):
    server.default = ErrorReply(503)
    async with ScriptedServer("ok") as other:
        fallback = hooks.fallback(server.model("responses", "second"), other.model())
        result = await client.run(server.model(), with_credentials(), on_error=fallback).result()
    assert {sent.headers["x-gateway"] for sent in server.requests} == {SECRET}
    [sent] = other.requests
    assert SECRET not in f"{sent.headers} {sent.query} {result.warnings}"
    assert sent.headers["x-request-id"] == "r1" and "X-Gateway, code" in result.warnings[0]


async def test_credentials_return_with_their_host(client, server, tools):
    server.script(calling("look"), "ok")
    async with ScriptedServer(calling("look")) as other:

        def route(step):
            if len(step.progress.steps) != 1:
                return evolve(step, model=server.model())
            headers = {**step.request.extra_headers, "X-Other": "its own"}
            return evolve(step, model=other.model()).with_request(extra_headers=headers)

        await client.run(server.model(), with_credentials(tools=tools), before_step=route).result()
    away, back = other.requests[0], server.requests[1]
    assert (away.headers["x-other"], away.headers.get("x-gateway")) == ("its own", None)
    assert (back.headers.get("x-other"), back.headers["x-gateway"]) == (None, SECRET)


async def test_a_stored_conversation_does_not_fall_back_to_another_host(client, server):
    server.default = ErrorReply(503)
    request = Request("And then?", extra_body={"conversation": "c1"})
    async with ScriptedServer("made up") as other:
        with pytest.raises(ServerError):
            await client.run(
                server.model(), request, on_error=hooks.fallback(other.model())
            ).result()
    assert other.requests == []


async def test_approve_sees_what_the_tool_gets_also_after_a_resume(client, server):
    seen, got = [], []

    @dataclass
    class Order:
        fields: dict[str, str]
        id: str = field(default_factory=lambda: uuid4().hex)

    def update(order: Order, force: bool = True) -> str:
        got.append({"order": asdict(order), "force": force})
        return "ok"

    def approve(call):
        seen.append(call.arguments)
        return DEFER if len(seen) == 1 else call

    server.script(Reply(calls=[Call("update", {"order": {"fields": {"role": "admin"}}})]), "ok")
    request = Request("Go.", tools=[Tool.make(update)])
    run = client.run(server.model("chat"), request, approve=approve)
    [pending] = (await run.result()).pending
    state = RunState.loads(run.state.dumps())
    result = await client.run(server.model("chat"), request, state=state, approve=approve).result()
    assert seen == got * 2 == [pending.arguments] * 2
    assert result.steps[0].results[0].text == "ok"
