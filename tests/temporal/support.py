import dataclasses
from datetime import UTC, datetime

from attrs import asdict
from temporalio.testing import ActivityEnvironment

from toolwire import RunState
from toolwire.runs.log import Entry, Log, index_name, open_store
from toolwire.runs.worker import write_opening
from toolwire.temporal import workflow
from toolwire.temporal.activities import Activities


class Bench:
    """Calls a run's activities as its workflow would, each on a new worker, with no server."""

    def __init__(self, agent, location, client, key="run"):
        self.position = workflow.Position("agent", key)
        self._worker = lambda: Activities({"agent": agent}, open_store(location), client)
        self._log = lambda: Log(
            open_store(location) / "default", Entry("run", "agent", key), indexed=False
        )

    async def start(self, messages="Go."):
        await write_opening(log := self._log(), RunState(messages))
        await log.root.create(index_name("run"), asdict(log.entry))
        return self

    async def read(self):
        await (log := self._log()).catch_up()
        return log

    async def attempt(self, number=1):
        """Try the next activity. The position stays, as if Temporal never heard the result."""
        environment, worker = ActivityEnvironment(), self._worker()
        environment.info = dataclasses.replace(
            environment.info,
            workflow_id="run",
            namespace="default",
            attempt=number,
            started_time=datetime.now(UTC),
        )
        calls_model = self.position.next == workflow.CALL_MODEL
        activity = worker.call_model if calls_model else worker.answer_calls
        return await environment.run(activity, self.position)

    async def step(self, attempt=1):
        progress = await self.attempt(attempt)
        self.position = dataclasses.replace(
            self.position, next=progress.next, length=progress.length, resuming=False
        )
        return progress

    async def finish(self, attempt=1):
        while (await self.step(attempt)).next not in (workflow.FINISH, workflow.WAIT):
            attempt = 1
        return (await self.read()).state.progress
