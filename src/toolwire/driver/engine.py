"""How an engine sets the driver up, and what a run's agents share while it is driven."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from attrs import evolve, field, frozen

from toolwire.core import checks
from toolwire.core.events import Event, PartialArguments, ToolCallDelta, ToolCallStarted
from toolwire.core.messages import Message
from toolwire.core.parts import Part, ToolCall
from toolwire.core.response import Response
from toolwire.driver.journal import Checkpoint, Journal
from toolwire.runtime.transport.retry import Backoff


@frozen(kw_only=True)
class Engine:
    """What differs between a run in memory, in a store and on Temporal.

    Attributes:
        durable: Another process may go on at any time. So a hook may choose only values that have
            a name, and a cancellation waits for sync tools.
        announces: Emit `ToolCallPending`.
        max_retries: For agents that set none, and so is `backoff`. `None` leaves retries to the
            client, which makes none half-way through a reply.
        wait: Sleeps before a retry of the top agent's model call. It may raise to wait elsewhere.
    """

    checkpoint: Checkpoint | None = field(default=None, validator=checks.optional_function)
    durable: bool = False
    announces: bool = True
    max_retries: int | None = None
    backoff: Backoff | None = None
    wait: Callable[[float], Awaitable[object]] = asyncio.sleep


class Control:
    """Tells a part of a run to wind down. It also holds for the parts inside that one."""

    def __init__(self, outer: "Control | None" = None, patience: float = 0) -> None:
        self._outer = outer
        self._draining = False
        self._patience = patience

    @property
    def draining(self) -> bool:
        """Whether no further model call or tool may start."""
        return self._draining or (self._outer is not None and self._outer.draining)

    @property
    def patience(self) -> float:
        """For how many seconds a cancellation waits for sync tools, to keep their results."""
        return max(self._patience, self._outer.patience if self._outer else 0)

    def drain(self, draining: bool = True, patience: float = 0) -> None:
        """Set `draining`, and raise `patience`."""
        self._draining, self._patience = draining, max(self._patience, patience)


class Shared:
    """What the top agent and all its sub-agents have in common.

    Attributes:
        asking: Held while `approve` is asked, so that a person gets one question at a time.
        stopping: The work is being broken off for a stop, which the state shows only afterwards.
    """

    def __init__(self, engine: Engine, journal: Journal) -> None:
        self.engine = engine
        self.asking = asyncio.Lock()
        self.stopping = False
        self._journal = journal
        self._used_ids: set[str] | None = None

    def claim(self, id: str) -> str:
        """`id`, or a variant of it if the run has used it before."""
        if (used := self._used_ids) is None:
            state = self._journal.state
            given = (call.id for message in state.history for call in message.tool_calls)
            used = self._used_ids = {*state.call_ids, *given}
        unique, number = id, len(used)
        while unique in used:
            unique, number = f"{id}_{number}", number + 1
        used.add(unique)
        return unique

    def release(self, ids: Iterable[str]) -> None:
        """Give back the ids of a reply that was not kept."""
        if self._used_ids:
            self._used_ids.difference_update(ids)

    def keep(self, ids: Iterable[str]) -> None:
        """Record in the state that these ids are used."""
        state = self._journal.state
        self._journal.state = state._with(call_ids=(*state.call_ids, *ids))


_WITH_ID = (ToolCallStarted, ToolCallDelta, PartialArguments)


class CallIds:
    """Makes the ids of one reply unique in the run, in its events and then in the reply itself.

    Some servers number their calls from 0 in each reply, or give several calls one id.
    """

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._claimed: dict[str, list[str]] = {}

    def rename_events(self, events: list[Event]) -> None:
        """Change the ids in place."""
        for event in events:
            if isinstance(event, _WITH_ID):
                if type(event) is ToolCallStarted:
                    self._claimed.setdefault(event.id, []).append(self._shared.claim(event.id))
                if claimed := self._claimed.get(event.id):
                    event.id = claimed[-1]

    def renamed(self, response: Response[object]) -> Response[object]:
        """The reply with the ids that its events had. It is the same object if none changed."""
        unused = {id: ids.copy() for id, ids in self._claimed.items()}

        def with_id(part: Part) -> Part:
            if not isinstance(part, ToolCall):
                return part
            if unused.get(part.id):
                id = unused[part.id].pop(0)
            else:  # The id came after the call's first event.
                self._claimed.setdefault(part.id, []).append(id := self._shared.claim(part.id))
            return part if id == part.id else evolve(part, id=id)

        parts = tuple(map(with_id, response.message.parts))
        if parts == response.message.parts:
            return response
        return evolve(response, message=Message("assistant", parts))

    def close(self, kept: list[str]) -> None:
        """Keep these ids for good, and give the others back."""
        claimed, self._claimed = self._claimed, {}
        self._shared.release({id for ids in claimed.values() for id in ids}.difference(kept))
        if kept:
            self._shared.keep(kept)
