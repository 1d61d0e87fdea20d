"""Explaining why an MCP server could not be reached, with its secrets masked."""

import logging
import os
import threading
from collections import deque
from urllib.parse import parse_qsl, urlsplit

from toolwire.errors import ConfigurationError, ToolwireError, TransportError
from toolwire.mcp.config import HttpServer, Server

_log = logging.getLogger("toolwire.mcp")
_SHORTEST_SECRET = 8  # Shorter values are taken for flags or placeholders, and are not masked.
_KEPT_LINES = 10  # How many of the last lines of standard error an error message quotes.
_KEPT_LINE_LENGTH = 500
_READ_LIMIT = 65536  # Characters per read, which bounds memory if the output has no newlines.
_DRAIN_SECONDS = 0.5  # How long to wait for a failed server's remaining output.


class Diagnostics:
    """Keeps a server's last standard error lines, or its last HTTP status, for error messages."""

    def __init__(self, server: Server) -> None:
        self.status: int | None = None
        self._server = server
        self._secrets = sorted(_secrets(server), key=len, reverse=True)
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._reader: threading.Thread | None = None

    def capture(self) -> int:
        """Return a file descriptor to use as the server's standard error. The caller closes it."""
        source, sink = os.pipe()
        self._reader = threading.Thread(target=self._read, args=[source], daemon=True)
        self._reader.start()
        return sink

    def _read(self, source: int) -> None:
        with open(source, encoding="utf-8", errors="replace") as pipe:
            while line := pipe.readline(_READ_LIMIT):
                self._lines.append(text := self._masked(line.rstrip())[:_KEPT_LINE_LENGTH])
                _log.debug("%s: %r", self._server.label, text)

    def explain(self, error: BaseException) -> ToolwireError:
        """The error to raise for a connection that failed. It may wait a moment for output."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        subject = f"MCP server {self._server.label!r}"
        if isinstance(error, TimeoutError):
            reason = "it did not answer in time; raise `timeout` if it is only slow"
        elif isinstance(error, OSError) and not isinstance(self._server, HttpServer):
            cause = f"{error.strerror}: {error.filename!r}" if error.filename else error
            return ConfigurationError(self._masked(f"{subject} cannot be started: {cause}."))
        elif self.status and self.status >= 400:
            reason = f"it answered HTTP {self.status}; check its URL and headers"
        elif isinstance(error, ToolwireError):
            return type(error)(self._masked(str(error)))
        else:
            reason = self._masked(str(error.__cause__ or error) or type(error).__name__)
        if self._reader:
            self._reader.join(_DRAIN_SECONDS)
        said = "".join(f"\n  {line}" for line in tuple(self._lines) if line)
        output = f" Its last output:{said}" if said else ""
        return TransportError(f"Cannot connect to {subject}: {reason.rstrip('.')}.{output}")

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _secrets(server: Server) -> set[str]:
    if isinstance(server, HttpServer):
        parts = urlsplit(server.url)
        tokens = [word for value in server.headers.values() for word in value.split()]
        values = [server.url, parts.password or "", *dict(parse_qsl(parts.query)).values(), *tokens]
    else:
        values = list(server.env.values())
    return {value for value in values if len(value) >= _SHORTEST_SECRET}
