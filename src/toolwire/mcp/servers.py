"""How to reach an MCP server, and which of its tools may be used."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import urlsplit

from attrs import field, frozen

from toolwire.core import checks
from toolwire.errors import ConfigurationError, RequestError

if TYPE_CHECKING:
    import httpx2

# How clients write a server's tool, or the whole server, in their lists.
_FORMS = (
    "{}_{}",  # opencode
    *("{}__{}", "mcp_{}_{}", "{}.{}"),  # Gemini CLI
    *("mcp__{}__{}", "mcp__{}"),  # Claude Code
    "{}:{}",  # Cursor
    "{}/{}",  # GitHub Copilot
    *("@{}/{}", "@{}"),  # Kiro
)


def _spellings(name: str) -> set[str]:
    """A name, and what a model sees of it in opencode and in Gemini CLI, which keeps dots."""
    dotted = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
    return {name, dotted.replace(".", "_"), dotted}


def to_word(value: Any, what: str) -> str:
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
    return [to_word(word, "each of args") for word in value or ()]


def _to_table(value: Mapping[str, Any] | None, what: str) -> dict[str, str]:
    if not isinstance(value, Mapping | None):
        raise RequestError(f"{what} must be a dict of strings, not {type(value).__name__}.")
    pairs = (value or {}).items()
    return {to_word(k, f"each name in {what}"): to_word(item, f"{what}.{k}") for k, item in pairs}


@frozen(kw_only=True, repr=False)
class _Common:
    """The settings that both kinds of server have. `StdioServer` describes them."""

    name: str | None = field(default=None, validator=checks.optional_string)
    include: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    manual: Sequence[str] = ()
    tool_timeout: float | None = field(
        default=None, converter=checks.to_number, validator=checks.optional_number
    )
    # The environment variables that a configuration used, so that their values can be masked.
    _expanded: Mapping[str, str] = field(factory=dict, repr=False, eq=False)

    def _check_limits(self) -> None:
        for name in ("include", "exclude", "manual"):
            if (given := getattr(self, name)) is not None:
                patterns = checks.sequence(self, name, given, str, "a list of tools' names")
                object.__setattr__(self, name, patterns)
        if self.tool_timeout is not None and not self.tool_timeout > 0:
            raise RequestError("tool_timeout must be a positive number of seconds.")

    def _offers(self, tool: str) -> bool:
        included = self.include is None or self._is_among(tool, self.include)
        return included and not self._is_among(tool, self.exclude)

    def _is_among(self, tool: str, patterns: Sequence[str] | None) -> bool:
        """Whether a pattern matches the tool's own name, or one that some client gives it."""
        names, own = [tool], _spellings(tool)
        for server in _spellings(self.name) if self.name else ():
            names += [form.format(server, one) for form in _FORMS for one in own]
        return any(name == p or fnmatchcase(name, p) for p in patterns or () for name in names)


@frozen
class StdioServer(_Common):
    """A server run as a subprocess. It gets `env`, and basic variables such as PATH and HOME.

    Attributes:
        name: If given, its tools are called `<name>_<tool>`.
        include: Offer only these tools, by the server's names for them. `*` is a wildcard.
        exclude: Never offer these.
        manual: Make these `manual`, so that a run leaves their calls to the application.
        tool_timeout: The `timeout` of each of its tools, in seconds.
    """

    command: str
    args: Sequence[str] = field(default=(), repr=False, hash=False)
    env: Mapping[str, str] = field(factory=dict, kw_only=True, repr=False, hash=False)
    cwd: str | Path | None = field(
        default=None, kw_only=True, validator=checks.takes(str | os.PathLike | None, "a path")
    )

    def __attrs_post_init__(self) -> None:
        expected = "the program's name or path"
        checks.argument(self, "command", self.command, str | os.PathLike, expected)
        object.__setattr__(self, "command", os.fsdecode(self.command))
        object.__setattr__(self, "args", _to_args(self.args))
        object.__setattr__(self, "env", _to_table(self.env, "env"))
        self._check_limits()

    @property
    def label(self) -> str:
        """Its name in errors and logs. Arguments may hold secrets, so they are left out."""
        return self.name or self.command


@frozen
class HttpServer(_Common):
    """A server on streamable HTTP, or on the older SSE transport.

    `name`, `include`, `exclude`, `manual` and `tool_timeout` are as on `StdioServer`.

    Attributes:
        auth: One of the auth objects of `mcp.client.oauth`.
        session_id: With `OAuthApp.auth(...)`, your id for the user's browser session, to which a
            sign-in link is bound. If it is not given, `SignInRequiredError` has a random one.
        sse: Go straight to the older transport, which is otherwise tried second.
    """

    url: str = field(repr=lambda url: f"<{_host(url)}>", validator=checks.string)
    headers: Mapping[str, str] = field(factory=dict, kw_only=True, repr=False, hash=False)
    auth: httpx2.Auth | None = field(default=None, kw_only=True, repr=False)
    session_id: str | None = field(
        default=None, kw_only=True, repr=False, validator=checks.optional_string
    )
    sse: bool = field(default=False, kw_only=True, validator=checks.flag)

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "headers", _to_table(self.headers, "headers"))
        if self.auth is not None and not hasattr(self.auth, "async_auth_flow"):
            expected = "an auth object, such as BearerAuth(token) or app.auth(url, user_id=...)"
            raise checks.wrong_type(self, "auth", expected, self.auth)
        if not _host(self.url):
            raise ConfigurationError("An MCP server's URL needs http:// or https://, and a host.")
        for name, value in self.headers.items():
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise ConfigurationError(
                    f"The header {name!r} must be printable ASCII, with no space at its ends."
                )
        self._check_limits()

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
