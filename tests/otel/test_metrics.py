import time

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from opentelemetry.semconv._incubating.metrics import gen_ai_metrics
from yarl import URL

from tests.embeddings import hosts
from toolwire import AuthenticationError, Client, IncompleteStreamError, Request, Tool, Usage
from toolwire.otel import Tracer
from toolwire.testing import Call, EarlyEnd, ErrorReply, Reply, Stall

DURATION = gen_ai_metrics.GEN_AI_CLIENT_OPERATION_DURATION
FIRST_CHUNK = gen_ai_metrics.GEN_AI_CLIENT_OPERATION_TIME_TO_FIRST_CHUNK
TOKENS = gen_ai_metrics.GEN_AI_CLIENT_TOKEN_USAGE
SECONDS = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92)
WAITED = "gen_ai.response.time_to_first_chunk"


def tokens(metrics):
    return {
        (
            point.attributes["gen_ai.operation.name"],
            point.attributes["gen_ai.token.type"],
        ): point.sum
        for point in metrics[TOKENS].data.data_points
    }


async def test_a_call_is_measured_as_the_conventions_say(client, server, metrics, spans):
    server.script(Reply("Hello there", usage=Usage(10, 2)))
    await client.generate(server.model(), "Hi")
    found, [span] = metrics(), spans()
    assert {name: metric.unit for name, metric in found.items()} == {
        DURATION: "s",
        FIRST_CHUNK: "s",
        TOKENS: "{token}",
    }
    [duration], [first] = found[DURATION].data.data_points, found[FIRST_CHUNK].data.data_points
    assert duration.attributes == first.attributes
    assert duration.attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "scripted",
        "gen_ai.response.model": "scripted",
        "server.address": "127.0.0.1",
        "server.port": URL(server.url).port,
    }
    assert duration.explicit_bounds == first.explicit_bounds == SECONDS
    bounds = found[TOKENS].data.data_points[0].explicit_bounds
    assert (bounds[:4], bounds[-1]) == ((1, 4, 16, 64), 67108864)
    assert tokens(found) == {("chat", "input"): 10, ("chat", "output"): 2}
    assert 0 < span.attributes[WAITED] == first.sum <= duration.sum
    assert duration.exemplars[0].span_id == span.context.span_id


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse", "ws"])
async def test_the_first_chunk_is_timed_when_it_arrives(client, server, spans, protocol):
    server.script(Reply("one two three four five six", fault=Stall(after_events=-2)))
    model = server.model("responses" if protocol == "ws" else protocol)
    began = time.perf_counter()
    async with client.stream(model, "Hi", websocket=protocol == "ws") as stream:
        await anext(stream)
        first_event = time.perf_counter() - began
    assert 0 < spans()[0].attributes[WAITED] <= first_event


async def test_the_wait_for_the_first_chunk_includes_retries(client, server, spans):
    server.script(ErrorReply(429, headers={"retry-after-ms": "50"}), "Hello")
    await client.generate(server.model(), "Hi")
    assert spans()[0].attributes[WAITED] >= 0.04


async def test_a_plain_reply_has_no_first_chunk(client, server, metrics, spans):
    server.script("Hello")
    await client.generate(server.model(), "Hi", stream=False)
    assert set(metrics()) == {DURATION, TOKENS}
    assert WAITED not in spans()[0].attributes


async def test_a_refused_call_has_only_a_duration(client, server, metrics):
    server.script(ErrorReply(401))
    with pytest.raises(AuthenticationError):
        await client.generate(server.model(), "Hi")
    [metric] = metrics().values()
    [point] = metric.data.data_points
    assert (metric.name, point.attributes["error.type"]) == (DURATION, "AuthenticationError")


async def test_a_reply_that_breaks_off_is_billed(client, server, metrics):
    server.script(Reply("one two three four five six", usage=Usage(10, 6), fault=EarlyEnd()))
    with pytest.raises(IncompleteStreamError):
        await client.stream(server.model("messages"), "Hi").response()
    assert tokens(metrics())["chat", "input"] == 10


async def test_only_operations_that_spend_tokens_count_them(client, server, metrics, spans):
    server.script(Reply("Later", usage=Usage(10, 2), polls=0), hosts.answer)
    started = await client.start(server.model(), "Hi")
    await client.retrieve(server.model(), started.id, poll=0.001)
    await client.embed(hosts.model_at(server, "openai:m"), hosts.numbered(3))
    count = await client.count_tokens(server.model(), "Hi")
    found = metrics()
    timed = {
        point.attributes["gen_ai.operation.name"] for point in found[DURATION].data.data_points
    }
    assert timed == {"chat", "fetch_response", "embeddings", "count_tokens"}
    assert tokens(found) == {("embeddings", "input"): 3}
    assert spans()[-1].attributes["toolwire.counted_tokens"] == count > 0


async def test_a_run_is_measured_even_if_it_is_not_sampled(server, meter_provider, metrics):
    @Tool.make
    def look() -> str:
        return "Seen."

    server.script(Reply(calls=[Call("look")], usage=Usage(10, 2)), Reply("Ok", usage=Usage(20, 3)))
    provider = TracerProvider(ALWAYS_OFF, shutdown_on_exit=False)
    async with Client(tracer=Tracer(provider, meter_provider=meter_provider)) as client:
        await client.run(server.model(), Request("Hi", tools=[look])).result()
    found = metrics()
    assert tokens(found) == {("chat", "input"): 30, ("chat", "output"): 5}
    [run] = found["gen_ai.invoke_agent.duration"].data.data_points
    [tool] = found["gen_ai.execute_tool.duration"].data.data_points
    assert (run.count, run.attributes) == (1, {"gen_ai.request.model": "scripted"})
    assert tool.attributes == {"gen_ai.tool.name": "look", "gen_ai.tool.type": "function"}
