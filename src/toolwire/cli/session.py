"""The file of `toolwire chat --session`: an SQLite store with one run.

Earlier releases kept a `RunState` there, as JSON. Such a file becomes the run's first record.
"""

import os
from pathlib import Path

from attrs import evolve

from toolwire.errors import HistoryError
from toolwire.loop import RunState
from toolwire.runs import Runs
from toolwire.userfiles import decode_text

AGENT = RUN = "chat"

_SQLITE = b"SQLite format 3\0"


class Session:
    """Where a conversation is kept. Without a path, that is memory."""

    def __init__(self, path: str | None) -> None:
        self.store = "sqlite:///:memory:"
        self._old: RunState | None = None
        if path is None:
            return
        file = Path(os.path.realpath(os.path.expanduser(path)))
        self.store = f"sqlite:///{file}"
        # The old file waits here until the store has its state, so a kill loses nothing.
        self._aside = file.with_name(f".{file.name}.old")
        try:
            if (old := _read_old(file)) is not None:
                file.replace(self._aside)
            self._old = _read_old(self._aside) if old is None else old
            file.touch(0o600)
            return
        except OSError as error:
            problem = f"It cannot be used: {error.strerror}."
        except UnicodeDecodeError as error:
            problem = f"Byte {error.start} is not text. Save it as UTF-8."
        except HistoryError as error:
            problem = f"{str(error).rstrip('.')}."
        raise HistoryError(f"{path}: {problem} The file was left as it is.")

    async def import_into(self, runs: Runs) -> None:
        """Start the run from the old file's state, if there was one."""
        if (state := self._old) is not None:
            if state.messages:
                await runs.start(AGENT, evolve(state, halted=state.finished), id=RUN)
            self._aside.unlink()


def _read_old(file: Path) -> RunState | None:
    """The state in a file of the old kind; `None` for a store, or a missing or empty file."""
    if not file.exists():
        return None
    if not file.is_file():
        raise OSError(0, "Not a regular file")
    with file.open("rb") as opened:
        if (start := opened.read(len(_SQLITE))) in (_SQLITE, b""):
            return None
        text = decode_text(start + opened.read())
    return RunState.loads(text) if text.strip() else RunState(())
