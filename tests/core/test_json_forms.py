import json
from typing import get_args

import pytest

from toolwire import (
    Citation,
    CitationAdded,
    Event,
    HandedOff,
    HistoryError,
    HostedItem,
    HostedItemDone,
    Message,
    NestedEvent,
    PartialArguments,
    PartialOutput,
    RawEvent,
    Reasoning,
    ReasoningDelta,
    RefusalDelta,
    Replay,
    Request,
    RequestError,
    Response,
    ResponseDone,
    RunState,
    StepRestarted,
    TextDelta,
    Tool,
    ToolCall,
    ToolCallPending,
    ToolContext,
    ToolProgress,
    ToolResult,
    ToolResultReady,
    Usage,
    from_json,
    to_json,
)
from toolwire.testing import Call, Reply

SECRET = {"encrypted_content": "opaque"}
RARE = [
    RefusalDelta("No."),
    CitationAdded(Citation(url="https://example.com", data=SECRET)),
    HostedItemDone(HostedItem("compaction", Replay("openai", "responses", SECRET))),
    PartialOutput({"a": [1]}),
    PartialArguments("c", "look", {}),
    RawEvent(SECRET),
    StepRestarted("ServerError"),
    ToolCallPending(ToolCall("c", "look", {})),
    ToolResultReady(ToolCall("c", "look", {}), ToolResult("c", "look", "No.", outcome="declined")),
    HandedOff("billing"),
    NestedEvent(ToolCall("c", "ask", {}), NestedEvent(ToolCall("d", "ask", {}), RawEvent(SECRET))),
]


@Tool.make
def look(context: ToolContext) -> str:
    context.report({"done": 0.5})
    return "a view"


async def events_of(client, server, protocol):
    server.script(Reply("Looking.", reasoning="Hmm.", calls=[Call("look")]), "Nice.")
    run = client.run(server.model(protocol), Request("Go.", tools=[look]), progress=True)
    return [event async for event in run], run.progress


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse"])
async def test_every_event_goes_to_json_and_back(client, server, protocol):
    events, result = await events_of(client, server, protocol)
    assert {type(event) for event in events + RARE} == set(get_args(Event))
    for value in (*events, *RARE, result, result.response, result.usage, *result.messages):
        assert from_json(json.loads(json.dumps(to_json(value)))) == value


@pytest.mark.parametrize("protocol", ["responses", "messages", "gemini", "converse"])
async def test_the_public_form_has_nothing_that_only_the_provider_needs(client, server, protocol):
    events, result = await events_of(client, server, protocol)
    replays = [part.replay.data for part in result.messages[1].parts if part.replay]
    assert replays
    public = [to_json(value, public=True) for value in (*events, *RARE, result)]
    for word in ("opaque", "ignature", "encrypted"):
        assert word not in json.dumps(public)
    done = [value for value in map(from_json, public) if isinstance(value, ResponseDone)]
    assert [event.response.text for event in done] == ["Looking.", "Nice."]


def test_the_form_is_flat_and_named():
    assert to_json(RefusalDelta("No.")) == {"type": "refusal_delta", "text": "No."}
    assert from_json({"type": "usage", "input_tokens": 3}) == Usage(3)


@pytest.mark.parametrize(
    "data",
    [
        "{}",
        0,
        None,
        [],
        {},
        {"type": "nothing"},
        {"type": "text_delta"},
        {"type": "usage", "input_tokens": "3"},
        {"type": "usage", "version": 2},
    ],
)
def test_another_form_is_refused(data):
    with pytest.raises(HistoryError):
        from_json(data)


def test_another_value_is_refused():
    with pytest.raises(RequestError, match="not Request"):
        to_json(Request("Hi"))


def progress(value):
    return ToolProgress(ToolCall("c", "delegate", {}), value)


@pytest.mark.parametrize("public", [True, False])
def test_relayed_events_keep_their_types(public):
    value = {"events": [TextDelta("x"), ReasoningDelta("x")], "other": {"type": "usage"}}
    assert to_json(progress(value), public=public)["value"] == {
        "events": [{"type": "text_delta", "text": "x"}, {"type": "reasoning_delta", "text": "x"}],
        "other": {"type": "usage"},
    }


def test_nothing_private_is_public_at_any_depth():
    thought = Reasoning("Hm.", replay=Replay("openai", "responses", SECRET))
    done = ResponseDone(Response(message=Message.assistant(thought), headers={"org": "opaque"}))
    system = Message.system("opaque")
    private = [*RARE, done, thought, system, Request([], system="opaque"), RunState([system])]
    for value in private:
        relayed = progress(progress({"in": (value,)}))
        assert "opaque" not in json.dumps(to_json(relayed, public=True))
    stored = from_json(to_json(progress(progress([done, system]))))
    assert "opaque" not in json.dumps(to_json(stored, public=True))


async def test_a_public_result_has_no_system_messages(client, server):
    server.script("Hello.")
    result = await client.run(server.model(), Request([Message.system("Secret."), "Hi"])).result()
    roles = [message["role"] for message in to_json(result, public=True)["messages"]]
    assert roles == ["user", "assistant"]
