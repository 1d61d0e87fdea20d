"""A run's log: numbered records in the store, each with what changed since the one before.

Size: a record holds only the parts that no earlier one has, under their hashes, so a message is
stored once however often the state is saved.

At most once: a record is written only if its number is free. A worker that was given up for dead
therefore cannot record that a tool starts, and so cannot start it.

Events: those that the states do not imply, such as deltas, are stored with the next record. If that
is slow to come, they go out in batches, which subscribers read and workers never do.

    log/N       record N
    events/N-M  batch M of the events that come before record N
"""

import asyncio
import hashlib
import uuid
from typing import Any

from attrs import asdict, evolve, field, frozen

from toolwire.core.parts import Part
from toolwire.core.storage import read_part, reading, require_type, write_part
from toolwire.loop import RunState
from toolwire.loop.storage import pack, unpack
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.temporal.store import Store, TemporaryError

FIRST_RECORD = "log/0"

_PARALLEL_READS = 32
_HASH_BYTES = 16
_dict, _int = require_type(dict), require_type(int)


@frozen(kw_only=True, repr=False)
class Notes:
    """What a durable run keeps besides its `RunState`. All of it is JSON.

    Attributes:
        id: The workflow's id.
        data: What the caller gave as `data=`.
        changes: What hooks have changed in the agent's model and request.
        messages_taken: How many of the inbox's additions the state has.
        without_handler: The tools of pending calls that cannot be run, only answered.
        output: Empty, or the run's structured answer.
        writer: When, by Temporal's clock, the activity that wrote this began.
        hooks_done: How many `before_step` hooks have run for the coming model call.
        retries: How often the coming model call has been retried.
        not_before: When, in seconds since 1970, it may be tried again.
        failures: How often `on_error` has been asked since the last accepted reply.
    """

    id: str = ""
    data: Any = None
    changes: JsonObject = field(factory=dict)
    messages_taken: int = 0
    without_handler: list[str] = field(factory=list)
    output: list[Any] = field(factory=list)
    writer: float = 0
    hooks_done: int = 0
    retries: int = 0
    not_before: float = 0
    failures: int = 0


class Log:
    """One run's log, as far as it has been read or written.

    Attributes:
        length: The number of records.
        size: Roughly how many bytes its parts take.
    """

    def __init__(self, folder: Store) -> None:
        self.folder = folder
        self.state = RunState([])
        self.notes = Notes()
        self.length = 0
        self.size = 0
        self._parts: dict[str, Part] = {}

    async def stored_length(self) -> int:
        """How many records there should be, going by the last one in the store."""
        names = await (self.folder / "log").listing()
        return max((int(name) + 1 for name in names if name.isdecimal()), default=0)

    async def catch_up(self, known_length: int = 0) -> None:
        """Read to the end. The first `known_length` records must exist."""
        while self.length < known_length:
            numbers = range(self.length, min(known_length, self.length + _PARALLEL_READS))
            for record in await asyncio.gather(*(self.fetch(n, required=True) for n in numbers)):
                assert record
                self.apply(record)
        while record := await self.fetch(self.length):
            self.apply(record)

    async def fetch(self, number: int, *, required: bool = False) -> JsonObject | None:
        """A record as it is stored."""
        return await (self.folder.require if required else self.folder.get)(f"log/{number}")

    def apply(self, record: JsonObject) -> None:
        """Move on by the next record."""
        with reading(f"Record {self.length} of the run is damaged"):
            if record["number"] != self.length:
                raise ValueError("it belongs somewhere else")
            self._parts |= {name: read_part(part) for name, part in _dict(record["parts"]).items()}
            state = RunState(**unpack(record["state"], self._parts.__getitem__, self.state))
            self._advance(state, evolve(self.notes, **record["notes"]), _int(record["size"]))

    async def append(self, state: RunState, notes: Notes, **more: object) -> None:
        """Write the next record. Raises `TemporaryError` if another worker has written it."""
        new: dict[str, Part] = {}
        written: JsonObject = {}
        size = 0

        def put(part: Part) -> str:
            nonlocal size
            text = jsonio.dumps(form := write_part(part))
            name = hashlib.sha256(text).digest()[:_HASH_BYTES].hex()
            if name not in self._parts and name not in new:
                new[name], written[name] = part, form
                size += len(text)
            return name

        before, after = asdict(self.notes, recurse=False), asdict(notes, recurse=False)
        record = {
            "number": self.length,
            "token": uuid.uuid4().hex,  # Two workers' records must differ, even if all else agrees.
            "state": pack(state, put, self.state),
            "notes": {name: value for name, value in after.items() if value != before[name]},
            "parts": written,
            "size": size,
            **more,
        }
        if not await self.folder.create(f"log/{self.length}", record):
            raise superseded()
        self._parts |= new
        self._advance(state, notes, size)

    def _advance(self, state: RunState, notes: Notes, size: int) -> None:
        self.state, self.notes = state, notes
        self.length += 1
        self.size += size


def superseded() -> TemporaryError:
    """The error that stops a worker which no longer has the run."""
    return TemporaryError("Another worker has taken over the run.")


def batch_name(record: int, batch: int) -> str:
    """Where a batch of the events that come before a record is kept."""
    return f"events/{record}-{batch}"


class Writer:
    """Appends records and events to a log, in order, for the length of one activity."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._events: list[JsonObject] = []
        self._batches = 0
        self._unconfirmed: list[JsonObject] = []
        self._writing = asyncio.Lock()

    def emit(self, event: JsonObject) -> None:
        """Queue an event. Safe to call from a tool's thread."""
        self._events.append(event)

    async def flush(self) -> None:
        """Publish the queued events now, without waiting for a record."""
        if self._events or self._unconfirmed:
            await asyncio.shield(self._flush())

    async def append(self, state: RunState, notes: Notes) -> None:
        """Write a record, if there is anything new."""
        # A write that was cancelled half-way might still land, and take the next one's number.
        await asyncio.shield(self._append(state, notes))

    async def _flush(self) -> None:
        async with self._writing:
            self._unconfirmed = self._unconfirmed or self._take(len(self._events))
            await self._send_batch()

    async def _append(self, state: RunState, notes: Notes) -> None:
        async with self._writing:
            await self._send_batch()
            log, events = self.log, self._events[:]
            if events or self._batches or state is not log.state or notes != log.notes:
                await log.append(state, notes, batches=self._batches, events=events)
                self._take(len(events))
                self._batches = 0

    async def _send_batch(self) -> None:
        """A batch whose write failed may have been seen, so it is sent again just as it was."""
        if self._unconfirmed:
            name = batch_name(self.log.length, self._batches)
            await self.log.folder.create(name, {"events": self._unconfirmed}, sync=False)
            self._batches, self._unconfirmed = self._batches + 1, []

    def _take(self, count: int) -> list[JsonObject]:
        taken = self._events[:count]
        del self._events[:count]
        return taken
