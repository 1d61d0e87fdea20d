"""Google's Gemini protocol."""

from enum import Enum, auto

from toolwire.protocols.base import WireProtocol

GEMINI = WireProtocol("gemini", dialect=None, max_name_length=128)


class Quirk(Enum):
    """Where a server departs from what we send by default."""

    NO_CALL_IDS = auto()
    """Takes no `id` on a call or its result, and pairs them by order."""
    NO_MEDIA_IN_RESULTS = auto()
    """Takes a tool's images and files only in a user turn of their own."""
    NO_SIGNATURE_CHECK = auto()
    """Takes a call without a signature, so none is made up for another model's call."""
    THINKING_BUDGET = auto()
    """Measures reasoning in tokens, not in levels."""
    NO_STORE = auto()
    """Has no `store` setting."""
    SHOW_HOSTED_CALLS = auto()
    """Takes hosted tools beside functions only if it is asked to return the hosted calls."""
