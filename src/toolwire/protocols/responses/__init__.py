"""OpenAI's Responses protocol."""

from enum import Enum, auto

from toolwire.protocols.base import WireProtocol

RESPONSES = WireProtocol(
    "responses", dialect="openai", max_name_length=128, stateful=True, echoes_tools_in="response"
)
"""The protocol, for a provider's `Route`."""


class Quirk(Enum):
    """Ways in which a server differs from the default."""

    CACHE_BREAKPOINTS = auto()
    """Takes explicit cache hints."""
    ARGUMENTS_MUST_PARSE = auto()
    """Refuses a history in which a call's arguments are not JSON."""
    HIDES_TRUNCATION = auto()
    """Reports a reply that reached the token limit as completed."""
