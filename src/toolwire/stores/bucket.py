"""A store in S3, or in any other of obstore's stores. Needs the `s3` extra."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime

from toolwire.errors import ConfigurationError
from toolwire.extras import needs_extra
from toolwire.stores.backend import Backend, TemporaryError, Write

with needs_extra("s3"):
    import obstore
    from obstore import exceptions
    from obstore.store import ObjectStore, from_url

_PARALLEL_READS = 32


class Bucket(Backend):
    """Objects that are created with a conditional write (`If-None-Match`)."""

    def __init__(self, location: str | ObjectStore) -> None:
        try:
            self._objects = from_url(location) if isinstance(location, str) else location
        except (exceptions.BaseError, ValueError):
            # obstore's message repeats the URL, which may hold a password.
            raise ConfigurationError(
                "The store's URL cannot be used. Write one such as sqlite:///runs.db, "
                "postgresql://host/database or s3://bucket/prefix."
            ) from None

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        found = []
        for start in range(0, len(paths), _PARALLEL_READS):
            found += await asyncio.gather(*map(self._read, paths[start : start + _PARALLEL_READS]))
        return found

    async def write(self, write: Write) -> bool:
        with _translating(), suppress(exceptions.AlreadyExistsError, exceptions.PreconditionError):
            await obstore.put_async(
                self._objects, write.path, write.data, mode=None if write.replace else "create"
            )
            return True
        return False

    async def scan(self, prefix: str) -> dict[str, datetime]:
        with _translating():  # obstore lists only whole folders.
            found = await obstore.list(self._objects, prefix.rpartition("/")[0]).collect_async()
        return {m["path"]: m["last_modified"] for m in found if m["path"].startswith(prefix)}

    async def folders(self, folder: str) -> list[str]:
        with _translating():
            found = await obstore.list_with_delimiter_async(self._objects, folder)
        return [path.rpartition("/")[2] for path in found["common_prefixes"]]

    async def delete(self, paths: Sequence[str]) -> None:
        with _translating():
            await obstore.delete_async(self._objects, paths)

    async def _read(self, path: str) -> bytes | None:
        with _translating(), suppress(FileNotFoundError):
            return bytes(await (await obstore.get_async(self._objects, path)).bytes_async())
        return None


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
