"""Google's Gemini protocol."""

from enum import Enum, auto

from toolwire.protocols.base import WireProtocol

GEMINI = WireProtocol("gemini", dialect=None, max_name_length=128, strict_mode=True)
"""The protocol, for a provider's `Route`."""


class Quirk(Enum):
    """Ways in which a server differs from the default."""

    NO_CALL_IDS = auto()
    """Takes no `id` on a call or its result, and pairs them by order."""
    NO_MEDIA_IN_RESULTS = auto()
    """Takes a tool's images and files only in a user turn of their own."""
    NO_SIGNATURE_CHECK = auto()
    """Accepts unsigned calls, so calls from other models need no placeholder signature."""
    THINKING_BUDGET = auto()
    """Measures reasoning in tokens, not in levels."""
    NO_STORE = auto()
    """Has no `store` setting."""
    SHOW_HOSTED_CALLS = auto()
    """Allows hosted tools alongside functions only if asked to return the hosted calls."""
    VERTEX = auto()
    """Counts tokens from a request's own fields, not from a request nested in the body."""
