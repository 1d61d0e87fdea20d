"""`StoredRun`: how a caller follows and steers one run, on either engine."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, cast

from toolwire.core import checks
from toolwire.core.definitions import OutputT
from toolwire.core.events import Event
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.readonly import editable
from toolwire.core.request import to_messages
from toolwire.core.response import RunResult
from toolwire.driver.output import with_output
from toolwire.errors import RequestError, RunCancelledError, ToolwireError
from toolwire.loop import RunState
from toolwire.runs import inbox
from toolwire.runs.commands import is_repeat, open_calls
from toolwire.runs.events import RunEvent, TurnEnded, is_streamed
from toolwire.runs.following import Follower, typed_events
from toolwire.runs.inbox import Command
from toolwire.runs.log import Log
from toolwire.runs.outcomes import read_error, typed_output

if TYPE_CHECKING:
    from toolwire.runs.base import BaseRuns

# Seconds between looks at the store. The wait doubles while there is no new record.
_SHORTEST_POLL = 0.0125
_LONGEST_POLL_IN_A_TURN = 0.1
_LONGEST_POLL = 0.5
# Seconds to wait for a worker to take what is in the inbox.
_INBOX_SECONDS = 5


class _End(NamedTuple):
    """A run that has ended, and has nothing in its inbox."""

    state: RunState
    output: list[Any]
    error: ToolwireError | None


class StoredRun(Generic[OutputT]):
    """A run in a store. It goes on whether or not anyone holds this. Get one from `Runs`."""

    def __init__(self, runs: "BaseRuns", log: Log, output: Any) -> None:
        self._runs = runs
        self._log = log
        self._output = output

    def __repr__(self) -> str:
        return f"<StoredRun {self.id!r}>"

    @property
    def id(self) -> str:
        """The run's id. On Temporal it is also its workflow's."""
        return self._log.entry.id

    @property
    def data(self) -> Any:
        """The JSON value that was given to `start`."""
        return editable(self._log.entry.data)

    # Reading

    async def result(self) -> RunResult[OutputT]:
        """Wait for the turn's end. A turn that failed raises its error, with `error.run`."""
        async with aclosing(self._watch(only_end=True)) as looks:
            while (end := await anext(looks)) is None:
                pass
        if self._log.has_ended:
            await self._runs._wait_for_end(self._log)
        if end.error:
            raise end.error
        state = end.state
        for value in end.output:
            state = with_output(state, typed_output(value, self._output))
        return state.progress

    async def state(self) -> RunState:
        """The run as far as it has got."""
        await self._look()
        return self._log.state

    async def pending(self) -> list[ToolCall]:
        """Wait until calls need a decision, and return them. Returns none if the run ends first."""
        log = self._log
        async with aclosing(self._watch()) as looks:
            while await anext(looks) is None:
                waiting = [open_call.call for open_call in log.state.waiting]
                if waiting and _has_all_questions(log):
                    commands = await inbox.read_commands(log, log.notes.messages_taken)
                    decided = await inbox.read_decisions(log, waiting)
                    undecided = [call for call in waiting if call.id not in decided]
                    if undecided and not any(command.interrupts for command in commands):
                        return undecided
        return []

    async def events(self, *, after: int = 0) -> AsyncGenerator[Event, None]:
        """Every event from the run's start, and then each as it happens, until the run ends.

        Args:
            after: How many events to leave out: those that a client saw before it lost its stream.
        """
        _check_position("events", "after", after)
        log = self._log
        follower = Follower(log, self._output, counted=True, skip=after)
        log.waiting_for_stored += 1
        try:
            async with aclosing(self._watch(streamed=True)) as looks:
                async for end in looks:
                    while events := await follower.read():
                        for event in events:
                            yield cast(Event, event)
                    if end and end.error:
                        raise end.error
        finally:
            log.waiting_for_stored -= 1

    async def history(self) -> tuple[list[RunEvent], int]:
        """The events so far, with turn events and without deltas, and a cursor for `follow`.

        Between turns, it waits up to 5 s for a worker to take a message or decision that is stored.
        """
        end, log = await self._look(), self._log
        if not end and log.notes.ending:
            with suppress(TimeoutError):
                async with asyncio.timeout(_INBOX_SECONDS), aclosing(self._watch()) as looks:
                    while not await anext(looks) and log.notes.ending and await inbox.has_news(log):
                        pass
        events = (e for record in log.records for e in typed_events(record, self._output))
        return [event for event in events if not is_streamed(event)], log.length

    async def follow(self, cursor: int) -> AsyncGenerator[list[RunEvent], None]:
        """The events after a `history`, in batches, until the run ends.

        A reply that is under way comes from its first delta. A turn's error is not raised.
        """
        _check_position("follow", "cursor", cursor)
        follower = Follower(self._log, self._output, record=cursor)
        async with aclosing(self._watch(streamed=True)) as looks:
            async for end in looks:
                while events := await follower.read():
                    yield events
                if end and end.error and not self._log.has_ended:  # The engine gave up on it.
                    cancelled = isinstance(end.error, RunCancelledError)
                    yield [TurnEnded("cancelled" if cancelled else "failed")]

    # Steering

    async def approve(
        self, call: ToolCall | str, *, arguments: Mapping[str, Any] | str | None = None
    ) -> None:
        """Let a pending call run, with other `arguments` if given. `call` may be the call's id."""
        state, found = await self._find(call)
        state.approve(found, arguments)  # It raises if the call cannot be approved.
        await self._decide(found, arguments is None or found.with_arguments(arguments))

    async def decline(self, call: ToolCall | str, reason: str = "") -> None:
        """Refuse a pending call. The model is told so, with the reason."""
        checks.argument("decline", "reason", reason, str, "a string")
        await self._decide((await self._find(call))[1], reason)

    async def answer(self, call: ToolCall | str, result: object, *, is_error: bool = False) -> None:
        """Give a pending call its result, as for `Message.tool`. Its tool does not run."""
        _, found = await self._find(call)
        [part] = Message.tool(found, result, is_error=is_error).parts
        await self._decide(found, cast(ToolResult, part))

    async def add(
        self,
        messages: str | Message | Iterable[str | Message],
        *,
        id: str | None = None,
        replacing: str | None = None,
    ) -> None:
        """Add messages before the next model call. On a run that has ended, they begin a turn.

        Args:
            id: Names these messages. Adding the same id again does nothing.
            replacing: The `id` of earlier messages. The conversation goes back to before those.
        """
        checks.arguments("add", str | None, "a string or None", id=id, replacing=replacing)
        if not (added := to_messages(messages)):
            return
        end, log, command = await self._look(), self._log, Command("add", added, id, replacing)
        if replacing is not None:
            if is_repeat(log.state, command):
                return
            if not end and log.notes.ending is None:
                raise RequestError("A turn is under way. Stop it before replacing a message.")
            if all(earlier.id != replacing for earlier in log.state.inputs):
                raise RequestError(f"The conversation has no message with the id {replacing!r}.")
        await self._post(command)

    async def stop(self) -> None:
        """End the turn as "stopped", keeping the text so far. Waits up to 5 s for that.

        After a turn that failed, it gives up the calls that a new message would otherwise run.
        """
        if await self._look() and not inbox.can_stop(self._log.state, self._log.notes):
            return
        number = await self._post(Command("stop"))
        with suppress(TimeoutError):
            async with asyncio.timeout(_INBOX_SECONDS), aclosing(self._watch()) as looks:
                while await anext(looks) is None and self._log.notes.messages_taken <= number:
                    pass

    async def cancel(self) -> None:
        """Break off the turn. `result` raises `RunCancelledError` once its tools have ended."""
        if not (await self._look() and self._log.has_ended):
            await self._post(Command("cancel"))

    async def _add_at(self, cursor: int, message: Message, id: str, *, stop: bool) -> None:
        """Add a message to the run as a `history` showed it. With `stop`, end that turn first.

        Raises `RequestError` if another message has been added since.
        """
        log, taken = self._log, self._log.records[cursor - 1].messages_taken
        add = Command("add", (message,), id)
        commands = [Command("stop"), add] if stop else [add]
        await self._look()
        earlier = await self._runs._deliver(
            log, lambda: inbox.post_unless_added(log, commands, taken)
        )
        if earlier and earlier.id != id:
            raise RequestError("Another message has been added meanwhile.")

    async def _resume(self) -> None:
        end = await self._look()
        if end and not end.error:
            raise RequestError(f"The run {self.id!r} has finished. Use add to begin another turn.")
        await self._post(Command("resume"))

    async def _post(self, command: Command) -> int:
        return await self._runs._deliver(self._log, lambda: inbox.post(self._log, command))

    async def _decide(self, call: ToolCall, verdict: inbox.Verdict) -> None:
        log = self._log
        if not await self._runs._deliver(log, lambda: inbox.post_decision(log, call, verdict)):
            raise RequestError(f"The call {call.id!r} was decided already.")

    async def _find(self, call: ToolCall | str) -> tuple[RunState, ToolCall]:
        """A call that waits for a decision, once the agent's `approve` has answered."""
        checks.argument("A decision", "call", call, ToolCall | str, "a ToolCall or its id")
        id, log = call if isinstance(call, str) else call.id, self._log
        async with aclosing(self._watch()) as looks:
            while True:
                end = await anext(looks)
                found = next((c for _, c in open_calls(log.state) if c.call.id == id), None)
                if found is None or found.status not in ("new", "deferred"):
                    raise RequestError(f"The call {id!r} is not waiting for a decision.")
                if end:
                    raise RequestError(f"The run {self.id!r} has ended. Resume it first.")
                if found.status == "deferred":
                    break
        if isinstance(call, ToolCall) and call != found.call:
            raise RequestError(
                f"The pending call {id!r} differs from this one. To edit it, pass arguments=."
            )
        return log.state, found.call

    # Watching

    async def _look(self) -> _End | None:
        """Bring the log up to date once."""
        async with aclosing(self._watch()) as looks:
            return await anext(looks)

    async def _watch(
        self, *, streamed: bool = False, only_end: bool = False
    ) -> AsyncGenerator[_End | None, None]:
        """Keep the log up to date. Yields `None` whenever it may have changed, and then its end.

        Args:
            streamed: Also yield when there are new deltas.
            only_end: Nothing before the end matters, so ask the engine for it instead of polling.
        """
        log, attended_at, pause = self._log, -math.inf, _SHORTEST_POLL
        while True:
            length, end, looked_at = log.length, None, time.monotonic()
            if not log.live:
                if must_attend := looked_at >= attended_at + self._runs._attend_interval(log):
                    attended_at = looked_at
                end = await self._refresh(must_attend)
            changes = log.changes
            yield end
            if end:
                return
            longest = _LONGEST_POLL if log.notes.ending else _LONGEST_POLL_IN_A_TURN
            pause = min(2 * pause, longest) if log.length == length else _SHORTEST_POLL
            if only_end and await self._runs._wait_for_end(log):
                attended_at = -math.inf  # The log may not say how it ended.
                await asyncio.sleep(looked_at + pause - time.monotonic())
            elif log.changes == changes:
                await log.wait(None if log.live else pause, streamed=streamed)

    async def _refresh(self, attend: bool) -> _End | None:
        log = self._log
        await (log.load() if attend else log.catch_up())
        while log.has_ended:
            length, state, notes = log.length, log.state, log.notes
            if await inbox.has_news(log):
                break
            if log.length == length:
                error = read_error(notes.error, state.progress) if notes.error else None
                return _End(state, notes.output, error)
        if attend and (error := await self._runs._attend(log)):
            error.run = log.state.progress
            return _End(log.state, [], error)
        return None


def _has_all_questions(log: Log) -> bool:
    """Whether no further call will be deferred until a tool ends or someone decides."""
    notes = log.notes
    # Left by a process that lacks the agent. A run's first record has no owner either.
    is_left = log.version > 1 and log.length > 1 and not (notes.owner or notes.writer)
    if notes.ending or notes.unable_since or is_left:
        return True
    calls = [each for _, each in open_calls(log.state)]
    if any(each.status == "new" for each in calls):
        return False
    if log.version == 1:  # It recorded no pauses.
        return True
    # A slow tool need not hold up the others' approval. A sub-agent may still have questions.
    is_working = {"unfinished"} & {state.stop_reason for state in log.state.nested.values()}
    return bool(log.state.interrupted) and not is_working


def _check_position(method: str, name: str, value: int) -> None:
    if type(value) is not int:
        raise checks.wrong_type(method, name, "a whole number", value)
    if value < 0:
        raise RequestError(f"{method}'s {name} cannot be negative.")
