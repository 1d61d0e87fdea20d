"""An argument of the wrong type raises exactly `RequestError`, at once, and is named in it.

Each row is a public callable with arguments that work. Every parameter in its signature is then
given wrong values in turn, so a parameter that is added later is covered too.
"""

import atexit
import inspect
import re
import socket
from functools import partial
from unittest.mock import Mock

import pytest
import temporalio.client

import toolwire as tw
from toolwire import hooks, mcp, otel, policy, profiles, providers, strict, temporal, testing, tools
from toolwire.protocols.chat import CHAT

# Bound but not listening, so a call that slips past its check is refused, and reaches nobody else.
RESERVED = socket.socket()
RESERVED.bind(("127.0.0.1", 0))
atexit.register(RESERVED.close)
URL = f"http://127.0.0.1:{RESERVED.getsockname()[1]}"
PROVIDER = providers.OpenAI(api_key="k", base_url=URL)
MODEL, EMBEDDING = PROVIDER.responses("gpt-5.5"), PROVIDER.embedding("text-embedding-3-small")
CLIENT = tw.Client(max_retries=0)
REQUEST, CALL, SCHEMA = tw.Request("Hi"), tw.ToolCall("1", "f", {}), {"type": "object"}
REPLAY = tw.Replay("openai", "responses", {})
ITEM = tw.HostedItem("mcp_approval_request", REPLAY)
STATE = tw.RunState((tw.Message.user("Hi"),))
ASK = {"model": MODEL, "request": REQUEST}


class Wrong:
    """Nothing takes this, except a parameter that takes any value."""


def f() -> str:
    return ""


def row(function, /, *, free=(), **valid):
    """`free` names the parameters that take any value, or that are private."""
    return pytest.param(function, valid, set(free), id=function.__qualname__)


TABLE = [
    row(tw.Backoff),
    row(tw.Limits),
    row(tw.CacheHint),
    row(tw.Citation),
    row(tw.Replay, provider="openai", protocol="chat", data={}),
    row(tw.Text, text="Hi"),
    row(tw.Reasoning, text="Hm"),
    row(tw.Refusal, text="No"),
    row(tw.Image, data=b"x", media_type="image/png"),
    row(tw.File, data=b"x", media_type="application/pdf"),
    row(tw.HostedItem, kind="web_search_call", replay=REPLAY),
    row(tw.ToolCall, id="1", name="f", arguments={}, free=["written"]),
    row(CALL.with_arguments, arguments={}),
    row(tw.ToolResult, call_id="1", name="f", content="ok", free=["content"]),
    row(tw.Message, role="user", parts=["Hi"]),
    row(tw.Message.user, content="Hi"),
    row(tw.Message.system, content="Hi"),
    row(tw.Message.assistant, content="Hi"),
    row(tw.Message.tool, call=CALL, result="ok", free=["result"]),
    row(tw.Message.hosted, item=ITEM, answer={"type": "mcp_approval_response"}),
    row(tw.Usage),
    row(tw.Request, messages="Hi"),
    row(tw.Output, shape=SCHEMA),
    row(tw.Namespace, name="n"),
    row(tw.ForcedTool, name="f"),
    row(tw.ToolDefinition, name="f", description=None, input_schema=SCHEMA),
    row(tw.FreeformTool, name="f"),
    row(tw.HostedTool, spec={"type": "web_search"}),
    row(tw.ToolSearch),
    row(
        tw.Tool, name="f", description=None, schema=SCHEMA, free=["signature", "cache", "contexts"]
    ),
    row(tw.Tool.make, fn=f),
    row(tw.Tool.from_schema, name="f", schema=SCHEMA),
    row(tw.dispatch, tools=[], call=CALL, free=["context"]),
    row(tw.to_definitions, tools=[]),
    row(tools.check_names, names=["f"]),
    row(tools.legal_names, names=["f"]),
    row(tw.dumps, messages=[]),
    row(tw.loads, text="[]"),
    row(tw.to_json, value=tw.Usage()),
    row(tw.from_wire, protocol="chat", body=[]),
    row(tw.Client),
    row(CLIENT.prepare, **ASK),
    row(CLIENT.stream, **ASK),
    row(CLIENT.generate, **ASK),
    row(CLIENT.run, **ASK, free=["context"]),
    row(CLIENT.parse, **ASK, body={}),
    row(CLIENT.count_tokens, **ASK),
    row(CLIENT.compact, **ASK),
    row(CLIENT.start, **ASK),
    row(CLIENT.retrieve, model=MODEL, response_id="r"),
    row(CLIENT.cancel, model=MODEL, response_id="r"),
    row(CLIENT.embed, model=EMBEDDING, texts=["Hi"]),
    row(tw.RunState.loads, text="{}"),
    row(STATE.add, messages="Hi"),
    row(STATE.answer, call=CALL, result="ok", free=["result"]),
    row(hooks.compact, client=CLIENT),
    row(hooks.fallback, models=MODEL),
    row(hooks.limit, tokens=1),
    row(hooks.retry_output),
    row(policy.compose, policies=policy.no_store),
    row(policy.default_strict, value=True),
    row(strict.check, schema=SCHEMA, dialect="openai", free=["schema"]),
    row(strict.check_tools, definitions=[], dialect="openai"),
    row(strict.convert, schema=SCHEMA, dialect="openai", free=["schema"]),
    row(strict.repair, schema=SCHEMA, dialect="openai", free=["schema"]),
    row(profiles.Profile),
    row(profiles.EmbeddingProfile),
    row(providers.Route, protocol=CHAT),
    row(providers.model, spec="openai:gpt-5.5"),
    row(PROVIDER.model, id="gpt-5.5"),
    row(PROVIDER.embedding, id="text-embedding-3-small"),
    *[
        row(cls, base_url=URL)
        for cls in map(partial(getattr, providers), providers.__all__)
        if inspect.isclass(cls) and issubclass(cls, providers.Provider)
    ],
    row(mcp.StdioServer, command="server", free=["expanded"]),
    row(mcp.HttpServer, url=URL, free=["expanded"]),
    row(mcp.connect, targets=URL),
    row(mcp.parse_server, text="server"),
    row(mcp.read_config, source={"mcpServers": {}}),
    row(mcp.follow_changes, tools=[]),
    row(mcp.trust_hints, tool=tw.Tool.make(f)),
    row(otel.Tracer),
    row(temporal.Agent, model=MODEL, request=tw.Request([]), free=["context"]),
    row(
        temporal.AgentPlugin,
        agents={"a": temporal.Agent(MODEL, tw.Request([]))},
        store="memory:///",
    ),
    row(
        temporal.Runs,
        temporal=Mock(temporalio.client.Client, namespace="n"),
        task_queue="q",
        store="memory:///",
    ),
    row(testing.ScriptedServer),
    row(testing.ScriptedServer().model, protocol="chat"),
    row(testing.Reply),
    row(testing.Call, name="f"),
    row(testing.ErrorReply, status=500),
    row(testing.RawReply, body=b""),
    row(testing.Drip),
    row(testing.Stall),
    row(testing.Reset),
    row(testing.StreamError),
]


def wrong_values(parameter):
    kinds = set(re.findall(r"\w+", str(parameter.annotation))) - {"None", "class", "NoneType"}
    if kinds == {"bool"}:
        return [1, 0, "no"]
    if kinds and kinds <= {"int", "float"}:
        return [Wrong(), "1", True]
    return [Wrong(), 7] if kinds == {"str"} else [Wrong()]


async def outcome(function, arguments):
    parameters = inspect.signature(function).parameters
    rest = [name for name, each in parameters.items() if each.kind is each.VAR_POSITIONAL]
    positional = [arguments.pop(name) for name in rest if name in arguments]
    try:
        if inspect.iscoroutine(result := function(*positional, **arguments)):
            await result
    except Exception as error:
        return error


@pytest.mark.parametrize(("function", "valid", "free"), TABLE)
async def test_a_wrong_type_is_a_request_error_that_names_the_argument(function, valid, free):
    missed = []
    for name, parameter in inspect.signature(function).parameters.items():
        if name in free or parameter.kind is parameter.VAR_KEYWORD:
            continue
        for value in wrong_values(parameter):
            error = await outcome(function, valid | {name: value})
            if type(error) is not tw.RequestError or name not in str(error):
                missed.append(f"{name}={type(value).__name__}: {error!r}")
                break
    assert not missed, "\n".join(missed)
