"""OpenAI's Chat Completions protocol, in the dialects of the many servers that speak it."""

from enum import Enum, auto
from functools import cache

from toolwire.protocols.base import Codec, WireProtocol


@cache
def _codec() -> Codec:
    from toolwire.protocols.chat import request, stream

    return Codec(request.OPTIONS, request.lower, stream.Decoder)


CHAT = WireProtocol("chat", dialect="openai", max_name_length=64, codec=_codec)
"""The protocol, for a provider's `Route`."""


class Quirk(Enum):
    """Ways in which a server differs from the default. They affect only requests."""

    # Settings

    MAX_TOKENS = auto()
    """Knows `max_tokens`, and not `max_completion_tokens`."""
    TOP_K = auto()
    """Takes `top_k`."""
    RANDOM_SEED = auto()
    """Calls the seed `random_seed`."""
    NO_STORE = auto()
    """Has no `store` setting."""
    NO_CACHE_KEY = auto()
    """Has no `prompt_cache_key`."""
    NO_STREAM_OPTIONS = auto()
    """Always reports usage, and rejects `stream_options`."""
    REASONING_OBJECT = auto()
    """Takes the effort inside a `reasoning` object."""
    THINKING_SWITCH = auto()
    """Has no effort "none", and turns reasoning off with `thinking`."""
    PARSED_REASONING = auto()
    """Puts reasoning in the text unless `reasoning_format` is "parsed"."""

    # Tools and output

    CHOICE_ANY = auto()
    """Uses "any" for the tool choice "required"."""
    NO_JSON_SCHEMA = auto()
    """Supports JSON mode, but not a JSON schema."""

    # Messages

    CACHE_BREAKPOINTS = auto()
    """Caches automatically, and takes explicit hints as `prompt_cache_breakpoint`."""
    CACHE_CONTROL = auto()
    """Takes cache hints as `cache_control`."""
    LATER_SYSTEM = auto()
    """Takes a system message anywhere. Many chat templates allow only one, at the start."""
    ARGUMENTS_MUST_PARSE = auto()
    """Refuses a history in which a call's arguments are not JSON."""
    CONTENT_REQUIRED = auto()
    """Refuses null as the content of a turn that only calls tools."""
    FILE_URLS = auto()
    """Fetches a file whose `file_data` is a URL."""
    DOCUMENT_URLS = auto()
    """Takes a document as a `document_url` part."""
    NO_DOCUMENTS = auto()
    """Takes no documents."""
