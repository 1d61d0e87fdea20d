import asyncio
import base64
import shlex
import socket
import sys

import pytest

from tests.mcp.support import OPEN, call, is_running, over_http, sdk_server, seen, text
from tests.support.reference import json_lines
from toolwire.core.parts import File, Image, Text
from toolwire.errors import ConfigurationError, DecodeError, TransportError
from toolwire.mcp import HttpServer, StdioServer, connect, list_tools

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(250, 256))


def encoded(data):
    return base64.b64encode(data).decode()


async def test_names_become_legal_and_map_back_across_pages(serve):
    names = ["notes.add", "notes_add", "n" * 70, "with space", "7zip"]
    async with connect(shlex.join(serve(names)), strict=False) as tools:
        assert [(await seen(tools, tool.name))["name"] for tool in tools] == names
    async with connect(serve(names[::-1])) as again:
        assert [tool.name for tool in again] == [tool.name for tool in tools][::-1]
    assert tools[1].name == "notes_add"
    assert {tool.strict for tool in tools} == {False}
    assert {tool.strict for tool in again} == {None}


async def test_schemas_that_mcp_forbids_register_unchanged_and_can_be_called(serve):
    schemas = [
        {"$schema": "http://json-schema.org/draft-07/schema#"},
        {"type": "object", "properties": {"a": "string"}, "required": True},
        {"type": "object", "properties": {"a": {"type": "number", "exclusiveMinimum": True}}},
    ]
    listing = [
        {"name": f"t{n}", "inputSchema": s, "outputSchema": {}} for n, s in enumerate(schemas)
    ]
    async with connect(serve([*listing, {"name": "bare"}])) as tools:
        assert [tool.schema for tool in tools] == [*schemas, OPEN]
        for tool in tools:
            assert (await seen(tools, tool.name, a=1))["arguments"] == {"a": 1}


async def test_every_reference_tool_registers_as_published(serve):
    rows = json_lines("tool-schemas/mcp-tools.jsonl")
    listing = [
        {"name": f"{r['server']}/{r['name']}", "inputSchema": r["input_schema"]} for r in rows
    ]
    async with connect(serve(listing)) as tools:
        assert [tool.schema for tool in tools] == [row["input_schema"] for row in rows]
    assert len({tool.name for tool in tools}) == len(rows)


async def test_results(serve):
    def blob(data, kind):
        resource = {"uri": "file:///a.pdf", "mimeType": kind, "blob": encoded(data)}
        return {"type": "resource", "resource": resource}

    image = {"type": "image", "data": encoded(PNG), "mimeType": "image/png"}
    cases = [
        ({"content": [text("a"), image]}, [Text("a"), Image(PNG)]),
        ({"content": [image | {"data": "data:image/png;base64," + encoded(PNG)}]}, [Image(PNG)]),
        ({"content": [image | {"mimeType": "image/jpeg"}]}, [Image(PNG, "image/png")]),
        ({"content": [], "structuredContent": {"n": 1}}, [Text('{"n":1}')]),
        ({"content": [text('{"n": 1}')], "structuredContent": {"n": 1}}, [Text('{"n": 1}')]),
        ({"content": [text("hi")], "structuredContent": {"result": "hi"}}, [Text("hi")]),
        ({"content": [text("One")], "structuredContent": {"n": 1}}, [Text("One"), Text('{"n":1}')]),
        ({"content": []}, [Text("The tool returned nothing.")]),
        ({"content": [blob(b"%PDF-1", "application/pdf")]}, [File(b"%PDF-1", filename="a.pdf")]),
        ({"content": [blob(b"a,b", "text/csv")]}, [Text("[Resource file:///a.pdf]\na,b")]),
    ]
    mentions = [
        (
            {"type": "audio", "data": encoded(b"RIFF"), "mimeType": "audio/wav"},
            "4 bytes of audio/wav",
        ),
        (image | {"data": "é"}, "damaged"),
        ({"type": "resource_link", "name": "n", "uri": "file:///n"}, "file:///n"),
        ({"type": "resource", "resource": {"uri": "memo://1", "text": "body"}}, "memo://1]\nbody"),
    ]
    async with connect(serve()) as tools:
        for result, parts in cases:
            got = await call(tools, reply={"result": result})
            assert (got.call_id, got.name, got.content, got.is_error) == (
                "c1",
                "echo",
                (*parts,),
                False,
            )
        for block, mention in mentions:
            assert mention in (await call(tools, reply={"result": {"content": [block]}})).text


async def test_failures_go_back_to_the_model(serve):
    counted = {"name": "count", "inputSchema": OPEN | {"properties": {"n": {"type": "integer"}}}}
    async with connect(serve(["echo", counted])) as tools:
        results = {
            "no such row": await call(
                tools, reply={"result": {"content": [text("no such row")], "isError": True}}
            ),
            "bad id": await call(tools, reply={"error": {"code": -32602, "message": "bad id"}}),
            "not valid MCP": await call(tools, reply={"result": {"content": 3}}),
            "timed out": await call(tools, reply=None, timeout=0.05),
            "/n": await call(tools, "count", n="1"),
        }
        assert (await seen(tools))["name"] == "echo"
    for mention, result in results.items():
        assert result.is_error
        assert mention in result.text


async def test_a_server_that_dies_is_a_transport_error(serve):
    async with connect(serve()) as tools:
        for arguments in ({"exit": True}, {}):
            with pytest.raises(TransportError, match="no longer connected"):
                await call(tools, **arguments)


async def test_leaving_stops_the_server_and_passes_exceptions_unwrapped(serve):
    with pytest.raises(KeyError):
        async with connect(serve()) as tools:
            pid = (await seen(tools))["pid"]
            raise KeyError
    assert not is_running(pid)
    with pytest.raises(TransportError, match="no longer connected"):
        await call(tools)


async def test_cancelling_stops_the_server(serve):
    started = asyncio.get_running_loop().create_future()

    async def hold():
        async with connect(serve()) as tools:
            started.set_result((await seen(tools))["pid"])
            await call(tools, reply=None)

    task = asyncio.create_task(hold())
    pid = await started
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not is_running(pid)


async def test_a_configuration_prefixes_names_and_passes_only_its_own_variables(serve, monkeypatch):
    monkeypatch.setenv("PRIVATE", "value")
    program, *args = serve()
    entry = {"command": program, "args": args}
    config = {"mcpServers": {"a": entry | {"env": {"KEY": "${PRIVATE}"}}, "b c": entry}}
    async with connect(config, prefix="x_") as tools:
        assert [tool.name for tool in tools] == ["x_a_echo", "x_b_c_echo"]
        first, second = [(await seen(tools, tool.name))["env"] for tool in tools]
    assert first["KEY"] == "value"
    assert not {"KEY", "PRIVATE"} & second.keys()


async def test_two_servers_with_the_same_tool_stay_apart(serve):
    async with connect(serve(), serve(), serve(None)) as tools:
        assert len({(await seen(tools, tool.name))["pid"] for tool in tools}) == 2


async def test_failures_to_start_say_why(serve):
    async def failure(kind, *targets, **options):
        with pytest.raises(kind) as caught:
            async with connect(*targets, **options):
                pass
        return str(caught.value)

    def script(code, **options):
        return StdioServer(sys.executable, ["-S", "-c", code], **options)

    assert "no-such-program" in await failure(ConfigurationError, serve(), "no-such-program -x")
    crash = script(
        "import os; raise SystemExit('bad key ' + os.environ['K'])", env={"K": "hunter2222"}
    )
    assert "bad key ***" in await failure(TransportError, crash)
    assert "in time" in await failure(
        TransportError, script("import sys; sys.stdin.read()"), timeout=0.2
    )
    program, *args = serve()
    assert "without end" in await failure(
        DecodeError, StdioServer(program, args, env={"ENDLESS": "1"})
    )
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        message = await failure(TransportError, f"http://{host}/mcp?key=hunter2222")
    assert host in message
    assert "hunter2222" not in message


async def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    async with connect() as tools:
        assert tools == []
    with pytest.raises(ConfigurationError, match=r"toolwire\[mcp\]"):
        async with connect("server"):
            pass


@pytest.mark.parametrize("sse", [False, True])
async def test_http(sse):
    app = sdk_server().sse_app() if sse else sdk_server().streamable_http_app()
    async with over_http(app) as origin:
        url = origin + ("/sse" if sse else "/mcp")
        server = HttpServer(url, headers={"Authorization": "Bearer hunter2222"}, sse=sse)
        async with connect(server) as tools:
            assert tools[0].description == "Add two numbers."
            results = await asyncio.gather(*(call(tools, "add", a=n, b=1) for n in range(3)))
        assert [result.text for result in results] == ["1", "2", "3"]
        with pytest.raises(TransportError, match="401"):
            async with connect(HttpServer(url, sse=sse)):
                pass


async def test_a_session_of_ones_own():
    from mcp import Client

    async with Client(sdk_server()) as client:
        for session in (client, client.session):
            tools = await list_tools(session, prefix="my_")
            assert (await call(tools, "my_add", a=2, b=3)).text == "5"


async def test_what_can_be_read_of_an_odd_result_is_kept(serve):
    image = {"type": "image", "data": encoded(PNG)}
    cases = [
        ({"structuredContent": {"n": 1}}, [Text('{"n":1}')]),
        ({"content": None, "structuredContent": [1]}, [Text("[1]")]),
        ({"content": "plain"}, [Text("plain")]),
        ({"content": text("one")}, [Text("one")]),
        ({"toolResult": 5}, [Text('{"toolResult":5}')]),
        ({"content": [text("a"), None, "b", image]}, [Text("a"), Text("b"), Image(PNG)]),
        ({"content": [text("a") | {"annotations": {"priority": 7}}]}, [Text("a")]),
        ({"content": [{"type": "text", "text": {"n": 1}}]}, [Text('{"n":1}')]),
        ({"content": [{"type": "json", "n": 1}]}, [Text('{"type":"json","n":1}')]),
        ({"content": [text("a")], "isError": None, "_meta": 3}, [Text("a")]),
    ]
    async with connect(serve()) as tools:
        for result, parts in cases:
            got = await call(tools, reply={"result": result})
            assert (got.content, got.is_error) == ((*parts,), False)


async def test_a_broken_server_is_left_out_only_if_the_caller_says_so(serve):
    program, *args = serve()
    servers = {
        "good": {"command": program, "args": args},
        "missing": {"command": "no-such-program"},
        "crashing": {"command": program, "args": ["-c", "1/0"]},
        "unset": {"command": "${UNSET_VARIABLE}"},
    }
    async with connect({"mcpServers": servers}, skip_broken=True) as tools:
        assert (await seen(tools, "good_echo"))["name"] == "echo"
    kinds = {label: type(error) for label, error in tools.failures.items()}
    assert kinds == {
        "unset": ConfigurationError,
        "missing": ConfigurationError,
        "crashing": TransportError,
    }
    with pytest.raises(ConfigurationError, match="UNSET_VARIABLE"):
        async with connect({"mcpServers": servers}):
            pass
