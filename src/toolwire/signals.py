"""The constants with which an application's callbacks steer a run."""

from enum import Enum
from typing import Final


class Signal(Enum):
    """The type of `STOP` and `DEFER`."""

    STOP = "stop"
    DEFER = "defer"

    def __repr__(self) -> str:
        return self.name


STOP: Final = Signal.STOP
"""Returned by `before_step` or `after_reply`, to end the run as "stopped"."""

DEFER: Final = Signal.DEFER
"""Returned by `approve`, to leave the call pending."""
