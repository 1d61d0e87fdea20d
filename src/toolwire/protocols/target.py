"""Identifies where a request is going."""

from enum import Enum
from typing import NamedTuple


class Target(NamedTuple):
    """The provider, protocol and model that a request is for, and that server's quirks."""

    provider: str
    protocol: str
    model: str
    quirks: frozenset[Enum] = frozenset()
