"""Identifies where a request is going."""

from enum import Enum
from typing import NamedTuple

from toolwire.profiles.profile import UNKNOWN, Profile


class Target(NamedTuple):
    """The provider, protocol and model that a request is for.

    Attributes:
        model: The id to send. What the model takes is in `profile`.
        quirks: How the server differs from the protocol's default.
    """

    provider: str
    protocol: str
    model: str
    quirks: frozenset[Enum] = frozenset()
    profile: Profile = UNKNOWN
