import json

import pytest
from openai.types.chat import ChatCompletion

from tests.support import bedrock, discovery, vendor
from tests.support.reference import reference
from toolwire import (
    Client,
    DecodeError,
    HostedItem,
    Message,
    OutputError,
    ProviderError,
    Request,
    RequestError,
    ServerError,
    Text,
    Tool,
    Usage,
    from_wire,
    providers,
)
from toolwire.policy import codex_parity
from toolwire.testing import Call, ErrorReply, RawReply, Reply


@Tool.make(strict=True)
def tag(labels: dict[str, int]) -> str:
    """Tag something."""
    return "tagged"


FULL = Request("Hi", system="Be brief.", tools=[tag], max_tokens=2000, temperature=1, store=False)
COUNT = RawReply('{"input_tokens": 7, "totalTokens": 7, "inputTokens": 7}')


def model_at(server, spec):
    settings = {"project": "p", "location": "global"} if spec.startswith("vertex") else {}
    return providers.model(spec, api_key="k", base_url=server.url, **settings)


@pytest.mark.parametrize(
    ("spec", "path", "keys"),
    [
        ("openai:gpt-5.5", "/responses/input_tokens", "model instructions input tools"),
        ("anthropic:claude-sonnet-5", "/messages/count_tokens", "model system messages tools"),
        (
            "google:gemini-3.5-flash",
            "/models/gemini-3.5-flash:countTokens",
            "generateContentRequest",
        ),
        (
            "vertex:gemini-3.5-flash",
            ":countTokens",
            "systemInstruction contents tools generationConfig",
        ),
        (
            "vertex:claude-sonnet-5",
            "/models/count-tokens:rawPredict",
            "model anthropic_version system messages tools",
        ),
        (
            "bedrock:us.anthropic.claude-sonnet-5",
            "/model/anthropic.claude-sonnet-5/count-tokens",
            "input",
        ),
    ],
)
async def test_counting_sends_only_what_is_input(client, server, spec, path, keys):
    server.script(ErrorReply(503), COUNT)
    assert await client.count_tokens(model_at(server, spec), FULL) == 7
    sent = server.requests[1]
    assert (sent.path.endswith(path), set(sent.json)) == (True, set(keys.split()))
    assert "Be brief." in sent.body.decode() and "Tag something." in sent.body.decode()


async def test_counting_follows_the_policies_and_the_caller_s_extras(server):
    server.script(COUNT)
    extras = {"extra_body": {"new": 1}, "extra_headers": {"x-a": "b"}, "extra_query": {"c": "d"}}
    async with Client(policy=codex_parity) as client:
        await client.count_tokens(server.model(), Request("Hi", tools=[tag], **extras))
    [sent] = server.requests
    assert (sent.json["new"], sent.headers["x-a"], sent.query) == (1, "b", {"c": "d"})
    assert sent.json["tools"][0]["strict"] is False


async def test_chat_cannot_count(client, server):
    with pytest.raises(RequestError, match="chat has no operation count_tokens"):
        await client.count_tokens(server.model("chat"), "Hi")


async def test_a_reply_with_no_count_is_an_error(client, server):
    server.script(RawReply('{"object": "list"}'))
    with pytest.raises(DecodeError) as caught:
        await client.count_tokens(server.model(), "Hi")
    assert caught.value.body == {"object": "list"}


async def test_the_requests_pass_the_vendors_definitions(client, server):
    server.default = COUNT
    for spec in ("openai:gpt-5.5", "anthropic:claude-sonnet-5", "google:gemini-3.5-flash"):
        await client.count_tokens(model_at(server, spec), FULL)
    await client.count_tokens(model_at(server, "bedrock:anthropic.claude-sonnet-5"), FULL)
    server.script("So far.")
    await client.compact(model_at(server, "openai:gpt-5.5"), FULL)
    openai, anthropic, google, amazon, compact = (request.json for request in server.requests)
    assert not vendor.violations("openai-2026-08-21.json", "TokenCountsBody", openai)
    assert not vendor.violations(
        "openai-2026-08-21.json", "CompactResponseMethodPublicBody", compact
    )
    assert not vendor.violations("anthropic-2026-07-28.json", "CountMessageTokensParams", anthropic)
    assert not discovery.violations("gemini-2026-07-17.json", "CountTokensRequest", google)
    assert not bedrock.count_violations(amazon, "anthropic.claude-sonnet-5")


async def test_every_recorded_count_and_compaction(client, server):
    lines = reference("operations/recordings.jsonl").read_text("utf-8").splitlines()
    recorded = [one for one in map(json.loads, lines) if one["operation"] != "embed"]
    assert len(recorded) == 31  # tests/embeddings has the rest.
    for one in recorded:
        reply, expected = one["response"], one["expected"]
        server.script(RawReply(reply["body"], reply["status"]))
        model = model_at(server, f"{one['provider']}:m")
        if "error" in expected:
            with pytest.raises(ProviderError) as caught:
                await client.count_tokens(model, "Hi")
            assert caught.value.status == expected["error"]["status"]
        elif "tokens" in expected:
            assert await client.count_tokens(model, "Hi") == expected["tokens"]
        else:
            compacted = await client.compact(model, "Hi")
            items = client.prepare(model, Request(compacted)).body["input"]
            assert [item["type"] for item in items] == expected["items"]
            assert items[-1] == json.loads(reply["body"])["output"][-1]
            assert compacted.usage.output_tokens > 0


# Compacting

TALK = [Message.system("Use French."), "Hello.", Message.assistant("Bonjour."), "Go on."]


def claude_compaction(content):
    block = {"type": "compaction", "content": content, "signature": "signed"}
    usage = {
        "input_tokens": 0,
        "output_tokens": 0,
        "iterations": [{"type": "compaction", "input_tokens": 90, "output_tokens": 9}],
    }
    reply = {"type": "message", "role": "assistant", "content": [block], "usage": usage}
    return block, RawReply(json.dumps(reply | {"id": "m", "stop_reason": "compaction"}))


async def test_anthropic_s_block_replaces_the_messages(client, server):
    block, reply = claude_compaction("They said hello.")
    server.script(reply)
    model = model_at(server, "anthropic:claude-sonnet-5")
    shaping = {
        "stop": "END",
        "output": int,
        "tool_choice": "required",
        "extra_body": {"context_management": {"edits": []}},
    }
    compacted = await client.compact(model, Request(TALK, tools=[tag], **shaping))
    [sent] = server.requests
    assert set(sent.json) == {"model", "max_tokens", "system", "messages", "tools", "compaction"}
    assert (compacted[0], compacted.usage, compacted.native) == (TALK[0], Usage(90, 9), True)
    later = client.prepare(model, Request([*compacted, "And now?"]))
    assert later.body["messages"][0] == {"role": "assistant", "content": [block]}
    assert sent.headers["anthropic-beta"] == later.headers["anthropic-beta"] == "compact-2026-09-04"


async def test_a_failed_compaction_is_an_error(client, server):
    server.script(claude_compaction(None)[1], "")
    with pytest.raises(OutputError, match="no complete summary"):
        await client.compact(model_at(server, "anthropic:claude-sonnet-5"), Request(TALK))


async def test_openai_s_compaction_cannot_move_to_another_provider(client, server):
    server.script(RawReply('{"output": [{"type": "compaction", "encrypted_content": "x"}]}'))
    _, compaction = await client.compact(server.model(), Request(TALK))
    assert isinstance(compaction.parts[0], HostedItem)
    request = Request([compaction, "Go on."])
    with pytest.raises(RequestError, match="compaction"):
        client.prepare(server.model("messages"), request)
    with pytest.raises(RequestError, match="compaction"):
        await client.compact(server.model("chat"), request)


@pytest.mark.parametrize(
    "spec", ["openai/chat:m", "google:m", "bedrock:m", "anthropic:claude-haiku-4-5", "xai:m"]
)
async def test_other_models_are_asked_for_a_summary(client, server, spec):
    server.script(Reply(calls=[Call("tag", {"labels": []})]), "They said hello.")
    model = model_at(server, spec)
    waiting = (await client.generate(model, Request("Tag it.", tools=[tag]))).message
    system, summary, kept = await client.compact(model, Request([*TALK, waiting], tools=[tag]))
    assert (system, summary.role, kept) == (TALK[0], "user", waiting)
    assert summary.text.endswith("They said hello.")
    assert "assistant: Bonjour." in server.requests[1].body.decode()


async def test_a_server_without_the_endpoint_is_asked_for_a_summary(client, server):
    server.script(ErrorReply(404), "They said hello.")
    assert not (await client.compact(server.model(), Request(TALK))).native


async def test_a_transcript_that_overflows_is_summarised_in_pieces(client, server):
    def summarise(request):
        words = [word for word in ("first", "last") if word in request.body.decode()]
        too_long = len(request.body) > 3000
        return ErrorReply(400, code="context_length_exceeded") if too_long else " ".join(words)

    server.default = summarise
    [summary] = await client.compact(server.model("chat"), f"first {'and ' * 2000} last")
    assert summary.text.endswith("first last")


@pytest.mark.parametrize(
    ("protocol", "settings", "kept"),
    [
        ("chat", {"response_format": {"type": "json_object"}, "user": "u"}, {"user": "u"}),
        ("chat", {"tool_choice": {"type": "allowed_tools", "allowed_tools": {}}}, {}),
        (
            "responses",
            {"text": {"format": {"type": "json_object"}, "verbosity": "low"}, "conversation": "c"},
            {"text": {"verbosity": "low"}},
        ),
    ],
)
async def test_a_summary_is_asked_for_as_plain_text(client, server, protocol, settings, kept):
    server.script("They said hello.")
    key = "messages" if protocol == "chat" else "input"
    request = from_wire(protocol, {key: [{"role": "user", "content": "Hello."}], **settings})
    await client.compact(providers.OpenAICompatible(server.url).model("m", protocol), request)
    [sent] = server.requests
    assert {name: sent.json[name] for name in settings if name in sent.json} == kept


async def test_messages_that_only_the_host_has_are_not_summarised(client, server):
    model = providers.OpenAICompatible(server.url).responses("m")
    assert await client.compact(model, Request([], previous_response_id="resp_1")) == []
    assert not server.requests


async def test_system_text_that_openai_returns_is_not_repeated(client, server):
    def echo(request):
        said = [item for item in request.json["input"] if item["role"] != "assistant"]
        sealed = {"type": "compaction", "encrypted_content": "x"}
        return RawReply(json.dumps({"output": [*said, sealed]}))

    server.script(echo)
    talk = [*TALK, Message.system("Now use German.")]
    request = Request(talk, system=Text("Be brief.", cache=True))
    compacted = await client.compact(model_at(server, "openai:gpt-5.6"), request)
    system = [message.text for message in compacted if message.role == "system"]
    assert system == ["Use French.", "Now use German."]
    assert b"Be brief." in server.requests[0].body


async def test_a_truncated_summary_is_an_error(client, server):
    server.script(Reply("They said", finish="length"))
    with pytest.raises(OutputError, match="no complete summary"):
        await client.compact(server.model("chat"), Request(TALK))


# Parsing

LABELS = '{"labels": [{"key": "a", "value": 1}]}'
CALLING = {"function": {"name": "tag", "arguments": LABELS}, "id": "c", "type": "function"}
COMPLETION = {
    "id": "r",
    "object": "chat.completion",
    "created": 1,
    "model": "m",
    "choices": [
        {
            "index": 0,
            "finish_reason": "tool_calls",
            "message": {"role": "assistant", "tool_calls": [CALLING]},
        }
    ],
}


@pytest.mark.parametrize(
    "body",
    [
        COMPLETION,
        json.dumps(COMPLETION),
        json.dumps(COMPLETION).encode("utf-8-sig"),
        ChatCompletion(**COMPLETION),
    ],
)
def test_parse_restores_arguments_from_any_form_of_a_body(body):
    response = Client().parse(providers.model("openai/chat:m"), FULL, body)
    assert response.tool_calls[0].arguments == {"labels": {"a": 1}}


def test_parse_gives_the_typed_answer_of_a_whole_stream():
    choice = {"index": 0, "delta": {"content": '{"value": 3}'}, "finish_reason": "stop"}
    stream = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
    assert (
        Client().parse(providers.model("openai/chat:m"), Request("?", output=int), stream).output
        == 3
    )


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ({"error": {"type": "server_error", "message": "Oops"}}, ServerError, "Oops"),
        ({"custom_id": "1", "response": {"body": COMPLETION}}, RequestError, "batch"),
        (None, RequestError, "not NoneType"),
    ],
)
def test_parse_says_what_else_a_body_is(body, error, words):
    with pytest.raises(error, match=words):
        Client().parse(providers.model("openai/chat:m"), "Hi", body)


async def test_a_response_has_its_headers(client, server):
    server.script(Reply("Hi", headers={"X-RateLimit-Remaining-Tokens": "9"}))
    response = await client.generate(server.model(), "Hi")
    assert response.headers["x-ratelimit-remaining-tokens"] == "9"
