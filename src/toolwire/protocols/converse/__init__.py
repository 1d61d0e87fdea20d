"""Amazon Bedrock's Converse protocol."""

from functools import cache

from toolwire.profiles.converse import ConverseQuirk as Quirk
from toolwire.protocols.base import Codec, WireProtocol
from toolwire.protocols.converse.eventstream import EventStreamFramer

__all__ = ["CONVERSE", "Quirk"]


@cache
def _codec() -> Codec:
    from toolwire.protocols.converse import request, stream

    return Codec(request.OPTIONS, request.lower, stream.Decoder)


CONVERSE = WireProtocol(
    "converse",
    dialect="bedrock",
    max_name_length=64,
    always_strict_output=True,
    framer=EventStreamFramer,
    codec=_codec,
)
"""The protocol, for a provider's `Route`."""
