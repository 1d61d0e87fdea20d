import io
import json
import shlex
import sys

import pytest

from tests.strict.schemas import OBJECT, STRING, closed, obj, ref
from toolwire.cli import main

SCHEMAS = {"café": closed(a=STRING), "loose": obj(a=STRING), "broken": obj(a=ref("missing"))}
STATUSES = {"café": "valid", "loose": "convertible", "broken": "refused"}


def tools(key, **more):
    return [{"name": name, key: schema, **more} for name, schema in SCHEMAS.items()]


def dumps(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


LISTING = {"tools": tools("inputSchema")}
REPLY = {"jsonrpc": "2.0", "id": 2, "result": LISTING}
HELLO = {"jsonrpc": "2.0", "id": 1, "result": {"capabilities": {"tools": {}}}}
BEDROCK = [{"toolSpec": {"name": n, "inputSchema": {"json": s}}} for n, s in SCHEMAS.items()]


@pytest.fixture
def check(tmp_path, capsys):
    def run(content, *options):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else dumps(content)).encode()
        (path := tmp_path / "tools.json").write_bytes(content)
        return main(["check", str(path), *options]), *capsys.readouterr()

    return run


def statuses(out):
    return {tool["name"]: tool["status"] for tool in json.loads(out)["tools"]}


FORMS = {
    "listing": LISTING,
    "JSON-RPC": REPLY,
    "session": f"{dumps(HELLO)}\n{dumps(REPLY)}\n",
    "event stream": f"event: message\r\nid: 1\r\ndata: {dumps(REPLY)}\r\n\r\n",
    "Responses": [*tools("parameters", type="function"), {"type": "web_search"}],
    "Chat body": {
        "model": "m",
        "tools": [{"type": "function", "function": tool} for tool in tools("parameters")],
    },
    "Anthropic": [*tools("input_schema"), {"type": "bash_20250124", "name": "bash"}],
    "Gemini": {"tools": [{"functionDeclarations": tools("parameters")}, {"googleSearch": {}}]},
    "Bedrock": {"toolConfig": {"tools": [*BEDROCK, {"cachePoint": {"type": "default"}}]}},
    "by server": {"wiki": LISTING["tools"][:1], "files": {"tools": LISTING["tools"][1:]}},
    "JSON Lines": "\r\n\r\n".join(map(dumps, tools("input_schema"))),
    "fenced": f"```json\n{dumps(LISTING)}\n```\n",
    "comments": f"// Tools\n{dumps(tools('parameters', description='a // b,]'))[:-1]}, /* end */ ]",
    **{
        encoding: dumps(LISTING, indent=2).encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_verdicts(check, form):
    status, out, _ = check(FORMS[form], "--json")
    assert (status, statuses(out)) == (1, STATUSES)


def test_the_report_says_why(check):
    _, out, _ = check(LISTING)
    assert "convertible  loose\n    the root: the object is open\n" in out
    assert "At /properties/a: the reference '#/$defs/missing' names nothing" in out
    assert out.endswith("3 tools, openai strict: 1 valid, 1 convertible, 1 refused\n")
    _, out, _ = check(LISTING, "--verbose")
    assert "Require it, and let it be null" in out and "change: the root: closed" in out


def test_the_json_report(check):
    report = json.loads(check(LISTING, "--json")[1])
    assert (report["passed"], report["summary"]) == (False, dict.fromkeys(STATUSES.values(), 1))
    _, loose, broken = report["tools"]
    assert [each["rule"] for each in loose["violations"]] == ["open-object", "optional-property"]
    assert loose["changes"] and loose["reason"] is None
    assert broken["reason"]["pointer"] == "/properties/a"


def test_the_exit_status_follows_the_requirement_and_the_dialect(check):
    schema = obj(name=STRING, tools=STRING) | {"additionalProperties": False}
    assert check(schema)[0] == 0
    assert check(schema, "--require", "valid")[0] == 1
    assert check(schema, "--require", "valid", "--dialect", "anthropic")[0] == 0


def test_a_tools_root_must_be_an_object_however_it_is_spelled(check):
    listed = [{"name": kind, "parameters": {"type": kind}} for kind in ("OBJECT", "string")]
    assert statuses(check(listed, "--json")[1]) == {"OBJECT": "convertible", "string": "refused"}


def test_tools_marked_strict_share_budgets(check):
    many = [{"name": f"t{n}", "input_schema": closed(), "strict": True} for n in range(21)]
    status, out, _ = check(many, "--dialect", "anthropic")
    assert status == 1 and "21 strict tools" in out


def test_what_fails_without_strict_is_warned_of(check):
    _, out, _ = check([{"name": name, "inputSchema": OBJECT} for name in ("a.b", "c", "c")])
    for words in ("refused even without strict", "not a legal tool name", "duplicate"):
        assert words in out


def test_names_cannot_drive_the_terminal_or_forge_a_line(check):
    _, out, _ = check([{"name": "\x1b[2J\nvalid x", "inputSchema": obj(**{"\x07\n": STRING})}])
    assert not {"\x1b", "\x07"} & set(out) and "\nvalid" not in out


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "holds no function tools"),
        ('{"name": "a"}\n{"name": ', "line 2, column 10: not valid JSON"),
        (b'\n{"name": "caf\xe9"}', "line 2: not utf-8"),
        ("[" * 100_000, "nested too deeply"),
        ([{"name": "a"}, 5], "item 2: this is not a tool"),
        ([{"inputSchema": OBJECT}], "has no name"),
        ([{"name": "a", "args": OBJECT}], "has a schema under 'args'"),
        ([{"name": "a", "args": {"q": STRING}}], "has a schema under 'args'"),
        ([{"name": "a", "arguments": [{"name": "q"}]}], "has a schema under 'arguments'"),
        ({"mcpServers": {}}, "--mcp-config"),
        ({"jsonrpc": "2.0", "error": {"message": "No"}}, "an error reply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_input_is_status_2_with_the_cause(check, content, words):
    status, out, err = check(content)
    assert (status, out) == (2, "")
    assert words in err and "tools.json" in err


def test_standard_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(dumps(LISTING).encode())))
    assert main(["check", "--json"]) == 1
    assert statuses(capsys.readouterr().out) == STATUSES


def test_a_live_server(capsys):
    command = shlex.join([sys.executable, "-m", "mcp_server_time"])
    assert main(["check", "--json", "--mcp", command]) == 0
    assert statuses(capsys.readouterr().out)["get_current_time"] == "convertible"
