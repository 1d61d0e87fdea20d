"""Showing untrusted text in a terminal, and asking the user about it."""

import os
import re
import sys
from typing import Literal, TextIO

# C0 and C1 controls except tab and newline, and the marks that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# What Python counts as printable, yet has no glyph: joiners, fillers, variation selectors and
# the blank Braille pattern.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32}


def escape_controls(text: str) -> str:
    """Escape the characters that a terminal would obey. Newlines and tabs stay."""
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def printable(text: str, stream: TextIO | None = None) -> str:
    """Make a model's or a tool's text safe to print.

    Control characters, which could hide or rewrite what is on the screen, are escaped, as is
    whatever `stream` (by default, standard output) cannot encode. Newlines and tabs stay.
    """
    encoding = getattr(stream or sys.stdout, "encoding", None) or "utf-8"
    return escape_controls(text).encode(encoding, "backslashreplace").decode(encoding)


def visible(text: str) -> str:
    """Escape each character that cannot be seen, other than the plain space.

    For text that the user is asked to approve. Prose keeps them, as emoji and some scripts need.
    """
    return "".join(
        char if char.isprintable() and not _BLANKS.match(char) else ascii(char)[1:-1]
        for char in text
    )


def styled(text: str, style: Literal["bold", "dim", "red", "green"]) -> str:
    """`printable(text)`, styled if standard output is a terminal with colour enabled."""
    text = printable(text)
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not sys.stdout.isatty() else f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
