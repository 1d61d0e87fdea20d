"""Histories as frameworks store them: calls and results are read whole, or refused."""

import pytest

from toolwire import RequestError, ToolResult, from_wire

OSLO = {"city": "Oslo"}
TEXT = '{"city": "Oslo"}'


def asking(*calls):
    return {"role": "assistant", "content": "", "tool_calls": list(calls)}


def using(**block):
    return {"role": "assistant", "content": [{"type": "tool_use", **block}]}


def answering(**block):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", **block}]}


def call(name, **more):
    return {"function": {"name": name, "arguments": {}}, **more}


def result(content, **more):
    return {"role": "tool", "content": content, **more}


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ("chat", asking({"id": "c", "name": "weather", "args": OSLO, "type": "tool_call"})),
        ("chat", asking({"id": "c", "name": "weather", "arguments": TEXT})),
        ("chat", asking({"id": "c", "name": "weather", "parameters": OSLO})),
        ("chat", asking({"id": "c", "tool_name": "weather", "arguments": OSLO})),
        ("chat", asking({"id": "c", "function": "weather", "arguments": OSLO})),
        ("chat", asking({"id": "c", "function": {"name": "weather", "args": OSLO}})),
        ("chat", asking({"id": "c", "function": {"name": "weather"}, "arguments": TEXT})),
        ("chat", asking({"toolCallId": "c", "toolName": "weather", "input": OSLO})),
        (
            "chat",
            {"role": "assistant", "toolCalls": [{"id": "c", "name": "weather", "args": OSLO}]},
        ),
        ("messages", using(id="c", name="weather", args=OSLO)),
        ("messages", using(id="c", name="weather", input=TEXT)),
        ("messages", using(id="c", name="weather", input={}, partial_json=TEXT)),
        ("responses", {"type": "function_call", "callId": "c", "name": "weather", "args": TEXT}),
    ],
)
def test_a_call_keeps_its_id_name_and_arguments(protocol, message):
    request = from_wire(protocol, [message])
    [read] = request.messages[0].tool_calls
    assert (read.id, read.name, read.arguments) == ("c", "weather", OSLO)
    assert not request.warnings


@pytest.mark.parametrize(
    ("ids", "debt", "balance"),
    [
        ((None, None), {"tool_name": "debt"}, {"tool_name": "balance"}),
        ((None, None), {"name": "debt"}, {}),
        (("a", "b"), {"toolCallId": "b"}, {"toolCallId": "a"}),
        (("a", "b"), {"id": "b"}, {"id": "a"}),
        (("0", "0"), {"tool_call_id": "0", "name": "debt"}, {"tool_call_id": "0"}),
    ],
)
def test_results_out_of_order_stay_with_their_tools(ids, debt, balance):
    calls = asking(call("balance", id=ids[0]), call("debt", id=ids[1]))
    first, *rest = from_wire(
        "chat", [calls, result("900", **debt), result("5", **balance)]
    ).messages
    names = {call.id: call.name for call in first.tool_calls}
    results = [part for message in rest for part in message.parts]
    assert {names[r.call_id]: r.text for r in results} == {"balance": "5", "debt": "900"}
    assert all(r.name == names[r.call_id] for r in results)


def test_a_failed_result_stays_an_error():
    history = [asking(call("debt", id="a")), result("No.", tool_call_id="a", status="error")]
    [read] = from_wire("chat", history).messages[1].parts
    assert read == ToolResult("a", "debt", "No.", is_error=True)


@pytest.mark.parametrize("flag", ["is_error", "isError"])
def test_a_results_error_flag_is_read_in_either_spelling(flag):
    histories = {
        "chat": [asking(call("debt", id="a")), result("No.", tool_call_id="a", **{flag: True})],
        "messages": [
            using(id="a", name="debt", input={}),
            answering(content="No.", **{flag: True}),
        ],
    }
    for protocol, history in histories.items():
        [read] = from_wire(protocol, history).messages[1].parts
        assert read == ToolResult("a", "debt", "No.", is_error=True)


TWO = asking(call("balance", id="a"), call("debt", id="b"))
SDK_CALL = {"type": "tool-call", "toolCallId": "c", "toolName": "weather", "input": OSLO}
SDK_RESULT = {"type": "tool-result", "toolCallId": "a", "output": {"type": "text", "value": "5"}}


@pytest.mark.parametrize(
    ("protocol", "history", "reason"),
    [
        ("chat", [asking({"id": "c", "tool": "weather"})], "no name"),
        ("chat", [asking({"name": "weather", "kwargs": OSLO})], "'kwargs', but no 'arguments'"),
        ("chat", [asking({"name": "weather", "args": OSLO, "input": {"a": 1}})], "disagree"),
        ("chat", [TWO, result("900")], "several calls"),
        ("chat", [TWO, result("900"), result("5", tool_call_id="a")], "several calls"),
        ("chat", [TWO, result("900", tool_call_id="a", name="debt")], "id of 'balance'"),
        ("chat", [TWO, {"role": "tool", "tool_call_id": "a", "result": "5"}], "no 'content'"),
        ("chat", [TWO, result([SDK_RESULT])], "another library"),
        ("chat", [TWO, result("5", tool_responses=[result("5")])], "another library"),
        ("chat", [{"role": "assistant", "additional_kwargs": TWO}], "another library"),
        ("chat", [{"role": "assistant", "toolInvocations": [SDK_CALL]}], "another library"),
        ("chat", [{"role": "assistant", "parts": [{"functionCall": OSLO}]}], "another library"),
        ("chat", [{"role": "user", "content": "5", "tool_call_id": "a"}], "another library"),
        ("messages", [using(id="c", input=OSLO)], "no name"),
        ("responses", [{"type": "function_call_result", "callId": "c"}], "another library"),
        ("responses", [{"type": "function_call_output", "call_id": "c", "result": "5"}], "output"),
        ("chat", [TWO, {"role": "tool", "tool_call_id": "a", "result": 0}], "no 'content'"),
        ("chat", [TWO, result("", tool_call_id="a", output="5")], "no 'content'"),
        ("messages", [using(id="a", name="debt"), answering(result=False)], "no 'content'"),
        *[
            (protocol, [{"role": role, **said}], "no 'content'")
            for protocol in ("chat", "messages", "responses")
            for role in ("user", "assistant")
            for said in ({"parts": [{"type": "text", "text": "Hi"}]}, {"text": "Hi"})
        ],
        *[
            (protocol, [{"role": "assistant", key: [SDK_CALL]}], "another library")
            for protocol in ("chat", "messages", "responses")
            for key in ("content", "parts")
        ],
    ],
)
def test_what_would_lose_a_call_or_a_result_is_refused(protocol, history, reason):
    with pytest.raises(RequestError, match=reason):
        from_wire(protocol, history)
