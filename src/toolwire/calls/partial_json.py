"""An incremental JSON parser, for showing a value while it streams.

Goal: update the value after each delta without parsing the text again from the start.

Plan: a state machine keeps a stack of open containers, and writes into them in place. A token or
escape that is split between deltas is buffered until the rest arrives. The "bare" state reads an
unquoted token: a number, `true`, `false` or `null`.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, Literal

from toolwire.core.events import (
    Event,
    PartialArguments,
    PartialOutput,
    TextDelta,
    ToolCallDelta,
    ToolCallStarted,
)
from toolwire.runtime.jsonio import MAX_DEPTH
from toolwire.tools.output import OutputOffer

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_BARE = re.compile(r"[-+.0-9A-Za-z]*")
_STRING = re.compile(r'(?:[^"\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_UNFINISHED_ESCAPE = re.compile(r"(?:\\(?:u[0-9a-fA-F]{0,3})?)?\Z")
_END_OF_THINKING = re.compile(r"</think(?:ing)?>")
_decode = json.JSONDecoder(strict=False).decode

_State = Literal["value", "key", "colon", "next", "string", "key string", "bare", "stopped"]


class PartialEvents:
    """Makes the `PartialOutput` and `PartialArguments` events of one reply."""

    def __init__(self, output: OutputOffer | None) -> None:
        self._output = output
        self._answer = PartialJson()
        self._before_answer = ""  # Only its end, which may be the start of a closing tag.
        self._calls: dict[str, tuple[ToolCallStarted, PartialJson]] = {}

    def interleave(self, events: list[Event]) -> Iterator[list[Event]]:
        """Follow each event with its partial value, if any.

        Values grow in place, so each event is a separate batch, parsed only when it is requested.
        """
        for event in events:
            yield [event, partial] if (partial := self._after(event)) else [event]

    def _after(self, event: Event) -> Event | None:
        if isinstance(event, ToolCallStarted):
            self._calls[event.id] = (event, PartialJson())
        elif isinstance(event, ToolCallDelta) and event.id in self._calls:
            call, parser = self._calls[event.id]
            if parser.feed(event.text):
                return PartialArguments(event.id, call.name, parser.value, namespace=call.namespace)
        elif isinstance(event, TextDelta) and self._output and self._feed_answer(event.text):
            value = self._output.unwrap(self._answer.value)
            return None if value is None else PartialOutput(value)
        return None

    def _feed_answer(self, text: str) -> bool:
        """Read more of the answer. Until it has begun, start again after each `</think>`."""
        changed = self._answer.feed(text)
        while self._answer.value is None:
            text = self._before_answer + text
            if not (tag := _END_OF_THINKING.search(text)):
                self._before_answer = text[-len("</thinking") :]
                break
            self._answer, self._before_answer, text = PartialJson(), "", text[tag.end() :]
            changed = self._answer.feed(text)
        return changed


class PartialJson:
    """Reads a JSON text piece by piece into one `value` that grows in place.

    Strings show as they grow; keys, numbers and literals only once they are whole. At anything
    that is not JSON, the value stops growing. Each character is scanned once.
    """

    def __init__(self) -> None:
        self._root: list[Any] = [None]
        self._open: list[Any] = []
        self._holder: Any = self._root  # The value being read goes to `_holder[_slot]`.
        self._slot: Any = 0
        self._state: _State = "value"
        self._pieces: list[str] = []  # Of a key, a number or a literal.
        self._escape = ""
        self._surrogate = ""
        self._changed = False

    @property
    def value(self) -> Any:
        """The value so far; None until it has begun."""
        return self._root[0]

    def feed(self, text: str) -> bool:
        """Read more, and say whether the value changed."""
        text, self._escape, self._changed = self._escape + text, "", False
        position = 0
        while position < len(text) and self._state != "stopped":
            if self._state in ("string", "key string"):
                position = self._string(text, position)
            elif self._state == "bare":
                position = self._bare(text, position)
            elif (position := _end(_SPACE, text, position)) < len(text):
                position += self._punctuation(text[position])
        return self._changed

    def _punctuation(self, character: str) -> int:
        """Handle a character between tokens. Returns 1 if it was consumed, and otherwise 0."""
        in_object = bool(self._open) and isinstance(self._open[-1], dict)
        match self._state, character:
            case "value", '"':
                self._place("")
                self._state = "string"
            case "value", "{" | "[" if len(self._open) < MAX_DEPTH:
                container: Any = {} if character == "{" else []
                self._place(container)
                self._open.append(container)
                self._state = "key" if character == "{" else "value"
            case "key", '"':
                self._state = "key string"
            case "colon", ":":
                self._state = "value"
            case "next", "," if self._open:
                self._state = "key" if in_object else "value"
            case "key" | "next", "}" if in_object:
                self._close()
            case "value" | "next", "]" if self._open and not in_object:
                self._close()
            case "value", _:
                self._state = "bare"
                return 0
            case _:
                self._state = "stopped"
        return 1

    def _close(self) -> None:
        self._open.pop()
        self._state = "next"

    def _place(self, value: Any) -> None:
        if self._open:
            self._holder = self._open[-1]
            if isinstance(self._holder, list):
                self._slot = len(self._holder)
                self._holder.append(None)
        self._holder[self._slot] = value
        self._changed = True

    def _bare(self, text: str, start: int) -> int:
        end = _end(_BARE, text, start)
        self._pieces.append(text[start:end])
        if end < len(text):
            token, self._pieces, self._state = "".join(self._pieces), [], "stopped"
            try:
                value = _decode(token)
            except ValueError:
                return end
            if not isinstance(value, float) or math.isfinite(value):
                self._place(value)
                self._state = "next"
        return end

    def _string(self, text: str, start: int) -> int:
        end = _end(_STRING, text, start)
        closed = text.startswith('"', end)
        self._extend(self._unescape(text[start:end], closed))
        if not closed:
            if _UNFINISHED_ESCAPE.match(text, end):
                self._escape = text[end:]
            else:
                self._state = "stopped"
            return len(text)
        if self._state == "key string":
            self._slot, self._pieces, self._state = "".join(self._pieces), [], "colon"
        else:
            self._state = "next"
        return end + 1

    def _unescape(self, raw: str, last: bool) -> str:
        """The characters of a piece. Half a surrogate pair waits for its other half."""
        piece: str = _decode(f'"{raw}"') if "\\" in raw else raw
        if self._surrogate:
            halves = (self._surrogate + piece).encode("utf-16-le", "surrogatepass")
            piece, self._surrogate = halves.decode("utf-16-le", "surrogatepass"), ""
        if not last and "\ud800" <= piece[-1:] <= "\udbff":
            piece, self._surrogate = piece[:-1], piece[-1]
        return piece

    def _extend(self, piece: str) -> None:
        if self._state == "key string":
            self._pieces.append(piece)
        elif piece:
            # CPython grows a string in place when a local variable holds the only reference.
            # Without taking it out of its container first, every piece would copy all of it.
            grown, self._holder[self._slot] = self._holder[self._slot], None
            grown += piece
            self._holder[self._slot] = grown
            self._changed = True


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
