"""Explaining why an MCP server failed, with its last output and with its secrets masked."""

import asyncio
import codecs
import logging
import os
import threading
from collections import deque

from toolwire.errors import ToolError, ToolwireError
from toolwire.mcp.masking import Secrets
from toolwire.mcp.servers import Server
from toolwire.runtime.transport.redaction import redact
from toolwire.terminal import escape_controls

_log = logging.getLogger("toolwire.mcp")
_KEPT_LINES = 10  # How many of the last lines of output an error message quotes.
_KEPT_LINE_LENGTH = 500
_READ_SIZE = 65536  # Also the longest unfinished line, which bounds memory.
_DRAIN_SECONDS = 0.2  # How long to wait for a failed server's remaining output.


class MalformedReplyError(ToolError):
    """The answer to a request is not valid MCP. The session itself may still work."""


class Diagnostics:
    """Keeps a server's last lines of output, and words errors about it."""

    def __init__(self, server: Server | None) -> None:
        self.label = server.label if server else ""
        self.subject = f"MCP server {self.label!r}" if server else "The MCP server"
        self.secrets = Secrets(server)
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._unfinished = ""
        self._reader: threading.Thread | None = None

    def capture(self) -> int:
        """Return a file descriptor to use as the server's standard error. The caller closes it."""
        self._lines.clear()  # A server that is started again may say the same.
        source, sink = os.pipe()
        # A thread, so that the server can go on logging while the event loop is blocked.
        self._reader = threading.Thread(target=self._read, args=[source], daemon=True)
        self._reader.start()
        return sink

    def _read(self, source: int) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with open(source, "rb", buffering=0) as pipe:
            while data := pipe.read(_READ_SIZE):
                *lines, rest = (self._unfinished + decoder.decode(data)).split("\n")
                if len(rest) > _READ_SIZE:
                    lines, rest = [*lines, rest], ""
                for line in lines:
                    self.record(line)
                self._unfinished = rest
        self.record(self._unfinished)
        self._unfinished = ""

    def record(self, line: str) -> None:
        """Log and keep a line of output that is not part of the protocol."""
        if text := self.excerpt(line):
            self._lines.append(text)
            _log.debug("%s: %r", self.label, text)

    async def last_output(self) -> str:
        """A sentence that quotes the last lines, to append to a message. Empty if there is none."""
        if self._reader and self._reader.is_alive():
            await asyncio.to_thread(self._reader.join, _DRAIN_SECONDS)
        lines = (*self._lines, self.excerpt(self._unfinished))
        said = "".join(f"\n  {escape_controls(line)}" for line in lines if line)
        return f" Its last output:{said}" if said else ""

    def malformed(self, reply: str) -> MalformedReplyError:
        """The error for a reply that cannot be read."""
        return MalformedReplyError(f"its reply is not valid MCP: {self.excerpt(reply)!r}")

    def excerpt(self, text: str) -> str:
        """The start of `text`. It is masked before the cut, which could split a secret."""
        return self.masked(text).rstrip()[:_KEPT_LINE_LENGTH]

    def masked(self, text: str) -> str:
        """`text` without the server's secrets."""
        return str(self.secrets.mask(text, in_error=True))

    def redacted(self, error: ToolwireError) -> ToolwireError:
        """`error`, without any secret that the server echoed."""
        return redact(error, self.secrets.values(in_error=True))
