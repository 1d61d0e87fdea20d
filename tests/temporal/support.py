import dataclasses
from datetime import UTC, datetime

from temporalio.testing import ActivityEnvironment

from toolwire import RunState
from toolwire.temporal import workflow
from toolwire.temporal.activities import Activities
from toolwire.temporal.log import Log, Notes
from toolwire.temporal.store import Store


class Bench:
    """Calls a run's activities as its workflow would, each on a new worker, with no server."""

    def __init__(self, agent, location, client, key="run"):
        self.position = workflow.Position("agent", key)
        self._worker = lambda: Activities({"agent": agent}, Store(location), client)
        self._folder = Store(location) / "default" / key

    async def start(self, messages="Go."):
        await Log(self._folder).append(RunState(messages), Notes(id="run"), batches=0, events=[])
        return self

    async def read(self):
        await (log := Log(self._folder)).catch_up()
        return log

    async def attempt(self, number=1):
        """Try the next activity. The position stays, as if Temporal never heard the result."""
        environment, worker = ActivityEnvironment(), self._worker()
        environment.info = dataclasses.replace(
            environment.info, namespace="default", attempt=number, started_time=datetime.now(UTC)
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
