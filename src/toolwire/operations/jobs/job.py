"""`Job`, the handle that `Client.map` returns."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Sized
from typing import Any, Generic, Protocol, Self, TypeVar

from toolwire.calls.sender import Sender
from toolwire.core import checks
from toolwire.core.definitions import OutputT
from toolwire.core.response import Response
from toolwire.errors import ToolwireError
from toolwire.operations.jobs.live import Live
from toolwire.operations.jobs.results import JobStore
from toolwire.operations.jobs.work import Outcome, Work, interrupted
from toolwire.prepare.policies import check_model
from toolwire.providers.models import Model
from toolwire.stores import Location

KeyT = TypeVar("KeyT")


class _Engine(Protocol):
    async def run(self) -> None: ...
    async def cancel(self) -> None: ...


class Job(Generic[KeyT, OutputT]):
    """Yields `(key, outcome)` as each request ends. Nothing is sent until the first is asked for.

    Leaving it early cancels its calls. Its batches are cancelled too, unless it has a store, in
    which case they run on, and the same job collects them later.
    """

    def __init__(
        self, sender: Sender, model: Model, requests: Any, batch: bool, store: "Location | None"
    ) -> None:
        check_model(model)
        checks.flags("map", batch=batch)
        if not isinstance(requests, Iterable | AsyncIterable) or isinstance(requests, str | bytes):
            raise checks.wrong_type("map", "requests", "a mapping, or pairs", requests)
        self._length = len(requests) if isinstance(requests, Sized) else None
        self._work = Work(sender, model, requests)
        kept = None if store is None else JobStore(store, model)
        self._engine: _Engine
        if batch:
            from toolwire.operations.jobs.batched import Batched

            self._engine = Batched(self._work, kept)
        else:
            self._engine = Live(self._work, kept)
        # The generator does not refer to this handle, so dropping the handle closes it.
        self._outcomes = _outcomes(self._work, self._engine, kept)
        self._has_begun = False
        self._reading = asyncio.Lock()
        self._ending: Exception | None = None

    def __len__(self) -> int:
        if self._length is None:
            raise TypeError("A job has a length only if its requests have one.")
        return self._length

    def __bool__(self) -> bool:
        return True

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> tuple[KeyT, Response[OutputT] | ToolwireError]:
        await self._begin()
        async with self._reading:
            if self._ending:
                raise self._ending
            try:
                item = await anext(self._outcomes)
            except BaseException as error:
                self._ending = error if isinstance(error, Exception) else interrupted()
                raise
        assert item
        return item

    async def cancel(self) -> None:
        """Send nothing more. With `batch=True`, cancel the job's batches, an earlier run's too.

        Go on iterating to get what was already paid for. With `batch=True` each other key gets an
        error with the code `batch_cancelled`. Live requests that were not sent get no outcome.
        """
        self._work.stop()
        if not self._ending:
            self._work.lift_bound()
            await self._begin()
            await self._engine.cancel()

    async def aclose(self) -> None:
        """Stop at once. Any further read raises, so a part is never taken for the whole."""
        self._ending = self._ending or interrupted()
        self._work.fail(self._ending)
        self._work.abort()
        async with self._reading:  # A task that is reading gets the failure, and lets go.
            await self._outcomes.aclose()

    async def _begin(self) -> None:
        if not (self._has_begun or self._ending):
            self._has_begun = True
            await anext(self._outcomes)


async def _outcomes(
    work: Work, engine: _Engine, store: JobStore | None
) -> AsyncGenerator[tuple[Any, Outcome] | None, None]:
    """Yields `None` once the work has begun, and then the outcomes."""
    try:
        work.spawn(engine.run())
        yield None
        while item := await work.next():
            yield item
        if work.failure:
            raise work.failure
    finally:
        while work.tasks:
            work.abort()
            await asyncio.wait(work.tasks)
        if store:
            await store.aclose()
