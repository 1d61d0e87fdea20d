"""OpenAI's Responses protocol."""

from enum import Enum, auto
from functools import cache

from toolwire.protocols.base import Codec, NativeSearch, WireProtocol
from toolwire.runtime.jsonio import JsonObject


@cache
def _codec() -> Codec:
    from toolwire.protocols.responses import request, stream

    return Codec(request.OPTIONS, request.lower, stream.Decoder)


def _search() -> NativeSearch:
    from toolwire.protocols.responses.search import SEARCH

    return SEARCH


RESPONSES = WireProtocol(
    "responses", dialect="openai", max_name_length=128, stateful=True, codec=_codec, search=_search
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


def is_background(settings: JsonObject) -> bool:
    """Whether a call with these `options` and `extra_body` starts a background response."""
    return bool(settings.get("background"))


def creates_something(settings: JsonObject) -> bool:
    """Whether such a call starts a background response, or adds to a stored conversation."""
    return bool(settings.get("background") or settings.get("conversation"))
