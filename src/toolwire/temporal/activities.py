"""A worker's activities: each loads a run, does its next action, and reports to the workflow."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

from attrs import asdict, evolve
from temporalio import activity

from toolwire.client import Client
from toolwire.core.definitions import full_name
from toolwire.core.storage import check_version
from toolwire.driver.agent import Agent
from toolwire.errors import ToolwireError
from toolwire.loop import Action, AnswerCalls, CallModel
from toolwire.runs.log import VERSION, Deleted, Entry, Log, LogCache
from toolwire.runs.worker import Worker, log_traceback, write_opening
from toolwire.runs.writer import Superseded
from toolwire.stores import Store
from toolwire.temporal import nested, workflow
from toolwire.temporal.failures import to_failure, without_content
from toolwire.temporal.workflow import Position, Progress

HEARTBEAT_INTERVAL = 1.0
"""Seconds. A workflow's cancellation reaches an activity only in the answer to a heartbeat."""

# For how many heartbeat timeouts a run waits for a worker that is able to go on with it.
_PATIENCE = 10
_MAX_SUMMARY_LENGTH = 150


class Activities:
    """The activities for some agents."""

    def __init__(self, agents: Mapping[str, Agent[Any, Any]], store: Store, client: Client) -> None:
        self._agents = agents
        self._store = store
        self._client = client
        self._logs = LogCache()

    @activity.defn(name=workflow.CALL_MODEL)
    async def call_model(self, position: Position) -> Progress:
        """Make the run's next model call."""
        return await self._run(position, CallModel)

    @activity.defn(name=workflow.ANSWER_CALLS)
    async def answer_calls(self, position: Position) -> Progress:
        """Approve and run the tool calls of the run's last reply."""
        return await self._run(position, AnswerCalls)

    async def _run(self, position: Position, kind: type[Action]) -> Progress:
        info = activity.info()
        beating = asyncio.create_task(_beat(position.heartbeat_seconds))
        entry = Entry(info.workflow_id or "", position.agent, position.key)
        log = self._logs.get(entry.key) or Log(self._store / info.namespace, entry, indexed=False)
        try:
            return await self._advance(log, position, kind)
        except Exception as error:
            log_traceback(entry.id, error)
            if isinstance(error, Deleted) and log.length:
                with suppress(ToolwireError):
                    await log.folder.clear()  # Of what was written while it was being deleted.
            failure = to_failure(error, info.attempt)
        finally:
            beating.cancel()
        raise failure  # Outside `except`, or Temporal would store the original as its cause.

    async def _advance(self, log: Log, position: Position, kind: type[Action]) -> Progress:
        check_version("run", position.version, workflow.VERSION)
        info = activity.info()
        await log.load(position.length)
        if log.version < VERSION:
            await _enter(log, position.opening)
        if log.notes.writer > (began := info.started_time.timestamp()):
            raise Superseded
        notes, patience = evolve(log.notes, writer=began), _PATIENCE * position.heartbeat_seconds
        worker = Worker(log, self._agents, self._client, notes, patience)
        take_over = position.resuming or info.attempt > 1 or log.length > position.length
        try:
            action = await worker.run(take_over=take_over, only=kind)
        finally:
            self._logs.keep(log)
        if isinstance(action, CallModel):
            return Progress(workflow.CALL_MODEL, log.length, worker.delay)
        if isinstance(action, AnswerCalls):
            return Progress(workflow.ANSWER_CALLS, log.length, summary=self._summary(log, action))
        if not log.has_ended:
            return Progress(workflow.WAIT, log.length)
        if error := log.notes.error:
            details = without_content(error, length=log.length)
            return Progress(workflow.FINISH, log.length, error_class=error["class"], error=details)
        outcome = nested.write_outcome(log) if position.reports else None
        return Progress(workflow.FINISH, log.length, outcome=outcome)

    def _summary(self, log: Log, action: AnswerCalls) -> str:
        """The tools' names. Only the agent's own are shown, since a model can write any text."""
        own = self._agents[log.entry.agent].request.tools
        known = {full_name(tool) for tool in own if hasattr(tool, "name")}
        names = (full_name(log.state.calls[index].call) for index in action.indexes)
        return ", ".join(name for name in names if name in known)[:_MAX_SUMMARY_LENGTH]


async def _enter(log: Log, opening: str | None) -> None:
    """Put a run in the index that `Runs.start` did not: a workflow's, or one of version 1."""
    state, data = log.state, log.notes.data
    if opening and not log.length:
        state, data = nested.read_opening(opening)
    log.entry = entry = evolve(log.entry, data=data)
    await log.root.create(log.index_name, asdict(entry, recurse=False))
    log.check_entry(await log.root.get(log.index_name))
    if not log.length:
        await write_opening(log, state)


async def _beat(timeout: float) -> NoReturn:
    """The timeout counts from the activity's start, so a short activity needs no heartbeat."""
    while True:
        await asyncio.sleep(min(HEARTBEAT_INTERVAL, timeout / 4))
        activity.heartbeat()
