"""Answers one tool call: finds its tool, checks its arguments, and runs it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from attrs import evolve

from toolwire.core import checks
from toolwire.core.definitions import AnyTool, FreeformTool, HostedTool, full_name
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.errors import DecodeError, ToolDefinitionError, ToolError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.limits import check_amount
from toolwire.tools.context import ToolContext, offered_tools
from toolwire.tools.derive.typed_schema import Mismatch, show
from toolwire.tools.handlers import Slot, is_async, run_handler
from toolwire.tools.names import MAX_LENGTH, search_among
from toolwire.tools.tool import Tool

_MAX_SUGGESTIONS = 5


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
    tools = Request((), tools=tools).tools  # A request checks their types.
    checks.argument("dispatch", "call", call, ToolCall, "a ToolCall")
    if timeout is not None:
        check_amount("timeout", timeout, "seconds")
    if search_among(tools):
        from toolwire.tools.search import with_search_tool

        tools = with_search_tool(tools)
    return await run_call(tools, call, context, timeout)


async def run_call(
    tools: Sequence[AnyTool],
    call: ToolCall,
    context: object,
    timeout: float | None,
    *,
    report: Callable[[object], None] | None = None,
    slot: Slot | None = None,
) -> ToolResult:
    """`dispatch`, with a place for progress to go, and a slot that a thread keeps until it ends."""
    token = offered_tools.set(tools)
    try:
        with _exit_as_error(call):
            bound = _bind(_find(tools, call), ToolContext(call, context, report))
            return await run_handler(bound, call, timeout_of(tools, call, timeout), slot)
    except ToolError as error:
        return _error_result(call, error)
    finally:
        offered_tools.reset(token)


class Resolved(NamedTuple):
    """A valid call in two forms. Both have the `raw_arguments` that the model wrote.

    Attributes:
        shown: For approval. Its arguments are what the function gets, defaults included.
        runs: The call to run if `shown` is approved. Running `shown` itself would apply the
            parameters' validators and converters a second time.
    """

    shown: ToolCall
    runs: ToolCall


def resolve_call(tools: Sequence[AnyTool], call: ToolCall) -> Resolved | ToolResult:
    """Work out what a call's tool would get. A call that cannot run gives its error result."""
    try:
        with _exit_as_error(call):
            tool = _find(tools, call)
            if not isinstance(tool, Tool):
                return Resolved(call, call)
            written, loaded = _load(tool, call)
            shown = loaded
            if signature := tool._signature:
                from toolwire.tools.derive.arguments import pin

                shown = signature.describe(loaded, written)
                if shown != written:
                    again = signature.describe(tool._load(written, call.raw_arguments), written)
                    written = pin(written, shown, again)
    except ToolError as error:
        return _error_result(call, error)
    return Resolved(*(evolve(call, arguments=each, written=None) for each in (shown, written)))


@contextmanager
def _exit_as_error(call: ToolCall) -> Iterator[None]:
    """Turn a tool's `sys.exit`, which would stop the event loop, into an ordinary exception."""
    try:
        yield
    except SystemExit as stop:
        raise RuntimeError(f"Tool {call.name!r} called sys.exit({stop.code!r}).") from stop


def tool_for(tools: Iterable[AnyTool], call: ToolCall) -> AnyTool | None:
    """The tool that `call` names."""
    wanted = full_name(call)
    for tool in tools:
        if not isinstance(tool, HostedTool) and tool.name in wanted and full_name(tool) == wanted:
            return tool
    return None


def timeout_of(tools: Sequence[AnyTool], call: ToolCall, default: float | None) -> float | None:
    """The tool's own timeout, or else `default`."""
    return getattr(tool_for(tools, call), "timeout", None) or default


def runs_in_thread(tools: Sequence[AnyTool], call: ToolCall) -> bool:
    """Whether the call's handler is a sync function, which cannot be cancelled."""
    tool = tool_for(tools, call)
    return not is_async(getattr(tool, "function", None) or getattr(tool, "execute", None))


def _error_result(call: ToolCall, error: ToolError) -> ToolResult:
    return ToolResult(call.id, call.name, error._text() or "The tool failed.", is_error=True)


def _find(tools: Sequence[AnyTool], call: ToolCall) -> AnyTool:
    if not call.complete:
        raise ToolError(
            f"The call to {show(call.name)} was cut off before its end, so it was not run. "
            "Call again, with shorter arguments if you can."
        )
    if tool := tool_for(tools, call):
        return tool
    names = [full_name(tool) for tool in tools if not isinstance(tool, HostedTool)]
    raise ToolError(f"Unknown tool {show(full_name(call))}. {_suggestion(full_name(call), names)}")


def _suggestion(name: str, names: list[str]) -> str:
    from difflib import get_close_matches

    if len(names) <= _MAX_SUGGESTIONS:
        return f"The tools are: {', '.join(names)}." if names else "There are no tools."
    nearest = get_close_matches(name[:MAX_LENGTH], names, _MAX_SUGGESTIONS, cutoff=0)
    return f"Of the {len(names)} tools, the nearest are: {', '.join(nearest)}."


def _bind(tool: AnyTool, context: ToolContext) -> Callable[[], Any]:
    call = context.call
    if isinstance(tool, FreeformTool) and tool.execute:
        return partial(tool.execute, call.raw_arguments)
    if not isinstance(tool, Tool):
        raise ToolDefinitionError(
            f"Tool {call.name!r}: it has no handler. Give it one, or answer with Message.tool."
        )
    return tool._bind(_load(tool, call)[1], context)


def _load(tool: Tool, call: ToolCall) -> tuple[JsonObject, dict[str, Any]]:
    """The call's arguments in the shape of the tool's schema, as JSON and as Python values."""
    if call.arguments is None:
        raise ToolError(f"{_why_unparsed(call)} Call {call.name} again with one JSON object.")
    try:
        return call.arguments, tool._load(call.arguments, call.raw_arguments)
    except Mismatch as mismatch:
        # If `tool.definition` was sent through another SDK, the arguments are still in strict form.
        with suppress(Mismatch, ValueError):
            if restore := tool.offer("openai").restore:
                restored = restore(call.arguments)
                return restored, tool._load(restored, call.raw_arguments)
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
