import json

import pytest

from tests.protocols.responses import sample
from tests.protocols.responses.sample import call, completed, event, message, response
from toolwire import (
    CitationAdded,
    DecodeError,
    HostedItemDone,
    IncompleteStreamError,
    ProviderError,
    QuotaError,
    RawEvent,
    ReasoningDelta,
    RefusalDelta,
    ResponseDone,
    ServerError,
    TextDelta,
    ToolCallDelta,
    ToolCallDone,
    ToolCallStarted,
    Usage,
)
from toolwire.runtime import Unknown
from toolwire.testing import RawReply
from toolwire.wire import openai_responses as wire


@pytest.fixture
def read(client, server):
    async def read(*chunks, **settings):
        server.default = RawReply(b"".join(chunks))
        async with client.stream(server.model(), "Hi", **settings) as stream:
            return [event async for event in stream], await stream.response()

    return read


async def test_events_come_in_order(read):
    events, reply = await read(*sample.EVENTS)
    assert events == [
        ReasoningDelta("Two "),
        ReasoningDelta("cities."),
        TextDelta("Grüße,"),
        TextDelta("\u2028 😀"),
        ToolCallStarted("call_1", "weather"),
        ToolCallStarted("call_2", "weather"),
        ToolCallDelta("call_1", '{"city":'),
        ToolCallDelta("call_2", '{"city":"東京"}'),
        ToolCallDelta("call_1", '"Köln"}'),
        *map(ToolCallDone, reply.tool_calls),
        ResponseDone(reply),
    ]
    assert [call.arguments for call in reply.tool_calls] == [{"city": "Köln"}, {"city": "東京"}]
    assert (reply.id, reply.model, reply.finish_reason) == ("resp_1", "gpt-5.5", "tool_calls")
    assert reply.usage == Usage(20, 9, 8, 4, 3)


async def test_streamed_and_plain_replies_are_the_same_response(read):
    assert (await read(*sample.EVENTS))[1] == (await read(sample.PLAIN))[1]


async def test_raw_events_are_typed_and_precede_what_they_cause(read):
    delta = event("output_text.delta", delta="Hi", novel=1)
    events, _ = await read(event("novelty", n=1), delta, completed(), raw=True)
    assert events[0] == RawEvent(Unknown({"type": "response.novelty", "n": 1}))
    assert isinstance(events[1].payload, wire.DeltaEvent)
    assert events[1].payload.extra == {"novel": 1}
    assert events[2] == TextDelta("Hi")


@pytest.mark.parametrize("places", [{0}, {1}, {2}, {0, 1, 2}])
async def test_final_arguments_count_once_wherever_they_come(read, places):
    def arguments(place):
        return '{"n":42}' if place in places else ""

    events, reply = await read(
        event("output_item.added", output_index=0, item=call("")),
        event("function_call_arguments.delta", output_index=0, delta='{"n":4'),
        event("function_call_arguments.done", output_index=0, arguments=arguments(0)),
        event("output_item.done", output_index=0, item=call(arguments(1))),
        completed(call(arguments(2))),
    )
    assert [call.arguments for call in reply.tool_calls] == [{"n": 42}]
    assert "".join(e.text for e in events if isinstance(e, ToolCallDelta)) == '{"n":42}'


async def test_a_call_without_arguments_has_an_empty_object(read):
    _, reply = await read(event("output_item.added", item=call("")), completed(call("")))
    assert [(c.arguments, c.raw_arguments) for c in reply.tool_calls] == [({}, "{}")]


@pytest.mark.parametrize("text", ['{"file":"a.txt","text":"hel', ""])
async def test_a_cut_off_call_is_not_repaired(read, text):
    output = [call("{}"), call(text, "2")]
    ending = response(*output, incomplete_details={"reason": "max_output_tokens"})
    _, reply = await read(event("incomplete", response=ending))
    assert (reply.finish_reason, reply.raw_finish_reason) == ("length", "max_output_tokens")
    whole, cut = reply.tool_calls
    assert whole.complete
    assert (cut.arguments, cut.raw_arguments, cut.complete) == (None, text, False)


async def test_large_integers_in_arguments_stay_exact(read):
    _, reply = await read(completed(call(f'{{"n":{10**40 + 1},"m":-9223372036854775809}}')))
    assert reply.tool_calls[0].arguments == {"n": 10**40 + 1, "m": -9223372036854775809}


async def test_surrogates_are_joined_across_deltas_and_kept_when_lone(read):
    deltas = [
        event("output_text.delta", delta=d) for d in ("a\ud83d", "", "\ude00\udc00", "\ud83d")
    ]
    events, reply = await read(*deltas, completed())
    assert [e.text for e in events if isinstance(e, TextDelta)] == ["a", "😀\udc00", "\ud83d"]
    assert reply.text == "a😀\udc00\ud83d"


async def test_a_refusal_is_not_text(read):
    item = {"type": "message", "content": [{"type": "refusal", "refusal": "No way."}]}
    events, reply = await read(event("refusal.delta", delta="No"), completed(item))
    assert events[:2] == [RefusalDelta("No"), RefusalDelta(" way.")]
    assert (reply.text, reply.refusal) == ("", "No way.")


async def test_citations_and_hosted_items_arrive_once(read):
    note = {"type": "url_citation", "url": "https://example.com", "title": "A", "end_index": 3}
    search = {"type": "web_search_call", "id": "ws_1", "action": {"query": "a"}}
    events, reply = await read(
        event("output_item.done", output_index=0, item=search),
        event("output_text.delta", output_index=1, delta="See"),
        event("output_text.annotation.added", output_index=1, annotation=note),
        completed(search, message("See", annotations=[note])),
    )
    assert [type(e) for e in events] == [HostedItemDone, TextDelta, CitationAdded, ResponseDone]
    assert [(c.url, c.title, c.data) for c in reply.citations] == [(note["url"], "A", note)]
    assert reply.message.parts[0].replay.data == search


async def test_a_freeform_call_keeps_its_text(read):
    item = {"type": "custom_tool_call", "call_id": "c", "name": "sql"}
    _, reply = await read(
        event("output_item.added", output_index=0, item=item),
        event("custom_tool_call_input.delta", output_index=0, delta="SELECT"),
        completed({**item, "input": "SELECT 1"}),
    )
    [made] = reply.tool_calls
    assert (made.freeform, made.arguments, made.raw_arguments) == (True, None, "SELECT 1")


async def test_items_without_indexes_are_told_apart_by_id(read):
    _, reply = await read(
        event("output_item.added", item=call("", "1") | {"id": None}),
        event("output_item.added", item=call("", "2") | {"id": None}),
        event("function_call_arguments.delta", item_id="call_1", delta='{"n":1}'),
        event("function_call_arguments.delta", item_id="call_2", delta='{"n":2}'),
        completed(),
    )
    assert [call.arguments for call in reply.tool_calls] == [{"n": 1}, {"n": 2}]


async def test_ids_that_change_and_content_indexes_that_stray_do_not_double_text(read):
    _, reply = await read(
        event("output_item.added", output_index=0, item=message("", id="a")),
        event("output_text.delta", output_index=0, content_index=1, item_id="b", delta="Hi"),
        event("output_item.done", output_index=0, item=message("Hi", id="c")),
        completed(message("Hi", id="d")),
    )
    assert reply.text == "Hi"


def said(events):
    return "".join(e.text for e in events if isinstance(e, TextDelta))


@pytest.mark.parametrize("final", ["one two", "three"])
async def test_a_content_index_that_rises_with_each_delta_does_not_double_text(read, final):
    events, reply = await read(
        event("output_text.delta", output_index=0, content_index=0, delta="one"),
        event("output_text.delta", output_index=0, content_index=1, delta=" two"),
        event("output_text.done", output_index=0, content_index=2, text="one two"),
        event("output_item.done", output_index=0, item=message(final)),
        completed(message(final)),
    )
    assert said(events) == "one two"
    assert reply == (await read(completed(message(final))))[1]


async def test_an_index_that_changes_within_an_item_does_not_double_it(read):
    events, reply = await read(
        event("output_text.delta", output_index=0, item_id="msg_1", delta="Hi"),
        event("output_item.done", output_index=1, item=message("Hi")),
        event("output_item.added", output_index=1, item=call("")),
        event("output_item.done", output_index=2, item=call("{}")),
        completed(message("Hi"), call("{}")),
    )
    assert (said(events), reply.text, len(reply.tool_calls)) == ("Hi", "Hi", 1)


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4, 5), (0, 3, 1, 4, 2, 5), (2, 5)])
async def test_calls_that_share_an_index_stay_apart(read, order):
    steps = [
        step
        for n in "12"
        for step in (
            event("output_item.added", output_index=0, item=call("", n)),
            event("function_call_arguments.delta", output_index=0, item_id=f"fc_{n}", delta=n),
            event("output_item.done", output_index=0, item=call(n, n)),
        )
    ]
    events, reply = await read(*(steps[place] for place in order), completed())
    expected = [("call_1", "1"), ("call_2", "2")]
    assert [(c.id, c.raw_arguments) for c in reply.tool_calls] == expected
    assert [(e.id, e.text) for e in events if isinstance(e, ToolCallDelta)] == expected


@pytest.mark.parametrize("places", [((0, "a"), (0, "b")), ((0, "a"), (1, "a"))])
async def test_messages_that_share_an_index_or_an_id_stay_apart(read, places):
    chunks = []
    for text, (index, id) in zip(("One.", "Two."), places, strict=True):
        chunks += [
            event("output_item.added", output_index=index, item=message("", id)),
            event("output_text.delta", output_index=index, item_id=id, delta=text),
            event("output_item.done", output_index=index, item=message(text, id)),
        ]
    events, reply = await read(*chunks, completed())
    assert said(events) == reply.text == "One.Two."


async def test_an_item_that_only_the_last_event_has_takes_its_place(read):
    delta = event("output_text.delta", output_index=1, delta="Hi")
    _, reply = await read(delta, completed(sample.REASONING, message("Hi")))
    assert [part.text for part in reply.message.parts] == ["Two cities.", "Hi"]


@pytest.mark.parametrize("ending", [b"", b"data: [DONE]\n\n", sample.EVENTS[-1][:-9]])
async def test_a_stream_without_its_terminal_event_is_an_error(read, ending):
    with pytest.raises(IncompleteStreamError) as caught:
        await read(*sample.EVENTS[:-1], ending)
    assert caught.value.partial.text == "Grüße,\u2028 😀"
    assert not caught.value.partial.tool_calls[-1].complete


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        (event("failed", response=response(error={"code": "server_error"})), ServerError),
        (event("failed", response=response()), ServerError),
        (b'data: {"type":"error","code":"insufficient_quota","message":"Pay."}\n\n', QuotaError),
        (b"event: error\ndata: it broke\n\n", ProviderError),
        (event("output_text.delta", delta=5), DecodeError),
        (b"data: [1]\n\n", DecodeError),
    ],
)
async def test_a_failure_in_the_stream_keeps_what_came_before(read, ending, kind):
    with pytest.raises(kind) as caught:
        await read(event("output_text.delta", delta="So"), ending, completed())
    assert caught.value.partial.text == "So"


@pytest.mark.parametrize("body", [{}, {"message": "Try later."}, {"choices": []}])
async def test_json_that_is_no_response_is_an_error(read, body):
    with pytest.raises(ProviderError):
        await read(json.dumps(body).encode())
