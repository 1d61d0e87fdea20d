"""Converting the result of an MCP tool call to a `ToolResult`."""

import base64
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from toolwire.core.parts import Content, File, Image, Text, ToolResult
from toolwire.errors import DecodeError, RequestError
from toolwire.plain import to_json
from toolwire.runtime import jsonio

if TYPE_CHECKING:
    from mcp.types import CallToolResult, ContentBlock

# Providers refuse a request with any other image format, even if it is only in the history.
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def to_result(result: "CallToolResult") -> ToolResult:
    """Convert a result. Its call id and name are left empty, for `dispatch` to fill in."""
    parts = [_part(block) for block in result.content]
    if result.structured_content is not None and not _duplicates_text(
        result.structured_content, parts
    ):
        parts.append(Text(to_json(result.structured_content)))
    empty = Text("The tool failed." if result.is_error else "The tool returned nothing.")
    return ToolResult("", "", (*parts,) or (empty,), is_error=bool(result.is_error))


def _part(block: "ContentBlock") -> Content:
    if block.type == "text":
        return Text(block.text)
    if block.type == "image" or block.type == "audio":
        return _media(block.data, block.mime_type, block.type)
    if block.type == "resource_link":
        link = block.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"icons"})
        return Text(jsonio.dumps(link).decode())
    resource = block.resource
    if hasattr(resource, "blob"):
        return _media(resource.blob, resource.mime_type or "", str(resource.uri))
    return Text(f"[Resource {resource.uri}]\n{resource.text}")


def _media(encoded: str, declared: str, source: str) -> Content:
    kind = declared.partition(";")[0].strip().lower().replace("image/jpg", "image/jpeg")
    try:
        # Accept a data: URL prefix, whitespace, missing padding and the URL-safe alphabet.
        data = base64.b64decode("".join(encoded.rpartition(",")[2].split()) + "==", b"-_")
    except ValueError:
        data = b""
    with suppress(RequestError):
        # Providers refuse a type that disagrees with the bytes, so detect it from the bytes.
        file = File(data, filename=source.rpartition("/")[2] or None)
        return file if file.media_type == "application/pdf" else Image(data, file.media_type)
    if data and kind in _IMAGES:
        return Image(data, kind)
    if data and (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        return Text(f"[Resource {source}]\n{data.decode(errors='replace')}")
    what = f"{len(data)} bytes of {kind or 'an unknown type'}" if data else "empty or damaged data"
    return Text(f"[Left out: {source}, {what}, which cannot be shown to a model.]")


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
