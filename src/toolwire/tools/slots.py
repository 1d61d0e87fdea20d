"""The limit on how many tools run at once, which counts a timed-out thread until it ends."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from concurrent.futures import Future


class Slots:
    """A fixed number of places for running tools."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._free = asyncio.Semaphore(count)
        self._abandoned = 0

    async def take(self, timeout: float | None) -> "Slot | None":
        """Wait for a slot. `None` if, after `timeout`, all are held by threads that timed out."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._free.acquire()
                return Slot(self)
            if self._abandoned == self._count:
                return None

    def release(self, thread: "Future[Any] | None") -> None:
        """Free a slot, once its thread has ended if it has one."""
        if thread is None or thread.done():
            self._free.release()
            return
        self._abandoned += 1
        event_loop = asyncio.get_running_loop()

        def on_thread_end(_: object) -> None:
            with suppress(RuntimeError):  # The thread outlived the event loop.
                event_loop.call_soon_threadsafe(self._reclaim)

        thread.add_done_callback(on_thread_end)

    def _reclaim(self) -> None:
        self._abandoned -= 1
        self._free.release()


class Slot:
    """One place. Leaving its `with` block gives it back.

    Attributes:
        thread: The work of a sync tool, which cannot be stopped.
    """

    def __init__(self, slots: Slots) -> None:
        self.thread: Future[Any] | None = None
        self._slots = slots

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._slots.release(self.thread)
