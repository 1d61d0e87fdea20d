"""Redirects, proxies, certificates, and what is not HTTP at all."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager

import aiohttp
import pytest
import trustme

from toolwire import (
    Client,
    ConfigurationError,
    ProviderError,
    Request,
    RequestError,
    RequestTimeoutError,
    TransportError,
)
from toolwire.providers import OpenAI
from toolwire.runtime.transport.connections import is_loopback
from toolwire.testing import RawReply, ScriptedServer

REMOTE = "model.test"


def at(url):
    return OpenAI(api_key="dummy-key", base_url=url).responses("m")


@asynccontextmanager
async def tcp_server(handle):
    async def serve(reader, writer):
        try:
            await handle(reader, writer)
        finally:
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_request_is_not_redirected_to_another_origin(client, server, status):
    async with ScriptedServer("Hello") as other:
        server.script(RawReply(b"", status, {"location": f"{other.url}/responses"}))
        with pytest.raises(ProviderError, match="was not sent there"):
            await client.generate(server.model(), "Hi")
        assert other.requests == []


async def test_a_read_goes_to_another_origin_with_none_of_its_headers(client, server):
    async with ScriptedServer(RawReply('{"id": "r", "output": []}')) as other:
        server.script(RawReply(b"", 302, {"location": f"{other.url}/stored"}))
        await client.retrieve(server.model(), "r", Request("", extra_headers={"x-mine": "1"}))
        assert {"authorization", "x-mine"}.isdisjoint(map(str.lower, other.requests[0].headers))


async def test_a_redirect_within_the_origin_is_followed_but_not_for_ever(client, server):
    server.script(RawReply(b"", 307, {"location": "/v2/responses"}), "Hello")
    assert (await client.generate(server.model(), "Hi")).text == "Hello"
    assert server.requests[1].headers["authorization"] == "Bearer dummy-key"
    server.default = RawReply(b"", 308, {"location": "/v1/responses"})
    with pytest.raises(TransportError, match="redirects"):
        await client.generate(server.model(), "Hi")


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
async def secure(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", REMOTE).configure_cert(context)
    async with ScriptedServer(default="Hello", ssl=context) as server:
        yield server


async def test_an_unknown_certificate_is_refused(client, secure):
    with pytest.raises(TransportError, match="TLS"):
        await client.generate(secure.model(), "Hi")


async def test_a_private_authority_by_argument_or_variable(secure, authority, monkeypatch):
    context = ssl.create_default_context()
    authority.configure_trust(context)
    async with Client(ssl=context) as client:
        assert (await client.generate(secure.model(), "Hi")).text == "Hello"
    with authority.cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        async with Client() as client:
            assert (await client.generate(secure.model(), "Hi")).text == "Hello"


@pytest.fixture
def remote(monkeypatch):
    """Gives a server's model under a name that is not loopback's. Every name leads to loopback."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))
    return lambda server, host=REMOTE: at(server.url.replace("127.0.0.1", host))


async def test_proxy_variables(server, remote, monkeypatch):
    server.default = "Direct"
    async with ScriptedServer("Proxied") as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        async with Client() as client:
            assert (await client.generate(remote(server), "Hi")).text == "Proxied"
        monkeypatch.setenv("NO_PROXY", f"example.com, {REMOTE}")
        async with Client() as client:
            assert (await client.generate(remote(server), "Hi")).text == "Direct"


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
@pytest.mark.parametrize("host", ["127.0.0.1", "LocalHost", "localhost.", "llm.localhost"])
async def test_the_proxy_is_not_used_for_loopback(server, remote, monkeypatch, variable, host):
    server.default = "Direct"
    async with ScriptedServer("Proxied") as proxy, Client() as client:
        monkeypatch.setenv(variable, proxy.url.removesuffix("/v1"))
        assert (await client.generate(remote(server, host), "Hi")).text == "Direct"


def test_which_hosts_are_loopback():
    assert all(map(is_loopback, ["127.8.9.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::"]))
    assert not any(map(is_loopback, ["localhost.example", "127.0.0.1.example", "10.0.0.1", ""]))


async def test_https_is_tunnelled_so_that_the_proxy_sees_no_key(
    secure, authority, remote, monkeypatch
):
    heads = []

    async def pump(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        port = int(heads[0].split()[1].rpartition(b":")[2])
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    context = ssl.create_default_context()
    authority.configure_trust(context)
    async with tcp_server(tunnel) as address, Client(ssl=context) as client:
        monkeypatch.setenv("https_proxy", f"http://user:password@{address}")
        assert (await client.generate(remote(secure), "Hi")).text == "Hello"
    assert b"Basic dXNlcjpwYXNzd29yZA==" in heads[0]
    assert b"dummy-key" not in heads[0]


async def test_the_connect_timeout_covers_a_handshake_that_stalls():
    async with tcp_server(lambda reader, _: reader.read()) as address:
        async with Client(connect_timeout=0.1, max_retries=0) as client:
            with pytest.raises(RequestTimeoutError, match="connect_timeout"):
                await client.generate(at(f"https://{address}/v1"), "Hi")


async def test_a_refused_connection(client):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(TransportError, match=r"127\.0\.0\.1"):
            await client.generate(at(f"http://127.0.0.1:{reserved.getsockname()[1]}"), "Hi")


HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"


@pytest.mark.parametrize(
    "answer",
    [
        b"SSH-2.0-OpenSSH\r\n\r\n",
        HEAD,
        HEAD + b"x: " + b"y" * 99999 + b"\r\n\r\n",
        HEAD + b"content-length: 999\r\n\r\ndata: {",
        HEAD + b"transfer-encoding: chunked\r\n\r\nnonsense\r\n",
        HEAD + b"\r\nupstream connect error",
        b"HTTP/1.1 204 No Content\r\n\r\n",
    ],
    ids=lambda answer: repr(answer[-24:]),
)
async def test_broken_http_is_a_transport_error(client, answer):
    async def handle(reader, writer):
        await reader.readuntil(b'"stream":true}')
        writer.write(answer)

    async with tcp_server(handle) as address:
        with pytest.raises(TransportError):
            await client.generate(at(f"http://{address}"), "Hi")


async def test_a_session_that_was_given_is_used_and_left_open(server):
    server.script("Hello")
    async with aiohttp.ClientSession(headers={"x-mine": "1"}, raise_for_status=True) as session:
        async with Client(session=session) as client:
            await client.generate(server.model(), "Hi")
            with pytest.raises(ProviderError):
                await client.generate(server.model(), "Hi")
        assert not session.closed
    assert server.requests[0].headers["x-mine"] == "1"


async def test_a_closed_client_says_so(server):
    async with Client() as client:
        pass
    with pytest.raises(ConfigurationError, match="closed"):
        await client.generate(server.model(), "Hi")


async def test_the_caller_s_text_stays_text(client, server):
    server.script("Hello")
    model = at(f"{server.url}/?api-version=1")
    await client.generate(model, Request("Hi", extra_query={"a b": "&c=#d"}))
    assert server.requests[0].path == "/v1/responses"
    assert dict(server.requests[0].query) == {"api-version": "1", "a b": "&c=#d"}
    for headers in ({"x": "a\r\nhost: b"}, {"x\n": "a"}, {"x": 1}):
        with pytest.raises(RequestError, match="header"):
            await client.generate(model, Request("Hi", extra_headers=headers))


@pytest.mark.parametrize(
    "url", ["localhost:8000", "ftp://a", "http://", "http://a:b", "http://a b"]
)
def test_a_base_url_that_cannot_work_is_refused_at_once(url):
    with pytest.raises(ConfigurationError, match="base URL"):
        OpenAI(base_url=url)
