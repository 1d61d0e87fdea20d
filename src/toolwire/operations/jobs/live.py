"""Answers a job's requests with ordinary calls."""

import asyncio
from functools import partial
from typing import Any

from toolwire.calls.call import ModelCall, over_http
from toolwire.calls.sender import Sender
from toolwire.errors import OutputError, ToolwireError
from toolwire.operations.jobs.results import JobStore, lasting_plan, name_of, outcome_of, record_of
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
            call.may_retry = False
            if not call.is_sent:
                task.cancel()

    async def _answer(self, key: object, request: Any) -> None:
        work, store, name = self._work, self._store, ""
        make_plan = partial(Sender.plan, stream=True)
        if store:
            if not (lasting := await work.planned(key, lasting_plan, request)):
                return
            if record := await store.results.get(name := name_of(key, lasting)):
                await work.emit(key, outcome_of(work.sender, lasting, record))
                return
        plan = await work.planned(key, make_plan, request)
        if not plan or work.is_stopping:
            return
        replan = partial(make_plan, work.sender, work.model, request)
        call = ModelCall(work.sender, plan, over_http, unseen=True, replan=replan)
        call.times_the_wait = False  # The job makes its own line, however long that is.
        write: asyncio.Task[None] | None = None

        def keep_reply(_: object = None) -> None:
            nonlocal write
            if store and call.received and not write:
                write = store.begin_saving(name, record_of(call.received))

        if store and work.sender.on_charge:
            call.on_charge = keep_reply  # It runs first, so a slow `on_charge` delays no write.
        try:
            outcome = await self._call(call)
        finally:
            # A reply is kept as it came, even if the caller's `on_charge` or output type raised.
            keep_reply()
            await self._finish(write)
        if store and not call.received:
            await self._finish(store.begin_saving(name, record_of(outcome)))
        await work.emit(key, outcome)

    async def _finish(self, write: asyncio.Task[None] | None) -> None:
        if write:
            try:
                await asyncio.shield(write)
            except ToolwireError as error:  # The outcome was paid for, so it is still given.
                self._work.fail(error)

    async def _call(self, call: ModelCall) -> Outcome:
        task = asyncio.current_task()
        assert task
        self._calls[task] = call
        try:
            return await call.collect()
        except ToolwireError as error:
            is_from_callback = call.received and not isinstance(error, OutputError)
            if is_from_callback or ends_the_job(error):
                raise
            return error
        finally:
            del self._calls[task]
