"""Where a durable run's model calls and tool calls differ from those of `Client.run`."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve

from toolwire.calls.call import log
from toolwire.calls.sender import Sender
from toolwire.calls.tracing import Span
from toolwire.core.definitions import AnyTool
from toolwire.core.events import StepRestarted, ToolProgress
from toolwire.core.json_forms import to_json
from toolwire.core.parts import ToolCall
from toolwire.core.request import Request
from toolwire.driver.model_calls import Stepper
from toolwire.driver.tool_calls import ToolRunner
from toolwire.errors import RequestError, ToolwireError
from toolwire.loop import NextStep
from toolwire.providers.base import Model
from toolwire.runtime.transport.retry import retry_delay
from toolwire.tools.handlers import Slots

if TYPE_CHECKING:
    from toolwire.temporal.driver import Driver


class RetryLater(Exception):
    """Ends the activity, so that the wait before a retry holds no worker."""


class DurableStepper(Stepper):
    """Spreads a model call's retries over activities, with its counts kept in the notes."""

    def __init__(
        self, model: Model, request: Request[Any], sender: Sender, driver: "Driver"
    ) -> None:
        super().__init__(model, request, sender, driver.journal, driver.agent._settings)
        self.failures = driver.notes.failures
        self.home = (driver.agent.model, driver.agent.request)
        self._driver = driver

    async def steer(self, parent: Span) -> bool:
        """Run the hooks that no earlier try has run: one that adds a message would add two."""
        settings, done = self._driver.agent._settings, self._driver.notes.hooks_done
        self._settings = evolve(settings, before_step=settings.before_step[done:])
        return await super().steer(parent)

    async def recover(self, error: ToolwireError, parent: Span) -> bool:
        """Retry if that may help, and otherwise turn to the `on_error` hooks."""
        assert self.call
        driver, agent, used = self._driver, self._driver.agent, self._driver.notes.retries
        delay = retry_delay(error, used, agent.backoff, repeatable=self.call.repeatable)
        if delay is not None and used < agent.max_retries:
            log.info("Retry %d in %.2f s, after %s", used + 1, delay, type(error).__name__)
            driver.note(retries=used + 1, not_before=time.time() + delay)
            driver.writer.emit(to_json(StepRestarted(type(error).__name__)))
            raise RetryLater
        return await super().recover(error, parent)

    async def _adopt(self, answer: object, hook: str, expected: str) -> None:
        """Store a hook's change in the same record as the fact that the hook has run."""
        driver = self._driver
        if hook == "on_error":
            driver.note(retries=0, hooks_done=0)
        elif isinstance(answer, NextStep | None):
            driver.note(hooks_done=driver.notes.hooks_done + 1)
        await super()._adopt(answer, hook, expected)
        if answer is not None:
            await driver.save()


class DurableToolRunner(ToolRunner):
    """Queues a tool's progress at once, so that it is never stored after the tool's result."""

    def __init__(
        self, driver: "Driver", tools: Sequence[AnyTool], slots: Slots, span: Span
    ) -> None:
        super().__init__(driver.journal, driver.agent._settings, tools, slots, span)
        self._writer = driver.writer

    def reporter(self, call: ToolCall) -> Callable[[object], None]:
        def report(value: object) -> None:
            try:
                self._writer.emit(to_json(ToolProgress(call, value)))
            except RequestError:  # Raising it would break off the tool half-way.
                log.warning("A progress report of %r was left out: it is not JSON.", call.name)

        return report
