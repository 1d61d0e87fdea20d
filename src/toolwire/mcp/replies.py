"""Reading a stdio server's output, so that a bad reply ends the request that it was meant for.

A line is one of three things. A valid message goes to the SDK. A banner or a log line is kept as
output. Anything else that looks like a reply ends a request: the one that its id names, or, if it
cannot be parsed, the request that is left unanswered when those in flight with it have finished.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcp import types

from toolwire.errors import ToolwireError
from toolwire.mcp.diagnostics import Diagnostics
from toolwire.mcp.exchange import Exchange
from toolwire.runtime.limits import too_large

_END_BYTES = 256  # How much is kept of each end of a line that is over the limit.


class ReplyReader:
    """Turns chunks of standard output into messages. It does no I/O."""

    def __init__(self, diagnostics: Diagnostics, max_bytes: int) -> None:
        self._diagnostics = diagnostics
        self._max_bytes = max_bytes
        self._line = bytearray()
        self._overflowed = False
        self._waiting: dict[str, Exchange] = {}
        self._answerable: set[str] = set()  # All but subscriptions, which stay open.
        self._last_id = 0
        # Each reply with no usable id: the requests that it may have been for, and their error.
        self._unclaimed: list[tuple[set[str], ToolwireError]] = []

    def expect(self, request: types.JSONRPCRequest, exchange: Exchange) -> None:
        """Note a request that is being sent."""
        self._waiting = {key: other for key, other in self._waiting.items() if not other.over}
        self._waiting[str(request.id)] = exchange
        self._answerable &= self._waiting.keys()
        if request.method != "subscriptions/listen":
            self._answerable.add(str(request.id))
        if isinstance(request.id, int):
            self._last_id = request.id

    def feed(self, chunk: bytes) -> Iterator[types.JSONRPCMessage]:
        """The valid messages that `chunk` completes."""
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            self._append(ending)
            line, overflowed = self._line.decode("utf-8-sig", "replace"), self._overflowed
            self._line, self._overflowed = bytearray(), False
            if overflowed:
                self._reject_text(line, too_large("An MCP message", self._max_bytes))
            elif message := self._parse(line):
                yield message
            self._settle_unclaimed()
        self._append(rest)

    def finish(self) -> Iterator[types.JSONRPCMessage]:
        """The last message, if it lacks only its newline.

        Half a message rejects no request: the server has died, and its exit status says more.
        """
        self._waiting.clear()
        return self.feed(b"\n")

    def _append(self, data: bytes) -> None:
        self._line += data
        if self._overflowed or len(self._line) > self._max_bytes:
            self._overflowed = True
            del self._line[_END_BYTES:-_END_BYTES]

    def _parse(self, line: str) -> types.JSONRPCMessage | None:
        if "{" not in line:
            self._diagnostics.record(line)
            return None
        # A banner printed without a newline runs into the next message.
        try:
            data = json.loads(line[max(line.find('{"'), 0) :])
        except (ValueError, RecursionError):
            self._reject_text(line, self._diagnostics.malformed(line))
            return None
        if isinstance(data, dict):
            is_reply = "method" not in data
            with suppress(ValueError):
                message = types.jsonrpc_message_adapter.validate_python(data, by_name=False)
                if not is_reply or self._claim(str(data.get("id"))):
                    return message
            if is_reply and _answers_a_request(data):
                self._reject(str(data.get("id")), self._diagnostics.malformed(line))
                return None
        self._diagnostics.record(line)
        return None

    def _claim(self, key: str) -> bool:
        """Take a request off the waiting list. False if no request ever had this id."""
        if self._waiting.pop(key, None):
            return True
        # A late reply to a cancelled request is in order. The SDK numbers requests from 1.
        with suppress(ValueError):
            return 0 < int(key) <= self._last_id
        return False

    def _reject_text(self, line: str, error: ToolwireError) -> None:
        start = line[:_END_BYTES].lstrip()
        if start.startswith("{") and "jsonrpc" in line and '"method"' not in start:
            self._reject("", error)
        else:
            self._diagnostics.record(line)

    def _reject(self, key: str, error: ToolwireError) -> None:
        if exchange := self._waiting.pop(key, None):
            exchange.abort(error)
        elif not self._claim(key) and self._answerable:
            self._unclaimed.append((set(self._answerable), error))

    def _settle_unclaimed(self) -> None:
        """End the unanswered requests once there are as many unclaimed replies as requests."""
        if not self._unclaimed:
            return
        live = {key for key, exchange in self._waiting.items() if not exchange.over}
        self._unclaimed = [(keys & live, error) for keys, error in self._unclaimed if keys & live]
        suspects = {key: error for keys, error in self._unclaimed for key in keys}
        if len(suspects) <= len(self._unclaimed):
            self._unclaimed = []
            for key, error in suspects.items():
                self._waiting.pop(key).abort(error)


def _answers_a_request(data: dict[str, Any]) -> bool:
    """Whether this is meant as a reply, unlike a JSON log line or an answer to a notification."""
    if data.get("id") is not None:
        return bool(data.keys() & {"jsonrpc", "result", "error"})
    error = data.get("error")
    is_failure = isinstance(error, dict) and error.get("code") != types.METHOD_NOT_FOUND
    return "jsonrpc" in data and (is_failure or bool(data.get("result")))
