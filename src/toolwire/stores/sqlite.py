"""A store in an SQLite file. One thread owns the connection, so the event loop never waits."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from toolwire.errors import ConfigurationError, HistoryError
from toolwire.stores.backend import (
    TABLES_VERSION,
    SqlBackend,
    TemporaryError,
    check_tables_version,
    chunks,
    prefix_range,
)

T = TypeVar("T")

_IN_MEMORY = ":memory:"
_SETUP = f"""
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS toolwire_format (version INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS toolwire_objects (name TEXT PRIMARY KEY, written REAL, data BLOB);
INSERT OR IGNORE INTO toolwire_format VALUES ({TABLES_VERSION});
COMMIT;
"""
_PASSING = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_FULL", "SQLITE_PROTOCOL")
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Sqlite(SqlBackend):
    """Two tables in a database, which may also hold the application's own."""

    def __init__(self, file: str) -> None:
        super().__init__()
        self._file = file if file == _IN_MEMORY else str(Path(file).expanduser().resolve())
        self._thread: ThreadPoolExecutor | None = None
        self._connection: sqlite3.Connection | None = None
        self._syncing: bool | None = None

    async def select(self, paths: Sequence[str]) -> dict[str, bytes]:
        query = f"SELECT name, data FROM toolwire_objects WHERE name IN ({_marks(paths)})"
        return await self._call(lambda db: dict(db.execute(query, paths)))

    async def insert(self, rows: Sequence[tuple[str, bytes]], replace: bool, sync: bool) -> int:
        verb, now = "REPLACE" if replace else "INSERT OR IGNORE", time.time()
        statement = f"{verb} INTO toolwire_objects VALUES {_marks(rows, '(?, ?, ?)')}"
        values = [value for name, data in rows for value in (name, now, data)]

        def insert(db: sqlite3.Connection) -> int:
            if sync is not self._syncing:
                db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
                self._syncing = sync
            return db.execute(statement, values).rowcount

        return await self._call(insert)

    async def scan(self, prefix: str) -> dict[str, datetime]:
        query = "SELECT name, written FROM toolwire_objects WHERE name BETWEEN ? AND ?"
        return await self._call(
            lambda db: {
                name: datetime.fromtimestamp(written, UTC)
                for name, written in db.execute(query, prefix_range(prefix))
            }
        )

    async def folders(self, folder: str) -> list[str]:
        query = """
            SELECT DISTINCT substr(rest, 1, instr(rest, '/') - 1)
            FROM (SELECT substr(name, ?) AS rest FROM toolwire_objects WHERE name BETWEEN ? AND ?)
            WHERE instr(rest, '/')
        """
        values = (len(folder) + 1, *prefix_range(folder))
        return await self._call(lambda db: [name for [name] in db.execute(query, values)])

    async def delete(self, paths: Sequence[str]) -> None:
        def delete(db: sqlite3.Connection) -> None:
            for some in chunks(paths):
                db.execute(f"DELETE FROM toolwire_objects WHERE name IN ({_marks(some)})", some)
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The write-ahead log has copies.

        await self._call(delete)

    async def aclose(self) -> None:
        if thread := self._thread:
            await asyncio.get_running_loop().run_in_executor(thread, self._disconnect)

    async def _call(self, work: Callable[[sqlite3.Connection], T]) -> T:
        # The thread ends when this object is collected.
        self._thread = self._thread or ThreadPoolExecutor(1, "toolwire-sqlite")
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work)

    def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            self._connection = self._connection or self._connect()
            return work(self._connection)
        except OSError as error:
            raise ConfigurationError(f"{self._file} cannot be used: {error.strerror}.") from None
        except sqlite3.Error as error:
            code, problem = getattr(error, "sqlite_errorname", ""), f"{self._file}: {error}."
            if code.startswith(_PASSING):
                raise TemporaryError(f"The store failed. {problem}") from None
            if code.startswith(_DAMAGED):
                raise HistoryError(f"The store is damaged. {problem}") from None
            raise ConfigurationError(f"The store cannot be used. {problem}") from None

    def _connect(self) -> sqlite3.Connection:
        if self._file != _IN_MEMORY:
            with suppress(FileExistsError):  # SQLite gives its other files the same mode.
                Path(self._file).touch(0o600, exist_ok=False)
        db = sqlite3.connect(self._file, isolation_level=None, check_same_thread=False)
        try:
            if not db.execute("PRAGMA table_info(toolwire_format)").fetchall():
                db.executescript(_SETUP)
            [version] = db.execute("SELECT max(version) FROM toolwire_format").fetchone()
            check_tables_version(version)
            db.execute("PRAGMA secure_delete = ON")
        except BaseException:
            db.close()
            raise
        return db

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._syncing = None


def _marks(values: Sequence[object], mark: str = "?") -> str:
    return ", ".join([mark] * len(values))
