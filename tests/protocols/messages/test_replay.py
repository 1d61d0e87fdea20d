"""What a reply holds for its provider, and how it goes back."""

from tests.protocols.messages.sample import begin, delta, end, start, stop
from tests.protocols.messages.streams import (
    FOUND,
    SEARCH,
    call,
    plain,
    search,
    streamed,
    text,
    whole,
)
from toolwire import (
    CitationAdded,
    HostedItemDone,
    Request,
    Tool,
)


async def test_signed_empty_thinking_and_redacted_thinking_go_back(read, resent):
    redacted = {"type": "redacted_thinking", "data": "sealed"}
    response = await read(
        begin(),
        start(0, "thinking", thinking="", signature=""),
        delta(0, "signature", signature="sig"),
        delta(0, "signature", signature="ned"),
        stop(0),
        *whole(1, redacted),
        *call(2),
        *end("tool_use"),
    )
    signed = {"type": "thinking", "thinking": "", "signature": "signed"}
    assert response.reasoning == ""
    assert resent(response)[:2] == [signed, redacted]


async def test_hosted_blocks_and_citations_go_back_as_a_plain_reply_has_them(
    server, client, model, resent
):
    page = {"type": "web_search_result_location", "url": "https://a.test", "title": None, "k": 1}
    document = {"type": "char_location", "document_title": "Notes", "document_index": 0}
    cited = [page, {**document, "file_id": None}]
    answer = {"type": "text", "text": "So.", "citations": cited}
    server.script(
        streamed(
            begin(),
            *search(0, "", '{"query"', ': "é"}'),
            *whole(1, FOUND),
            start(2, "text", text="", citations=[]),
            *(delta(2, "citations", citation=citation) for citation in cited),
            delta(2, "text", text="So."),
            stop(2),
            *end(),
        ),
        plain(SEARCH, FOUND, answer),
    )
    async with client.stream(model, "Hello") as stream:
        events = [event async for event in stream]
        response = await stream.response()
    assert response == await client.generate(model, "Hello", stream=False)
    assert [type(e) for e in events[:4]] == [HostedItemDone] * 2 + [CitationAdded] * 2
    sources = [(citation.url, citation.title) for citation in response.citations]
    assert sources == [("https://a.test", None), (None, "Notes")]
    assert (response.tool_calls, response.finish_reason) == ([], "stop")
    assert resent(response) == [SEARCH, FOUND, answer | {"citations": [page, document]}]


async def test_an_unknown_block_is_filled_by_its_deltas(read, resent):
    pieces = [delta(0, "compaction", content=piece) for piece in ("So ", "far")]
    response = await read(begin(), start(0, "compaction", content=None), *pieces, stop(0), *end())
    assert resent(response) == [{"type": "compaction", "content": "So far"}]


async def test_a_hosted_call_with_broken_input_is_kept_only_if_the_reply_goes_on(read, resent):
    assert (await read(begin(), *search(0, '{"qu'), *end("max_tokens"))).message.parts == ()
    response = await read(begin(), *search(0, '{"qu'), *whole(1, FOUND), *end())
    assert resent(response) == [SEARCH | {"input": {}}, FOUND]


async def test_a_run_continues_a_paused_turn_by_sending_it_back(server, client, model):
    pause = end("pause_turn", {"output_tokens": 3}, container={"id": "box_1"})
    server.script(
        streamed(begin(), *text(0, "Looking. "), *search(1, '{"query":"é"}'), *pause),
        streamed(begin(), *whole(0, FOUND), *text(1, "Found."), *end(usage={"output_tokens": 4})),
    )
    async with client.run(model, "Hello") as run:
        result = await run.result()
    assert (result.text, result.stop_reason) == ("Looking. Found.", "done")
    assert result.usage.output_tokens == 7
    first, second = (request.json for request in server.requests)
    turn = [{"type": "text", "text": "Looking. "}, SEARCH]
    assert second["messages"] == [*first["messages"], {"role": "assistant", "content": turn}]
    assert second["container"] == "box_1"

    later = client.prepare(model, Request([*result.messages, "Thanks"]))
    assert later.body["messages"][1]["content"] == [
        *turn,
        FOUND,
        {"type": "text", "text": "Found."},
    ]
    assert "container" not in later.body  # It may have expired.
    assert later.warnings == ()


async def test_a_call_made_by_code_comes_in_the_start_and_goes_back_to_its_container(
    server, client, model, ping
):
    caller = {"type": "code_execution_20250825", "tool_id": "srv_1"}
    block = {"type": "tool_use", "id": "t", "name": "ping", "input": {}, "caller": caller}
    opening = begin(content=[block], stop_reason="tool_use", container={"id": "box_1"})
    server.script(streamed(opening, {"type": "message_stop"}), "Done")
    async with client.run(model, Request("Hello", tools=[Tool.make(ping)])) as run:
        await run.result()
    body = server.requests[1].json
    assert (body["messages"][1]["content"], body["container"], ping.runs) == ([block], "box_1", 1)
