"""Converts what a server returns to our parts.

It reads plain JSON, not the SDK's models, so that one part that is off the specification does not
cost the model the others.
"""

import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from toolwire.core.parts import Content, File, Image, Text, ToolResult
from toolwire.errors import DecodeError, RequestError
from toolwire.mcp.diagnostics import MalformedReplyError
from toolwire.mcp.masking import Secrets
from toolwire.plain import to_json
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject

# Providers refuse a request with any other image format, even if it is only in the history.
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# For each method that returns content, the key that holds it.
_CONTENT_KEYS = {"tools/call": "content", "resources/read": "contents", "prompts/get": "messages"}
_ENVELOPE = ("resultType", "ttlMs", "cacheScope")
_RAW = "toolwire/raw"


async def admit_any_content(message: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
    """SDK middleware that carries a result past the SDK's validation, for `raw` to take out."""
    result = await call_next(message)
    key = _CONTENT_KEYS.get(message.method)
    if key is None or result.get("resultType", "complete") != "complete":
        return result
    envelope = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return {**envelope, key: [], "_meta": {_RAW: result}}


def raw(result: Any) -> JsonObject:
    """One of the SDK's results as the server wrote it."""
    if (written := (result.meta or {}).get(_RAW)) is None:
        written = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return dict(written)


def to_result(result: JsonObject, secrets: Secrets) -> ToolResult:
    """Convert a call's result. Its call id and name are left empty, for `dispatch` to fill in."""
    failed = str(result.pop("isError", None)).lower() in ("true", "1")
    content, structured = result.pop("content", None), result.pop("structuredContent", None)
    if structured is None and not isinstance(content, list | dict | str | None):
        raise MalformedReplyError("its result is not valid MCP")
    if structured is None and content is None:  # The data is at the top, or under another name.
        structured = {k: v for k, v in result.items() if k not in ("_meta", *_ENVELOPE)} or None
    parts = to_parts(content)
    if structured is not None and not _duplicates_text(structured, parts):
        parts.append(Text(to_json(structured)))
    empty = Text("The tool failed." if failed else "The tool returned nothing.")
    return ToolResult("", "", masked(parts, secrets, in_error=failed) or (empty,), is_error=failed)


def to_parts(content: Any) -> list[Content]:
    """One of MCP's content blocks, or a list of them."""
    blocks = content if isinstance(content, list) else [content]
    return [_part(block) for block in blocks if block is not None]


def masked(parts: list[Content], secrets: Secrets, *, in_error: bool = False) -> list[Content]:
    """`parts`, without the server's secrets in their text."""
    return [
        Text(secrets.mask(p.text, in_error=in_error)) if isinstance(p, Text) else p for p in parts
    ]


def resource_part(resource: Any) -> Content:
    """A resource that the application has read. Bytes of any type are kept."""
    match resource:
        case {"text": str(text)}:
            return Text(text)
        case {"blob": str(blob)} if data := _decoded(blob):
            kind, uri = _media_type(resource.get("mimeType")), str(resource.get("uri", ""))
            if _is_text(kind):
                return Text(data.decode(errors="replace"))
            return _viewable(data, kind, uri) or File(
                data, kind or "application/octet-stream", filename=_filename(uri)
            )
    return _part({"resource": resource})


def _part(block: Any) -> Content:
    match block:
        case str():
            return Text(block)
        case {"text": str(text)} if block.get("type", "text") == "text":
            return Text(text)
        case {"type": "image" | "audio" as kind, "data": str(data)}:
            return _media(data, block.get("mimeType"), kind)
        case {"type": "image" | "audio" as kind, "source": {"data": str(data)} as source}:
            return _media(data, source.get("media_type"), kind)
        case {"resource": {"blob": str(blob)} as resource}:
            return _media(blob, resource.get("mimeType"), str(resource.get("uri", "a resource")))
        case {"resource": {"text": str(text)} as resource}:
            return Text(f"[Resource {resource.get('uri', '')}]\n{text}")
        case {"type": "resource_link"}:
            return Text(to_json({key: value for key, value in block.items() if key != "icons"}))
        case {"type": "text", "text": value}:
            return Text(to_json(value))
    return Text(to_json(block))


def _media(encoded: str, declared: object, source: str) -> Content:
    data, kind = _decoded(encoded), _media_type(declared)
    if part := _viewable(data, kind, source):
        return part
    if data and _is_text(kind):
        return Text(f"[Resource {source}]\n{data.decode(errors='replace')}")
    what = f"{len(data)} bytes of {kind or 'an unknown type'}" if data else "empty or damaged data"
    return Text(f"[Left out: {source}, {what}, which cannot be shown to a model.]")


def _decoded(encoded: str) -> bytes:
    try:
        # Accept a data: URL prefix, whitespace, missing padding and the URL-safe alphabet.
        return base64.b64decode("".join(encoded.rpartition(",")[2].split()) + "==", b"-_")
    except ValueError:
        return b""


def _viewable(data: bytes, kind: str, source: str) -> Content | None:
    """The bytes as an image or a PDF, if they are one."""
    with suppress(RequestError):
        # Providers refuse a type that disagrees with the bytes, so detect it from the bytes.
        file = File(data, filename=_filename(source))
        return file if file.media_type == "application/pdf" else Image(data, file.media_type)
    return Image(data, kind) if data and kind in _IMAGES else None


def _media_type(declared: object) -> str:
    return str(declared or "").partition(";")[0].strip().lower().replace("image/jpg", "image/jpeg")


def _is_text(kind: str) -> bool:
    return kind.startswith("text/") or kind.endswith(("json", "xml"))


def _filename(uri: str) -> str | None:
    return uri.partition("?")[0].rpartition("/")[2] or None


def _duplicates_text(structured: Any, parts: list[Content]) -> bool:
    """Whether the text parts repeat the structured content, as servers do for older clients."""
    texts = [part.text for part in parts if isinstance(part, Text)]
    parsed = [_parsed(text) for text in texts]
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()  # SDKs wrap what is not an object, as {"result": ...}.
    return bool(texts) and any(form in (texts, parsed, *texts, *parsed) for form in forms)


def _parsed(text: str) -> Any:
    try:
        return jsonio.loads(text)
    except DecodeError:
        return text
