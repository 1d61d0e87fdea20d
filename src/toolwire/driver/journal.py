"""Holds a run's current state, and saves it through the application's `checkpoint`."""

import asyncio

from toolwire.driver.settings import Checkpoint, call_back
from toolwire.loop import RunState, decide, record_start


class Journal:
    """Checkpoints are written one at a time, so a later state never lands before an earlier one."""

    def __init__(self, state: RunState, checkpoint: Checkpoint | None) -> None:
        self.state = state
        self._checkpoint = checkpoint
        self._saved = state
        self._writing = asyncio.Lock()
        self._failure: Exception | None = None

    async def save(self) -> None:
        """Write a checkpoint, if the state has changed since the last one."""
        if self._checkpoint:
            async with self._writing:
                await self._write()

    async def start(self, index: int) -> None:
        """Record that a call is about to run. If this raises, the call must not run."""
        async with self._writing:
            if self._failure:  # It failed while this call waited for its turn.
                raise self._failure
            self.state = record_start(self.state, index)
            try:
                await self._write()
            except BaseException:
                self.state = decide(self.state, index, True)  # The tool will not run.
                raise

    async def _write(self) -> None:
        state = self.state
        if self._checkpoint and state is not self._saved:
            try:
                await call_back(self._checkpoint, state)
            except Exception as error:
                self._failure = error
                raise
            self._saved = state
