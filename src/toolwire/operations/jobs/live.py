"""Answers a job's requests with ordinary calls."""

import asyncio
from functools import partial
from typing import Any

from toolwire.calls.call import ModelCall, over_http
from toolwire.core.response import Response
from toolwire.errors import OutputError, RequestError, ToolwireError
from toolwire.operations.jobs.results import JobStore, name_of, outcome_of, record_of
from toolwire.operations.jobs.work import Outcome, Work, ends_the_job


class Live:
    """Keeps a bounded number of calls in hand. The gate decides when each is sent."""

    def __init__(self, work: Work, store: JobStore | None) -> None:
        self._work, self._store = work, store
        self._calls: dict[asyncio.Task[Any], ModelCall] = {}

    async def run(self) -> None:
        """Take up every request, unless the job stops first."""
        work, reading = self._work, asyncio.current_task()
        assert reading
        work.on_stop = lambda: self._stop(reading)
        if self._store:
            await self._store.check()
        if not work.is_stopping:
            async for key, request in work.items():
                await work.take_up(self._answer(key, request))

    async def cancel(self) -> None:
        """Nothing is left at the provider."""

    def _stop(self, reading: asyncio.Task[Any]) -> None:
        reading.cancel()
        # Calls that were sent are billed whatever we do, so their replies are still taken.
        for task, call in self._calls.items():
            if not call.is_sent:
                task.cancel()

    async def _answer(self, key: object, request: Any) -> None:
        work, store, name = self._work, self._store, ""
        make_plan = partial(work.sender.plan, work.model, request, stream=True)
        try:
            plan = make_plan(stream=store is None)
        except RequestError as error:
            await work.emit(key, error)
            return
        if store:
            if record := await store.results.get(name := name_of(key, plan)):
                await work.emit(key, outcome_of(work.sender, plan, record))
                return
            plan = make_plan()
        if work.is_stopping:
            return
        call = ModelCall(work.sender, plan, over_http, unseen=True, replan=make_plan)
        outcome = await self._call(call)
        if store:
            try:
                # A reply is kept as it came, since reading it back repairs and parses it again.
                has_reply = isinstance(outcome, Response | OutputError)
                await store.save(name, record_of(call.so_far() if has_reply else outcome))
            except ToolwireError as error:  # The outcome was paid for, so it is still given.
                work.fail(error)
        await work.emit(key, outcome)

    async def _call(self, call: ModelCall) -> Outcome:
        task = asyncio.current_task()
        assert task
        self._calls[task] = call
        try:
            return await call.collect()
        except ToolwireError as error:
            if ends_the_job(error):
                raise
            return error
        finally:
            del self._calls[task]
