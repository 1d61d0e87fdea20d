"""Approves and runs the tool calls of one reply, concurrently.

Each call gets a task, which asks for approval, waits for a free slot, is saved as started, runs its
tool and records the result. A sub-agent is driven in its call's task.

When something raises, no further call starts, and those running get a short time to finish, so that
their results are kept. Whatever is left is then cancelled once, and its cleanup is awaited even if
the run itself is cancelled again and again.
"""

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from attrs import evolve

from toolwire.calls.attempts import collecting
from toolwire.calls.call import log
from toolwire.calls.tracing import Span
from toolwire.core.definitions import AnyTool
from toolwire.core.events import HandedOff
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.driver.agent import CALLER, Agent, Handoff, Link, call_back
from toolwire.driver.engine import Control
from toolwire.driver.journal import CLEANUP_SECONDS, Reporter, wait_through_cancels
from toolwire.driver.model_calls import Ticks, event_for
from toolwire.driver.rules import Rules
from toolwire.errors import AuthenticationError, ConfigurationError, ToolwireError
from toolwire.loop import DEFER, OpenCall, decide, record_result, record_start, recovered
from toolwire.loop.machine import delegate
from toolwire.tools.deadlines import deadline, waiting_for_person
from toolwire.tools.handlers import Slot, Slots, timed_out
from toolwire.tools.running import resolve_call, run_call, runs_in_thread, timeout_of, tool_for

if TYPE_CHECKING:
    from toolwire.driver.driver import Driver

# After a failure, how long running async tools get to finish before they are cancelled.
_GRACE_SECONDS = 1
# A decision that took longer than this is saved before the next question is asked. Quicker ones
# come from rules, which give the same answer again, and share a checkpoint.
_PERSON_SECONDS = 0.01

_TRANSFERRED = "The conversation was transferred to {}, which you now are. Go on with the request."
_NO_SLOT = "This call was not run: earlier calls timed out, and are still running."


class ToolRunner:
    """Answers the calls of one reply."""

    def __init__(
        self, driver: "Driver", rules: Rules, tools: Sequence[AnyTool], slots: Slots, span: Span
    ) -> None:
        self._driver = driver
        self._journal = driver.journal
        self._rules = rules
        self._tools = tools
        self._slots = slots
        self._span = span
        self._control = Control(driver.control)
        self._tasks: dict[asyncio.Task[None], int] = {}
        self._left = 0
        self._failure: BaseException | None = None
        self._news = asyncio.Event()

    async def answer(self, indexes: Sequence[int]) -> Ticks:
        """Answer these calls."""
        journal, self._left = self._journal, len(indexes)
        with collecting(journal.collector()):  # The tasks inherit it.
            self._tasks = {asyncio.create_task(self._answer(index)): index for index in indexes}
        journal.on_event = self._news.set
        try:
            while self._left or self._failure is not None:
                await self._news.wait()
                self._news.clear()
                if self._failure is not None:
                    await self._let_siblings_finish()
                    raise _raisable(self._failure)
                yield
        finally:
            journal.on_event = None
            await self._cancel_the_rest()

    async def _answer(self, index: int) -> None:
        journal = self._journal
        CALLER.set(self._rules.agent)
        try:
            if journal.state.calls[index].status == "new":
                await self._decide(index)
            if journal.state.calls[index].status in ("approved", "delegated"):
                await self._run(index)
            await journal.save()
        except BaseException as error:  # `answer` raises the first.
            self._failure = error if self._failure is None else self._failure
            self._control.drain()
        finally:
            self._left -= 1
            self._news.set()

    # Approval

    async def _decide(self, index: int) -> None:
        journal = self._journal
        if not self._rules.approvers:
            # Resuming without `approve` is no approval of a call that was waiting for one.
            open_call = journal.state.calls[index]
            self._settle(index, open_call.decided(open_call.needs == "nothing" or DEFER))
            return
        with waiting_for_person():
            async with self._driver.shared.asking:
                if self._control.draining or journal.state.calls[index].status != "new":
                    return
                began = time.monotonic()
                decided = await self._ask(index)
                if journal.state.calls[index].status == "new":  # Else the application decided it.
                    self._settle(index, decided)
                if time.monotonic() - began > _PERSON_SECONDS:
                    await journal.save()
                else:
                    journal.root.save_soon()

    async def _ask(self, index: int) -> OpenCall:
        """Ask each `approve` about a valid call. A refusal beats `DEFER`, which beats a yes."""
        state = self._journal.state
        open_call, deferred = evolve(state.calls[index], needs="approval"), False
        if open_call.edited:  # It was edited and deferred. The edit must not be applied twice.
            original = state.steps[-1].response.tool_calls[index]
            open_call = OpenCall(original, origin=open_call.origin)
        shown = None
        for approve in self._rules.approvers:
            if open_call.call is not shown:
                found = resolve_call(self._tools, open_call.source or open_call.call)
                if isinstance(found, ToolResult):
                    return open_call.answered(found)
                if found.shown != open_call.call or open_call.source:
                    open_call = evolve(open_call, call=found.shown, source=found.runs)
                shown = open_call.call
            open_call = open_call.decided(await call_back(approve, shown))
            if open_call.result:
                return open_call
            deferred = deferred or open_call.status == "deferred"
        return open_call.decided(DEFER) if deferred else open_call

    def _settle(self, index: int, open_call: OpenCall) -> None:
        self._journal.state = self._journal.state._with_call(index, open_call)
        if event := event_for(open_call, self._driver.shared):
            self._journal.emit([event])

    # Running

    async def _run(self, index: int) -> None:
        open_call = self._journal.state.calls[index]
        call = open_call.source or open_call.call
        link = getattr(tool_for(self._tools, call), "function", None)
        if open_call.status == "delegated" and not isinstance(link, Link):
            raise ConfigurationError(f"The tool {call.name!r} is no longer a sub-agent.")
        timeout = timeout_of(self._tools, call, self._rules.tool_timeout)
        # A call that leads to an agent takes no shared slot, which that agent's tools will need.
        limits = (self._slots,) if isinstance(link, Link) else (self._slots, *self._rules.slots)
        with Slot() as slot:
            if not await slot.take(limits, timeout):
                self._record(index, ToolResult(call.id, call.name, _NO_SLOT, is_error=True))
                return
            # In a stored run, the application may have declined the call while it waited.
            if self._control.draining or self._journal.state.calls[index].result:
                return
            if isinstance(link, Link):
                await self._follow(index, call, link, timeout)
            elif await self._start(index):
                self._record(index, await self._call_tool(index, call, slot))

    async def _start(self, index: int) -> bool:
        """Save that a call is about to run. Returns whether it still may."""
        journal, may_run = self._journal, False
        journal.state = record_start(journal.state, index)
        try:
            await journal.save()
            may_run = not self._control.draining
        finally:
            if not may_run:  # The tool will not run, so put the call back to approved.
                journal.state = decide(journal.state, index, True)
        return may_run

    async def _call_tool(self, index: int, call: ToolCall, slot: Slot) -> ToolResult:
        journal, rules = self._journal, self._rules
        report = Reporter(journal, journal.state.calls[index].call) if rules.progress else None
        try:
            with self._span.tool(call) as span:
                result = await run_call(
                    self._tools, call, rules.context, rules.tool_timeout, report=report, slot=slot
                )
                span.record(result)
        except asyncio.CancelledError as cancelled:
            if getattr(cancelled, "unsent", None) is call and not journal.state.calls[index].result:
                journal.state = decide(journal.state, index, True)
            raise
        except Exception as error:
            if unsent := isinstance(error, ToolwireError) and error.unsent is call:
                journal.state = decide(journal.state, index, True)
            if unsent and isinstance(error, AuthenticationError):
                raise  # The user can sign in, and the run can then go on.
            result = await self._recover(call, error)
        finally:
            if report:
                report.close()
        log.debug("Tool %r %s", call.name, "failed" if result.is_error else "finished")
        return result

    async def _recover(self, call: ToolCall, error: Exception) -> ToolResult:
        """Let `on_tool_error` turn an exception into a result, or raise it."""
        handler = self._rules.agent.on_tool_error
        if handler is None or (answer := await call_back(handler, call, error)) is None:
            raise error
        return recovered(call, answer)

    def _record(self, index: int, result: ToolResult, handoff: str | None = None) -> None:
        open_call = self._journal.state.calls[index]
        if open_call.status == "delegated":  # The driver emits the sub-agent's last events too.
            self._driver.state = record_result(self._journal.state, index, result)
        elif not open_call.result:  # Else the application has answered it meanwhile.
            self._settle(index, open_call.answered(result, handoff))

    # Other agents

    async def _follow(self, index: int, call: ToolCall, link: Link, timeout: float | None) -> None:
        """Hand off, or drive a sub-agent. Neither has a side effect of its own to guard."""
        journal = self._journal
        if isinstance(found := resolve_call(self._tools, call), ToolResult):
            self._record(index, found)
            return
        name = link.agent._required_name()
        with self._span.tool(call) as span:
            if isinstance(link, Handoff):
                result = ToolResult(call.id, call.name, _TRANSFERRED.format(name))
                self._record(index, result, self._driver.introduce(link.agent))
                journal.emit([HandedOff(name)])
            else:
                if journal.state.calls[index].status == "approved":
                    task = (found.shown.arguments or {})["task"]
                    journal.state = delegate(journal.state, index, task)
                if not (answer := await self._delegate(index, link.agent, timeout, span)):
                    return
                self._record(index, result := answer)
            span.record(result)

    async def _delegate(
        self, index: int, agent: Agent, timeout: float | None, span: Span
    ) -> ToolResult | None:
        """Drive a sub-agent as far as it goes. Returns `None` if it is suspended."""
        call = self._journal.state.calls[index].call
        driver = self._driver.sub_agent(agent, call, self._rules, self._control)
        try:
            async with deadline(timeout) as limit:
                async for _ in driver.ticks(span):
                    pass
        except Exception as error:
            if timeout is not None and limit.expired():
                return timed_out(call, timeout)
            signing_in = isinstance(error, AuthenticationError) and error.unsent
            # The run can go on after these, so the sub-agent must keep its call.
            if signing_in or isinstance(error, ConfigurationError) or self._journal.root.failure:
                raise
            return await self._recover(call, error)
        return driver.answer()

    # Winding down

    def _running(self, *, threads: bool = False) -> list[asyncio.Task[None]]:
        calls = self._journal.state.calls
        running = {t: calls[i] for t, i in self._tasks.items() if not t.done() and calls[i].began}
        if not threads:
            return [*running]
        started = {task: each.call for task, each in running.items() if each.status == "started"}
        return [task for task, call in started.items() if runs_in_thread(self._tools, call)]

    async def _let_siblings_finish(self) -> None:
        self._control.drain(patience=CLEANUP_SECONDS)  # For the sync tools of sub-agents.
        for threads, seconds in ((False, _GRACE_SECONDS), (True, CLEANUP_SECONDS)):
            if tasks := self._running(threads=threads):
                await asyncio.wait(tasks, timeout=seconds)

    async def _cancel_the_rest(self) -> None:
        self._control.drain()
        # A tool that closes its own run cannot wait for itself.
        others = [t for t in self._tasks if not t.done() and t is not asyncio.current_task()]
        if not others:
            return
        patience = self._driver.control.patience
        spared = set(self._running(threads=True) if patience else ())
        _cancel([task for task in others if task not in spared])
        try:
            await wait_through_cancels(spared, patience)
        finally:
            _cancel([*spared])
            await wait_through_cancels(others, self._control.patience + CLEANUP_SECONDS)


def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        if not task.cancelling():  # Else it has timed out, and is in its cleanup already.
            task.cancel()


def _raisable(failure: BaseException) -> BaseException:
    if not isinstance(failure, asyncio.CancelledError):
        return failure
    # Passed on as it is, this would end the caller's task in silence.
    error = RuntimeError("A tool or `approve` was cancelled, but the run was not.")
    error.__cause__ = failure
    return error
