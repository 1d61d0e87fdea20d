"""The events of one model call, as an async iterator and context manager."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from typing import Any, Generic, Self

from toolwire.calls.call import Batches, ModelCall
from toolwire.core.definitions import OutputT
from toolwire.core.events import Event
from toolwire.core.response import Response
from toolwire.errors import IncompleteStreamError, ToolwireError


class EventIterator(ABC):
    """The base of `Stream` and `Run`. Nothing is sent until the first event is requested.

    Once it has failed, or was left or cancelled before its end, every further read raises:
    a truncated answer is never mistaken for a complete one.
    """

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self._queue: deque[Event] = deque()
        self._error: Exception | None = None
        self._event_loop: asyncio.AbstractEventLoop | None = None
        self._reader: asyncio.Task[Any] | None = None
        self._reader_left: asyncio.Event | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        queue = self._queue
        if queue:
            return queue.popleft()
        if self._reader is not None:
            raise RuntimeError("Another task is reading these events already.")
        if self._error is not None:
            raise self._error
        if self._closed:
            raise self._ending()
        self._event_loop = self._event_loop or asyncio.get_running_loop()
        self._reader = reader = asyncio.current_task(self._event_loop)
        try:
            queue += await anext(self._batches)
        except StopAsyncIteration:
            pass
        except asyncio.CancelledError:
            if self._reader_left is None or reader is None or reader.cancelling() > 1:
                raise  # The cancellation came from outside, not just from `aclose`.
        except Exception as error:
            self._error = error
            raise
        finally:
            self._reader = None
            if self._reader_left is not None and reader is not None:
                reader.uncancel()
                self._reader_left.set()
        if not queue:
            raise self._ending()
        return queue.popleft()

    async def aclose(self) -> None:
        """Stop early: close the connection, and cancel any tools that are running."""
        if self._closed:
            return
        self._closed = True
        if self._reader is not None:  # Interrupt the reading task, as `asyncio.timeout` does.
            if self._reader_left is None:
                self._reader_left = asyncio.Event()
                self._reader.cancel()
            await self._reader_left.wait()
        await self._batches.aclose()

    async def _drain(self) -> None:
        async for _ in self:
            self._queue.clear()

    def _ending(self) -> Exception:
        if self._finished():
            return StopAsyncIteration()
        self._error = interrupted = IncompleteStreamError("Closed or cancelled before its end.")
        self._describe(interrupted)
        return interrupted

    @abstractmethod
    def _finished(self) -> bool: ...

    @abstractmethod
    def _describe(self, error: ToolwireError) -> None: ...


class Stream(EventIterator, Generic[OutputT]):
    """One model call. Use it in `async with`, iterate over it, and ask for its `response`."""

    def __init__(self, call: ModelCall, batches: Batches) -> None:
        super().__init__(batches)
        self._call = call

    async def response(self) -> Response[OutputT]:
        """Consume the remaining events, and return the complete response."""
        await self._drain()
        assert self._call.response is not None
        return self._call.response

    def _finished(self) -> bool:
        return self._call.response is not None

    def _describe(self, error: ToolwireError) -> None:
        error.partial = self._call.so_far()
        error.side_effect = self._call.side_effect
