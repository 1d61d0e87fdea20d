import logging
import pickle
import traceback

import pytest

from toolwire import Backoff, Client, HostedTool, Request, ToolwireError, errors
from toolwire.providers import OpenAI
from toolwire.testing import ErrorReply, RawReply, Reply, Reset, Stall, StreamError

KEY, HEADER, QUERY = "sk-SECRET-key", "SECRET-in-header", "SECRET-in-query"
ECHO = f"You sent {KEY}, {HEADER} and {QUERY}."


def all_that_shows(error):
    shown = ["".join(traceback.format_exception(error)), repr(pickle.dumps(error))]
    while error is not None:
        shown += [repr(error), repr(vars(error))]
        error = error.__cause__ or error.__context__
    return "\n".join(shown)


@pytest.mark.parametrize("websocket", [False, True])
@pytest.mark.parametrize(
    "reply",
    [
        ErrorReply(401, ECHO, code=KEY),
        ErrorReply(500, ECHO),
        RawReply(f"<html>{ECHO}", 200),
        RawReply(f"<html>{'x' * 475} {ECHO}", 502),
        RawReply(f"{ECHO} Bye", 200),
        RawReply(b"", 307, {"location": f"http://localhost:1/?key={KEY}"}),
        Reply("Hi", fault=StreamError(ECHO)),
        Reply("Hi", fault=Reset(before_headers=True)),
        Reply("Hi", fault=Stall(before_headers=True)),
    ],
)
async def test_no_key_shows_in_any_repr_log_record_or_error(server, caplog, reply, websocket):
    caplog.set_level(logging.DEBUG, "toolwire")
    server.default = reply
    model = OpenAI(api_key=KEY, base_url=server.url, headers={"x-token": HEADER}).responses("m")
    remote = HostedTool({"type": "mcp", "server_label": "a", "authorization": KEY})
    request = Request(
        "Hi",
        tools=[remote],
        extra_headers={"x-api-key": HEADER},
        extra_query={"key": QUERY},
        extra_body={"user": KEY},
    )
    async with Client(max_retries=1, backoff=Backoff(first=0), idle_timeout=0.2) as client:
        run = client.run(model, request, websocket=websocket)
        with pytest.raises(ToolwireError) as caught:
            await run.result()
        things = [model, model.provider, request, client, client.prepare(model, request), run]
    assert "SECRET" not in repr(things) + caplog.text + all_that_shows(caught.value)


@pytest.mark.parametrize(
    "settings",
    [{"api_key": f"{KEY}\n{KEY}"}, {"api_key": KEY.encode()}, {"base_url": f"{KEY} "}],
)
async def test_nor_does_a_key_that_is_malformed_or_misplaced(client, server, settings):
    with pytest.raises(ToolwireError) as caught:
        await client.generate(OpenAI(**{"base_url": server.url, **settings}).responses("m"), "Hi")
    assert "SECRET" not in all_that_shows(caught.value)


async def test_a_key_read_from_a_file_loses_its_newline(client, server):
    server.script("Hello")
    await client.generate(OpenAI(api_key=f"{KEY}\r\n", base_url=server.url).responses("m"), "Hi")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("key", "echo", "shown"),
    [
        ("sk-1234", "Bad key: sk-1234.", "Bad key: [redacted]."),
        ("pass", "pass is not a password", "[redacted] is not a password"),
        ("a+long/key=", "See ?k=a%2Blong%2Fkey%3D", "See ?k=[redacted]"),
    ],
)
async def test_short_and_percent_encoded_keys_are_removed(client, server, key, echo, shown):
    server.script(ErrorReply(401, echo))
    with pytest.raises(errors.AuthenticationError) as caught:
        await client.generate(OpenAI(api_key=key, base_url=server.url).chat("m"), "Hi")
    assert caught.value.message == shown


FORGED = "bad \x1b]0;title\x07\x9b2J\r\u202e"


@pytest.mark.parametrize(
    "reply",
    [
        ErrorReply(400, FORGED, code=FORGED),
        RawReply(f"<html>{FORGED}", 400),
        RawReply(f"{FORGED} Bye"),
        Reply("Hi", fault=StreamError(FORGED)),
        Reply(refusal=FORGED),
    ],
)
async def test_a_traceback_has_no_control_codes(client, server, reply):
    server.default = reply
    with pytest.raises(ToolwireError) as caught:
        await client.generate(server.model(), Request("Hi", output=list[int]))
    assert str(caught.value).isprintable()
    assert repr(caught.value).isprintable()
    assert "".join(traceback.format_exception(caught.value)).replace("\n", "").isprintable()
