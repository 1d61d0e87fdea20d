"""Runs a tool's function under its timeout, and turns what it returns into a `ToolResult`.

Nothing that can block runs on the event loop: a sync function gets a thread, and so does a lazy
result, which runs the tool's own code as it is consumed.
"""

import asyncio
import contextvars
import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from attrs import evolve

from toolwire.core.definitions import full_name
from toolwire.core.parts import ToolCall, ToolResult, plain_or_content, to_content
from toolwire.errors import RequestError, ToolError
from toolwire.plain import consume, is_cursor, is_lazy, to_plain, within_limit
from toolwire.tools.deadlines import deadline

if TYPE_CHECKING:
    from concurrent.futures import Future

# A thread cannot be stopped. So that a tool which hangs cannot use up the process's threads, it is
# refused while this many of its calls, in any runs, have timed out or been cancelled and still run.
_MAX_HUNG_THREADS = 32
_hung: list[str] = []  # The tool's name for each. Changes to a list are safe from any thread.


class Slots:
    """Limits how many tools run at once. A thread that timed out counts until it ends."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._free = asyncio.Semaphore(count)
        self._abandoned = 0

    async def acquire(self, timeout: float | None) -> bool:
        """Wait for a slot. False if, after `timeout`, all are held by threads that timed out."""
        if timeout is None or not self._free.locked():
            return await self._free.acquire()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    return await self._free.acquire()
            if self._abandoned == self._count:
                return False

    def release(self, thread: "Future[Any] | None") -> None:
        """Free a slot, once its thread has ended if it has one."""
        if thread is None or thread.done():
            self._free.release()
            return
        self._abandoned += 1
        event_loop = asyncio.get_running_loop()

        def on_thread_end(_: object) -> None:
            with suppress(RuntimeError):  # The thread outlived the event loop.
                event_loop.call_soon_threadsafe(self._reclaim)

        thread.add_done_callback(on_thread_end)

    def _reclaim(self) -> None:
        self._abandoned -= 1
        self._free.release()


class Slot:
    """One call's place in each `Slots` that limits it. Leaving its `with` block gives them back.

    Attributes:
        thread: The work of a sync tool, which cannot be stopped.
    """

    def __init__(self) -> None:
        self.thread: Future[Any] | None = None
        self._held: list[Slots] = []

    async def take(self, limits: Iterable[Slots], timeout: float | None) -> bool:
        """Wait for a place in each, in order. Returns whether it got them all."""
        for slots in limits:
            if not await slots.acquire(timeout):
                return False
            self._held.append(slots)
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for slots in self._held:
            slots.release(self.thread)


def is_async(function: object) -> bool:
    """Whether calling `function` only makes a coroutine or an async generator."""
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


async def run_handler(
    bound: Callable[[], Any], call: ToolCall, timeout: float | None, slot: Slot | None
) -> ToolResult:
    """Call a function whose arguments are bound."""
    if timeout is None:
        return await _result(bound, call, slot)
    try:
        async with deadline(timeout) as limit:
            return await _result(bound, call, slot)
    except TimeoutError as error:
        if not limit.expired():
            raise  # Raised by the tool itself, not by our deadline.
        if getattr(error.__context__, "unsent", None) is call:  # Set on the cancellation.
            raise ToolError(
                f"{call.name} was not run: its server did not answer in time."
            ) from None
        return timed_out(call, timeout)


def timed_out(call: ToolCall, seconds: float) -> ToolResult:
    """The result of a call that ran out of time."""
    text = (
        f"{call.name} timed out after {seconds:g} seconds, so its outcome is unknown. "
        "It may have had some effect, or may still have one."
    )
    return ToolResult(call.id, call.name, text, outcome="interrupted")


async def _result(bound: Callable[[], Any], call: ToolCall, slot: Slot | None) -> ToolResult:
    def call_and_write() -> Any:
        value = bound()
        is_pending = inspect.isawaitable(value) or isinstance(value, AsyncIterator)
        return value if is_pending else _written(call, value)

    value = bound() if is_async(bound) else await _in_thread(call_and_write, full_name(call), slot)
    while inspect.isawaitable(value):
        value = await value
    if isinstance(value, AsyncIterator):
        value = await _collected(value)
    if is_lazy(value):
        result: ToolResult = await _in_thread(partial(_written, call, value), full_name(call), slot)
        return result
    return _written(call, value)


async def _collected(iterator: AsyncIterator[Any]) -> list[Any]:
    items: list[Any] = []
    async for item in iterator:
        # Written at once, since the generator may reuse it. What fails is reported with the rest.
        with suppress(RequestError):
            item = item if is_lazy(item) else plain_or_content(item)
        items.append(item)
        within_limit(items, iterator)
    return items


def _written(call: ToolCall, value: object) -> ToolResult:
    if isinstance(value, ToolResult):
        return evolve(value, call_id=call.id, name=call.name)
    try:
        if isinstance(value, Iterator):  # It may give images and files.
            value = to_plain(value) if is_cursor(value) else consume(value, plain_or_content)
        return ToolResult(call.id, call.name, to_content(value))
    except RequestError as error:
        raise RequestError(f"The result of tool {call.name!r} cannot be sent. {error}") from None


async def _in_thread(function: Callable[[], Any], name: str, slot: Slot | None) -> Any:
    from concurrent.futures import ThreadPoolExecutor

    def work() -> Any:
        try:
            return function()
        except StopIteration as error:  # An asyncio future rejects this and would hang.
            raise RuntimeError("The tool raised StopIteration.") from error

    if _hung.count(name) >= _MAX_HUNG_THREADS:
        raise ToolError(f"{name} was not run: too many earlier calls to it have never ended.")
    # A thread of its own: the loop's pool is small and also resolves host names, so tools that
    # hang there would hold up other tools and new connections.
    pool = ThreadPoolExecutor(1, "toolwire-tool")
    try:
        thread = pool.submit(contextvars.copy_context().run, work)
        if slot:
            slot.thread = thread
        return await asyncio.wrap_future(thread)
    except asyncio.CancelledError:
        _hung.append(name)
        thread.add_done_callback(lambda _: _hung.remove(name))
        raise
    finally:
        pool.shutdown(wait=False)
