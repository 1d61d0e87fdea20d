"""Keeps a server's secrets out of results, errors and logs.

Nothing says which of a server's settings are secret, and masking a directory's name in a result
would garble it. So there are two levels. A value that is named or shaped like a credential is
masked everywhere. In errors and logs, so is any value of `env`, an option, a header or a query.
"""

import html
import json
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from toolwire.mcp.servers import HttpServer, Server
from toolwire.runtime.transport.redaction import in_base64

_MASK = "***"
# Shorter values are taken for flags or placeholders.
_SHORTEST_NAMED = 5
_SHORTEST_OTHER = 8
_CREDENTIAL_NAME = re.compile(
    r"secret|passw|credential|(token|auth|authorization|cookie|(api|access|private).?key)$"
    r"|(^|[\W_])(pass|pwd?|pat|sig|signature)$",
    re.IGNORECASE,
)
_SETTINGS = re.compile(r"(?i)false|none|null|(en|dis)abled|bearer|basic|token|oauth2?")
# A word that has a long run of letters and digits, or that calls itself a secret.
_WORD = re.compile(r"[\w+/=.~-]+", re.ASCII)
_RANDOM = re.compile(r"(?i)(?=[a-z]*\d)[a-z\d]{10}|[a-z]{24}|(secret|token|passw).*\d")
_URL = re.compile(r"[a-z][\w+.-]*://\S+", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"""([\w-]+)["']?\s*[=:]\s*["']?((?:Bearer |Basic )?[^\s;,"']+)""")
_OPTION = re.compile(r"""(?<!\S)(--?\w[\w-]*) +("[^"]*"|'[^']*'|[^\s-]\S*)""")
_LOGGERS = (
    *("httpx2", "httpcore2.connection", "httpcore2.http11", "httpcore2.http2", "httpcore2.proxy"),
    *("client", "mcp.client.client", "mcp.client.oauth", "mcp.client.sse"),
    *("mcp.client.streamable_http", "mcp.shared.jsonrpc_dispatcher"),
)


class Secrets:
    """The values to mask for one server."""

    def __init__(self, server: Server | None = None) -> None:
        self._credentials: set[str] = set()
        self._private: set[str] = set()
        self._longest_first: dict[bool, list[str]] = {}
        if server is None:
            return
        named = list(server._expanded.items())
        if isinstance(server, HttpServer):
            named += [*server.headers.items(), *parse_qsl(urlsplit(server.url).query)]
            named.append(("", server.url))
        else:
            named += server.env.items()
            # One argument may hold a whole command line, as after `sh -c`.
            for line in server.args:
                for option, value in _OPTION.findall(line):
                    self._credentials |= _forms(_credentials_in(option, value.strip("\"'")))
            for before, word in pairwise(["", *server.args]):
                name = before if before.startswith("-") else ""
                self._credentials |= _forms(_credentials_in(name, word))
                # A long option's value is treated as `env` is. Other words name the program.
                if word.startswith("--"):
                    named.append(word.partition("=")[::2])
                elif before.startswith("--") and "=" not in before and not word.startswith("@"):
                    named.append((before, word))
        for name, value in named:
            self.add(name, value)

    def add(self, name: str, value: str) -> None:
        """Note a setting, or a token that the server has been sent."""
        self._credentials |= _forms(_credentials_in(name, value))
        words = [word for word in (value, *value.split()[-1:]) if len(word) >= _SHORTEST_OTHER]
        self._private |= _forms(word for word in words if not _is_path(word))
        self._longest_first = {}

    def values(self, *, in_error: bool) -> list[str]:
        """What to mask, longest first, since one value may contain another."""
        if (found := self._longest_first.get(in_error)) is None:
            chosen = self._credentials | self._private if in_error else self._credentials
            found = self._longest_first[in_error] = sorted(chosen, key=len, reverse=True)
        return found

    def mask(self, value: Any, *, in_error: bool = False) -> Any:
        """A copy of a text or of JSON data, without the secrets."""
        if isinstance(value, str):
            for secret in self.values(in_error=in_error):
                value = value.replace(secret, _MASK)
        elif isinstance(value, list):
            return [self.mask(item, in_error=in_error) for item in value]
        elif isinstance(value, dict):
            return {self.mask(k): self.mask(item, in_error=in_error) for k, item in value.items()}
        return value


def _credentials_in(name: str, value: str) -> Iterator[str]:
    """The value itself, or those parts of it that are named or shaped like a credential."""
    if _is_credential(name, value):
        yield value
        if not name.startswith("-") and _is_credential("", token := value.split()[-1]):
            yield token
        if value.lower().startswith(("bearer ", "basic ", "token ")):
            yield from filter(lambda word: len(word) >= _SHORTEST_NAMED, value.split()[1:])
    inner = _ASSIGNMENT.findall(value)  # As in `--token=...`, a header or a connection string.
    for url in _URL.findall(value):
        authority, _, rest = url.partition("://")[2].partition("/")
        user, _, password = authority.rpartition("@")[0].partition(":")
        path, _, query = rest.partition("?")
        inner += [("password", password), ("password", unquote(password)), ("", user)]
        inner += [*parse_qsl(query), *(("", segment) for segment in path.split("/"))]
    for inner_name, inner_value in inner:
        if len(inner_value) < len(value):
            yield from _credentials_in(inner_name, inner_value)


def _is_credential(name: str, value: str) -> bool:
    if len(value.strip()) < _SHORTEST_NAMED or _SETTINGS.fullmatch(value) or _is_path(value):
        return False
    if _CREDENTIAL_NAME.search(name) or (name.lower().endswith("key") and not value.isalpha()):
        return not value.startswith("--")
    return bool(_WORD.fullmatch(value) and _RANDOM.search(value)) and not value.startswith("--")


def _is_path(value: str) -> bool:
    """Whether it names a file that exists, or one in a directory that does."""
    folder = os.path.dirname(value)
    return folder.strip("/") != "" and os.path.isdir(folder)


def _forms(values: Iterable[str]) -> set[str]:
    """Each value as it is, and as it looks in JSON, a URL, HTML and base64."""
    forms = set()
    for value in values:
        data = value.encode(errors="replace")
        forms |= {value, html.escape(value), quote(data), quote(data, safe=""), quote_plus(data)}
        in_json = {json.dumps(value, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}
        in_json |= {text.replace("/", r"\/") for text in in_json}
        forms |= in_json | {json.dumps(text)[1:-1] for text in in_json}  # JSON within JSON too.
        if len(data) >= _SHORTEST_OTHER:
            forms.update(in_base64(data))
    return forms


_current: ContextVar[Secrets | None] = ContextVar("toolwire.mcp.secrets", default=None)


@contextmanager
def masking_logs(secrets: Secrets) -> Iterator[None]:
    """Mask what the SDK and its HTTP client log for this block, such as each request's URL."""
    _install_filters()
    token = _current.set(secrets)
    try:
        yield
    finally:
        _current.reset(token)


@cache
def _install_filters() -> None:
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_mask_record)


def _mask_record(record: logging.LogRecord) -> bool:
    if secrets := _current.get():
        text = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            # The exception's own text may quote a message, cut in the middle of a secret.
            text, record.exc_info = f"{text} ({type(record.exc_info[1]).__name__})", None
        record.msg, record.args = secrets.mask(text, in_error=True), ()
    return True
