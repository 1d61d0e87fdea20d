import itertools

import pytest
from attrs import evolve

from toolwire import (
    ContextOverflowError,
    Message,
    Profile,
    Reasoning,
    Request,
    RunState,
    Tool,
    ToolSearch,
    Usage,
    providers,
)
from toolwire.hooks import compact
from toolwire.testing import Call, ErrorReply, Reply

OVERFLOW = ErrorReply(400, "prompt is too long", code="context_length_exceeded")


@Tool.make
def read(page: int, words: int = 200) -> str:
    return f"page-{page} " + "word " * words


REQUEST = Request("Read the book.", system="Be careful.", tools=[read])


def is_compaction(request):
    asks = b"<transcript>" in request.body or "compaction" in request.json
    return asks or request.path.endswith("/compact")


def reading(pages, limit=None, summary="So far, so good.", **arguments):
    """A model that reads so many pages, and refuses a request of more than `limit` bytes."""
    count = itertools.count(1)

    def answer(request):
        if limit and len(request.body) > limit:
            return OVERFLOW
        if is_compaction(request):
            return summary
        if (page := next(count)) > pages:
            return "The end."
        return Reply(calls=[Call("read", {"page": page, **arguments})], reasoning="Next.")

    return answer


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse"])
async def test_a_long_run_stays_within_the_context(client, server, protocol):
    server.default = reading(15, limit=9000)  # It also refuses a call parted from its result.
    hook = compact(client, above=1600)
    result = await client.run(server.model(protocol), REQUEST, before_step=hook).result()
    assert (result.text, len(result.steps)) == ("The end.", 16)
    assert 2 <= len(result.hook_responses) == sum(map(is_compaction, server.requests)) <= 7
    assert result.usage.input_tokens == sum(len(r.body) // 4 for r in server.requests)
    last = server.requests[-1].body.decode()
    assert "Be careful." in last and "page-15 " in last and "page-1 " not in last


async def test_a_summary_is_followed_by_the_task_and_the_latest_turns(client, server):
    server.default = reading(8)
    hook = compact(client, above=1600, keep=1)
    result = await client.run(server.model("chat"), REQUEST, before_step=hook).result()
    assert result.messages[0].text.endswith("So far, so good.")
    assert result.messages[1] == Message.user("Read the book.")
    assert [m.role for m in result.messages[2:4]] == ["assistant", "tool"]


async def test_the_threshold_comes_from_the_profile(client, server):
    server.default = reading(8)
    provider = providers.OpenAICompatible(server.url)
    model = provider.model("m", profile=Profile(context_limit=2000))
    assert (await client.run(model, REQUEST, before_step=compact(client)).result()).hook_responses


async def test_an_unknown_limit_is_learned_from_the_first_overflow(client, server):
    server.default, hook = reading(18, limit=9000), compact(client)
    model = providers.OpenAICompatible(server.url).model("unheard-of")
    result = await client.run(model, REQUEST, before_step=hook, on_error=hook).result()
    assert result.text == "The end." and result.hook_responses
    assert sum(len(request.body) > 9000 for request in server.requests) <= 2


@pytest.mark.parametrize(
    "failure", [ErrorReply(400), Reply("Cut", finish="length", usage=Usage(7))]
)
async def test_a_failure_leaves_the_history_intact(client, server, failure):
    server.default = reading(8, summary=failure)
    hook = compact(client, above=1600)
    result = await client.run(server.model("chat"), REQUEST, before_step=hook).result()
    assert (result.text, len(result.messages)) == ("The end.", 18)
    assert bool(result.hook_responses) == isinstance(failure, Reply)


async def test_a_step_that_is_tried_again_is_not_compacted_again(client, server):
    page = Reply(calls=[Call("read", {"page": 1})], usage=Usage(10))
    full = Reply(calls=[Call("read", {"page": 2})], usage=Usage(90_000))
    server.script(page, page, full, "Summary.", ErrorReply(400), "The end.")
    hooks = {"before_step": compact(client, above=50_000), "on_error": lambda error, step: step}
    assert (await client.run(server.model("chat"), REQUEST, **hooks).result()).text == "The end."


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages"])
async def test_a_run_resumed_just_after_a_compaction_is_not_compacted_again(
    client, server, protocol
):
    server.default, model, saved = reading(8), server.model(protocol), []
    hook = compact(client, above=1600)
    await client.run(model, REQUEST, before_step=hook, checkpoint=saved.append).result()
    state = RunState.loads(next(state for state in saved if state.hook_responses).dumps())
    server.default, hook = reading(0), compact(client, above=1600)
    result = await client.run(model, REQUEST, before_step=hook, state=state).result()
    assert (result.text, len(result.hook_responses)) == ("The end.", 1)


async def test_the_count_is_trusted_again_from_the_first_reply_after_a_compaction(client, server):
    def page(tokens):
        return Reply(calls=[Call("read", {"page": 1, "words": 1})], usage=Usage(tokens))

    server.script(page(10), page(90_000), "One.", page(9_000), page(60_000), "Two.", "The end.")
    hook = compact(client, above=50_000)
    result = await client.run(server.model("chat"), REQUEST, before_step=hook).result()
    assert [response.text for response in result.hook_responses] == ["One.", "Two."]


@pytest.mark.parametrize(("defer", "compactions"), [(False, 1), (True, 0)])
async def test_tools_count_before_the_first_reply(client, server, defer, compactions):
    server.default = reading(0)
    wordy = Tool.from_schema("wordy", read.schema, description="word " * 2000, defer=defer)
    talk = ["Hi.", Message.assistant("Hello."), "More.", Message.assistant("Yes."), "Go on."]
    request, hook = Request(talk, tools=[wordy, ToolSearch()]), compact(client, above=1600)
    result = await client.run(server.model("chat"), request, before_step=hook).result()
    assert len(result.hook_responses) == compactions


async def test_an_overflow_clears_old_results_first(client, server):
    server.default = reading(8, limit=7000)
    result = await client.run(server.model("chat"), REQUEST, on_error=compact(client)).result()
    assert (result.text, len(result.messages), result.hook_responses) == ("The end.", 18, [])
    assert "removed" in result.messages[2].parts[0].text
    assert "page-1 " in result.steps[0].results[0].text


async def test_an_overflow_with_no_results_to_clear_is_compacted(client, server):
    talk = [Message(role, "word " * 300) for role in ["user", "assistant"] * 4] + ["Go on."]
    server.default = reading(0, limit=9000)
    result = await client.run(
        server.model("chat"), Request(talk), on_error=compact(client)
    ).result()
    assert (result.text, result.messages[-2].text) == ("The end.", "Go on.")
    assert result.hook_responses


async def test_one_huge_result_is_shortened(client, server):
    server.default = reading(1, limit=7000, words=10_000)
    result = await client.run(server.model("chat"), REQUEST, on_error=compact(client)).result()
    text = result.messages[2].parts[0].text
    assert text.startswith("page-1 ") and text.endswith("too long.]")


async def test_many_large_results_of_one_reply_are_shortened(client, server):
    calls = [Call("read", {"page": page, "words": 1000}) for page in range(8)]
    server.script(Reply(calls=calls))
    server.default = reading(0, limit=9000)
    result = await client.run(server.model("chat"), REQUEST, on_error=compact(client)).result()
    texts = [message.parts[0].text for message in result.messages if message.role == "tool"]
    assert [text.split()[0] for text in texts] == [f"page-{page}" for page in range(8)]
    assert result.text == "The end."


async def test_an_overflow_that_nothing_cures_is_raised(client, server):
    server.default = OVERFLOW
    with pytest.raises(ContextOverflowError):
        await client.run(server.model("chat"), REQUEST, on_error=compact(client)).result()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("protocol", "last", "kept"),
    [("messages", ["Go on."], True), ("messages", [], False), ("converse", ["Go on."], False)],
)
async def test_bound_thinking_is_kept_only_straight_after_anthropic_s_own_summary(
    client, server, protocol, last, kept
):
    server.default, model = reading(6), server.model(protocol, "claude-opus-5-5")
    earlier = await client.run(model, REQUEST, max_steps=6).result()
    request = evolve(REQUEST, messages=[*earlier.messages, *last])
    hook = compact(client, above=1200)
    result = await client.run(model, request, before_step=hook).result()
    first_kept = next(message for message in result.messages if message.tool_calls)
    assert result.hook_responses
    assert any(isinstance(part, Reasoning) for part in first_kept.parts) == kept


async def test_bound_thinking_goes_when_a_compaction_hides_a_found_tool(client, server):
    refund = Tool.from_schema("refund", {"type": "object"}, defer=True)
    server.script(Reply(calls=[Call("search_tools", {"query": "refund"})], reasoning="Look."))
    server.default = reading(6)
    request = Request("Read the book.", tools=[read, refund, ToolSearch(local=True)])
    model, hook = server.model("messages", "claude-opus-5-5"), compact(client, above=1600)
    await client.run(model, request, before_step=hook).result()
    before, after = next(
        pair for pair in itertools.pairwise(server.requests) if is_compaction(pair[0])
    )
    assert before.json["tools"] != after.json["tools"]
    assert b'"thinking"' in before.body and b'"thinking"' not in after.body
