"""Answers a job's requests with ordinary calls.

A request that is in one of the store's open batches has been paid for. It waits for that batch, and
is sent only if the batch leaves it without a result.
"""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

from toolwire.calls.call import ModelCall, over_http
from toolwire.errors import OutputError, RequestError, ToolwireError
from toolwire.operations.jobs.names import Named
from toolwire.operations.jobs.results import JobStore, outcome_of, record_of
from toolwire.operations.jobs.work import Outcome, Work, ends_the_job
from toolwire.runtime.jsonio import JsonObject

if TYPE_CHECKING:
    from toolwire.operations.jobs.batch import Record


class Live:
    """Keeps a bounded number of calls in hand. The gate decides when each is sent."""

    def __init__(self, work: Work, store: JobStore | None) -> None:
        self._work, self._store = work, store
        self._calls: dict[asyncio.Task[Any], ModelCall] = {}
        self._in_batches: dict[str, tuple[str, Record]] = {}  # By the names of their results.
        self._collecting: dict[str, asyncio.Task[None]] = {}  # By the names of their batches.

    async def run(self) -> None:
        """Take up every request, unless the job stops first."""
        work, reading = self._work, asyncio.current_task()
        assert reading
        work.on_stop = lambda: self._stop(reading)
        if self._store:
            await self._store.check()
            if stored := await self._store.open_batches():
                from toolwire.operations.jobs.batch import by_result

                self._in_batches = by_result(stored)
        if not work.is_stopping:
            async for key, request in work.items():
                await work.take_up(self._answer(key, request))

    async def cancel(self) -> None:
        """This job left nothing at the provider. An earlier job's batches run on."""

    def _stop(self, reading: asyncio.Task[Any]) -> None:
        reading.cancel()
        for collecting in self._collecting.values():
            if not collecting.cancelling():
                collecting.cancel()
        # Calls that were sent are billed whatever we do, so their replies are still taken.
        for task, call in self._calls.items():
            call.may_retry = False
            if not call.is_sent:
                task.cancel()

    async def _answer(self, key: object, request: Any) -> None:
        work, store, name = self._work, self._store, ""
        if store:
            if not (named := await work.named(key, request)):
                return
            name = named.name
            if record := await self._earlier_result(store, named):
                await work.emit(key, outcome_of(work.sender, named.plan, record))
                return
        replan = partial(work.sender.plan, work.model, request, stream=True)
        try:
            plan = replan()
        except RequestError as error:
            await work.emit(key, error)
            return
        if work.is_stopping:
            return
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

    async def _earlier_result(self, store: JobStore, named: Named) -> JsonObject | None:
        """A request's stored result, once any open batch that has the request has ended."""
        result = await store.results.get(named.name)
        if result or named.name not in self._in_batches or self._work.is_stopping:
            return result
        name, record = self._in_batches[named.name]
        if name not in self._collecting:
            from toolwire.operations.jobs.batched import Batched

            collecting = Batched(self._work, store).collect(name, record, named.plan)
            self._collecting[name] = self._work.spawn(collecting)
        await asyncio.wait([self._collecting[name]])
        return await store.results.get(named.name)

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
