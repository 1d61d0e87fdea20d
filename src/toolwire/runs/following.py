"""Reads a run's events. Each follower pulls at its own pace, so a slow one holds up nobody."""

from typing import Any

from attrs import evolve

from toolwire.core.events import ResponseDone
from toolwire.core.storage import reading
from toolwire.runs.events import RunEvent, TurnEvent, read_event
from toolwire.runs.log import Log, Record, Segment
from toolwire.runs.outcomes import typed_output
from toolwire.runs.writer import batch_name


class Follower:
    """A place in a log's events: before record `record`, after some of its streamed events.

    Args:
        counted: The caller counts the events, to come back later with `skip`. So it gets none that
            a crash could still lose, and none about turns.
    """

    def __init__(
        self, log: Log, output: Any, *, record: int = 0, counted: bool = False, skip: int = 0
    ) -> None:
        self._log, self._output, self._counted, self._skip = log, output, counted, skip
        self._begin(record)

    def _begin(self, record: int) -> None:
        self._record = record
        self._seen = 0  # Streamed events that were passed on, from memory or from the store.
        self._batches = self._in_batches = 0  # Batches that were read, and the events in them.
        self._segment: Segment | None = None

    async def read(self) -> list[RunEvent]:
        """The next events; none if there are no more yet."""
        while (events := await self._next()) is not None:
            if self._counted:
                events = [event for event in events if not isinstance(event, TurnEvent)]
                events, self._skip = events[self._skip :], max(0, self._skip - len(events))
            if events:
                return events
        return []

    async def _next(self) -> list[RunEvent] | None:
        log = self._log
        if self._record >= log.length:
            if not (log.live and log.live.record == self._record):
                return await self._next_batch(required=False)
            self._segment = log.live
            events = log.live.events[self._seen : log.live.stored if self._counted else None]
            self._seen += len(events)
            return events or None
        record = log.records[self._record]
        if self._segment and self._segment.stored == record.streamed:
            events = self._segment.events[self._seen :]
        elif record.streamed and not self._seen and self._skip >= record.streamed:
            events, self._skip = [], self._skip - record.streamed
        elif self._batches < record.batches:
            return await self._next_batch(required=True)
        else:
            events = self._unseen(record.tail)
        self._begin(self._record + 1)
        return events + typed_events(record, self._output)

    async def _next_batch(self, *, required: bool) -> list[RunEvent] | None:
        log, name = self._log, batch_name(self._record, self._batches)
        if (batch := await (log.folder.require if required else log.folder.get)(name)) is None:
            return None
        self._batches += 1
        return self._unseen(batch["events"])

    def _unseen(self, forms: list[Any]) -> list[RunEvent]:
        unseen = forms[max(0, self._seen - self._in_batches) :]
        self._in_batches += len(forms)
        self._seen += len(unseen)
        with reading("The run's events are damaged"):
            return [read_event(form, self._log.parts.__getitem__) for form in unseen]


def typed_events(record: Record, output: Any) -> list[RunEvent]:
    """A record's events, with its structured answer as the type `output`."""
    return [
        evolve(e, response=evolve(e.response, outputs=(typed_output(record.output[0], output),)))
        if record.output and isinstance(e, ResponseDone)
        else e
        for e in record.events
    ]
