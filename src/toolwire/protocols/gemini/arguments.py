"""Rebuilds a call's arguments, which Vertex AI can stream as scalars with JSON paths.

Goal: emit the arguments as JSON text deltas, as every other protocol does.

Plan: for each value, compare its path with the previous one, and write the brackets and keys
between them. That is correct only if values arrive in document order, so they are also collected in
a dict, which replaces the text at the end if the two disagree.
"""

import re
from collections.abc import Callable
from itertools import pairwise, takewhile
from typing import Any, TypeAlias

from toolwire.errors import DecodeError
from toolwire.protocols.arguments import parse_arguments
from toolwire.protocols.decoding.assembler import CallSlot, join_deltas
from toolwire.runtime import UNSET, digits, jsonio
from toolwire.wire import gemini as wire

_Path: TypeAlias = tuple[str | int, ...]

_STEP = re.compile(
    r"""\.(?P<name>[^.\[]+) | \[(?P<index>[0-9]{1,9})\]
    | \['(?P<single>(?:[^'\\]|\\.)*)'\] | \[(?P<double>"(?:[^"\\]|\\.)*")\]""",
    re.VERBOSE,
)
_MAX_QUOTED_PATH = 80  # Characters of an invalid path to show in the error.
# Rewrites the escapes of a single-quoted key as those of a JSON string.
_REQUOTED = {"\\'": "'", '"': '\\"'}


class _Pieces(list[str]):
    """A string that may still grow."""


class StreamedArguments:
    """Writes one call's streamed arguments into its slot as JSON text."""

    def __init__(self, slot: CallSlot) -> None:
        self.slot = slot
        self.unfinished_string = False
        self._root: dict[str, Any] = {}
        self._strings: list[tuple[Any, str | int]] = []
        self._path: _Path = ()
        self._quoted = False

    def add(self, argument: wire.PartialArg, exact: Callable[[Any], Any]) -> None:
        """Read one value, or more of a string. `exact` restores a number's digits."""
        path, value = _parse(argument.json_path), exact(_value(argument))
        self._keep(path, value)
        more = self._quoted and path == self._path and isinstance(value, str)
        lead = "" if more else self._move(path)
        self._quoted = isinstance(value, str)
        self.unfinished_string = self._quoted and bool(argument.will_continue)
        text = digits.write(value)
        self.slot.write(lead + (text[more:-1] if self._quoted else text))

    def update(self, arguments: dict[str, Any]) -> None:
        """Read arguments that came whole."""
        self._root.update(arguments)

    def close(self) -> None:
        """Finish the JSON text, once all the arguments have arrived."""
        for parent, step in self._strings:
            if isinstance(parent[step], _Pieces):
                parent[step] = join_deltas(parent[step])
        if self._path:
            self.slot.write(self._leave(self._path))
        if not self._path or parse_arguments(self.slot.text) != self._root:
            self.slot.settle(digits.write(self._root))

    def _keep(self, path: _Path, value: object) -> None:
        parent: Any = self._root
        for step, following in pairwise(path):
            if _child(parent, step) is None:
                parent[step] = [] if isinstance(following, int) else {}
            parent = parent[step]
        held = _child(parent, step := path[-1])
        if not isinstance(value, str):
            parent[step] = value
        elif isinstance(held, _Pieces):
            held.append(value)
        else:
            parent[step] = _Pieces([value])
            self._strings.append((parent, step))

    def _move(self, path: _Path) -> str:
        """The text between the last value and the one at `path`."""
        old, self._path = self._path, path
        pairs = zip(old[:-1], path[:-1], strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        text = [self._leave(old[shared + 1 :])]
        for depth, step in enumerate(path[shared:]):
            opening = "[" if isinstance(step, int) else "{"
            text.append("," if old and not depth else opening)
            if isinstance(step, str):
                text.append(f"{digits.write(step)}:")
        return "".join(text)

    def _leave(self, steps: _Path) -> str:
        """The text that ends the last value, and the containers that `steps` lead into."""
        ends = ["]" if isinstance(step, int) else "}" for step in reversed(steps)]
        return "".join(['"', *ends] if self._quoted else ends)


def _child(parent: Any, step: str | int) -> Any:
    """The value at `step`. A missing entry is created as `None`."""
    if type(parent) is dict and isinstance(step, str):
        return parent.setdefault(step)
    if type(parent) is list and isinstance(step, int) and step <= len(parent):
        if step == len(parent):
            parent.append(None)
        return parent[step]
    raise DecodeError(f"A call's streamed arguments have no place for {step!r}.")


def _parse(text: str) -> _Path:
    steps: list[str | int] = []
    at = 1
    while match := _STEP.match(text, at):
        at = match.end()
        if match["single"] is not None:
            inner = re.sub(r'\\.|"', lambda m: _REQUOTED.get(m[0], m[0]), match["single"])
            steps.append(jsonio.loads(f'"{inner}"'))
        elif match["double"]:
            steps.append(jsonio.loads(match["double"]))
        else:
            steps.append(match["name"] or int(match["index"]))
    if not text.startswith("$") or at != len(text) or not 0 < len(steps) <= jsonio.MAX_DEPTH:
        raise DecodeError(f"Not the path of a call's argument: {text[:_MAX_QUOTED_PATH]!r}")
    return tuple(steps)


def _value(argument: wire.PartialArg) -> object:
    values = (argument.string_value, argument.number_value, argument.bool_value)
    return next((value for value in values if value is not None and value is not UNSET), None)
