"""A store in a local directory: one file for each object, readable only by its owner."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from toolwire.errors import ConfigurationError
from toolwire.stores.backend import Backend, TemporaryError, Write

T = TypeVar("T")

_OWNER_ONLY = 0o700


class Directory(Backend):
    """A file is written under another name and then linked, so it appears whole or not at all.

    Every write is synced. Otherwise a power cut could leave an empty file, which reads as damage.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            self._root = Path(path).expanduser().resolve()
            self._root.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigurationError(f"The store's directory cannot be used: {error}") from None

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        return await _in_thread(lambda: [*map(self._read, paths)])

    async def write(self, write: Write) -> bool:
        return await _in_thread(self._write, write)

    async def scan(self, prefix: str) -> dict[str, datetime]:
        return await _in_thread(self._scan, prefix)

    async def folders(self, folder: str) -> list[str]:
        return await _in_thread(lambda: next(os.walk(self._root / folder), ("", [], []))[1])

    async def delete(self, paths: Sequence[str]) -> None:
        await _in_thread(self._delete, paths)

    def _read(self, path: str) -> bytes | None:
        try:
            return (self._root / path).read_bytes()
        except FileNotFoundError:
            return None

    def _write(self, write: Write) -> bool:
        file = self._root / write.path
        self._make_folder(file.parent)
        descriptor, draft = tempfile.mkstemp(".draft", dir=file.parent)  # With mode 0600.
        try:
            with open(descriptor, "wb") as out:
                out.write(write.data)
                out.flush()
                os.fsync(descriptor)
            (os.replace if write.replace else os.link)(draft, file)
        except FileExistsError:
            return False
        finally:
            Path(draft).unlink(missing_ok=True)
        _sync_folder(file.parent)
        return True

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(_OWNER_ONLY, exist_ok=True)
            _sync_folder(folder.parent)

    def _scan(self, prefix: str) -> dict[str, datetime]:
        found = {}
        for folder, _, names in os.walk(
            self._root / prefix.rpartition("/")[0], onerror=_unless_gone
        ):
            inside = f"{Path(folder).relative_to(self._root).as_posix()}/".removeprefix("./")
            for name in names:
                if (path := inside + name).startswith(prefix):
                    with suppress(FileNotFoundError):
                        written = os.path.getmtime(os.path.join(folder, name))
                        found[path] = datetime.fromtimestamp(written, UTC)
        return found

    def _delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            (self._root / path).unlink(missing_ok=True)
        for folder in sorted(
            {up for path in paths for up in Path(path).parents[:-1]}, reverse=True
        ):
            with suppress(OSError):  # It is not empty.
                (self._root / folder).rmdir()


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _sync_folder(folder: Path) -> None:
    """Make a new name survive a power cut. Windows cannot open a directory."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


async def _in_thread(work: Callable[..., T], *arguments: Any) -> T:
    try:
        return await asyncio.to_thread(work, *arguments)
    except PermissionError as error:
        raise ConfigurationError(f"The store refused a request: {error}") from None
    except OSError as error:
        raise TemporaryError(f"The store failed: {error}") from None
