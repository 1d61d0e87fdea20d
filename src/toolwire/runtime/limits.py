"""How long a call may take, and how large its reply may be."""

from attrs import frozen

from toolwire.errors import LimitError
from toolwire.runtime.jsonio import MAX_DEPTH

MIB = 1024 * 1024


def too_large(what: str, limit: int) -> LimitError:
    """The error for an event, a line or a body that is past `Limits.max_event_bytes`."""
    return LimitError(f"{what} is over {limit} bytes (Limits.max_event_bytes).")


@frozen(kw_only=True)
class Limits:
    """A reply that exceeds any of these raises `LimitError`.

    Attributes:
        max_event_bytes: One streamed event, or one body that is not streamed.
        max_error_bytes: An error's body. The rest is not read, and the error is still raised.
        max_decompressed_bytes: The total size of one reply after decompression.
        max_depth: Nesting of JSON.
    """

    max_event_bytes: int = 64 * MIB
    max_error_bytes: int = MIB
    max_decompressed_bytes: int = 128 * MIB
    max_depth: int = MAX_DEPTH


@frozen(kw_only=True)
class Timeouts:
    """Seconds, or `None` for no limit.

    Attributes:
        connect: To open a connection.
        idle: To wait for the headers, and then for each next byte.
        total: For one call, with its retries.
    """

    connect: float | None = 15
    idle: float | None = 600
    total: float | None = None
