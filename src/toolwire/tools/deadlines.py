"""Timeouts whose clocks stop while a person is asked something."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar


class Deadline:
    """An `asyncio.Timeout` that can be paused. Make one with `deadline`."""

    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout = timeout
        self._pauses = 0
        self._seconds_left: float | None = None
        self._open = True

    def expired(self) -> bool:
        """Whether the time ran out."""
        return self._timeout.expired()

    def _pause(self) -> None:
        self._pauses += 1
        if self._is_running() and (when := self._timeout.when()) is not None:
            self._seconds_left = when - asyncio.get_running_loop().time()
            self._timeout.reschedule(None)

    def _resume(self) -> None:
        self._pauses -= 1
        if not self._pauses and self._is_running() and self._seconds_left is not None:
            self._timeout.reschedule(asyncio.get_running_loop().time() + self._seconds_left)

    def _is_running(self) -> bool:
        # A task that was started inside the block still sees the deadline after the block ends.
        return self._open and not self._timeout.expired()


_enclosing: ContextVar[tuple[Deadline, ...]] = ContextVar("deadlines", default=())


@asynccontextmanager
async def deadline(seconds: float | None) -> AsyncIterator[Deadline]:
    """`asyncio.timeout`, except that time spent in `waiting_for_person` does not count."""
    async with asyncio.timeout(seconds) as timeout:
        own = Deadline(timeout)
        token = _enclosing.set((*_enclosing.get(), own))
        try:
            yield own
        finally:
            own._open = False
            _enclosing.reset(token)


def enclosing_deadlines() -> tuple[Deadline, ...]:
    """The deadlines around the running code, for another task to pause."""
    return _enclosing.get()


@contextmanager
def waiting_for_person(deadlines: Iterable[Deadline] | None = None) -> Iterator[None]:
    """Pause `deadlines`, or else all the enclosing ones. Such blocks may nest and overlap."""
    paused = _enclosing.get() if deadlines is None else tuple(deadlines)
    for each in paused:
        each._pause()
    try:
        yield
    finally:
        for each in paused:
            each._resume()
