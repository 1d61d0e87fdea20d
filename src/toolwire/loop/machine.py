"""The loop's rules: what to do next in a state, and the state that follows each outcome.

The goal is that a run can stop between any two transitions and go on elsewhere, with no side effect
repeated. A step goes round this cycle:

1. `CallModel`: `next_request` closes the last step, hooks may change it (`adopt`), and
   `record_reply` adds the reply and opens its tool calls.
2. `AnswerCalls`: each call is decided (`decide`), marked with `record_start` and saved *before* its
   tool runs, and then given its result (`record_result`).
3. `Finish`, when the model has answered or nothing more can be done.

So a saved call that is "started" may have had its effect, and `resume` does not run it again.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from attrs import evolve, frozen

from toolwire.core.definitions import AnyTool, ForcedTool, HostedTool, full_name
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response, Step, StopReason
from toolwire.errors import RequestError
from toolwire.loop.conversation import conversation_id
from toolwire.loop.restraints import NOT_ALLOWED, refusals
from toolwire.loop.state import OpenCall, RunState, StoredConversation
from toolwire.providers.base import Model
from toolwire.runtime import unstructure
from toolwire.signals import DEFER
from toolwire.tools.running import can_run, tool_for

_DECLINED = "The user declined this call, so it was not run."
_UNKNOWN_OUTCOME = (
    "This call was interrupted after it began, so its outcome is unknown. It was not run again. "
    "Check whether it took effect before you repeat it."
)


@frozen
class CallModel:
    """Make the model call that `next_request` gives."""


@frozen
class AnswerCalls:
    """Decide and run these of `RunState.calls`, in any order or together."""

    indexes: tuple[int, ...]


@frozen
class Finish:
    """End the run with `finish`."""

    reason: StopReason


Action: TypeAlias = CallModel | AnswerCalls | Finish
"""What a driver is to do next."""


def next_action(state: RunState, tools: Sequence[AnyTool], max_steps: int) -> Action:
    """What to do when nothing is in flight. `tools` are those that the model was offered."""
    if state.stop_reason != "unfinished":
        return Finish(state.stop_reason)
    if state.calls and _awaits_results(state.steps[-1].response):
        ready = tuple(
            index
            for index, open_call in enumerate(state.calls)
            if open_call.status == "approved"
            or (open_call.status == "new" and not _is_manual(open_call.call, tools))
        )
        if ready:
            return AnswerCalls(ready)
        if len(state.results) < len(state.calls):
            return Finish("pending")
    return Finish("max_steps") if len(state.steps) >= max_steps else CallModel()


def resume(state: RunState, tools: Sequence[AnyTool]) -> RunState:
    """Prepare a saved state to go on.

    Deferred calls are asked about again. An interrupted call runs again only if its tool is
    idempotent; otherwise the model is told that its outcome is unknown.
    """
    if state.stop_reason in ("done", "cut_off"):
        return state
    for index, open_call in enumerate(state.calls):
        call = open_call.call
        if open_call.status == "deferred":
            state = state._changed(index, status="new")
        elif open_call.status == "started" and is_idempotent(tools, call):
            state = state._changed(index, status="approved")
        elif open_call.status == "started":
            unknown = ToolResult(call.id, call.name, _UNKNOWN_OUTCOME, is_error=True)
            state = record_result(state, index, unknown)
    return state._with(stop_reason="unfinished")


def is_idempotent(tools: Sequence[AnyTool], call: ToolCall) -> bool:
    """Whether the call may run again after it was interrupted."""
    return bool(getattr(tool_for(tools, call), "idempotent", False))


def finish(state: RunState, reason: StopReason) -> RunState:
    """End the run."""
    return state if state.stop_reason == reason else state._with(stop_reason=reason)


# Model calls


def next_request(state: RunState, request: Request[Any]) -> tuple[RunState, Request[Any]]:
    """Move the last step's results into the history, and give `request` the whole conversation."""
    if state.calls or state.queued:
        results = tuple([Message("tool", result) for result in state.results])
        history = state.history + (results + state.queued)
        state = state._with(history=history, steps=state._steps_so_far(), calls=(), queued=())
    choice = request.tool_choice
    # A choice that stayed forced would never let the model answer.
    if (choice == "required" or isinstance(choice, ForcedTool)) and _obeyed(state.steps):
        choice = None
    return state, request._with(messages=state.history, tool_choice=choice)


def record_reply(
    state: RunState, model: Model, sent: Request[Any], response: Response[Any], *, rejected: bool
) -> RunState:
    """Count a finished reply to the request `sent`, and refuse the calls that `sent` forbids.

    Args:
        rejected: Its output does not fit, so it stays out of the history.
    """
    conversation = state.conversation
    if stored_id := conversation_id(sent):
        conversation = StoredConversation(model.provider.name, stored_id, len(state.history) + 1)
    elif conversation:
        conversation = evolve(conversation, length=None)
    steps = (*state.steps, Step(response, rejected=rejected))
    if rejected:
        return state._with(steps=steps, conversation=conversation)
    calls = tuple(map(OpenCall, response.tool_calls))
    if calls:
        calls = tuple(map(_refused, calls, refusals(model, sent, response, state.max_calls)))
    return state._with(
        history=(*state.history, response.message),
        steps=steps,
        calls=calls,
        max_calls=None,
        stop_reason=_ending(response),
        conversation=conversation,
    )


def _refused(open_call: OpenCall, reason: str | None) -> OpenCall:
    if reason is None:
        return open_call
    call = open_call.call
    return OpenCall(call, "answered", ToolResult(call.id, call.name, reason, is_error=True))


def _ending(response: Response[Any]) -> StopReason:
    if _awaits_results(response):
        return "unfinished"
    if response.tool_calls or response.refusal or response.finish_reason not in ("stop", "other"):
        return "cut_off"
    # Every normal ending is "stop", so a provider that states another has not finished its answer.
    failed = response.finish_reason == "other" and (response.raw_finish_reason or not response.text)
    return "cut_off" if failed else "done"


def _awaits_results(response: Response[Any]) -> bool:
    return response.paused or (response.finish_reason == "tool_calls" and bool(response.tool_calls))


def _obeyed(steps: Sequence[Step]) -> bool:
    """Whether a forced choice is used up. A reply whose calls were all refused does not use it."""
    replies = [s for s in steps if not s.rejected and (s.results or not s.response.paused)]
    if not replies:
        return False
    results = replies[-1].results
    return not results or not all(result.text.startswith(NOT_ALLOWED) for result in results)


# Tool calls


def decide(state: RunState, index: int, answer: object) -> RunState:
    """Apply what `approve` returned for an open call. Only `True` and a `ToolCall` let it run."""
    call = state.calls[index].call
    if answer is True:
        return state._changed(index, status="approved")
    if answer is DEFER:
        return state._changed(index, status="deferred")
    if isinstance(answer, ToolResult):
        return state._answered(index, answer)
    if answer is False or answer is None or isinstance(answer, str):
        text = f"{_DECLINED} Reason: {answer}" if answer else _DECLINED
        return state._answered(index, ToolResult(call.id, call.name, text, is_error=True))
    if isinstance(answer, ToolCall) and full_name(answer) == full_name(call):
        if _input(answer) == _input(call):
            return state._changed(index, status="approved")
        edited = evolve(answer, id=call.id)
        return state._changed(index, status="approved", call=edited, edited=True, source=None)
    found = "a call to another tool" if isinstance(answer, ToolCall) else type(answer).__name__
    raise RequestError(
        f"approve returned {found} for {call.name!r}, so nothing was run. Return True, False, "
        "None, a reason, the call with other arguments, a ToolResult or DEFER."
    )


def _input(call: ToolCall) -> object:
    return call.raw_arguments if call.arguments is None else call.arguments


def record_start(state: RunState, index: int) -> RunState:
    """Mark an approved call as begun. Save this state before its tool runs."""
    return state._changed(index, status="started")


def record_result(state: RunState, index: int, result: ToolResult) -> RunState:
    """Give an open call its result."""
    return state._answered(index, result)


def recovered(call: ToolCall, answer: object) -> ToolResult:
    """The error result for what `on_tool_error` returned, other than `None`."""
    if isinstance(answer, str):
        return ToolResult(call.id, call.name, answer or "The tool failed.", is_error=True)
    if isinstance(answer, ToolResult):
        return evolve(answer, call_id=call.id, name=call.name, is_error=True)
    raise RequestError(
        f"on_tool_error returned {type(answer).__name__}. Return a string, a ToolResult or None."
    )


def _is_manual(call: ToolCall, tools: Sequence[AnyTool]) -> bool:
    """Whether the application answers the call, as it does for Claude's own shell tool."""
    if not call.complete:
        return False
    if tool := tool_for(tools, call):
        return not can_run(tool)
    hosted = (unstructure(tool.spec) for tool in tools if isinstance(tool, HostedTool))
    return any(spec.get("name") == full_name(call) for spec in hosted)
