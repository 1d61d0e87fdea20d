"""Moves one run on, for either engine: takes its inbox, drives its loop and writes its log.

A worker starts from the end of the log, so work that was stored is never done again. It takes the
inbox between actions, and watches it during one for a command that ends the turn.
"""

import asyncio
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NoReturn

from attrs import evolve, field, frozen

from toolwire.calls.call import log as logger
from toolwire.calls.tracing import Span
from toolwire.client import Client
from toolwire.core import checks
from toolwire.core.events import StepRestarted
from toolwire.core.parts import ToolResult
from toolwire.core.readonly import editable
from toolwire.driver.agent import Agent
from toolwire.driver.driver import Driver
from toolwire.driver.engine import Engine
from toolwire.errors import (
    AuthenticationError,
    ConfigurationError,
    HistoryError,
    RequestError,
    ToolwireError,
)
from toolwire.loop import Action, CallModel, Finish, RunState
from toolwire.runs import commands, inbox
from toolwire.runs.commands import Change
from toolwire.runs.inbox import Command
from toolwire.runs.log import Deleted, Log, Notes
from toolwire.runs.outcomes import plain_output, write_error
from toolwire.runs.writer import Writer
from toolwire.runtime.transport.retry import Backoff
from toolwire.stores import TemporaryError

# For agents that set neither. A stored run can afford to wait longer than a plain call does.
_MAX_RETRIES = 5
_BACKOFF = Backoff(first=1, longest=60, max_retry_after=3600)
_WATCH_SECONDS = 0.5
# How long a reply waits to share its record with the start of its tools.
_SHARING_SECONDS = 0.02


@frozen
class RunInfo:
    """A stored run, as its tools and hooks see it.

    Attributes:
        data: The JSON value that the caller gave as `data=`, such as a user's id.
    """

    id: str
    agent: str
    data: Any = field(repr=False)


_RUN: ContextVar[RunInfo] = ContextVar("toolwire.runs.run")


def current_run() -> RunInfo:
    """The stored run that has called this tool, hook, policy or `approve`."""
    if (info := _RUN.get(None)) is None:
        raise RequestError("current_run works only in a stored run's tools and callbacks.")
    return info


class Unable(TemporaryError):
    """This process lacks the agent or cannot reach a tool's server, but another may do better."""


class _RetryLater(Exception):
    """Ends a model call's action, so that the engine decides how to wait for the retry."""


async def write_opening(log: Log, state: RunState, message_id: str | None = None) -> None:
    """Write a run's first record."""
    async with aclosing(Writer(log)) as writer:
        writer.emit(commands.opening_events(state, message_id))
        writer.write(state, Notes(id=log.entry.id, data=log.entry.data))
        await writer.written()


class Worker:
    """One stretch of work on a run.

    Args:
        notes: The log's notes, with the engine's mark of who is writing.
        patience: Seconds for which the run is left to other processes when this one is `Unable`.
            With `None` it is left for good, and that time does not count against their patience.
    """

    def __init__(
        self,
        log: Log,
        agents: Mapping[str, Agent[Any, Any]],
        client: Client,
        notes: Notes,
        patience: float | None,
    ) -> None:
        self.notes = notes
        self._log, self._agents, self._client, self._patience = log, agents, client, patience
        self._writer = Writer(log)
        self._idle_state = log.state
        self._driver: Driver | None = None  # While there is one, it has the state.
        self._poked = asyncio.Event()
        self._has_mail = False
        self._draining = False
        self._action: Action | None = None
        self._acting: asyncio.Task[None] | None = None
        self._interruption: Command | Exception | None = None
        self._late_save: asyncio.TimerHandle | None = None

    @property
    def state(self) -> RunState:
        """The run's state, which may be ahead of the log."""
        return self._driver.state if self._driver else self._idle_state

    @property
    def delay(self) -> float:
        """Seconds until the next model call may be made."""
        return max(0, self.notes.not_before - time.time())

    def poke(self) -> None:
        """This process has put something in the inbox."""
        self._has_mail = True
        self._poked.set()

    def drain(self) -> None:
        """Let running tools finish, start nothing more, and return."""
        self._draining = True
        if self._driver:
            self._driver.draining = True
        # A reply whose hosted tool has begun cannot be asked for again, so it may finish too.
        if self._acting and isinstance(self._action, CallModel) and not self.state.side_effect:
            self._acting.cancel()

    async def run(self, *, take_over: bool, only: type[Action] | None = None) -> Action | None:
        """Work until the turn ends or waits for decisions. Otherwise returns the next action.

        Args:
            take_over: Another worker may have been cut short, and may even be running still.
            only: Do no more than one action, and only if it is of this kind.

        Raises:
            TemporaryError: Another worker has the run or should have it, or the store is down.
        """
        entry = self._log.entry
        _RUN.set(RunInfo(entry.id, entry.agent, editable(self.notes.data)))
        watching = asyncio.create_task(self._watch())
        try:
            if take_over and not self.notes.ending and await self._writer.adopt_batches():
                self._note(broke_off=self.notes.broke_off or not self.state.interrupted)
            await self._take_inbox()
            if take_over:  # After this record, no earlier worker can write one.
                await self._save(always=True)
            with self._traced(only) as span:
                action = await self._work(only, span)
            await self._save()
            return action
        except asyncio.CancelledError:
            with suppress(ToolwireError):
                await self._save()
            raise
        finally:
            watching.cancel()
            if self._late_save:
                self._late_save.cancel()
            await self._writer.aclose()

    @contextmanager
    def _traced(self, only: type[Action] | None) -> Iterator[Span]:
        """The span of the run. A worker that does only one action has just the span of that."""
        entry, tracer = self._log.entry, self._client._sender.tracer
        if only or self.notes.ending or not (agent := self._agents.get(entry.agent)):
            yield Span()
            return
        with tracer.run(agent.model, entry.agent, len(self.state.charges), entry.id) as span:
            try:
                yield span
            finally:
                span.record(self.state.progress)

    async def _work(self, only: type[Action] | None, span: Span) -> Action | None:
        may_act = True
        while not self.notes.ending:
            if self._has_mail:  # It came during the last read or write, and may be a stop.
                await self._take_inbox()
                continue
            try:
                action = self._drive().next_action()
                if isinstance(action, Finish):
                    await self._finish(action)
                elif (
                    self._draining
                    or not may_act
                    or (only and (self.delay or not isinstance(action, only)))
                ):
                    return action
                else:
                    may_act = only is None
                    await self._supervise(action)
                    if not self._needs_inbox(may_act):
                        continue
            except Deleted:
                raise
            except Exception as error:
                span.record(error)
                await self._fail(error)
            await self._take_inbox()
        return None

    def _needs_inbox(self, may_act: bool) -> bool:
        """Whether this worker's next action depends on the inbox, so that it is worth a read."""
        if self._has_mail:
            return True
        action = self._drive().next_action()
        return action == Finish("pending") or (may_act and action == CallModel())

    def _drive(self) -> Driver:
        if self._driver is None:
            if (agent := self._agents.get(self._log.entry.agent)) is None:
                raise _NoAgent(no_agent(self._log.entry.agent, self._agents))
            engine = Engine(
                checkpoint=self._checkpoint,
                durable=True,
                max_retries=_MAX_RETRIES,
                backoff=_BACKOFF,
                wait=self._retry_later,
            )
            self._driver = Driver(self._client._sender, agent, self._idle_state, engine)
            self._driver.resume(ask_again=False)
            self._driver.draining = self._draining
        return self._driver

    async def _supervise(self, action: Action) -> None:
        """Do an action, unless `_watch` or a shutdown breaks it off."""
        driver, self._interruption = self._drive(), None
        self._action, self._acting = action, asyncio.create_task(self._act(driver, action))
        try:
            await self._acting  # A cancellation passes to the action, and waits for its cleanup.
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            if isinstance(self._interruption, Exception):
                raise self._interruption from None
            if (command := self._interruption) and command.kind != "cancel":
                # The turn ends when the command is taken, after any that came before it.
                await driver.keep_partial()
                self._note(broke_off=False)
            elif not (command or self._draining):
                raise RuntimeError("A hook was cancelled, but the run was not.") from None
        finally:
            self._action = self._acting = None
            driver.shared.stopping = False

    async def _act(self, driver: Driver, action: Action) -> None:
        # Deltas wait behind an event that has no record yet, such as an added message's.
        self._collect()
        if self._writer.awaits_record and not self._late_save:
            self._write()
        if is_model_call := isinstance(action, CallModel):
            if delay := self.delay:
                await asyncio.sleep(delay)
            if self.notes.broke_off:
                self._writer.emit([StepRestarted("RunError")])
        self._note(broke_off=False)
        streamed = False
        try:
            async with aclosing(driver.perform(action)) as batches:
                async for events in batches:
                    self._writer.emit(events)
                    streamed = is_model_call
        except _RetryLater:
            return
        except BaseException:
            self._note(broke_off=streamed)
            raise
        self._note(unable_since=0)

    async def _watch(self) -> NoReturn:
        """Break off the action under way when the inbox has a command that ends the turn."""
        checked = 0
        while True:
            # All workers look at the same moments, so that their reads share a query.
            with suppress(TimeoutError):
                async with asyncio.timeout(_WATCH_SECONDS - time.time() % _WATCH_SECONDS):
                    await self._poked.wait()
            self._poked.clear()
            checked = max(checked, taken := self.notes.messages_taken)
            found: Command | Exception | None
            try:
                waiting = await inbox.read_commands(self._log, checked)
                breaking = (command for command in waiting if command.interrupts)
                found = next((c for c in breaking if not commands.is_repeat(self.state, c)), None)
                checked += 0 if found else len(waiting)
            except HistoryError as error:
                found = None if isinstance(error, TemporaryError) else error
            if found and taken == self.notes.messages_taken:
                self._has_mail = True
                if self._acting and not self._interruption:
                    self._interruption = found
                    is_stop = not isinstance(found, Exception) and found.kind != "cancel"
                    self._drive().shared.stopping = is_stop
                    self._acting.cancel()

    async def _retry_later(self, seconds: float) -> NoReturn:
        self._note(not_before=time.time() + seconds)
        raise _RetryLater

    async def _finish(self, action: Finish) -> None:
        async with aclosing(self._drive().perform(action)) as batches:
            async for events in batches:
                self._writer.emit(events)
        self._apply(commands.end_turn(self.state, self.notes, action.reason))

    async def _fail(self, error: Exception) -> None:
        """End the turn with `error`, unless another worker may do better."""
        if self._writer.failure:
            if isinstance(self._writer.failure, TemporaryError):
                raise self._writer.failure
            # The state cannot be stored, so the failure follows the last one that could.
            await self._writer.aclose()
            error, self._writer = self._writer.failure, Writer(self._log)
            self._driver, self._idle_state = None, self._log.state
            self._note(messages_taken=self._log.notes.messages_taken)
        unsent = getattr(error, "unsent", None) and not isinstance(error, AuthenticationError)
        if unsent or isinstance(error, _NoAgent):
            since = self.notes.unable_since or time.time()
            if self._patience is None or time.time() < since + self._patience:
                self._note(owner="", unable_since=0 if self._patience is None else since)
                await self._save()
                raise Unable(f"This process cannot go on with the run: {type(error).__name__}.")
        log_traceback(self._log.entry.id, error)
        agent = self._agents.get(self._log.entry.agent)
        form = write_error(error, agent._secrets() if agent else [])
        self._apply(commands.end_turn(self.state, self.notes, "failed", form))

    async def _take_inbox(self) -> None:
        """Carry out the commands and decisions that have come."""
        self._has_mail = False
        found = await inbox.read_commands(self._log, self.notes.messages_taken)
        verdicts = await inbox.read_decisions(self._log, [c.call for c in self.state.waiting])
        if any(command.kind == "stop" for command in found):
            # A stop overrides an approval that came with it, but loses no result or reason.
            self._decide({id: v for id, v in verdicts.items() if isinstance(v, ToolResult | str)})
        for command in found:
            self._apply(commands.carry_out(self.state, self.notes, command))
        self._decide(verdicts)

    def _decide(self, verdicts: Mapping[str, inbox.Verdict]) -> None:
        if not self.notes.error and any(c.call.id in verdicts for c in self.state.waiting):
            self._apply(commands.decide(self.state, self.notes, verdicts))

    def _apply(self, change: Change) -> None:
        self._collect()
        self._writer.emit(change.events)
        self.notes = evolve(change.notes, output=self.notes.output)
        self._idle_state = change.state
        if self.notes.ending:
            self._driver = None
        elif self._driver:
            self._driver.journal.state = change.state

    def _note(self, **changes: Any) -> None:
        if any(getattr(self.notes, name) != value for name, value in changes.items()):
            self.notes = evolve(self.notes, **changes)

    def _collect(self) -> None:
        """Take the driver's queued events, and bring the structured answer up to date."""
        if driver := self._driver:
            self._writer.emit(driver.take_events())
        if self.state.stop_reason != "done":
            if self.notes.output:
                self._note(output=[])
        elif driver and not self.notes.output:
            self._note(output=plain_output(self.state, driver.model, driver.request))

    async def _checkpoint(self, state: RunState) -> None:
        if isinstance(self._action, CallModel) and state.calls:
            # Nothing has an effect until a tool starts, and that takes a checkpoint of its own.
            later = asyncio.get_running_loop().call_later
            self._late_save = self._late_save or later(_SHARING_SECONDS, self._write)
        else:
            await self._save()

    async def _save(self, *, always: bool = False) -> None:
        self._write(always=always)
        await self._writer.written()

    def _write(self, *, always: bool = False) -> None:
        if self._late_save:
            self._late_save.cancel()
            self._late_save = None
        self._collect()
        self._writer.write(self.state, self.notes, always=always)


class _NoAgent(ConfigurationError):
    """The run's agent is not among this process's."""


def log_traceback(id: str, error: Exception) -> None:
    """Log where an unexpected error arose, but not its text, which may quote a prompt."""
    if not isinstance(error, ToolwireError):
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("The run %r failed with %s:\n%s", id, type(error).__name__, frames)


def no_agent(name: str, agents: Mapping[str, object]) -> str:
    """The message for an agent that a process lacks."""
    return f"This process has no agent {name!r}. It has: {', '.join(sorted(agents)) or 'none'}."


def check_agents(owner: object, agents: Any) -> dict[str, Agent[Any, Any]]:
    """A copy of `agents`, if it maps names to agents."""
    expected = 'a dict, such as {"support": Agent(model, request)}'
    checks.argument(owner, "agents", agents, Mapping, expected)
    checks.sequence(owner, "agents", list(agents), str, expected)
    checks.sequence(owner, "agents", list(agents.values()), Agent, expected)
    return dict(agents)
