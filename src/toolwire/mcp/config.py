"""Reads the files in which MCP clients list their servers.

A file is obeyed or refused. This module reads how to reach each server, and `restrictions` reads
what the file forbids.
"""

import io
import json
import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from toolwire.core import checks
from toolwire.errors import ConfigurationError, RequestError
from toolwire.extras import needs_extra
from toolwire.mcp.restrictions import FileRules, read_rules
from toolwire.mcp.servers import HttpServer, Server, StdioServer, parse_server, to_word
from toolwire.userfiles import read_text, strip_comments

Source: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

_SERVER_TABLE_KEYS = ("mcpServers", "servers", "mcp_servers")
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_VARIABLE = re.compile(
    r"\$\{(?:env:)?(?P<name>[A-Za-z_][\w:.-]*?|/)(?::-(?P<default>[^}]*))?\}"
    r"|\{env:(?P<braced>\w+)\}|\{(?P<file>file:[^}]+)\}"
)
# Gemini CLI's `$NAME`. Only a whole word counts, since a password may contain a dollar sign.
_BARE_VARIABLE = re.compile(r"(?<!\S)\$([A-Z_][A-Z0-9_]*)(?!\S)")
_PATH = re.compile(r"""[^"'=]*[/\\$]""")  # Not a bare name, a quoted word or NAME=value.


class Broken(NamedTuple):
    """An entry that cannot be used."""

    label: str
    error: ConfigurationError


def read_config(source: Source) -> list[Server]:
    """The enabled servers of a client's configuration: a JSON or TOML file, or its content.

    Raises:
        ConfigurationError: It is malformed, or has a restriction that toolwire cannot apply.
    """
    servers = []
    for entry in read_entries(source):
        if isinstance(entry, Broken):
            raise entry.error
        servers.append(entry)
    return servers


def read_entries(source: Source) -> list[Server | Broken]:
    """`read_config`, except that a fault in one server's entry is returned in its place."""
    checks.argument("read_config", "source", source, str | os.PathLike | Mapping, "a path or dict")
    path = None if isinstance(source, Mapping) else Path(source).expanduser()
    where = "The MCP configuration" if isinstance(source, Mapping) else os.fspath(source)
    workspace = _workspace(path)
    try:
        document = _parse(path) if path else source
        project = _project(document, workspace)
        entries, settings = _split(document, project.get("mcpServers"))
        rules = read_rules(settings, project)
    except ConfigurationError as error:
        raise ConfigurationError(f"{where}: {error}") from None
    found: list[Server | Broken] = []
    for name, entry in entries:
        try:
            if not isinstance(entry, Mapping):
                problem = f"server {name!r} must be an object with a command or a url."
                found.append(Broken(str(name), ConfigurationError(f"{where}: {problem}")))
            elif rules.enables(name, entry):
                found.append(_Entry(entry, workspace).server(name, rules))
        except (ConfigurationError, RequestError) as error:
            place = f"{where}: server {name!r}" if name else where
            found.append(Broken(name or where, ConfigurationError(f"{place}: {error}")))
    return found


def _parse(path: Path) -> Any:
    text, is_toml = read_text(path), path.suffix.lower() == ".toml"
    try:
        if is_toml:
            return tomllib.loads(text)
        return json.loads(strip_comments(text), object_pairs_hook=_reject_duplicate_keys)
    except (ValueError, RecursionError) as error:
        raise ConfigurationError(f"not valid {'TOML' if is_toml else 'JSON'}: {error}.") from None


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ConfigurationError(f"{key!r} appears twice in one object. Remove or rename one.")
        found[key] = value
    return found


def _project(document: Any, workspace: Path) -> Mapping[str, Any]:
    """The servers and settings that Claude Code's `~/.claude.json` has for one directory."""
    projects = document.get("projects") if isinstance(document, Mapping) else None
    own = projects.get(str(workspace)) if isinstance(projects, Mapping) else None
    return own if isinstance(own, Mapping) else {}


def _split(document: Any, local: Any) -> tuple[list[tuple[str | None, Any]], Mapping[str, Any]]:
    """A document's entries by name, and its other settings. An entry of `local` takes priority."""
    if isinstance(document, Mapping):
        if _is_entry(document):
            return [(None, document)], {}
        inner = document.get("mcp")
        tables: list[Any] = [document.get(key) for key in _SERVER_TABLE_KEYS]
        if isinstance(inner, Mapping):  # VS Code's settings, or opencode's.
            tables.append(inner if any(map(_is_entry, inner.values())) else inner.get("servers"))
        tables = [table for table in tables if isinstance(table, Mapping)]
        local = local if isinstance(local, Mapping) else {}
        if tables or local:
            shared = _reject_duplicate_keys([pair for table in tables for pair in table.items()])
            return list({**shared, **local}.items()), document
        if document and all(map(_is_entry, document.values())):
            return list(document.items()), {}
    raise ConfigurationError('expected {"mcpServers": {"NAME": {"command": ...}}}.')


def _is_entry(value: Any) -> bool:
    keys = ("command", *_URL_KEYS)
    return isinstance(value, Mapping) and any(isinstance(value.get(k), str | list) for k in keys)


def _workspace(path: Path | None) -> Path:
    """The project that a file belongs to. For a user's own settings it is the current directory."""
    if path is None:
        return Path.cwd()
    folder, home = path.absolute().parent, Path.home()
    if folder.is_relative_to(home):
        top = next(iter(folder.relative_to(home).parts), ".")
        if top.startswith(".") or top in ("Library", "AppData"):
            return Path.cwd()
    return folder.parent if folder.name.startswith(".") else folder  # As for `.vscode/mcp.json`.


class _Entry:
    """One server's entry. It expands variables, and notes those that come from the environment."""

    def __init__(self, entry: Mapping[str, Any], workspace: Path) -> None:
        self._entry, self._workspace = entry, workspace
        self._expanded: dict[str, str] = {}

    def server(self, name: str | None, rules: FileRules) -> Server:
        entry = self._entry
        url = next((entry[key] for key in _URL_KEYS if entry.get(key)), None)
        if bool(url) == bool(command := entry.get("command")):
            raise ConfigurationError("give it either a command or a url.")
        common = {"name": name, "expanded": self._expanded, **rules.for_server(entry)}
        if url:
            sse = "sse" in (entry.get("type"), entry.get("transport"))
            return HttpServer(self._text(url, "url"), headers=self._headers(), sse=sse, **common)
        env = self._env()
        line = parse_server(str(command)) if self._is_command_line(command) else None
        if isinstance(line, StdioServer):
            command = [line.command, *line.args]
            env |= {name: self._text(value, name) for name, value in line.env.items()}
        words = [*(command if isinstance(command, list) else [command]), *self._list("args")]
        program, *args = (self._text(word, "the command and each of args") for word in words)
        cwd = os.path.expanduser(self._text(entry["cwd"], "cwd")) if entry.get("cwd") else None
        return StdioServer(program, args, env=env, cwd=cwd, **common)

    def _is_command_line(self, command: Any) -> bool:
        """Whether it has its arguments in the same string, as in some of Cursor's files."""
        if not isinstance(command, str) or " " not in command.strip():
            return False
        if shutil.which(self._text(command, "the command")):
            return False
        # A path may contain spaces too, so one that begins a line must name a program.
        first = command.split()[0]
        return not _PATH.match(first) or bool(shutil.which(self._text(first, "the command")))

    def _headers(self) -> dict[str, str]:
        headers = self._table("headers") | self._table("http_headers")
        for header, variable in self._table("env_http_headers").items():
            if os.environ.get(variable, "").strip():  # Codex leaves out one that is not set.
                headers[header] = self._variable(variable)
        if variable := self._entry.get("bearer_token_env_var", ""):
            headers["Authorization"] = f"Bearer {self._variable(str(variable)).strip()}"
        return headers

    def _env(self) -> dict[str, str]:
        names = [n.get("name") if isinstance(n, Mapping) else n for n in self._list("env_vars")]
        env = {name: os.environ[name] for name in map(str, names) if name in os.environ}
        env |= self._table("environment") | self._table("env")
        for file in checks.to_tuple(self._entry.get("envFile") or self._entry.get("env_file")):
            try:
                variables = _read_env_file(self._workspace / self._text(file, "its path"))
            except ConfigurationError as error:
                raise ConfigurationError(f"envFile {file!r}: {error}") from None
            for name, value in variables.items():
                if env.setdefault(name, value) != value:
                    raise ConfigurationError(f"{name} has another value in {file!r}. Remove one.")
        return env

    def _list(self, key: str) -> list[Any]:
        if not isinstance(items := self._entry.get(key) or [], list | tuple):
            raise ConfigurationError(f"{key} must be a list of strings.")
        return list(items)

    def _table(self, key: str) -> dict[str, str]:
        if not isinstance(table := self._entry.get(key) or {}, Mapping):
            raise ConfigurationError(f"{key} must be an object of strings.")
        words = {k: to_word(value, f"{key}.{k}") for k, value in table.items() if value is not None}
        return {k: self._text(_BARE_VARIABLE.sub(r"${\1}", word), key) for k, word in words.items()}

    def _text(self, value: Any, what: str) -> str:
        text = _VARIABLE.sub(self._expand, to_word(value, what))
        return os.path.expanduser(text) if re.match(r"~($|[/\\])", text) else text

    def _expand(self, match: re.Match[str]) -> str:
        name = match["name"] or match["braced"] or match["file"]
        predefined = {
            "workspaceFolder": self._workspace,
            "workspaceRoot": self._workspace,
            "workspaceFolderBasename": self._workspace.name,
            "userHome": Path.home(),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        if name in predefined:
            return str(predefined[name])
        if ":" in name:
            problem = f"only its own client can fill in {match[0]}"
            raise ConfigurationError(f"{problem}. Write ${{NAME}} to use an environment variable.")
        return self._variable(name, match["default"])

    def _variable(self, name: str, default: str | None = None) -> str:
        if (value := os.environ.get(name)) is None and default is None:
            raise ConfigurationError(f"it uses the environment variable {name}, which is not set.")
        self._expanded[name] = value = value or default or ""
        return value


def _read_env_file(path: Path) -> dict[str, str]:
    with needs_extra("mcp"):
        # Unlike `dotenv_values`, the parser reports the lines that it cannot read.
        from dotenv.parser import parse_stream

    variables = {}
    for line in parse_stream(io.StringIO(read_text(path), newline=None)):
        if line.key and line.value is not None:
            variables[line.key] = line.value
        elif line.error or line.key:
            text, number = line.original
            number += text[: -len(text.lstrip())].count("\n")
            raise ConfigurationError(f"line {number} is not NAME=value.")
    return variables
