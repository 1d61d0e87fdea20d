"""Makes an agent's model calls: streams the reply, records it, and recovers from errors."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Iterable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, NoReturn, TypeAlias

from attrs import evolve

from toolwire.calls.call import ModelCall, log
from toolwire.calls.sender import Sender
from toolwire.calls.tracing import Span
from toolwire.core.definitions import AnyTool
from toolwire.core.events import (
    Event,
    ReasoningDelta,
    ResponseDone,
    StepRestarted,
    TextDelta,
    ToolCallDone,
    ToolCallPending,
    ToolResultReady,
)
from toolwire.core.messages import Message
from toolwire.core.parts import Reasoning, Text
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.driver.engine import CallIds, Control, Shared
from toolwire.driver.journal import Journal
from toolwire.driver.rules import Privacy, Rules
from toolwire.driver.steering import Retry, Steering
from toolwire.errors import IncompleteStreamError, OutputError, ToolwireError
from toolwire.loop import OpenCall, finish, outgoing, record_reply
from toolwire.loop.conversation import conversation_id, leave_conversation, without_conversation
from toolwire.loop.machine import record_partial, steps_left
from toolwire.loop.steering import without_stale_thinking
from toolwire.providers.models import Model
from toolwire.runtime.transport.retry import retry_delay

Ticks: TypeAlias = AsyncGenerator[None, None]
"""Work that yields whenever the journal may have events to deliver."""


class Stepper:
    """Gets one agent's replies into the state.

    Attributes:
        call: The latest model call.
    """

    def __init__(self, rules: Rules, journal: Journal, sender: Sender, shared: Shared) -> None:
        agent, engine = rules.agent, shared.engine
        self.rules = rules
        self.call: ModelCall | None = None
        self._journal = journal
        self._shared = shared
        self._max_retries = engine.max_retries if agent.max_retries is None else agent.max_retries
        self._backoff = agent.backoff or engine.backoff or sender.transport.backoff
        if self._max_retries is None and agent.backoff:
            self._max_retries = sender.transport.max_retries
        if self._max_retries is not None:
            transport = sender.transport.with_settings(0, sender.transport.timeouts)
            sender = evolve(sender, transport=transport)
        self._sender = sender
        self._client_policies = sender.policies
        self.steering = Steering(rules, journal, sender, engine)
        self._prepared: ModelCall | None = None
        self._ids = CallIds(shared)
        self._streamed: list[list[Event]] = []  # Of a reply that is neither kept nor withdrawn.

    def take_over(self, privacy: Privacy) -> None:
        """Get the conversation, with what the agents before this one ask for."""
        self.steering.privacy = privacy
        if policies := privacy.policies_for(self.rules.agent):
            self._sender = evolve(self._sender, policies=(*self._client_policies, *policies))

    def prepare_first(self) -> None:
        """Prepare a new run's first call at once, so that a bad request is refused early."""
        self.call = self._prepared = self._begin()

    def offered_tools(self) -> Sequence[AnyTool]:
        """The tools as the policies left them. One that was not offered must not run."""
        return self.sent_request().tools

    def sent_request(self) -> Request[Any]:
        """The request behind the open calls, as the policies left it."""
        if self.call:
            return self.call.plan.draft.request
        return self._sender.rewritten(self.steering.model, self.steering.next_request())

    async def step(self, span: Span, control: Control) -> Ticks:
        """Get one reply into the state, unless a hook stops the run."""
        journal, steer = self._journal, True
        if journal.state.side_effect:
            self._refuse_repeat()
        self.steering.drop_foreign_compactions()
        while not control.draining:
            if steer and not await self.steering.before_step(span):
                journal.state = finish(journal.state, "stopped")
                return
            call = self.call = self._prepared or self._begin()
            self._prepared, failure = None, None
            try:
                async with aclosing(call.batches(span, self._paused_text())) as batches:
                    async for events in batches:
                        if not call.response:  # The last batch is made again from the kept reply.
                            self._ids.rename_events(events)
                            self._streamed.append(events)
                            journal.emit(events)
                            yield
            except ToolwireError as error:
                failure = error
            delay = None
            if failure is None or isinstance(failure, OutputError):
                try_again = await self._review(call, failure, span)
            else:
                self._ids.close([])
                journal.state = journal.state._with(side_effect=False)  # The error carries it now.
                if (delay := self._retry_delay(call, failure)) is None:
                    await self._recover(failure, span)
                self._restart(type(failure).__name__)
                try_again = True
            await journal.save()
            yield
            if not try_again:
                return
            # A plain retry sends the same request, so the hooks have seen it.
            steer = delay is None
            if delay is not None:
                wait = self._shared.engine.wait if journal is journal.root else asyncio.sleep
                await wait(delay)

    def streamed_among(self, events: Iterable[Event]) -> list[Event]:
        """Those of these events that belong to the reply under way."""
        own = {id(event) for streamed in self._streamed for event in streamed}
        return [event for event in events if id(event) in own]

    async def keep_partial(self, unseen: Collection[Event], span: Span) -> None:
        """After a stop, keep what the reader was shown of the reply under way."""
        streamed, self._streamed = self._streamed, []
        self._ids.close([])
        hidden = set(map(id, unseen))
        shown = [event for events in streamed for event in events if id(event) not in hidden]
        thought = "".join([event.text for event in shown if isinstance(event, ReasoningDelta)])
        text = "".join([event.text for event in shown if isinstance(event, TextDelta)])
        if not (self.call and (thought or text)):
            return
        parts = [part for part in (Reasoning(thought), Text(text)) if part.text]
        ending: dict[str, Any] = {
            "finish_reason": "other",
            "raw_finish_reason": None,
            "paused": False,
        }
        response = evolve(self.call.so_far(), message=Message("assistant", parts), **ending)
        try:
            rejected = await self.steering.after_reply(response, span) is not None
        except OutputError as error:
            if error.response is not response:
                raise
            rejected = True  # The hook needs the typed output to judge it, and a part has none.
        if rejected:
            self._record(self.call, response, rejected=True)
        else:
            self._journal.state = record_partial(self._journal.state, response)
            self._journal.emit([ResponseDone(response)])

    def _begin(self) -> ModelCall:
        journal, model = self._journal, self.steering.model
        state = journal.state = without_stale_thinking(journal.state, model)
        whole = self.steering.next_request()
        if state.conversation and state.agent and not conversation_id(whole):
            state = journal.state = leave_conversation(state)  # An earlier agent named it.
        request = outgoing(state, model, whole)
        if state.conversation is None or len(request.messages) < len(state.history):
            stored = state.history[: len(state.history) - len(request.messages)]
            call = self._sender.begin(model, request, stored=stored)
        else:
            left = state.conversation.id

            # The whole history is being sent, so a policy must not name that conversation either.
            def stay_outside(sent: Request[Any], _: Model) -> Request[Any]:
                return without_conversation(sent) if conversation_id(sent) == left else sent

            call = self._sender.begin(model, request, stay_outside)
        call.on_charge, call.on_side_effect = journal.charge, partial(_note_side_effect, journal)
        return call

    def _refuse_repeat(self) -> NoReturn:
        """Raise once, so that only the application decides to send the request again."""
        self._journal.state = self._journal.state._with(side_effect=False)
        self._restart("RunError")
        error = IncompleteStreamError(
            "The run broke off after a hosted tool had begun, so its request was not sent again. "
            "Check whether the tool took effect. Resuming from this error sends the request."
        )
        error.side_effect = True
        raise error

    def _paused_text(self) -> str:
        """The text of the paused replies that the next one continues."""
        state = self._journal.state
        return state.progress.text if state.steps and state.steps[-1].response.paused else ""

    async def _review(self, call: ModelCall, misfit: OutputError | None, span: Span) -> bool:
        """Keep a whole reply, if it fits and no hook objects. Returns whether to try again."""
        journal, reply = self._journal, misfit.response if misfit else call.response
        assert reply
        response = self._ids.renamed(reply)
        try:
            verdict = await self.steering.after_reply(response, span)
        except OutputError as error:
            if not (misfit and error.response is response):
                raise
            verdict = None  # The hook read the output, and this reply is rejected for lacking one.
        if verdict is None:
            self._record(call, response, rejected=misfit is not None)
            if misfit:  # No checkpoint until the hook has answered, or a resume would skip it.
                await self._recover(misfit, span)
                self._restart(type(misfit).__name__)
            return misfit is not None
        self._record(call, evolve(response, outputs=()), rejected=True)
        # After a hosted tool has run, a step that hides this reply would make it run again.
        if not isinstance(verdict, Retry) or (call.side_effect and not verdict.shows(response)):
            journal.state = finish(journal.state._with(halted=True), "stopped")
            return False
        self.steering.take(verdict)
        self._restart("after_reply")
        return steps_left(journal.state, self.rules.max_steps)

    def _record(self, call: ModelCall, response: Response[Any], *, rejected: bool) -> None:
        journal, calls = self._journal, response.tool_calls
        self._streamed = []
        self._ids.close([each.id for each in calls])
        state = before = journal.state
        if calls and (left := self.rules.calls_left()) is not None:
            state = state._with(
                max_calls=left if state.max_calls is None else min(left, state.max_calls)
            )
        sent, asks = call.plan.draft.request, bool(self.rules.approvers)
        state = record_reply(
            state, self.steering.model, sent, response, rejected=rejected, asks=asks, charged=True
        )
        renamed = not rejected and response is not call.response
        journal.state = leave_conversation(state) if renamed else state
        if rejected or renamed:
            self._sender.forget_reply()
        if rejected:
            journal.emit([ResponseDone(response, rejected=True)])
            return
        journal.count_calls(state.calls_made - before.calls_made)
        self.steering.withdraw_choice()
        news = (event_for(open_call, self._shared) for open_call in state.calls)
        journal.emit([*map(ToolCallDone, calls), ResponseDone(response), *filter(None, news)])

    def _retry_delay(self, call: ModelCall, error: ToolwireError) -> float | None:
        """Count a retry, if the driver makes them and one may help."""
        state = self._journal.state
        if state.retries >= (self._max_retries or 0) or self._sender.transport.connections.closed:
            return None
        delay = retry_delay(error, state.retries, self._backoff, repeatable=call.repeatable)
        if delay is not None:
            log.info("Retry %d in %.2f s, after %s", state.retries + 1, delay, type(error).__name__)
            self._journal.state = state._with(retries=state.retries + 1)
        return delay

    async def _recover(self, error: ToolwireError, span: Span) -> None:
        """Take the step that `on_error` gives, or raise `error`."""
        journal, max_steps = self._journal, self.rules.max_steps
        failures = journal.state.failures + 1
        may_try = failures < max_steps and steps_left(journal.state, max_steps)
        if not (retry := await self.steering.on_error(error, span) if may_try else None):
            journal.state = journal.state._with(retries=0, failures=0)  # A resume tries afresh.
            raise error
        self.steering.take(retry)
        journal.state = journal.state._with(failures=failures)

    def _restart(self, reason: str) -> None:
        self._streamed = []
        self._journal.emit([StepRestarted(reason)])


def event_for(open_call: OpenCall, shared: Shared) -> Event | None:
    """The event that says that a call has been answered, or waits for the application."""
    if open_call.result:
        return ToolResultReady(open_call.call, open_call.result)
    if open_call.status == "deferred" and shared.engine.announces:
        needs = open_call.needs
        return ToolCallPending(open_call.call, needs="answer" if needs == "answer" else "approval")
    return None


def _note_side_effect(journal: Journal) -> None:
    if not journal.state.side_effect:
        journal.state = journal.state._with(side_effect=True)
        journal.root.save_soon()
