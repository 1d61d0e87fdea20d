"""The Temporal driver of the loop's state machine: what one activity does with a run.

An activity makes one model call, or answers one reply's tool calls, with the same `Stepper` and
`ToolRunner` as `Client.run`. It starts from the end of the log, wherever the workflow believes the
run to be. So work that was stored is not done again, even if Temporal never heard that it was done.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing, suppress
from typing import Any

from attrs import evolve

from toolwire import loop
from toolwire.calls.call import Batches
from toolwire.client import Client
from toolwire.core import events
from toolwire.core.definitions import AnyTool, full_name
from toolwire.core.json_forms import to_json
from toolwire.core.parts import ToolCall
from toolwire.driver.journal import Journal
from toolwire.errors import ToolwireError
from toolwire.loop import DEFER, Action, AnswerCalls, CallModel, Finish, RunState
from toolwire.temporal import inbox
from toolwire.temporal.changes import Catalog
from toolwire.temporal.log import Notes, Writer
from toolwire.temporal.outputs import plain_output
from toolwire.temporal.steps import DurableStepper, DurableToolRunner, RetryLater
from toolwire.temporal.store import TemporaryError
from toolwire.tools.handlers import Slots
from toolwire.tools.running import tool_for

# How long an event waits to be stored with the next record, before it is sent in a batch.
_BATCH_SECONDS = 0.1
# Subscribers derive these from the states, so they get each once even if a worker dies.
_IMPLIED = (events.ToolCallDone, events.ResponseDone, events.ToolResultReady)


class Driver:
    """A run, for the length of one activity."""

    def __init__(
        self, catalog: Catalog, client: Client, writer: Writer, state: RunState, notes: Notes
    ) -> None:
        self.agent = catalog.agent
        self.notes = notes
        self.writer = writer
        self.journal = Journal(state, self._checkpoint)
        self._catalog = catalog
        self._tracer = client._sender.tracer
        # Retries wait on the workflow's timers, so the transport makes none.
        transport = client._sender.transport
        transport = transport.with_settings(0, transport.timeouts)
        policies = (*client._sender.policies, *self.agent._policies)
        sender = evolve(client._sender, transport=transport, policies=policies)
        self._stepper = DurableStepper(*catalog.apply(notes.changes), sender, self)

    async def advance(
        self, kind: type[Action], *, taking_over: bool, resuming: bool
    ) -> tuple[Action, float]:
        """Do the run's next action, if it is of this kind.

        Args:
            taking_over: An earlier activity may have been cut short, and may even be running still.
            resuming: The caller has started the run, or asked for it to go on.

        Returns:
            The action after that, and the seconds to wait before it.
        """
        if taking_over:
            await self._take_over(kind, resuming)
        await self._read_inbox()
        action = self._next_action()
        if isinstance(action, kind) and not self._delay():
            await self._publishing(self._do(action))
            action = self._next_action()
        if isinstance(action, Finish) and action.reason != "pending":
            self.journal.state = loop.finish(self.journal.state, action.reason)
        await self.save()
        return action, self._delay()

    def note(self, **changes: Any) -> None:
        """Change the notes that go into the next record."""
        self.notes = evolve(self.notes, **changes)

    async def save(self) -> None:
        """Write a record, if anything has changed."""
        await self._checkpoint(self.journal.state)

    async def _checkpoint(self, state: RunState) -> None:
        stepper, stored = self._stepper, self.writer.log
        if len(state.steps) != len(stored.state.steps):
            self.note(retries=0, hooks_done=0)
        if (state.stop_reason == "done") != bool(self.notes.output):
            self.note(output=plain_output(state, stepper.model, stepper.request))
        changes = self._catalog.changes(stepper.model, stepper.request)
        self.note(changes=changes, failures=stepper.failures)
        await self.writer.append(state, self.notes)

    async def _take_over(self, kind: type[Action], resuming: bool) -> None:
        """Resume, and write a record at once: after that, no earlier activity can write one."""
        before = state = self.journal.state
        if resuming or state.interrupted:
            state = loop.resume(state, self._stepper.offered_tools())
            # `approve` is not asked again, since a caller may be deciding already.
            for index in inbox.deferred(before):
                state = loop.decide(state, index, DEFER)
        self.journal.state = state
        began_before = self.writer.log.notes.writer and kind is CallModel and not before.interrupted
        if began_before and isinstance(self._next_action(), CallModel):
            self.writer.emit(to_json(events.StepRestarted("RunError")))
        await self.save()

    async def _read_inbox(self) -> None:
        journal, stored = self.journal, self.writer.log
        while messages := await inbox.read_messages(stored, self.notes.messages_taken):
            journal.state = journal.state.add(messages)
            self.note(messages_taken=self.notes.messages_taken + 1, hooks_done=0)
        for index in inbox.deferred(journal.state):
            if (verdict := await inbox.read_decision(stored, journal.state, index)) is not None:
                journal.state = loop.decide(journal.state, index, verdict)
        if journal.state is not stored.state:
            await self.save()

    def _next_action(self) -> Action:
        """The machine's next action. Calls that it leaves to the application become deferred."""
        state = self.journal.state
        tools = self._stepper.offered_tools() if state.calls else ()
        action = loop.next_action(state, tools, self.agent.max_steps)
        if isinstance(action, AnswerCalls) or action == Finish("pending"):
            ready = getattr(action, "indexes", ())
            for index, open_call in enumerate(state.calls):
                if open_call.status == "new" and index not in ready:
                    self.journal.state = loop.decide(self.journal.state, index, DEFER)
            calls = (open_call.call for open_call in state.calls)
            bare = {full_name(call) for call in calls if not _has_handler(tools, call)}
            self.note(without_handler=sorted(bare))
        return action

    def _delay(self) -> float:
        return max(0, self.notes.not_before - time.time())

    async def _do(self, action: Action) -> Batches:
        state, settings = self.journal.state, self.agent._settings
        with self._tracer.step(len(state.steps) + isinstance(action, CallModel)) as span:
            if isinstance(action, AnswerCalls):
                slots, tools = Slots(settings.max_concurrent_tools), self._stepper.offered_tools()
                batches = DurableToolRunner(self, tools, slots, span).batches(action.indexes)
            else:
                batches = self._stepper.batches(span)
            with suppress(RetryLater):
                async with aclosing(batches):
                    async for batch in batches:
                        yield batch

    async def _publishing(self, batches: Batches) -> None:
        """Consume `batches`, and pass their events on to subscribers."""

        async def flush_often() -> None:
            while True:
                await asyncio.sleep(_BATCH_SECONDS)
                # If the store stays down, the next record fails too.
                with suppress(TemporaryError):
                    await self.writer.flush()

        flushing = asyncio.create_task(flush_often())
        try:
            async with aclosing(batches):
                async for batch in batches:
                    for event in batch:
                        if not isinstance(event, _IMPLIED):
                            self.writer.emit(to_json(event))
        except BaseException:
            with suppress(ToolwireError):
                await self.save()
            raise
        finally:
            flushing.cancel()


def _has_handler(tools: Sequence[AnyTool], call: ToolCall) -> bool:
    tool = tool_for(tools, call)
    return bool(getattr(tool, "function", None) or getattr(tool, "execute", None))
