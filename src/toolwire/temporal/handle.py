"""`DurableRun`: how a caller follows and steers one run."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from typing import Any, Generic, TypeVar

from temporalio.client import WorkflowFailureError, WorkflowHandle

from toolwire.core.definitions import OutputT, full_name
from toolwire.core.events import Event
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import to_messages
from toolwire.core.response import RunResult
from toolwire.driver.output import with_output
from toolwire.errors import HistoryError, RequestError
from toolwire.loop import RunState
from toolwire.temporal import inbox
from toolwire.temporal.failures import calling_temporal, from_failure
from toolwire.temporal.following import Follower
from toolwire.temporal.log import Log
from toolwire.temporal.outputs import typed_output
from toolwire.temporal.store import Store
from toolwire.temporal.workflow import WAKE

T = TypeVar("T")

# Seconds between looks at the store. The wait doubles while there is nothing new.
_SHORTEST_POLL = 0.025
_LONGEST_POLL = 1.0


class DurableRun(Generic[OutputT]):
    """A run on Temporal. It goes on whether or not anyone holds this. Get one from `Runs`."""

    def __init__(self, workflow: WorkflowHandle[Any, Any], folder: Store, output: Any) -> None:
        self._workflow = workflow
        self._output = output
        self._log = Log(folder)
        self._reading = asyncio.Lock()

    def __repr__(self) -> str:
        return f"<DurableRun {self.id!r}>"

    @property
    def id(self) -> str:
        """The run's id, which is also its workflow's."""
        return self._workflow.id

    async def result(self) -> RunResult[OutputT]:
        """Wait for the run's end. A run that failed raises its error, with `error.run`."""
        state = await self._read(await self._end())
        for value in self._log.notes.output:
            state = with_output(state, typed_output(value, self._output))
        return state.progress

    async def state(self) -> RunState:
        """The run as far as it has got."""
        return await self._read(await self._log.stored_length())

    async def events(self) -> AsyncGenerator[Event, None]:
        """Every event from the run's start, and then each as it happens, until the run ends."""
        follower = Follower(Log(self._log.folder), self._output)
        follower.expect(await self._log.stored_length())
        async with aclosing(self._poll(follower.read, follower.expect)) as batches:
            async for events in batches:
                for event in events:
                    yield event

    async def pending(self) -> list[ToolCall]:
        """Wait until calls need a decision, and return them. Returns none if the run ends first."""

        async def undecided() -> list[ToolCall] | None:
            state = await self._read()
            return [
                state.calls[index].call
                for index in inbox.deferred(state)
                if await inbox.read_decision(self._log, state, index) is None
            ] or None

        await self.state()
        return await self._first(undecided) or []

    async def approve(
        self, call: ToolCall | str, *, arguments: Mapping[str, Any] | str | None = None
    ) -> None:
        """Let a pending call run, with other `arguments` if given. `call` may be the call's id."""
        state, index = await self._find(call)
        found = state.calls[index].call
        if full_name(found) in self._log.notes.without_handler:
            raise RequestError(f"Tool {found.name!r} has no handler. Give its result with answer.")
        await self._decide(state, index, arguments is None or found.with_arguments(arguments))

    async def decline(self, call: ToolCall | str, reason: str = "") -> None:
        """Refuse a pending call. The model is told so, with the reason."""
        if not isinstance(reason, str):
            raise RequestError(f"reason takes a string, not {type(reason).__name__}.")
        await self._decide(*await self._find(call), reason)

    async def answer(self, call: ToolCall | str, result: object, *, is_error: bool = False) -> None:
        """Give a pending call its result, as for `Message.tool`. Its tool does not run."""
        state, index = await self._find(call)
        [part] = Message.tool(state.calls[index].call, result, is_error=is_error).parts
        assert isinstance(part, ToolResult)
        await self._decide(state, index, part)

    async def add(self, messages: str | Message | Iterable[str | Message]) -> None:
        """Add messages before the next model call. The run does not finish without them."""
        if not (added := to_messages(messages)):
            return
        await self._require_running()
        number = await inbox.post_messages(self._log, added, uuid.uuid4().hex)
        try:
            await self._wake()
        except RequestError:
            await self.state()
            if self._log.notes.messages_taken <= number:  # Else it ended with them.
                raise

    async def cancel(self) -> None:
        """Ask the run to stop. `result` raises `RunCancelledError` once its tools have ended."""
        with suppress(RequestError), calling_temporal(self._ended_message):
            await self._workflow.cancel()

    @property
    def _ended_message(self) -> str:
        return f"The run {self.id!r} has ended."

    async def _read(self, known_length: int = 0) -> RunState:
        async with self._reading:
            await self._log.catch_up(known_length)
            return self._log.state

    async def _end(self) -> int:
        """Wait for the workflow to complete, and return the length of the log."""
        try:
            with calling_temporal(f"Temporal no longer has the run {self.id!r}."):
                length: int = (await self._workflow.result())["length"]
                return length
        except WorkflowFailureError as failure:
            progress = None
            with suppress(HistoryError):  # The run's own error says more.
                progress = (await self.state()).progress
            raise from_failure(failure, progress) from None

    async def _poll(
        self,
        read: Callable[[], Awaitable[T | None]],
        expect: Callable[[int], None] | None = None,
    ) -> AsyncGenerator[T, None]:
        """Yield what `read` finds, until the run has ended and it finds nothing.

        Args:
            expect: Told the log's final length.
        """
        ending, pause = asyncio.create_task(self._end()), _SHORTEST_POLL
        try:
            while True:
                had_ended = ending.done()
                if had_ended and expect and not ending.exception():
                    expect(ending.result())
                if (found := await read()) is not None:
                    pause = _SHORTEST_POLL
                    yield found
                elif had_ended:
                    ending.result()
                    return
                else:
                    await asyncio.wait([ending], timeout=pause)
                    pause = min(2 * pause, _LONGEST_POLL)
        finally:
            if not ending.cancel():
                ending.exception()  # This keeps asyncio from logging it.

    async def _first(self, read: Callable[[], Awaitable[T | None]]) -> T | None:
        async with aclosing(self._poll(read)) as found:
            return await anext(found, None)

    async def _find(self, call: ToolCall | str) -> tuple[RunState, int]:
        """A call that waits for a decision, once the agent's `approve` has answered."""
        if not isinstance(call, ToolCall | str):
            raise RequestError(f"call takes a ToolCall or its id, not {type(call).__name__}.")
        id = call if isinstance(call, str) else call.id
        not_waiting = RequestError(f"The call {id!r} is not waiting for a decision.")

        async def settled() -> tuple[RunState, int] | None:
            state = await self._read()
            index = next((i for i, c in enumerate(state.calls) if c.call.id == id), None)
            if index is None or state.calls[index].status not in ("new", "deferred"):
                raise not_waiting
            return (state, index) if state.calls[index].status == "deferred" else None

        await self.state()
        if (found := await settled() or await self._first(settled)) is None:
            raise not_waiting
        if isinstance(call, ToolCall) and call != found[0].calls[found[1]].call:
            raise RequestError(
                f"The pending call {id!r} differs from this one. To edit it, pass arguments=."
            )
        return found

    async def _decide(self, state: RunState, index: int, verdict: inbox.Verdict) -> None:
        await self._require_running()
        is_ours = await inbox.post_decision(self._log, state, index, verdict)
        # Also for another's decision, in case that caller died before it could do this. If the run
        # has ended meanwhile, it has taken the decision, or will when it is resumed.
        with suppress(RequestError):
            await self._wake()
        if not is_ours:
            raise RequestError(f"The call {state.calls[index].call.id!r} was decided already.")

    async def _require_running(self) -> None:
        with calling_temporal(self._ended_message):
            if (await self._workflow.describe()).close_time:
                raise RequestError(self._ended_message)

    async def _wake(self) -> None:
        with calling_temporal(self._ended_message):
            await self._workflow.signal(WAKE)
