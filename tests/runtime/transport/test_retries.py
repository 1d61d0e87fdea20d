import logging
import re
import time
from email.utils import formatdate

import pytest

from toolwire import (
    Backoff,
    Client,
    ProviderError,
    RateLimitError,
    RequestTimeoutError,
    ServerError,
    ToolwireError,
)
from toolwire.providers import OpenAI
from toolwire.testing import (
    CloseConnection,
    Drip,
    EarlyEnd,
    ErrorReply,
    RawReply,
    Reply,
    Reset,
    Stall,
    StreamError,
)


@pytest.mark.parametrize(
    "first",
    [
        *map(ErrorReply, (408, 409, 429, 500, 502, 529)),
        ErrorReply(400, headers={"x-should-retry": "true"}),
        Reply("lost", fault=Reset(before_headers=True)),
        Reply("lost", fault=EarlyEnd(after_events=1)),
        Reply("lost", fault=StreamError(after_events=1, code="server_error")),
    ],
)
async def test_a_passing_failure_before_any_output_is_retried(client, server, first):
    server.script(first, "Hello")
    assert (await client.generate(server.model(), "Hi")).text == "Hello"


@pytest.mark.parametrize(
    "first",
    [
        *map(ErrorReply, (400, 401, 402, 404, 422)),
        ErrorReply(429, code="insufficient_quota", headers={"x-should-retry": "true"}),
        ErrorReply(500, headers={"x-should-retry": "false"}),
        ErrorReply(429, headers={"retry-after": "3600"}),
        ErrorReply(429, headers={"retry-after": formatdate(time.time() + 86400, usegmt=True)}),
        Reply("one two", fault=Reset(after_events=-2)),
    ],
)
async def test_anything_else_is_not(client, server, first):
    server.script(first, "Hello")
    with pytest.raises(ToolwireError):
        await client.stream(server.model(), "Hi").response()
    assert len(server.requests) == 1


@pytest.mark.parametrize("stream", [True, False])
async def test_generate_is_retried_whole_since_its_caller_has_seen_nothing(client, server, stream):
    server.script(Reply("one two three", fault=Reset(after_bytes=-30)), "Hello")
    assert (await client.generate(server.model(), "Hi", stream=stream)).text == "Hello"


def waits(caplog):
    return [record.args[1] for record in caplog.records if record.msg.startswith("Retry")]


async def test_back_off_doubles_with_jitter_up_to_its_cap(server, caplog):
    caplog.set_level(logging.INFO, "toolwire")
    server.default = ErrorReply(500)
    async with Client(max_retries=4, backoff=Backoff(first=0.002, longest=0.008)) as client:
        with pytest.raises(ServerError):
            await client.generate(server.model(), "Hi")
    assert len(server.requests) == 5
    for wait, most in zip(waits(caplog), [0.002, 0.004, 0.008, 0.008], strict=True):
        assert 0.75 * most <= wait < most


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "0.02"}, 0.02),
        ({"retry-after-ms": "30", "retry-after": "50"}, 0.03),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        *[({"retry-after": junk}, 0.001) for junk in ("soon", "-5", "nan", "inf", "1 Jan 99999")],
    ],
)
async def test_the_provider_s_wait_wins(client, server, caplog, headers, wait):
    caplog.set_level(logging.INFO, "toolwire")
    server.script(ErrorReply(429, headers=headers), "Hello")
    await client.generate(server.model(), "Hi")
    [waited] = waits(caplog)
    assert wait - 0.0003 <= waited <= wait * 1.25


async def test_no_wait_is_begun_that_would_pass_the_total_timeout(server):
    server.script(ErrorReply(429, headers={"retry-after": "50"}))
    async with Client(total_timeout=20) as client:
        with pytest.raises(RateLimitError):
            await client.generate(server.model(), "Hi")


async def test_a_pooled_connection_that_the_server_closed_costs_no_retry(server):
    server.default = Reply("Hello", fault=CloseConnection())
    async with Client(max_retries=0) as client:
        for _ in range(3):
            assert (await client.generate(server.model(), "Hi")).text == "Hello"


async def test_a_token_is_asked_for_on_each_try(client, server):
    tokens = iter(["first-token", "second-token"])
    server.script(ErrorReply(500), "Hello")
    model = OpenAI(api_key=lambda: next(tokens), base_url=server.url).responses("m")
    await client.generate(model, "Hi")
    sent = [request.headers["authorization"] for request in server.requests]
    assert sent == ["Bearer first-token", "Bearer second-token"]


@pytest.mark.parametrize(
    ("fault", "settings", "phase"),
    [
        (Stall(before_headers=True), {"idle_timeout": 0.1}, "idle"),
        (Stall(), {"idle_timeout": 0.1}, "idle"),
        (Stall(before_headers=True), {"total_timeout": 0.1}, "total"),
        (Stall(), {"total_timeout": 0.1, "idle_timeout": None}, "total"),
        (Drip(size=1, delay=0.01), {"total_timeout": 0.2, "idle_timeout": 30}, "total"),
    ],
)
async def test_timeouts_are_separate(server, fault, settings, phase):
    server.script(Reply("one two three", fault=fault))
    async with Client(max_retries=0, **settings) as client:
        with pytest.raises(RequestTimeoutError, match=f"{phase}_timeout") as caught:
            await client.generate(server.model(), "Hi")
        assert caught.value.phase == phase
        await server.idle()


async def test_an_html_error_page_is_cut_short(client, server):
    server.default = RawReply("<html>\n" + "Bad gateway. " * 9999, 502)
    with pytest.raises(ProviderError) as caught:
        await client.generate(server.model(), "Hi")
    assert re.fullmatch(r"<html> Bad gateway\..{400,500}…", caught.value.message)
