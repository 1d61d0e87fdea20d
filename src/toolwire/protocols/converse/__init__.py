"""Amazon Bedrock's Converse protocol."""

from enum import Enum, auto

from toolwire.protocols.base import WireProtocol
from toolwire.runtime.eventstream import EventStreamFramer

CONVERSE = WireProtocol(
    "converse",
    dialect="bedrock",
    max_name_length=64,
    always_strict_output=True,
    framer=EventStreamFramer,
)


class Quirk(Enum):
    """Where a model departs from what we send by default."""

    CACHE_POINTS = auto()
    """Takes cache hints on the system text and on messages."""
