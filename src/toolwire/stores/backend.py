"""What a kind of store implements, and the batching that the two SQL stores share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from copy import copy
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from toolwire.errors import HistoryError

T = TypeVar("T")
R = TypeVar("R")

TABLES_VERSION = 1

# This keeps a statement under 999 parameters, the limit of older SQLite releases.
_MAX_BATCH = 300
# If all of a batch's callers went on in one turn of the event loop, they would stall it.
_WOKEN_AT_ONCE = 6


class TemporaryError(HistoryError):
    """The store could not be used just now, so the work is worth another try."""


class Write(NamedTuple):
    """An object to write.

    Attributes:
        replace: Overwrite an object of the same name. Otherwise that one stays.
        sync: It must survive a power cut. Otherwise it may be lost in one, but not damaged.
    """

    path: str
    data: bytes
    replace: bool
    sync: bool


class Backend(ABC):
    """Bytes under paths. A failure that may pass raises `TemporaryError`."""

    @abstractmethod
    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        """Each object, or `None` where there is none."""

    @abstractmethod
    async def write(self, write: Write) -> bool:
        """Returns True if the object was certainly written. Otherwise the caller reads it back."""

    @abstractmethod
    async def scan(self, prefix: str) -> dict[str, datetime]:
        """The paths that begin with `prefix`, and when each was written."""

    @abstractmethod
    async def folders(self, folder: str) -> list[str]:
        """The names of the folders directly in `folder`, which is empty or ends with a slash."""

    @abstractmethod
    async def delete(self, paths: Sequence[str]) -> None:
        """Remove the objects that exist."""

    async def aclose(self) -> None:  # noqa: B027
        """Release connections and threads. A later call opens them again."""


class SqlBackend(Backend):
    """A table of objects. Concurrent calls share a statement, and so a round trip and a commit."""

    def __init__(self) -> None:
        self._reads = _Batcher(self._read_batch)
        self._writes = _Batcher(self._write_batch)

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        found = await self._reads.submit(paths)
        return [found.get(path) for path in paths]

    async def write(self, write: Write) -> bool:
        return await self._writes.submit(write) or write.replace

    @abstractmethod
    async def select(self, paths: Sequence[str]) -> dict[str, bytes]:
        """The rows with these names."""

    @abstractmethod
    async def insert(self, rows: Sequence[tuple[str, bytes]], replace: bool, sync: bool) -> int:
        """Insert rows with one statement, and return how many were written."""

    async def _read_batch(self, batch: Sequence[Sequence[str]]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for some in chunks([path for paths in batch for path in paths]):
            found |= await self.select(some)
        return found

    async def _write_batch(self, batch: Sequence[Write]) -> bool:
        """Returns whether every write took effect."""
        written = 0
        for replace in (False, True):
            if writes := [write for write in batch if write.replace is replace]:
                # In order, so that two processes cannot deadlock on each other's rows.
                rows = sorted({write.path: write.data for write in writes}.items())
                written += await self.insert(rows, replace, any(write.sync for write in writes))
        return written == len(batch)


def chunks(paths: Sequence[str]) -> list[Sequence[str]]:
    """`paths` in pieces that each fit one statement."""
    return [paths[start : start + _MAX_BATCH] for start in range(0, len(paths), _MAX_BATCH)]


def prefix_range(prefix: str) -> tuple[str, str]:
    """The bounds of the paths that begin with `prefix`. Paths are printable ASCII."""
    return prefix, f"{prefix}\x7f"


def check_tables_version(version: int) -> None:
    """Refuse tables that a later release has changed."""
    if version > TABLES_VERSION:
        raise HistoryError(
            f"The store's tables have format version {version}, and this toolwire reads up to "
            f"{TABLES_VERSION}. Upgrade toolwire."
        )


class _Batcher(Generic[T, R]):
    """Collects the items that arrive while one batch is running, and runs them as the next."""

    def __init__(self, run: Callable[[Sequence[T]], Awaitable[R]]) -> None:
        self._run = run
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._busy = False
        self._task: asyncio.Task[None] | None = None

    async def submit(self, item: T) -> R:
        """The result of the batch that holds `item`."""
        if self._busy:
            future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
            self._waiting.append((item, future))
            return await future
        self._busy = True
        try:
            return await self._run([item])
        finally:
            self._busy = bool(self._waiting)
            if self._waiting:
                self._task = asyncio.create_task(self._drain(), context=Context())

    async def _drain(self) -> None:
        try:
            await self._run_waiting()
        finally:
            self._busy = False

    async def _run_waiting(self) -> None:
        while batch := self._waiting[:_MAX_BATCH]:
            del self._waiting[:_MAX_BATCH]
            try:
                result = await self._run([item for item, _ in batch])
                for count, (_, future) in enumerate(batch, 1):
                    if not future.done():
                        future.set_result(result)
                    if not count % _WOKEN_AT_ONCE:
                        await asyncio.sleep(0)
            except Exception as error:
                for _, future in batch:
                    if not future.done():  # Each gets its own error, since callers add to it.
                        future.set_exception(copy(error))
            finally:
                for _, future in batch:
                    future.cancel()
