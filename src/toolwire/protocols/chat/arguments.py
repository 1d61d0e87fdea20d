"""Joins the streamed pieces of one tool call's arguments.

Goal: the final arguments, whether a server sends deltas, sends the whole text so far in each piece,
repeats the arguments at the end, or begins with a placeholder such as `{}`.

Plan: a piece that starts the object over begins a new version of the arguments. Delta events carry
only text that extends what was already emitted. When the reply ends, the pieces are plain deltas if
they join into an object. Otherwise the last version counts, if it revises the earlier ones or
came with the call's id and name. Unrelated objects stay joined, so that the model is told of them
and none is silently dropped.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from toolwire.protocols.arguments import is_placeholder, parse_arguments
from toolwire.protocols.decoding.assembler import CallSlot, join_deltas

# A string can hold "}{" any number of times. Giving up on such a call keeps the time linear.
_MAX_FAILED_PARSES = 8
# `{"a":` followed by `{"a":1}` may be a nested object, so one snapshot proves nothing.
_SNAPSHOTS_TO_BE_SURE = 2
_NOT_SPACE = re.compile(r"\S")


class Arguments:
    """Writes one call's arguments to its slot.

    Attributes:
        pieces: Everything that the server sent.
    """

    def __init__(self, slot: CallSlot) -> None:
        self.pieces: list[str] = []
        self._slot = slot
        self._earlier: list[str] = []
        self._current: list[str] = []
        self._length = 0
        self._last_character = ""
        self._withheld = False
        self._restated = False
        self._snapshots = 0
        self._failed_parses = 0

    @property
    def text(self) -> str:
        """The current version."""
        return "".join(self._current)

    def is_whole(self) -> bool:
        """Whether the current version is a complete object."""
        if self._last_character != "}" or self._failed_parses >= _MAX_FAILED_PARSES:
            return False
        whole = parse_arguments(self.text) is not None
        self._failed_parses += not whole
        return whole

    def add(self, piece: str, *, restated: bool = False) -> None:
        """Read a piece. `restated` says that it came with this call's index, id and name."""
        self.pieces.append(piece)
        if not self._last_character:
            self._withheld = is_placeholder(piece)
        elif opens_object(piece):
            self._start_over_if_needed(piece, restated)
        self._current.append(piece)
        self._length += len(piece)
        self._last_character = piece.rstrip()[-1:] or self._last_character
        if not self._withheld:
            self._slot.write(piece)
        elif self._snapshots >= _SNAPSHOTS_TO_BE_SURE and len(self._current) == 1:
            self._slot.settle(piece)

    def finish(self) -> None:
        """Give the slot the final arguments."""
        text = join_deltas(self.pieces)
        if parse_arguments(text) is None:
            versions = [*self._earlier, join_deltas(self._current)]
            values = [value for version in versions for value in _values(version)]
            text = _final(values, restated=self._restated) or text
        if text != self._slot.text:
            self._slot.settle(text)

    def _start_over_if_needed(self, piece: str, restated: bool) -> None:
        if not self._slot.is_written and not self._earlier and is_placeholder(self.text):
            self._withheld = is_placeholder(piece)
        elif len(piece) >= self._length and piece.startswith(self.text):
            self._withheld = True
            self._snapshots += len(piece) > self._length
        elif self.is_whole():
            self._withheld, self._snapshots = True, 0
            self._earlier.append(self.text)
            self._restated = restated
        else:
            return
        self._current, self._length = [], 0


def opens_object(piece: str) -> bool:
    """Whether `piece` could be the start of a call's arguments."""
    return piece.lstrip().startswith("{")


def repeats(earlier: str, later: str) -> bool:
    """Whether the `later` arguments are the `earlier` ones again, or fill in their placeholder."""
    return is_placeholder(earlier) or parse_arguments(earlier) == parse_arguments(later)


def _revises(earlier: str, later: str) -> bool:
    """Whether the `later` arguments repeat the `earlier` ones, or add to them."""
    old, new = parse_arguments(earlier), parse_arguments(later)
    return old is not None and new is not None and _extends(old, new)


def _extends(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _extends(item, new[key]) for key, item in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) <= len(new) and all(map(_extends, old, new))
    if isinstance(old, str) and isinstance(new, str):
        return new.startswith(old)
    return old is None or old == new


def _final(versions: list[str], *, restated: bool) -> str | None:
    """The last version, or `None` if it would drop an unrelated one."""
    final = ""
    for version in versions:
        if is_placeholder(version) or final.startswith(version):
            continue
        if final and not (restated or _revises(final, version)):
            return None
        final = version
    return final or next(iter(versions), "")


def _values(text: str) -> Iterator[str]:
    """The JSON values that a gateway has run together in `text`, and any unreadable remainder."""
    decoder, end = json.JSONDecoder(), 0
    while found := _NOT_SPACE.search(text, end):
        try:
            end = decoder.raw_decode(text, found.start())[1]
        except (ValueError, RecursionError):
            end = len(text)
        yield text[found.start() : end]
