"""A run's log: numbered records in the store, each with what changed since the one before.

Size: a record holds only the parts that no earlier one has, under their hashes, so a message is
stored once however often the state is saved.

At most once: a record is written only if its number is free. A process that was given up for dead
therefore cannot record that a tool starts, and so cannot start it.

    index/ID        which key the run with that id has
    KEY/log/N       record N
    KEY/events/N-M  batch M of the streamed events that come before record N
    KEY/head        the log's length when a turn last ended, which shows if records were lost
"""

import asyncio
import hashlib
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

from attrs import define, evolve, field, frozen

from toolwire.core.parts import Part
from toolwire.core.storage import read_part, reading, require_type
from toolwire.loop import RunState
from toolwire.loop.storage import unpack
from toolwire.runs import version1
from toolwire.runs.events import Ending, RunEvent, read_event
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.limits import MIB
from toolwire.stores import Location, Store, StoreError

FORMAT = "toolwire.durable"
VERSION = 2

_RECORDS_PER_READ = 64
_LONGEST_PAUSE = 0.01  # Seconds of reading, after which other tasks get a turn.
_MAX_NAME_LENGTH = 180  # With a hash and a suffix, this fits a file name.
_SAFE_BYTES = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789-_")
_MAX_CACHED_RUNS = 1000
_MAX_CACHED_BYTES = 256 * MIB
_dict, _int = require_type(dict), require_type(int)


def open_store(location: Location) -> Store:
    """A store of runs."""
    return Store(location, format=FORMAT, version=VERSION)


def index_prefix(id: str) -> str:
    """How the index names begin for all ids that begin with `id`.

    Capitals are escaped too, since some file systems ignore case.
    """
    data = id.encode(errors="surrogatepass")
    name = "".join(chr(byte) if byte in _SAFE_BYTES else f"={byte:02x}" for byte in data)
    return f"index/{name[:_MAX_NAME_LENGTH]}"


def index_name(id: str) -> str:
    """The name of a run's entry in the index."""
    name = index_prefix(id)
    return name if len(name) < _MAX_NAME_LENGTH else name + short_hash(id)


def short_hash(text: str | bytes) -> str:
    """128 bits of SHA-256, in hex."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return hashlib.sha256(data).hexdigest()[:32]


@frozen
class Entry:
    """A run in the index. An id that is deleted and used again gets a new `key`, its folder."""

    id: str
    agent: str
    key: str
    data: Any = field(default=None, repr=False)
    deleted: bool = False

    @classmethod
    def read(cls, document: JsonObject) -> "Entry":
        """The entry in a stored object."""
        with reading("A run's entry in the index is damaged"):
            return cls(*(document[name] for name in cls.__match_args__))


@frozen(kw_only=True, repr=False)
class Notes:
    """What the engines keep besides the `RunState`. All of it is JSON.

    Attributes:
        data: What the caller gave as `data=`.
        messages_taken: How many of the inbox's commands have been carried out.
        ending: How the last turn ended; `None` while one is under way.
        error: The stored form of the error with which it failed.
        output: Empty, or its structured answer.
        broke_off: Followers have seen part of a reply that will be asked for again.
        not_before: When, in seconds since 1970, the model call may be tried again.
        unable_since: Since when no process that tried has been able to go on.
        owner: The process that runs the turn, on the local engine.
        writer: When, by Temporal's clock, the activity that wrote this began; 0 if none did.
    """

    id: str = ""
    data: Any = None
    messages_taken: int = 0
    ending: Ending | None = None
    error: JsonObject | None = None
    output: list[Any] = field(factory=list)
    broke_off: bool = False
    not_before: float = 0
    unable_since: float = 0
    owner: str = ""
    writer: float = 0


class Record:
    """What followers need of a record.

    Attributes:
        batches: How many batches of streamed events come before it.
        tail: The streamed events after those, in their stored form.
        streamed: How many streamed events that makes, if it is known.
        output: The run's structured answer at that point, as in `Notes`.
        messages_taken: How many of the inbox's commands had been carried out by then.
    """

    def __init__(
        self, stored: JsonObject, notes: Notes, events: Callable[[], list[RunEvent]]
    ) -> None:
        self.batches: int = stored.get("batches", 0)
        self.tail: list[Any] = stored.get("tail", ())
        self.streamed: int | None = stored.get("streamed", None if self.batches else 0)
        self.output, self.messages_taken = notes.output, notes.messages_taken
        self._events = events

    @cached_property
    def events(self) -> list[RunEvent]:
        """Its own events. They are decoded when first needed."""
        with reading("The run's events are damaged"):
            return self._events()


@define(eq=False)
class Segment:
    """The streamed events that come before one record, while this process is writing them.

    Attributes:
        stored: How many of them are in the store, in `batches` batches.
    """

    record: int
    events: list[RunEvent] = field(factory=list)
    stored: int = 0
    batches: int = 0


class Log:
    """One run's log, as far as it has been read or written. A process's tasks share it.

    Args:
        indexed: False for a run that the index may not have yet.

    Attributes:
        live: The current segment, if `writer`, in this process, has the run.
        size: Roughly how many bytes its parts take.
        old_decisions: Where version 1 of the format kept the decisions about the open calls.
        changes: Counts all that `wait` can wait for.
        waiting_for_stored: How many followers here get a streamed event only once it is stored.
    """

    def __init__(self, root: Store, entry: Entry, *, indexed: bool = True) -> None:
        self.root, self.folder, self.entry = root, root / entry.key, entry
        self.index_name = index_name(entry.id)
        self.state = RunState(())
        self.notes = Notes()
        self.records: list[Record] = []
        self.parts: dict[str, Part] = {}
        self.part_names: dict[int, str] = {}  # By id, for the objects in `parts`.
        self.size = 0
        self.live: Segment | None = None
        self.writer: object = None
        self.old_decisions: dict[str, str] = {}
        self.version = 0
        self.changes = 0
        self.waiting_for_stored = 0
        self.lock = asyncio.Lock()
        self.indexed = indexed
        self._waiters: dict[asyncio.Future[None], bool] = {}

    @property
    def length(self) -> int:
        """The number of records."""
        return len(self.records)

    @property
    def has_ended(self) -> bool:
        """Whether the last turn is over, and waits for no decision."""
        return self.notes.ending not in (None, "pending")

    async def load(self, known_length: int = 0) -> None:
        """Read to the end. Raises `HistoryError` if the run was deleted, or has lost records."""
        if self.live:
            return
        last = [f"log/{self.length - 1}"] if self.length else []
        numbers = self._next_numbers(1, known_length)
        names = [f"{self.entry.key}/{name}" for name in ("head", *last, *_names(numbers))]
        entry, head, *found = await self.root.get_many([self.index_name, *names])
        self.check_entry(entry)
        if last and found.pop(0) is None:
            raise self.folder.missing(last[0])
        if not last:
            listed = (name[len("log/") :] for name in await self.folder.listing("log/"))
            known_length = max([known_length, *(int(n) + 1 for n in listed if n.isdecimal())])
        with reading("The run's head is damaged"):
            known_length = max(known_length, _int(head["length"]) if head else int(self.indexed))
        if await self._apply_all(numbers, found) is None or self.length < known_length:
            await self.catch_up(known_length)

    def check_entry(self, document: JsonObject | None) -> None:
        """Raise unless this, the index's entry for the run's id, is still the run's."""
        if document is None:
            is_gone = self.indexed
        else:
            is_gone = document.get("deleted") or document.get("key") != self.entry.key
        if is_gone:
            raise Deleted(f"The run {self.entry.id!r} was deleted.")
        self.indexed |= bool(document)

    async def catch_up(self, known_length: int = 0) -> None:
        """Read the records that are new. The first `known_length` must exist."""
        count = 1
        while True:
            numbers = self._next_numbers(count, known_length)
            missing = await self._apply_all(numbers, await self.folder.get_many(_names(numbers)))
            if missing is not None:
                if missing < known_length:
                    raise self.folder.missing(f"log/{missing}")
                return
            count = 4 * len(numbers)

    def _next_numbers(self, count: int, known_length: int) -> range:
        """The records to read next: at least `count`, and one more than are known to exist."""
        count = min(max(count, known_length - self.length + 1), _RECORDS_PER_READ)
        return range(self.length, self.length + count)

    async def _apply_all(self, numbers: range, found: list[JsonObject | None]) -> int | None:
        """Apply records up to the first that is missing, and return that one's number."""
        began = time.monotonic()
        for number, stored in zip(numbers, found, strict=True):
            if stored is None:
                return number
            async with self.lock:  # A writer here may be about to add this very record.
                if number == self.length:
                    self.apply(stored)
            if time.monotonic() - began > _LONGEST_PAUSE:
                await asyncio.sleep(0)
                began = time.monotonic()
        return None

    def apply(self, stored: JsonObject) -> None:
        """Move on by the next record, as it is stored."""
        with reading(f"Record {self.length} of the run is damaged"):
            if stored["number"] != self.length:
                raise ValueError("it belongs somewhere else")
            self.add_parts({k: read_part(part) for k, part in _dict(stored["parts"]).items()})
            get = self.parts.__getitem__
            state, changed = unpack(stored["state"], get, self.state), _dict(stored["notes"])
            forms = stored["events"]
            implied: list[RunEvent] = []
            if stored["version"] == 1:
                state, changed, implied = version1.upgrade(self.state, state, changed, self.length)
                self.old_decisions = version1.decision_names(state)
            notes = evolve(self.notes, **changed) if changed else self.notes
            self.advance(
                stored, state, notes, lambda: [*(read_event(e, get) for e in forms), *implied]
            )

    def add_parts(self, parts: dict[str, Part]) -> None:
        """Learn the parts that a record brings."""
        for name, part in parts.items():
            if self.parts.setdefault(name, part) is part:
                self.part_names[id(part)] = name

    def advance(
        self,
        stored: JsonObject,
        state: RunState,
        notes: Notes,
        events: Callable[[], list[RunEvent]],
    ) -> None:
        """Move on by the next record, whose content is known."""
        self.size += _int(stored["size"])
        self.state, self.notes, self.version = state, notes, stored.get("version", VERSION)
        self.records.append(Record(stored, notes, events))
        self.notify()

    def notify(self, *, streamed: bool = False) -> None:
        """End the `wait`s. With `streamed`, only those that asked for streamed events."""
        self.changes += 1
        for waiter, wants_streamed in self._waiters.items():
            if wants_streamed or not streamed:
                _resolve(waiter)

    async def wait(self, seconds: float | None, *, streamed: bool) -> None:
        """Wait until this process changes the log, or for that long."""
        loop = asyncio.get_running_loop()
        self._waiters[waiter := loop.create_future()] = streamed
        timer = None if seconds is None else loop.call_later(seconds, _resolve, waiter)
        try:
            await waiter
        finally:
            del self._waiters[waiter]
            if timer:
                timer.cancel()


class Deleted(StoreError):
    """The run has left the index."""


def _names(numbers: range) -> list[str]:
    return [f"log/{number}" for number in numbers]


def _resolve(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class LogCache:
    """The logs in use and those used most recently, so that a process reads each record once."""

    def __init__(self) -> None:
        self._all: WeakValueDictionary[str, Log] = WeakValueDictionary()
        self._recent: dict[str, tuple[Log, int]] = {}  # With its size then. The latest is last.
        self._size = 0

    def get(self, key: str) -> Log | None:
        """The log with that key, if it is in memory."""
        return self._all.get(key)

    def keep(self, log: Log) -> Log:
        """Note that `log` has just been used."""
        self.forget(key := log.entry.key)
        self._all[key], self._recent[key] = log, (log, log.size)
        self._size += log.size
        while len(self._recent) > 1 and (
            len(self._recent) > _MAX_CACHED_RUNS or self._size > _MAX_CACHED_BYTES
        ):
            self.forget(next(iter(self._recent)))
        return log

    def forget(self, key: str) -> None:
        """Stop keeping a log alive."""
        self._size -= self._recent.pop(key, (None, 0))[1]
