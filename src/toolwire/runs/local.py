"""The engine that runs turns in the application's own process.

It has no scheduler. A process runs the turns that it starts or decides. When it only reads a run,
it steps in if the run has work to do and no living process owns it. To own a turn is to have
written the log's next record, so two processes that both step in cannot both go on.
"""

import asyncio
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from contextvars import Context
from datetime import timedelta
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

from attrs import define, evolve, field

from toolwire.client import Client
from toolwire.core import checks
from toolwire.driver.agent import Agent
from toolwire.errors import ConfigurationError, RequestError, ToolwireError
from toolwire.runs import inbox
from toolwire.runs.base import HEARTBEAT_SECONDS, BaseRuns
from toolwire.runs.log import Deleted, Entry, Log, LogCache
from toolwire.runs.outcomes import read_error, write_error
from toolwire.runs.presence import Presence
from toolwire.runs.worker import Unable, Worker, check_agents, log_traceback, no_agent
from toolwire.runs.writer import Superseded
from toolwire.stores import Location, TemporaryError

T = TypeVar("T")

DEFAULT_STORE = "sqlite:///toolwire-runs.db"

# Temporal's default namespace, so that both engines find the same runs in a store.
_NAMESPACE = "default"
# How long a process that only reads leaves new work to the one that stored it.
_GRACE_SECONDS = 0.5
_SECONDS_TO_CONNECT = 10
_CLOSED = "This Runs has been closed."


@define(eq=False)
class _Attendant:
    """This process's task for one run.

    Attributes:
        asked: Set when this process has stored work for the run, until the task has looked.
    """

    task: asyncio.Task[None] = field(init=False)
    asked: asyncio.Event = field(factory=asyncio.Event)
    worker: Worker | None = None


class Runs(BaseRuns):
    """Stored runs whose turns run in this process. Use it in `async with`.

    Args:
        client: Makes the model calls. It is not closed.
        agents: By name. A process with none can still read, decide, add and stop.
        store: `sqlite:///FILE`, `postgresql://...`, asyncpg's pool, a directory or `s3://...`.
        heartbeat_timeout: Seconds of silence after which this process counts as dead. One on the
            same machine notices its death at once.
    """

    def __init__(
        self,
        client: Client,
        agents: Mapping[str, Agent[Any, Any]],
        *,
        store: Location = DEFAULT_STORE,
        heartbeat_timeout: float = HEARTBEAT_SECONDS,
    ) -> None:
        checks.argument(self, "client", client, Client, "toolwire's Client")
        self._client, self._agents = client, check_agents(self, agents)
        super().__init__(store, _NAMESPACE, heartbeat_timeout)
        self._presence = Presence(self._store / "workers", self._heartbeat_timeout)
        self._logs = LogCache()
        self._attendants: dict[str, _Attendant] = {}
        self._errors: WeakKeyDictionary[Log, ToolwireError] = WeakKeyDictionary()
        self._closed = False

    async def __aenter__(self) -> Self:
        self._closed = False
        try:
            await self._store.patient(_SECONDS_TO_CONNECT).check()
        except BaseException:
            await self._store.aclose()
            raise
        return self

    async def aclose(self) -> None:
        """Let running tools finish, break off model calls, and leave every run to be continued."""
        self._closed = True
        await asyncio.gather(*self._deliveries, return_exceptions=True)
        attendants = [*self._attendants.values()]
        for attendant in attendants:
            attendant.asked.set()
            if attendant.worker:
                attendant.worker.drain()
        try:
            await asyncio.gather(*(each.task for each in attendants), return_exceptions=True)
        finally:
            await self._presence.aclose()
            await super().aclose()

    async def prune(self, older_than: timedelta) -> int:
        """Delete the runs that ended that long ago. Returns how many there were."""
        await self._presence.forget_the_dead()
        return await super().prune(older_than)

    def _open(self, entry: Entry) -> Log:
        cached = None if entry.deleted else self._logs.get(entry.key)
        return cached or self._logs.keep(Log(self._store, entry))

    def _check_agent(self, agent: str) -> None:
        if agent not in self._agents:
            raise ConfigurationError(no_agent(agent, self._agents))

    async def _shielded(self, work: Coroutine[Any, Any, T]) -> T:
        if self._closed:
            work.close()
            raise RequestError(_CLOSED)
        return await super()._shielded(work)

    async def _wake(self, log: Log) -> None:
        self._errors.pop(log, None)
        if attendant := self._attendant(log):
            attendant.asked.set()
            if attendant.worker:
                attendant.worker.poke()

    def _notice(self, log: Log) -> None:
        if log.entry.agent in self._agents:
            self._attendant(log)

    async def _attend(self, log: Log) -> ToolwireError | None:
        self._notice(log)
        return RequestError(_CLOSED) if self._closed else self._errors.pop(log, None)

    async def _halt(self, entry: Entry) -> None:
        if (attendant := self._attendants.get(entry.key)) and attendant.worker:
            attendant.worker.poke()  # It finds the run deleted, and cancels its action.
            await asyncio.wait([attendant.task], timeout=self._heartbeat_timeout)
        self._logs.forget(entry.key)

    def _attendant(self, log: Log) -> _Attendant | None:
        key = log.entry.key
        if key not in self._attendants and not self._closed:
            attendant = self._attendants[key] = _Attendant()
            # With no context: a turn must not be charged to, or cancelled with, whoever touched it.
            attendant.task = asyncio.create_task(self._serve(log, attendant), context=Context())
        return self._attendants.get(key)

    async def _serve(self, log: Log, attendant: _Attendant) -> None:
        """Run turns for as long as the run has work that no other process is doing."""
        try:
            ours = False  # Whether the work is known to be this process's to do.
            while not self._closed:
                ours |= attendant.asked.is_set()
                attendant.asked.clear()
                try:
                    if await self._has_free_work(log):
                        if ours or await self._stays_free(log, attendant):
                            ours = True
                            await self._work(log, attendant)
                    elif not attendant.asked.is_set():
                        return
                except Superseded:
                    ours = False
                except TemporaryError as error:
                    if log.entry.agent not in self._agents and isinstance(error, Unable):
                        return
                    waited = time.time() - (log.notes.unable_since or time.time())
                    await _wait(attendant.asked, 2 * _GRACE_SECONDS + waited)
        except Deleted:
            with suppress(ToolwireError):
                await log.folder.clear()  # Of what was written while it was being deleted.
        except Exception as error:  # The log could not take it, so callers here get it directly.
            log_traceback(log.entry.id, error)
            self._errors[log] = read_error(write_error(error, []), None)
        finally:
            del self._attendants[log.entry.key]

    async def _has_free_work(self, log: Log) -> bool:
        while True:
            await log.load()
            length, owner = log.length, log.notes.owner
            if log.notes.ending:
                is_free = await inbox.has_news(log)
            else:
                is_free = owner in ("", self._presence.id) or not await self._presence.is_alive(
                    owner
                )
            if log.length == length:  # Otherwise a follower here has read a newer record meanwhile.
                return is_free

    async def _stays_free(self, log: Log, attendant: _Attendant) -> bool:
        if log.notes.owner and not log.notes.ending:  # Its owner has died.
            return True
        length = log.length
        await _wait(attendant.asked, _GRACE_SECONDS)
        await log.catch_up()
        return log.length == length

    async def _work(self, log: Log, attendant: _Attendant) -> None:
        # A process that lacks the agent cannot know whether any other has it, so it never gives up.
        patience = self._heartbeat_timeout if log.entry.agent in self._agents else None
        # Made before any wait, so that it continues from the record that showed the run to be free.
        notes = evolve(log.notes, owner=self._presence.id, writer=0)
        attendant.worker = worker = Worker(log, self._agents, self._client, notes, patience)
        try:
            async with self._presence:
                if not self._closed:
                    await worker.run(take_over=True)
        finally:
            attendant.worker = None
            self._logs.keep(log)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
