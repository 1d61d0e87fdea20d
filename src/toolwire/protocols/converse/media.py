"""Converts images and files for Converse, which takes format names rather than media types."""

import re
from collections import Counter
from posixpath import basename, splitext

from toolwire.core.parts import File, Image
from toolwire.protocols.converse import Quirk
from toolwire.protocols.encoding.draft import Draft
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


class Attachments:
    """Makes the media blocks of one request, in which no two documents may share a name."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._uses: Counter[str] = Counter()

    def block(self, part: Image | File) -> wire.ContentBlock:
        """An image, document, video or audio block."""
        if isinstance(part, Image) and part.detail:
            self._draft.warn("An image's detail was left out: Converse has no such setting.")
        source = self._source(part)
        filename = basename((isinstance(part, File) and part.filename) or part.url or "")
        stem, extension = splitext(filename)
        kind, format = self._format(part, extension[1:].lower())
        media = wire.Media(format=format, source=source)
        if kind == "document":
            media.name = self._name(stem)
        if isinstance(part, File) and part.cite:
            self._cite(part, media)
        block = wire.ContentBlock()
        setattr(block, kind, media)
        return block

    def _source(self, part: Image | File) -> wire.Source:
        if part.data:
            return wire.Source(bytes_=part.base64())
        if part.url and part.url.startswith("s3://"):
            return wire.Source(s3_location=wire.S3Location(uri=part.url))
        what = "that is empty" if part.data == b"" else "by URL or id; pass bytes or an s3:// URL"
        raise self._draft.cannot_take(f"an image or file {what}")

    def _format(self, part: Image | File, extension: str) -> tuple[str, str]:
        media_type = part.bare_type
        family, _, subtype = media_type.partition("/")
        kinds = ["image"] if isinstance(part, Image) else [family] if family in _FORMATS else []
        for spelling in (media_type, subtype.removeprefix("x-"), extension):
            format = _ALIASES.get(spelling, spelling)
            for kind in kinds or _FORMATS:
                if format in _FORMATS[kind]:
                    return kind, format
        if not kinds and part.is_text:
            return "document", "txt"
        what = f"of type {media_type!r}" if media_type else "of unknown type; pass media_type="
        raise self._draft.cannot_take(f"an image or file {what}")

    def _cite(self, part: File, media: wire.Media) -> None:
        if Quirk.NO_CITATIONS in self._draft.target.quirks:
            self._draft.warn(f"cite was left out: {self._draft.target.model} does not cite files.")
        elif media.format == "pdf":
            media.citations = wire.CitationsConfig(enabled=True)
        elif media.format in ("txt", "md", "csv", "html") and (text := part.as_text()):
            media.citations = wire.CitationsConfig(enabled=True)
            media.format, media.source = "txt", wire.Source(text=text)
        else:
            self._draft.warn("cite was left out: Converse cites only PDFs and text in UTF-8.")

    def _name(self, stem: str) -> str:
        name = first = _NOT_IN_A_NAME.sub(" ", stem)[:_MAX_STEM_LENGTH].strip() or "document"
        while self._uses[name]:
            self._uses[first] += 1
            name = f"{first} ({self._uses[first]})"
        self._uses[name] = 1
        return name
