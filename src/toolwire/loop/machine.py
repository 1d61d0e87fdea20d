"""The loop's rules: what to do next in a state, and the state that follows each outcome.

The goal is that a run can stop between any two transitions and go on elsewhere, with no side effect
repeated. A step goes round this cycle:

1. `CallModel`: `next_request` closes the last step, hooks may change the request (`adopt`), and
   `record_reply` adds the reply and opens its tool calls.
2. `AnswerCalls`: each call is decided (`decide`), marked with `record_start` and saved *before* its
   tool runs, and then given its result (`record_result`). A call to a sub-agent is marked with
   `delegate` instead, and the sub-agent's state goes round the same cycle inside this one.
3. `Finish`, when the model has answered or nothing more can be done.

So a saved call that is "started" may have had its effect, and `resume` does not run it again.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from attrs import evolve, frozen

from toolwire.core.compaction import has_summary
from toolwire.core.definitions import AnyTool, HostedTool, full_name
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response, Step, StopReason, charge_for
from toolwire.errors import RequestError
from toolwire.loop.calls import Needs, OpenCall
from toolwire.loop.conversation import conversation_id, leave_conversation
from toolwire.loop.restraints import is_forced, obeyed, refusals
from toolwire.loop.state import RunState, StoredConversation
from toolwire.loop.turns import Input, digest_of, shared_length
from toolwire.providers.models import Model
from toolwire.runtime import unstructure
from toolwire.tools.running import can_run, tool_for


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
        ready = [i for i, open_call in enumerate(state.calls) if _is_ready(state, open_call, tools)]
        if ready:
            return AnswerCalls(tuple(ready))
        if len(state.results) < len(state.calls):
            return Finish("pending")
    if steps_left(state, max_steps) or state.queued:
        return CallModel()
    return Finish("max_steps")


def steps_left(state: RunState, max_steps: int) -> bool:
    """Whether the turn may make another model call."""
    return len(state.steps) - state.turn_start < max_steps


def finish(state: RunState, reason: StopReason) -> RunState:
    """End the run. If messages came in meanwhile, they begin the next turn instead."""
    if state.queued and reason not in ("pending", "unfinished"):
        return state._next_turn()
    return state if state.stop_reason == reason else state._with(stop_reason=reason)


# Resuming


def resume(state: RunState, tools: Sequence[AnyTool], *, ask_again: bool = True) -> RunState:
    """Prepare a saved state to go on. Call it for a sub-agent's state too, before that goes on.

    An interrupted call runs again only if its tool is idempotent. Otherwise the model is told that
    its outcome is unknown.

    Args:
        ask_again: Deferred calls go to `approve` once more, at any depth.
    """
    if state.halted or state.stop_reason in ("done", "cut_off"):
        return state

    def resumed(open_call: OpenCall) -> OpenCall:
        if open_call.status != "started":
            return _left_if_manual(open_call, tools)
        idempotent = getattr(tool_for(tools, open_call.call), "idempotent", False)
        return open_call.decided(True) if idempotent else open_call.abandoned()

    state = _undeferred(state) if ask_again else state
    calls = tuple(map(resumed, state.calls))
    return state._with(calls=calls, stop_reason="unfinished", failed=False)


def _undeferred(state: RunState) -> RunState:
    for id in state._delegated():
        if not state.nested[id].finished:
            state = state._with_nested(id, _undeferred(state.nested[id]))
    calls = [
        evolve(each, status="new", needs="approval") if each.status == "deferred" else each
        for each in state.calls
    ]
    return state._with(calls=tuple(calls), stop_reason="unfinished")


def unseen(state: RunState, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Those of a request's messages that are new to the run.

    A run is often resumed with the request that began it, or with its whole conversation, or
    mid-turn with its latest messages. None of these may be added again.
    """
    if not (messages and state.inputs):
        return messages
    held = tuple(state.messages)
    shared, opening = shared_length(held, messages), _opening_length(state.inputs[0], messages)
    # A user's message may equal the history's first by chance. A reply or a summary does not.
    has_history = any(each.role == "assistant" or has_summary(each) for each in held[:shared])
    if opening or has_history or shared == len(held):
        known = max(shared, opening)
    elif state.inputs[0].digest != "":
        known = 0
    elif not state.finished:
        return ()  # A compacted state of version 1 has lost its opening. This is taken to be it.
    else:
        raise RequestError(
            "This state is too old to show whether the request's messages are new. Leave them out "
            "of the request, and give any new ones to state.add."
        )
    rest = messages[known:]
    is_resent = not state.finished and shared < len(held) and rest == state.inputs[-1].messages
    return () if is_resent else rest


def _opening_length(first: Input, messages: tuple[Message, ...]) -> int:
    """How many of `messages` are the ones that began the run; 0 if they begin otherwise."""
    start = messages[: len(first.messages)]
    if start == first.messages[: len(start)]:
        # In a state of version 1, the opening also has what hooks added before the first reply.
        more = first.messages[len(start) :]
        return 0 if any(message.role == "assistant" for message in more) else len(start)
    return len(start) if first.digest and first.digest == digest_of(start) else 0


# Model calls


def close_step(state: RunState, max_steps: int) -> RunState:
    """Move the results and the queue into the history. With no steps left, begin a turn."""
    if state.queued and not steps_left(state, max_steps):
        state = state._next_turn()
    return state._closed()


def next_request(state: RunState, request: Request[Any]) -> tuple[RunState, Request[Any]]:
    """Close the last step, and give `request` the whole conversation."""
    state = state._closed()
    return state, request_for(state, request)


def request_for(state: RunState, request: Request[Any]) -> Request[Any]:
    """`request` with the history as it is."""
    choice = request.tool_choice
    # A choice that stayed forced would never let the model answer. A hook's choice is the driver's
    # to withdraw, since the hook may have made it for this very step.
    if is_forced(choice) and "tool_choice" not in state.changes.get(state.agent or "", ()):
        choice = None if _used_up(state) else choice
    return request._with(messages=state.history, tool_choice=choice)


def _used_up(state: RunState) -> bool:
    """Whether the current agent has obeyed its forced choice in this turn."""
    steps = state.steps[state.turn_start :]
    return any(obeyed(step) for step in steps if step.agent == state.agent)


def record_reply(
    state: RunState,
    model: Model,
    sent: Request[Any],
    response: Response[Any],
    *,
    rejected: bool,
    asks: bool = True,
    charged: bool = False,
) -> RunState:
    """Count a finished reply to the request `sent`, and refuse the calls that `sent` forbids.

    Args:
        rejected: It stays out of the history, and its calls do not run.
        asks: The run has an `approve`, so no call may run until it has been decided.
        charged: The driver has put the reply's charge in the state already.
    """
    conversation = state.conversation
    if stored_id := conversation_id(sent):
        conversation = StoredConversation(model.provider.name, stored_id, len(state.history) + 1)
    elif conversation:
        conversation = evolve(conversation, length=None)
    state = state._with(
        steps=(*state.steps, Step(response, rejected=rejected, agent=state.agent)),
        conversation=conversation,
        charges=state.charges if charged else (*state.charges, charge_for(response)),
        hooks_done=(),
        side_effect=False,
        retries=0,
    )
    if rejected:
        return state
    ending, calls = _ending(response), []
    if made := response.tool_calls:
        needs: Needs = "approval" if asks else "nothing"
        for call, reason in zip(
            made, refusals(model, sent, response, state.max_calls), strict=True
        ):
            new = OpenCall(call, needs=needs, origin=origin_of(call, sent.tools))
            if reason is not None:
                new = new.refused(reason)
            calls.append(_left_if_manual(new, sent.tools) if ending == "unfinished" else new)
    state = state._with(
        history=(*state.history, response.message),
        calls=tuple(calls),
        calls_made=state.calls_made + sum(open_call.result is None for open_call in calls),
        max_calls=None,
        failures=0,
    )
    return finish(state, ending)


def record_partial(state: RunState, response: Response[Any]) -> RunState:
    """Keep the part of a reply that was shown before a stop. Only its text joins the history."""
    said = (Message.assistant(response.text),) if response.text.strip() else ()
    steps = (*state.steps, Step(response, agent=state.agent))
    return leave_conversation(state._with(history=state.history + said, steps=steps))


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


# Tool calls


def decide(state: RunState, index: int, answer: object) -> RunState:
    """Apply what `approve` returned for an open call. Only `True` and a `ToolCall` let it run."""
    return state._with_call(index, state.calls[index].decided(answer))


def record_start(state: RunState, index: int) -> RunState:
    """Mark an approved call as begun. Save this state before its tool runs."""
    return state._with_call(index, state.calls[index]._with(status="started"))


def delegate(state: RunState, index: int, task: str) -> RunState:
    """Give an approved call to a sub-agent, whose run begins with `task`."""
    open_call = evolve(state.calls[index], status="delegated")
    return state._with_call(index, open_call)._with_nested(open_call.call.id, RunState(task))


def record_result(state: RunState, index: int, result: ToolResult) -> RunState:
    """Give an open call its result. A sub-agent that still has the call is stopped."""
    open_call = state.calls[index]
    if open_call.status == "delegated":
        state = state._with_nested(open_call.call.id, state.nested[open_call.call.id].stop())
    return state._with_call(index, open_call.answered(result))


def origin_of(call: ToolCall, tools: Sequence[AnyTool]) -> str | None:
    """The MCP server that a call would go to, if its tool's name alone does not settle that."""
    return getattr(tool_for(tools, call), "_origin", None)


def _is_ready(state: RunState, open_call: OpenCall, tools: Sequence[AnyTool]) -> bool:
    if open_call.status == "delegated":
        return state.nested[open_call.call.id].stop_reason != "pending"
    if open_call.status == "new":
        return _manual_needs(open_call.call, tools) is None
    return open_call.status == "approved"


def _left_if_manual(open_call: OpenCall, tools: Sequence[AnyTool]) -> OpenCall:
    if open_call.status in ("new", "deferred") and (needs := _manual_needs(open_call.call, tools)):
        return evolve(open_call, status="deferred", needs=needs)
    return open_call


def _manual_needs(call: ToolCall, tools: Sequence[AnyTool]) -> Needs | None:
    """What the application must give for a call that a run does not make by itself."""
    if not call.complete:
        return None
    if tool := tool_for(tools, call):
        return (
            None if can_run(tool) else "approval" if getattr(tool, "function", None) else "answer"
        )
    # The application also answers some of a provider's own tools, such as Claude's shell.
    hosted = (unstructure(tool.spec) for tool in tools if isinstance(tool, HostedTool))
    return "answer" if any(spec.get("name") == full_name(call) for spec in hosted) else None
