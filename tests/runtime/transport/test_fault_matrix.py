"""Every fault on every protocol, over real sockets."""

import gzip

import pytest

from tests.support.samples import SAMPLES, read
from toolwire import (
    AuthenticationError,
    Backoff,
    Client,
    DecodeError,
    IncompleteStreamError,
    LimitError,
    Limits,
    ProviderError,
    RateLimitError,
    RequestTimeoutError,
    ServerError,
    TextDelta,
    TransportError,
)
from toolwire.testing import (
    CloseConnection,
    Drip,
    EarlyEnd,
    ErrorReply,
    HtmlPage,
    MalformedEvent,
    RawReply,
    Reset,
    Stall,
    StreamError,
)

pytestmark = pytest.mark.parametrize("protocol", SAMPLES)


def whole(protocol):
    return read(protocol, SAMPLES[protocol].EVENTS)[1]


@pytest.fixture
async def call(server, protocol):
    """Streams one reply, and gives the response or the error, and the text that was seen."""

    async def call(*script, **settings):
        server.script(*script)
        settings = {"max_retries": 0, "backoff": Backoff(first=0), **settings}
        async with Client(**settings) as client:
            text, stream = "", client.stream(SAMPLES[protocol].model_for(server.url), "Hi")
            try:
                async for event in stream:
                    text += event.text if isinstance(event, TextDelta) else ""
                return await stream.response(), text
            except Exception as error:
                return error, text

    return call


def faulty(protocol, fault):
    return RawReply(SAMPLES[protocol].EVENTS, fault=fault)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (EarlyEnd(), IncompleteStreamError),
        (EarlyEnd(after_bytes=0), IncompleteStreamError),
        (EarlyEnd(after_bytes=21), IncompleteStreamError),
        (EarlyEnd(after_bytes=-7), IncompleteStreamError),
        (EarlyEnd(before_headers=True), TransportError),
        (Reset(), IncompleteStreamError),
        (Reset(after_bytes=21), IncompleteStreamError),
        (Reset(before_headers=True), TransportError),
        (Stall(), RequestTimeoutError),
        (Stall(after_bytes=0), RequestTimeoutError),
        (Stall(before_headers=True), RequestTimeoutError),
        (MalformedEvent(), DecodeError),
        (MalformedEvent(after_events=0), DecodeError),
        (StreamError(), ServerError),
        (StreamError(after_events=0), ServerError),
        (HtmlPage(), ProviderError),
    ],
    ids=repr,
)
async def test_a_broken_stream_is_a_typed_error_with_what_had_come(call, protocol, fault, kind):
    settings = {"idle_timeout": 0.2} if isinstance(fault, Stall) else {}
    error, text = await call(faulty(protocol, fault), **settings)
    assert isinstance(error, kind)
    assert error.partial.text == text
    assert whole(protocol).text.startswith(text)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (EarlyEnd(), DecodeError),
        (Reset(), IncompleteStreamError),
        (MalformedEvent(), DecodeError),
        (StreamError(), ProviderError),
    ],
    ids=repr,
)
async def test_so_is_a_broken_plain_reply(call, protocol, fault, kind):
    error, _ = await call(RawReply(SAMPLES[protocol].PLAIN, fault=fault))
    assert isinstance(error, kind)


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (ErrorReply(401), AuthenticationError),
        (ErrorReply(429), RateLimitError),
        (ErrorReply(503), ServerError),
        (ErrorReply(503, fault=Reset()), ServerError),
        (RawReply("<html>Bad gateway</html>", 502), ServerError),
        (RawReply('{"error": {"message": "No."}}'), ProviderError),
        (RawReply('{"message": "No."}'), ProviderError),
        (RawReply("{}"), ProviderError),
    ],
)
async def test_a_refusal_is_a_provider_error(call, reply, kind):
    error, _ = await call(reply)
    assert (type(error), error.status) == (kind, reply.status)


@pytest.mark.parametrize("fault", [Drip(size=13), Stall(seconds=0.05), CloseConnection()], ids=repr)
async def test_an_awkward_stream_is_whole(call, protocol, fault):
    assert await call(faulty(protocol, fault)) == (whole(protocol), whole(protocol).text)


async def test_so_are_a_compressed_one_and_a_plain_reply(call, protocol):
    body = gzip.compress(b"".join(SAMPLES[protocol].EVENTS))
    assert (await call(RawReply(body, headers={"content-encoding": "gzip"})))[0] == whole(protocol)
    assert (await call(RawReply(SAMPLES[protocol].PLAIN)))[0].text == whole(protocol).text


async def test_an_event_past_the_limit_is_refused(call, protocol):
    error, _ = await call(faulty(protocol, None), limits=Limits(max_event_bytes=40))
    assert isinstance(error, LimitError)


async def test_retries_come_before_output_and_never_after(call, protocol, server):
    early = [ErrorReply(429), faulty(protocol, Reset(after_bytes=21))]
    early += [faulty(protocol, StreamError(after_events=0))]
    outcome = await call(*early, faulty(protocol, None), max_retries=3)
    assert outcome == (whole(protocol), whole(protocol).text)

    error, _ = await call(faulty(protocol, Reset()), faulty(protocol, None), max_retries=3)
    assert isinstance(error, IncompleteStreamError)
    assert len(server.requests) == 5
