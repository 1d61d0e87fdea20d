"""Keeps credentials out of errors, even where a server echoes them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar

from multidict import CIMultiDict

from toolwire.errors import DecodeError, ProviderError, ToolwireError

ErrorT = TypeVar("ErrorT", bound=ToolwireError)

_SECRET_NAME = re.compile("auth|key|token|secret|passw|cookie|sig|credential", re.IGNORECASE)
# Anything shorter is a placeholder, and hiding it would garble ordinary words.
_MIN_SECRET_LENGTH = 8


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
    hidden = sorted(
        (form for form in forms if len(form) >= _MIN_SECRET_LENGTH), key=len, reverse=True
    )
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
            value = value.replace(secret, "[redacted]")
    elif isinstance(value, list):
        return [_scrub(item, secrets) for item in value]
    elif isinstance(value, dict):
        return {_scrub(key, secrets): _scrub(item, secrets) for key, item in value.items()}
    return value
