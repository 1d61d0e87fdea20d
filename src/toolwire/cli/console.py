"""A conversation's input and output, at a terminal or through pipes."""

import asyncio
import io
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from types import FrameType
from typing import Literal, TypeAlias

from toolwire.errors import RequestError
from toolwire.terminal import discard_typed_ahead, printable, styled

Style: TypeAlias = Literal["bold", "dim", "red"] | None

# Bytes that could not be decoded, and the NULs of UTF-16 or binary data.
_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")


class Console:
    """Reads lines and writes escaped text, tracking whether the cursor is in mid-line."""

    def __init__(self) -> None:
        self.interactive = sys.stdin.isatty()
        self._mid_line = False
        self._style: Style = None
        self._unread: list[str] = []
        if isinstance(sys.stdin, io.TextIOWrapper):
            encoding = sys.stdin.encoding if self.interactive else "utf-8"
            sys.stdin.reconfigure(encoding=encoding, errors="surrogateescape", newline=None)
        self._remember: Callable[[str], None] = lambda line: None
        if self.interactive:
            with suppress(ImportError):
                import readline  # Importing it gives `input` line editing.

                readline.set_auto_history(False)
                self._remember = readline.add_history

    def read(self, prompt: str, *, remember: bool = True) -> str:
        """Return the next line, or raise `EOFError` or `KeyboardInterrupt`.

        This blocks the event loop, because line editing and Ctrl-C need the main thread.
        """
        if self._unread:
            return self._unread.pop()
        self.end_line()
        self._mid_line = self.interactive
        with _on_sigint(signal.default_int_handler):
            line = input(printable(prompt) if self.interactive else "")
        self._mid_line = False
        if _NOT_TEXT.search(line):
            problem = f"The input is not {sys.stdin.encoding} text. Convert it, or save it as such."
            if not self.interactive:
                raise RequestError(problem)
            self.warn(problem)
            return ""
        if remember and line:
            self._remember(line)
        return line.removeprefix("\ufeff")

    def choose(self, prompt: str, *choices: str) -> str | None:
        """The choice that the user names or abbreviates, if any.

        A piped line that matches no choice is kept for the next `read`.
        """
        discard_typed_ahead()
        try:
            line = self.read(prompt, remember=False)
        except EOFError:
            line = ""
        answer = line.strip().lower()
        chosen = next((choice for choice in choices if answer in (choice, choice[0])), None)
        if not self.interactive:
            self.line(prompt + (chosen or "no answer on the next line"))
            self._unread += [] if chosen else [line]
        return chosen

    def stream(self, text: str, style: Style = None) -> None:
        """Continue the line, or start one if the style changes."""
        if style != self._style:
            self.end_line()
        if text:
            print(styled(text, style) if style else printable(text), end="", flush=True)
            self._style, self._mid_line = style, not text.endswith("\n")

    def line(self, text: str, style: Style = None) -> None:
        """Write a line of its own."""
        self.end_line()
        self.stream(text, style)
        self.end_line()

    def warn(self, text: str) -> None:
        """Write a line to standard error."""
        self.end_line()
        print(printable(text, sys.stderr), file=sys.stderr)

    def end_line(self) -> None:
        """Finish the open line, if there is one."""
        if self._mid_line:
            print(flush=True)
            self._mid_line = False


def interrupts(action: Callable[[], object]) -> AbstractContextManager[None]:
    """Inside the block, Ctrl-C runs `action` on the event loop and does not end the program."""
    loop = asyncio.get_running_loop()
    return _on_sigint(lambda number, frame: loop.call_soon_threadsafe(action))


@contextmanager
def _on_sigint(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
