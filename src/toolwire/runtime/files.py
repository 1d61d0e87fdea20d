"""Files in the requests of generated clients."""

from pathlib import Path
from typing import IO, TypeAlias

from attrs import field, frozen


@frozen
class File:
    """Bytes to upload, with a name. The content type is guessed from the name unless given."""

    name: str
    content: bytes = field(repr=lambda content: f"<{len(content)} bytes>")
    content_type: str | None = None


FileInput: TypeAlias = File | bytes | Path | IO[bytes]
"""What a file field takes. It is read into memory once, so that a retry can send it again."""
