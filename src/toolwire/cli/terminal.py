"""Writing untrusted text to a terminal safely."""

import os
import re
import sys
from typing import Literal, TextIO

# C0 and C1 controls except tab and newline, and the marks that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32}


def printable(text: str, stream: TextIO | None = None) -> str:
    """Escape control characters, and whatever `stream` (standard output) cannot encode.

    Newlines and tabs stay.
    """
    encoding = getattr(stream or sys.stdout, "encoding", None) or "utf-8"
    text = _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def styled(text: str, style: Literal["bold", "dim", "red", "green"]) -> str:
    """`printable(text)`, styled if standard output is a terminal with colour enabled."""
    text = printable(text)
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not sys.stdout.isatty() else f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
