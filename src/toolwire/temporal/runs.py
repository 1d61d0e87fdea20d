"""The caller's side on Temporal: starts and wakes each run's workflow, and asks how it ended.

A workflow lasts until its run's turn ends. The next turn, or a resume, starts another.
"""

import asyncio
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from attrs import evolve
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy

from toolwire.core import checks
from toolwire.core.storage import reading
from toolwire.errors import RequestError, RunError, ToolwireError
from toolwire.runs import inbox
from toolwire.runs.base import HEARTBEAT_SECONDS, BaseRuns
from toolwire.runs.log import Entry, Log
from toolwire.stores import Location
from toolwire.temporal.failures import calling_temporal, details_of, from_failure, unless_missing
from toolwire.temporal.workflow import EXPECT, MEMO, WAKE, WORKFLOW, Position

DEFAULT_STORE = ".toolwire-runs"

# How long a caller waits for a workflow to close before it looks at the store again.
_WAIT_SECONDS = 5
_WAIT_SECONDS_IN_A_TURN = 30
_ATTEND_SECONDS_IN_A_TURN = 10


class Runs(BaseRuns):
    """Stored runs on Temporal, for a caller. It needs no agents and no keys.

    Args:
        task_queue: That of the workers.
        store: The same as the workers'. Close a database's connections with `async with`.
        heartbeat_timeout: Seconds of silence after which a worker counts as dead, and another one
            takes over its runs.
    """

    _finds_version_1 = True

    def __init__(
        self,
        temporal: Client,
        *,
        task_queue: str,
        store: Location = DEFAULT_STORE,
        heartbeat_timeout: float = HEARTBEAT_SECONDS,
    ) -> None:
        checks.argument(self, "temporal", temporal, Client, "Temporal's client")
        checks.argument(self, "task_queue", task_queue, str, "a string")
        super().__init__(store, temporal.namespace, heartbeat_timeout)
        self._temporal = temporal
        self._task_queue = task_queue
        # For a log whose inbox had something unread: its length then, and how often that was seen.
        self._unread: WeakKeyDictionary[Log, tuple[int, int]] = WeakKeyDictionary()

    def _open(self, entry: Entry) -> Log:
        return Log(self._store, entry)

    async def _find(self, id: str) -> Log | None:
        """Also finds the runs that the index lacks until a worker has had them."""
        if log := await super()._find(id):
            return log
        description, memo = await self._describe(id)
        if description is None or "deleted" in memo:
            return None
        if log := await super()._find(id):  # It was started just now.
            return log
        entry, folder = Entry(id, memo["agent"], memo["key"]), self._store / memo["key"]
        if first := await folder.get("log/0"):
            with reading("The run's first record is damaged"):
                entry = evolve(entry, data=first["notes"].get("data"))
        elif description.close_time or memo.keys() != {"agent", "key"}:
            raise folder.missing("log/0")  # Only `run_agent` leaves that record to the worker.
        return Log(self._store, entry, indexed=False)

    async def _announce(self, log: Log) -> None:
        if not log.has_ended:
            with unless_missing():
                await self._temporal.get_workflow_handle(log.entry.id).signal(EXPECT)

    async def _wake(self, log: Log) -> None:
        with unless_missing():
            await self._temporal.get_workflow_handle(log.entry.id).signal(WAKE)
            return
        description = await self._workflow_of(log.entry)
        length = (await self._outcome(description))[0] if description else 0
        await self._launch(log, length, description)

    async def _begin(self, log: Log) -> None:
        await self._launch(log, 0, None)

    def _attend_interval(self, log: Log) -> float:
        # Each check is a request to Temporal. During a turn it can only find a terminated workflow.
        is_under_way = log.notes.writer and not (log.notes.ending or log.state.waiting)
        return _ATTEND_SECONDS_IN_A_TURN if is_under_way else super()._attend_interval(log)

    async def _attend(self, log: Log) -> ToolwireError | None:
        description = await self._workflow_of(log.entry)
        if description and not description.close_time:
            await self._wake_if_stranded(log)
            return None
        length, error = await self._outcome(description) if description else (0, None)
        await log.catch_up(length)
        if error and not log.has_ended:
            return error
        if log.notes.ending:
            if await inbox.has_news(log):
                await self._launch(log, length, description)
        elif not log.notes.writer:  # Its caller died, or it comes from the other engine.
            await self._launch(log, length, description)
        elif description is None:
            return RunError(f"Temporal no longer has the run {log.entry.id!r}. Resume it.")
        return None

    async def _wait_for_end(self, log: Log) -> bool:
        seconds = _WAIT_SECONDS if log.notes.ending else _WAIT_SECONDS_IN_A_TURN
        with suppress(TimeoutError, ToolwireError), calling_temporal():
            async with asyncio.timeout(seconds):
                with suppress(WorkflowFailureError):
                    await self._temporal.get_workflow_handle(log.entry.id).result()
                return True
        return False

    async def _halt(self, entry: Entry) -> None:
        """Replace the workflow with an empty one, which shows that the run was not just lost."""
        if await self._workflow_of(entry):
            with calling_temporal():
                marker = await self._temporal.start_workflow(
                    WORKFLOW,
                    id=entry.id,
                    task_queue=f"{self._task_queue}-deleted",  # No worker has this one.
                    id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
                    memo={MEMO: {"deleted": "yes"}},
                )
                await marker.terminate()

    async def _abandoned_at(self, id: str, key: str) -> float | None:
        description = await self._workflow_of(Entry(id, "", key))
        closed = description and description.close_time
        return closed.timestamp() if closed else None

    async def _wake_if_stranded(self, log: Log) -> None:
        """Wake a waiting workflow, once, if its inbox still has what the last look found."""
        if (log.notes.ending or log.state.waiting) and await inbox.has_news(log):
            length, looks = self._unread.get(log, (0, 0))
            self._unread[log] = log.length, (looks := looks + 1 if length == log.length else 1)
            if looks == 2:
                await self._wake(log)

    async def _launch(
        self, log: Log, length: int, earlier: WorkflowExecutionDescription | None
    ) -> None:
        """Start the run's workflow, or wake it if someone else just has.

        Args:
            length: How many records Temporal knows of. The worker refuses to go on with fewer.
        """
        entry, length = log.entry, max(length, log.length)
        with calling_temporal():
            await self._temporal.start_workflow(
                WORKFLOW,
                Position(entry.agent, entry.key, length, heartbeat_seconds=self._heartbeat_timeout),
                id=entry.id,
                task_queue=earlier.task_queue if earlier else self._task_queue,
                memo={MEMO: {"agent": entry.agent, "key": entry.key, "started": "yes"}},
                start_signal=WAKE,
            )

    async def _describe(
        self, id: str
    ) -> tuple[WorkflowExecutionDescription | None, dict[str, str]]:
        with unless_missing():
            description = await self._temporal.get_workflow_handle(id).describe()
            if description.workflow_type != WORKFLOW:
                raise RequestError(f"The id {id!r} belongs to a workflow that is no agent's run.")
            return description, await description.memo_value(MEMO, {})
        return None, {}

    async def _workflow_of(self, entry: Entry) -> WorkflowExecutionDescription | None:
        """The run's latest workflow, if Temporal has one."""
        description, memo = await self._describe(entry.id)
        return description if memo.get("key") == entry.key else None

    async def _outcome(
        self, description: WorkflowExecutionDescription
    ) -> tuple[int, ToolwireError | None]:
        """How long a closed workflow knew the log to be, and any error that the log may lack."""
        handle = self._temporal.get_workflow_handle(description.id, run_id=description.run_id)
        if not description.close_time:
            return 0, None
        with calling_temporal():
            try:
                progress: dict[str, Any] = await handle.result(follow_runs=False)
                return progress["length"], None
            except WorkflowFailureError as failure:
                if length := (details_of(failure.cause) or {}).get("length"):
                    return length, None
                error = from_failure(failure)
            length = 0
            async for event in handle.fetch_history_events():
                given = event.activity_task_scheduled_event_attributes.input.payloads
                done = event.activity_task_completed_event_attributes.result.payloads
                for value in await self._temporal.data_converter.decode([*given, *done]):
                    length = max(length, value["length"])
            return length, error
