"""`Store`: JSON objects in folders, on any backend.

An object is a gzipped JSON document with a format and a version. gzip's checksum shows damage.
"""

import asyncio
import os
import random
import time
import uuid
import zlib
from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar
from urllib.parse import quote, unquote, urlsplit

from toolwire.core.storage import read_document
from toolwire.errors import ConfigurationError, HistoryError, RequestError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.stores.backend import Backend, TemporaryError, Write

if TYPE_CHECKING:
    from asyncpg import Pool
    from obstore.store import ObjectStore

T = TypeVar("T")

Location: TypeAlias = "str | os.PathLike[str] | Pool | ObjectStore | Store"
"""`sqlite:///FILE`, `postgresql://...`, `s3://...`, a directory, or asyncpg's or obstore's own."""

_SUFFIX = ".json.gz"
_GZIP = 31  # The value of zlib's `wbits` that selects gzip's framing.
_FASTEST = 1
_THREAD_BYTES = 100_000  # More than this is compressed or expanded off the event loop.
_PATIENCE_SECONDS = 10.0


class StoreError(HistoryError):
    """An object is missing or damaged. The message names it, and quotes none of its content."""


class Store:
    """A folder of a store. Names are ASCII paths in it, and `store / text` is a subfolder.

    Args:
        format: Written into each object and required of it, as is a version up to `version`.
    """

    def __init__(self, location: Location, *, format: str, version: int) -> None:
        shared = location if isinstance(location, Store) else None
        self._backend: Backend = shared._backend if shared else _open(location)
        self._prefix: str = shared._prefix if shared else ""
        self._owns_backend = shared is None
        self._format, self._version = format, version
        self._patience = _PATIENCE_SECONDS

    def __truediv__(self, name: str) -> Self:
        inner = copy(self)
        segment = quote(name, safe="", errors="surrogatepass")
        inner._prefix += f"{segment if segment.strip('.') else segment.replace('.', '%2E')}/"
        return inner

    def patient(self, seconds: float) -> Self:
        """This folder, retrying for that long when the store is unavailable."""
        other = copy(self)
        other._patience = seconds
        return other

    async def get(self, name: str) -> JsonObject | None:
        """The object of that name, if there is one."""
        return (await self.get_many([name]))[0]

    async def get_many(self, names: Sequence[str]) -> list[JsonObject | None]:
        """Each of these objects, or `None`. They are not read at one instant."""
        paths = [*map(self._path, names)]
        found = await self._retrying(self._backend.read, paths) if paths else []
        if sum(len(data) for data in found if data) > _THREAD_BYTES:
            return await asyncio.to_thread(lambda: [*map(self._decode, paths, found)])
        return [*map(self._decode, paths, found)]

    async def require(self, name: str) -> JsonObject:
        """The object of that name, which is known to have been written."""
        if (document := await self.get(name)) is None:
            raise self.missing(name)
        return document

    def missing(self, name: str) -> HistoryError:
        """The error for an object that should exist."""
        return StoreError(
            f"The stored object {self._path(name)} is missing. Either it was removed, or the "
            "processes do not all use the same store."
        )

    async def create(self, name: str, fields: JsonObject, *, sync: bool = True) -> bool:
        """Write an object, unless its name is taken. Returns whether the object now is this one.

        Args:
            sync: Make sure that it survives a power cut.
        """
        write = Write(self._path(name), await self._encode(fields), False, sync)
        return await self._retrying(self._create, write)

    async def put(self, name: str, fields: JsonObject, *, sync: bool = True) -> None:
        """Write an object, replacing any of that name."""
        write = Write(self._path(name), await self._encode(fields), True, sync)
        await self._retrying(self._backend.write, write)

    async def listing(self, prefix: str = "") -> dict[str, datetime]:
        """The names at any depth that begin with `prefix`, and when each was written."""
        found = await self._retrying(self._backend.scan, self._prefix + prefix)
        return {
            path[len(self._prefix) : -len(_SUFFIX)]: written
            for path, written in found.items()
            if path.endswith(_SUFFIX)
        }

    async def folders(self) -> list[str]:
        """The names of the folders directly in this one."""
        found = await self._retrying(self._backend.folders, self._prefix)
        return [unquote(name, errors="surrogatepass") for name in found]

    async def delete(self, names: Sequence[str]) -> None:
        """Remove these objects."""
        if names:
            await self._retrying(self._backend.delete, [*map(self._path, names)])

    async def clear(self) -> None:
        """Remove everything in and under this folder, also what a crash left half written."""
        if paths := [*await self._retrying(self._backend.scan, self._prefix)]:
            await self._retrying(self._backend.delete, paths)

    async def check(self) -> None:
        """Raise unless the store can be written, and refuses to write one name twice."""
        name = f"check-{uuid.uuid4().hex}"
        await self.create(name, {"try": 1}, sync=False)
        overwritten = await self.create(name, {"try": 2}, sync=False)
        await self.delete([name])
        if overwritten:
            raise ConfigurationError(
                "This store ignores conditional writes (If-None-Match), so it cannot keep two "
                "processes from running the same tool call. Upgrade it, or use another."
            )

    async def aclose(self) -> None:
        """Close the connections that this store opened."""
        if self._owns_backend:
            await self._backend.aclose()

    def _path(self, name: str) -> str:
        return f"{self._prefix}{name}{_SUFFIX}"

    async def _create(self, write: Write) -> bool:
        if await self._backend.write(write):
            return True
        [found] = await self._backend.read([write.path])
        if found is None:  # S3 answers 409 to both of two writes that overlap, and keeps neither.
            raise TemporaryError(f"The store refused {write.path}, and does not have it.")
        return found == write.data  # It is ours if the reply to an earlier try was lost.

    async def _retrying(self, operation: Callable[[Any], Awaitable[T]], argument: object) -> T:
        """Every operation is safe to repeat."""
        deadline, pause = time.monotonic() + self._patience, 0.05
        while True:
            try:
                return await operation(argument)
            except TemporaryError:
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 1)

    async def _encode(self, fields: JsonObject) -> bytes:
        try:
            text = jsonio.dumps({"format": self._format, "version": self._version, **fields})
        except RequestError as error:
            raise HistoryError(f"The value cannot be stored. {error}") from None
        if len(text) > _THREAD_BYTES:
            return await asyncio.to_thread(zlib.compress, text, _FASTEST, _GZIP)
        return zlib.compress(text, _FASTEST, _GZIP)

    def _decode(self, path: str, data: bytes | None) -> JsonObject | None:
        if data is None:
            return None
        try:
            text = zlib.decompress(data, _GZIP)
        except zlib.error as error:
            raise StoreError(f"The stored object {path} is damaged: {error}") from None
        return read_document(text, f"stored object {path}", self._format, self._version)


def _open(location: Any) -> Backend:
    library = {cls.__module__.partition(".")[0] for cls in type(location).__mro__}
    if "obstore" in library and type(location).__name__ == "LocalStore":
        location = location.prefix or "/"  # Our own backend keeps files private, and syncs them.
    scheme, rest = "", location
    if isinstance(location, str) and "://" in location:
        scheme, _, rest = location.partition("://")
        scheme = scheme.lower().partition("+")[0]  # SQLAlchemy's URLs also name a driver.
    if scheme == "sqlite":
        from toolwire.stores.sqlite import Sqlite

        if not rest.startswith("/") or rest == "/":
            raise ConfigurationError(
                "The store's URL names no file. Write sqlite:///runs.db, or sqlite:////srv/runs.db "
                "for an absolute path."
            )
        return Sqlite(rest[1:])
    if scheme in ("postgresql", "postgres") or ("asyncpg" in library and hasattr(rest, "acquire")):
        from toolwire.stores.postgres import Postgres

        return Postgres(f"postgresql://{rest}" if scheme else location)
    if scheme == "file":
        from urllib.request import url2pathname

        location = url2pathname(urlsplit(location).path)
    elif scheme or ("obstore" in library and not isinstance(location, str | os.PathLike)):
        from toolwire.stores.bucket import Bucket

        return Bucket(location)
    if not isinstance(location, str | os.PathLike):
        expected = "a URL, a directory, asyncpg's pool or obstore's store"
        raise RequestError(f"store must be {expected}, not {type(location).__name__}.")
    if location == "":
        raise ConfigurationError("store is empty. Give a URL or a directory.")
    from toolwire.stores.directory import Directory

    return Directory(location)
