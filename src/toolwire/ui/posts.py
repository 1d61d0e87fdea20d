"""The parts of a browser's request that are used, in either protocol: a message, and decisions."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

from attrs import field, frozen

from toolwire.core.parts import Content, File, Image, Text, decode_base64
from toolwire.errors import DecodeError, RequestError
from toolwire.runtime import jsonio, structure
from toolwire.userfiles import decode_text

T = TypeVar("T")

MAX_ITEMS = 10_000
"""The most parts, messages or decisions that are read from one request."""

_CHAT_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")
_MAX_ID_LENGTH = 256
_DATA_URL = re.compile(r"data:[^,]{0,256};base64,")


class PostError(RequestError):
    """A request that is refused. Its text is for the browser."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@frozen
class Approval:
    """The user's decision about a call. `arguments` replace the call's own."""

    id: str
    approved: bool
    reason: str = ""
    arguments: dict[str, Any] | None = None


@frozen
class Answer:
    """What the browser says that a tool returned. It counts only if the browser runs that tool."""

    call_id: str
    output: Any
    is_error: bool = False


@frozen
class Post:
    """One request to go on with a chat.

    Attributes:
        request_id: The same when a request is sent again, in a protocol that has such an id.
        message_id: Of the user's message, if there is one.
        if_known: What to do if the chat has that message: "repeat" its answer, "regenerate" the
            answer, or "edit" the message.
        decides_all: The protocol requires a decision for every call that waits for approval.
        answer_id: Of the assistant's message that `answers` belong to, if the protocol says.
    """

    chat: str
    request_id: str = field(default="", kw_only=True)
    message_id: str | None = field(default=None, kw_only=True)
    content: Sequence[Content] = field(default=(), kw_only=True)
    if_known: Literal["repeat", "regenerate", "edit"] = field(default="repeat", kw_only=True)
    approvals: Sequence[Approval] = field(default=(), kw_only=True)
    answers: Sequence[Answer] = field(default=(), kw_only=True)
    decides_all: bool = field(default=False, kw_only=True)
    answer_id: str | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_chat_id(self.chat)
        for id in (self.request_id, self.message_id or ""):
            if len(id) > _MAX_ID_LENGTH or not id.isprintable():
                raise PostError(f"An id has at most {_MAX_ID_LENGTH} printable characters.")
        if self.message_id == "":
            raise PostError("The message has no id.")
        is_blank = all(isinstance(part, Text) and not part.text.strip() for part in self.content)
        if self.message_id and is_blank:
            raise PostError("The message is empty.")


def check_chat_id(id: str) -> str:
    """`id`, if it can name a chat in a URL and in a store."""
    if not _CHAT_ID.fullmatch(id):
        raise PostError("A chat's id is 1 to 128 letters, digits, hyphens and underscores.")
    return id


def read_as(model: type[T], data: Any, *lists: str) -> T:
    """A body, or JSON data from one, as a generated model. `lists` are the keys to bound."""
    try:
        data = jsonio.loads(data) if isinstance(data, bytes) else data
        for items in (data.get(key) for key in lists if isinstance(data, dict)):
            if isinstance(items, list) and len(items) > MAX_ITEMS:
                raise PostError(f"The request has a list of more than {MAX_ITEMS:,} items.", 413)
        return structure(data, model)
    except DecodeError as error:
        raise PostError(f"The request is malformed. {error}") from None


def upload_from_url(url: str, filename: str | None) -> Image | File:
    """A file in a `data:` URL. Any other URL would make the server or the provider fetch it."""
    if (prefix := _DATA_URL.match(url)) is None:
        raise PostError("A file must be sent as its bytes in base 64, not as an address or an id.")
    return upload(url[prefix.end() :], filename)


def upload(base64: str, filename: str | None) -> Image | File:
    """An image, a PDF or a text file.

    The type comes from the bytes: browsers guess it from the name, and a file that the provider
    refuses would fail every later turn too.
    """
    try:
        data = decode_base64(base64)
    except DecodeError as error:
        raise PostError(str(error)) from None
    name = re.split(r"[/\\]", filename or "")[-1][-_MAX_ID_LENGTH:] or None
    try:
        file = File(data, filename=name)
    except RequestError:  # It has no signature that we know.
        if not (text := _text_of(data)).strip():
            raise PostError("The file is empty.", 415) from None
        return File(text.encode(), "text/plain", filename=name)
    return Image(data) if file.bare_type.startswith("image/") else file


def _text_of(data: bytes) -> str:
    with suppress(UnicodeError):
        if "\0" not in (text := decode_text(data)):
            return text
    raise PostError("A file must be a PNG, JPEG, GIF or WebP image, a PDF, or Unicode text.", 415)
