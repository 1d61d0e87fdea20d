"""Appends records and events to a run's log, in order."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from attrs import fields

from toolwire.calls.call import log as logger
from toolwire.core.events import TextDelta, ToolProgress
from toolwire.core.json_forms import to_json
from toolwire.core.parts import Part
from toolwire.core.storage import write_part
from toolwire.errors import RequestError
from toolwire.loop import RunState
from toolwire.loop.storage import pack
from toolwire.runs.events import RunEvent, innermost, is_streamed, read_event, write_event
from toolwire.runs.log import Log, Notes, Segment, short_hash
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.stores import TemporaryError

# Seconds that streamed events wait to share a batch: usually, and when a follower here needs them.
_BATCH_SECONDS = 0.1
_URGENT_BATCH_SECONDS = 0.008
# Up to this many streamed events go into the next record, which saves a write.
_MAX_TAIL = 32
# A tool's result exists only in memory until it is written, so a writer outlasts long outages.
_PATIENCE_SECONDS = 300
_NOTES = [field.name for field in fields(Notes)]


class Superseded(TemporaryError):
    """Another process has written the record, so it has the run."""

    def __init__(self, message: str = "Another process has taken over the run.") -> None:
        super().__init__(message)


def batch_name(record: int, batch: int) -> str:
    """Where a batch of the streamed events that come before a record is kept."""
    return f"events/{record}-{batch}"


class Writer:
    """Continues a log from where it is now. After one failed write, all later ones fail."""

    def __init__(self, log: Log) -> None:
        self.failure: Exception | None = None
        self._log = log
        self._folder = log.folder.patient(_PATIENCE_SECONDS)
        self._segment = Segment(log.length)
        self._recorded: list[RunEvent] = []
        self._last = log.state, log.notes
        self._latest: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    @property
    def awaits_record(self) -> bool:
        """Whether some events will reach followers only with the next record."""
        return bool(self._recorded)

    async def adopt_batches(self) -> bool:
        """Go on after the batches of a writer that died. Returns whether it left any."""
        segment = self._segment
        while batch := await self._folder.get(batch_name(segment.record, segment.batches)):
            segment.batches += 1
            segment.stored += len(batch["events"])
            segment.events += [read_event(e, self._log.parts.__getitem__) for e in batch["events"]]
        return segment.batches > 0

    def emit(self, events: Iterable[RunEvent]) -> None:
        """Queue events. Followers in this process can have the streamed ones at once."""
        streamed = self._segment.events
        before = len(streamed)
        for event in events:
            if type(event) is not TextDelta and not _make_storable(event):
                continue
            # Once an event waits for its record, later ones wait with it, to keep their order.
            waits = self._recorded or not is_streamed(event)
            (self._recorded if waits else streamed).append(event)
        if len(streamed) > before:
            self._log.notify(streamed=True)
            self._flush_soon()

    def write(self, state: RunState, notes: Notes, *, always: bool = False) -> None:
        """Begin to write a record with the queued events, if there is anything new."""
        segment, events = self._segment, self._recorded
        is_new = events or segment.events or state is not self._last[0] or notes != self._last[1]
        if always or is_new:
            self._segment, self._recorded = Segment(segment.record + 1), []
            self._last = state, notes
            self._enqueue(partial(self._append, state, notes, segment, events, self._segment))

    async def written(self) -> None:
        """Wait until all that was begun is in the store."""
        if self._latest and not self._latest.done():
            # A write that was cancelled half-way might still land, and take the next one's number.
            await asyncio.shield(self._latest)
        if self.failure:
            raise self.failure

    async def aclose(self) -> None:
        """Wait for the writes under way. Followers here then read the store again."""
        self._closed = True
        if self._timer:
            self._timer.cancel()
        try:
            if self._latest:
                await asyncio.shield(self._latest)
        finally:
            if self._log.writer is self:
                self._log.live = self._log.writer = None
            self._log.notify()

    def _enqueue(self, write: Callable[[], Awaitable[None]]) -> None:
        async def in_turn(previous: asyncio.Task[None] | None) -> None:
            if previous:
                await previous
            try:
                if not self.failure:
                    await write()
            except Exception as error:
                self.failure = error

        self._latest = asyncio.create_task(in_turn(self._latest))

    async def _append(
        self,
        state: RunState,
        notes: Notes,
        segment: Segment,
        events: list[RunEvent],
        following: Segment,
    ) -> None:
        log = self._log
        if len(segment.events) - segment.stored > _MAX_TAIL:
            await self._write_batch(segment)
        async with log.lock:
            if log.length != segment.record:
                raise Superseded
            record, parts = self._record(state, notes, segment, events)
            if not await self._folder.create(f"log/{log.length}", record):
                raise Superseded
            segment.stored = len(segment.events)
            if not self._closed:
                log.live, log.writer = following, self
            log.add_parts(parts)
            log.advance(record, state, notes, lambda: events)
        if notes.ending:
            head = {"length": log.length, "time": time.time()}
            await self._folder.put("head", head, sync=False)

    def _record(
        self, state: RunState, notes: Notes, segment: Segment, events: list[RunEvent]
    ) -> tuple[JsonObject, dict[str, Part]]:
        """The next record, and the parts that it brings."""
        log = self._log
        new: dict[str, Part] = {}
        names: dict[int, tuple[str, Part]] = {}  # With the part, so that its id stays taken.
        written: JsonObject = {}
        size = 0

        def put(part: Part) -> str:
            nonlocal size
            if name := log.part_names.get(id(part)) or names.get(id(part), ("",))[0]:
                return name
            name = short_hash(text := jsonio.dumps(form := write_part(part)))
            names[id(part)] = name, part
            if name not in log.parts and name not in new:
                new[name], written[name] = part, form
                size += len(text)
            return name

        named = () if notes is log.notes else _NOTES
        changed = [name for name in named if getattr(notes, name) != getattr(log.notes, name)]
        record = {
            "number": log.length,
            "token": secrets.token_hex(8),  # Two writers' records must differ, whatever they say.
            "state": pack(state, put, log.state),
            "notes": {name: getattr(notes, name) for name in changed},
            "events": [write_event(event, put) for event in events],
        }
        if segment.events:
            tail = [write_event(event, put) for event in segment.events[segment.stored :]]
            record |= {"batches": segment.batches, "tail": tail, "streamed": len(segment.events)}
        return record | {"parts": written, "size": size}, new

    def _flush_soon(self) -> None:
        if not (self._timer or self._closed):
            delay = _URGENT_BATCH_SECONDS if self._log.waiting_for_stored else _BATCH_SECONDS
            self._timer = asyncio.get_running_loop().call_later(delay, self._enqueue, self._flush)

    async def _flush(self) -> None:
        if self._segment.record == self._log.length:
            await self._write_batch(self._segment)
        self._timer = None
        if len(self._segment.events) > self._segment.stored:
            self._flush_soon()

    async def _write_batch(self, segment: Segment) -> None:
        if events := segment.events[segment.stored :]:
            batch = {"events": [write_event(event, self._stored_name) for event in events]}
            name = batch_name(segment.record, segment.batches)
            if not await self._folder.create(name, batch, sync=False):
                raise Superseded
            segment.batches += 1
            segment.stored += len(events)
            if self._log.waiting_for_stored:
                self._log.notify(streamed=True)

    def _stored_name(self, part: Part) -> str:
        """The name of the call that started a sub-agent, which an earlier record has."""
        return self._log.part_names.get(id(part)) or short_hash(jsonio.dumps(write_part(part)))


def _make_storable(event: RunEvent) -> bool:
    """Make a progress value plain JSON, as other processes will see it. False if it cannot be."""
    if isinstance(progress := innermost(event), ToolProgress):
        try:
            progress.value = to_json(progress)["value"]
        except RequestError:  # Raising it would break off the tool half-way.
            logger.warning(
                "A progress report of %r was left out: it is not JSON.", progress.call.name
            )
            return False
    return True
