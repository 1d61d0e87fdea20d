"""The events of one model call, as an async iterator and context manager."""

from abc import ABC, abstractmethod
from collections import deque
from typing import Generic, Self

from toolwire.client.call import Batches, Call
from toolwire.core.definitions import OutputT
from toolwire.core.events import Event
from toolwire.core.response import Response
from toolwire.errors import IncompleteStreamError, ToolwireError


class Events(ABC):
    """What `Stream` and `Run` share. Nothing is sent until the first event is asked for.

    Once it has failed, or was left or cancelled before its end, every further read raises:
    a short answer never passes for a whole one.
    """

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self._queue: deque[Event] = deque()
        self._error: Exception | None = None
        self._reading = False
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if not self._queue and not await self._fill():
            raise StopAsyncIteration
        return self._queue.popleft()

    async def aclose(self) -> None:
        """Stop early: close the connection, and cancel any tools that are running."""
        self._closed = True
        if not self._reading:  # Otherwise the task that is reading does it, when it wakes.
            await self._batches.aclose()

    async def _drain(self) -> None:
        while await self._fill():
            self._queue.clear()

    async def _fill(self) -> bool:
        if self._reading:
            raise RuntimeError("Another task is reading these events already.")
        if self._error is not None:
            raise self._error
        self._reading = True
        try:
            batch = await anext(self._batches, None)
        except Exception as error:
            self._error = error
            raise
        finally:
            self._reading = False
        if self._closed:
            await self._batches.aclose()
        elif batch is not None:
            self._queue.extend(batch)
            return True
        if not self._finished():
            self._error = interrupted = IncompleteStreamError("Closed or cancelled before its end.")
            self._describe(interrupted)
            raise interrupted
        return False

    @abstractmethod
    def _finished(self) -> bool: ...

    @abstractmethod
    def _describe(self, error: ToolwireError) -> None: ...


class Stream(Events, Generic[OutputT]):
    """One model call. Use it in `async with`, iterate over it, and ask for its `response`."""

    def __init__(self, call: Call, batches: Batches) -> None:
        super().__init__(batches)
        self._call = call

    async def response(self) -> Response[OutputT]:
        """The whole reply, once the events that are left have been read."""
        await self._drain()
        assert self._call.response is not None
        return self._call.response

    def _finished(self) -> bool:
        return self._call.response is not None

    def _describe(self, error: ToolwireError) -> None:
        error.partial = self._call.so_far()
