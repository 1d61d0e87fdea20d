"""Turns, Stop, `after_reply`, and what is charged."""

import asyncio
import threading
import time

import pytest

from toolwire import (
    DEFER,
    STOP,
    Agent,
    AuthenticationError,
    Backoff,
    Client,
    Message,
    OutputMismatchError,
    Request,
    RequestError,
    ResponseDone,
    RunState,
    StepRestarted,
    TextDelta,
    Tool,
    ToolCallDone,
    Usage,
)
from toolwire.hooks import retry_output
from toolwire.testing import Call, Drip, ErrorReply, Reply, StreamError

PROTOCOLS = ["responses", "chat", "messages", "gemini", "converse"]


@Tool.make
async def look() -> str:
    return "a view"


LOOK = Reply(calls=[Call("look")], usage=Usage(100, 1))
REQUEST = Request("Go.", tools=[look])
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def texts(messages):
    return [message.text or message.role for message in messages]


async def ended(run):
    await run.result()
    return RunState.loads(run.state.dumps())


# Turns


async def test_each_turn_has_its_own_steps_text_and_messages(client, server):
    agent, state, said = Agent(server.model(), Request([], tools=[look]), max_steps=2), None, []
    for n in range(25):
        server.script(LOOK, Reply(f"answer {n}", usage=Usage(10, 1)))
        state = await ended(client.run(agent, f"question {n}", state=state))
        result = state.progress
        assert texts(result.new_messages) == [f"question {n}", "assistant", "tool", f"answer {n}"]
        said += result.new_messages
    assert (result.text, result.messages, state.turn) == ("answer 24", said, 24)
    assert result.usage == Usage(25 * 110, 50)


async def test_a_turn_keeps_its_messages_when_a_hook_drops_them(client, server):
    server.script("One.", LOOK, LOOK, "Two.", "Again.")

    def window(step):
        latest = step.request.messages[-2:]
        return (
            step.with_request(messages=["Summary.", *latest]) if step.progress.steps[1:] else None
        )

    state = await ended(client.run(server.model(), REQUEST))
    state = await ended(
        client.run(server.model(), REQUEST, state=state.add("More."), before_step=window)
    )
    assert texts(state.progress.new_messages) == ["More.", *["assistant", "tool"] * 2, "Two."]
    result = await client.run(server.model(), REQUEST, state=state.rewind(1).add("Other.")).result()
    assert texts(result.messages) == ["Go.", "One.", "Other.", "Again."]
    assert len(result.charges) == 5
    with pytest.raises(RequestError, match="no turn 2"):
        state.rewind(2)


async def test_a_request_s_messages_are_added_unless_the_run_has_them(client, server):
    server.default = "Yes."
    state = await ended(client.run(server.model(), "One?"))
    for messages, expected in [
        ("One?", ["One?", "Yes."]),
        ("Two?", ["One?", "Yes.", "Two?", "Yes."]),
        ([*state.messages, "Two?"], ["One?", "Yes.", "Two?", "Yes."]),
    ]:
        result = await client.run(server.model(), Request(messages), state=state).result()
        assert texts(result.messages) == expected


async def test_a_message_that_only_resembles_an_earlier_one_is_added(client, server):
    model, server.default = server.model(), "Yes."
    examples = ["One?", Message.assistant("No."), "Two?"]
    state = await ended(client.run(model, Request(examples)))
    result = await client.run(model, "One?", state=state).result()
    assert texts(result.new_messages) == ["One?", "Yes."]

    state = await ended(client.run(Agent(model), "One?"))
    result = await client.run(Agent(model), "One?", state=state).result()
    assert texts(result.messages) == ["One?", "Yes."] * 2

    server.script(ErrorReply(401))
    with pytest.raises(AuthenticationError):
        await (run := client.run(model, "More.", state=state)).result()
    again = Request([*run.state.messages, "More."])
    result = await client.run(model, again, state=run.state).result()
    assert texts(result.messages) == ["One?", "Yes.", "More.", "More.", "Yes."]


async def test_a_shortened_history_is_not_added_to_itself(client, server):
    model, server.default = server.model(), "Yes."
    request = Request([*["Old?", Message.assistant("Old.")] * 5, "One?"])
    state = await ended(
        client.run(model, request, before_step=lambda step: step.with_request(messages="One?"))
    )
    for messages in (state.messages, request.messages):
        result = await client.run(model, Request([*messages, "Two?"]), state=state).result()
        assert texts(result.messages) == ["One?", "Yes.", "Two?", "Yes."]

    request = Request([*state.messages, "Two?"], tools=[look])
    server.script(LOOK)
    state = await ended(client.run(model, request, state=state, approve=lambda call: DEFER))
    result = await client.run(model, request, state=state.approve(state.pending[0])).result()
    assert texts(result.new_messages) == ["Two?", "assistant", "tool", "Yes."]


async def test_a_message_that_equals_the_oldest_one_kept_is_added(client, server):
    def window(step):
        return step.with_request(messages=step.request.messages[-3:])

    state, server.default = None, "Yes."
    for said in ("Hello.", "More.", "Other.", "More."):
        state = await ended(client.run(server.model(), said, state=state, before_step=window))
    assert (state.turn, len(server.requests)) == (3, 4)


async def test_a_redacted_message_is_neither_stored_nor_added_again(client, server):
    def redact(step):
        return step.with_request(messages=["My card is ****.", *step.request.messages[1:]])

    request = Request("My card is 4242.", tools=[look])
    server.script(LOOK, "Done.")
    run = client.run(server.model(), request, before_step=redact, approve=lambda call: DEFER)
    state = await ended(run)
    assert "4242" not in state.dumps()
    await client.run(server.model(), request, state=state.approve(state.pending[0])).result()
    assert b"4242" not in server.requests[-1].body


async def test_a_rewind_past_a_summary_does_not_undo_a_redaction(client, server):
    def edit(step):
        *earlier, last = step.request.messages
        if last.role == "tool":
            hidden = Message.tool(earlier[-1].tool_calls[0], "****")
            return step.with_request(messages=[*earlier, hidden])
        return step.with_request(messages=["Summary.", last]) if last.text == "Three." else None

    agent, state = Agent(server.model(), Request([], tools=[look]), before_step=edit), None
    server.script(LOOK, "A.", "B.", "C.", "D.")
    for said in ("One.", "Two.", "Three."):
        state = await ended(client.run(agent, said, state=state))
    result = await client.run(agent, "Other.", state=state.rewind(1)).result()
    assert texts(result.messages) == ["One.", "assistant", "tool", "A.", "Other.", "D."]
    assert b"****" in server.requests[-1].body
    assert not any(b"a view" in request.body for request in server.requests)


def hidden(message):
    return Message(message.role, "****") if "SECRET" in message.text else message


REDACTIONS = {
    "edit": (lambda said: [*map(hidden, said)], ["One.", "****", "Two.", "B.", "****", "C."]),
    "delete": (
        lambda said: [each for each in said if "SECRET" not in each.text],
        ["One.", "Two.", "B.", "C."],
    ),
    "both": (
        lambda said: [hidden(each) for each in said if each.text != "SECRET a."],
        ["One.", "Two.", "B.", "****", "C."],
    ),
    "delete and add": (
        lambda said: [*(each for each in said if "SECRET" not in each.text), "Note."],
        ["One.", "Two.", "B.", "C."],
    ),
}


@pytest.mark.parametrize("summaries", [0, 1, 2])
@pytest.mark.parametrize("kind", REDACTIONS)
async def test_a_rewind_undoes_summaries_and_nothing_else(client, server, kind, summaries):
    redact, expected = REDACTIONS[kind]

    def edit(step):
        said = step.request.messages
        if said[-1].text == "Four.":
            return step.with_request(messages=redact(said))
        return (
            step.with_request(messages=["Summary.", said[-1]]) if "More" in said[-1].text else None
        )

    agent, state = Agent(server.model(), before_step=edit), None
    server.script("SECRET a.", "B.", "C.")
    server.default = "Yes."
    for said in ("One.", "Two.", "SECRET three.", "Four.", *["More."] * summaries):
        state = await ended(client.run(agent, said, state=state))
    assert texts(state.rewind(3).messages) == expected
    for earlier in (state, state.rewind(3)):
        assert texts(earlier.rewind(1).messages) == expected[: expected.index("Two.")]
        assert earlier.rewind(0).messages == []


@pytest.mark.parametrize("replacement", [[], ["****"]])
async def test_a_rewind_keeps_a_redaction_of_what_a_summary_kept(client, server, replacement):
    def edit(step):
        first, *rest = step.request.messages
        if rest and rest[-1].text == "Three.":
            return step.with_request(messages=[first, "Summary.", rest[-1]])
        if rest and rest[-1].text == "Four.":
            return step.with_request(messages=[*replacement, *rest])
        return None

    agent, state, server.default = Agent(server.model(), before_step=edit), None, "Yes."
    for said in ("SECRET", "Two.", "Three.", "Four."):
        state = await ended(client.run(agent, said, state=state))
    assert texts(state.rewind(1).messages) == [*replacement, "Yes."]


async def test_a_rewind_drops_a_summary_that_stands_before_the_turn_s_question(client, server):
    def edit(step):
        said = step.request.messages
        if len(step.progress.steps) == 3:
            return step.with_request(messages=["Summary.", said[2], *said[-2:]])
        return None

    agent = Agent(server.model(), Request([], tools=[look]), before_step=edit)
    server.script("A.", LOOK, LOOK, "B.")
    state = await ended(client.run(agent, "Two.", state=await ended(client.run(agent, "One."))))
    assert texts(state.messages)[:2] == ["Summary.", "Two."]
    assert texts(state.rewind(1).messages) == ["One.", "A."]


async def test_a_rewind_finds_its_turn_in_a_window_of_equal_messages(client, server):
    def window(step):
        return step.with_request(messages=step.request.messages[-3:])

    agent, state, server.default = Agent(server.model(), before_step=window), None, "Yes."
    for _ in range(4):
        state = await ended(client.run(agent, "More.", state=state))
    assert texts(state.rewind(3).messages) == ["More.", "Yes."]


async def test_context_before_a_question_is_no_edit_of_it(client, server):
    def insert(step):
        *earlier, last = step.request.messages
        return step.with_request(messages=[*earlier, "Context.", last])

    server.default = "Yes."
    state = await ended(client.run(server.model(), "One.", before_step=insert))
    assert (texts(state.inputs[0].messages), state.rewind(0).messages) == (["One."], [])


async def test_a_message_with_no_steps_left_is_answered(client, server):
    server.script(LOOK, "Cancelled.")
    settings = {"max_steps": 1, "approve": lambda call: DEFER}
    state = await ended(client.run(server.model(), REQUEST, **settings))
    state = await ended(
        client.run(
            server.model(), "No, cancel that!", state=state.decline(state.pending[0]), **settings
        )
    )
    assert (state.stop_reason, state.progress.text) == ("done", "Cancelled.")


async def test_a_forced_choice_holds_for_each_turn(client, server):
    agent = Agent(server.model(), Request([], tools=[look], tool_choice="required"))
    server.script(LOOK, "One.", LOOK, "Two.")
    await client.run(agent, "Again.", state=await ended(client.run(agent, "Go."))).result()
    assert [r.json.get("tool_choice") for r in server.requests] == ["required", None] * 2


async def test_a_hook_s_forced_choice_does_not_lift_the_agent_s_ban(client, server):
    def look_first(step):
        return None if step.progress.steps else step.with_request(tool_choice="look")

    agent = Agent(
        server.model(), Request([], tools=[look], tool_choice="none"), before_step=look_first
    )
    server.script(LOOK, LOOK, "Seen.", LOOK, "Seen.")
    state = await ended(client.run(agent, "Go."))
    result = await client.run(agent, "Again.", state=state).result()
    outcomes = [each.outcome for step in result.steps for each in step.results]
    assert outcomes == ["ok", "declined", "declined"]


async def test_each_turn_has_its_own_retries_of_the_output(client, server):
    agent = Agent(server.model(), Request([], output=CITY), on_error=retry_output(1))
    server.script("Oslo", "Oslo", "Rome", '{"city": "Rome"}')
    with pytest.raises(OutputMismatchError):
        await (failed := client.run(agent, "Norway?")).result()
    result = await client.run(agent, "Italy?", state=failed.state).result()
    assert result.output == {"city": "Rome"}


# Stop


@pytest.mark.parametrize("leave", [True, False])
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_stop_keeps_what_was_seen_for_any_provider(client, server, protocol, leave):
    server.script(Reply("one two three four", reasoning="Hmm.", calls=[Call("look")]))
    seen = ""
    async with client.run(server.model(protocol), REQUEST) as run:
        async for event in run:
            seen += event.text if isinstance(event, TextDelta) else ""
            if seen == "one two":
                await run.stop()
                if leave:
                    break
    result = await run.result()
    assert (result.stop_reason, result.text, seen) == ("stopped", "one two", "one two")
    assert len(result.charges) == 1
    state = await ended(client.run(server.model(), REQUEST, state=await ended(run)))
    assert (state.stop_reason, len(server.requests)) == ("stopped", 1)
    server.default = "Go on."  # It refuses a history that the real API would refuse.
    for other in PROTOCOLS:
        more = await client.run(server.model(other), REQUEST, state=state.add("And?")).result()
        assert texts(more.messages) == ["Go.", "one two", "And?", "Go on."]


async def test_another_task_can_stop_a_run(client, server):
    server.script(Reply("word " * 500, usage=Usage(500, 500), fault=Drip(delay=0.005)))
    saved, seen, began = [], [], asyncio.Event()
    run = client.run(server.model("messages"), "Go.", checkpoint=saved.append)

    async def read():
        async for event in run:
            seen.append(event)
            began.set()

    task = asyncio.create_task(read())
    await began.wait()
    await asyncio.gather(run.stop(), run.stop())
    assert saved[-1].stop_reason == "stopped"
    await task
    *deltas, done = seen
    assert "".join(delta.text for delta in deltas) == done.response.text == run.progress.text
    assert (run.progress.usage.input_tokens, task.cancelling()) == (500, 0)


async def test_stop_answers_every_open_call(client, server):
    began = threading.Event()

    def pay() -> str:
        began.set()
        time.sleep(0.2)
        return "receipt"

    async def hang() -> None:
        await asyncio.sleep(60)

    server.script(Reply(calls=[Call("hang"), Call("pay"), Call("look")]))
    request = Request("Go.", tools=[Tool.make(hang), Tool.make(pay), look])
    run = client.run(server.model(), request, max_concurrent_tools=2)
    task = asyncio.create_task(run.result())
    await asyncio.to_thread(began.wait)
    await run.stop()
    results = (await task).steps[0].results
    assert [result.outcome for result in results] == ["interrupted", "ok", "declined"]


@pytest.mark.parametrize("where", ["start", "tool", "before_step", "checkpoint", "approve"])
async def test_a_run_can_be_stopped_from_anywhere(client, server, where):
    async def stop(_=None) -> None:
        await run.stop()

    server.script(Reply(calls=[Call("stop")]))
    request = Request(
        "Go.", tools=[Tool.from_schema("stop", {"type": "object", "properties": {}}, execute=stop)]
    )
    run = client.run(
        server.model(), request, **({} if where in ("start", "tool") else {where: stop})
    )
    if where == "start":
        await stop()
    assert (await run.result()).stop_reason == "stopped"


# after_reply


async def test_after_reply_can_drop_a_reply_before_its_calls_run(client, server):
    server.script(Reply("Secret.", calls=[Call("look")], usage=Usage(100, 1)))
    run = client.run(server.model(), REQUEST, after_reply=lambda response, step: STOP)
    events = [event async for event in run]
    result = await client.run(server.model(), REQUEST, state=await ended(run)).result()
    assert (result.stop_reason, result.text, texts(result.messages)) == ("stopped", "", ["Go."])
    assert events[-1].rejected and not any(isinstance(event, ToolCallDone) for event in events)
    assert (result.usage, result.steps[0].results) == (Usage(100, 1), ())


async def test_after_reply_can_ask_again_until_the_steps_run_out(client, server):
    def polite(response, step):
        return None if "please" in response.text else step.add("Be polite.")

    server.script("Now.", "Now, please.")
    run = client.run(server.model(), "Go.", after_reply=polite)
    kinds = [type(event) async for event in run if not isinstance(event, TextDelta)]
    assert kinds == [ResponseDone, StepRestarted, ResponseDone]
    assert texts(run.progress.messages) == ["Go.", "Be polite.", "Now, please."]
    server.default = "Now."
    result = await client.run(server.model(), "Go.", after_reply=polite, max_steps=3).result()
    assert (result.stop_reason, result.text, len(result.steps)) == ("max_steps", "", 3)


async def test_after_reply_sees_replies_that_have_no_output(client, server):
    def check(response, step):
        seen.append(response.text)
        return None if response.tool_calls or response.output else STOP

    seen = []
    server.script(LOOK, "No JSON.", '{"value": [1]}')
    request = Request("Go.", tools=[look], output=list[int])
    run = client.run(server.model(), request, after_reply=check, on_error=retry_output(1))
    assert ((await run.result()).output, seen) == ([1], ["", "No JSON.", '{"value": [1]}'])


async def test_after_reply_sees_what_a_stop_would_keep(client, server):
    server.script("Secret words here.")
    async with client.run(server.model(), "Go.", after_reply=lambda response, step: STOP) as run:
        await anext(run)
        await run.stop()
    assert (run.progress.text, run.progress.messages) == ("", [Message.user("Go.")])


async def test_a_stop_is_no_error_for_a_guardrail_that_reads_the_output(client, server):
    server.script(Reply(['{"city"', ":", '"Oslo"', "}"]))
    request = Request("Go.", output=CITY)
    run = client.run(server.model(), request, after_reply=lambda reply, _: reply.output and STOP)
    await anext(run)
    await run.stop()
    result = await run.result()
    assert (result.stop_reason, result.messages) == ("stopped", [Message.user("Go.")])


async def test_no_checkpoint_parts_a_reply_that_does_not_fit_from_its_correction(client, server):
    server.default = lambda request: '{"city": "Oslo"}' if b"corrected" in request.body else "Oslo"
    agent, saved = Agent(server.model(), Request([], output=CITY), on_error=retry_output(1)), []
    await client.run(agent, "Go.", checkpoint=saved.append).result()
    assert len(saved) > 1
    for state in saved:
        result = await client.run(agent, state=RunState.loads(state.dumps())).result()
        assert (result.output, len(result.steps)) == ({"city": "Oslo"}, 2)


# Charges


async def test_every_call_inside_a_run_is_charged_once(client, server):
    async def ask(tokens):
        server.script(Reply("x", usage=Usage(tokens, 0)))
        async with Client() as another:
            return await another.generate(server.model(), "Hi")

    async def hook(step):
        return None if step.progress.steps else step.counting(await ask(1))

    async def approve(call):
        return bool(await ask(10))

    def in_thread() -> str:
        return asyncio.run(ask(100)).text

    replies = iter(
        [Reply(calls=[Call("in_thread")], usage=Usage(1000, 0)), Reply("ok", usage=Usage())]
    )
    server.default = lambda request: next(replies)
    request = Request("Go.", tools=[Tool.make(in_thread)])
    state = await ended(client.run(server.model(), request, before_step=hook, approve=approve))
    assert state.progress.usage.input_tokens == 1111


async def test_an_agent_s_retries_restart_a_broken_reply_and_count_it(client, server):
    server.script(Reply("Half an", usage=Usage(50, 2), fault=StreamError()))
    server.script(Reply("Whole.", usage=Usage(50, 1)))
    hooked = []
    agent = Agent(
        server.model("messages"),
        max_retries=1,
        backoff=Backoff(first=0.001),
        before_step=hooked.append,
    )
    run = client.run(agent, "Go.")
    assert StepRestarted in [type(event) async for event in run]
    assert (run.progress.text, run.progress.usage.input_tokens, len(hooked)) == ("Whole.", 100, 1)


@pytest.mark.parametrize(("added", "ending"), [("Again.", "done"), ([], "max_steps")])
async def test_after_a_failure_only_a_message_begins_a_turn(client, server, added, ending):
    server.script(LOOK, ErrorReply(401), LOOK, "Seen.")
    agent = Agent(server.model(), Request([], tools=[look]), max_steps=2)
    with pytest.raises(AuthenticationError):
        await (failed := client.run(agent, "Go.")).result()
    run = client.run(agent, added, state=RunState.loads(failed.state.dumps()))
    result = await run.result()
    assert (result.stop_reason, result.new_messages[0].text) == (ending, added or "Go.")
    assert not run.state.failed
