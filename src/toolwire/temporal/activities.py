"""A worker's activities: each loads a run, does its next action, and reports to the workflow."""

import asyncio
import traceback
from collections.abc import Mapping
from typing import NoReturn

from attrs import evolve
from temporalio import activity

from toolwire.calls.call import log as logger
from toolwire.client import Client
from toolwire.core.definitions import full_name
from toolwire.core.storage import check_version
from toolwire.errors import ConfigurationError, ToolwireError
from toolwire.loop import Action, AnswerCalls, CallModel, Finish
from toolwire.runtime.limits import MIB
from toolwire.temporal import nested, workflow
from toolwire.temporal.agent import RUN, Agent, RunInfo
from toolwire.temporal.changes import Catalog
from toolwire.temporal.driver import Driver
from toolwire.temporal.failures import to_failure
from toolwire.temporal.log import Log, Writer, superseded
from toolwire.temporal.store import Store
from toolwire.temporal.workflow import Position, Progress

HEARTBEAT_INTERVAL = 1.0
"""Seconds. A cancellation reaches an activity only in the answer to a heartbeat."""

# Runs are kept in memory between activities, so that a worker reads each record once.
_MAX_CACHED_RUNS = 1000
_MAX_CACHED_BYTES = 256 * MIB
_MAX_SUMMARY_LENGTH = 150


class Activities:
    """The activities for some agents."""

    def __init__(self, agents: Mapping[str, Agent], store: Store, client: Client) -> None:
        self._catalogs = {name: Catalog(agent) for name, agent in agents.items()}
        self._store = store
        self._client = client
        self._logs: dict[str, Log] = {}  # The most recently used comes last.

    @activity.defn(name=workflow.CALL_MODEL)
    async def call_model(self, position: Position) -> Progress:
        """Make the run's next model call."""
        return await self._run(position, CallModel)

    @activity.defn(name=workflow.ANSWER_CALLS)
    async def answer_calls(self, position: Position) -> Progress:
        """Approve and run the tool calls of the run's last reply."""
        return await self._run(position, AnswerCalls)

    async def _run(self, position: Position, kind: type[Action]) -> Progress:
        beating = asyncio.create_task(_beat(position.heartbeat_seconds))
        try:
            return await self._advance(position, kind)
        except Exception as error:
            if not isinstance(error, ToolwireError):  # Its traceback does not reach the caller.
                # Without the error's text, which may quote a prompt.
                frames = "".join(traceback.format_tb(error.__traceback__))
                id, kind_name = activity.info().workflow_id, type(error).__name__
                logger.error("The run %r failed with %s:\n%s", id, kind_name, frames)
            catalog = self._catalogs.get(position.agent)
            failure = to_failure(error, catalog.secrets() if catalog else [])
        finally:
            beating.cancel()
        raise failure  # Outside `except`, or Temporal would store the original as its cause.

    async def _advance(self, position: Position, kind: type[Action]) -> Progress:
        check_version("run", position.version, workflow.VERSION)
        if (catalog := self._catalogs.get(position.agent)) is None:
            known = ", ".join(sorted(self._catalogs))
            raise ConfigurationError(
                f"The worker has no agent {position.agent!r}. It has: {known}."
            )
        info = activity.info()
        # Taken out while in use, so that two tries of one activity never share it.
        log = self._logs.pop(position.key, None) or Log(self._store / info.namespace / position.key)
        await log.catch_up(position.length)
        state, notes, began = log.state, log.notes, info.started_time.timestamp()
        if notes.writer > began:
            raise superseded()
        if position.opening and not log.length:
            state, data = nested.read_opening(position.opening)
            notes = evolve(notes, id=info.workflow_id or "", data=data)
        if position.resuming and info.attempt == 1:
            notes = evolve(notes, retries=0, failures=0)
        RUN.set(RunInfo(notes.id, position.agent, notes.data))
        driver = Driver(catalog, self._client, Writer(log), state, evolve(notes, writer=began))
        taking_over = position.resuming or info.attempt > 1 or log.length > position.length
        action, delay = await driver.advance(
            kind, taking_over=taking_over, resuming=position.resuming
        )
        if not isinstance(action, Finish):
            self._keep(position.key, log)
        return _progress(position, log, action, delay)

    def _keep(self, key: str, log: Log) -> None:
        logs = self._logs
        logs[key] = log
        size = sum(kept.size for kept in logs.values())
        while len(logs) > 1 and (len(logs) > _MAX_CACHED_RUNS or size > _MAX_CACHED_BYTES):
            size -= logs.pop(next(iter(logs))).size


def _progress(position: Position, log: Log, action: Action, delay: float) -> Progress:
    match action:
        case CallModel():
            return Progress(workflow.CALL_MODEL, log.length, delay)
        case AnswerCalls(indexes):
            names = ", ".join(full_name(log.state.calls[index].call) for index in indexes)
            summary = names[:_MAX_SUMMARY_LENGTH].encode("ascii", "replace").decode()
            return Progress(workflow.ANSWER_CALLS, log.length, summary=summary)
        case Finish("pending"):
            return Progress(workflow.WAIT, log.length)
    outcome = nested.write_outcome(log) if position.reports else None
    return Progress(workflow.FINISH, log.length, outcome=outcome)


async def _beat(timeout: float) -> NoReturn:
    while True:
        activity.heartbeat()
        await asyncio.sleep(min(HEARTBEAT_INTERVAL, timeout / 4))
