"""What each feature puts on the wire, and that the vendor's own document accepts it."""

import json

import pytest
from attrs import fields

from tests.protocols.messages.cases import CASES, own, turn
from tests.protocols.messages.vendor import violations
from toolwire import (
    CacheHint,
    Client,
    File,
    FreeformTool,
    Message,
    Reasoning,
    Request,
    RequestError,
    Text,
    ToolCall,
)
from toolwire.protocols.messages import MESSAGES, Quirk
from toolwire.providers import Provider, Route
from toolwire.wire.anthropic_messages import (
    CacheControl,
    MessagesOptions,
)


def prepare(request, id="claude-sonnet-4-5", quirks=(), **settings):
    class Host(Provider):
        name = "anthropic"
        url = "http://127.0.0.1/v1"
        routes = (Route(MESSAGES, quirks),)

    return Client().prepare(Host().model(id), request, **settings)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_what_is_sent(case):
    prepared = prepare(case.request, case.model)
    assert {key: prepared.body.get(key) for key in case.sent} == case.sent
    assert len(prepared.warnings) == len(case.warnings), prepared.warnings
    for words, warning in zip(case.warnings, prepared.warnings, strict=True):
        assert words in warning


def test_the_vendors_document_accepts_every_body():
    for name, case in CASES.items():
        body = prepare(case.request, case.model).body
        assert violations(body) == [], name


def test_every_setting_is_used_in_some_case():
    tried = {
        f.name
        for c in CASES.values()
        for f in fields(Request)
        if getattr(c.request, f.name) not in (None, ())
    }
    elsewhere = {"previous_response_id", "extra_body", "extra_headers", "extra_query", "warnings"}
    assert {field.name for field in fields(Request)} - tried == elsewhere


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (Request("Hi", previous_response_id="r"), "previous_response_id"),
        (Request("Hi", tools=[FreeformTool("sql")]), "freeform tool 'sql'"),
        (Request("Hi", reasoning_effort="lots"), "'lots'"),
        (Request(Message.user(File(b"PK", "application/zip"))), "application/zip"),
        (Request(Message.user(File(b"\xff", "text/plain"))), "UTF-8"),
        (Request([]), "says nothing"),
        (Request(Message.system("S")), "says nothing"),
        (Request(["Hi", Message.assistant("Yes"), " "]), "says nothing"),
    ],
)
def test_what_cannot_be_sent_is_an_error(request_, words):
    with pytest.raises(RequestError, match=words):
        prepare(request_)


@pytest.mark.parametrize("options", [None, MessagesOptions(cache_control=CacheControl())])
def test_there_are_never_more_than_four_hints(options):
    hinted = Message.user([Text(letter, cache=CacheHint()) for letter in "abcde"])
    prepared = prepare(Request(hinted, system="S", auto_cache=True, options=options))
    assert json.dumps(prepared.body).count("cache_control") == 4
    assert "cache hints were left out" in prepared.warnings[0]


def test_a_foreign_call_gets_a_legal_id_and_replays_what_the_model_wrote():
    call = ToolCall("functions.ping:0", "ping", {}, '{"size":null}')
    body = prepare(Request(["Hi", Message.assistant(call), Message.tool(call, "ok")])).body
    [use], [answer] = (message["content"] for message in body["messages"][1:])
    assert use["id"].isalnum()
    assert (answer["tool_use_id"], use["input"]) == (use["id"], {"size": None})


def test_a_result_names_the_toolset_of_its_call():
    call = ToolCall("toolu_1", "click", {}, replay=own(toolset_name="computer"))
    body = prepare(Request(["Hi", Message.assistant(call), Message.tool(call, "ok")])).body
    assert [m["content"][0]["toolset_name"] for m in body["messages"][1:]] == ["computer"] * 2


# Quirks


@pytest.mark.parametrize(("stream", "method"), [(True, "streamRawPredict"), (False, "rawPredict")])
def test_vertex(stream, method):
    prepared = prepare("Hi", "claude-sonnet-4-5@20250929", [Quirk.VERTEX], stream=stream)
    assert prepared.url == f"http://127.0.0.1/v1/models/claude-sonnet-4-5@20250929:{method}"
    assert prepared.body["anthropic_version"] == "vertex-2023-10-16"
    assert "model" not in prepared.body
    assert "/models/..%2Fa%3Fb:" in prepare("Hi", "../a?b", [Quirk.VERTEX]).url


def test_unsigned_thinking():
    request = Request(["Hi", Message.assistant(Reasoning("Hm", replay=own()), "Yes"), "And?"])
    prepared = prepare(request, "qwen3", [Quirk.UNSIGNED_THINKING])
    thinking = {"type": "thinking", "thinking": "Hm", "signature": ""}
    assert prepared.body["messages"][1] == turn("assistant", thinking, "Yes")
    assert prepared.warnings == ()
