"""The pieces that a message is made of."""

import base64
import re
from mimetypes import guess_extension, guess_type
from typing import Any, TypeAlias

from attrs import Factory, field, frozen

from toolwire.errors import DecodeError, RequestError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject


@frozen
class Replay:
    """Data to send back with a part, such as a signature. Only its own provider receives it."""

    provider: str
    protocol: str
    data: JsonObject = field(repr=False, hash=False)


@frozen
class CacheHint:
    """Asks the provider to cache the prompt up to here, for `ttl` ("5m", "1h") if given."""

    ttl: str | None = None


@frozen(kw_only=True)
class Citation:
    """A source for some text. `data` is the provider's own, complete record."""

    url: str | None = None
    title: str | None = None
    data: JsonObject = field(factory=dict, hash=False)


@frozen
class Text:
    """Visible text."""

    text: str
    citations: tuple[Citation, ...] = field(default=(), kw_only=True)
    cache: CacheHint | None = field(default=None, kw_only=True)
    replay: Replay | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise RequestError(f"Text takes a string, not {type(self.text).__name__}.")


@frozen
class Reasoning:
    """The model's reasoning or a summary of it; empty if the provider only sent it encrypted."""

    text: str
    replay: Replay | None = field(default=None, kw_only=True)


@frozen
class Refusal:
    """The model's reason for declining."""

    text: str
    replay: Replay | None = field(default=None, kw_only=True)


_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,")
_TEXTUAL = re.compile(r"text/.*|application/(.*\+|x-)?(json|xml|yaml|toml|javascript)")
_SIGNATURES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"%PDF": "application/pdf",
}


@frozen
class Media:
    """What `Image` and `File` share: bytes, a URL, or the id of a file that the provider holds.

    A `data:` URL counts as its bytes.
    """

    data: bytes | None = field(default=None, repr=lambda data: data and f"<{len(data)} bytes>")
    media_type: str | None = None
    url: str | None = field(default=None, kw_only=True)
    file_id: str | None = field(default=None, kw_only=True)
    cache: CacheHint | None = field(default=None, kw_only=True)
    replay: Replay | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        kind = type(self).__name__
        if self.data is None and (inline := _DATA_URL.match(self.url or "")):
            object.__setattr__(self, "data", decode_base64(inline.string[inline.end() :]))
            object.__setattr__(self, "media_type", self.media_type or inline[1] or None)
            object.__setattr__(self, "url", None)
        if [self.data, self.url, self.file_id].count(None) != 2:
            raise RequestError(f"{kind} takes exactly one of data, url and file_id.")
        if self.data is None:
            return
        if not isinstance(self.data, bytes):
            raise RequestError(f"{kind} data must be bytes; pass an address as url=.")
        if self.media_type is None:
            object.__setattr__(self, "media_type", _detect_media_type(self.data, kind))

    @property
    def bare_type(self) -> str:
        """The media type without parameters, or else a guess from the URL; it may be empty."""
        name = re.split("[?#]", self.url or self.file_id or "")[0].rpartition("/")[2]
        return (self.media_type or guess_type(name)[0] or "").partition(";")[0].strip().lower()

    @property
    def is_text(self) -> bool:
        """Whether the media type is textual, such as `text/plain` or JSON."""
        return _TEXTUAL.fullmatch(self.bare_type) is not None

    def as_text(self) -> str | None:
        """The bytes as text, if there are some and they are UTF-8."""
        try:
            return None if self.data is None else self.data.decode("utf-8-sig")
        except UnicodeDecodeError:
            return None

    def base64(self) -> str:
        """The bytes in base 64."""
        return base64.b64encode(self.data or b"").decode()

    def data_url(self) -> str:
        """The bytes as a `data:` URL."""
        return f"data:{self.media_type};base64,{self.base64()}"


def decode_base64(text: str) -> bytes:
    """Decode standard or URL-safe base64, with or without padding and line breaks."""
    text = "".join(text.split()).rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise DecodeError("The data of an image, file or sound is not base 64.") from None


def _detect_media_type(data: bytes, kind: str) -> str:
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    for signature, media_type in _SIGNATURES.items():
        if data.startswith(signature):
            return media_type
    raise RequestError(f"Cannot tell this {kind}'s format from its bytes; pass media_type=.")


@frozen
class Image(Media):
    """A picture. `detail` is for providers that can read one at several resolutions."""

    detail: str | None = field(default=None, kw_only=True)


@frozen
class File(Media):
    """A document, such as a PDF. `cite` asks for citations from it, where the provider can."""

    filename: str | None = field(default=None, kw_only=True)
    cite: bool = field(default=False, kw_only=True)

    @property
    def name(self) -> str:
        """The file name, or a generated one for providers that require a name."""
        return self.filename or f"file{guess_extension(self.media_type or '') or ''}"


def _arguments_as_json(call: "ToolCall") -> str:
    return jsonio.dumps(call.arguments or {}).decode()


@frozen
class ToolCall:
    """The model's request to run a tool.

    Attributes:
        arguments: Parsed, in the shape of the tool's own schema. `None` if they are not a
            JSON object, as for a freeform call.
        raw_arguments: The text that the model wrote. Later requests send this back.
        freeform: The call is to a `FreeformTool`, and `raw_arguments` is its input.
        complete: False if the reply was cut off inside the call. Such a call is never run.
    """

    id: str
    name: str
    arguments: dict[str, Any] | None = field(hash=False)
    raw_arguments: str = Factory(_arguments_as_json, takes_self=True)
    freeform: bool = field(default=False, kw_only=True)
    complete: bool = field(default=True, kw_only=True)
    replay: Replay | None = field(default=None, kw_only=True)


Content: TypeAlias = Text | Image | File


@frozen
class ToolResult:
    """The answer to a `ToolCall`."""

    call_id: str
    name: str
    content: tuple[Content, ...]
    is_error: bool = field(default=False, kw_only=True)
    cache: CacheHint | None = field(default=None, kw_only=True)

    @property
    def text(self) -> str:
        """The text parts, a line each."""
        return "\n".join([part.text for part in self.content if isinstance(part, Text)])

    def flagged_content(self) -> tuple[Content, ...]:
        """The content, prefixed with "Error" if it is one, for protocols with no error flag."""
        if not self.is_error:
            return self.content
        if self.content and isinstance(first := self.content[0], Text):
            return (Text(f"Error: {first.text}"), *self.content[1:])
        return (Text("Error"), *self.content)


@frozen
class HostedItem:
    """Something that only its provider understands, such as a web search that it ran."""

    kind: str
    replay: Replay


Part: TypeAlias = Text | Reasoning | Refusal | Image | File | ToolCall | ToolResult | HostedItem
