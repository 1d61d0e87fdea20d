"""All that decides a run's next action, as one frozen value, and what applications may do to it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from attrs import Factory, evolve, field, frozen

from toolwire.core import checks
from toolwire.core.charge import Charge
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.readonly import Copyable, read_only
from toolwire.core.request import to_messages
from toolwire.core.response import Response, RunResult, Step, StopReason, charge_for
from toolwire.errors import RequestError
from toolwire.loop.calls import OpenCall
from toolwire.loop.rewrites import Snapshot
from toolwire.loop.turns import Input
from toolwire.runtime.jsonio import JsonObject

_NOTHING: Mapping[str, Any] = read_only({})

LASTING = "toolwire."
"""Begins the keys of the notes that `rewind` keeps, such as those about a run's settings."""


@frozen
class StoredConversation:
    """A conversation that the provider keeps, so that only new messages are sent.

    Attributes:
        length: How many of the run's messages it has; `None` once the history differs from it.
    """

    provider: str
    id: str
    length: int | None


def _first_inputs(state: "RunState") -> tuple[Input, ...]:
    inputs = (Input(state.history, step=0, position=0), Input(state.queued))
    return tuple([given for given in inputs if given.messages])


def _first_charges(state: "RunState") -> tuple[Charge, ...]:
    steps = checks.sequence(state, "steps", state.steps, Step, "Steps")
    made = checks.sequence(state, "hook_responses", state.hook_responses, Response, "Responses")
    return tuple(map(charge_for, (*(step.response for step in steps), *made)))


@frozen(repr=False, kw_only=True)
class RunState(Copyable):
    """A run's state. It holds no code and no credentials.

    `RunState(messages)` is a run that has not begun.

    Attributes:
        history: The conversation, up to the latest reply. Results join it once all have come.
        calls: The latest reply's tool calls, until the next step.
        queued: Messages that join the history before the next model call.
        halted: It was stopped for good, and only a new message makes it go on.
        failed: An error ended the turn. Resuming goes on with it, and a message begins another.
        hook_responses: Replies that hooks counted with `NextStep.counting`.
        max_calls: The most tool calls of the next reply that may run, if a hook has set that.
        agent: The agent that a handoff gave the conversation; `None` if the first one has it.
        asking: The agents that had an `approve` in this turn. "" is the first agent.
        nested: The states of sub-agents, by the id of the call that started each.
        inputs: What the application has said, in all turns.
        turn_position: Where the turn's messages begin in `messages`.
        turn_prefix: The turn's messages from before the history was last rewritten.
        snapshots: The history before each summary, for `rewind`.
        changes: What hooks changed in each agent's model and request.
        notes: What hooks keep with `NextStep.noting`.
        hooks_done: The `before_step` hooks that have run for the coming model call.
        side_effect: A hosted tool that may write has begun, in a reply that is not recorded yet.
        retries: How often the coming model call has been retried.
        failures: How often `on_error` has been asked since the last accepted reply.
        charges: Everything that the run was billed for, also through tools, hooks and sub-agents.
        calls_made: How many tool calls count towards limits, with those of sub-agents.
        call_ids: Every call id that the run and its sub-agents have used.
    """

    history: tuple[Message, ...] = field(converter=to_messages, kw_only=False)
    steps: tuple[Step, ...] = ()
    calls: tuple[OpenCall, ...] = field(default=(), validator=checks.each(OpenCall, "OpenCalls"))
    queued: tuple[Message, ...] = field(default=(), converter=to_messages)
    stop_reason: StopReason = "unfinished"
    halted: bool = False
    failed: bool = False
    hook_responses: tuple[Response[Any], ...] = ()
    conversation: StoredConversation | None = None
    max_calls: int | None = None
    agent: str | None = None
    asking: tuple[str, ...] = ()
    nested: Mapping[str, "RunState"] = field(default=_NOTHING, hash=False)
    inputs: tuple[Input, ...] = Factory(_first_inputs, takes_self=True)
    turn_position: int = 0
    turn_prefix: tuple[Message, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()
    changes: Mapping[str, JsonObject] = field(default=_NOTHING, hash=False)
    notes: Mapping[str, Any] = field(default=_NOTHING, hash=False)
    hooks_done: tuple[str, ...] = ()
    side_effect: bool = False
    retries: int = 0
    failures: int = 0
    charges: tuple[Charge, ...] = Factory(_first_charges, takes_self=True)
    calls_made: int = 0
    call_ids: tuple[str, ...] = ()

    def __repr__(self) -> str:
        counts = f"{len(self.history)} messages, {len(self.steps)} steps"
        return f"<RunState {self.stop_reason}: {counts}, {len(self.calls)} open calls>"

    # Reading

    @property
    def messages(self) -> list[Message]:
        """The whole conversation, with the results so far and any queued messages."""
        return [*self.history, *(Message("tool", each) for each in self.results), *self.queued]

    @property
    def results(self) -> tuple[ToolResult, ...]:
        """The results of the open calls so far, in call order."""
        return tuple([open_call.result for open_call in self.calls if open_call.result])

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that never began, also in sub-agents."""
        waiting = (c.call for c in self._all_calls() if not (c.began or c.result))
        return [call for call in waiting if call.complete]

    @property
    def waiting(self) -> list[OpenCall]:
        """The pending calls that were left to the application, with what each `needs`."""
        return [open_call for open_call in self._all_calls() if open_call.status == "deferred"]

    @property
    def interrupted(self) -> list[ToolCall]:
        """The calls that began and have no result, also in sub-agents."""
        return [open_call.call for open_call in self._all_calls() if open_call.status == "started"]

    @property
    def finished(self) -> bool:
        """Whether the turn is over, so that a new message would begin another."""
        return self.stop_reason not in ("unfinished", "pending")

    @property
    def turn(self) -> int:
        """The number of the current turn, from 0."""
        return self.inputs[-1].turn if self.inputs else 0

    @property
    def turn_start(self) -> int:
        """How many steps the earlier turns took."""
        start: int | None = 0
        for given in reversed(self.inputs):
            if given.turn != self.inputs[-1].turn:
                break
            start = given.step
        return len(self.steps) if start is None else start

    @property
    def progress(self) -> RunResult[Any]:
        """What the run has done so far."""
        messages = self.messages
        return RunResult(
            messages=messages,
            steps=list(self._steps_so_far()),
            pending=self.pending,
            interrupted=self.interrupted,
            stop_reason=self.stop_reason,
            hook_responses=list(self.hook_responses),
            new_messages=[*self.turn_prefix, *messages[self.turn_position :]],
            charges=list(self.charges),
            agent=self._next_agent(),
            turn_start=self.turn_start,
            calls_made=self.calls_made,
        )

    # Steering

    def add(
        self, messages: str | Message | Iterable[str | Message], *, id: str | None = None
    ) -> Self:
        """This state with more messages. On a finished or failed run they begin a turn.

        Otherwise they follow the results of any open calls, and decide none of those calls.

        Args:
            id: Your own name for the messages, which is kept in `inputs`.
        """
        checks.argument("add", "id", id, str | None, "a string or None")
        if not (added := to_messages(messages)):
            return self
        is_over = self.finished or (self.failed and len(self.results) == len(self.calls))
        state = self._closed() if is_over else self
        state = state._with(
            queued=state.queued + added,
            inputs=(*state.inputs, Input(added, id, state.turn)),
            stop_reason="unfinished",
            halted=False,
            failed=False,
        )
        return state._next_turn() if is_over or not (self.steps or self.queued) else state

    def approve(
        self, call: ToolCall | str, arguments: Mapping[str, Any] | str | None = None
    ) -> Self:
        """This state with a pending call allowed to run, with other `arguments` if given."""
        checks.argument("approve", "arguments", arguments, Mapping | str | None, "a dict or None")

        def approved(found: OpenCall) -> OpenCall:
            if found.needs == "answer":
                raise RequestError(
                    f"Tool {found.call.name!r} has no handler. Give its result with answer."
                )
            if isinstance(call, ToolCall) and not _is_same(call, found.call):
                raise RequestError(
                    f"The pending call {call.id!r} differs from this one. "
                    "To edit it, pass arguments=."
                )
            return found.decided(arguments is None or found.call.with_arguments(arguments))

        return self._settled("approve", call, () if self.finished else _UNDECIDED, approved)

    def decline(self, call: ToolCall | str, reason: str = "") -> Self:
        """This state with a pending call refused. The model is told so, with the reason."""
        checks.argument("decline", "reason", reason, str, "a string")
        statuses = (*_UNDECIDED, "approved")
        return self._settled("decline", call, statuses, lambda found: found.decided(reason))

    def answer(self, call: ToolCall | str, result: object, *, is_error: bool = False) -> Self:
        """This state with a result for a pending or interrupted call, as for `Message.tool`."""
        checks.flags("answer", is_error=is_error)

        def answered(found: OpenCall) -> OpenCall:
            [part] = Message.tool(found.call, result, is_error=is_error).parts
            assert isinstance(part, ToolResult)
            return found.answered(part)

        return self._settled("answer", call, (*_UNDECIDED, "approved", "started"), answered)

    def stop(self) -> Self:
        """This state with its turn ended as "stopped". Each open call gets a result."""
        if self.finished:
            return self
        stopped = {id: self.nested[id].stop() for id in self._delegated()}
        calls = tuple([open_call.abandoned() for open_call in self.calls])
        state = self._with(calls=calls, nested={**self.nested, **stopped})
        return state._closed()._with(stop_reason="stopped", halted=True, failed=False)

    def rewind(self, turn: int) -> Self:
        """This state as it was before that turn, to `add` the same or another message.

        What the run has cost still counts, and so do the hooks' changes to its settings and their
        edits and deletions of messages. A summary of that turn is undone. Notes are cleared.
        """
        checks.argument("rewind", "turn", turn, int, "a whole number")
        inputs = tuple([given for given in self.inputs if given.turn < turn])
        if turn < 0 or len(inputs) == len(self.inputs):
            raise RequestError(f"The run has no turn {turn}.")
        state = self.stop()._closed()._unsummarised(len(inputs))
        first = state.inputs[len(inputs)]
        steps = state.steps[: first.step]
        history = state.history[: first.position]
        kept = {call.id for step in steps for call in step.response.tool_calls}
        return state._with(
            history=history,
            steps=steps,
            inputs=state.inputs[: len(inputs)],
            stop_reason="stopped",
            halted=True,
            agent=first.agent,
            nested={id: nested for id, nested in state.nested.items() if id in kept},
            conversation=state.conversation and evolve(state.conversation, length=None),
            notes=read_only({k: note for k, note in state.notes.items() if k.startswith(LASTING)}),
            turn_position=len(history),
            turn_prefix=(),
        )

    # Storing

    def dumps(self) -> str:
        """The state as JSON text, under a format version."""
        from toolwire.loop import storage

        return storage.dumps(self)

    @classmethod
    def loads(cls, text: str | bytes) -> "RunState":
        """The state that `dumps` wrote. Raises `HistoryError` if it is damaged or too new."""
        from toolwire.loop import storage

        return storage.loads(text)

    # For the state machine

    def _with_call(self, index: int, open_call: OpenCall) -> Self:
        return self._with(calls=(*self.calls[:index], open_call, *self.calls[index + 1 :]))

    def _with_nested(self, id: str, state: "RunState") -> Self:
        return self._with(nested={**self.nested, id: state})

    def _delegated(self) -> list[str]:
        return [open_call.call.id for open_call in self.calls if open_call.status == "delegated"]

    def _all_calls(self) -> Iterator[OpenCall]:
        for open_call in self.calls:
            yield open_call
            if open_call.status == "delegated":
                yield from self.nested[open_call.call.id]._all_calls()

    def _steps_so_far(self) -> tuple[Step, ...]:
        """The steps, with the results that the open calls have."""
        if not self.calls:
            return self.steps
        last = self.steps[-1]
        return (*self.steps[:-1], Step(last.response, self.results, agent=last.agent))

    def _next_agent(self) -> str | None:
        return next((c.handoff or None for c in self.calls if c.handoff is not None), self.agent)

    def _closed(self) -> Self:
        """End the last step: its results and the queue join the history, and a handoff holds."""
        if not (self.calls or self.queued):
            return self
        results = tuple([Message("tool", each.result) for each in self.calls if each.result])
        agent, inputs, position = self._next_agent(), self.inputs, len(self.history) + len(results)
        if self.queued:
            inputs = inputs[: self._joined()]
            for given in self.inputs[len(inputs) :]:
                inputs += (evolve(given, step=len(self.steps), position=position, agent=agent),)
                position += len(given.messages)
        return self._with(
            history=self.history + (results + self.queued),
            steps=self._steps_so_far(),
            calls=(),
            queued=(),
            inputs=inputs,
            agent=agent,
            hooks_done=(),
        )

    def _joined(self) -> int:
        """How many of the inputs have left the queue."""
        count = len(self.inputs)
        while count and self.inputs[count - 1].step is None:
            count -= 1
        return count

    def _unsummarised(self, number: int) -> Self:
        """Go back to the latest history in which the input with this index has a place."""
        state = self
        while state.inputs[number].position is None:
            if not state.snapshots:
                raise RequestError("The run no longer has the messages before that turn.")
            last = state.snapshots[-1]
            state = state._with(snapshots=state.snapshots[:-1])
            if number in (positions := dict(last.positions)):
                inputs = (evolve(i, position=positions.get(n)) for n, i in enumerate(self.inputs))
                state = state._with(history=last.history, inputs=tuple(inputs))
        return state

    def _next_turn(self) -> Self:
        """Begin a turn with the queued messages."""
        earlier = self.inputs[: self._joined()]
        turn = earlier[-1].turn + 1 if earlier else 0
        queued = [evolve(given, turn=turn) for given in self.inputs[len(earlier) :]]
        return self._with(
            inputs=(*earlier, *queued),
            turn_position=len(self.history) + len(self.results),
            turn_prefix=(),
            stop_reason="unfinished",
            halted=False,
            asking=(),
            max_calls=None,
            side_effect=False,
            retries=0,
            failures=0,
        )

    def _settled(
        self,
        verb: str,
        call: ToolCall | str,
        statuses: tuple[str, ...],
        change: Callable[[OpenCall], OpenCall],
    ) -> Self:
        """Change the open call with that id, at any depth, if it has one of these statuses."""
        checks.argument(verb, "call", call, ToolCall | str, "a ToolCall or its id")
        id = call if isinstance(call, str) else call.id
        found = [c for c in self._all_calls() if c.call.id == id and c.status in statuses]
        if len(found) > 1:  # Only a state of version 1 can have two calls with one id.
            found = [open_call for open_call in found if open_call.call == call][:1]
        if not found:
            wanted = "a result" if verb == "answer" else "a decision"
            raise RequestError(f"The call {id!r} is not waiting for {wanted}.")
        return self._replaced(found[0], change(found[0]))

    def _replaced(self, old: OpenCall, new: OpenCall) -> Self:
        state = self._with(calls=tuple([new if each is old else each for each in self.calls]))
        for id in self._delegated():
            if any(each is old for each in self.nested[id]._all_calls()):
                state = state._with_nested(id, self.nested[id]._replaced(old, new))
        return state if self.finished else state._with(stop_reason="unfinished")


_UNDECIDED = ("new", "deferred")


def _is_same(given: ToolCall, pending: ToolCall) -> bool:
    """Whether `given` is the pending call, with or without its defaults filled in."""
    same_input = given.raw_arguments == pending.raw_arguments or (
        given.arguments is not None and given.arguments == pending.arguments
    )
    return same_input and (given.name, given.namespace) == (pending.name, pending.namespace)
