import json
from pathlib import Path

import pytest

from toolwire.errors import ConfigurationError, RequestError
from toolwire.mcp import HttpServer, StdioServer, parse_server, read_config

SERVERS = {
    "clock": {
        "command": "uvx",
        "args": ["--port", 80, "a//b,]é"],
        "env": {"KEY": "${TOKEN}", "ON": True},
    },
    "wiki": {
        "type": "http",
        "url": "https://wiki.test/${PART:-mcp}",
        "headers": {"A": "${env:TOKEN}"},
    },
    "off": {"command": "${UNSET}", "disabled": True},
}
EXPECTED = [
    StdioServer(
        "uvx", ["--port", "80", "a//b,]é"], env={"KEY": "secret", "ON": "true"}, name="clock"
    ),
    HttpServer("https://wiki.test/mcp", headers={"A": "secret"}, name="wiki"),
]
TEXT = json.dumps({"mcpServers": SERVERS}, indent=2, ensure_ascii=False)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")

    def read(content):
        path = tmp_path / "servers.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_config(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        '// "Mine"\n' + TEXT[:-1] + ", /* more,\n later */ }",
        json.dumps({"servers": SERVERS, "inputs": []}),
        json.dumps({"mcp": {"servers": SERVERS}}),
        json.dumps(SERVERS),
    ],
    ids=["plain", "bom", "utf-16", "comments", "servers", "settings", "bare"],
)
def test_the_file_as_people_have_it(read, content):
    assert read(content) == EXPECTED
    assert "secret" not in repr(read(content))


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        ("", "not valid JSON"),
        ('/* a\n */ {"mcpServers": x}', "line 2 column 20"),
        (b'{"a": "\xe9"}', "UTF-8"),
        ("[]", "expected"),
        ('{"mcpServers": {"a": "run"}}', "'a' must be an object"),
        ('{"mcpServers": {"a": {}}}', "'a': give it either"),
        ('{"a": {"command": "x"}, "a": {"command": "y"}}', "'a' appears twice"),
        ('{"a": {"command": "x", "args": NaN}}', "args must be a list"),
        ('{"a": {"command": "x", "args": "y"}}', "args must be a list"),
        ('{"a": {"command": "x", "env": {"K": []}}}', "env.K"),
        ('{"a": {"command": "x", "disabled": "false"}}', "true or false"),
        ('{"a": {"command": "${UNSET}"}}', "UNSET, which is not set"),
        ('{"a": {"url": "wiki.test"}}', "http://"),
        ('{"a": {"url": "http://a.test", "headers": {"K": "a\\nb"}}}', "header 'K'"),
    ],
)
def test_a_bad_file_names_itself_and_the_cause(read, content, mention):
    with pytest.raises(ConfigurationError, match=f"servers.json: .*{mention}"):
        read(content)


def test_commands_and_urls():
    assert parse_server("K=v run 'a b' $HOME;") == StdioServer(
        "run", ["a b", "$HOME;"], env={"K": "v"}
    )
    assert " url=<a.test>," in repr(parse_server("https://me:pw@a.test/key?k=v"))
    for text in ("", "run 'a", "ws://a.test"):
        with pytest.raises(ConfigurationError):
            parse_server(text)


def test_paths_and_numbers_become_text():
    made = StdioServer(Path("run"), (Path("db"), 80), env={"PORT": 80})
    assert made == StdioServer("run", ["db", "80"], env={"PORT": "80"})
    assert HttpServer("http://a.test", headers={"X-Id": 7}).headers == {"X-Id": "7"}


@pytest.mark.parametrize(
    ("make", "mention"),
    [
        (lambda: StdioServer(["uvx", "clock"]), "command must be the program's name"),
        (lambda: StdioServer("uvx", "clock"), "args must be a list"),
        (lambda: StdioServer("uvx", env={"KEY": None}), "env.KEY must be a string"),
        (lambda: StdioServer("uvx", env=["KEY=1"]), "env must be a dict"),
        (lambda: StdioServer("uvx", cwd=7), "cwd must be a path"),
        (lambda: HttpServer(None), "url must be a string"),
        (lambda: HttpServer("http://a.test", headers="Bearer k"), "headers must be a dict"),
        (lambda: HttpServer("http://a.test", sse="false"), "sse must be True or False"),
    ],
)
def test_a_wrong_type_is_refused_where_the_server_is_made(make, mention):
    with pytest.raises(RequestError, match=mention):
        make()
