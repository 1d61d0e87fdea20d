import json
import logging
from functools import partial

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind, StatusCode, get_current_span

from tests.embeddings import hosts
from toolwire import (
    AuthenticationError,
    Client,
    File,
    Image,
    Message,
    OutputError,
    ProviderError,
    Request,
    Tool,
    ToolError,
    Usage,
)
from toolwire.hooks import compact, fallback
from toolwire.otel import Tracer
from toolwire.testing import Call, ErrorReply, Reply, Stall

SCRIPT = [
    Reply(calls=[Call("look", {"word": "PRIVATE"}, id="c1")], usage=Usage(10, 2, 4)),
    Reply("PRIVATE answer", usage=Usage(20, 3)),
]


def nesting(spans):
    names = {span.context.span_id: span.name for span in spans}
    return [(span.name, span.parent and names[span.parent.span_id]) for span in spans]


@pytest.fixture
def traced_run(provider, server):
    @Tool.make
    def look(word: str) -> str:
        with provider.get_tracer("app").start_as_current_span("inside"):
            raise ToolError(f"No {word} here.")

    async def traced_run(**settings):
        server.script(*SCRIPT)
        request = Request("PRIVATE question", system="PRIVATE", tools=[look], temperature=0.0)
        async with Client(tracer=Tracer(provider, **settings)) as client:
            with provider.get_tracer("app").start_as_current_span("outside") as outside:
                async for _ in client.run(server.model(), request):
                    assert get_current_span() is outside

    return traced_run


async def test_spans_nest_as_the_work_does(traced_run, spans):
    await traced_run()
    assert nesting(spans()) == [
        ("chat scripted", "step"),
        ("inside", "execute_tool look"),
        ("execute_tool look", "step"),
        ("step", "invoke_agent"),
        ("chat scripted", "step"),
        ("step", "invoke_agent"),
        ("invoke_agent", "outside"),
        ("outside", None),
    ]


async def test_attributes_follow_the_conventions(traced_run, spans):
    await traced_run(content=True)
    call, _, tool, *_, run, _ = spans()
    assert call.kind is SpanKind.CLIENT
    assert {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "scripted",
        "gen_ai.request.temperature": 0.0,
        "gen_ai.response.finish_reasons": ("tool_calls",),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.cache_read.input_tokens": 4,
        "server.address": "127.0.0.1",
    }.items() <= call.attributes.items()
    assert (tool.attributes["gen_ai.tool.call.id"], tool.status.is_ok) == ("c1", False)
    assert run.attributes["gen_ai.usage.input_tokens"] == 30
    used = {key for span in spans() for key in span.attributes if key.startswith("gen_ai.")}
    known = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    # The package has had no new names since the GenAI conventions moved to their own repository.
    assert used <= known | {"gen_ai.usage.cache_write.input_tokens"}


async def test_content_is_recorded_only_on_request(traced_run, spans, caplog):
    caplog.set_level(logging.DEBUG, "toolwire")
    await traced_run()
    ours = [span.to_json() for span in spans() if span.name != "inside"]
    assert "PRIVATE" not in "".join(ours) + caplog.text
    assert "Tool 'look' failed" in caplog.text

    await traced_run(content=True)
    last = [span for span in spans() if span.name == "chat scripted"][-1].attributes
    assert [m["parts"][0]["type"] for m in json.loads(last["gen_ai.input.messages"])] == [
        "text",
        "tool_call",
        "tool_call_response",
    ]
    assert json.loads(last["gen_ai.output.messages"])[0]["parts"][0]["content"] == "PRIVATE answer"


async def test_a_failure_is_an_error_but_leaving_early_is_not(provider, spans, server):
    server.script(ErrorReply(401), Reply("one two", fault=Stall(after_events=-1)))
    async with Client(tracer=Tracer(provider)) as client:
        with pytest.raises(AuthenticationError):
            await client.generate(server.model(), "Hi")
        async with client.stream(server.model(), "Hi") as stream:
            await anext(stream)
    failed, left = spans()
    assert failed.attributes["error.type"] == "AuthenticationError"
    assert (failed.status.status_code, left.status.status_code) == (
        StatusCode.ERROR,
        StatusCode.UNSET,
    )


async def test_cache_writes_have_both_names(client, server, spans):
    server.script(Reply("Hi", usage=Usage(20, 2, 4, 7)))
    await client.run(server.model("messages"), "Hi").result()
    call, _, run = spans()
    for span in (call, run):
        for name in ("cache_write", "cache_creation"):
            assert span.attributes[f"gen_ai.usage.{name}.input_tokens"] == 7


async def test_hooks_are_spans_of_their_step(client, server, spans):
    def remind(text, step):
        assert get_current_span().name == "before_step remind"

    server.script(ErrorReply(404), "Hello")
    hooks = {"before_step": partial(remind, "x"), "on_error": fallback(server.model(id="other"))}
    await client.run(server.model(), "Hi", **hooks).result()
    assert [name for name, parent in nesting(spans()) if parent == "step"] == [
        "before_step remind",
        "chat scripted",
        "on_error fallback",
        "before_step remind",
        "chat other",
    ]
    assert [span.name for span in spans() if not span.status.is_ok] == ["chat scripted"]


@pytest.mark.parametrize(
    ("protocol", "id", "inner"),
    [
        ("responses", "gpt-5", "compact gpt-5"),
        ("messages", "claude-opus-5-5", "compact claude-opus-5-5"),
        ("chat", "scripted", "chat scripted"),
    ],
)
async def test_a_compaction_nests_under_its_hook_and_is_counted_once(
    client, server, spans, metrics, protocol, id, inner
):
    server.script(Reply("PRIVATE summary", usage=Usage(100, 10)), Reply("Bye", usage=Usage(7, 1)))
    turns = [Message.user("PRIVATE"), Message.assistant("PRIVATE")] * 3
    hook = compact(client, above=0, keep=1)
    model, request = server.model(protocol, id), Request([*turns, "Go on."])
    result = await client.run(model, request, before_step=hook).result()
    assert nesting(spans()) == [
        (inner, "compaction"),
        ("compaction", "before_step compact"),
        ("before_step compact", "step"),
        (f"chat {id}", "step"),
        ("step", "invoke_agent"),
        ("invoke_agent", None),
    ]
    _, compaction, _, call, _, _ = (span.attributes for span in spans())
    assert compaction["toolwire.compaction.native"] is (protocol != "chat")
    assert call["gen_ai.conversation.compacted"] is True
    used = [span.attributes.get("gen_ai.usage.input_tokens") for span in spans()]
    assert used == [100, None, None, 7, None, result.usage.input_tokens]
    assert sum(p.sum for p in metrics()["gen_ai.client.token.usage"].data.data_points) == 118
    assert "PRIVATE" not in "".join(span.to_json() for span in spans())


@pytest.mark.parametrize(("protocol", "id"), [("messages", "claude-opus-5-5"), ("chat", "m")])
async def test_a_failed_compaction_is_billed(client, server, spans, protocol, id):
    server.default = Reply("", finish="length", usage=Usage(100, 10))
    with pytest.raises(OutputError):
        await client.compact(server.model(protocol, id), "Hi")
    *requests, compaction = (span.attributes for span in spans())
    billed = [request["gen_ai.usage.input_tokens"] for request in requests]
    assert billed == [100] * len(server.requests)
    assert compaction == {"toolwire.compaction.messages_before": 1, "error.type": "OutputError"}


async def test_embeddings_have_dimensions_and_only_input_tokens(client, server, spans):
    server.default = hosts.answer
    await client.embed(hosts.model_at(server, "google:m"), hosts.numbered(5), batch_size=2)
    [span] = spans()
    assert {key: value for key, value in span.attributes.items() if "gen_ai" in key} == {
        "gen_ai.operation.name": "embeddings",
        "gen_ai.provider.name": "gcp.gemini",
        "gen_ai.request.model": "m",
        "gen_ai.embeddings.dimension.count": 2,
        "gen_ai.usage.input_tokens": 5,
    }


async def test_embeddings_that_fail_keep_the_usage_of_earlier_batches(client, server, spans):
    server.script(hosts.answer, ErrorReply(400))
    model = hosts.model_at(server, "openai:m")
    with pytest.raises(ProviderError) as caught:
        await client.embed(model, hosts.numbered(5), batch_size=2, concurrency=1)
    [span] = spans()
    assert span.attributes["gen_ai.usage.input_tokens"] == 2
    assert span.attributes["error.type"] == caught.type.__name__


async def test_a_key_is_not_recorded_even_with_content(provider, spans, server):
    server.script(ErrorReply(401, "The key dummy-key is wrong."))
    async with Client(tracer=Tracer(provider, content=True)) as client:
        with pytest.raises(AuthenticationError):
            await client.run(server.model(), "Hi").result()
    recorded = "".join(span.to_json() for span in spans())
    assert "is wrong" in recorded and "dummy-key" not in recorded


async def test_a_failed_run_keeps_the_usage_of_its_finished_steps(client, server, spans):
    server.script(Reply(calls=[Call("look")], usage=Usage(10, 2)), ErrorReply(401))
    look = Tool.make(lambda: "Seen.", name="look")
    with pytest.raises(AuthenticationError):
        await client.run(server.model(), Request("Hi", tools=[look])).result()
    assert {
        "gen_ai.usage.input_tokens": 10,
        "toolwire.stop_reason": "unfinished",
        "error.type": "AuthenticationError",
    }.items() <= spans()[-1].attributes.items()


async def test_content_follows_the_conventions_message_schema(provider, spans, server):
    media = File(b"%PDF-1.4"), Image(file_id="file-7"), Image(url="https://example.com/PRIVATE")
    server.script(Reply(calls=[Call("look")]))
    async with Client(tracer=Tracer(provider, content=True)) as client:
        await client.generate(server.model(), Request([Message.user(*media)]))
    [span] = spans()
    assert json.loads(span.attributes["gen_ai.input.messages"])[0]["parts"] == [
        {"type": "document", "mime_type": "application/pdf", "modality": "document"},
        {"type": "file", "file_id": "file-7", "mime_type": None, "modality": "image"},
        {"type": "image", "mime_type": None, "modality": "image"},
    ]
    assert json.loads(span.attributes["gen_ai.output.messages"])[0]["finish_reason"] == "tool_call"
