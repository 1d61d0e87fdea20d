"""The caller's entry point: starts runs, finds them, and removes old ones."""

import hashlib
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import temporalio.client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from toolwire.calls.call import log as logger
from toolwire.core import checks
from toolwire.core.definitions import Output, OutputT
from toolwire.core.messages import Message
from toolwire.core.storage import reading
from toolwire.errors import HistoryError, RequestError
from toolwire.loop import RunState
from toolwire.plain import to_plain
from toolwire.runtime import jsonio
from toolwire.temporal.failures import calling_temporal
from toolwire.temporal.handle import DurableRun
from toolwire.temporal.log import FIRST_RECORD, Log, Notes
from toolwire.temporal.store import DEFAULT_LOCATION, Location, Store, TemporaryError
from toolwire.temporal.workflow import HEARTBEAT_SECONDS, MEMO, WORKFLOW, Position, check_heartbeat

# A run's first record is written just before Temporal hears of the run.
_TIME_TO_START = timedelta(hours=1)


class Runs:
    """Durable runs, for a caller. It needs no agents and no keys.

    Args:
        task_queue: That of the workers.
        store: The same as the workers'.
        heartbeat_timeout: Seconds of silence after which a worker counts as dead, and another one
            takes over its runs.
    """

    def __init__(
        self,
        temporal: temporalio.client.Client,
        *,
        task_queue: str,
        store: Location = DEFAULT_LOCATION,
        heartbeat_timeout: float = HEARTBEAT_SECONDS,
    ) -> None:
        if not isinstance(temporal, temporalio.client.Client):
            raise RequestError("temporal must be Temporal's client: await Client.connect(address).")
        checks.argument(self, "task_queue", task_queue, str, "a string")
        self._temporal = temporal
        self._task_queue = task_queue
        self._store = Store(store) / temporal.namespace
        self._heartbeat_timeout = check_heartbeat(heartbeat_timeout)

    async def start(
        self,
        agent: str,
        messages: str | Message | Iterable[str | Message] | RunState,
        *,
        id: str,
        output: type[OutputT] | Output[OutputT] | Mapping[str, Any] | None = None,
        data: object = None,
    ) -> DurableRun[OutputT]:
        """Start a run. If the same run was started before under this id, return that one.

        Args:
            messages: The conversation, or the state of a run to go on with.
            output: The type of the agent's structured answer. Without it, the answer is plain JSON.
            data: A JSON value for `current_run().data`. It is stored, so it must hold no secret.
        """
        if not (agent and id and isinstance(agent, str) and isinstance(id, str)):
            raise RequestError("A run needs an agent's name and an id, both as strings.")
        state = messages if isinstance(messages, RunState) else RunState(messages)
        notes, key = Notes(id=id, data=to_plain(data)), uuid.uuid4().hex
        digest = hashlib.sha256(jsonio.dumps([agent, state.dumps(), notes.data])).hexdigest()
        memo = {"agent": agent, "key": key, "input": digest}
        await Log(self._store / key).append(state, notes, batches=0, events=[])
        try:
            await self._launch(id, memo, WorkflowIDReusePolicy.REJECT_DUPLICATE)
        except WorkflowAlreadyStartedError:
            await (self._store / key).delete([FIRST_RECORD])
            memo, _ = await self._describe(id)
            if memo.get("input") != digest:
                raise RequestError(
                    f"There is already a run with the id {id!r}, and it was started with something "
                    "else. Use another id, or reach that run with get."
                ) from None
        return self._handle(id, memo, output)

    async def get(
        self, id: str, *, output: type[OutputT] | Output[OutputT] | Mapping[str, Any] | None = None
    ) -> DurableRun[OutputT]:
        """The run with this id, also if it has ended."""
        memo, _ = await self._describe(id)
        return self._handle(id, memo, output)

    async def resume(
        self, id: str, *, output: type[OutputT] | Output[OutputT] | Mapping[str, Any] | None = None
    ) -> DurableRun[OutputT]:
        """Go on with a run that failed or was cancelled. Nothing that it has done is repeated."""
        memo, description = await self._describe(id)
        if description.status == temporalio.client.WorkflowExecutionStatus.COMPLETED:
            raise RequestError(f"The run {id!r} has finished. Start a new one from its messages.")
        policy = WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY
        with suppress(WorkflowAlreadyStartedError):  # It is going on already.
            await self._launch(id, memo, policy, description.task_queue)
        return self._handle(id, memo, output)

    async def prune(self, older_than: timedelta) -> int:
        """Remove from the store the runs that ended that long ago. Returns how many there were."""
        if not isinstance(older_than, timedelta):
            raise RequestError("older_than takes a timedelta, such as timedelta(days=30).")
        count = 0
        for key in await self._store.folders():
            folder = self._store / key
            try:
                ended = await self._end_of(key)
            except TemporaryError:
                raise
            except HistoryError as error:
                logger.warning("The run in the folder %r was not removed. %s", key, error)
                continue
            if ended and datetime.now(UTC) - ended >= older_than:
                await folder.delete([n for n in await folder.listing() if n != FIRST_RECORD])
                await folder.delete([FIRST_RECORD])  # Last, so that a later try knows the run.
                count += 1
        return count

    async def _end_of(self, key: str) -> datetime | None:
        folder = self._store / key
        if (record := await folder.get(FIRST_RECORD)) is None:
            return None
        with reading("Its first record is damaged"):
            id = record["notes"]["id"]
        with suppress(RequestError):
            memo, description = await self._describe(id)
            if memo["key"] == key:
                return description.close_time
        # Temporal has forgotten the run, or never heard of it.
        written = max((await folder.listing()).values(), default=None)
        return written and written + _TIME_TO_START

    async def _launch(
        self, id: str, memo: dict[str, str], policy: WorkflowIDReusePolicy, queue: str = ""
    ) -> None:
        position = Position(
            memo["agent"], memo["key"], length=1, heartbeat_seconds=self._heartbeat_timeout
        )
        with calling_temporal(f"Temporal has no namespace {self._temporal.namespace!r}."):
            await self._temporal.start_workflow(
                WORKFLOW,
                position,
                id=id,
                task_queue=queue or self._task_queue,
                id_reuse_policy=policy,
                memo={MEMO: memo},
            )

    async def _describe(
        self, id: str
    ) -> tuple[dict[str, str], temporalio.client.WorkflowExecutionDescription]:
        with calling_temporal(f"There is no run with the id {id!r}."):
            description = await self._temporal.get_workflow_handle(id).describe()
        if description.workflow_type != WORKFLOW:
            raise RequestError(f"The id {id!r} belongs to a workflow that is not an agent's run.")
        return await description.memo_value(MEMO), description

    def _handle(self, id: str, memo: dict[str, str], output: Any) -> DurableRun[Any]:
        return DurableRun(self._temporal.get_workflow_handle(id), self._store / memo["key"], output)
