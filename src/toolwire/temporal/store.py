"""The objects that all workers and callers share, on top of obstore.

An object is a gzipped JSON document with a format and a version. gzip's checksum shows damage.
"""

import asyncio
import gzip
import os
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import Self, TypeAlias
from urllib.parse import quote

import obstore
from obstore import exceptions
from obstore.store import LocalStore, ObjectStore, from_url

from toolwire.core import checks
from toolwire.core.storage import read_document
from toolwire.errors import ConfigurationError, HistoryError, RequestError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject

FORMAT = "toolwire.durable"
VERSION = 1

Location: TypeAlias = str | os.PathLike[str] | ObjectStore
"""A directory, a URL such as `s3://bucket/prefix`, or one of obstore's stores."""

DEFAULT_LOCATION = ".toolwire-runs"

_SUFFIX = ".json.gz"
_FASTEST = 1  # gzip's compression level. Objects are compressed on the event loop.
_OWNER_ONLY = 0o700


class TemporaryError(HistoryError):
    """The store could not be used just now, so the work is worth another try."""


class Store:
    """A folder of a store. Names are paths in it, without the suffix."""

    def __init__(self, location: Location) -> None:
        self._objects = _open(location)
        self._prefix = ""

    def __truediv__(self, name: str) -> Self:
        inner = copy(self)
        inner._prefix = f"{self._prefix}{quote(name, safe='')}/"
        return inner

    async def get(self, name: str) -> JsonObject | None:
        """The object of that name, if there is one."""
        path = self._path(name)
        if (data := await self._read(path)) is None:
            return None
        try:
            text = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise HistoryError(f"The stored object {path} is damaged: {error}") from None
        return read_document(text, f"stored object {path}", FORMAT, VERSION)

    async def require(self, name: str) -> JsonObject:
        """The object of that name, which is known to have been written."""
        if (document := await self.get(name)) is None:
            raise HistoryError(
                f"The stored object {self._path(name)} is missing. Either it was removed, or the "
                "workers and callers do not all use the same store."
            )
        return document

    async def create(self, name: str, fields: JsonObject, *, sync: bool = True) -> bool:
        """Write an object, unless its name is taken. Returns whether the object now is this one.

        Args:
            sync: In a local directory, make sure that it survives a power cut.
        """
        path, data = self._path(name), _encode(fields)
        with _translating():
            try:
                await obstore.put_async(self._objects, path, data, mode="create")
            except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
                # It is ours if the reply to an earlier try was lost.
                return await self._read(path) == data
            if sync and isinstance(self._objects, LocalStore) and os.name == "posix":
                await asyncio.to_thread(_sync, Path(self._objects.prefix or "/", path))
        return True

    async def listing(self) -> dict[str, datetime]:
        """The names of all objects in and under this folder, and when each was written."""
        with _translating():
            found = await obstore.list(self._objects, self._prefix).collect_async()
        return {
            meta["path"].removeprefix(self._prefix).removesuffix(_SUFFIX): meta["last_modified"]
            for meta in found
            if meta["path"].endswith(_SUFFIX)
        }

    async def folders(self) -> list[str]:
        """The names of the folders directly in this one."""
        with _translating():
            found = await obstore.list_with_delimiter_async(self._objects, self._prefix)
        return [path.rpartition("/")[2] for path in found["common_prefixes"]]

    async def delete(self, names: Sequence[str]) -> None:
        """Remove these objects."""
        if names:
            with _translating():
                await obstore.delete_async(self._objects, [*map(self._path, names)])

    async def check(self) -> None:
        """Raise unless the store can be written, and refuses to write one name twice."""
        name = f"check-{uuid.uuid4().hex}"
        await self.create(name, {"try": 1}, sync=False)
        overwritten = await self.create(name, {"try": 2}, sync=False)
        await self.delete([name])
        if overwritten:
            raise ConfigurationError(
                "This store ignores conditional writes (If-None-Match), so it cannot keep two "
                "workers from running the same tool call. Upgrade it, or use another."
            )

    def _path(self, name: str) -> str:
        return f"{self._prefix}{name}{_SUFFIX}"

    async def _read(self, path: str) -> bytes | None:
        with _translating():
            try:
                return bytes(await (await obstore.get_async(self._objects, path)).bytes_async())
            except FileNotFoundError:
                return None


def _open(location: Location) -> ObjectStore:
    if isinstance(location, ObjectStore):
        return location
    expected = "a directory, a URL or an obstore store"
    checks.argument("A run", "store", location, str | os.PathLike, expected)
    if location == "":
        raise ConfigurationError("store is empty. Give a directory or a URL.")
    try:
        if isinstance(location, str) and "://" in location:
            return from_url(location)
        directory = Path(location).expanduser().resolve()
        directory.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
        return LocalStore(directory, automatic_cleanup=True)
    except OSError as error:
        raise ConfigurationError(f"The store's directory cannot be used: {error}") from None
    except (exceptions.BaseError, ValueError):
        # obstore's message repeats the URL, which may hold a password.
        raise ConfigurationError(
            "The store's URL cannot be used. Write one such as s3://bucket/prefix."
        ) from None


def _encode(fields: JsonObject) -> bytes:
    try:
        text = jsonio.dumps({"format": FORMAT, "version": VERSION, **fields})
    except RequestError as error:
        raise HistoryError(f"The run cannot be stored. {error}") from None
    return gzip.compress(text, _FASTEST, mtime=0)


def _sync(file: Path) -> None:
    for path in (file, file.parent):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (exceptions.BaseError, OSError, NotImplementedError) as error:
        reason = str(error).partition("\n")[0]  # The rest is a dump for debugging.
        denied = exceptions.PermissionDeniedError | exceptions.UnauthenticatedError
        if isinstance(error, denied | NotImplementedError):
            raise ConfigurationError(f"The store refused a request: {reason}") from None
        raise TemporaryError(f"The store failed: {reason}") from None
