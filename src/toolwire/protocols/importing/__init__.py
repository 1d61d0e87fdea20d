"""Reads request bodies and message lists that were written for another SDK.

Each protocol's `importing` module reads its JSON through the generated models, into a `Builder`.
Settings that `Request` has no field for are kept for the same protocol, as `KeptSettings`.
"""

from typing import Any

from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.importing.builder import Builder

__all__ = ["from_wire"]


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
    name = protocol.name if isinstance(protocol, WireProtocol) else protocol
    if name == "responses":
        from toolwire.protocols.responses.importing import read
    elif name == "chat":
        from toolwire.protocols.chat.importing import read
    elif name == "messages":
        from toolwire.protocols.messages.importing import read
    else:
        raise RequestError(f'protocol is "responses", "chat" or "messages", not {name!r}.')
    if not isinstance(provider, str | None):
        raise RequestError('provider is a name, such as "openai" or model.provider.name.')
    builder = Builder(name, provider)
    try:
        with builder.at("the body"):
            read(builder, body)
            return builder.request()
    except RequestError as error:
        raise RequestError(*error.args) from None  # Not the builder's private subclass.
