"""Replies larger than the read buffer, from a server that has hung up before they are read."""

import asyncio
import json
import ssl
from contextlib import closing, nullcontext

import pytest
import trustme

from toolwire import Client, IncompleteStreamError, TextDelta
from toolwire.providers import OpenAI


def event(**fields):
    return b"data: %s\n\n" % json.dumps(fields).encode()


def reply(events, framing, whole):
    if framing == "chunked":
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in events)
        return b"transfer-encoding: chunked\r\n\r\n" + chunks + b"0\r\n\r\n" * whole
    body = b"".join(events)
    if framing == "length":
        return b"content-length: %d\r\n\r\n%s" % (len(body) + (not whole), body)
    return b"connection: close\r\n\r\n" + body


@pytest.mark.parametrize("count", [250, 2700, 3000])
@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("framing", ["chunked", "length", "close"])
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_slow_consumer_gets_every_delta(scheme, framing, whole, count):
    words = [f"{number:0150}" for number in range(count)]
    events = [event(type="response.output_text.delta", delta=word) for word in words]
    events += [event(type="response.completed", response={})] * whole

    async def serve(reader, writer):
        with closing(writer):
            await reader.readuntil(b"}")
            writer.write(b"HTTP/1.1 200 OK\r\n" + reply(events, framing, whole))

    theirs = ours = None
    if scheme == "https":
        authority, ours = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        theirs = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(theirs)
        authority.configure_trust(ours)
    seen = []
    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=theirs) as server:
        url = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        model = OpenAI(api_key="dummy-key", base_url=url).responses("m")
        async with Client(ssl=ours) as client, client.stream(model, "Hi") as stream:
            with nullcontext() if whole else pytest.raises(IncompleteStreamError):
                async for item in stream:
                    seen += [item.text] if isinstance(item, TextDelta) else []
                    if len(seen) % 100 == 1:
                        await asyncio.sleep(0.005)
    assert seen == words
