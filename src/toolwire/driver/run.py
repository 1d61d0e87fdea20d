"""The asyncio driver of the loop's state machine, and the `Run` that applications hold."""

from contextlib import aclosing
from typing import Any, Generic

from toolwire.calls.call import Batches
from toolwire.calls.sender import Sender
from toolwire.calls.stream import EventIterator
from toolwire.calls.tracing import Span
from toolwire.core.definitions import OutputT
from toolwire.core.request import Request
from toolwire.core.response import RunResult
from toolwire.driver.journal import Journal
from toolwire.driver.model_calls import Stepper
from toolwire.driver.output import answer_format, parse_answer, with_output
from toolwire.driver.settings import LoopSettings
from toolwire.driver.tool_calls import ToolRunner
from toolwire.errors import RequestError, ToolwireError
from toolwire.loop import AnswerCalls, CallModel, Finish, RunState, finish, next_action, resume
from toolwire.prepare.policies import check_model
from toolwire.providers.base import Model
from toolwire.tools.handlers import Slots


class Run(EventIterator, Generic[OutputT]):
    """A tool loop. Use it in `async with`, iterate over it, and ask for its `result`."""

    def __init__(self, loop: "Driver", batches: Batches) -> None:
        super().__init__(batches)
        self._driver = loop

    @property
    def state(self) -> RunState:
        """All that is needed to go on with this run, also after any failure or cancellation."""
        return self._driver.journal.state

    @property
    def progress(self) -> RunResult[OutputT]:
        """The steps and tool results finished so far, also after any failure or cancellation."""
        return self.state.progress

    async def result(self) -> RunResult[OutputT]:
        """Consume the remaining events, and return the result."""
        await self._drain()
        return self.progress

    def _finished(self) -> bool:
        return self.state.stop_reason != "unfinished"

    def _describe(self, error: ToolwireError) -> None:
        call = self._driver.stepper.call
        error.partial, error.run = call.so_far() if call else None, self.progress


class Driver:
    """Does what the state machine asks for, until it says to finish."""

    def __init__(
        self,
        model: Model,
        request: Request[Any],
        state: RunState | None,
        sender: Sender,
        settings: LoopSettings,
    ) -> None:
        check_model(model)
        if not isinstance(state, RunState | None):
            raise RequestError("state takes a RunState. Read stored text with RunState.loads.")
        self.journal = Journal(state or RunState(request.messages), settings.checkpoint)
        self.stepper = Stepper(model, request, sender, self.journal, settings)
        self._settings = settings
        self._slots = Slots(settings.max_concurrent_tools)
        if state:
            state = resume(state, self.stepper.offered_tools())
            if offer := answer_format(state, model, request):
                state = with_output(state, parse_answer(state, offer))
            self.journal.state = state
        elif not settings.before_step:
            self.stepper.prepare_first()

    async def batches(self, parent: Span) -> Batches:
        """Run the loop."""
        journal = self.journal
        with parent.run(self.stepper.model) as run_span:
            try:
                while not isinstance(action := self._next_action(), Finish):
                    number = len(journal.state.steps) + isinstance(action, CallModel)
                    with run_span.step(number) as span:
                        async with aclosing(self._step(action, span)) as batches:
                            async for events in batches:
                                yield events
                journal.state = finish(journal.state, action.reason)
                await journal.save()
            except ToolwireError as error:
                error.run = error.run or journal.state.progress  # A sub-agent's keeps its own.
                raise
            finally:
                run_span.record(journal.state.progress)

    def _next_action(self) -> CallModel | AnswerCalls | Finish:
        state = self.journal.state
        tools = self.stepper.offered_tools() if state.calls else ()
        return next_action(state, tools, self._settings.max_steps)

    async def _step(self, action: CallModel | AnswerCalls | Finish, span: Span) -> Batches:
        if isinstance(action, CallModel):
            async with aclosing(self.stepper.batches(span)) as batches:
                async for events in batches:
                    yield events
            action = self._next_action()
        if isinstance(action, AnswerCalls):
            tools = self.stepper.offered_tools()
            runner = ToolRunner(self.journal, self._settings, tools, self._slots, span)
            async with aclosing(runner.batches(action.indexes)) as batches:
                async for events in batches:
                    yield events
