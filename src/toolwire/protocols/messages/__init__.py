"""Anthropic's Messages protocol."""

from enum import Enum, auto
from functools import cache

from toolwire.protocols.base import Codec, NativeSearch, WireProtocol


@cache
def _codec() -> Codec:
    from toolwire.protocols.messages import request, stream

    return Codec(request.OPTIONS, request.lower, stream.Decoder)


def _search() -> NativeSearch:
    from toolwire.protocols.messages.search import SEARCH

    return SEARCH


MESSAGES = WireProtocol(
    "messages",
    dialect="anthropic",
    max_name_length=128,
    always_strict_output=True,
    codec=_codec,
    search=_search,
)
"""The protocol, for a provider's `Route`."""

VERSION_HEADER = {"anthropic-version": "2023-06-01"}
"""What every request to Anthropic's API carries."""

CONTAINER = "container"
"""The kind of the `HostedItem` whose replay data has the `id` of a reply's code container."""


class Quirk(Enum):
    """Ways in which a server differs from the default."""

    VERTEX = auto()
    """Takes the model in the path, and the protocol's version in the body."""
    UNSIGNED_THINKING = auto()
    """Does not sign its thinking, and takes it back unsigned."""
