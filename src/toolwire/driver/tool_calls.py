"""Approves and runs the tool calls of one reply, concurrently.

Each call gets a task, which asks for approval, waits for a free slot, is recorded as started, runs
its tool and records the result. The tasks report to one queue, from which events are yielded.

When something raises, no further call starts, and those running get a short time to finish, so that
their results are kept. Whatever is left is then cancelled once, and its cleanup is awaited even if
the run itself is cancelled again and again.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from toolwire.calls.call import Batches, log
from toolwire.calls.tracing import Span
from toolwire.core.definitions import AnyTool
from toolwire.core.events import ToolProgress, ToolResultReady
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.driver.journal import Journal
from toolwire.driver.settings import LoopSettings, call_back
from toolwire.loop import decide, record_result, recovered
from toolwire.tools.handlers import Slot, Slots
from toolwire.tools.running import resolve_call, run_call, runs_in_thread, timeout_of

# After a failure, how long running async tools get to finish before they are cancelled.
_GRACE_SECONDS = 1
# How long to wait for what cannot be hurried: a sync tool's thread, or a cancelled tool's cleanup.
_CLEANUP_SECONDS = 30

_NO_SLOT = "This call was not run: earlier calls timed out, and are still running."


async def run_tool(
    settings: LoopSettings,
    tools: Sequence[AnyTool],
    call: ToolCall,
    parent: Span,
    report: Callable[[object], None] | None,
    slot: Slot | None = None,
) -> ToolResult:
    """Run an approved call, and let `on_tool_error` turn an exception into a result."""
    try:
        with parent.tool(call) as span:
            result = await run_call(
                tools, call, settings.context, settings.tool_timeout, report=report, slot=slot
            )
            span.record(result)
    except Exception as error:
        answer = settings.on_tool_error and await call_back(settings.on_tool_error, call, error)
        if answer is None:
            raise
        result = recovered(call, answer)
    log.debug("Tool %r %s", call.name, "failed" if result.is_error else "finished")
    return result


class ToolRunner:
    """Answers the calls of one reply."""

    def __init__(
        self,
        journal: Journal,
        settings: LoopSettings,
        tools: Sequence[AnyTool],
        slots: Slots,
        span: Span,
    ) -> None:
        self._journal = journal
        self._settings = settings
        self._tools = tools
        self._slots = slots
        self._span = span
        self._asking = asyncio.Lock()
        self._outcomes: asyncio.Queue[asyncio.Task[None] | ToolProgress] = asyncio.Queue()
        self._tasks: dict[asyncio.Task[None], int] = {}
        self._failed = False

    async def batches(self, indexes: Sequence[int]) -> Batches:
        """Answer these calls, and yield an event as each one reports progress or finishes."""
        for index in indexes:
            task = asyncio.create_task(self._answer(index))
            task.add_done_callback(self._outcomes.put_nowait)
            self._tasks[task] = index
        try:
            left = len(indexes)
            while left:
                if isinstance(outcome := await self._outcomes.get(), ToolProgress):
                    yield [outcome]
                    continue
                left -= 1
                if outcome.cancelled() or outcome.exception():
                    await self._let_siblings_finish()
                    _raise_failure(outcome)
                answered = self._journal.state.calls[self._tasks[outcome]]
                if answered.result:
                    yield [ToolResultReady(answered.call, answered.result)]
        finally:
            await self._cancel_the_rest()

    async def _answer(self, index: int) -> None:
        journal = self._journal
        try:
            async with self._asking:
                if journal.state.calls[index].status == "new" and not self._failed:
                    answer = await self._ask(index)
                    journal.state = decide(journal.state, index, answer)
            if journal.state.calls[index].status == "approved":
                await self._run(index)
            if journal.state.calls[index].status in ("answered", "deferred"):
                await journal.save()
        except BaseException:
            self._failed = True
            raise

    async def _ask(self, index: int) -> object:
        """What to `decide` about a new call. The application is asked only about a valid one."""
        journal = self._journal
        if self._settings.approve is None:
            return True
        open_call = journal.state.calls[index]
        found = resolve_call(self._tools, open_call.source or open_call.call)
        if isinstance(found, ToolResult):
            return found
        if found.shown != open_call.call or open_call.source:
            journal.state = journal.state._changed(index, call=found.shown, source=found.runs)
        return await call_back(self._settings.approve, found.shown)

    async def _run(self, index: int) -> None:
        journal, settings = self._journal, self._settings
        open_call = journal.state.calls[index]
        call = open_call.call
        slot = await self._slots.take(timeout_of(self._tools, call, settings.tool_timeout))
        if slot is None:
            result = ToolResult(call.id, call.name, _NO_SLOT, is_error=True)
        else:
            with slot:
                if self._failed:
                    return
                await journal.start(index)
                report = self.reporter(call) if settings.progress else None
                source = open_call.source or call
                result = await run_tool(settings, self._tools, source, self._span, report, slot)
        journal.state = record_result(journal.state, index, result)

    def reporter(self, call: ToolCall) -> Callable[[object], None]:
        """What `ToolContext.report` calls, from any thread."""
        event_loop = asyncio.get_running_loop()

        def report(value: object) -> None:
            with suppress(RuntimeError):  # A thread outlived the event loop.
                event_loop.call_soon_threadsafe(
                    self._outcomes.put_nowait, ToolProgress(call, value)
                )

        return report

    async def _let_siblings_finish(self) -> None:
        calls = self._journal.state.calls
        running = {t: calls[i].call for t, i in self._tasks.items() if calls[i].status == "started"}
        threads = [task for task, call in running.items() if runs_in_thread(self._tools, call)]
        for tasks, seconds in ((running, _GRACE_SECONDS), (threads, _CLEANUP_SECONDS)):
            if tasks:
                await asyncio.wait(tasks, timeout=seconds)

    async def _cancel_the_rest(self) -> None:
        self._failed = True
        # A tool that closes its own run cannot wait for itself.
        others = [task for task in self._tasks if task is not asyncio.current_task()]
        for task in others:
            is_saving = self._journal.state.calls[self._tasks[task]].result is not None
            # A task that is cancelling has timed out, and is in its cleanup already.
            if not is_saving and not task.cancelling():
                task.cancel()
        await _wait_through_cancels(others)


def _raise_failure(task: asyncio.Task[None]) -> None:
    try:
        task.result()
    except asyncio.CancelledError as error:
        # Passed on as it is, this would end the caller's task in silence.
        raise RuntimeError("A tool or `approve` was cancelled, but the run was not.") from error


async def _wait_through_cancels(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Wait for tasks to end. anyio cancels at every await, so a cancellation is put off."""
    deadline, cancelled = time.monotonic() + _CLEANUP_SECONDS, None
    while not all(task.done() for task in tasks) and (left := deadline - time.monotonic()) > 0:
        try:
            await asyncio.wait(tasks, timeout=left)
        except asyncio.CancelledError as error:
            cancelled = error
    for task in tasks:
        if task.done() and not task.cancelled():
            task.exception()  # Only the first failure is raised. This keeps asyncio from logging.
    if cancelled:
        raise cancelled
