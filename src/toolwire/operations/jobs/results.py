"""What a job keeps in its store.

    jobs/MODEL/results/NAME    one outcome: a `response`, a batch's raw `reply`, or an `error`
    jobs/MODEL/batches/NAME    a batch that was or is being created, until its results are stored
    jobs/MODEL/batches/NAME.LABEL    a note that an input file of that label is being uploaded

A request that has changed has another name (see `names`), so it finds no result, and several jobs
can share a store. No request is kept, unless a reply echoes it.
"""

import asyncio
import re
from typing import Any

from attrs import evolve

from toolwire import errors
from toolwire.calls.call import explain, with_output
from toolwire.calls.sealed import is_unreadable
from toolwire.calls.sender import Sender
from toolwire.core import storage
from toolwire.core.json_forms import from_json, to_json
from toolwire.core.response import Response
from toolwire.errors import OutputError, ProviderError, ToolwireError
from toolwire.operations.jobs.names import digest
from toolwire.operations.jobs.work import Outcome, ends_the_job
from toolwire.operations.parsing import parse
from toolwire.prepare.plan import Plan
from toolwire.providers.models import Model
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.auth import public_url
from toolwire.runtime.transport.retry import is_transient
from toolwire.stores import Location, Store

FORMAT = "toolwire.job"
VERSION = 1

_ERROR_FIELDS = ("status", "code", "param", "request_id", "body")
# In a 400's code or message: the provider could not get a URL, or the account lacks something.
_OUTSIDE_CAUSE = re.compile("(?i)download|fetch|failed_precondition|must be verified")


class JobStore:
    """The results and open batches of one model's jobs."""

    def __init__(self, location: Location, model: Model) -> None:
        self._store = Store(location, format=FORMAT, version=VERSION)
        folder = self._store / "jobs" / digest([public_url(model.provider.base_url), model.id])
        self.results, self.batches = folder / "results", folder / "batches"
        self._writes: set[asyncio.Task[None]] = set()

    async def check(self) -> None:
        """Raise unless the store can be written, before anything is paid for."""
        await self.batches.check()

    async def open_batches(self) -> dict[str, JsonObject]:
        """The records of the batches whose results are not all stored yet, by name."""
        names = [name for name in await self.batches.listing() if name.isalnum()]
        records = zip(names, await self.batches.get_many(names), strict=True)
        return {name: record for name, record in records if record}

    def begin_saving(self, name: str, record: JsonObject | None) -> asyncio.Task[None] | None:
        """Start to store a result, if there is one. `aclose` waits for it."""
        if record is None:
            return None
        self._writes.add(write := asyncio.create_task(self.results.put(name, record)))
        write.add_done_callback(self._writes.discard)
        return write

    async def aclose(self) -> None:
        """Finish the writes that have begun, and close the store."""
        await asyncio.gather(*self._writes, return_exceptions=True)
        await self._store.aclose()


def record_of(outcome: Outcome) -> JsonObject | None:
    """The stored form of an outcome, or `None` if the request should be asked again."""
    if isinstance(outcome, OutputError):  # It was paid for, and the error follows from the reply.
        outcome = outcome.response
    if isinstance(outcome, Response):
        return None if outcome.running else {"response": to_json(evolve(outcome, outputs=()))}
    is_final = isinstance(outcome, ProviderError) and not (
        is_transient(outcome) or ends_the_job(outcome) or _has_outside_cause(outcome)
    )
    if not (is_final or outcome.side_effect):
        return None
    error = {"type": type(outcome).__name__, "side_effect": outcome.side_effect}
    if not isinstance(outcome, ProviderError):
        return {"error": {**error, "message": str(outcome)}}
    fields = {name: getattr(outcome, name) for name in ("message", *_ERROR_FIELDS)}
    return {"error": error | fields}


def _has_outside_cause(error: ProviderError) -> bool:
    """Whether the same request may be answered later, or with another key."""
    is_named = bool(_OUTSIDE_CAUSE.search(f"{error.code} {error.message}"))
    return is_named or error.status in (403, 404) or is_unreadable(error)


def outcome_of(sender: Sender, plan: Plan, record: JsonObject) -> Outcome:
    """The outcome in a record. A typed answer is parsed again, so no object is ever unpickled."""
    with storage.reading("A job's stored result is damaged"):
        if "error" in record:
            explain(failure := _read_error(record["error"]), plan)
            return failure
        stored = record["reply"] if "reply" in record else from_json(record["response"])
        if not isinstance(stored, str | Response):
            raise ValueError("it holds no reply")
    try:
        if isinstance(stored, str):
            return as_batched(parse(sender, plan.model, plan, stored))
        return with_output(plan, stored)
    except ToolwireError as error:
        if isinstance(stored, str) and error.partial:
            error.partial = as_batched(error.partial)
            if isinstance(error, OutputError):
                error.response = error.partial
        return error


def as_batched(response: Response[Any]) -> Response[Any]:
    """`response`, marked for a batch's price."""
    return evolve(response, usage=evolve(response.usage, batch=True))


def _read_error(stored: JsonObject) -> ToolwireError:
    kind = getattr(errors, stored["type"], ToolwireError)
    if not (isinstance(kind, type) and issubclass(kind, ToolwireError)):
        raise ValueError("it names no error")
    fields = {name: stored[name] for name in _ERROR_FIELDS if name in stored}
    error = kind(stored["message"], **fields)
    error.side_effect = stored["side_effect"]
    return error
