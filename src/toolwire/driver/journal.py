"""Holds a run's current state and its unread events, and saves the state through `checkpoint`.

An event is queued in the same instant as the change of state that it reports, so a checkpoint that
takes the queue stores the two together.

Checkpoints are written one at a time, in a task of their own. So a cancellation never leaves one
half-written, and all the calls that ask for one while another is being written share the next.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from toolwire.core.charge import Charge
from toolwire.core.events import Event, NestedEvent, ToolProgress
from toolwire.core.parts import ToolCall
from toolwire.driver.agent import call_back
from toolwire.loop import RunState

Checkpoint: TypeAlias = Callable[[RunState], object]
"""Saves a run's state."""

CLEANUP_SECONDS = 30
"""How long to wait for what cannot be hurried: a checkpoint, a thread, or a tool's cleanup."""

# A finished call frees a slot, and the next call starts two turns of the event loop later.
_QUIET_TURNS = 3
_MAX_GATHERING_TURNS = 256
# For each running call. Beyond this, the oldest report that nobody has read is dropped.
_MAX_UNREAD_REPORTS = 4096


class Journal:
    """The journal of a whole run. Sub-agents reach it through a `NestedJournal`.

    Attributes:
        failure: What a checkpoint raised. No other is written after that.
        on_event: Wakes the reader of the events, while it waits for tools.
    """

    def __init__(self, state: RunState, checkpoint: Checkpoint | None) -> None:
        self.failure: BaseException | None = None
        self.on_event: Callable[[], None] | None = None
        self.state = self._saved = state
        self._checkpoint = checkpoint
        self._events: list[Event] = []
        self._reporters: list[Reporter] = []
        self._latest: asyncio.Task[None] | None = None
        self._gathering = False

    @property
    def root(self) -> "Journal":
        """The journal of the whole run."""
        return self  # As an attribute, this cycle would keep a finished run in memory.

    def emit(self, events: Iterable[Event]) -> None:
        """Queue events."""
        self._events += events
        if self.on_event:
            self.on_event()

    def take_events(self) -> list[Event]:
        """Empty the queue."""
        while self._reporters:
            self._reporters.pop(0).flush()
        events, self._events = self._events, []
        return events

    def count_calls(self, count: int) -> None:
        """Count a reply's tool calls in the runs that this one is a sub-agent of."""

    def charge(self, charge: Charge) -> None:
        """Add to what the run has been billed."""
        self.state = self.state._with(charges=(*self.state.charges, charge))

    def collector(self) -> Callable[[Charge], None]:
        """`charge`, for tools and hooks, which may make their calls in another thread."""
        event_loop, thread = asyncio.get_running_loop(), threading.get_ident()

        def collect(charge: Charge) -> None:
            if threading.get_ident() == thread:
                self.charge(charge)
            else:
                _call_from_thread(event_loop, self.charge, charge)

        return collect

    async def save(self) -> None:
        """Return once the current state, or a later one, is saved."""
        root = self.root
        if writer := root.save_soon():
            await asyncio.shield(writer)
        if root.failure:
            raise root.failure

    def save_soon(self) -> asyncio.Task[None] | None:
        """Have the current state saved, without waiting for that."""
        if not self._checkpoint or self.failure or self.state is self._saved:
            return None
        if not self._gathering:
            self._gathering = True
            self._latest = asyncio.create_task(self._write(self._checkpoint, self._latest))
        return self._latest

    async def settle(self) -> None:
        """Wait until no checkpoint is being written, however often the run is cancelled."""
        if (writer := self._latest) and not writer.done() and not self.is_writing():
            try:
                await wait_through_cancels([writer], CLEANUP_SECONDS)
            finally:
                writer.cancel()

    def is_writing(self) -> bool:
        """Whether the running code is the `checkpoint` function."""
        return asyncio.current_task() is self._latest

    def _has_siblings(self) -> bool:
        """Whether several calls may be under way, which could share a checkpoint."""
        calls = self.state.calls
        return len(calls) > 1 or any(each.status == "delegated" for each in calls)

    async def _gather(self) -> None:
        """Let a burst of changes end, such as many calls that are approved or finish together."""
        quiet = 0
        for _ in range(_MAX_GATHERING_TURNS):
            state = self.state
            await asyncio.sleep(0)
            if (quiet := quiet + 1 if self.state is state else 0) == _QUIET_TURNS:
                return

    async def _write(self, checkpoint: Checkpoint, previous: asyncio.Task[None] | None) -> None:
        try:
            if previous:
                await previous
            if self._has_siblings():
                await self._gather()
            self._gathering = False
            if (state := self.state) is not self._saved and not self.failure:
                await call_back(checkpoint, state)
                self._saved = state
        except BaseException as error:  # `save` raises it.
            self.failure = error


class NestedJournal(Journal):
    """A sub-agent's view: its state is inside its parent's, and its events are wrapped."""

    def __init__(self, parent: Journal, call: ToolCall) -> None:
        self._parent = parent
        self._call = call

    @property
    def root(self) -> Journal:
        return self._parent.root

    @property
    def state(self) -> RunState:
        return self._parent.state.nested[self._call.id]

    @state.setter
    def state(self, state: RunState) -> None:
        self._parent.state = self._parent.state._with_nested(self._call.id, state)

    def emit(self, events: Iterable[Event]) -> None:
        self._parent.emit([NestedEvent(self._call, event) for event in events])

    def count_calls(self, count: int) -> None:
        parent = self._parent
        parent.state = parent.state._with(calls_made=parent.state.calls_made + count)
        parent.count_calls(count)


class Reporter:
    """Takes one call's progress reports, from any thread, and holds them until they are read."""

    def __init__(self, journal: Journal, call: ToolCall) -> None:
        self._journal = journal
        self._call = call
        self._event_loop = asyncio.get_running_loop()
        self._unread: deque[object] = deque(maxlen=_MAX_UNREAD_REPORTS)
        self._announced = False
        self._closed = False

    def __call__(self, value: object) -> None:
        if not self._closed:
            self._unread.append(value)
            if not self._announced:
                self._announced = True
                _call_from_thread(self._event_loop, self._announce)

    def flush(self) -> None:
        """Turn the unread reports into events."""
        self._announced = False
        values = [self._unread.popleft() for _ in range(len(self._unread))]
        if values and not self._closed:
            self._journal.emit([ToolProgress(self._call, value) for value in values])

    def close(self) -> None:
        """Flush for the last time, so that no report follows the call's result."""
        self.flush()
        self._closed = True

    def _announce(self) -> None:
        root = self._journal.root
        root._reporters.append(self)
        root.emit(())


def _call_from_thread(event_loop: asyncio.AbstractEventLoop, *call: Any) -> None:
    with suppress(RuntimeError):  # The thread outlived the event loop.
        event_loop.call_soon_threadsafe(*call)


async def wait_through_cancels(tasks: Collection[asyncio.Task[Any]], seconds: float) -> None:
    """Wait for tasks to end. anyio cancels at every await, so a cancellation is put off."""
    deadline, cancelled = time.monotonic() + seconds, None
    while not all(task.done() for task in tasks) and (left := deadline - time.monotonic()) > 0:
        try:
            await asyncio.wait(tasks, timeout=left)
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled
