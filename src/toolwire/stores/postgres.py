"""A store in PostgreSQL, on asyncpg. Needs the `postgres` extra."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from toolwire.errors import ConfigurationError, HistoryError
from toolwire.extras import needs_extra
from toolwire.stores.backend import (
    TABLES_VERSION,
    SqlBackend,
    TemporaryError,
    check_tables_version,
    prefix_range,
)

with needs_extra("postgres"):
    import asyncpg

_TIMEOUT_SECONDS = 30
_MAX_CONNECTIONS = 4
# Without the lock, two processes that both create a table collide in the system catalogue.
_SETUP = f"""
SELECT pg_advisory_xact_lock(hashtext('toolwire_format'));
CREATE TABLE IF NOT EXISTS toolwire_format (version integer PRIMARY KEY);
CREATE TABLE IF NOT EXISTS toolwire_objects (
    name text COLLATE "C" PRIMARY KEY,
    written timestamptz NOT NULL DEFAULT now(),
    data bytea NOT NULL
);
INSERT INTO toolwire_format VALUES ({TABLES_VERSION}) ON CONFLICT DO NOTHING;
"""
# SQLSTATEs: a lost connection, a standby that is not yet promoted, a transaction that was rolled
# back, a lack of resources, a lock that timed out, a shutdown or start, and an I/O error.
_PASSING = ("08", "25006", "40", "53", "55P03", "57", "58")


class Postgres(SqlBackend):
    """Two tables in the connection's default schema. A pool that was given is never closed."""

    def __init__(self, database: "str | asyncpg.Pool") -> None:
        super().__init__()
        self._url = database if isinstance(database, str) else None
        self._pool: Any = None if self._url else database
        self._ready = False
        self._opening = asyncio.Lock()

    async def select(self, paths: Sequence[str]) -> dict[str, bytes]:
        query = "SELECT name, data FROM toolwire_objects WHERE name = ANY($1::text[])"
        return dict(await self._fetch(query, paths))

    async def insert(self, rows: Sequence[tuple[str, bytes]], replace: bool, sync: bool) -> int:
        action = "UPDATE SET data = excluded.data, written = now()" if replace else "NOTHING"
        statement = f"""
            INSERT INTO toolwire_objects (name, data) SELECT * FROM unnest($1::text[], $2::bytea[])
            ON CONFLICT (name) DO {action} RETURNING 1
        """
        return len(await self._fetch(statement, *zip(*rows, strict=True)))

    async def scan(self, prefix: str) -> dict[str, datetime]:
        query = "SELECT name, written FROM toolwire_objects WHERE name BETWEEN $1 AND $2"
        return dict(await self._fetch(query, *prefix_range(prefix)))

    async def folders(self, folder: str) -> list[str]:
        query = """
            SELECT DISTINCT split_part(substr(name, $1), '/', 1) FROM toolwire_objects
            WHERE name BETWEEN $2 AND $3 AND strpos(substr(name, $1), '/') > 0
        """
        return [name for [name] in await self._fetch(query, len(folder) + 1, *prefix_range(folder))]

    async def delete(self, paths: Sequence[str]) -> None:
        await self._fetch("DELETE FROM toolwire_objects WHERE name = ANY($1::text[])", paths)

    async def aclose(self) -> None:
        if self._url and (pool := self._pool):
            self._pool, self._ready = None, False
            await pool.close()

    async def _fetch(self, query: str, *values: object) -> list[Any]:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                if not self._ready:
                    await self._open()
                rows: list[Any] = await self._pool.fetch(query, *values)
                return rows
        except HistoryError:
            raise
        except asyncpg.PostgresError as error:
            if error.sqlstate.startswith(_PASSING):
                raise TemporaryError(f"PostgreSQL failed: {error.args[0]}") from None
            raise ConfigurationError(f"PostgreSQL refused a request: {error.args[0]}") from None
        except ValueError:  # Its message may repeat part of the URL, which may be the password.
            raise ConfigurationError(
                "The store's URL cannot be used. Write postgresql://user:password@host/database, "
                "with special characters percent-encoded."
            ) from None
        except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
            reason = str(error) or type(error).__name__
            raise TemporaryError(f"PostgreSQL cannot be reached: {reason}") from None

    async def _open(self) -> None:
        async with self._opening:
            if self._pool is None:
                # With a minimum, asyncpg logs a traceback for each try to reconnect in an outage.
                self._pool = await asyncpg.create_pool(
                    self._url, min_size=0, max_size=_MAX_CONNECTIONS, reset=_keep_session
                )
            # Looking first means that a role which may not create tables can use existing ones.
            if await self._pool.fetchval("SELECT to_regclass('toolwire_format') IS NULL"):
                await self._pool.execute(_SETUP)
            version = await self._pool.fetchval("SELECT max(version) FROM toolwire_format")
            check_tables_version(version)
            self._ready = True


async def _keep_session(connection: object) -> None:
    """Replaces the pool's reset after each use, a round trip that our statements do not need."""
