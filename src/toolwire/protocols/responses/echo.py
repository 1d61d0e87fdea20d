"""Skips the copy of a request's tools that the server repeats in its events.

It sends all the tools back three times in every reply. That can be most of its bytes, and
nothing reads them.

Plan: find the list's text once, and cut the same text out of later events before they are parsed. A
marker takes its place. Unless the marker turns up where the echo belongs, some other list was cut,
and the event is parsed whole.
"""

import re
from contextlib import suppress
from typing import Any

import orjson

from toolwire.errors import DecodeError
from toolwire.runtime import jsonio

_LIST_OF_TOOLS = re.compile(rb'"tools":\s*(?=\[)')
_MARKER = "(left out)"
_MAX_LISTS = 8
_PROBE_BYTES = 64  # Searching for all of a long text is slow, so its start is found first.


class Echo:
    """The lists of tools that servers have lately echoed. A client's calls share one."""

    def __init__(self) -> None:
        self._texts: tuple[bytes, ...] = ()

    def parse(self, data: bytes, max_depth: int) -> Any:
        """An event's JSON, with a marker in place of the echo if it has one."""
        # Any real fault of the event is raised below.
        with suppress(DecodeError):
            known = self._known_span(data)
            if span := known or _first_list(data):
                start, end = span
                rest = b'%b"%b"%b' % (data[:start], _MARKER.encode(), data[end:])
                if _has_marker(payload := jsonio.loads(rest, max_depth)):
                    if not known:
                        self._texts = (data[start:end], *self._texts[: _MAX_LISTS - 1])
                    return payload
        return jsonio.loads(data, max_depth)

    def _known_span(self, data: bytes) -> tuple[int, int] | None:
        for text in self._texts:
            start = data.find(text[:_PROBE_BYTES])
            if start >= 0 and data.startswith(text, start):
                return start, start + len(text)
        return None


def _has_marker(payload: Any) -> bool:
    response = payload.get("response") if isinstance(payload, dict) else None
    return isinstance(response, dict) and response.get("tools") == _MARKER


def _first_list(data: bytes) -> tuple[int, int] | None:
    """Where the first list of tools starts and ends."""
    if not (key := _LIST_OF_TOOLS.search(data)):
        return None
    try:
        orjson.loads(data[key.end() :])
    except orjson.JSONDecodeError as error:
        # This finds the end several times faster than `raw_decode`, which builds the list.
        if "after document" in error.msg:
            return key.end(), key.end() + len(error.doc[: error.pos].encode())
    return None
