"""The pieces that a message is made of."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from mimetypes import guess_extension, guess_type
from typing import Any, Literal, Self, TypeAlias, get_args

from attrs import evolve, field, frozen

from toolwire.core import checks
from toolwire.core.readonly import Copyable, Immutable, read_only
from toolwire.errors import DecodeError, RequestError
from toolwire.plain import consume, to_json, to_plain
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject


@frozen
class Replay(Immutable, Copyable):
    """Data to send back with a part, such as a signature. Only its own provider receives it.

    Attributes:
        account: A fingerprint of the account or resource that can read it, where that matters.
    """

    provider: str = field(validator=checks.string)
    protocol: str = field(validator=checks.string)
    data: JsonObject = field(
        repr=False, hash=False, converter=read_only, validator=checks.takes(dict, "a dict")
    )
    account: str | None = field(
        default=None, kw_only=True, eq=False, repr=False, validator=checks.optional_string
    )


@frozen
class CacheHint:
    """Asks the provider to cache the prompt up to here, for `ttl` ("5m", "1h") if given."""

    ttl: str | None = field(default=None, validator=checks.takes(str | None, 'like "5m" or "1h"'))


def to_cache_hint(value: bool | CacheHint | None) -> CacheHint | None:
    """`True` as a hint with the provider's default lifetime, and `False` as no hint."""
    return (CacheHint() if value else None) if isinstance(value, bool) else value


check_cache_hint = checks.takes(CacheHint | None, 'True, False or a CacheHint(ttl="1h")')

_replay = checks.takes(Replay | None, "a Replay or None")


@frozen(kw_only=True)
class Citation(Immutable):
    """A source for some text. `data` is the provider's own, complete record."""

    url: str | None = field(default=None, validator=checks.optional_string)
    title: str | None = field(default=None, validator=checks.optional_string)
    data: JsonObject = field(
        factory=dict, hash=False, converter=read_only, validator=checks.takes(dict, "a dict")
    )


@frozen
class Text(Copyable):
    """Visible text."""

    text: str
    citations: tuple[Citation, ...] = field(default=(), kw_only=True, converter=checks.to_tuple)
    cache: CacheHint | None = field(
        default=None, kw_only=True, converter=to_cache_hint, validator=check_cache_hint
    )
    replay: Replay | None = field(default=None, kw_only=True, validator=_replay)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise checks.wrong_type(self, "text", "a string", self.text)
        for citation in self.citations:
            if not isinstance(citation, Citation):
                raise checks.wrong_type(self, "citations", "Citations", citation)


_set_text, _set_citations, _set_cache, _set_replay = (
    vars(Text)[name].__set__ for name in ("text", "citations", "cache", "replay")
)


def plain_text(text: str) -> Text:
    """`Text(text)` without the checks of its other fields, which take most of the time."""
    part = object.__new__(Text)
    _set_text(part, text)
    _set_citations(part, ())
    _set_cache(part, None)
    _set_replay(part, None)
    return part


@frozen
class Reasoning(Copyable):
    """The model's reasoning or a summary of it; empty if the provider only sent it encrypted."""

    text: str = field(validator=checks.string)
    replay: Replay | None = field(default=None, kw_only=True, validator=_replay)


@frozen
class Refusal(Copyable):
    """The model's reason for declining."""

    text: str = field(validator=checks.string)
    replay: Replay | None = field(default=None, kw_only=True, validator=_replay)


_DATA_URL = r"data:([^;,]*)[^,]*;base64,"
_TEXTUAL = r"text/.*|application/(.*\+|x-)?(json|xml|yaml|toml|javascript)"
_SIGNATURES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"%PDF": "application/pdf",
}


@frozen
class Upload:
    """Where `Client.upload` put a file, and until when, in seconds since 1970.

    Attributes:
        account: A fingerprint of the key or Azure resource that it was uploaded with.
    """

    provider: str = field(validator=checks.string)
    expires_at: float | None = field(default=None, validator=checks.optional_number)
    account: str | None = field(default=None, repr=False, validator=checks.optional_string)


@frozen
class Media(Copyable):
    """What `Image` and `File` share: bytes, a URL, or the id of a file that the provider holds.

    A `data:` URL counts as its bytes. `upload` is set on a reference from `Client.upload`.
    """

    data: bytes | None = field(default=None, repr=lambda data: data and f"<{len(data)} bytes>")
    media_type: str | None = field(default=None, validator=checks.optional_string)
    url: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    file_id: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    upload: Upload | None = field(
        default=None, kw_only=True, validator=checks.takes(Upload | None, "an Upload or None")
    )
    cache: CacheHint | None = field(
        default=None, kw_only=True, converter=to_cache_hint, validator=check_cache_hint
    )
    replay: Replay | None = field(default=None, kw_only=True, validator=_replay)

    def __attrs_post_init__(self) -> None:
        kind = type(self).__name__
        if self.data is None and (inline := re.match(_DATA_URL, self.url or "")):
            object.__setattr__(self, "data", decode_base64(inline.string[inline.end() :]))
            object.__setattr__(self, "media_type", self.media_type or inline[1] or None)
            object.__setattr__(self, "url", None)
        if [self.data, self.url, self.file_id].count(None) != 2:
            raise RequestError(f"{kind} takes exactly one of data, url and file_id.")
        if self.data is None:
            return
        if isinstance(self.data, bytearray | memoryview):
            object.__setattr__(self, "data", bytes(self.data))
        if not isinstance(self.data, bytes):
            raise RequestError(
                f"{kind} data must be bytes, such as path.read_bytes(); pass an address as url=."
            )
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
        return re.fullmatch(_TEXTUAL, self.bare_type) is not None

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

    detail: str | None = field(default=None, kw_only=True, validator=checks.optional_string)


@frozen
class File(Media):
    """A document, such as a PDF. `cite` asks for citations from it, where the provider can."""

    filename: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    cite: bool = field(default=False, kw_only=True, validator=checks.flag)

    @property
    def name(self) -> str:
        """The file name, or a generated one for providers that require a name."""
        return self.filename or f"file{guess_extension(self.media_type or '') or ''}"


def _to_arguments(value: Mapping[str, Any] | str | None) -> dict[str, Any] | None:
    if value is None or isinstance(value, dict | Mapping):
        arguments: dict[str, Any] | None = read_only(value)
        return arguments
    if isinstance(value, str) and (parsed := _parse_object(value.strip() or "{}")) is not None:
        return parsed
    found = "other text" if isinstance(value, str) else type(value).__name__
    raise RequestError(
        f"ToolCall's arguments must be a dict or a JSON object's text, not {found}. "
        "For text that is no such object, write ToolCall(id, name, None, text)."
    )


def _parse_object(text: str) -> dict[str, Any] | None:
    with suppress(DecodeError):
        if isinstance(parsed := read_only(jsonio.loads(text)), dict):
            return parsed
    return None


@frozen
class ToolCall(Immutable, Copyable):
    """The model's request to run a tool.

    Change one with `with_arguments`. Evolving either form of the arguments changes the other too.

    Attributes:
        arguments: Parsed, in the shape of the tool's own schema. `None` if they are not a
            JSON object, as for a freeform call.
        raw_arguments: The text that the model wrote. Later requests send this back.
        freeform: The call is to a `FreeformTool`, and `raw_arguments` is its input.
        complete: False if the reply was cut off inside the call. Such a call is never run.
        namespace: That of the tool, if it has one.
    """

    id: str = field(validator=checks.string)
    name: str = field(validator=checks.string)
    arguments: dict[str, Any] | None = field(hash=False, converter=_to_arguments)
    raw_arguments: str = field(default=None, validator=checks.optional_string)
    freeform: bool = field(default=False, kw_only=True, validator=checks.flag)
    complete: bool = field(default=True, kw_only=True, validator=checks.flag)
    replay: Replay | None = field(default=None, kw_only=True, validator=_replay)
    namespace: str | None = field(default=None, kw_only=True, validator=checks.optional_string)
    # Both forms of the arguments. `evolve` passes on the old pair, to show which one it changed.
    _written: tuple[bytes, str] | None = field(default=None, kw_only=True, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        encoded, raw = jsonio.dumps(self.arguments or {}), self.raw_arguments
        old_encoded, old_raw = self._written or (encoded, raw)
        if raw is None or (encoded != old_encoded and raw == old_raw and not self.freeform):
            object.__setattr__(self, "raw_arguments", encoded.decode())
        elif raw != old_raw and encoded == old_encoded and not self.freeform:
            object.__setattr__(self, "arguments", _parse_object(raw))
            encoded = jsonio.dumps(self.arguments or {})
        object.__setattr__(self, "_written", (encoded, self.raw_arguments))

    def with_arguments(self, arguments: Mapping[str, Any] | str) -> Self:
        """This call with other arguments, or a freeform call with other input."""
        if self.freeform:
            return evolve(self, raw_arguments=arguments)  # type: ignore[arg-type]
        return evolve(self, arguments=arguments, raw_arguments=None, written=None)  # type: ignore[arg-type]


Content: TypeAlias = Text | Image | File


def to_content(result: object) -> tuple[Content, ...]:
    """What a tool returned, as parts."""
    if isinstance(result, str):
        return (Text(result),)
    if isinstance(result, Content):
        return (result,)
    if isinstance(result, list | tuple) and any(isinstance(item, Content) for item in result):
        return tuple([part for item in result for part in to_content(item)])
    return (Text(to_json(result)),)


def plain_or_content(item: object) -> Any:
    """An item of a lazy result as plain data, unless it is text, an image or a file."""
    return item if isinstance(item, Content) else to_plain(item)


def _to_result_content(value: object) -> tuple[Content, ...]:
    if isinstance(value, str):
        return (plain_text(value),)
    if isinstance(value, Iterator):
        value = consume(value, plain_or_content)
    if isinstance(value, list | tuple) and all(isinstance(item, str | Content) for item in value):
        return tuple([Text(item) if isinstance(item, str) else item for item in value])
    return to_content(value)


Outcome: TypeAlias = Literal["ok", "error", "declined", "interrupted"]


@frozen
class ToolResult:
    """The answer to a `ToolCall`. `content` takes text, images and files, or any value as JSON."""

    call_id: str = field(validator=checks.string)
    name: str = field(validator=checks.string)
    content: tuple[Content, ...] = field(converter=_to_result_content)
    is_error: bool = field(default=False, kw_only=True, validator=checks.flag)
    cache: CacheHint | None = field(
        default=None, kw_only=True, converter=to_cache_hint, validator=check_cache_hint
    )
    # Only "declined" and "interrupted" are kept, since `is_error` tells the other two apart.
    _outcome: Outcome | None = field(
        default=None, kw_only=True, alias="outcome", validator=checks.optional_string
    )

    def __attrs_post_init__(self) -> None:
        if (outcome := self._outcome) is None:
            return
        if outcome not in get_args(Outcome):
            raise RequestError(f"A result's outcome is one of {', '.join(get_args(Outcome))}.")
        object.__setattr__(self, "is_error", outcome != "ok")
        if outcome in ("ok", "error"):
            object.__setattr__(self, "_outcome", None)

    @property
    def outcome(self) -> Outcome:
        """A "declined" call never ran. An "interrupted" one began, and may have had its effect."""
        return self._outcome or ("error" if self.is_error else "ok")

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
class HostedItem(Copyable):
    """Something that only its provider understands, such as a web search that it ran."""

    kind: str = field(validator=checks.string)
    replay: Replay = field(validator=checks.takes(Replay, "a Replay"))


Part: TypeAlias = Text | Reasoning | Refusal | Image | File | ToolCall | ToolResult | HostedItem
"""A piece of a message's content."""
