import json
import logging

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind, StatusCode, get_current_span

from toolwire import AuthenticationError, Client, Request, Tool, ToolError, Usage
from toolwire.otel import Tracer
from toolwire.testing import Call, ErrorReply, Reply, Stall

SCRIPT = [
    Reply(calls=[Call("look", {"word": "PRIVATE"}, id="c1")], usage=Usage(10, 2, 4)),
    Reply("PRIVATE answer", usage=Usage(20, 3)),
]


@pytest.fixture
def provider():
    return TracerProvider(shutdown_on_exit=False)


@pytest.fixture
def spans(provider):
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return exporter.get_finished_spans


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
    names = {span.context.span_id: span.name for span in spans()}
    assert [(span.name, span.parent and names[span.parent.span_id]) for span in spans()] == [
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
    assert used <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}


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
