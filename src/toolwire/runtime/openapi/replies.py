"""Reading a whole reply as the type that the document declares for its status and media type."""

from collections.abc import Mapping
from contextlib import suppress
from email.message import Message
from typing import Any, TypeAlias, TypeVar

from toolwire.errors import DecodeError
from toolwire.runtime import jsonio
from toolwire.runtime.codec import structurer
from toolwire.runtime.openapi.media import essence, kind_of
from toolwire.runtime.transport.reply import HttpReply

T = TypeVar("T")

Returns: TypeAlias = Mapping[str, Mapping[str, Any]]
"""By status and then by media type, the type of a successful reply."""

_NO_BODY = (204, 205, 304)


def for_status(table: Mapping[str, T], status: int) -> T | None:
    """The entry for a status, for its range, or the default."""
    keys = (str(status), f"{status // 100}XX", "default")
    return next((table[key] for key in keys if key in table), None)


async def read(reply: HttpReply, returns: Returns) -> Any:
    """The body of a successful reply."""
    content = await reply.read_all()
    declared = for_status(returns, reply.status)
    if declared is None:  # For example, a server answers 201 where its document says 200.
        declared = next(filter(None, returns.values()), {})
    if reply.status in _NO_BODY:
        return None
    content_type = reply.headers.get("content-type", "")
    if not declared:
        return _untyped(content, content_type, reply)
    media_type = _closest(declared, content_type)
    hint = declared[media_type]
    if hint is bytes:
        return content
    if hint is Any:
        return _untyped(content, content_type, reply)
    if hint is str:
        # "A JSON string" is how documents often describe a body that is plain text.
        if kind_of(media_type) == "json" and content.lstrip().startswith(b'"'):
            with suppress(DecodeError):
                return jsonio.loads(content)
        return _text(content, content_type)
    try:
        data = jsonio.loads(content, reply.limits.max_depth)
    except DecodeError as error:
        found = f"{len(content)} bytes of {essence(content_type)[:80]!r}"
        raise type(error)(f"The reply (HTTP {reply.status}) is {found}. {error}") from None
    return None if data is None else structurer(hint, lenient=True)(data)


def _closest(declared: Mapping[str, Any], content_type: str) -> str:
    def distance(media_type: str) -> tuple[bool, bool]:
        same = essence(media_type) == essence(content_type)
        return not same, kind_of(media_type) != kind_of(content_type)

    return min(declared, key=distance)


def _untyped(content: bytes, content_type: str, reply: HttpReply) -> Any:
    if not content:
        return None
    kind = kind_of(content_type)
    if kind == "json":
        return jsonio.loads(content, reply.limits.max_depth)
    return _text(content, content_type) if kind == "text" else content


def _text(content: bytes, content_type: str) -> str:
    header = Message()
    header["content-type"] = content_type
    try:
        return content.decode(header.get_content_charset("utf-8"))
    except (LookupError, ValueError):
        raise DecodeError(
            "The reply is not text in its stated charset. If it is meant to be bytes, give the "
            "response `format: binary` with an overlay."
        ) from None
