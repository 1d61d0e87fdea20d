import pickle
from decimal import Decimal
from pathlib import Path

import pytest
from attrs import evolve

from toolwire import (
    CacheHint,
    Client,
    File,
    ForcedTool,
    FreeformTool,
    Image,
    Message,
    Namespace,
    Reasoning,
    Request,
    RequestError,
    Response,
    Text,
    Tool,
    ToolCall,
    ToolDefinition,
    ToolResult,
    ToolSearch,
    Usage,
    dumps,
    loads,
)

CALL = ToolCall("c1", "write", {"text": "SECRET"})


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: Request({"role": "user", "content": "Hi"}), "from_wire"),
        (lambda: Request([{"role": "user", "content": "Hi"}]), "from_wire"),
        (lambda: Request(b"Hi"), "not bytes"),
        (lambda: Request(None), "Message.user"),
        (lambda: Request("Hi", system={"text": "Be brief."}), "cannot hold dict"),
        (lambda: Request("Hi", stop={"END": 1}), "stop must be strings"),
        (lambda: Request("Hi", tools={"name": "t"}), "tools="),
        (lambda: Request("Hi", max_tokens="100"), "max_tokens must be a whole number"),
        (lambda: Request("Hi", max_tokens=1.5), "whole number"),
        (lambda: Request("Hi", temperature=True), "temperature must be a number"),
        (lambda: Request("Hi", store="false"), "True, False or None"),
        (lambda: Request("Hi", auto_cache="1h"), "CacheHint"),
        (lambda: Request("Hi", extra_body='{"a": 1}'), "a dict"),
        (lambda: Request("Hi", output="json"), "JSON Schema"),
        (lambda: Message.user({"type": "text", "text": "Hi"}), "cannot hold dict"),
        (lambda: Message(["user"], "Hi"), "role"),
        (lambda: Message.tool("c1", "sunny"), "ToolResult"),
        (lambda: Text("Hi", citations=["a book"]), "Citations"),
        (lambda: Reasoning(None), "a string"),
        (lambda: Image(Path("cat.png")), "read_bytes"),
        (lambda: File(url=Path("a.pdf")), "url must be a string"),
        (lambda: ToolCall(1, "t", {}), "id must be a string"),
        (lambda: ToolCall("c", "t", [1]), "a dict"),
        (lambda: ToolCall("c", "t", '{"cut'), "None, text"),
        (lambda: ToolCall("c", "t", {}, {"a": 1}), "raw_arguments"),
        (lambda: ToolResult(CALL, "t", "ok"), "call_id must be a string"),
        (lambda: ToolResult("c", "t", "ok", is_error="no"), "True or False"),
        (lambda: ToolResult("c", "t", b"bytes"), "bytes"),
        (lambda: ToolDefinition("t", None, '{"type": "object"}'), "as a dict"),
        (lambda: Tool.from_schema("t", {}, options={"input_examples": []}), "each protocol"),
        (lambda: Tool.from_schema("t", {}, idempotent="no"), "True or False"),
        (lambda: FreeformTool("t", syntax="ebnf"), "lark"),
        (lambda: ForcedTool(None), "a string"),
        (lambda: Namespace(["a"]), "a string"),
        (lambda: ToolSearch(limit=0), "at least 1"),
        (lambda: Usage("3"), "whole number"),
        (lambda: Response(message="Hi"), "a Message"),
        (lambda: Client(policy="auto_strict"), "a function"),
    ],
)
def test_a_wrong_type_is_refused_with_advice(make, advice):
    with pytest.raises(RequestError, match=advice):
        make()


@pytest.mark.parametrize(
    ("loose", "exact"),
    [
        (ToolResult("c", "t", "sunny"), ToolResult("c", "t", (Text("sunny"),))),
        (ToolResult("c", "t", ["a", Text("b")]), ToolResult("c", "t", (Text("a"), Text("b")))),
        (ToolResult("c", "t", {"a": 1}), ToolResult("c", "t", '{"a":1}')),
        (ToolCall("c", "t", '{"a": 1}'), ToolCall("c", "t", {"a": 1})),
        (Image(bytearray(b"\x89PNG"), cache=True), Image(b"\x89PNG", cache=CacheHint())),
        (Request("Hi", system=Message.system("Be brief.")), Request("Hi", system="Be brief.")),
        (Request("Hi", seed=7.0, top_p=Decimal("0.5")), Request("Hi", seed=7, top_p=0.5)),
    ],
)
def test_a_near_type_is_converted_without_loss(loose, exact):
    assert repr(loose) == repr(exact)


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda call: call.with_arguments({"text": "[elided]"}),
        lambda call: evolve(call, arguments={"text": "[elided]"}),
        lambda call: evolve(call, raw_arguments='{"text": "[elided]"}'),
    ],
)
def test_an_edited_call_is_what_is_sent_and_stored(client, server, protocol, edit):
    [message] = loads(dumps([Message.assistant(CALL)]))
    call = edit(message.parts[0])
    messages = [Message.user("Go."), Message.assistant(call), Message.tool(call, "ok")]
    request = Request(messages, tools=[Tool.from_schema("write", {"type": "object"})])
    for text in (str(client.prepare(server.model(protocol), request).body), dumps(messages)):
        assert "SECRET" not in text and "[elided]" in text


def test_another_change_keeps_the_model_s_own_text():
    call = ToolCall("c", "t", {"a": 1}, '{ "a": 1, "b": null }')
    assert evolve(pickle.loads(pickle.dumps(call)), id="d").raw_arguments == call.raw_arguments
