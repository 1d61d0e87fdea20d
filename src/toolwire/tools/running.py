"""Runs one tool call and turns the outcome into a `ToolResult`."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from attrs import evolve

from toolwire.core.definitions import AnyTool, FreeformTool, HostedTool
from toolwire.core.messages import to_content
from toolwire.core.parts import Text, ToolCall, ToolResult
from toolwire.errors import DecodeError, RequestError, ToolDefinitionError, ToolError
from toolwire.runtime import jsonio
from toolwire.tools.context import ToolContext
from toolwire.tools.derive.typed_schema import Mismatch, show
from toolwire.tools.tool import Tool


def can_run(tool: AnyTool) -> bool:
    """Whether `run` answers this tool's calls itself, instead of leaving them pending."""
    if isinstance(tool, FreeformTool):
        return tool.execute is not None
    return isinstance(tool, Tool) and tool.runnable


async def dispatch(
    tools: Iterable[AnyTool],
    call: ToolCall,
    *,
    context: object = None,
    timeout: float | None = None,
) -> ToolResult:
    """Validate a call and run its tool, even if the tool is `manual`.

    Problems that the model can fix are returned as an error result: an unknown tool, invalid or
    truncated arguments, a `ToolError`, a timeout. Any other exception from the tool propagates.

    Args:
        context: Given to the tool as `ToolContext.value`.
        timeout: Seconds, for a tool that has no timeout of its own.

    Raises:
        ToolDefinitionError: The tool has no handler.
    """
    try:
        tool = _find(tools, call)
        if isinstance(tool, Tool) and tool.timeout is not None:
            timeout = tool.timeout
        value = await _run_with_timeout(timeout, _bind(tool, call, context), call)
    except ToolError as error:
        text = str(error) or "The tool failed."
        return ToolResult(call.id, call.name, (Text(text),), is_error=True)
    if isinstance(value, ToolResult):
        return evolve(value, call_id=call.id, name=call.name)
    try:
        return ToolResult(call.id, call.name, to_content(value))
    except RequestError as error:
        raise RequestError(f"The result of tool {call.name!r} cannot be sent. {error}") from None


def _find(tools: Iterable[AnyTool], call: ToolCall) -> AnyTool:
    named = {tool.name: tool for tool in tools if not isinstance(tool, HostedTool)}
    if not call.complete:
        raise ToolError(
            f"The call to {show(call.name)} was cut off before its end, so it was not run. "
            "Call again, with shorter arguments if you can."
        )
    if call.name not in named:
        known = f"The tools are: {', '.join(named)}." if named else "There are no tools."
        raise ToolError(f"Unknown tool {show(call.name)}. {known}")
    return named[call.name]


def _bind(tool: AnyTool, call: ToolCall, value: object) -> Callable[[], Any]:
    if isinstance(tool, FreeformTool) and tool.execute:
        return partial(tool.execute, call.raw_arguments)
    if not isinstance(tool, Tool):
        raise ToolDefinitionError(
            f"Tool {call.name!r}: it has no handler. Give it one, or answer with Message.tool."
        )
    if call.arguments is None:
        raise ToolError(f"{_why_unparsed(call)} Call {call.name} again with one JSON object.")
    context = ToolContext(call, value)
    try:
        return tool._bind(call.arguments, context)
    except Mismatch as mismatch:
        # If `tool.definition` was sent through another SDK, the arguments are still in strict form.
        with suppress(Mismatch, ValueError):
            if restore := tool.offer("openai").restore:
                return tool._bind(restore(call.arguments), context)
        raise ToolError(
            f"Invalid arguments for {call.name}:\n{mismatch}\nCorrect them and call again."
        ) from None
    except RecursionError:
        raise ToolError(f"The arguments for {call.name} are nested too deeply.") from None


def _why_unparsed(call: ToolCall) -> str:
    try:
        return f"The arguments are not a JSON object: {show(jsonio.loads(call.raw_arguments))}."
    except DecodeError as error:
        return f"The arguments cannot be read. {str(error).rstrip('.')}."


async def _run_with_timeout(timeout: float | None, bound: Callable[[], Any], call: ToolCall) -> Any:
    deadline = asyncio.timeout(timeout)
    try:
        async with deadline:
            value = bound() if inspect.iscoroutinefunction(bound) else await _in_thread(bound)
            while inspect.isawaitable(value):
                value = await value
            if inspect.isasyncgen(value):
                value = [item async for item in value]
            return value
    except TimeoutError:
        if not deadline.expired():
            raise  # Raised by the tool itself, not by our deadline.
        raise ToolError(
            f"{call.name} timed out after {timeout:g} seconds. It may have had some effect."
        ) from None


async def _in_thread(bound: Callable[[], Any]) -> Any:
    from concurrent.futures import ThreadPoolExecutor

    def work() -> Any:
        try:
            value = bound()
        except StopIteration as error:  # An asyncio future rejects this and would hang.
            raise RuntimeError("The tool raised StopIteration.") from error
        return list(value) if inspect.isgenerator(value) else value

    # A thread of its own: the loop's pool is small and also resolves host names, so tools that
    # hang there would hold up other tools and new connections.
    pool = ThreadPoolExecutor(1, "toolwire-tool")
    try:
        return await asyncio.wrap_future(pool.submit(contextvars.copy_context().run, work))
    finally:
        pool.shutdown(wait=False)
