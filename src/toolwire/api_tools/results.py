"""Turns an API's reply into a result for a model: compact, without secrets, and not too long."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from html.entities import html5
from typing import Any
from urllib.parse import quote, quote_plus

from toolwire.errors import DecodeError, ProviderError
from toolwire.runtime import digits
from toolwire.runtime.openapi import RawResponse
from toolwire.runtime.openapi.replies import decode_text
from toolwire.runtime.transport.redaction import in_base64

_REDACTED = "[redacted]"
# A shorter value is a placeholder, and hiding it would garble ordinary words.
_MIN_SECRET_LENGTH = 4
# A shorter secret may be part of an ordinary word, so it is hidden only where it stands alone.
_DISTINCTIVE_LENGTH = 8
_URL_SAFE = {"+": "-", "/": "_"}  # The other alphabet of base64.
_MIN_SHARE = 200  # Of a cut object, fewer members are shown rather than less than this of each.
_NOTHING = object()  # What is left of a value for which there is no room.


def reply_text(reply: RawResponse[Any]) -> str:
    """The body of a successful reply. JSON loses its indentation, which costs tokens."""
    if not reply.content.strip():
        place = f" Location: {reply.headers['location']}" if "location" in reply.headers else ""
        return f"HTTP {reply.status}, with no content.{place}"
    try:
        text = decode_text(reply.content, reply.headers.get("content-type", ""))
    except DecodeError:
        size = len(reply.content)
        return f"HTTP {reply.status}, with {size:,} bytes of binary data, which cannot be shown."
    try:
        return _json(digits.loads(text.encode(), always=True))
    except DecodeError:
        return text


def error_text(error: ProviderError) -> str:
    """The status and message, and the body if it says more, such as which field is wrong."""
    text = f"HTTP {error.status}: {error.message}"
    body = error.body
    if isinstance(body, dict | list) and error.message.startswith(("{", "[")):
        return f"HTTP {error.status}: {_json(body)}"  # The message is an excerpt.
    if isinstance(body, dict) and list(body.values()) != [error.message]:
        return f"{text}\n{_json(body)}"
    return text


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """`text` without `secrets`: plain, escaped for a URL, JSON or HTML, or in base64 or hex."""
    # The last word is the token of "Bearer <token>".
    known = {form for secret in secrets for form in (secret, secret.rpartition(" ")[2])}
    for secret in sorted(known, key=len, reverse=True):
        if len(secret) >= _DISTINCTIVE_LENGTH:
            # One at a time, since a pattern that starts with plain text is found much faster.
            for pattern in ("".join(map(_spellings, secret)), *_encodings(secret)):
                text = re.sub(pattern, _REDACTED, text)
        elif len(secret) >= _MIN_SECRET_LENGTH:
            text = re.sub(rf"(?<!\w){''.join(map(_spellings, secret))}(?!\w)", _REDACTED, text)
    return text


@lru_cache(maxsize=256)
def _spellings(character: str) -> str:
    """A pattern for one character, however it is escaped, and however many times."""
    if character.isascii() and character.isalnum():
        return character
    code, data = ord(character), character.encode(errors="surrogatepass")
    escapes = [
        rf"\\{{0,8}}{re.escape(character)}",
        "".join(f"%(?:25){{0,3}}{byte:02x}" for byte in data),
        rf"\\{{1,8}}(?:u{code:04x}|x{code:02x})",
        f"&#0{{0,4}}{code};|&#x0{{0,4}}{code:x};",
        *(f"&{name}" for name, meant in html5.items() if meant == character and ";" in name),
        *{" ": [r"\+", "%2b"], "+": [" ", "%20"]}.get(character, []),
    ]
    return f"(?i:{'|'.join(escapes)})"


def _encodings(secret: str) -> Iterator[str]:
    """Patterns for a secret with its letters encoded too."""
    data = secret.encode(errors="surrogatepass")
    yield f"(?i:{data.hex()}|%{data.hex('%')})"
    for escape in (r"\\{{1,8}}u{:04x}", r"\\{{1,8}}x{:02x}", "&#0*{};", "&#x0*{:x};"):
        yield f"(?i:{''.join(escape.format(ord(character)) for character in secret)})"
    # An opaque cursor is often a URL or JSON in base64.
    in_urls = (form.encode() for form in (quote(data), quote(data, safe=""), quote_plus(data)))
    for form in dict.fromkeys([data, *in_urls, data.replace(b"/", rb"\/")]):
        for text in in_base64(form):
            yield "".join(
                f"(?:{_URL_SAFE[c]}|{_spellings(c)})" if c in _URL_SAFE else c for c in text
            )


def cut(text: str, max_chars: int) -> str:
    """`text`, or as much as fits with a note. JSON stays valid, and keeps its small members."""
    if len(text) <= max_chars:
        return text
    try:
        value = digits.loads(text.encode(), always=True)
    except DecodeError:
        note = f"[Cut: this is the first {max_chars:,} of {len(text):,} characters. Ask for less.]"
        return f"{text[:max_chars]}\n{note}"
    result = {
        "cut": f"Only part of {len(text):,} characters is shown. Ask for less.",
        "result": None,
    }
    kept = _fitted(value, max(max_chars - len(_json(result)), max_chars // 2))
    return _json(result | {"result": None if kept is _NOTHING else kept})


def _fitted(value: Any, room: int) -> Any:
    """As much of `value` as takes `room` characters: a list's first items, or a string's start."""
    if len(_json(value)) <= room:
        return value
    if room < len('"…"') or not isinstance(value, str | list | dict):
        return _NOTHING
    if isinstance(value, str):
        start = value[:room]
        while (excess := len(_json(start + "…")) - room) > 0:
            start = start[: -max(excess // 6, 1)]  # An escape takes up to six characters.
        return start + "…"
    return (
        _fitted_list(value, room - 1) if isinstance(value, list) else _fitted_dict(value, room - 1)
    )


def _fitted_list(items: list[Any], room: int) -> list[Any]:
    left = room
    for count, item in enumerate(items):
        if (left := left - len(_json(item)) - 1) < 0:
            if count:
                return items[:count]
            break
    first = _fitted(items[0], room - 1)
    return [] if first is _NOTHING else [first]


def _fitted_dict(members: dict[str, Any], room: int) -> dict[str, Any]:
    """Small members, such as a cursor, stay whole. The larger ones share what is left."""
    sizes = {key: len(_json([key, value])) - 2 for key, value in members.items()}
    kept = {}
    for index, key in enumerate(sorted(members, key=sizes.__getitem__)):
        label = len(_json(key)) + len(":,")
        share = max(room // (len(members) - index), min(room, _MIN_SHARE))
        if (value := _fitted(members[key], share - label)) is not _NOTHING:
            kept[key] = value
            room -= label + len(_json(value))
    return {key: kept[key] for key in members if key in kept}


def _json(value: Any) -> str:
    return digits.dumps(value).decode()
