"""The file in which `toolwire chat --session` keeps a conversation.

It holds a `RunState`. Each save writes a new file, flushes it to the disk and renames it over the
old one, so a kill at any moment leaves one whole state or the other.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from toolwire.errors import HistoryError
from toolwire.loop import RunState
from toolwire.userfiles import decode_text

_PRIVATE = 0o600  # A conversation holds whatever its tools have read.


class SessionFile:
    """A state on disk. Saving is refused once another program has changed the file."""

    def __init__(self, path: str) -> None:
        self._shown = path
        # Resolved, so that a save replaces a link's target and not the link.
        self._path = Path(os.path.realpath(os.path.expanduser(path)))
        self._content = b""

    def load(self) -> RunState:
        """The saved state. A file that is missing or empty starts a new conversation."""
        try:
            self._content = self._read()
            text = decode_text(self._content)
            return RunState.loads(text) if text.strip() else RunState(())
        except OSError as error:
            problem = f"It cannot be read: {error.strerror}."
        except UnicodeDecodeError as error:
            problem = f"Byte {error.start} is not text. Save it as UTF-8."
        except HistoryError as error:
            problem = f"{str(error).rstrip('.')}."
        raise HistoryError(f"{self._shown}: {problem} The file was left as it is.")

    def save(self, state: RunState) -> None:
        """Replace the saved state, or raise `HistoryError` and leave it."""
        content = state.dumps().encode()
        try:
            if self._read() not in (self._content, b""):
                raise HistoryError(
                    f"{self._shown} was changed by another program, perhaps a second chat, "
                    "so it was not overwritten. Start again to go on from what it holds."
                )
            self._replace(content)
        except OSError as error:
            raise HistoryError(f"{self._shown} cannot be saved: {error.strerror}.") from None
        self._content = content

    def _read(self) -> bytes:
        if not self._path.exists():
            return b""
        if not self._path.is_file():  # A save would replace a device, such as /dev/null.
            raise OSError(0, "Not a regular file")
        return self._path.read_bytes()

    def _replace(self, content: bytes) -> None:
        # A fixed name, so that what a kill leaves behind is cleared by the next save.
        draft = self._path.with_name(f".{self._path.name}.saving")
        draft.unlink(missing_ok=True)
        try:
            with open(
                draft, "xb", opener=lambda path, flags: os.open(path, flags, _PRIVATE)
            ) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(self._path, draft)
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)
        _flush_folder(self._path.parent)


def _flush_folder(path: Path) -> None:
    """Make a rename survive a power cut. Windows and some file systems cannot do this."""
    with suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
