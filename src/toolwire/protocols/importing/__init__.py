"""Reads request bodies and message lists that were written for another SDK.

`plain` turns what the application holds into JSON. The protocol's own module reads that through the
generated models, into a `Builder`. What has no neutral form is `kept` for the same protocol.
"""

from importlib import import_module
from typing import Any

from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.protocols.base import WireProtocol

__all__ = ["from_wire"]

_PROTOCOLS = ("responses", "chat", "messages")


def from_wire(
    protocol: str | WireProtocol, body: object, *, provider: str | None = None
) -> Request[Any]:
    """A `Request`, from a request body or a list of messages in a protocol's JSON.

    What a `Request` cannot represent is kept for that protocol, or named in its `warnings`.

    Args:
        protocol: "responses", "chat" or "messages".
        body: Plain data, or JSON as text or bytes. It may hold the vendors' SDKs' own objects.
        provider: Who issued its signatures and encrypted reasoning, such as "openai". By default
            they are sent to any provider of this protocol.

    Raises:
        RequestError: `body` is not of that protocol. The message says where.
    """
    from toolwire.protocols.importing.builder import Builder

    name = protocol.name if isinstance(protocol, WireProtocol) else protocol
    if name not in _PROTOCOLS:
        raise RequestError(f'from_wire reads "responses", "chat" or "messages", not {name!r}.')
    if not isinstance(provider, str | None):
        raise RequestError('provider is a name, such as "openai" or model.provider.name.')
    builder = Builder(name, provider)
    with builder.at("the body"):
        builder.load(body)
        import_module(f"{__name__}.{name}").read(builder)
        return builder.request()
