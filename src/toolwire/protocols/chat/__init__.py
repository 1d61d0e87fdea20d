"""OpenAI's Chat Completions protocol, in the dialects of the many servers that speak it."""

from enum import Enum, auto

from toolwire.protocols.base import WireProtocol

CHAT = WireProtocol("chat", dialect="openai", max_name_length=64)


class Quirk(Enum):
    """Where a server departs from what we send by default."""

    MAX_TOKENS = auto()
    """Knows `max_tokens`, and not `max_completion_tokens`."""
