"""The state machine, driven by hand with plain values."""

import pytest

from toolwire import (
    DEFER,
    Message,
    Request,
    RequestError,
    Response,
    RunState,
    Tool,
    ToolCall,
    ToolResult,
    loop,
    providers,
)

MODEL = providers.model("openai:m")
TOOLS = [
    Tool.from_schema("pay", {"type": "object"}, execute=print),
    Tool.from_schema("read", {"type": "object"}, execute=print, idempotent=True),
    Tool.from_schema("ask", {"type": "object"}),
]
REQUEST = Request("Go.", tools=TOOLS)


def replied(*names, state=None, **ending):
    calls = [ToolCall(f"c{index}", name, {}) for index, name in enumerate(names)]
    ending.setdefault("finish_reason", "tool_calls" if calls else "stop")
    response = Response(message=Message.assistant("Well.", calls), **ending)
    state, sent = loop.next_request(state or RunState("Go."), REQUEST)
    return loop.record_reply(state, MODEL, sent, response, rejected=False)


def action(state, max_steps=5):
    return loop.next_action(state, TOOLS, max_steps)


def test_a_step_goes_from_the_model_to_its_calls_and_back():
    assert action(RunState("Go.")) == loop.CallModel()
    state = replied("pay", "read")
    assert action(state) == loop.AnswerCalls((0, 1))
    for index in (1, 0):
        state = loop.record_start(loop.decide(state, index, True), index)
        state = loop.record_result(state, index, ToolResult("", "", f"result {index}"))
    assert (action(state), action(state, max_steps=1)) == (
        loop.CallModel(),
        loop.Finish("max_steps"),
    )
    _, request = loop.next_request(state, REQUEST)
    results = [message.parts[0] for message in request.messages[2:]]
    assert [(r.call_id, r.text) for r in results] == [("c0", "result 0"), ("c1", "result 1")]
    assert action(replied(state=state)) == loop.Finish("done")


def test_a_call_is_pending_until_it_starts_and_interrupted_until_it_ends():
    approved = loop.decide(replied("pay"), 0, True)
    started = loop.record_start(approved, 0)
    ended = loop.record_result(started, 0, ToolResult("", "", "paid"))
    counts = [(len(s.pending), len(s.interrupted)) for s in (approved, started, ended)]
    assert counts == [(1, 0), (0, 1), (0, 0)]


def test_only_an_idempotent_call_runs_again():
    state = loop.record_start(loop.record_start(replied("pay", "read"), 0), 1)
    state = loop.resume(state, TOOLS)
    assert action(state) == loop.AnswerCalls((1,))
    [unknown] = state.results
    assert unknown.is_error and "unknown" in unknown.text


def test_deferred_and_manual_calls_wait_for_the_application():
    state = loop.decide(replied("pay", "ask"), 0, DEFER)
    assert action(state) == loop.Finish("pending")
    state = loop.finish(state, "pending")
    assert action(loop.resume(state, TOOLS)) == loop.AnswerCalls((0,))
    for call in state.pending:
        state = state.answer(call, "by hand")
    assert action(loop.resume(state, TOOLS)) == loop.CallModel()
    with pytest.raises(RequestError, match="not waiting"):
        state.answer(call, "twice")


@pytest.mark.parametrize(
    ("names", "finish", "raw", "reason"),
    [
        ((), "stop", "stop", "done"),
        ((), "other", None, "done"),
        ((), "other", "UNEXPECTED_TOOL_CALL", "cut_off"),
        ((), "length", "length", "cut_off"),
        (("pay",), "length", "length", "cut_off"),
        (("pay",), "content_filter", "refusal", "cut_off"),
    ],
)
def test_done_means_that_the_model_answered(names, finish, raw, reason):
    state = replied(*names, finish_reason=finish, raw_finish_reason=raw)
    assert action(state) == loop.Finish(reason)


def test_added_messages_follow_the_results_of_open_calls():
    state = replied("ask").add("Hurry.")
    state = state.answer(state.pending[0], "yes")
    _, request = loop.next_request(state, REQUEST)
    assert [m.role for m in request.messages] == ["user", "assistant", "tool", "user"]
