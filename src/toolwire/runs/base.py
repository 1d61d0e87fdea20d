"""What both engines' `Runs` do alike: start, find, list and delete runs."""

import asyncio
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Self, TypeAlias, TypeVar

from attrs import asdict, evolve, field, frozen

from toolwire.calls.call import log as logger
from toolwire.core import checks
from toolwire.core.definitions import Output, OutputT, check_shape
from toolwire.core.messages import Message
from toolwire.core.storage import reading
from toolwire.errors import HistoryError, RequestError, ToolwireError
from toolwire.loop import RunState
from toolwire.plain import to_plain
from toolwire.runs import inbox
from toolwire.runs.handle import StoredRun
from toolwire.runs.log import Deleted, Entry, Log, index_name, index_prefix, open_store
from toolwire.runs.worker import write_opening
from toolwire.runtime.limits import check_count
from toolwire.stores import Location, TemporaryError

T = TypeVar("T")

Shape: TypeAlias = type[OutputT] | Output[OutputT] | Mapping[str, Any] | None

HEARTBEAT_SECONDS = 30.0
LONGEST_HEARTBEAT = timedelta(days=30)

_MAX_ID_BYTES = 1000  # Temporal's limit, which holds on both engines so that runs can move.
_PATIENCE_SECONDS = 30
# A run's first record is written just before its entry in the index.
_SECONDS_TO_START = 3600


@frozen
class RunSummary:
    """A run in a listing.

    Attributes:
        data: The JSON value that was given to `start`.
        updated: When its last turn ended or began to wait; before that, when it was started.
    """

    id: str
    agent: str
    data: Any = field(repr=False)
    updated: datetime


class BaseRuns(ABC):
    """The methods of `toolwire.runs.Runs` and `toolwire.temporal.Runs`."""

    _finds_version_1 = False

    def __init__(self, store: Location, namespace: str, heartbeat_timeout: float) -> None:
        self._heartbeat_timeout = check_heartbeat(heartbeat_timeout)
        self._store = (open_store(store) / namespace).patient(_PATIENCE_SECONDS)
        self._deliveries: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the store's connections."""
        await asyncio.gather(*self._deliveries, return_exceptions=True)
        await self._store.aclose()

    async def start(
        self,
        agent: str,
        messages: str | Message | Iterable[str | Message] | RunState,
        *,
        id: str,
        output: Shape[OutputT] = None,
        data: object = None,
        message_id: str | None = None,
    ) -> StoredRun[OutputT]:
        """Start a run. If the same run was started before under this id, return that one.

        Args:
            messages: The conversation, or the state of a run to go on with.
            output: The type of the agent's structured answer. Without it, the answer is plain JSON.
            data: A JSON value for `current_run().data`. It is stored, so it must hold no secret.
            message_id: Names the messages, as `id` does in `StoredRun.add`.
        """
        checks.argument("start", "agent", agent, str, "an agent's name")
        checks.argument("start", "message_id", message_id, str | None, "a string or None")
        _check_output("start", output)
        self._check_agent(agent)
        if isinstance(messages, RunState):
            state = messages
        else:
            state = RunState(()).add(messages, id=message_id) if message_id else RunState(messages)
        entry = Entry(_check_id("start", id), agent, uuid.uuid4().hex, plain_data("start", data))
        log = await self._shielded(self._start(entry, state, message_id))
        return StoredRun(self, log, output)

    async def get(self, id: str, *, output: Shape[OutputT] = None) -> StoredRun[OutputT]:
        """The run with this id, also if it has ended. Raises `RequestError` if there is none."""
        _check_output("get", output)
        log = _whole(await self._find(_check_id("get", id)), id)
        self._notice(log)
        return StoredRun(self, log, output)

    async def resume(self, id: str, *, output: Shape[OutputT] = None) -> StoredRun[OutputT]:
        """Go on with a run that failed or was cancelled. Nothing that it has done is repeated."""
        run: StoredRun[OutputT] = await self.get(id, output=output)
        await run._resume()
        return run

    async def list(self, prefix: str = "", *, limit: int = 100) -> "Summaries":
        """The runs whose ids begin with `prefix`, the most recently updated first."""
        checks.argument("list", "prefix", prefix, str, "a string")
        check_count("limit", limit)
        found = await self._entries(prefix)
        ranked = sorted(found, key=lambda one: one[1], reverse=True)
        return [
            RunSummary(entry.id, entry.agent, entry.data, datetime.fromtimestamp(updated, UTC))
            for entry, updated in ranked
            if not entry.deleted
        ][:limit]

    async def delete(self, id: str) -> None:
        """Cancel a run and remove all its data. If this is interrupted, call it again."""
        if (log := await self._find(_check_id("delete", id))) is None:
            raise _no_run(id)
        await self._delete(log.entry)

    async def prune(self, older_than: timedelta) -> int:
        """Delete the runs that ended that long ago. Returns how many there were."""
        checks.argument("prune", "older_than", older_than, timedelta, "a timedelta")
        limit, count = time.time() - older_than.total_seconds(), 0
        folders, entries = await self._store.folders(), await self._entries("")
        strays = {*folders} - {entry.key for entry, _ in entries} - {"index", "workers"}
        for entry, updated in entries:
            if entry.deleted or updated <= limit:
                count += await _unless_damaged(entry.key, self._prune(entry, limit))
        for key in sorted(strays):
            count += await _unless_damaged(key, self._prune_stray(key, limit))
        return count

    # What an engine provides

    @abstractmethod
    def _open(self, entry: Entry) -> Log:
        """The log of a run in the index. It need not have been read."""

    @abstractmethod
    async def _wake(self, log: Log) -> None:
        """Have a worker take what this process has just stored."""

    async def _begin(self, log: Log) -> None:
        """Have a worker take a run that this process has just created."""
        await self._wake(log)

    def _attend_interval(self, log: Log) -> float:
        """Seconds between the calls of `_attend` for a caller that waits."""
        return 1

    @abstractmethod
    async def _attend(self, log: Log) -> ToolwireError | None:
        """See that a run with work to do gets a worker. Returns an error if none will come."""

    @abstractmethod
    async def _halt(self, entry: Entry) -> None:
        """End the work on a run that is being deleted."""

    def _check_agent(self, agent: str) -> None:  # noqa: B027
        """Raise if no run of this agent can be started."""

    def _notice(self, log: Log) -> None:  # noqa: B027
        """A caller has looked the run up."""

    async def _announce(self, log: Log) -> None:  # noqa: B027
        """This process is about to store something for a worker."""

    async def _wait_for_end(self, log: Log) -> bool:
        """Wait a while for the engine to report that it has finished with a run. True if it has."""
        return False

    async def _abandoned_at(self, id: str, key: str) -> float | None:
        """When the engine gave up on a run whose log has no ending, if it has."""
        return None

    # Shared by both

    async def _find(self, id: str) -> Log | None:
        document = await self._store.get(index_name(id))
        return self._open(Entry.read(document)) if document else None

    async def _start(self, entry: Entry, state: RunState, message_id: str | None) -> Log:
        if (found := await self._find(entry.id)) is None:
            log = self._open(entry)
            await write_opening(log, state, message_id)
            if await self._store.create(index_name(entry.id), asdict(entry, recurse=False)):
                await self._begin(log)
                return log
            await log.folder.clear()
            found = await self._find(entry.id)
        log = _whole(found, entry.id)
        (first := Log(self._store, log.entry)).apply(await log.folder.require("log/0"))
        if _input(log.entry, first.state) != _input(entry, state):
            raise RequestError(
                f"There is already a run with the id {entry.id!r}, and it was started with "
                "something else. Use another id, or reach that run with get."
            )
        await log.load()
        await self._attend(log)
        return log

    async def _deliver(self, log: Log, store: Callable[[], Awaitable[T]]) -> T:
        """Store a command or a decision, and have a worker take it."""

        async def deliver() -> T:
            await self._announce(log)
            stored = await store()
            await self._wake(log)
            return stored

        return await self._shielded(deliver())

    async def _shielded(self, work: Coroutine[Any, Any, T]) -> T:
        """Finish `work` even if the caller is cancelled, as when a browser leaves."""
        self._deliveries.add(task := asyncio.create_task(work))
        task.add_done_callback(self._deliveries.discard)
        return await asyncio.shield(task)

    async def _entries(self, prefix: str) -> Sequence[tuple[Entry, float]]:
        """The index's entries, each with the time of its run's last update."""
        started = await self._store.listing(index_prefix(prefix))
        documents = zip(await self._store.get_many([*started]), started.values(), strict=True)
        found = [(Entry.read(one), at.timestamp()) for one, at in documents if one]
        found = [(entry, at) for entry, at in found if entry.id.startswith(prefix)]
        heads = await self._store.get_many([f"{entry.key}/head" for entry, _ in found])
        return [
            (e, head["time"] if head else at) for (e, at), head in zip(found, heads, strict=True)
        ]

    async def _delete(self, entry: Entry) -> None:
        # The mark comes first and goes last, so that a half-deleted run is never taken for a run.
        name = index_name(entry.id)
        await self._store.put(name, asdict(evolve(entry, data=None, deleted=True)))
        await self._halt(entry)
        await (self._store / entry.key).clear()
        await self._store.delete([name])

    async def _prune(self, entry: Entry, limit: float) -> bool:
        if not entry.deleted:
            await (log := Log(self._store, entry, indexed=False)).load()
            if log.has_ended:
                written = (await log.folder.listing(f"log/{log.length - 1}.")).values()
                ended = None if await inbox.has_news(log) else max(written).timestamp()
            else:
                ended = await self._abandoned_at(entry.id, entry.key)
            if ended is None or ended > limit:
                return False
        await self._delete(entry)
        return True

    async def _prune_stray(self, key: str, limit: float) -> bool:
        """Remove a folder that the index lacks: a start that failed, or a run of version 1."""
        folder = self._store / key
        written = [at.timestamp() for at in (await folder.listing()).values()]
        ended = max(written, default=0) + _SECONDS_TO_START
        if first := await folder.get("log/0"):
            with reading("Its first record is damaged"):
                id = first["notes"]["id"]
            if first["version"] == 1 and not self._finds_version_1:
                return False  # Only Temporal knows whether it has ended.
            if (log := await self._find(id)) and log.entry.key == key:
                return await self._prune(log.entry, limit)
        if ended <= limit:
            await folder.clear()
        return ended <= limit and first is not None


Summaries: TypeAlias = list[RunSummary]


def check_heartbeat(seconds: float) -> float:
    """`seconds`, if it can be a heartbeat timeout."""
    is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
    if not (is_number and 1 <= seconds <= LONGEST_HEARTBEAT.total_seconds()):
        raise RequestError(f"heartbeat_timeout is at least 1, in seconds, not {seconds!r}.")
    return float(seconds)


def plain_data(method: str, data: object) -> Any:
    """A caller's `data=` as plain JSON."""
    try:
        return to_plain(data)
    except RequestError as error:
        raise RequestError(f"{method}'s data must be a JSON value, or convert to one.") from error


def _check_output(method: str, output: object) -> None:
    if not isinstance(output, Output | None):
        check_shape(method, "output", output)


def _check_id(method: str, id: str) -> str:
    checks.argument(method, "id", id, str, "a string")
    if not 0 < len(id.encode(errors="surrogatepass")) <= _MAX_ID_BYTES:
        raise RequestError(f"A run's id takes between 1 and {_MAX_ID_BYTES:,} bytes.")
    return id


def _no_run(id: str) -> RequestError:
    return RequestError(f"There is no run with the id {id!r}.")


def _whole(log: Log | None, id: str) -> Log:
    if log is None:
        raise _no_run(id)
    if log.entry.deleted:
        raise Deleted(f"The run {id!r} is partly deleted. Call delete again to finish that.")
    return log


def _input(entry: Entry, state: RunState) -> object:
    return entry.agent, entry.data, state.messages, len(state.steps)


async def _unless_damaged(key: str, pruning: Awaitable[bool]) -> bool:
    try:
        return await pruning
    except TemporaryError:
        raise
    except HistoryError as error:
        logger.warning("The run in the folder %r was not removed. %s", key, error)
        return False
