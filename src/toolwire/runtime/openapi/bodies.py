"""Request bodies: JSON, forms, multipart, and files, which are streamed if they are large."""

import asyncio
import mimetypes
import os
import re
import stat
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import unquote

from attrs import field, frozen

from toolwire.errors import RequestError
from toolwire.runtime import digits
from toolwire.runtime.codec.fields import kinds, members
from toolwire.runtime.files import File
from toolwire.runtime.limits import MIB
from toolwire.runtime.model import WireModel
from toolwire.runtime.openapi.media import RECORD_SEPARATOR, essence, kind_of
from toolwire.runtime.openapi.parameters import Parameter, pairs, text, utf8
from toolwire.runtime.transport.uploads import CHUNK_SIZE, Upload, join

T = TypeVar("T")

JSON_PATCH = "application/json-patch+json"

_STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"
_RAW_KINDS = ("binary", "text", "lines")  # These can carry a file as the whole body.
_OCTETS = "application/octet-stream"
_UNQUOTABLE = re.compile(r'["\\\x00-\x1f\x7f]')
# A file up to this size is read at once, so it can be retried even if it cannot seek.
_MAX_BUFFERED = 4 * MIB


@frozen(kw_only=True)
class Part:
    """How one field of a form or a multipart body is encoded."""

    content_type: str | None = None
    style: str | None = None
    explode: bool | None = None
    inner: str = ""
    file: bool = False


@frozen
class Body:
    """One of the media types in which an operation takes its body.

    Attributes:
        added: The document gained it after the method was first generated. It is chosen only for
            a value that the earlier ones cannot carry, so existing calls do not change.
    """

    media_type: str
    hint: Any = None
    parts: Mapping[str, Part] = field(factory=dict, kw_only=True)
    added: bool = field(default=False, kw_only=True)


def choose(accepted: Sequence[Body], value: Any, data: Any, content_type: str | None) -> Body:
    """The media type asked for, or else the first that is declared for `value` and can carry it."""
    if content_type:
        same = (body for body in accepted if essence(body.media_type) == essence(content_type))
        return Body(content_type, parts=next(same, Body("")).parts)
    if len(accepted) == 1:
        return accepted[0]
    if accepted[-1].added:
        best = next((body for body in accepted if _carries(body, value, data)), accepted[0])
        accepted = [best] if best.added else [body for body in accepted if not body.added]
    if isinstance(value, WireModel):
        accepted = [body for body in accepted if type(value) in members(body.hint)] or accepted
    accepted = _for_patch(accepted, data)
    wanted: tuple[str, ...] = ()
    if _is_file(data):
        wanted = _RAW_KINDS
    elif isinstance(data, str):
        accepted = [body for body in accepted if str in members(body.hint)] or accepted
    elif _has_file(data):
        wanted = ("multipart",)
    return next((body for body in accepted if kind_of(body.media_type) in wanted), accepted[0])


def _carries(body: Body, value: Any, data: Any) -> bool:
    """Whether `body` is declared for a value of this kind."""
    hints, kind = members(body.hint), kind_of(body.media_type)
    if Any in hints and kind == "json":
        return not _has_file(data)
    if isinstance(value, WireModel):
        return type(value) in hints and (kind == "multipart" or not _has_file(data))
    if _has_file(data):
        return kind == "multipart" if isinstance(data, dict) else kind in _RAW_KINDS
    return any(isinstance(data, kinds(hint)) for hint in hints)


def _has_file(data: Any) -> bool:
    return any(map(_is_file, _values(data))) if isinstance(data, dict) else _is_file(data)


def _for_patch(accepted: Sequence[Body], data: Any) -> Sequence[Body]:
    """Narrow the choice among kinds of patch: a JSON Patch is a list, and the others are objects.

    For an object, Kubernetes' own clients use its strategic merge, which keeps a list's items.
    """
    is_list = isinstance(data, list)
    best = JSON_PATCH if is_list else _STRATEGIC_MERGE_PATCH
    fitting = [body for body in accepted if essence(body.media_type) == best]
    return fitting or [b for b in accepted if essence(b.media_type) != JSON_PATCH] or accepted


async def encode(body: Body, data: Any) -> tuple[bytes | Upload, str]:
    """The content for unstructured `data`, and their content type."""
    kind = kind_of(body.media_type)
    if _is_file(data):
        if kind == "multipart" and "boundary=" not in body.media_type:
            raise RequestError("This body is a form: put the file in one of its fields.")
        file = _as_file(data, "")
        return await _open_content(file.content), _content_type(body.media_type, file)
    if kind == "json":
        return digits.dumps(data), body.media_type
    if essence(body.media_type).endswith("yaml") and isinstance(data, dict | list):
        return digits.dumps(data), body.media_type  # JSON is valid YAML.
    if kind == "lines" and isinstance(data, list):
        start = RECORD_SEPARATOR if essence(body.media_type).endswith("json-seq") else b""
        return b"".join(start + digits.dumps(item) + b"\n" for item in data), body.media_type
    if kind == "form" and isinstance(data, dict):
        found = (_form_pairs(k, v, body.parts.get(k, Part())) for k, v in data.items())
        return "&".join(pair for some in found for pair in some).encode(), body.media_type
    if kind == "multipart" and isinstance(data, dict):
        return await _multipart(data, body.parts)
    if isinstance(data, str | int | float) and kind != "multipart":
        return utf8(text(data)), _content_type(body.media_type, File("", b""))
    raise RequestError(f"A {type(data).__name__} cannot be sent as {body.media_type}.")


def _values(data: dict[str, Any]) -> Iterator[Any]:
    for value in data.values():
        yield from value if isinstance(value, list) else [value]


def _content_type(declared: str | None, file: File) -> str:
    """The file's own type, or the document's if it names just one, or a guess."""
    exact = declared if declared and not re.search("[*,]", declared) else None
    return file.content_type or exact or mimetypes.guess_type(file.name)[0] or _OCTETS


def _form_pairs(name: str, value: Any, part: Part) -> list[str]:
    as_json = kind_of(part.content_type or "") == "json" or isinstance(value, dict)
    style = part.style or ("json" if as_json and part.explode is None else None)
    return pairs(
        Parameter("query", name, value, style=style, explode=part.explode, inner=part.inner)
    )


async def _multipart(data: dict[str, Any], parts: Mapping[str, Part]) -> tuple[bytes | Upload, str]:
    boundary = os.urandom(16).hex()
    chunks: list[bytes | Upload] = []
    for key, value in data.items():
        part = parts.get(key, Part())
        for name, item in _fields(key, value, part):
            disposition = f"form-data; name={_quoted(name)}"
            if _is_file(item):
                file = _as_file(item, name)
                disposition += f"; filename={_quoted(file.name)}"
                content = await _open_content(file.content)
                content_type = _content_type(part.content_type, file)
            elif part.file:
                raise RequestError(f"{name!r} takes a file: File(name, content), bytes or a Path.")
            else:
                content, content_type = _content(item, part)
            head = f"--{boundary}\r\nContent-Disposition: {disposition}\r\n"
            if not content_type.isprintable():
                raise RequestError(f"The content type of {name!r} has a control character.")
            head += f"Content-Type: {content_type}\r\n" if content_type else ""
            chunks += [utf8(head), b"\r\n", content, b"\r\n"]
    chunks.append(f"--{boundary}--\r\n".encode())
    return join(chunks), f"multipart/form-data; boundary={boundary}"


def _fields(name: str, value: Any, part: Part) -> list[tuple[str, Any]]:
    """The parts for one field, by name. By default a list gives one part per item."""
    is_json = kind_of(part.content_type or "") == "json" and not part.file
    if isinstance(value, dict):
        is_styled = bool(part.style) or part.explode is not None
    else:
        is_joined = part.explode is False or bool(part.inner) or part.style not in (None, "form")
        is_styled = isinstance(value, list) and is_joined
    if is_styled and not (is_json or part.file or _has_file({name: value})):
        found = (pair.partition("=") for pair in _form_pairs(name, value, part))
        return [(unquote(key), unquote(item)) for key, _, item in found]
    if not isinstance(value, list) or is_json:
        return [] if value is None else [(name, value)]
    if not part.file and all(item is None for item in value):
        raise RequestError(f"{name!r} is an empty list, which a form cannot say. Leave it out.")
    return [(name, item) for item in value if item is not None]


def _content(value: Any, part: Part) -> tuple[bytes, str]:
    if isinstance(value, dict | list) or kind_of(part.content_type or "") == "json":
        return digits.dumps(value), part.content_type or "application/json"
    return utf8(text(value)), part.content_type or ""


def _quoted(name: str) -> str:
    return '"' + _UNQUOTABLE.sub(lambda found: f"%{ord(found[0]):02X}", name) + '"'


def _is_file(value: Any) -> bool:
    """Whether `value` is a `FileInput`."""
    if type(value) in (dict, list, str):  # The usual case, and much quicker.
        return False
    known = (File, bytes, bytearray, os.PathLike, AsyncIterable)
    return isinstance(value, known) or hasattr(value, "read")


def _as_file(value: Any, default_name: str) -> File:
    """A `FileInput` with a name: its own if it has one."""
    if isinstance(value, File):
        return value
    name = os.fspath(value) if isinstance(value, os.PathLike) else getattr(value, "name", None)
    return File(Path(name).name if isinstance(name, str) else default_name, value)


async def _open_content(content: Any) -> bytes | Upload:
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
