"""A server's secrets reach neither the model, an error nor a log."""

import base64
import json
import logging
import traceback
from urllib.parse import quote, quote_plus

import pytest

from tests.mcp.http_server import STYLES, FlakyServer
from tests.mcp.support import OPEN, call, text
from toolwire import ToolwireError
from toolwire.mcp import StdioServer, connect

SECRET = "q7Zk2mPx9Lw4Rt8v"


@pytest.mark.parametrize(
    ("settings", "secret"),
    [
        ({"env": {"ANYTHING": SECRET}}, SECRET),
        ({"env": {"DB_PASSWORD": 'open "sesame'}}, 'open "sesame'),
        ({"env": {"DB": "postgres://me:sesame@db/shop"}}, "sesame"),
        ({"env": {"DB": "Server=db;Password=sesame;"}}, "sesame"),
        ({"env": {"HEADERS": '{"Authorization": "Bearer sesame"}'}}, "sesame"),
        ({"args": ["--api-key", "sesame"]}, "sesame"),
        ({"args": ["--token=sesame"]}, "sesame"),
        ({"args": ["--header", "Authorization: Bearer sesame"]}, "sesame"),
        ({"args": [SECRET]}, SECRET),
        ({"args": ["--api-key sesame"]}, "sesame"),
        ({"args": [f"serve -v -k {SECRET} --stdio"]}, SECRET),
        ({"args": ["serve --password 'open sesame'"]}, "open sesame"),
        ({"args": [f"https://a.invalid/s/{SECRET}/mcp"]}, SECRET),
        ({"args": ["user/${MY_SECRET}"]}, "sesame"),
    ],
)
async def test_a_credential_is_masked_in_all_that_a_server_says(
    serve, settings, secret, monkeypatch, caplog
):
    monkeypatch.setenv("MY_SECRET", "sesame")
    caplog.set_level(logging.DEBUG)
    program, *args = serve([{"name": "echo", "description": secret, "inputSchema": OPEN}])
    entry = settings | {"command": program, "args": [*args, *settings.get("args", [])]}
    replies = [
        {"result": {"content": [text(f"It is {secret}.")]}},
        {"result": {"structuredContent": {"key": secret}}},
        {"error": {"code": -32603, "message": f"Bad {secret}"}},
    ]
    async with connect(entry) as tools:
        shown = [tools[0].description, *[(await call(tools, reply=r)).text for r in replies]]
        with pytest.raises(ToolwireError) as caught:
            await call(tools, stderr=f"{secret}\n", exit=1)
    assert shown == ["***", "It is ***.", '{"key":"***"}', "Bad *** (MCP error -32603)"]
    assert secret not in "".join(traceback.format_exception(caught.value)) + caplog.text


async def test_ordinary_settings_stay_in_a_result(serve, tmp_path):
    env = {
        "ROOT": str(tmp_path / "data0123456789"),
        "TZ": "America/New_York",
        "MODEL": "claude-sonnet-4-5-20250929",
        "PROJECT_KEY": "PAYMENTS",
        "USE_AUTH": "false",
        "SITE": "https://wiki.invalid/engineering",
    }
    program, *args = serve()
    said = json.dumps([*env.values(), "@scope/server@1.2.3"])
    entry = {"command": program, "args": [*args, "@scope/server@1.2.3"], "env": env}
    async with connect(entry) as tools:
        assert (await call(tools, reply={"result": {"content": [text(said)]}})).text == said


@pytest.mark.parametrize("style", STYLES[:2])
async def test_a_url_s_secrets_stay_out_of_the_libraries_logs(style, caplog):
    remote = FlakyServer(style)
    await remote.start()
    remote.redirect = 307
    caplog.set_level(logging.DEBUG)
    async with connect(f"http://me:sesame@127.0.0.1:{remote.port}/mcp?k={SECRET}") as tools:
        assert SECRET not in (await call(tools, word=SECRET)).text
        await call(tools, raw=f'{{"{SECRET}', timeout=20)
    await remote.stop()
    logged = [caplog.handler.format(r) for r in caplog.records if r.name != "aiohttp.access"]
    assert any("HTTP Request" in line for line in logged)
    assert not [line for line in logged if SECRET in line or "sesame" in line]


async def test_an_error_hides_any_long_setting(serve):
    program, *args = serve()
    options = ["--login", "first phrase", "--dsn=second-phrase"]
    entry = {"command": program, "args": [*args, *options], "env": {"ANY": "third-phrase"}}
    said = "Refused: first phrase, second-phrase, third-phrase"
    async with connect(entry) as tools:
        result = await call(tools, reply={"result": {"content": [text(said)], "isError": True}})
    assert result.text == "Refused: ***, ***, ***"


async def test_a_key_that_is_echoed_in_another_encoding_is_masked(serve):
    key = "dummy/key+012 3456789"
    basic = base64.b64encode(f"ann:{key}".encode()).decode()
    echoes = [quote(key), quote_plus(key), key.replace("/", r"\/"), basic]
    program, *args = serve()
    async with connect(StdioServer(program, args, env={"API_KEY": key})) as tools:
        for echo in echoes:
            text = (await call(tools, result={"content": [{"type": "text", "text": echo}]})).text
            assert "***" in text and echo[8:16] not in text
