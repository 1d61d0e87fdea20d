"""Amazon Bedrock's Converse protocol."""

from toolwire.profiles.converse import ConverseQuirk as Quirk
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.converse.eventstream import EventStreamFramer

__all__ = ["CONVERSE", "Quirk"]

CONVERSE = WireProtocol(
    "converse",
    dialect="bedrock",
    max_name_length=64,
    always_strict_output=True,
    framer=EventStreamFramer,
)
"""The protocol, for a provider's `Route`."""
