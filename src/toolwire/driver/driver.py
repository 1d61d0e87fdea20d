"""The one driver of the loop's state machine, which every engine uses.

It does what `loop.next_action` asks for: a `Stepper` makes the model calls of the agent that has
the conversation, and a `ToolRunner` answers each reply's calls. A sub-agent has a driver of its
own, whose state is inside this one's.
"""

import asyncio
import math
from collections.abc import Collection, Iterator
from contextlib import aclosing
from typing import Any

from attrs import evolve

from toolwire.calls.call import Batches
from toolwire.calls.sender import Sender
from toolwire.calls.tracing import Span
from toolwire.core.events import Event, NestedEvent, StepRestarted
from toolwire.core.parts import ToolCall, ToolResult, to_content
from toolwire.core.request import Request
from toolwire.driver.agent import Agent
from toolwire.driver.engine import Control, Engine, Shared
from toolwire.driver.journal import Journal, NestedJournal
from toolwire.driver.model_calls import Stepper, Ticks, event_for
from toolwire.driver.output import answer_format, parse_answer, with_output
from toolwire.driver.rules import Privacy, Rules
from toolwire.driver.tool_calls import ToolRunner
from toolwire.errors import ConfigurationError, ToolwireError
from toolwire.loop import Action, AnswerCalls, CallModel, Finish, OpenCall, RunState, machine
from toolwire.loop.restraints import one_at_a_time
from toolwire.protocols.options import requested_store
from toolwire.providers.models import Model
from toolwire.tools.handlers import Slots
from toolwire.tools.running import tool_for

_NO_ANSWER = {
    "cut_off": "its reply was cut off or refused",
    "max_steps": "it reached its step limit",
    "stopped": "it was stopped",
}


class Driver:
    """Drives one run. Set `state` at any time to add messages or to decide calls."""

    def __init__(
        self, sender: Sender, agent: Agent, state: RunState, engine: Engine | None = None
    ) -> None:
        engine = engine or Engine()
        journal = Journal(state, engine.checkpoint)
        control = Control(patience=math.inf if engine.durable else 0)
        self._set_up(
            sender, Rules.of(agent, journal, None), journal, Shared(engine, journal), control
        )

    def _set_up(
        self, sender: Sender, rules: Rules, journal: Journal, shared: Shared, control: Control
    ) -> None:
        self.journal = journal
        self.shared = shared
        self.control = control
        self._sender = sender
        self._first = rules
        self._team = dict(rules.agent._team)
        self._steppers: dict[str | None, Stepper] = {}
        self._current: Stepper | None = None
        self._privacy = Privacy()  # What the agents that called this one ask for.
        self._slots: dict[int, Slots] = {}

    # For engines

    @property
    def state(self) -> RunState:
        """The current state. Setting it emits the results that the new one has gained."""
        return self.journal.state

    @state.setter
    def state(self, state: RunState) -> None:
        before, self.journal.state = self.journal.state, state
        self.journal.emit(self._news(before, state))

    @property
    def model(self) -> Model:
        """The model, as hooks and handoffs have left it."""
        return self.stepper.steering.model

    @property
    def request(self) -> Request[Any]:
        """The tools and settings, as hooks and handoffs have left them."""
        return self.stepper.steering.request

    @property
    def draining(self) -> bool:
        """Set this to start nothing more. The work under way ends, and the run stays unfinished."""
        return self.control.draining

    @draining.setter
    def draining(self, draining: bool) -> None:
        self.control.drain(draining)

    def take_events(self) -> list[Event]:
        """The events that have not been yielded yet."""
        return self.journal.take_events()

    def resume(self, *, ask_again: bool = True) -> None:
        """Prepare a saved state to go on, or refuse if this agent lacks what the run was using.

        Args:
            ask_again: Deferred calls go to `approve` once more.
        """
        state, steering = self.state, self.stepper.steering
        tools = self.stepper.offered_tools() if state.calls else ()
        for open_call in () if state.finished else state.calls:
            was_shown = open_call.needs == "approval" and open_call.status in (
                "deferred",
                "approved",
            )
            if was_shown and not tool_for(tools, open_call.call):
                raise ConfigurationError(
                    f"The run has a call to {open_call.call.name!r}, which is not among its tools. "
                    "Add that tool, or decline the call."
                )
        state = machine.resume(state, tools, ask_again=ask_again)
        for open_call in () if state.finished else state.calls:
            if open_call.origin and not open_call.result:
                _check_origin(open_call, machine.origin_of(open_call.call, tools))
        if offer := answer_format(state, steering.model, steering.request):
            state = with_output(state, parse_answer(state, offer))
        if state != self.state:
            self.state = state
        if self.journal is self.journal.root:
            self.journal.emit(_restarts(state))

    def next_action(self) -> Action:
        """What the run does next."""
        state, stepper = self.state, self.stepper
        tools = stepper.offered_tools() if state.calls else ()
        return machine.next_action(state, tools, stepper.rules.max_steps)

    def batches(self) -> Batches:
        """Run the loop to its end, and yield its events."""
        return self._delivering(self.ticks(self._sender.tracer))

    def perform(self, action: Action) -> Batches:
        """Do one action, and yield its events."""
        return self._delivering(self._one(action))

    async def save(self) -> None:
        """Write a checkpoint, if the state has changed."""
        await self.journal.save()

    async def stop(self, unseen: Collection[Event] = ()) -> None:
        """End the turn as "stopped", once `batches` has been cancelled or closed.

        Args:
            unseen: Events that were yielded, but never reached the user.
        """
        await self.keep_partial(unseen)
        self.state = self.state.stop()
        await self.save()

    async def keep_partial(self, unseen: Collection[Event] = ()) -> None:
        """The first half of `stop`: keep the text of the reply that was broken off."""
        if not self.state.finished:
            await self.stepper.keep_partial(unseen, self._sender.tracer)

    # For the tool runner

    @property
    def stepper(self) -> Stepper:
        """The stepper of the agent that has the conversation."""
        if (name := self.journal.state.agent) not in self._steppers:
            rules = self._first
            if name not in (None, rules.agent.name):
                rules = Rules.of(self._member(name), self.journal, rules, handoff=True)
            self._steppers[name] = Stepper(rules, self.journal, self._sender, self.shared)
        if (stepper := self._steppers[name]) is not self._current:
            self._current = stepper
            stepper.take_over(self._inherited_privacy())
        return stepper

    def introduce(self, agent: Agent) -> str:
        """The name by which the state refers to the target of a handoff."""
        if (name := agent._required_name()) == self._first.agent.name:
            return ""
        if name not in self._team:  # A hook made this handoff.
            self._team = {**agent._team, name: agent, **self._team}
        return name

    def sub_agent(
        self, agent: Agent, call: ToolCall, outer: Rules, control: Control
    ) -> "SubDriver":
        """The driver for the sub-agent that has this call, ready to go on."""
        return SubDriver(self, agent, call, outer, control)

    async def ticks(self, parent: Span) -> Ticks:
        """Run the loop. The events stay in the journal."""
        with parent.run(self.model, self._agent_name, len(self.state.charges)) as run_span:
            try:
                while not self.control.draining:
                    if isinstance(action := self.next_action(), Finish):
                        await self._finish(action)
                        if self.state.stop_reason != "unfinished":
                            return
                        continue
                    with run_span.step(self._step_number(action), self._agent_name) as span:
                        if isinstance(action, CallModel):
                            async with aclosing(self._call_model(span)) as ticks:
                                async for _ in ticks:
                                    yield
                            action = self.next_action()
                        if isinstance(action, AnswerCalls) and not self.control.draining:
                            async with aclosing(self._answer_calls(action, span)) as ticks:
                                async for _ in ticks:
                                    yield
                await self.save()
            except ToolwireError as error:
                error.run = error.run or self.state.progress  # A sub-agent's error keeps its own.
                if self.journal is self.journal.root and not self.state.finished:
                    self.journal.state = self.state._with(failed=True)
                raise
            finally:
                progress = self.state.progress
                if self.shared.stopping and not self.state.finished:
                    progress = evolve(progress, stop_reason="stopped")
                run_span.record(progress)

    # The actions

    async def _one(self, action: Action) -> Ticks:
        if isinstance(action, Finish):
            await self._finish(action)
            return
        with self._sender.tracer.step(self._step_number(action), self._agent_name) as span:
            if isinstance(action, AnswerCalls):
                ticks = self._answer_calls(action, span)
            else:
                ticks = self._call_model(span)
            async with aclosing(ticks):
                async for _ in ticks:
                    yield
        await self.save()

    @property
    def _agent_name(self) -> str | None:
        return self.state._next_agent() or self._first.agent.name

    def _step_number(self, action: Action) -> int:
        return len(self.state.steps) + isinstance(action, CallModel)

    def _call_model(self, span: Span) -> Ticks:
        agent = self.state.agent
        self.journal.state = machine.close_step(self.state, self.stepper.rules.max_steps)
        if self.state.agent != agent:
            self._sender.forget_reply()
        state, stepper = self.state, self.stepper
        if unmarked := [key for key in stepper.rules.asking if key not in state.asking]:
            self.journal.state = state._with(asking=(*state.asking, *unmarked))
        return stepper.step(span, self.control)

    def _answer_calls(self, action: AnswerCalls, span: Span) -> Ticks:
        stepper = self.stepper
        rules, sent = stepper.rules, stepper.sent_request()
        # Slots outlive a step, since a thread that timed out in one is still running in the next.
        count = 1 if one_at_a_time(sent) else rules.max_concurrent_tools
        if count not in self._slots:
            self._slots[count] = Slots(count)
        return ToolRunner(self, rules, sent.tools, self._slots[count], span).answer(action.indexes)

    async def _finish(self, action: Finish) -> None:
        self.journal.state = machine.finish(self.state, action.reason)
        await self.save()

    async def _delivering(self, ticks: Ticks) -> Batches:
        """Yield the journal's events. However the work ends, no checkpoint is left in flight."""
        journal, failure = self.journal, None
        try:
            async with aclosing(ticks):
                async for _ in ticks:
                    if events := journal.take_events():
                        yield events
        except Exception as error:
            failure = error
            journal.save_soon()
        except asyncio.CancelledError:
            journal.save_soon()
            raise
        finally:
            await journal.settle()
        if events := journal.take_events():
            yield events
        if failure:
            raise failure

    def _inherited_privacy(self) -> Privacy:
        """What the calling agents, and the others that have had the conversation, ask for."""
        state, privacy = self.state, self._privacy
        if not (state.agent or self._team):
            return privacy
        for name in dict.fromkeys([None, *(step.agent for step in state.steps)]):
            agent = self._team.get(name) if name else self._first.agent
            if agent and name != state.agent:
                changes = state.changes.get(name or "", {})
                privacy = privacy.after(agent, changes.get("store", requested_store(agent.request)))
        return privacy

    def _member(self, name: str | None) -> Agent:
        if name not in self._team:
            raise ConfigurationError(
                f"The run was handed off to the agent {name!r}, which this agent does not lead to. "
                "List its handoff among the tools, or in alternatives."
            )
        return self._team[name]

    def _news(self, before: RunState, after: RunState) -> Iterator[Event]:
        """The events for the calls, at any depth, that were settled between two states."""
        if not before.calls or len(after.steps) < len(before.steps):
            return
        results = {r.call_id: r for r in after._steps_so_far()[len(before.steps) - 1].results}
        now = {open_call.call.id: open_call for open_call in after.calls}
        for old in before.calls:
            if old.result or ((id := old.call.id) not in results and id not in now):
                continue
            if old.status == "delegated" and after.nested[id] is not before.nested[id]:
                for event in self._news(before.nested[id], after.nested[id]):
                    yield NestedEvent(old.call, event)
            new = now.get(id) or evolve(old, status="answered", result=results[id])
            if new.status != old.status and (news := event_for(new, self.shared)):
                yield news


class SubDriver(Driver):
    """Drives the sub-agent that has `call`, under the rules of the agent that called it."""

    def __init__(
        self, parent: Driver, agent: Agent, call: ToolCall, outer: Rules, control: Control
    ) -> None:
        journal = NestedJournal(parent.journal, call)
        sender = evolve(parent._sender, socket=None)  # A WebSocket carries one conversation.
        self._set_up(sender, Rules.of(agent, journal, outer), journal, parent.shared, control)
        self._call = call
        caller = parent.stepper.steering
        self._privacy = caller.privacy.after(outer.agent, requested_store(caller.request))
        self.resume(ask_again=False)

    def answer(self) -> ToolResult | None:
        """The result of its call; `None` if it has not finished."""
        from toolwire.tools.answers import without_thinking

        if not self.state.finished:
            return None
        call, result = self._call, self.state.progress
        if reason := _NO_ANSWER.get(result.stop_reason):
            text = f"{call.name} did not finish: {reason}. What it had done by then still holds."
            return ToolResult(call.id, call.name, text, is_error=True)
        answer = without_thinking(result.text) if self.request.output is None else result.output
        return ToolResult(call.id, call.name, to_content(answer))


def _check_origin(open_call: OpenCall, origin: str | None) -> None:
    if origin not in (None, open_call.origin):
        raise ConfigurationError(
            f"The run has a call to {open_call.call.name!r} of the MCP server {open_call.origin}, "
            f"but server {origin} now has that name. Connect the same servers as before, or "
            "decline the call. A name= for each server keeps their tools apart."
        )


def _restarts(state: RunState) -> Iterator[Event]:
    """A `StepRestarted` for each sub-agent whose reply may have been under way."""
    for open_call in state.calls:
        if open_call.status == "delegated":
            nested = state.nested[open_call.call.id]
            replying = nested.stop_reason == "unfinished" and not nested.calls
            events = [StepRestarted("RunError")] if replying else _restarts(nested)
            yield from (NestedEvent(open_call.call, event) for event in events)
