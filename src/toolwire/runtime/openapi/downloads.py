"""Streams any generated method's reply, to a file or chunk by chunk."""

import asyncio
import os
import shutil
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, ParamSpec, Self
from uuid import uuid4

from toolwire.errors import RequestError
from toolwire.runtime.limits import MIB
from toolwire.runtime.openapi.client import exchange_of
from toolwire.runtime.openapi.replies import check_modified
from toolwire.runtime.transport.reply import HttpReply

P = ParamSpec("P")

# Chunks are gathered to this size, since each write costs a trip to a thread.
_WRITE_SIZE = MIB


def download(method: Callable[P, Any], /, *args: P.args, **kwargs: P.kwargs) -> "Download":
    """Call a generated method, and stream its reply's body: `download(client.get_file, 7)`."""

    async def send() -> HttpReply:
        exchange = await exchange_of(method, args, kwargs)
        # Compression would hide the size, and put the body under the decompression limit.
        return await exchange.open(**{"accept-encoding": "identity"})

    return Download(send)


class Download:
    """A reply's body, of any size. `save` it, or iterate over its chunks inside `async with`."""

    def __init__(self, send: Callable[[], Awaitable[HttpReply]]) -> None:
        self._send = send
        self._reply: HttpReply | None = None
        self._started = False

    @property
    def status(self) -> int:
        """The reply's HTTP status."""
        return self._opened().status

    @property
    def headers(self) -> Mapping[str, str]:
        """The reply's headers. Names are case-insensitive."""
        return self._opened().headers

    async def __aenter__(self) -> Self:
        self._reply = self._reply or await self._send()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._opened().close()

    async def __aiter__(self) -> AsyncGenerator[bytes, None]:
        if self._started:
            raise RequestError("A download can be read only once.")
        self._started = True
        await self.__aenter__()
        async with self._opened() as reply:
            while chunk := await reply.read():
                yield chunk

    async def save(self, path: str | os.PathLike[str]) -> int:
        """Write the body to `path`, which is replaced only once it is whole. Returns its size.

        Raises:
            NotModifiedError: The server answered 304, so the file was left as it is.
        """
        target = await asyncio.to_thread(_file_to_replace, Path(path))
        partial = target.with_name(f".{uuid4().hex}.part")
        try:
            with await asyncio.to_thread(partial.open, "xb") as file:
                with suppress(FileNotFoundError):  # A private file stays private.
                    await asyncio.to_thread(shutil.copymode, target, partial)
                async with self:
                    check_modified(self.status, self.headers)
                    size = await self._write_to(file)
            await asyncio.to_thread(partial.replace, target)
        finally:
            partial.unlink(missing_ok=True)
        return size

    async def _write_to(self, file: IO[bytes]) -> int:
        pending = bytearray()
        async for chunk in self:
            pending += chunk
            if len(pending) >= _WRITE_SIZE:
                await asyncio.to_thread(file.write, pending)
                pending = bytearray()
        await asyncio.to_thread(_finish, file, pending)
        return file.tell()

    def _opened(self) -> HttpReply:
        if self._reply is None:
            raise RequestError("The download has not begun. Use it in `async with`.")
        return self._reply


def _file_to_replace(path: Path) -> Path:
    target = path.resolve()  # A symbolic link is written through, as `open` would do.
    if target.is_dir():
        raise RequestError(f"{str(path)!r} is a directory. Save the download as a file in it.")
    if target.exists() and not target.is_file():
        raise RequestError(f"{str(path)!r} is a pipe or a device. Write the chunks to it yourself.")
    if not target.parent.is_dir():
        raise RequestError(f"The directory {str(target.parent)!r} does not exist.")
    return target


def _finish(file: IO[bytes], rest: bytearray) -> None:
    file.write(rest)
    file.flush()
    os.fsync(file.fileno())
