"""Request bodies that are sent piece by piece, and never held in memory whole."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Self, TypeAlias

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from attrs import evolve, frozen

CHUNK_SIZE = 256 * 1024

OnProgress: TypeAlias = Callable[[int, int | None], object]
"""Called with the bytes transferred so far, and the total if it is known."""


@frozen(eq=False, repr=False)
class Upload:
    """A streamed body.

    Attributes:
        chunks: Starts a pass over the content.
        size: In bytes. Without it the body is sent with chunked encoding.
        rewinds: Whether there can be a second pass, which a retry needs.
    """

    chunks: Callable[[], AsyncGenerator[bytes, None]]
    size: int | None
    rewinds: bool = True

    @classmethod
    def of(cls, content: bytes | Self) -> Self:
        """`content` as an upload."""
        if not isinstance(content, bytes):
            return content

        async def chunks() -> AsyncGenerator[bytes, None]:
            for start in range(0, len(content), CHUNK_SIZE):
                yield content[start : start + CHUNK_SIZE]

        return cls(chunks, len(content))

    def reporting(self, on_progress: OnProgress) -> Self:
        """The same upload, calling `on_progress` after each chunk is sent."""

        async def chunks() -> AsyncGenerator[bytes, None]:
            sent = 0
            async with aclosing(self.chunks()) as source:
                async for chunk in source:
                    yield chunk
                    sent += len(chunk)
                    on_progress(sent, self.size)

        return evolve(self, chunks=chunks)


def join(pieces: Sequence[bytes | Upload]) -> bytes | Upload:
    """The pieces in order, as one body."""
    if all(isinstance(piece, bytes) for piece in pieces):
        return b"".join(piece for piece in pieces if isinstance(piece, bytes))
    uploads = [Upload.of(piece) for piece in pieces]

    async def chunks() -> AsyncGenerator[bytes, None]:
        for upload in uploads:
            async with aclosing(upload.chunks()) as source:
                async for chunk in source:
                    yield chunk

    sizes = [upload.size for upload in uploads if upload.size is not None]
    size = sum(sizes) if len(sizes) == len(uploads) else None
    return Upload(chunks, size, all(upload.rewinds for upload in uploads))


class UploadPayload(aiohttp.Payload):
    """Writes an upload to a connection.

    Attributes:
        error: What the upload's source raised. aiohttp would report it as a network failure.
    """

    def __init__(self, upload: Upload, on_chunk: Callable[[], None]) -> None:
        super().__init__(upload)
        self._upload = upload
        self._on_chunk = on_chunk
        self.error: Exception | None = None

    @property
    def size(self) -> int | None:
        return self._upload.size

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("A streamed body has no text.")

    async def write(self, writer: AbstractStreamWriter) -> None:
        async with aclosing(self._upload.chunks()) as source:
            while True:
                try:
                    chunk = await anext(source, None)
                except Exception as error:
                    self.error = error
                    raise
                if chunk is None:
                    return
                await writer.write(chunk)
                self._on_chunk()
