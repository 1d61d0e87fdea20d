"""Turns what a caller gives as a file into bytes, or into an upload if it is large."""

import asyncio
import os
import stat
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from pathlib import Path
from typing import IO, Any, TypeVar

from toolwire.errors import RequestError
from toolwire.runtime.files import File
from toolwire.runtime.limits import MIB
from toolwire.runtime.transport.uploads import CHUNK_SIZE, Upload, join

T = TypeVar("T")

# A file up to this size is read at once, so it can be retried even if it cannot seek.
_MAX_BUFFERED = 4 * MIB


def is_file(value: Any) -> bool:
    """Whether `value` is a `FileInput`."""
    known = (File, bytes, bytearray, os.PathLike, AsyncIterable)
    return isinstance(value, known) or hasattr(value, "read")


def as_file(value: Any, default_name: str) -> File:
    """A `FileInput` with a name: its own if it has one."""
    if isinstance(value, File):
        return value
    name = os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "name", None)
    return File(Path(name).name if isinstance(name, str) else default_name, value)


async def open_content(content: Any) -> bytes | Upload:
    """The content of a `File`, ready to send."""
    if isinstance(content, bytes | bytearray):
        return bytes(content)
    if isinstance(content, os.PathLike):
        return await _from_path(Path(content))
    if isinstance(content, AsyncIterable):
        return _once(content)
    if hasattr(content, "read"):
        return await _from_file(content)
    raise RequestError(
        f"A file's content is bytes, a Path, a binary file or an async iterator of bytes, "
        f"not {type(content).__name__}."
    )


async def _from_path(path: Path) -> bytes | Upload:
    status = await _in_thread(path.stat)
    size = status.st_size if stat.S_ISREG(status.st_mode) else None  # A pipe has no size.
    if size is not None and size <= _MAX_BUFFERED:
        return await _in_thread(path.read_bytes)

    async def chunks() -> AsyncGenerator[bytes, None]:
        with await _in_thread(lambda: path.open("rb")) as file:
            async for chunk in _read_chunks(file, size):
                yield chunk

    return _once(chunks()) if size is None else Upload(chunks, size)


async def _from_file(file: IO[bytes]) -> bytes | Upload:
    """The file from its current position on."""
    head = bytearray()
    async for chunk in _read_chunks(file):
        head += chunk
        if len(head) > _MAX_BUFFERED:
            break
    else:
        return bytes(head)
    if not (hasattr(file, "seekable") and file.seekable()):
        return join([bytes(head), _once(_read_chunks(file))])
    start = file.tell() - len(head)
    size = await _in_thread(file.seek, 0, os.SEEK_END) - start

    async def chunks() -> AsyncGenerator[bytes, None]:
        await _in_thread(file.seek, start)
        async for chunk in _read_chunks(file, size):
            yield chunk

    return Upload(chunks, size)


async def _read_chunks(file: IO[bytes], size: int | None = None) -> AsyncGenerator[bytes, None]:
    """Read to the end of the file, or exactly the `size` bytes promised to the server."""
    left = size
    while left != 0:
        chunk = await _in_thread(file.read, min(left or CHUNK_SIZE, CHUNK_SIZE))
        if not isinstance(chunk, bytes):
            raise RequestError("Open the file to upload in binary mode.")
        if not chunk:
            break
        left = left and left - len(chunk)
        yield chunk
    if left:
        raise RequestError("The file got shorter while it was being uploaded.")


def _once(source: AsyncIterable[Any]) -> Upload:
    """An upload from a source that cannot be read again."""
    started = False

    async def chunks() -> AsyncGenerator[bytes, None]:
        nonlocal started
        if started:
            raise RequestError(
                "The upload has to be sent again, after a redirect or a dropped connection, but "
                "an iterator can be read only once. Pass a Path or a seekable file."
            )
        started = True
        async for chunk in source:
            if not isinstance(chunk, bytes | bytearray | memoryview):
                raise RequestError(f"An upload yields bytes, not {type(chunk).__name__}.")
            if chunk:
                yield bytes(chunk)

    return Upload(chunks, None, rewinds=False)


async def _in_thread(function: Callable[..., T], *arguments: Any) -> T:
    try:
        return await asyncio.to_thread(function, *arguments)
    except (OSError, ValueError) as error:
        raise RequestError(f"The file to upload cannot be read: {error}") from None
