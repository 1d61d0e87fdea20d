"""Converts images and files for Converse, which takes format names rather than media types."""

import re
from collections import Counter
from posixpath import basename, splitext

from attrs import evolve

from toolwire.core.parts import File, Image
from toolwire.protocols.converse import Quirk
from toolwire.protocols.encoding.draft import Scope
from toolwire.protocols.target import Target
from toolwire.wire import bedrock_converse as wire

_OFFICE = "application/vnd.openxmlformats-officedocument"
_FORMATS = {
    "image": ("png", "jpeg", "gif", "webp"),
    "document": ("pdf", "csv", "doc", "docx", "xls", "xlsx", "html", "txt", "md"),
    "video": ("mkv", "mov", "mp4", "webm", "flv", "mpeg", "mpg", "wmv", "three_gp"),
    "audio": ("mp3", "opus", "wav", "aac", "flac", "mp4", "ogg", "mka", "m4a", "pcm", "webm"),
}
# The media types and extensions that are not spelt as their format is.
_ALIASES = {
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
    "audio/mpeg": "mp3",
    "audio/x-matroska": "mka",
    "video/x-matroska": "mkv",
    "video/x-ms-wmv": "wmv",
    "video/quicktime": "mov",
    "3gp": "three_gp",
    "3gpp": "three_gp",
    "htm": "html",
    "jpg": "jpeg",
    "markdown": "md",
    "plain": "txt",
}
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9()\[\]-]+")
_MAX_STEM_LENGTH = 190  # Leaves room for a suffix such as " (2)" in a 200-character name.
_MEGABYTE = 1024 * 1024
_MAX_BYTES = {"image": int(3.75 * _MEGABYTE), "document": int(4.5 * _MEGABYTE)}


def media_fault(target: Target, media: Image | File) -> str | None:
    """A description of `media` that says why Converse cannot carry it, or `None` if it can."""
    if media.data is None and not (media.url or "").startswith("s3://"):
        return "an image or file by URL or id; pass bytes or an s3:// URL"
    if media.data == b"":
        return "an image or file that is empty"
    if not (found := _format(media)):
        what = f"of type {media.bare_type!r}" if media.bare_type else "of unknown type"
        return f"an image or file {what}{'' if media.bare_type else '; pass media_type='}"
    if media.data is None and Quirk.NO_S3 in target.quirks:
        return "an image or file by s3:// URL for this model; pass bytes"
    kind = found[0]
    if kind == "document" and Quirk.NO_DOCUMENTS in target.quirks:
        return "a document for this model; pass its text, or its pages as images"
    if (limit := _MAX_BYTES.get(kind)) and len(media.data or b"") > limit:
        return f"{'an' if kind == 'image' else 'a'} {kind} of more than {limit:,} bytes"
    return None


def media_block(scope: Scope, part: Image | File) -> wire.ContentBlock:
    """An image, document, video or audio block. `Names` makes a document's name unique."""
    if isinstance(part, Image) and part.detail:
        scope.warn("An image's detail was left out: Converse has no such setting.")
    found = _format(part)
    assert found, "media_fault has ruled this out"
    kind, format = found
    if part.url:
        source = wire.Source(s3_location=wire.S3Location(uri=part.url))
    else:
        source = wire.Source(bytes_=part.base64())
    media = wire.Media(format=format, source=source)
    if kind == "document":
        stem = splitext(_filename(part))[0]
        media.name = _NOT_IN_A_NAME.sub(" ", stem)[:_MAX_STEM_LENGTH].strip() or "document"
    if isinstance(part, File) and part.cite:
        _cite(scope, part, media)
    block = wire.ContentBlock()
    setattr(block, kind, media)
    return block


def _filename(part: Image | File) -> str:
    return basename((isinstance(part, File) and part.filename) or part.url or "")


def _format(part: Image | File) -> tuple[str, str] | None:
    """The kind of block, and the name of the format."""
    media_type, extension = part.bare_type, splitext(_filename(part))[1][1:].lower()
    family, _, subtype = media_type.partition("/")
    kinds = ["image"] if isinstance(part, Image) else [family] if family in _FORMATS else []
    for spelling in (media_type, subtype.removeprefix("x-"), extension):
        format = _ALIASES.get(spelling, spelling)
        for kind in kinds or _FORMATS:
            if format in _FORMATS[kind]:
                return kind, format
    return ("document", "txt") if not kinds and part.is_text else None


def _cite(scope: Scope, part: File, media: wire.Media) -> None:
    if Quirk.NO_CITATIONS in scope.target.quirks:
        scope.warn(f"cite was left out: {scope.target.model} does not cite files.")
    elif media.format == "pdf":
        media.citations = wire.CitationsConfig(enabled=True)
    elif media.format in ("txt", "md", "csv", "html") and (text := part.as_text()):
        media.citations = wire.CitationsConfig(enabled=True)
        media.format, media.source = "txt", wire.Source(text=text)
    else:
        scope.warn("cite was left out: Converse cites only PDFs and text in UTF-8.")


class Names:
    """Renames the documents of one request, in which no two may share a name."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def unique(self, block: wire.ContentBlock) -> wire.ContentBlock:
        """`block`, or a copy if a document in it needs another name."""
        if (result := block.tool_result) and any(item.document for item in result.content or ()):
            content = [self.unique(item) for item in result.content or ()]
            return evolve(block, tool_result=evolve(result, content=content))
        if not block.document or not (first := block.document.name):
            return block
        name = first
        while self._uses[name]:
            self._uses[first] += 1
            name = f"{first} ({self._uses[first]})"
        self._uses[name] = 1
        return block if name == first else evolve(block, document=evolve(block.document, name=name))
