import pytest
from attrs import evolve

from toolwire import (
    STOP,
    ContextOverflowError,
    Message,
    Request,
    RequestError,
    ServerError,
    StepRestarted,
    TextDelta,
    Tool,
)
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer, StreamError


@Tool.make
def look() -> str:
    return "a view"


LOOK = Reply(calls=[Call("look")])
REQUEST = Request("Go.", tools=[look])


def at_step(number, change):
    return lambda step: change(step) if len(step.progress.steps) + 1 == number else None


def kinds(request):
    return [item.get("role", item["type"]) for item in request.json["input"]]


async def test_a_changed_step_holds_from_then_on(client, server):
    server.script(LOOK, LOOK, "Done.")

    async def steer(step):
        changed = step.add("Be brief.").with_request(temperature=0.5)
        return evolve(changed, model=server.model("chat"))

    result = await client.run(server.model(), REQUEST, before_step=at_step(2, steer)).result()
    assert [r.json.get("temperature") for r in server.requests] == [None, 0.5, 0.5]
    assert ["messages" in r.json for r in server.requests] == [False, True, True]
    assert [m.text for m in result.messages if m.role == "user"] == ["Go.", "Be brief."]


async def test_hooks_see_each_other_s_changes_and_one_can_stop_the_run(client, server):
    server.script(LOOK)
    hooks = [
        at_step(2, lambda step: step.with_request(messages="Start again.")),
        lambda step: STOP if step.request.messages[0].text == "Start again." else None,
    ]
    result = await client.run(server.model(), REQUEST, before_step=hooks).result()
    assert (result.stop_reason, result.messages) == ("stopped", [Message.user("Start again.")])
    assert result.steps[0].results[0].text == "a view"


async def test_a_tool_that_a_hook_took_away_does_not_run(client, server):
    server.script(LOOK, "Done.")
    run = client.run(server.model(), REQUEST, before_step=lambda step: step.with_request(tools=[]))
    assert "Unknown tool" in (await run.result()).steps[0].results[0].text


@pytest.mark.parametrize("answer", [True, "stop", REQUEST])
async def test_another_answer_is_an_error(client, server, answer):
    with pytest.raises(RequestError, match="before_step returned"):
        await client.run(server.model(), REQUEST, before_step=lambda step: answer).result()
    assert not server.requests


async def test_consumers_are_told_to_discard_a_failed_step(client, server):
    server.script(Reply("Half an", fault=StreamError()), "An answer.")
    shown = ""
    async for event in client.run(server.model(), "Go.", on_error=lambda error, step: step):
        if isinstance(event, StepRestarted):
            assert shown
            shown = ""
        elif isinstance(event, TextDelta):
            shown += event.text
    assert shown == "An answer."


async def test_recovery_ends_at_max_steps(client, server):
    server.default = ErrorReply(500, headers={"x-should-retry": "false"})
    with pytest.raises(ServerError):
        await client.run(server.model(), "Go.", on_error=lambda e, step: step, max_steps=3).result()
    assert len(server.requests) == 3


async def test_a_sub_agent_s_error_keeps_its_own_run(client, server):
    server.script(Reply(calls=[Call("delegate")]))
    async with ScriptedServer(ErrorReply(400, code="context_length_exceeded")) as inner:

        async def delegate() -> str:
            return (await client.run(inner.model(), "Child.").result()).text

        with pytest.raises(ContextOverflowError) as caught:
            await client.run(server.model(), Request("Go.", tools=[Tool.make(delegate)])).result()
    assert caught.value.run.messages == [Message.user("Child.")]


def edit_the_reply(step):
    first, reply, result = step.request.messages
    return step.with_request(messages=[first, Message.assistant("Edited.", reply.parts), result])


@pytest.mark.parametrize("over", ["websocket", "conversation"])
@pytest.mark.parametrize(
    ("change", "sent"),
    [
        (lambda step: step.add("Also."), ["function_call_output", "user"]),
        (edit_the_reply, ["user", "assistant", "function_call", "function_call_output"]),
        (lambda step: step.with_request(messages="Afresh."), ["user"]),
    ],
)
async def test_continuation_goes_on_only_while_the_history_grows(
    client, server, over, change, sent
):
    server.script(LOOK, "Done.")
    request = REQUEST if over == "websocket" else evolve(REQUEST, extra_body={"conversation": "c1"})
    settings = {"before_step": at_step(2, change), "websocket": over == "websocket"}
    assert (await client.run(server.model(), request, **settings).result()).text == "Done."
    last = server.requests[-1]
    continued = bool({"previous_response_id", "conversation"} & last.json.keys())
    assert (kinds(last), continued) == (sent, sent[0] == "function_call_output")


async def test_a_conversation_s_turn_is_not_sent_twice(client, server):
    server.default = ErrorReply(500)
    with pytest.raises(ServerError):
        await client.generate(server.model(), Request("Hi", extra_body={"conversation": "c1"}))
    assert len(server.requests) == 1
