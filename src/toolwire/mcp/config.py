"""MCP server settings, from a command, a URL or the `mcpServers` file that other clients use."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from attrs import field, frozen

from toolwire.core import checks
from toolwire.errors import ConfigurationError, RequestError
from toolwire.userfiles import decode_text, strip_comments

_SERVER_TABLE_KEYS = ("mcpServers", "servers")
_URL_KEYS = ("url", "serverUrl", "httpUrl")
# ${NAME}, ${env:NAME} or ${NAME:-default}
_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_][\w:-]*?)(?::-([^}]*))?\}")


def _word(value: Any, what: str) -> str:
    """A string, or the text of a path, a port or a flag."""
    if isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, str):
        raise RequestError(f"{what} must be a string, not {type(value).__name__}.")
    return value


def _to_args(value: Iterable[Any] | None) -> list[str]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable | None):
        raise RequestError('args must be a list of strings, such as ["--port", "80"].')
    return [_word(word, "each of args") for word in value or ()]


def _to_table(value: Mapping[str, Any] | None, what: str) -> dict[str, str]:
    if not isinstance(value, Mapping | None):
        raise RequestError(f"{what} must be a dict of strings, not {type(value).__name__}.")
    pairs = (value or {}).items()
    return {_word(k, f"each name in {what}"): _word(item, f"{what}.{k}") for k, item in pairs}


def _check(server: object, name: str, kind: Any, expected: str) -> None:
    checks.argument(server, name, getattr(server, name), kind, expected)


@frozen
class StdioServer:
    """A server run as a subprocess. It gets `env`, and basic variables such as PATH and HOME.

    Attributes:
        name: If given, its tools are called `<name>_<tool>`.
    """

    command: str
    args: Sequence[str] = field(default=(), repr=False, hash=False)
    env: Mapping[str, str] = field(factory=dict, kw_only=True, repr=False, hash=False)
    cwd: str | Path | None = field(default=None, kw_only=True)
    name: str | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        _check(self, "command", str | os.PathLike, "the program's name or path")
        _check(self, "cwd", str | os.PathLike | None, "a path or None")
        _check(self, "name", str | None, "a string or None")
        object.__setattr__(self, "command", os.fsdecode(self.command))
        object.__setattr__(self, "args", _to_args(self.args))
        object.__setattr__(self, "env", _to_table(self.env, "env"))

    @property
    def label(self) -> str:
        """Its name in errors and logs. Arguments may hold secrets, so they are left out."""
        return self.name or self.command


@frozen
class HttpServer:
    """A server on streamable HTTP, or on the older SSE transport if `sse` is set.

    Attributes:
        name: If given, its tools are called `<name>_<tool>`.
    """

    url: str = field(repr=lambda url: f"<{_host(url)}>")
    headers: Mapping[str, str] = field(factory=dict, kw_only=True, repr=False, hash=False)
    sse: bool = field(default=False, kw_only=True)
    name: str | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        _check(self, "url", str, "a string")
        _check(self, "sse", bool, "True or False")
        _check(self, "name", str | None, "a string or None")
        object.__setattr__(self, "headers", _to_table(self.headers, "headers"))
        if not _host(self.url):
            raise ConfigurationError("An MCP server's URL needs http:// or https://, and a host.")
        for name, value in self.headers.items():
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise ConfigurationError(
                    f"The header {name!r} must be printable ASCII, with no space at its ends."
                )

    @property
    def label(self) -> str:
        """Its name in errors and logs. Of the URL only the host shows, in case of secrets."""
        return self.name or _host(self.url)


Server: TypeAlias = StdioServer | HttpServer
"""How to reach one MCP server."""


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return parts.netloc.rpartition("@")[2] if parts.scheme in ("http", "https") else ""


def parse_server(text: str) -> Server:
    """Parse a URL or a command line. A command is split by shell rules, but no shell runs it."""
    checks.argument("parse_server", "text", text, str, "a string")
    if re.match(r"\s*[A-Za-z][\w+.-]*://", text):
        return HttpServer(text.strip())
    try:
        words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise ConfigurationError(f"The MCP server's command cannot be split: {error}.") from None
    env = {}
    while words and (assignment := re.fullmatch(r"(\w+)=(.*)", words[0], re.DOTALL)):
        env[assignment[1]] = assignment[2]
        del words[0]
    if not words:
        raise ConfigurationError("An MCP server needs a command or a URL.")
    return StdioServer(words[0], words[1:], env=env)


def read_config(source: str | os.PathLike[str] | Mapping[str, Any]) -> list[Server]:
    """The enabled servers of an `mcpServers` file, or of its parsed content.

    `${NAME}`, `${env:NAME}` and `${NAME:-default}` are taken from the environment.
    """
    checks.argument("read_config", "source", source, str | os.PathLike | Mapping, "a path or dict")
    where = "The MCP configuration" if isinstance(source, Mapping) else os.fspath(source)
    try:
        document = source if isinstance(source, Mapping) else _parse(Path(source).expanduser())
        return [_server(name, entry) for name, entry in _entries(document) if _enabled(name, entry)]
    except (ConfigurationError, RequestError) as error:
        raise ConfigurationError(f"{where}: {error}") from None


def _parse(path: Path) -> Any:
    try:
        data = path.read_bytes()
        text = strip_comments(decode_text(data))
        return json.loads(text, object_pairs_hook=_reject_duplicate_keys)
    except OSError as error:
        raise ConfigurationError(f"cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise ConfigurationError(f"byte {error.start} is not text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigurationError(f"not valid JSON: {error}.") from None


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ConfigurationError(f"{key!r} appears twice in one object. Remove or rename one.")
    return found


def _entries(document: Any) -> list[tuple[str | None, Any]]:
    if isinstance(document, Mapping):
        if _is_entry(document):
            return [(None, document)]
        for key in _SERVER_TABLE_KEYS:
            if isinstance(table := document.get(key), Mapping):
                return list(table.items())
        if isinstance(settings := document.get("mcp"), Mapping) and "servers" in settings:
            return _entries(settings)
        if document and all(map(_is_entry, document.values())):
            return list(document.items())
    raise ConfigurationError('expected {"mcpServers": {"NAME": {"command": ...}}}.')


def _is_entry(value: Any) -> bool:
    keys = ("command", *_URL_KEYS)
    return isinstance(value, Mapping) and any(isinstance(value.get(k), str | list) for k in keys)


def _enabled(name: str | None, entry: Any) -> bool:
    if not isinstance(entry, Mapping):
        raise ConfigurationError(f"server {name!r} must be an object with a command or a url.")
    disabled, enabled = entry.get("disabled"), entry.get("enabled")
    if not (isinstance(disabled, bool | None) and isinstance(enabled, bool | None)):
        raise ConfigurationError(f"server {name!r}: disabled and enabled take true or false.")
    return not disabled and enabled is not False


def _server(name: str | None, entry: Mapping[str, Any]) -> Server:
    try:
        url = next((entry[key] for key in _URL_KEYS if entry.get(key)), None)
        if bool(url) == bool(command := entry.get("command")):
            raise ConfigurationError("give it either a command or a url.")
        if url:
            sse = "sse" in (entry.get("type"), entry.get("transport"))
            return HttpServer(
                _text(url, "url"), headers=_table(entry, "headers"), sse=sse, name=name
            )
        if not isinstance(args := entry.get("args") or [], list | tuple):
            raise ConfigurationError("args must be a list of strings.")
        words = [*command, *args] if isinstance(command, list) else [command, *args]
        program, *rest = (_text(word, "the command and each of args") for word in words)
        cwd = os.path.expanduser(_text(entry["cwd"], "cwd")) if entry.get("cwd") else None
        return StdioServer(program, rest, env=_table(entry, "env"), cwd=cwd, name=name)
    except (ConfigurationError, RequestError) as error:
        raise ConfigurationError(f"server {name!r}: {error}" if name else str(error)) from None


def _table(entry: Mapping[str, Any], key: str) -> dict[str, str]:
    if not isinstance(table := entry.get(key) or {}, Mapping):
        raise ConfigurationError(f"{key} must be an object of strings.")
    present = {name: value for name, value in table.items() if value is not None}
    return {name: _text(value, f"{key}.{name}") for name, value in present.items()}


def _text(value: Any, what: str) -> str:
    return _VARIABLE.sub(_expand, _word(value, what))


def _expand(match: re.Match[str]) -> str:
    name, default = match.groups()
    value = os.environ.get(name)
    if value is None and default is None:
        raise ConfigurationError(f"it uses the environment variable {name}, which is not set.")
    return value or default or ""
