"""The tool loop."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, Generic, TypeAlias

from attrs import evolve, frozen

from toolwire.client.call import Batches, ModelCall, log
from toolwire.client.stream import EventIterator
from toolwire.client.tracing import Span
from toolwire.core.definitions import AnyTool, ForcedTool, HostedTool, OutputT
from toolwire.core.events import ToolResultReady
from toolwire.core.messages import Message
from toolwire.core.parts import Text, ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response, RunResult, Step, StopReason
from toolwire.errors import RequestError, ToolwireError
from toolwire.tools import can_run, dispatch

Approve: TypeAlias = Callable[[ToolCall], Awaitable[bool]]

_DECLINED = (Text("The user declined this call, so it was not run."),)


@frozen(kw_only=True, eq=False, repr=False)
class LoopSettings:
    """The arguments of `Client.run` that are about the loop."""

    max_steps: int
    max_concurrent_tools: int
    tool_timeout: float | None
    context: object
    approve: Approve | None

    def __attrs_post_init__(self) -> None:
        if self.max_steps < 1 or self.max_concurrent_tools < 1:
            raise RequestError("max_steps and max_concurrent_tools must be at least 1.")


class Loop:
    """Alternates model calls and tool execution, and tracks the progress so far."""

    def __init__(
        self,
        request: Request[Any],
        begin: Callable[[Request[Any]], ModelCall],
        settings: LoopSettings,
    ) -> None:
        self.stop_reason: StopReason = "unfinished"
        self._request = request
        self._begin = begin
        self._settings = settings
        self._steps: list[tuple[Response[Any], list[ToolResult | None]]] = []
        self.call = begin(request)

    def progress(self) -> RunResult[Any]:
        """A snapshot of the run so far."""
        messages, steps, pending = list(self._request.messages), [], []
        for response, slots in self._steps:
            results = tuple(filter(None, slots))
            steps.append(Step(response, results))
            messages += [response.message, *(Message("tool", result) for result in results)]
            calls = zip(response.tool_calls, slots, strict=True)
            pending = [call for call, result in calls if result is None and call.complete]
        return RunResult(
            messages=messages, steps=steps, pending=pending, stop_reason=self.stop_reason
        )

    async def batches(self, parent: Span) -> Batches:
        """Run the loop."""
        with parent.run(self.call.plan.model) as span:
            try:
                while True:
                    with span.step(len(self._steps) + 1) as step:
                        async with aclosing(self._step(step)) as batches:
                            async for events in batches:
                                yield events
                    if reason := self._why_stop(*self._steps[-1]):
                        self.stop_reason = reason
                        span.record(self.progress())
                        return
                    self.call = self._begin(self._next_request())
            except ToolwireError as error:
                error.run = self.progress()
                raise

    async def _step(self, span: Span) -> Batches:
        continues = self._steps and self._steps[-1][0].paused
        earlier_text = self.progress().text if continues else ""
        async with aclosing(self.call.batches(span, earlier_text)) as batches:
            async for events in batches:
                if response := self.call.response:
                    self._steps.append((response, [None] * len(response.tool_calls)))
                yield events
        response, slots = self._steps[-1]
        if response.finish_reason == "tool_calls" or response.paused:
            async with aclosing(self._run_tools(response.tool_calls, slots, span)) as batches:
                async for events in batches:
                    yield events

    def _why_stop(
        self, response: Response[Any], slots: list[ToolResult | None]
    ) -> StopReason | None:
        if not response.paused:
            if response.finish_reason in ("length", "content_filter"):
                return "cut_off"
            if not slots:
                return "done"
            if response.finish_reason != "tool_calls":
                return "cut_off"
        if None in slots:
            return "pending"
        return "max_steps" if len(self._steps) >= self._settings.max_steps else None

    def _next_request(self) -> Request[Any]:
        choice = self._request.tool_choice
        # A choice that stayed forced would never let the model answer.
        forced = choice == "required" or isinstance(choice, ForcedTool)
        release = forced and not all(step.paused and not slots for step, slots in self._steps)
        messages = self.progress().messages
        # The provider stores the earlier messages.
        if self.call.plan.prepared.body.get("conversation"):
            messages = messages[len(messages) - len(self._steps[-1][1]) :]
        return evolve(self._request, messages=messages, tool_choice=None if release else choice)

    async def _run_tools(
        self, calls: Sequence[ToolCall], slots: list[ToolResult | None], span: Span
    ) -> Batches:
        """Run the calls that have handlers. Results keep call order; events come as they finish."""
        # Use the tools left after the policies: one that was not offered must not run.
        tools = self.call.plan.draft.request.tools
        manual = {t.name for t in tools if not isinstance(t, HostedTool) and not can_run(t)}
        # Some provider-defined tools, such as Claude's shell, must be run by the application.
        hosted = (tool for tool in self.call.plan.draft.tools if isinstance(tool, HostedTool))
        manual |= {tool.spec.get("name") for tool in hosted}
        concurrency = asyncio.Semaphore(self._settings.max_concurrent_tools)
        approval_lock = asyncio.Lock()
        finished: asyncio.Queue[asyncio.Task[int]] = asyncio.Queue()

        async def answer(index: int, call: ToolCall) -> int:
            async with approval_lock:
                declined = await self._declined(tools, call)
            async with concurrency:
                slots[index] = declined or await self._dispatch(tools, call, span)
            return index

        tasks = [
            asyncio.create_task(answer(index, call))
            for index, call in enumerate(calls)
            if call.name not in manual or not call.complete
        ]
        try:
            for task in tasks:
                task.add_done_callback(finished.put_nowait)
            for _ in tasks:
                index = _outcome(await finished.get())
                result = slots[index]
                assert result is not None
                yield [ToolResultReady(calls[index], result)]
        finally:
            # A tool that closes its own run cannot wait for itself.
            others = [task for task in tasks if task is not asyncio.current_task()]
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

    async def _declined(self, tools: Sequence[AnyTool], call: ToolCall) -> ToolResult | None:
        approve = self._settings.approve
        if approve is None or not call.complete or (call.arguments is None and not call.freeform):
            return None
        known = any(getattr(tool, "name", None) == call.name for tool in tools)
        if not known or await approve(call):
            return None
        return ToolResult(call.id, call.name, _DECLINED, is_error=True)

    async def _dispatch(self, tools: Sequence[AnyTool], call: ToolCall, parent: Span) -> ToolResult:
        context, timeout = self._settings.context, self._settings.tool_timeout
        with parent.tool(call) as span:
            span.record(result := await dispatch(tools, call, context=context, timeout=timeout))
        log.debug("Tool %r %s", call.name, "failed" if result.is_error else "finished")
        return result


def _outcome(task: asyncio.Task[int]) -> int:
    try:
        return task.result()
    except asyncio.CancelledError as error:
        # Re-raising `CancelledError` would silently end the caller's task.
        raise RuntimeError("A tool or `approve` was cancelled, but the run was not.") from error


class Run(EventIterator, Generic[OutputT]):
    """A tool loop. Use it in `async with`, iterate over it, and ask for its `result`."""

    def __init__(self, loop: Loop, batches: Batches) -> None:
        super().__init__(batches)
        self._loop = loop

    @property
    def progress(self) -> RunResult[OutputT]:
        """The steps and tool results finished so far, also after any failure or cancellation."""
        return self._loop.progress()

    async def result(self) -> RunResult[OutputT]:
        """Consume the remaining events, and return the result of the run."""
        await self._drain()
        return self.progress

    def _finished(self) -> bool:
        return self._loop.stop_reason != "unfinished"

    def _describe(self, error: ToolwireError) -> None:
        error.partial, error.run = self._loop.call.so_far(), self.progress
