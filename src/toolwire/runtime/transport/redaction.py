"""Keeps credentials out of errors, even where a server echoes them."""

import base64
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

from multidict import CIMultiDict

from toolwire.errors import DecodeError, ProviderError, ToolwireError

ErrorT = TypeVar("ErrorT", bound=ToolwireError)

_REDACTED = "[redacted]"
_SECRET_NAME = re.compile("auth|key|token|secret|passw|cookie|sig|credential", re.IGNORECASE)
# A shorter value is a placeholder, and hiding it would garble ordinary words.
_MIN_SECRET_LENGTH = 4
# A shorter secret may be part of an ordinary word, so it is hidden only where it stands alone.
_DISTINCTIVE_LENGTH = 8


def secrets_in(fields: Iterable[tuple[str, str]]) -> list[str]:
    """The values of those headers or query parameters whose names suggest a credential."""
    return [value for name, value in fields if _suggests_secret(name)]


@lru_cache(maxsize=256)
def _suggests_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def redact(error: ErrorT, secrets: Iterable[str]) -> ErrorT:
    """Remove `secrets` from `error`, in place."""
    # The last word is the token of "Bearer <token>".
    forms = {form for secret in secrets for form in (secret, secret.rpartition(" ")[2])}
    forms = {form for form in forms if len(form) >= _MIN_SECRET_LENGTH}
    forms |= {quote(form, safe="", errors="replace") for form in forms}
    hidden = sorted(forms, key=len, reverse=True)
    error.args = tuple(_scrub(arg, hidden) for arg in error.args)
    if isinstance(error, ProviderError):
        for name in ("message", "code", "param", "request_id", "body"):
            setattr(error, name, _scrub(getattr(error, name), hidden))
        error.upstream_message = _scrub(error.upstream_message, hidden)
        if error.headers:
            error.headers = CIMultiDict((k, _scrub(v, hidden)) for k, v in error.headers.items())
    if isinstance(error, DecodeError):
        error.body = _scrub(error.body, hidden)
    return error


def _scrub(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            if len(secret) >= _DISTINCTIVE_LENGTH:
                value = value.replace(secret, _REDACTED)
            elif secret in value:
                value = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _REDACTED, value)
    elif isinstance(value, list):
        return [_scrub(item, secrets) for item in value]
    elif isinstance(value, dict):
        return {_scrub(key, secrets): _scrub(item, secrets) for key, item in value.items()}
    return value


def in_base64(secret: bytes) -> list[str]:
    """How `secret` looks inside longer base64 text, at each of its three possible alignments."""
    forms = []
    for before in range(3):
        encoded = base64.b64encode(bytes(before) + secret).decode()
        forms.append(encoded[(before * 4 + 2) // 3 : (before + len(secret)) * 4 // 3])
    return forms
