import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire import (
    CacheHint,
    Citation,
    File,
    HistoryError,
    HostedItem,
    Image,
    Message,
    Reasoning,
    Refusal,
    Replay,
    Text,
    ToolCall,
    ToolResult,
    dumps,
    loads,
)

VERSION_1 = Path(__file__).with_name("conversation-v1.json")


def replay(**data):
    return Replay("openai", "responses", data)


CALL = ToolCall("c1", "add", {"n": 2**70}, '{ "n": 1180591620717411303424 }', replay=replay(id="f"))
CONVERSATION = [
    Message.system(Text("Be brief.", cache=CacheHint("1h"))),
    Message.user(
        "Grüße \u2028 😀",
        Image(b"\x89PNG\x00\xff", detail="low"),
        Image(url="https://example.com/a.png"),
        File(b"%PDF-1", filename="a.pdf", cache=CacheHint()),
        File(file_id="file_1"),
    ),
    Message.assistant(
        Reasoning("", replay=replay(id="rs_1", summary=[], encrypted_content="X")),
        HostedItem("web_search_call", replay(type="web_search_call", action=None)),
        Text("See", citations=(Citation(url="https://example.com", title="A", data={"n": 1}),)),
        Refusal("No."),
        CALL,
        ToolCall("c2", "sql", None, "SELECT 1", freeform=True),
        ToolCall("c3", "add", None, '{"n":', complete=False),
    ),
    Message.tool(CALL, ["done", Image(b"GIF89a")]),
    Message("tool", ToolResult("c2", "sql", (Text("no"),), is_error=True, cache=CacheHint("5m"))),
]


def test_a_conversation_stored_in_version_1_opens_whole():
    assert loads(VERSION_1.read_text(encoding="utf-8")) == CONVERSATION


def test_what_is_written_today_is_version_1():
    assert json.loads(dumps(CONVERSATION)) == json.loads(VERSION_1.read_bytes())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_file_saved_again_by_an_editor_opens(encoding):
    text = VERSION_1.read_text(encoding="utf-8").replace("\n", "\r\n")
    assert loads(text.encode(encoding)) == CONVERSATION
    assert loads("\ufeff" + text) == CONVERSATION


def test_a_lone_surrogate_can_be_written_to_a_utf8_file():
    messages = [Message.assistant("a\ud83d")]
    assert loads(dumps(messages).encode()) == messages


def test_a_newer_version_says_to_upgrade():
    with pytest.raises(HistoryError, match=r"version 2.*Upgrade"):
        loads('{"format": "toolwire.messages", "version": 2, "turns": []}')


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        ({"type": "text", "text": 5}, "expected str"),
        ({"type": "text"}, "'text' is missing"),
        ({"type": "text", "text": "", "colour": "red"}, "colour"),
        ({"type": "video"}, "'video'"),
        ({"type": "image", "data": "!!", "media_type": "image/png"}, "base64"),
        ("text", "expected dict"),
    ],
)
def test_damage_is_named_with_its_place(part, reason):
    document = json.loads(dumps([Message.user("a"), Message.user("b")]))
    document["messages"][1]["parts"].append(part)
    with pytest.raises(HistoryError, match=rf"messages\[1\]\.parts\[1\].*{reason}"):
        loads(json.dumps(document))


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", "null", dumps(CONVERSATION)[:-9], b"\xff\x00\xfe"]
)
def test_other_text_is_refused(text):
    with pytest.raises(HistoryError):
        loads(text)


@given(st.data(), st.sampled_from([None, 1, True, "x", [], [1], {}, {"type": "text"}]))
def test_any_replaced_value_opens_as_it_is_or_is_a_history_error(data, junk):
    node = document = json.loads(dumps(CONVERSATION))
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = junk
    try:
        messages = loads(json.dumps(document))
    except HistoryError:
        return
    assert loads(dumps(messages)) == messages
