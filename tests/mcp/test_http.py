"""Large messages, failures and restarts, on each HTTP transport."""

import asyncio
import json
from contextlib import suppress

import pytest

from tests.mcp.http_server import STYLES, FlakyServer
from tests.mcp.support import OPEN, call, seen
from toolwire import Limits, errors
from toolwire.mcp import connect

MIB = 2**20


@pytest.fixture(params=STYLES)
async def remote(request):
    remote = FlakyServer(request.param)
    await remote.start()
    yield remote
    await remote.stop()


def rpc_error(status, code, message, id=None):
    body = {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}
    return {"status": status, "text": json.dumps(body), "content_type": "application/json"}


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_large_results_and_listings_arrive_up_to_the_limit(remote):
    remote.tools.append({"name": "big", "description": "d" * 2 * MIB, "inputSchema": OPEN})
    async with connect(remote.target, limits=Limits(max_event_bytes=3 * MIB)) as tools:
        assert len(tools[1].description) == 2 * MIB
        assert len((await call(tools, size=2 * MIB)).text) == 2 * MIB
        with pytest.raises(errors.LimitError, match="max_event_bytes"):
            await call(tools, size=4 * MIB)
        assert (await call(tools, size=1)).text == "x"
    assert len(remote.calls) == 3
    with pytest.raises(errors.LimitError):
        async with connect(remote.target, limits=Limits(max_event_bytes=MIB)):
            pass


async def test_an_http_failure_is_raised_in_its_class_and_not_repeated(remote):
    failures = [
        ({"status": 401, "text": "bad token hunter2222"}, errors.AuthenticationError),
        (rpc_error(403, -32000, "Forbidden"), errors.AuthenticationError),
        ({"status": 302, "headers": {"Location": "/login"}}, errors.ProviderError),
        ({"status": 413}, errors.ProviderError),
        ({"status": 400, "text": "<html>"}, errors.ProviderError),
        (rpc_error(500, -32603, "Internal"), errors.ServerError),
        ({"status": 502}, errors.ServerError),
        ({"status": 429, "headers": {"Retry-After": "7"}}, errors.RateLimitError),
    ]
    async with connect(remote.target) as tools:
        for reply, kind in failures:
            bad, good = await asyncio.gather(
                call(tools, http=reply), seen(tools), return_exceptions=True
            )
            assert (type(bad), bad.status) == (kind, reply["status"])
            assert "MCP server '127.0.0.1" in str(bad)
            assert "hunter2222" not in f"{bad} {bad!r} {bad.body}"
            assert good["name"] == "echo"
    assert bad.retry_after == 7
    assert len(remote.calls) == 2 * len(failures)


@pytest.mark.parametrize("remote", ["json"], indirect=True)
async def test_a_json_rpc_error_sent_as_a_400_goes_to_the_model(remote):
    async with connect(remote.target) as tools:
        result = await call(tools, http=rpc_error(400, -32602, "Unknown session of the court"))
    assert result.is_error
    assert "Unknown session of the court" in result.text


@pytest.mark.parametrize("raw", ['{"jsonrpc": "2.0", "id', '{"jsonrpc": "2.0", "id": 3}', "<html>"])
async def test_a_malformed_reply_ends_the_call(remote, raw):
    async with connect(remote.target) as tools:
        result = await call(tools, timeout=20, raw=raw)
        assert result.is_error
        assert "not valid MCP" in result.text
        assert (await seen(tools))["name"] == "echo"


@pytest.mark.parametrize(
    "refusal",
    [{"status": 404}, rpc_error(400, -32000, "Bad Request: No valid session ID provided", id=4)],
)
async def test_calls_that_a_forgotten_session_turns_away_run_once_in_one_new_session(
    remote, refusal
):
    remote.unknown_session = refusal
    async with connect(remote.target) as tools:
        remote.sessions.clear()
        await asyncio.gather(*(seen(tools, n=n) for n in range(5)))
        assert len(remote.sessions) == 1
    assert sorted(arguments["n"] for arguments in remote.calls) == [0, 1, 2, 3, 4]


async def test_a_call_in_flight_during_a_restart_is_not_repeated(remote):
    async with connect(remote.target) as tools:
        hanging = asyncio.create_task(call(tools, hang=True))
        await until(lambda: remote.calls)
        await remote.stop()
        await remote.start()
        with pytest.raises(errors.TransportError, match="may have run") as caught:
            await hanging
        await seen(tools, n=1)
    assert caught.value.sent
    assert remote.calls == [{"hang": True}, {"n": 1}]


async def test_a_call_waits_for_a_server_that_is_down(remote):
    async with connect(remote.target, reconnect_timeout=20) as tools:
        await remote.stop()
        await asyncio.sleep(0.1)
        waiting = asyncio.create_task(seen(tools, n=1))
        await asyncio.sleep(0.3)
        await remote.start()
        await waiting
    assert remote.calls == [{"n": 1}]


async def test_a_server_that_stays_down_is_an_error_until_it_is_back(remote):
    async with connect(remote.target, reconnect_timeout=0) as tools:
        await remote.stop()
        await asyncio.sleep(0.1)
        with pytest.raises(errors.TransportError, match="was not run") as caught:
            await call(tools)
        assert not caught.value.sent

        remote.refusal, remote.tools = {"status": 401}, [{"name": "new", "inputSchema": OPEN}]
        await remote.start()
        with pytest.raises(errors.AuthenticationError):
            await call(tools)

        remote.refusal = None
        await seen(tools)
        await tools.refresh()
        assert [tool.name for tool in tools] == ["new"]


async def test_a_server_that_keeps_losing_sessions_is_given_up_on(remote):
    async with connect(remote.target) as tools:
        with pytest.raises(errors.TransportError, match="404"):
            await call(tools, http={"status": 404})
    assert len(remote.calls) == 2


async def test_half_an_emoji_in_the_arguments_arrives(remote):
    async with connect(remote.target) as tools:
        await call(tools, timeout=20, word="cut \ud83d")
    assert remote.calls == [{"word": "cut \ud83d"}]


async def test_a_call_that_times_out_leaves_the_session_usable(remote):
    async with connect(remote.target) as tools:
        assert "timed out" in (await call(tools, timeout=0.1, hang=True)).text
        await seen(tools)
    assert len(remote.sessions) == 1


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_within_the_origin_is_followed(remote, status):
    remote.redirect = status
    async with connect(remote.target) as tools:
        await seen(tools, n=1)
    assert remote.calls == [{"n": 1}]


@pytest.mark.parametrize("status", [301, 307])
async def test_a_redirect_to_another_origin_is_not(remote, status):
    other = FlakyServer("json")
    await other.start()
    remote.refusal = {"status": status, "headers": {"location": other.target.url}}
    with pytest.raises(errors.TransportError):
        async with connect(remote.target):
            pass
    assert not other.sessions
    await other.stop()


@pytest.mark.parametrize("remote", ["sse"], indirect=True)
async def test_the_older_transport_is_found_without_being_named(remote):
    async with connect(remote.target.url) as tools:
        remote.sessions.clear()  # It is also used to reconnect.
        assert (await seen(tools))["name"] == "echo"
    with pytest.raises(errors.TransportError, match="404"):
        async with connect(remote.target.url + "/elsewhere"):
            pass


async def test_the_environment_s_proxy_is_not_used_for_loopback(remote, monkeypatch):
    proxy = FlakyServer("json")
    proxy.refusal = {"status": 502}
    await proxy.start()
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    async with connect(remote.target) as tools:
        assert (await seen(tools))["name"] == "echo"
    await proxy.stop()


async def test_a_call_that_was_turned_away_is_marked_as_unsent(remote):
    async with connect(remote.target) as tools:
        for status, unsent in [(401, True), (500, False)]:
            with pytest.raises(errors.ProviderError) as caught:
                await call(tools, http={"status": status})
            assert (caught.value.unsent is not None) == unsent


async def test_a_call_that_times_out_before_it_is_sent_is_not_interrupted(remote):
    async with connect(remote.target, reconnect_timeout=60) as tools:
        await remote.stop()
        with suppress(errors.TransportError):  # This one may still find the old connection.
            await call(tools, timeout=0.3)
        result = await call(tools, timeout=0.6)
    assert (result.outcome, "was not run" in result.text) == ("error", True)
