"""Google's Gemini protocol."""

from enum import Enum, auto
from functools import cache

from toolwire.protocols.base import Codec, WireProtocol


@cache
def _codec() -> Codec:
    from toolwire.protocols.gemini import request, stream

    return Codec(request.OPTIONS, request.lower, stream.Decoder)


GEMINI = WireProtocol("gemini", dialect=None, max_name_length=128, strict_mode=True, codec=_codec)
"""The protocol, for a provider's `Route`."""


class Quirk(Enum):
    """Ways in which a server differs from the default."""

    NO_STORE = auto()
    """Has no `store` setting."""
    SHOW_HOSTED_CALLS = auto()
    """Allows hosted tools alongside functions only if asked to return the hosted calls."""
    VERTEX = auto()
    """Counts tokens from a request's own fields, not from a request nested in the body."""
