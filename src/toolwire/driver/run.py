"""`Run`, the handle of a run in memory, and how `Client.run` begins one."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypedDict

from attrs import evolve

from toolwire.calls.call import Batches
from toolwire.calls.sender import Sender
from toolwire.calls.stream import EventIterator
from toolwire.core import checks
from toolwire.core.definitions import OutputT
from toolwire.core.events import PlainEvent, ResponseDone
from toolwire.core.request import to_messages
from toolwire.core.response import RunResult
from toolwire.driver.agent import AfterReply, Agent, Approve, BeforeStep, OnError, OnToolError
from toolwire.driver.driver import Driver
from toolwire.driver.engine import Engine
from toolwire.driver.journal import Checkpoint
from toolwire.errors import ToolwireError
from toolwire.loop import RunState
from toolwire.loop.machine import unseen
from toolwire.prepare.plan import to_request

# How long `stop` waits for sync tools, which cannot be cancelled, in order to keep their results.
_STOP_SECONDS = 5


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `Client.run`, other than `context`."""

    state: RunState | None
    checkpoint: Checkpoint | None
    raw: bool
    partial: bool
    websocket: bool
    max_steps: int
    max_concurrent_tools: int
    tool_timeout: float | None
    approve: Approve | None
    before_step: BeforeStep | Sequence[BeforeStep] | None
    after_reply: AfterReply | Sequence[AfterReply] | None
    on_error: OnError | Sequence[OnError] | None
    on_tool_error: OnToolError | None
    progress: bool
    alternatives: Sequence[object] | Mapping[str, object]


def begin(
    sender: Sender,
    who: Any,
    what: Any,
    *,
    state: RunState | None = None,
    checkpoint: Checkpoint | None = None,
    raw: bool = False,
    partial: bool = False,
    websocket: bool = False,
    **settings: Any,
) -> "Run[Any]":
    """The run of an agent with messages, or of a model with a request."""
    checks.argument("run", "state", state, RunState | None, "a RunState, as RunState.loads gives")
    sender = sender.with_options("run", raw=raw, partial=partial, websocket=websocket)
    who, what = settings.pop("agent", who), settings.pop("messages", what)
    if is_agent := isinstance(who, Agent):
        agent, messages = evolve(who, **settings) if settings else who, to_messages(what)
    else:
        request = to_request(what)
        agent = Agent(who, request._with(messages=()), **settings)
        messages = unseen(state, request.messages) if state else request.messages
    engine = Engine(checkpoint=checkpoint, announces=is_agent)
    driver = Driver(sender, agent, state or RunState(messages), engine)
    if state:
        driver.state = state.add(messages)
        driver.resume()
    elif not agent.before_step:
        driver.stepper.prepare_first()
    return Run(driver, sender)


class Run(EventIterator, Generic[OutputT]):
    """A tool loop. Use it in `async with`, iterate over it, and ask for its `result`."""

    def __init__(self, driver: Driver, sender: Sender) -> None:
        self._driver = driver
        self._work = sender.closing(driver.batches())
        self._stopping: asyncio.Task[None] | None = None
        self._interrupted: asyncio.Future[None] | None = None
        super().__init__(self._until_stopped())

    if TYPE_CHECKING:

        async def __anext__(self) -> PlainEvent | ResponseDone[OutputT]: ...

    @property
    def state(self) -> RunState:
        """All that is needed to go on with this run, also after any failure or cancellation."""
        return self._driver.state

    @property
    def progress(self) -> RunResult[OutputT]:
        """The steps and tool results finished so far, also after any failure or cancellation."""
        return self.state.progress

    async def result(self) -> RunResult[OutputT]:
        """Consume the remaining events, and return the result."""
        await self._drain()
        return self.progress

    async def stop(self) -> None:
        """End the run as "stopped", with no error. Any task may call this.

        The text that was yielded so far is kept as the answer. Running tools and sub-agents are
        cancelled, and each open call gets a result that says whether it had begun.
        """
        if self._stopping is None:
            if self._finished() or self._error or self._closed:
                return
            self._driver.shared.stopping = True
            self._driver.control.drain(patience=_STOP_SECONDS)
            self._stopping = asyncio.create_task(self._stop(self._take_unseen()))
            if self._reader:
                self._interrupted = asyncio.get_running_loop().create_future()
                self._reader.cancel()
        if not self._driver.journal.is_writing():  # The stop itself waits for that checkpoint.
            await asyncio.shield(self._stopping)

    async def aclose(self) -> None:
        """Leave early: close the connection, and cancel any tools that are running."""
        if self._stopping:
            await asyncio.wait([self._stopping])
        was_open = not self._closed
        try:
            await super().aclose()
        finally:
            if was_open:
                self._driver.journal.save_soon()
                await self._driver.journal.settle()

    def _take_unseen(self) -> list[Any]:
        """Withdraw the unread events of a reply under way, since they will not be kept."""
        unseen = self._driver.stepper.streamed_among(self._queue)
        for _ in unseen:
            self._queue.pop()
        return unseen

    async def _stop(self, unseen: list[Any]) -> None:
        if self._interrupted:
            await self._interrupted
        await self._work.aclose()
        await self._driver.stop(unseen)

    async def _until_stopped(self) -> Batches:
        """The driver's events. After a `stop`, they end with those that the stop gives."""
        try:
            while not self._stopping and (events := await anext(self._work, None)):
                yield events
        except asyncio.CancelledError:
            if not (self._interrupted and self._reader) or self._reader.cancelling() > 1:
                raise  # The cancellation came from outside, not just from `stop`.
        finally:
            if self._interrupted and self._reader:
                self._reader.uncancel()
                self._interrupted.set_result(None)
            if not self._stopping:
                await self._work.aclose()
        if self._stopping:
            await asyncio.shield(self._stopping)
            if events := self._driver.take_events():
                yield events

    def _finished(self) -> bool:
        return self.state.stop_reason != "unfinished"

    def _describe(self, error: ToolwireError) -> None:
        call = self._driver.stepper.call
        error.partial, error.run = call.so_far() if call else None, self.progress
