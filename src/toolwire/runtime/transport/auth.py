"""An HTTP request as a value, and the ways to put credentials on one."""

import asyncio
import base64
import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from attrs import field, frozen
from yarl import URL

from toolwire.errors import ConfigurationError
from toolwire.runtime.transport.uploads import Upload

Secret: TypeAlias = str | Callable[[], str | Awaitable[str]]
"""A key, or a function that gives a fresh token before each attempt."""

Auth: TypeAlias = Callable[["HttpRequest"], Awaitable[Mapping[str, str]]]
"""Gives the headers that authenticate a request. It is called before each attempt."""


def public_url(url: str) -> str:
    """`url` without the parts that can hold credentials."""
    return str(URL(url, encoded=True).with_user(None).with_query(None))


@frozen
class HttpRequest:
    """What to send.

    Attributes:
        url: Already percent-encoded. It goes out as it is.
        repeatable: False if the request creates or changes something, so that it must not be
            sent again once the server may have read it.
        upload: A streamed body, in place of `body`.
    """

    method: str
    url: str = field(repr=public_url)
    headers: Mapping[str, str] = field(factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)
    auth: Auth | None = field(default=None, repr=False)
    repeatable: bool = field(default=True, kw_only=True, repr=False)
    upload: Upload | None = field(default=None, kw_only=True, repr=False)


@frozen
class HeaderAuth:
    """A secret in one header; by default, a bearer token."""

    secret: Secret = field(repr=False)
    header: str = "authorization"
    prefix: str = "Bearer "

    async def __call__(self, request: HttpRequest) -> Mapping[str, str]:
        return {self.header: self.prefix + await reveal(self.secret)}


def basic_auth(user: str, password: str) -> HeaderAuth:
    """HTTP basic authentication."""
    return HeaderAuth(base64.b64encode(f"{user}:{password}".encode()).decode(), prefix="Basic ")


async def reveal(secret: Secret) -> str:
    """The text of a secret. A plain function may block, so it runs in a thread."""
    value: object = secret
    if callable(secret):
        is_async = inspect.iscoroutinefunction(secret)
        value = secret() if is_async else await asyncio.to_thread(secret)
    if not isinstance(value, str) and inspect.isawaitable(value):  # The first check is quicker.
        value = await value
    if not isinstance(value, str) or not value.strip():
        raise ConfigurationError("A key or token must be a string that is not empty.")
    return value.strip()  # Keys read from files end in a newline.
