"""Answers a job's requests through the provider's batch API.

Each request has a stored result, or is in a batch that an earlier process submitted, or else joins
a new batch. Only the batch that is being filled holds whole requests. For the others, a request's
key and what is needed to read its reply are kept.
"""

import asyncio
import time
from contextlib import aclosing, suppress
from typing import Any, TypeAlias

from attrs import Factory, define, evolve

from toolwire.calls.attempts import Attempts
from toolwire.calls.call import explain, log
from toolwire.errors import ProviderError, RequestError, ToolwireError, TransportError
from toolwire.operations.files import is_missing
from toolwire.operations.jobs.batch import Batch, Record, by_result, read_record
from toolwire.operations.jobs.names import digest
from toolwire.operations.jobs.results import JobStore, outcome_of, record_of
from toolwire.operations.jobs.work import Outcome, Work, ends_the_job
from toolwire.prepare.plan import Plan
from toolwire.protocols.batches import BatchApi, Result, Status, not_run
from toolwire.protocols.encoding.writing import to_bytes
from toolwire.providers.models import Model
from toolwire.runtime import digits
from toolwire.runtime.transport.retry import is_transient

_Waiting: TypeAlias = dict[str, list[tuple[Any, Plan]]]
"""The keys that await each result, by its name."""

_LINE_BYTES = 200  # More than any API wraps a request in.
# The least and most. Between them, a tenth of the time so far, or more after failures.
_POLL_SECONDS = (0.05, 60)
_MAX_FAILED_POLLS = 10
_RESULTS_AT_ONCE = 64


@define
class _Filling:
    """Requests with the same headers, on their way into one batch."""

    like: Plan
    waiting: _Waiting = Factory(dict)
    bodies: list[bytes] = Factory(list)
    size: int = 0


class Batched:
    """Fills batches, submits each when it is full, and follows them all at once."""

    def __init__(self, work: Work, store: JobStore | None) -> None:
        self._work, self._store, self._api = work, store, _api_for(work.model)
        self._folder = store.batches if store else None
        self._filling: dict[object, _Filling] = {}
        self._open: dict[Batch, _Waiting] = {}
        self._stored: set[str] = set()
        self._records: dict[str, tuple[str, Record]] = {}  # By the names of their results.
        self._resumed: dict[str, Batch | None] = {}  # `None` if it was never created.
        self._all_submitted = asyncio.Event()
        self._cancelled = asyncio.Event()

    async def run(self) -> None:
        """Submit every request that needs it."""
        try:
            if self._store:
                await self._store.check()
                await self._load(self._store)
            count = 0
            async for key, request in self._work.items():
                await self._add(key, request, str(count := count + 1))
                if self._work.failure:
                    return
            while self._filling:
                await self._submit(self._filling.popitem()[1])
            # Only now are all the keys that await these known.
            for batch in filter(None, self._resumed.values()):
                self._work.spawn(self._follow(batch))
        finally:
            self._all_submitted.set()

    async def cancel(self) -> None:
        """Cancel every batch that is running."""
        running = {*self._open}  # At once, since the rest of the requests may be slow to come.
        await asyncio.gather(*(batch.cancel() for batch in running))
        await self._all_submitted.wait()
        await asyncio.gather(*(batch.cancel() for batch in self._open.keys() - running))
        self._cancelled.set()

    async def collect(self, name: str, record: Record, like: Plan) -> None:
        """Wait for an earlier batch and store its results, for a job that submits none itself."""
        assert self._store
        self._stored = set(await self._store.results.listing())
        if batch := await self._reopen(name, record, like):
            log.warning("Waiting for the batch %s, which has some of this job's requests.", batch)
            await self._follow(batch)

    # Submitting

    async def _load(self, store: JobStore) -> None:
        self._records = by_result(await store.open_batches())
        # After the records, since a record is deleted only after its results are stored.
        self._stored = set(await store.results.listing())

    async def _add(self, key: object, request: Any, name: str) -> None:
        """Put a request in a batch, unless the store has it. Without a store, `name` is its own."""
        work, api = self._work, self._api
        if self._store:
            if not (named := await work.named(key, request)):
                return
            if await self._is_known(name := named.name, key, _for_reading(named.plan)):
                return
        try:
            plan = work.sender.plan(work.model, request)
            body = to_bytes(api.body(plan.body))
            if (size := len(body) + _LINE_BYTES) > api.MAX_BYTES:
                raise RequestError(f"The request is over a batch's {api.MAX_BYTES:,} bytes.")
        except RequestError as error:
            await work.emit(key, error)
            return
        plan = _for_reading(plan)
        group = (*plan.headers.items(), *(plan.draft.request.extra_query or {}).items())
        filling = self._filling.setdefault(group, _Filling(plan))
        if name not in filling.waiting:
            if len(filling.bodies) == api.MAX_REQUESTS or filling.size + size > api.MAX_BYTES:
                await self._submit(filling)
                filling = self._filling[group] = _Filling(plan)
            filling.bodies.append(body)
            filling.size += size
        filling.waiting.setdefault(name, []).append((key, plan))

    async def _is_known(self, name: str, key: object, plan: Plan) -> bool:
        """Whether a stored result or an earlier batch has this request. If so, `key` awaits it."""
        batch = await self._resume(name, plan)
        if name in self._stored:
            await self._work.take_up(self._emit_stored(name, key, plan))
        elif batch:
            self._open[batch].setdefault(name, []).append((key, plan))
        return name in self._stored or batch is not None

    async def _emit_stored(self, name: str, key: object, plan: Plan) -> None:
        assert self._store
        record = await self._store.results.require(name)
        await self._work.emit(key, outcome_of(self._work.sender, plan, record))

    async def _resume(self, result_name: str, plan: Plan) -> Batch | None:
        """The earlier batch that has this request, if there is one."""
        if result_name not in self._records:
            return None
        name, record = self._records[result_name]
        if name not in self._resumed:
            self._resumed[name] = await self._reopen(name, record, plan)
        return self._resumed[name]

    async def _reopen(self, name: str, record: Record, like: Plan) -> Batch | None:
        """A stored batch. If it was never created, its record is removed."""
        batch = Batch(self._work.sender, self._api, like, record, self._folder, name)
        if not await batch.exists():
            await batch.remove()
            return None
        self._open[batch] = {}
        return batch

    async def _submit(self, filling: _Filling) -> None:
        work, waiting = self._work, filling.waiting
        if work.is_stopping:
            await self._fail_all(waiting, not_run("cancelled"))
            return
        names = [*waiting]
        name = digest(sorted(names))  # Another process may read the same requests in another order.
        batch = Batch(work.sender, self._api, filling.like, Record(names=names), self._folder, name)
        try:
            with work.sender.tracer.operation("batch", work.model):
                refusal = await self._create(batch, name, filling.bodies)
        except asyncio.CancelledError:
            if not self._store:
                await batch.abandon()
            elif not batch.record.time:
                await batch.remove_files()
            raise
        if refusal is None:
            self._open[batch] = waiting
            work.spawn(self._follow(batch))
        elif ends_the_job(refusal):
            raise refusal
        else:
            await self._fail_all(waiting, refusal)

    async def _create(self, batch: Batch, name: str, bodies: list[bytes]) -> ToolwireError | None:
        """Returns the error if there is no batch to follow."""
        try:
            operation = await batch.upload(bodies)
        except ToolwireError as error:
            return error
        if await batch.claim():
            return await batch.create(operation)
        assert self._folder  # Another process is running this job, so follow its batch.
        await batch.remove_files()
        batch.record = read_record(await self._folder.require(name))
        return None if await batch.exists() else not_run("failed", "It was never created.")

    # Following

    async def _follow(self, batch: Batch) -> None:
        try:
            status = await self._until_collected(batch)
            await self._fail_all(self._open[batch], not_run(status.ending or "", status.problem))
            await batch.remove(status)
        except asyncio.CancelledError:
            if not self._store:
                await batch.abandon()
            raise
        except ToolwireError as error:
            error.add_note(f"The batch {batch} is still at the provider.")
            raise
        finally:
            del self._open[batch]

    async def _until_collected(self, batch: Batch) -> Status:
        """Poll until the batch has ended, and hand on its results. Outages are waited out.

        So is a 404, which Anthropic has been seen to give for a batch or results that it still has.
        """
        since, failures, is_cancelled = time.monotonic(), 0, False
        done: set[int] = set()
        while True:
            try:
                if (status := await batch.status()).ending:
                    await self._collect(batch, status, done)
                    return status
                failures = 0
            except ToolwireError as error:
                has_lasted = (failures := failures + 1) > _MAX_FAILED_POLLS
                if has_lasted and is_missing(error):
                    return Status(id="", ending="expired", problem="The provider no longer has it.")
                if has_lasted or not (is_transient(error) or is_missing(error)):
                    raise
                log.info("The batch %s was not reached: %s", batch, type(error).__name__)
            least, most = _POLL_SECONDS
            pause = min(max(least * 2**failures, (time.monotonic() - since) / 10), most)
            if is_cancelled:
                await asyncio.sleep(pause)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._cancelled.wait()
                since, is_cancelled = time.monotonic(), True

    async def _collect(self, batch: Batch, status: Status, done: set[int]) -> None:
        ready: list[tuple[str, Result]] = []

        async def hand_on() -> None:  # Several at once, so that they share the store's commits.
            chunk, ready[:] = ready[:], []
            steps = (self._hand_on(self._open[batch], *item) for item in chunk)
            for error in filter(None, await asyncio.gather(*steps, return_exceptions=True)):
                raise error

        try:
            async with aclosing(batch.results(status)) as results:
                async for index, result in results:
                    if index not in done:
                        done.add(index)
                        ready.append((batch.record.names[index], result))
                    if len(ready) == _RESULTS_AT_ONCE:
                        await hand_on()
        except (ProviderError, TransportError):
            await hand_on()
            raise
        await hand_on()

    async def _hand_on(self, waiting: _Waiting, name: str, result: Result) -> None:
        """Store a result, even one that this job no longer asks for, and give it to its keys."""
        if name in self._stored:
            return
        sender, model = self._work.sender, self._work.model
        keys = waiting.pop(name, [])
        outcomes: list[Outcome]
        billed = None
        if result.error:
            record, outcomes = record_of(result.error), [result.error] * len(keys)
            if keys:
                explain(result.error, keys[0][1])
        else:
            record = {"reply": digits.write(result.reply)}
            plans = [plan for _, plan in keys] or [sender.plan(model, "Not asked for.")]
            first, *_ = outcomes = [outcome_of(sender, plan, record) for plan in plans]
            billed = first.partial if isinstance(first, ToolwireError) else first
            if isinstance(first, ProviderError):  # A reply can report a failure too.
                record = record_of(first)
        # Stored first, or a run that ended in `on_charge` would leave it to be charged again.
        write = self._store and self._store.begin_saving(name, record)
        if billed:
            await Attempts(sender, model).charge(billed)
        if write:
            await asyncio.shield(write)
        for (key, _), outcome in zip(keys, outcomes, strict=False):
            await self._work.emit(key, outcome)

    async def _fail_all(self, waiting: _Waiting, error: ToolwireError) -> None:
        for keys in waiting.values():
            for key, _ in keys:
                await self._work.emit(key, error)


def _api_for(model: Model) -> BatchApi:
    from toolwire.protocols.batches import anthropic, gemini, mistral, openai

    match model.provider.vendor, model.protocol.name:
        case "openai", "responses" | "chat":
            return openai
        case "anthropic", "messages":
            return anthropic
        case "google", "gemini":
            return gemini
        case "mistral", "chat":
            return mistral
    raise RequestError(
        f"batch=True needs OpenAI, Anthropic, Google or Mistral, each on its own protocol, not "
        f"{model.provider.name}/{model.protocol.name}. Leave it out to make ordinary calls."
    )


def _for_reading(plan: Plan) -> Plan:
    """`plan` without the conversation, which is not needed to read the reply."""
    request = evolve(plan.draft.request, messages=(), system=())
    return plan._replace(body={}, draft=evolve(plan.draft, request=request, messages=[], system=[]))
