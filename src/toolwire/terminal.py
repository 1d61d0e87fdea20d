"""Showing untrusted text in a terminal, and asking the user about it."""

import asyncio
import os
import re
import sys
import threading
from concurrent.futures import Future
from typing import Literal, TextIO

# C0 and C1 controls except tab and newline, and the marks that reorder or break a line.
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
# What Python counts as printable, yet has no glyph: joiners, fillers, variation selectors and
# the blank Braille pattern.
_BLANKS = (
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32}
_ASKING = threading.Lock()  # One question at a time, so that no answer goes to another.


def escape_controls(text: str) -> str:
    """Escape the characters that a terminal would obey. Newlines and tabs stay."""
    return re.sub(_CONTROLS, lambda control: control[0].encode("unicode_escape").decode(), text)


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
        char if char.isprintable() and not re.match(_BLANKS, char) else ascii(char)[1:-1]
        for char in text
    )


async def confirm(question: str) -> bool:
    """Ask a yes-or-no question at the terminal. Only "y" or "yes" is consent.

    The question is shown on one line, with control and invisible characters escaped, so it may
    quote a tool call. What was typed before it appeared is no answer. Other tasks go on while it
    waits, and Ctrl-C ends the program.
    """
    answer: Future[bytes] = Future()

    def ask() -> None:
        with _ASKING:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(_read_answer(printable(f"{visible(question)} [y/N] ")))
                except Exception as error:
                    answer.set_exception(error)

    # Not `asyncio.to_thread`: after Ctrl-C, `asyncio.run` would wait for that thread to finish.
    threading.Thread(target=ask, daemon=True).start()
    return (await asyncio.wrap_future(answer)).strip().lower() in (b"y", b"yes")


def _read_answer(prompt: str) -> bytes:
    discard_typed_ahead()
    print(prompt, end="", flush=True)
    # Unbuffered, since Python aborts if it exits while a thread holds the lock of stdin's buffer.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
        return keyboard.readline()


def discard_typed_ahead() -> None:
    """Drop what was typed or pasted at the terminal and has not been read yet."""
    if not sys.stdin.isatty():
        return
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def styled(text: str, style: Literal["bold", "dim", "red", "green"]) -> str:
    """`printable(text)`, styled if standard output is a terminal with colour enabled."""
    text = printable(text)
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not sys.stdout.isatty() else f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
