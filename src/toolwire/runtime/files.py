"""Files in the requests of generated clients."""

from collections.abc import AsyncIterable
from pathlib import Path
from typing import IO, Any, Generic, TypeAlias

from attrs import field, frozen
from typing_extensions import TypeVar

ContentT = TypeVar("ContentT", bound=bytes | Path | IO[bytes] | AsyncIterable[bytes], default=Any)


def _describe(content: object) -> str:
    return f"<{len(content)} bytes>" if isinstance(content, bytes) else repr(content)


@frozen
class File(Generic[ContentT]):
    """Content to upload, with a name. The content type is guessed from the name unless given."""

    name: str
    content: ContentT = field(repr=_describe)
    content_type: str | None = None


FileInput: TypeAlias = File | bytes | Path | IO[bytes] | AsyncIterable[bytes]
"""What a file field takes. Large content is streamed, and never held in memory whole."""
