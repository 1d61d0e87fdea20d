"""The tasks of one job, and the outcomes that they hand to its consumer."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Mapping
from typing import Any, TypeAlias

from toolwire.calls.sender import Sender
from toolwire.core import checks
from toolwire.core.response import Response
from toolwire.errors import (
    AuthenticationError,
    ConfigurationError,
    IncompleteStreamError,
    ProviderError,
    QuotaError,
    RequestError,
    RequestTimeoutError,
    ToolwireError,
    TransportError,
)
from toolwire.operations.jobs.names import Named, named, stable_key
from toolwire.providers.models import Model

Outcome: TypeAlias = Response[Any] | ToolwireError

_WIDTH = 256  # Requests in hand at once, unless the client's `Pace` has a concurrency.
_UNREAD_OUTCOMES = 64
_ITEMS_BETWEEN_YIELDS = 32
# A 404 is about the model or the path, unless it names something that one request refers to.
_ONE_OBJECT = re.compile(
    r"(?i)\b(?:file|image|previous|conversation|item|container|vector.?store|prompt|skill|cache)"
)
# Gemini and OpenAI send these with a 400, though they are about the account.
_WHOLE_ACCOUNT = re.compile("User location is not supported|must be verified to stream this model")


class Work:
    """A job's shared state. Tasks wait when the consumer falls behind, which bounds its memory.

    Attributes:
        failure: What ends the job, once the work that may have been paid for is in.
        is_stopping: After a failure or a cancellation, nothing more is sent.
    """

    def __init__(self, sender: Sender, model: Model, requests: Any) -> None:
        self.sender, self.model = sender, model
        self.failure: BaseException | None = None
        self.is_stopping = False
        self.on_stop: Callable[[], None] | None = None
        self.tasks: set[asyncio.Task[None]] = set()
        self._requests = requests
        self._hands = asyncio.Semaphore(sender.pace.concurrency or _WIDTH)
        self._room: asyncio.Semaphore | None = asyncio.Semaphore(_UNREAD_OUTCOMES)
        self._outcomes: deque[tuple[Any, Outcome]] = deque()
        self._changed = asyncio.Event()

    async def items(self) -> AsyncIterator[tuple[Any, Any]]:
        """The keys and requests, each read only when it is needed."""
        requests = self._requests
        if isinstance(requests, AsyncIterable):
            async for item in requests:
                yield _pair(item)
                await asyncio.sleep(0)
            return
        for count, item in enumerate(
            requests.items() if isinstance(requests, Mapping) else requests
        ):
            yield _pair(item)
            if count % _ITEMS_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)

    def spawn(self, step: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `step` as part of the job. If it raises, the job fails."""
        task = asyncio.create_task(step)
        self.tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def take_up(self, step: Coroutine[Any, Any, None]) -> None:
        """`spawn` one request's step, as soon as fewer than the job's width are in hand."""
        try:
            await self._hands.acquire()
        except BaseException:
            step.close()
            raise
        self.spawn(step).add_done_callback(lambda _: self._hands.release())

    async def named(self, key: object, request: Any) -> Named | None:
        """A request's name in the store. If it cannot be sent, that error is its outcome."""
        stable = stable_key(key)
        try:
            return named(self.sender, self.model, stable, request)
        except RequestError as error:
            await self.emit(key, error)
            return None

    async def emit(self, key: object, outcome: Outcome) -> None:
        """Hand an outcome to the consumer."""
        if room := self._room:
            await room.acquire()
            if not self._room:
                room.release()  # The bound was lifted, so wake the next task too.
        self._outcomes.append((key, outcome))
        self._changed.set()

    def lift_bound(self) -> None:
        """Let tasks go on though nobody takes their outcomes, since the consumer waits for them."""
        room, self._room = self._room, None
        if room:
            room.release()

    async def next(self) -> tuple[Any, Outcome] | None:
        """The next outcome, or `None` when all tasks have ended."""
        while not self._outcomes:
            if not self.tasks:
                return None
            self._changed.clear()
            await self._changed.wait()
        if self._room:
            self._room.release()
        return self._outcomes.popleft()

    def fail(self, error: BaseException) -> None:
        """End the job with `error`, unless an earlier one has."""
        self.failure = self.failure or error
        self.stop()

    def stop(self) -> None:
        """Send nothing more."""
        self.is_stopping = True
        if self.on_stop:
            self.on_stop()

    def abort(self) -> None:
        """Cancel every task. None is cancelled twice, which would interrupt its cleaning up."""
        for task in self.tasks:
            if not task.cancelling():
                task.cancel()

    def _ended(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if task.cancelled():
            if not self.is_stopping:  # The caller's iterable or callback raised CancelledError.
                self.fail(interrupted())
        elif error := task.exception():
            self.fail(error)
        self._changed.set()


def interrupted() -> IncompleteStreamError:
    """The error that keeps a part of a job from being taken for the whole."""
    return IncompleteStreamError("The job was closed or cancelled before its end.")


def ends_the_job(error: ToolwireError) -> bool:
    """Whether every other request would fail in the same way."""
    if isinstance(error, AuthenticationError | QuotaError | ConfigurationError):
        return True
    if isinstance(error, ProviderError):
        is_unknown_route = error.status == 404 and not _ONE_OBJECT.search(error.message)
        is_barred = bool(_WHOLE_ACCOUNT.search(error.message))
        return is_unknown_route or is_barred or error.code == "model_not_found"
    waited_in_line = isinstance(error, RequestTimeoutError) and error.phase == "total"
    return isinstance(error, TransportError) and not error.sent and not waited_in_line


def _pair(item: object) -> tuple[Any, Any]:
    if not (isinstance(item, tuple | list) and len(item) == 2):
        raise checks.wrong_type("map", "requests", "pairs of a key and a request", item)
    return item[0], item[1]
