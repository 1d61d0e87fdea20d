"""Makes a run's model calls: applies the hooks, streams the reply, and recovers from errors."""

from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

from attrs import evolve

from toolwire.calls.call import Batches, ModelCall
from toolwire.calls.sender import Sender
from toolwire.calls.tracing import Span
from toolwire.core.definitions import AnyTool
from toolwire.core.events import StepRestarted, ToolResultReady
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.driver.journal import Journal
from toolwire.driver.settings import LoopSettings, call_back
from toolwire.errors import OutputError, RequestError, ToolwireError
from toolwire.loop import STOP, NextStep, adopt, finish, next_request, outgoing, record_reply
from toolwire.loop.conversation import conversation_id, without_conversation
from toolwire.loop.steering import without_credentials
from toolwire.providers.base import Model


class Stepper:
    """Holds the model and the request as the hooks have left them.

    Attributes:
        call: The latest model call.
        home: The model and request that the run was given.
        failures: How many calls have failed since the last reply that was accepted.
    """

    def __init__(
        self,
        model: Model,
        request: Request[Any],
        sender: Sender,
        journal: Journal,
        settings: LoopSettings,
    ) -> None:
        self.model = model
        self.request = request
        self.home = (model, request)
        self.call: ModelCall | None = None
        self.failures = 0
        self._sender = sender
        self._journal = journal
        self._settings = settings
        self._prepared: ModelCall | None = None

    def prepare_first(self) -> None:
        """Prepare a new run's first call at once, so that a bad request is refused early."""
        self.call = self._prepared = self._begin()

    def offered_tools(self) -> Sequence[AnyTool]:
        """The tools as the policies left them. One that was not offered must not run."""
        if self.call:
            return self.call.plan.draft.request.tools
        request = evolve(self.request, messages=self._journal.state.history)
        return self._sender.rewritten(self.model, request).tools

    async def batches(self, span: Span) -> Batches:
        """Get one reply into the state, unless a hook stops the run."""
        journal = self._journal
        journal.state, self.request = next_request(journal.state, self.request)
        while await self.steer(span):
            self.call, self._prepared = self._prepared or self._begin(), None
            continues = journal.state.steps and journal.state.steps[-1].response.paused
            earlier_text = journal.state.progress.text if continues else ""
            try:
                async with aclosing(self.call.batches(span, earlier_text)) as batches:
                    async for events in batches:
                        if self.call.response:
                            last_events = events
                        else:
                            yield events
            except ToolwireError as error:
                if isinstance(error, OutputError):
                    await self._record(self.call, error.response, rejected=True)
                if not await self.recover(error, span):
                    raise
                yield [StepRestarted(type(error).__name__)]
            else:
                assert self.call.response
                self.failures = 0
                await self._record(self.call, self.call.response, rejected=False)
                calls = journal.state.calls
                refused = [ToolResultReady(c.call, c.result) for c in calls if c.result]
                yield last_events + refused
                return
        journal.state = finish(journal.state, "stopped")

    def _begin(self) -> ModelCall:
        state = self._journal.state
        request = outgoing(state, self.model, self.request)
        if state.conversation is None or len(request.messages) < len(state.history):
            stored = state.history[: len(state.history) - len(request.messages)]
            return self._sender.begin(self.model, request, stored=stored)
        left = state.conversation.id

        # The whole history is being sent, so a policy must not name that conversation either.
        def stay_outside(request: Request[Any], _: Model) -> Request[Any]:
            return without_conversation(request) if conversation_id(request) == left else request

        return self._sender.begin(self.model, request, stay_outside)

    async def _record(self, call: ModelCall, response: Response[Any], *, rejected: bool) -> None:
        journal, sent = self._journal, call.plan.draft.request
        journal.state = record_reply(journal.state, self.model, sent, response, rejected=rejected)
        if rejected:
            self._sender.forget_reply()
        await journal.save()

    async def steer(self, parent: Span) -> bool:
        """Run the `before_step` hooks. Returns False if one of them stops the run."""
        for hook in self._settings.before_step:
            with parent.hook("before_step", hook):
                answer = await call_back(hook, self._step())
            if answer is STOP:
                return False
            await self._adopt(answer, "before_step", "a NextStep, STOP or None")
        return True

    async def recover(self, error: ToolwireError, parent: Span) -> bool:
        """Run the `on_error` hooks until one gives a step to try. Returns whether one did."""
        self.failures += 1
        if max(self.failures, len(self._journal.state.steps)) >= self._settings.max_steps:
            return False
        side_effect = getattr(error, "side_effect", False)
        if side_effect and not isinstance(error, OutputError):
            return False  # A hosted tool has run, and would run again.
        for hook in self._settings.on_error:
            with parent.hook("on_error", hook):
                answer = await call_back(hook, error, self._step())
            if side_effect and isinstance(error, OutputError) and isinstance(answer, NextStep):
                # Only a step that shows the model what it has done is not a repeat.
                answer = answer if error.response.message in answer.request.messages else None
            if answer is not None:
                await self._adopt(answer, "on_error", "a NextStep or None")
                return True
        return False

    def _step(self) -> NextStep:
        state = self._journal.state
        return NextStep(self.model, self.request, state.progress, max_calls=state.max_calls)

    async def _adopt(self, answer: object, hook: str, expected: str) -> None:
        if answer is None:
            return
        if not isinstance(answer, NextStep):
            raise RequestError(f"{hook} returned {type(answer).__name__}. Return {expected}.")
        if answer.model is not self.model:
            previous = NextStep(self.model, self.request, answer.progress)
            answer = without_credentials(answer, previous, NextStep(*self.home, answer.progress))
        self.model, self.request = answer.model, answer.request
        before = self._journal.state
        self._journal.state = adopt(before, answer)
        if self._journal.state.history[: len(before.history)] != before.history:
            self._sender.forget_reply()
        if self._journal.state is not before:
            await self._journal.save()
