"""A configuration is obeyed or refused, whichever client it was written for."""

import json

import pytest

from tests.mcp.support import OPEN, call
from toolwire import ConfigurationError
from toolwire.mcp import HttpServer, StdioServer, connect, read_config


async def offered(serve, entry=(), **settings):
    """The names of the tools, with a `?` after each manual one."""
    program, *args = serve(["read", "wipe"])
    servers = {"db": {"command": program, "args": args, **dict(entry)}}
    async with connect({"mcpServers": servers, **settings}) as tools:
        return " ".join(tool.name.removeprefix("db_") + "?" * tool.manual for tool in tools)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"excludeTools": ["wipe"]}, "read"),
        ({"disabledTools": ["w*"]}, "read"),
        ({"disabled_tools": ["db_wipe"]}, "read"),
        ({"includeTools": ["read"]}, "read"),
        ({"enabled_tools": ["read", "wipe"], "disabled_tools": ["wipe"]}, "read"),
        ({"allowedTools": []}, ""),
        ({"tools": ["read"]}, "read"),
        ({"tools": {"wipe": {"enabled": False}}}, "read"),
        ({"tools": {"wipe": {"approval_mode": "prompt"}}}, "read wipe?"),
        ({"isActive": True, "toolTimeout": 5, "sandboxEnabled": False}, "read wipe"),
        ({"default_tools_approval_mode": "writes"}, "read? wipe?"),
        ({"tools": ["*"], "alwaysAllow": ["read"], "trust": True, "blockedPaths": []}, "read wipe"),
    ],
)
async def test_a_server_s_own_restrictions(serve, entry, expected):
    assert await offered(serve, entry) == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"mcp": {"excluded": ["db"]}}, ""),
        ({"mcp": {"allowed": ["other"]}}, ""),
        ({"mcp": {"allowed": ["db"]}, "theme": "dark"}, "read wipe"),
        ({"disabledMcpjsonServers": ["db"]}, ""),
        ({"deniedMcpServers": [{"serverName": "db"}]}, ""),
        ({"typescript.tsserver.enableTracing": False}, "read wipe"),
        ({"chat.mcp.serverSampling": {"db": {"allowedModels": ["a"]}}}, "read wipe"),
        ({"excludeTools": ["db__wipe"]}, "read"),
        ({"tools": {"exclude": ["wipe"]}}, "read"),
        ({"tools": {"db*": False}}, ""),
        ({"tools": {"exclude": ["db/wipe"], "allowed": ["ls"], "enableHooks": False}}, "read"),
        ({"options": {"disabled_tools": ["mcp_db_wipe"]}}, "read"),
        ({"permissions": {"deny": ["Mcp(db:wipe)"]}}, "read"),
        ({"permission": {"db_wipe": "ask", "bash": {"rm *": "deny"}}}, "read wipe?"),
        ({"permissions": {"deny": ["mcp__db__wipe", "Bash(rm *)"], "ask": ["mcp__db"]}}, "read?"),
    ],
)
async def test_a_file_s_restrictions(serve, settings, expected):
    assert await offered(serve, **settings) == expected


async def test_a_tool_that_is_listed_later_is_restricted_too(serve):
    program, *args = serve()
    async with connect(StdioServer(program, args, exclude=["drop*"], tool_timeout=30)) as tools:
        await call(tools, tools=[{"name": n, "inputSchema": OPEN} for n in ("drop_all", "new")])
        await tools.refresh()
        assert [(tool.name, tool.timeout) for tool in tools] == [("new", 30)]


@pytest.mark.parametrize(
    ("entry", "mention"),
    [
        ({"sandboxEnabled": True}, "sandboxEnabled"),
        ({"readOnly": True}, "readOnly"),
        ({"isActive": False}, "isActive"),
        ({"allowWrite": False}, "allowWrite"),
        ({"allowedDirectories": []}, "allowedDirectories"),
        ({"toolFilter": {"deny": ["wipe"]}}, "toolFilter"),
        ({"oauth": {"scopes": ["read"]}}, "oauth.scopes"),
        ({"tools": {"wipe": {"hidden": True}}}, "tools.wipe.hidden"),
        ({"tools": {"wipe": {"enabled": "false"}}}, "tools.wipe.enabled"),
        ({"tools": {"enabled": False}}, "tools.enabled"),
        ({"settings": {"disabledTools": ["wipe"]}}, "settings.disabledTools"),
        ({"status": "disabled"}, "status"),
        ({"mode": "read-only"}, "mode"),
        ({"environment_id": "remote"}, "environment_id"),
        ({"excludeTools": "wipe"}, "list of names"),
        ({"includeTools": ["a"], "tools": ["b"]}, "two lists"),
        ({"envFile": "missing.env"}, "missing.env.*cannot be read"),
        ({"env": {"KEY": "${input:key}"}}, r"own client can fill in \$\{input:key\}"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(entry, mention):
    with pytest.raises(ConfigurationError, match=f"server 'db': .*{mention}"):
        read_config({"servers": {"db": {"command": "db", **entry}}})


@pytest.mark.parametrize(
    "settings",
    [
        *({key: ["db"]} for key in ("disabledServers", "includeTools", "tools", "toolBlacklist")),
        {"chat.mcp.access": "none"},
        {"tools.exclude": ["wipe"]},
        {"admin": {"mcp": {"enabled": False}}},
        {"tools": {"include": ["read"]}},
        {"tools": {"deny": ["group:plugins"]}},
        {"settings": {"disabledTools": ["wipe"]}},
        {"permissions": {"deny": ["Mcp(db, wipe)"]}},
        {"readOnly": True},
    ],
)
def test_so_is_a_file_s_unknown_restriction(settings):
    with pytest.raises(ConfigurationError, match="cannot apply"):
        read_config({"servers": {"db": {"command": "db"}}, **settings})


@pytest.mark.parametrize("rule", ["mcp__my_db__wipe_all_now", "my_db__wipe.all_now"])
async def test_a_rule_may_spell_names_as_a_model_sees_them(serve, rule):
    program, *args = serve(["read", "wipe.all/now"])
    servers = {"my db": {"command": program, "args": args, "env": {"READ_ONLY": "1"}}}
    rules = {"deny": [rule]}
    async with connect({"mcpServers": servers, "permissions": rules}) as tools:
        assert [tool.name for tool in tools] == ["my_db_read"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TOKEN", "t0ken")
    (tmp_path / "home/app/.vscode").mkdir(parents=True)
    return tmp_path / "home/app"


def read_entry(path, **entry):
    path.write_text(json.dumps({"servers": {"db": {"command": "db", **entry}}}))
    return read_config(path)[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_env_file(project, encoding):
    lines = ["READ_ONLY=true # Always.", "", "# More.", "export NAME = 'a $b'", 'TWO="é', 'b"']
    (project / ".env").write_bytes("\r\n".join(lines).encode(encoding))
    server = read_entry(project / ".vscode/mcp.json", envFile="${workspaceFolder}/.env")
    assert server.env == {"READ_ONLY": "true", "NAME": "a $b", "TWO": "é\nb"}


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        ("A=1\n\nREAD_ONLY: true", "line 3 is not"),
        ("READ_ONLY", "line 1 is not"),
        ("MODE=ro", "MODE has another value"),
    ],
)
def test_an_env_file_that_is_not_clear_is_refused(project, content, mention):
    (project / ".env").write_text(content)
    with pytest.raises(ConfigurationError, match=mention):
        read_entry(project / ".mcp.json", envFile=".env", env={"MODE": "rw"})


def test_variables_and_the_home_directory(project, monkeypatch, tmp_path):
    words = ["${workspaceFolder}${/}data", "~/notes", "${userHome}", "a~", "$TOKEN"]
    env = {"A": "$TOKEN", "B": "{env:TOKEN}", "C": "pa$TOKEN"}
    server = read_entry(project / ".vscode/mcp.json", args=words, env=env)
    home = project.parent
    assert server.args == [f"{project}/data", f"{home}/notes", str(home), "a~", "$TOKEN"]
    assert server.env == {"A": "t0ken", "B": "t0ken", "C": "pa$TOKEN"}

    (home / ".cursor").mkdir()
    monkeypatch.chdir(tmp_path)  # A user's own file must not open up the whole home directory.
    assert read_entry(home / ".cursor/mcp.json", args=words[:1]).args == [f"{tmp_path}/data"]


def test_codex_s_toml(project):
    (path := project / "config.toml").write_text("""
        model = "gpt-5.5"
        [mcp_servers.db]
        command = "db"
        env_vars = ["TOKEN", "UNSET_VARIABLE"]
        disabled_tools = ["wipe"]
        tool_timeout_sec = 9
        [mcp_servers.wiki]
        url = "https://wiki.invalid/mcp"
        bearer_token_env_var = "TOKEN"
        http_headers = { A = "1" }
        env_http_headers = { B = "TOKEN", C = "UNSET_VARIABLE" }
        [mcp_servers.off]
        command = "off"
        enabled = false
    """)
    headers = {"A": "1", "B": "t0ken", "Authorization": "Bearer t0ken"}
    assert read_config(path) == [
        StdioServer("db", env={"TOKEN": "t0ken"}, name="db", exclude=["wipe"], tool_timeout=9),
        HttpServer("https://wiki.invalid/mcp", headers=headers, name="wiki"),
    ]


def test_opencode_s_file():
    entry = {"type": "local", "command": ["db", "-v"], "environment": {"READ_ONLY": "true"}}
    expected = StdioServer("db", ["-v"], env={"READ_ONLY": "true"}, name="db")
    assert read_config({"mcp": {"db": entry}}) == [expected]


def test_claude_code_s_servers_for_this_directory(project, monkeypatch):
    monkeypatch.chdir(project)
    local = {"db": {"command": "db", "args": ["--read-only"]}}
    projects = {str(project): {"mcpServers": local}, "/other": {"mcpServers": {"x": {"url": "x"}}}}
    shared = {"db": {"command": "db"}, "wiki": {"command": "wiki"}}
    db, wiki = StdioServer("db", ["--read-only"], name="db"), StdioServer("wiki", name="wiki")
    path = project.parent / ".claude.json"
    for more, expected in (({}, [db]), ({"mcpServers": shared}, [db, wiki])):
        path.write_text(json.dumps({"projects": projects, **more}))
        assert read_config(path) == expected


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("npx -y db 'a b' ${workspaceFolder}", ["npx", "-y", "db", "a b", "{}"]),
        ("ROOT=/srv db", ["db"]),
        ("/bin/sh run.sh", ["/bin/sh", "run.sh"]),
        ("'${workspaceFolder}/db' -v", ["{}/db", "-v"]),
        ("${workspaceFolder}/my db", ["{}/my db"]),
        ("/no such/db", ["/no such/db"]),
    ],
)
def test_a_command_may_be_a_whole_line(tmp_path, command, words):
    (folder := tmp_path / "my app").mkdir()
    server = read_entry(folder / "mcp.json", command=command)
    assert [server.command, *server.args] == [word.format(folder) for word in words]
    assert server.env == ({"ROOT": "/srv"} if "=" in command else {})
