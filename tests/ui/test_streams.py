"""Turns, and the streams that follow them, as they are on the wire."""

import asyncio
import json
import socket
from contextlib import aclosing

import pytest
from yarl import URL

from tests.ui.support import (
    Shop,
    calling,
    chunks_of,
    decision,
    every_engine,
    read_until,
    text_of,
    user_message,
)
from toolwire import Agent, NextStep, Request, Tool, hooks
from toolwire.runs import StoredRun, TurnEnded
from toolwire.testing import ErrorReply, Reply, Reset, Stall

HELLO = user_message("Hello")
ASKED = {"id": "m1", "role": "user", "content": "Hello"}


def texts(messages):
    return ["".join(p["text"] for p in m["parts"] if p["type"] == "text") for m in messages]


@every_engine
async def test_a_turn(ann, server):
    server.script("Hi there.")
    async with ann.post(HELLO) as response:
        body = await response.read()
    assert response.headers["x-vercel-ai-ui-message-stream"] == "v1"
    assert response.headers["x-accel-buffering"] == "no"
    assert body.endswith(b"data: [DONE]\n\n")
    assert [chunk["type"] for chunk in chunks_of(body)] == [
        *("start", "start-step", "text-start", "text-delta", "text-delta", "text-end"),
        *("finish-step", "finish"),
    ]
    messages = await ann.get()
    assert [m["id"] for m in messages] == ["m1", chunks_of(body)[0]["messageId"]]
    assert texts(messages) == ["Hello", "Hi there."]
    assert await ann.status("GET", "chat/stream") == 204


@every_engine
async def test_a_request_that_is_sent_again_is_answered_once(ann, server):
    server.script("One.", "Two.", "Three.")
    for message, text in [(HELLO, "One."), (user_message("More", "m2"), "Two.")]:
        assert [text_of(await ann.send(message)) for _ in range(2)] == [text, text]
    assert await ann.send(HELLO) == 409
    for _ in range(2):
        assert "Three." in json.dumps(await ann.run({"id": "m3", "role": "user", "content": "Go"}))
    assert len(server.requests) == 3


@every_engine
async def test_two_clicks_regenerate_once(ann, server, shop):
    server.default = "Yes."
    await ann.send(HELLO)
    await ann.send(user_message("Edited"), messageId="m1")
    for _ in range(10):
        await asyncio.gather(*(ann.send(HELLO, trigger="regenerate-message") for _ in range(5)))
        assert texts(await ann.get()) == ["Edited", "Yes."]


@every_engine
async def test_a_tab_that_missed_an_edit_is_told_to_reload(ann, server):
    server.default = "Yes."
    second = user_message("More", "m2")
    await ann.send(HELLO)
    await ann.send(second)
    await ann.send(user_message("Edited"), messageId="m1")
    assert await ann.send(second, trigger="regenerate-message") == 409
    assert texts(await ann.get()) == ["Edited", "Yes."]


@every_engine
async def test_a_message_during_a_turn_is_refused(ann, server):
    server.script(Reply("one two", fault=Stall(after_events=-1)), "Next.")
    async with ann.post(HELLO) as response:
        await read_until(response, b"two")
        assert await ann.send(user_message("More", "m2")) == 409
        assert await ann.send(HELLO, trigger="regenerate-message") == 409
        assert await ann.status("POST", "chat/stop") == 204
    assert text_of(await ann.send(user_message("More", "m2"))) == "Next."
    assert texts(await ann.get()) == ["Hello", "one two", "More", "Next."]


async def test_a_turn_that_ends_while_a_page_loads_is_still_delivered(ann, server, shop):
    server.script("The whole answer.")
    shop.gate.clear()
    async with ann.post(HELLO) as response:
        await read_until(response, b"answer.")
        assert (await ann.get())[-1]["metadata"] == {"status": "running"}
        shop.gate.set()
        await response.read()
    async with ann.request("GET", "chat/stream") as response:
        assert text_of(chunks_of(await response.read())) == "The whole answer."
    assert await ann.status("GET", "chat/stream") == 204


@every_engine
async def test_decisions_may_come_one_at_a_time(ann, server, shop):
    server.script(calling("refund", "refund"), "Paid.")
    both = decision(await ann.send(HELLO))
    waiting = await ann.send(both | {"parts": both["parts"][:1]})
    assert waiting[-1]["messageMetadata"] == {"status": "pending"}
    assert (text_of(await ann.send(both)), len(shop.refunds)) == ("Paid.", 2)


async def test_a_waiting_call_follows_a_message_that_the_application_adds(serve, server, shop):
    ann = await serve()
    server.script(calling("research", task="Pay."), calling("refund"), "I paid.", "Paid.")
    await ann.send(HELLO)
    [summary] = await serve.runs.list()
    run = await serve.runs.get(summary.id)
    _, cursor = await run.history()
    await run.add("A note.")
    async with aclosing(run.follow(cursor)) as batches:
        while TurnEnded("pending") not in await anext(batches):
            pass
    async with ann.request("GET", "chat/stream", protocol="ag-ui") as response:
        [asked] = chunks_of(await response.read())[-1]["outcome"]["interrupts"]
    yes = {"interruptId": asked["id"], "status": "resolved", "payload": {"approved": True}}
    await ann.run(resume=[yes])
    parts = [part for message in await ann.get() for part in message["parts"]]
    assert [part["output"] for part in parts if "toolCallId" in part] == ["I paid.", "Refunded."]


@every_engine
async def test_a_browsers_result_that_comes_with_a_message_is_kept(ann, server):
    server.script(calling("locate"))
    server.default = "Nice."
    [id] = (await ann.run(ASKED))[-1]["outcome"]["pendingToolCallIds"]
    result = {"id": "t", "role": "tool", "toolCallId": id, "content": "Bergen"}
    await ann.run(result, ASKED | {"id": "m2"}, run="r2")
    assert b"Bergen" in server.requests[-1].body


@every_engine
@pytest.mark.parametrize("reply", [calling("refund"), "Hi."], ids=["waiting", "done"])
@pytest.mark.parametrize("late_id", ["m2", "m3"], ids=["a copy", "another"])
async def test_a_late_message_does_not_disturb_the_answer_to_the_first(
    ann, server, shop, monkeypatch, reply, late_id
):
    """Both requests find the chat idle. A copy gets the same answer, and another is refused."""
    has_read, may_go_on, history = asyncio.Event(), asyncio.Event(), StoredRun.history

    async def slow_history(run):
        found = await history(run)
        if not has_read.is_set():
            has_read.set()
            await may_go_on.wait()
        return found

    server.script(reply, "Fine.")
    await ann.send(HELLO)
    shop.gate.clear()
    monkeypatch.setattr(StoredRun, "history", slow_history)
    late = asyncio.ensure_future(ann.post(user_message("No", late_id)))
    await has_read.wait()
    async with ann.post(user_message("No", "m2")) as first:
        await read_until(first, b"Fine.")
        may_go_on.set()
        async with await late as second:
            shop.gate.set()
            assert second.status == (200 if late_id == "m2" else 409)
            for response in [first, second] if second.ok else [first]:
                assert chunks_of(await response.read())[-1]["messageMetadata"]["status"] == "done"
    assert (texts(await ann.get())[-2:], len(server.requests)) == (["No", "Fine."], 2)


async def test_an_approval_that_comes_with_a_message_shows_its_result(ann, server):
    server.script(calling("refund"))
    server.default = "Paid."
    [asked] = (await ann.run(ASKED))[-1]["outcome"]["interrupts"]
    yes = {"interruptId": asked["id"], "status": "resolved", "payload": {"approved": True}}
    assert "Refunded." in json.dumps(await ann.run(ASKED | {"id": "m2"}, run="r2", resume=[yes]))


async def test_the_page_keeps_what_a_hook_drops_from_the_history(serve, server):
    def forget(step):
        return step.with_request(messages=step.request.messages[-1:])

    ann = await serve(Shop(server.model(), before_step=forget).agent)
    server.script("One.", "Two.")
    await ann.send(HELLO)
    await ann.send(user_message("More", "m2"))
    assert b"Hello" not in server.requests[1].body
    assert texts(await ann.get()) == ["Hello", "One.", "More", "Two."]


@pytest.mark.parametrize("deltas", [True, False])
async def test_a_reply_that_a_guardrail_drops_is_not_kept(serve, server, deltas):
    def guard(response, step) -> NextStep | None:
        return step if "rude" in response.text else None

    ann = await serve(Shop(server.model(), after_reply=guard).agent, deltas=deltas)
    server.script("Very rude.", "Polite.")
    chunks = await ann.send(HELLO)
    assert text_of(chunks) == ("Very rude.Polite." if deltas else "Polite.")
    assert ({"type": "reset-step"} in chunks) == deltas
    assert texts(await ann.get()) == ["Hello", "Polite."]


@every_engine
async def test_a_failed_turn_ends_with_an_error_and_the_chat_goes_on(ann, server):
    server.script(Reply("one two three", fault=Reset()), ErrorReply(400), "Better.")
    chunks = await ann.send(HELLO)
    assert chunks[-1]["type"] == "error" and all(chunk["type"] != "finish" for chunk in chunks)
    assert (await ann.get())[-1] | {"id": ""} == {
        "id": "",
        "role": "assistant",
        "metadata": {"status": "failed"},
        "parts": [],
    }
    assert text_of(await ann.send(user_message("Again", "m2"))) == "Better."


@every_engine
async def test_the_application_can_explain_a_failure(serve, server, caplog):
    ann = await serve(explain=lambda error: "Our fault." if error.status == 401 else None)
    server.script(ErrorReply(401, "SECRET"), ErrorReply(400))
    for _ in range(2):  # The second is a replay.
        assert (await ann.send(HELLO))[-1]["errorText"] == "Our fault."
    events = await ann.run({"id": "m2", "role": "user", "content": "Again"})
    assert events[-1]["message"] == "The answer could not be finished."
    assert "AuthenticationError" in caplog.text and "SECRET" not in caplog.text


async def test_a_tool_that_crashes_fails_the_turn_quietly(ann, server):
    server.script(calling("crash", "refund"), "Better.")
    chunks = await ann.send(HELLO)
    assert chunks[-1]["type"] == "error" and "SECRET" not in json.dumps([chunks, await ann.get()])
    before = await ann.get()
    assert text_of(await ann.send(user_message("Again", "m2"))) == "Better."
    assert (await ann.get())[:2] == before


async def test_a_turn_that_runs_out_of_steps(serve, server):
    ann = await serve(Shop(server.model(), max_steps=1).agent)
    server.script(calling("lookup"), "Next.")
    assert (await ann.send(HELLO))[-1]["messageMetadata"] == {"status": "max_steps"}
    before = await ann.get()
    assert text_of(await ann.send(user_message("More", "m2"))) == "Next."
    assert (await ann.get())[:2] == before


async def test_compaction_changes_nothing_on_the_page(serve, server, client):
    compacting = hooks.compact(client, above=800, keep=1)
    ann = await serve(Shop(server.model("chat"), before_step=compacting).agent)
    server.default = "Words " * 300
    for number in range(4):
        assert text_of(await ann.send(user_message("Hello", f"m{number}"))) == "Words " * 300
    assert len(server.requests) > 4
    assert texts(await ann.get()) == ["Hello", "Words " * 300] * 4
    await ann.send(user_message("Edited", "m1"), messageId="m1")
    assert texts(await ann.get())[::2] == ["Hello", "Edited"]


async def test_a_cut_answer_says_so(ann, server):
    server.script(Reply("Half", finish="length"))
    assert (await ann.send(HELLO))[-1]["finishReason"] == "length"


async def test_a_stream_whose_engine_closes_does_not_look_finished(serve, server):
    ann = await serve()
    server.script(Reply("one two", fault=Stall(after_events=-1)))
    async with ann.post(HELLO) as response:
        await read_until(response, b"two")
        await serve.runs.aclose()
        assert chunks_of(await response.read())[-1]["type"] == "error"


async def test_keep_alives(serve, server, shop):
    ann = await serve(keep_alive=0.01)
    server.script(calling("search"), "Done.")
    shop.gate.clear()
    async with ann.post(HELLO) as response:
        await read_until(response, b"\n\n:\n\n:\n\n")
        shop.gate.set()
        assert text_of(chunks_of(await response.read())) == "Done."


async def test_a_reader_that_never_reads_holds_up_nobody(ann, server):
    pieces = ["x" * 20_000] * 500  # More than the sockets' buffers take.
    server.script(Reply(pieces), "Next.")
    body = json.dumps({"id": "chat", "messages": [HELLO]})
    head = "POST /ai-sdk/ HTTP/1.1\r\nhost: a\r\nx-user: ann\r\ncontent-type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", URL(ann.url).port)) as idle:
        idle.sendall(f"{head}content-length: {len(body)}\r\n\r\n{body}".encode())
        await server.received()
        assert text_of(await ann.send(HELLO)) == "".join(pieces)
        assert text_of(await ann.send(user_message("More", "m2"))) == "Next."


async def test_a_closed_tab_leaves_no_task_behind(ann, server):
    def followers():
        return [task for task in asyncio.all_tasks() if "EventsResponse" in repr(task)]

    server.script(Reply("one two", fault=Stall(after_events=-1)))
    async with ann.post(HELLO) as response:
        await read_until(response, b"two")
        tasks = followers()
        assert tasks
    await asyncio.wait(tasks)
    assert await ann.status("POST", "chat/stop") == 204


@every_engine
async def test_chats_are_listed_and_deleted(ann, server):
    server.default = "Yes."
    await ann.send(user_message(" First "), id="a")
    await ann.send(user_message("x" * 100), id="b")
    assert [(c["id"], c["title"]) for c in await ann.get("")] == [("b", "x" * 80), ("a", "First")]
    assert len(await ann.get("?limit=1")) == 1
    assert await ann.status("GET", "?limit=0") == 400
    assert [await ann.status(method, "b") for method in ("DELETE", "GET")] == [204, 404]
    assert [chat["id"] for chat in await ann.get("")] == ["a"]
    assert text_of(await ann.send(HELLO, id="b")) == "Yes."


async def test_a_chat_that_is_being_deleted_is_not_found(serve, server):
    began, ending, may_end = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def slow() -> None:
        try:
            began.set()
            await asyncio.Event().wait()
        finally:
            ending.set()
            await may_end.wait()

    ann = await serve(Agent(server.model(), Request([], tools=[Tool.make(slow)])))
    server.script(calling("slow"))
    async with ann.post(HELLO):
        await began.wait()
    deleting = asyncio.create_task(ann.status("DELETE", "chat"))
    await ending.wait()
    routes = [("GET", "chat"), ("GET", "chat/stream"), ("POST", "chat/stop")]
    statuses = [await ann.send(HELLO), *[await ann.status(*route) for route in routes]]
    may_end.set()
    assert (statuses, await deleting) == ([404] * 4, 204)


@every_engine
async def test_a_reload_right_after_a_post_shows_what_was_posted(ann, server):
    server.script("One.", calling("refund"), "Paid.")
    await ann.send(HELLO)
    more = user_message("More", "m2")
    async with ann.post(more):
        assert texts(await ann.get())[:3] == ["Hello", "One.", "More"]
    async with ann.post(decision(await ann.send(more))):
        assert (await ann.get())[-1]["metadata"]["status"] in ("running", "done")
