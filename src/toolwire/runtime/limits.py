"""How long a call may take, and how large its reply may be."""

from attrs import asdict, frozen

from toolwire.errors import LimitError, RequestError
from toolwire.runtime.jsonio import MAX_DEPTH

MIB = 1024 * 1024


def check_amount(name: str, value: object, unit: str) -> None:
    """Raise `RequestError` unless `value` is a number, zero or more."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise RequestError(f"{name} must be a number of {unit}, zero or more, not {value!r}.")


def check_count(name: str, value: object) -> None:
    """Raise `RequestError` unless `value` is a whole number, one or more."""
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise RequestError(f"{name} must be a whole number of at least 1, not {value!r}.")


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
        max_reply_bytes: One reply from a model, with all its events, since it is kept in memory.
        max_depth: Nesting of JSON.
    """

    max_event_bytes: int = 64 * MIB
    max_error_bytes: int = MIB
    max_decompressed_bytes: int = 128 * MIB
    max_reply_bytes: int = 256 * MIB
    max_depth: int = MAX_DEPTH

    def __attrs_post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_amount(f"Limits' {name}", value, "levels" if name == "max_depth" else "bytes")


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

    def __attrs_post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None:
                check_amount(f"{name}_timeout", value, "seconds")
