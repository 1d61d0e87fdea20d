"""Imports of optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolwire.errors import ConfigurationError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that says what to install."""
    try:
        yield
    except ImportError as error:
        raise ConfigurationError(
            f"This needs toolwire's {extra!r} extra ({error}). "
            f"Install toolwire[{extra}]; in a checkout: pip install '.[{extra}]'"
        ) from error
