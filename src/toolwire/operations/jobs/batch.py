"""One batch at a provider: creating it once, following it, and reading its results.

A request to create a batch is never simply repeated, since the first may have arrived. The batch's
label is stored before that request is sent. If the reply is lost, the provider's list of batches is
searched for the label. If it is not there the requests fail, and the record stays, so that the next
run of the job searches again. None of these APIs documents an idempotency key, so only time shows
that a batch was not created: that run submits the requests once it has been absent for long enough.
"""

import asyncio
import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from secrets import token_hex
from typing import Any, TypeVar

from attrs import asdict, define, evolve, field, validators

from toolwire.calls.attempts import Attempts
from toolwire.calls.call import log
from toolwire.calls.sender import Sender, to_http
from toolwire.core import storage
from toolwire.errors import (
    ConfigurationError,
    DecodeError,
    LimitError,
    ProviderError,
    RateLimitError,
    ToolwireError,
    TransportError,
)
from toolwire.operations import files
from toolwire.prepare.plan import Plan
from toolwire.protocols.batches import BatchApi, Result, Status, find_files
from toolwire.protocols.operation import Operation
from toolwire.providers.base import fingerprint
from toolwire.runtime import digits
from toolwire.runtime.framing import LineFramer
from toolwire.runtime.transport.redaction import secrets_in
from toolwire.runtime.transport.reply import HttpReply
from toolwire.runtime.transport.retry import GATEWAY_FAILURES
from toolwire.stores import Store

T = TypeVar("T")

# How long the list is searched for a batch whose creation...
SHORT_LISTING_SECONDS = 5.0  # got an error from the provider;
LISTING_SECONDS = 30.0  # got no reply, before its keys get the error;
LONG_LISTING_SECONDS = 600.0  # got no reply, before a later run submits it again.
_SENDING_SECONDS = 0.05  # A creation that has lasted this long has probably reached the provider.
_CLOCK_SKEW_SECONDS = 3600
_MAX_PAGES = 1000
_ACCOUNT_HEADER = re.compile("project|organization|workspace")

_text = validators.instance_of(str)


@define(kw_only=True)
class Record:
    """What is stored about a batch.

    Attributes:
        names: Those of its requests' results. A request's id is the label and its index here.
        time: When its creation was last known to be under way.
        sent: False if its process died too soon to be likely to have sent the creation.
        id: The provider's, once that is known.
        file: The input file that was uploaded for it.
        account: A fingerprint of the credentials that it was created with.
    """

    names: list[str] = field(
        validator=validators.deep_iterable(_text, validators.instance_of(list))
    )
    label: str = field(factory=lambda: f"toolwire-{token_hex(8)}", validator=_text)
    time: float = field(default=0, validator=validators.instance_of((int, float)))
    sent: bool = field(default=False, validator=validators.instance_of(bool))
    id: str | None = field(default=None, validator=validators.optional(_text))
    file: str | None = field(default=None, validator=validators.optional(_text))
    account: str = field(default="", validator=_text)


def read_record(stored: dict[str, Any]) -> Record:
    """The record in a stored object."""
    with storage.reading("A job's stored batch is damaged"):
        return Record(**{k: v for k, v in stored.items() if k not in ("format", "version")})


def by_result(stored: dict[str, dict[str, Any]]) -> dict[str, tuple[str, Record]]:
    """For each result that a stored batch awaits, that batch's name and record."""
    records = [(name, read_record(one)) for name, one in stored.items()]
    return {result: pair for pair in records for result in pair[1].names}


class Batch:
    """Talks to the provider about one batch.

    Args:
        like: One of its requests, whose headers and query go with every operation.
        folder: Where its record is kept, under `name`.
    """

    def __init__(
        self,
        sender: Sender,
        api: BatchApi,
        like: Plan,
        record: Record,
        folder: Store | None,
        name: str,
    ) -> None:
        self.record = record
        self._sender, self._api, self._like, self._model = sender, api, like, like.model
        self._folder, self._name = folder, name
        self._foreign: set[str] = set()
        self._missing_since: dict[str, float] = {}
        self._is_in_reach = False  # Whether our credentials are known to be its account's.

    # Creating

    async def upload(self, bodies: list[bytes]) -> Operation[Status]:
        """Upload the requests if they need a file, and give the operation that submits them."""
        api, record, target = self._api, self.record, self._model.target
        most_requests, most_bytes = api.MAX_INLINE
        inline = len(bodies) <= most_requests and sum(map(len, bodies)) <= most_bytes

        def write() -> None:  # In place, so that the requests are held only once.
            for index, body in enumerate(bodies):
                bodies[index] = api.line(target, f"{record.label}-{index}", body, inline)

        await asyncio.to_thread(write)
        if self._folder:
            record.account = await self._account()
        if inline:
            return api.create(target, record.label, bodies)
        content, name = b"\n".join([*bodies, b""]), f"{record.label}.jsonl"
        bodies.clear()
        if self._folder:  # If this process dies before it learns the id, this leads to the file.
            await self._folder.put(f"{self._name}.{record.label}", {})
        args = self._sender, self._model, name, content, "application/jsonl", "batch"
        record.file = (await files.upload(*args, like=self._like)).id
        return api.create(target, record.label, record.file)

    async def claim(self) -> bool:
        """Store the record, unless another process has stored one for the same requests."""
        self.record.time = time.time()
        return not self._folder or await self._folder.create(self._name, asdict(self.record))

    async def create(self, operation: Operation[Status]) -> ToolwireError | None:
        """Submit the batch. Returns the error if it was not created, or cannot be found."""
        has_ended, self._is_in_reach = asyncio.Event(), True
        renewing = asyncio.create_task(self._renew_until(has_ended))
        try:
            error = await self._submit(operation)
        finally:
            has_ended.set()
            await renewing
        if error is None:
            log.info("Submitted %d requests as the batch %s", len(self.record.names), self)
            await self._save()
        elif _is_unanswered(error):
            error.add_note(f"The batch {self} is not listed but may exist, so it was not resent.")
            if not self._folder:  # No later run will need the file, or delete it.
                await self.remove_files()
        else:
            await self.remove()
        return error

    async def _submit(self, operation: Operation[Status]) -> ToolwireError | None:
        request = await asyncio.to_thread(to_http, self._model, operation, self._like)
        request = evolve(request, repeatable=False)
        attempts = Attempts(self._sender, self._model, request.headers)
        while True:
            try:
                self.record.id = (await attempts.once(request, partial(_parsed, operation))).id
                return None
            except ToolwireError as error:
                if _is_unanswered(error):
                    return None if await self.is_listed_within(LISTING_SECONDS) else error
                if _may_have_acted(error) and await self.is_listed_within(SHORT_LISTING_SECONDS):
                    return None
                if not await attempts.retry(error):
                    return error

    async def _renew_until(self, has_ended: asyncio.Event) -> None:
        """Show other processes that the creation is under way. A large one takes minutes."""
        while not has_ended.is_set():
            pause = SHORT_LISTING_SECONDS / 2 if self.record.sent else _SENDING_SECONDS
            try:
                await asyncio.wait_for(has_ended.wait(), pause)
            except TimeoutError:
                self.record.time, self.record.sent = time.time(), True
                with suppress(ToolwireError):
                    await self._save()

    async def exists(self) -> bool:
        """Whether a stored batch was created. Its process may be creating it, or may have died."""
        while self.record.id is None:
            patience = LONG_LISTING_SECONDS if self.record.sent else LISTING_SECONDS
            left = self.record.time + patience - time.time()
            # In rounds, since the process that is creating it may store its id, or give up.
            if await self.is_listed_within(min(max(left, SHORT_LISTING_SECONDS), LISTING_SECONDS)):
                break
            if not (latest := await self._stored()):
                return False
            if latest == self.record:
                await self._check_account()
                if left <= LISTING_SECONDS:
                    return False
                log.warning("The batch %s may exist, but is not listed yet. Still looking.", self)
            self.record = latest
        return True

    async def is_listed_within(self, seconds: float) -> bool:
        """Whether the provider lists this batch, or a running one that may be this one."""
        end, pause = time.monotonic() + seconds, 0.05
        while True:
            is_last = time.monotonic() >= end
            try:
                if await self._search():
                    return True
            except ToolwireError as error:
                error.add_note(f"The batch {self} may exist, so it was not submitted again.")
                raise
            if is_last:
                return False
            await asyncio.sleep(min(pause := 2 * pause, end - time.monotonic()))

    async def _search(self) -> bool:
        record, query, may_be_running = self.record, dict[str, str](), False
        for _ in range(_MAX_PAGES):
            page = await self._perform(self._api.page(query))
            for status in page.batches:
                if status.created and status.created < record.time - _CLOCK_SKEW_SECONDS:
                    return may_be_running
                is_alike = status.size == len(record.names) and status.id not in self._foreign
                is_ours = await self._is_ours(status.id) if is_alike else False
                may_be_running |= is_ours is None
                if is_ours or status.label == record.label:
                    record.id = status.id
                    await self._save()
                    return True
            if page.next is None:
                return may_be_running
            query = page.next
        raise LimitError(f"The provider lists over {_MAX_PAGES} pages of batches.")

    async def _is_ours(self, id: str) -> bool | None:
        """Whether a batch with no label answers our requests. `None` until its results show."""
        try:
            if not (status := await self._perform(self._api.retrieve(id))).ending:
                return None
            async with aclosing(self.results(status)) as results:
                async for _ in results:
                    return True
        except ProviderError as error:
            if error.status != 404:
                raise
            since = self._missing_since.setdefault(id, time.monotonic())
            if time.monotonic() < since + 2 * LISTING_SECONDS:  # A 404 can be temporary.
                return None
        self._foreign.add(id)
        return False

    async def _check_account(self) -> None:
        """Raise if the batch may be missing only because another project's key cannot see it."""
        if not self._is_in_reach and self.record.account != await self._account():
            raise ConfigurationError(
                f"The batch {self} was not found, but it was submitted with another key or "
                "project, and may still be there. Run the job with that project's key. To give the "
                f"batch up instead, delete batches/{self._name} from the job's store."
            )

    async def _account(self) -> str:
        request = self._like.get(self._like.url)
        credentials = await self._model.provider.authenticate(request)
        headers = request.headers.items()
        projects = [value for name, value in headers if _ACCOUNT_HEADER.search(name)]
        identity = {*credentials.values(), *secrets_in(headers), *projects}
        return fingerprint(" ".join(sorted(identity)))

    # Following

    async def status(self) -> Status:
        """How the batch is doing."""
        if self.record.id is None:
            is_listed = await self._search()
            if self.record.id is None:
                if not is_listed:
                    await self._check_account()
                ending = None if is_listed else "failed"
                return Status(id="", ending=ending, problem="It was never created.")
        try:
            status = await self._perform(self._api.retrieve(self.record.id))
        except ProviderError as error:
            if files.is_missing(error):
                await self._check_account()
            raise
        self._is_in_reach = True
        return status

    async def cancel(self) -> None:
        """Have the batch stop, unless it has ended."""
        if self.record.id is None:
            log.warning("The batch %s cannot be told from others, and was not cancelled.", self)
            return
        try:
            await self._perform(self._api.cancel(self.record.id))
        except ProviderError as error:
            if error.status not in (400, 404, 409):  # It has ended, or is being cancelled.
                raise

    async def results(self, status: Status) -> AsyncGenerator[tuple[int, Result], None]:
        """The results that can be read, each with its request's index."""
        label, count = self.record.label, len(self.record.names)
        async with aclosing(self._lines(status)) as lines:
            async for line in lines:
                try:
                    result = self._api.result(_loads(line) if type(line) is bytes else line)
                except DecodeError:
                    log.warning("A result of the batch %s cannot be read.", self)
                    continue
                prefix, _, index = result.id.rpartition("-")
                if prefix == label and index.isdecimal() and len(index) < 10 and int(index) < count:
                    yield int(index), result
                elif self.record.id is None:
                    return  # It is someone else's batch.

    async def _lines(self, status: Status) -> AsyncGenerator[Any, None]:
        for result in status.results:
            yield result
        if len(status.results) >= len(self.record.names):
            return
        downloads = [
            files.download(self._sender, self._model, id, like=self._like) for id in status.files
        ]
        if status.results_path:
            fetch = Operation(status.results_path, None, lambda *_: None, method="GET")
            request = to_http(self._model, fetch, self._like)
            downloads.append(Attempts(self._sender, self._model, request.headers).download(request))
        for download in downloads:
            framer = LineFramer(self._sender.transport.limits.max_event_bytes)
            async with aclosing(download):
                async for chunk in download:
                    for _, line in framer.feed(chunk):
                        yield line
            for _, line in framer.close():
                yield line

    # Ending

    async def remove(self, status: Status | None = None) -> None:
        """Delete the input file and any that an earlier process left, and then the record."""
        others = [*status.inputs] if status else []
        notes = [*await self._folder.listing(f"{self._name}.")] if self._folder else []
        if labels := {note.partition(".")[2] for note in notes} - {self.record.label}:
            names = {f"{label}.jsonl" for label in labels}
            with suppress(ToolwireError):
                others += await self._perform(find_files(self._model.target, names))
        await self.remove_files(*others)
        # Another process may have put a batch of its own in the place of one that never existed.
        if self._folder and (latest := await self._stored()) and latest.label == self.record.label:
            await self._folder.delete([*notes, self._name])

    async def remove_files(self, *others: str) -> None:
        """Delete the input file. A failure is only logged, since the job's outcomes stand."""
        for file in filter(None, {self.record.file, *others}):
            try:
                await files.delete(self._sender, self._model, file, like=self._like)
            except ToolwireError as error:
                log.warning("The file %s was not deleted: %s", file, type(error).__name__)

    async def abandon(self) -> None:
        """Cancel a batch whose results nobody could collect, and delete its file."""
        try:
            async with asyncio.timeout(SHORT_LISTING_SECONDS * 2):
                if self.record.id or (self.record.time and await self._search()):
                    await self.cancel()
                await self.remove_files()
        except (ToolwireError, TimeoutError):
            log.warning("The batch %s could not be cancelled, and may still be billed.", self)

    def __str__(self) -> str:
        return self.record.id or self.record.label

    async def _stored(self) -> Record | None:
        stored = self._folder and await self._folder.get(self._name)
        return read_record(stored) if stored else None

    async def _save(self) -> None:
        if self._folder:
            await self._folder.put(self._name, asdict(self.record))

    async def _perform(self, operation: Operation[T]) -> T:
        request = to_http(self._model, operation, self._like)
        attempts = Attempts(self._sender, self._model, request.headers)
        return await attempts.call(request, partial(_parsed, operation))


async def _parsed(operation: Operation[T], reply: HttpReply) -> T:
    """Unlike other operations' replies, a failed batch's status may have an `error`."""
    return operation.parse(_loads(await reply.read_all() or b"{}"), reply.headers)


def _loads(data: bytes) -> Any:
    """Parse JSON, keeping the digits of numbers, which a tool's arguments may need."""
    return digits.loads(data.removeprefix(b"\xef\xbb\xbf"), always=True)


def _is_unanswered(error: ToolwireError) -> bool:
    """Whether the provider's own answer never came, so it may still be creating the batch."""
    if isinstance(error, ProviderError):
        return error.status in GATEWAY_FAILURES
    return error.sent if isinstance(error, TransportError) else isinstance(error, DecodeError)


def _may_have_acted(error: ToolwireError) -> bool:
    """Whether the provider may have created the batch before it answered with `error`."""
    if not isinstance(error, ProviderError) or isinstance(error, RateLimitError):
        return False
    return error.status in (408, 409) or not 400 <= error.status < 500
