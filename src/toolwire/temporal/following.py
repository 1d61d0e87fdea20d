"""Reads a run's events from its log. Temporal is not involved, so any number of callers can."""

from collections.abc import Iterator
from typing import Any

from attrs import evolve

from toolwire.core.events import Event, ResponseDone, ToolCallDone, ToolCallPending, ToolResultReady
from toolwire.core.json_forms import from_json
from toolwire.core.storage import reading
from toolwire.loop import RunState
from toolwire.runtime.jsonio import JsonObject
from toolwire.temporal.log import Log, batch_name
from toolwire.temporal.outputs import typed_output


class Follower:
    """One subscriber's place in a log."""

    def __init__(self, log: Log, output: Any) -> None:
        self._log = log
        self._output = output
        self._batches = 0
        self._known_length = 0

    def expect(self, length: int) -> None:
        """Learn that the log has so many records, so that a gap is not taken for its end."""
        self._known_length = length

    async def read(self) -> list[Event] | None:
        """The events of the next record or batch; `None` if there is none yet."""
        log = self._log
        record = await log.fetch(log.length, required=log.length < self._known_length)
        with reading("The run's events are damaged"):
            if record and self._batches >= record["batches"]:
                return self._apply(record)
            name = batch_name(log.length, self._batches)
            if (batch := await (log.folder.require if record else log.folder.get)(name)) is None:
                return None
            self._batches += 1
            return [*map(from_json, batch["events"])]

    def _apply(self, record: JsonObject) -> list[Event]:
        log, before, is_first = self._log, self._log.state, not self._log.length
        log.apply(record)
        self._batches = 0
        if is_first:  # The opening state gives no events, except for calls that wait.
            waiting = (c.call for c in log.state.calls if c.status == "deferred")
            return [*map(ToolCallPending, waiting)]
        return [*map(from_json, record["events"]), *self._implied(before, log.state)]

    def _implied(self, before: RunState, after: RunState) -> Iterator[Event]:
        new_steps = after.steps[len(before.steps) :]
        for response in (step.response for step in new_steps if not step.rejected):
            outputs = [typed_output(value, self._output) for value in self._log.notes.output]
            yield from map(ToolCallDone, response.tool_calls)
            yield ResponseDone(evolve(response, outputs=tuple(outputs)))
        for index, now in enumerate(after.calls):
            if new_steps or now.status != before.calls[index].status:
                if now.result:
                    yield ToolResultReady(now.call, now.result)
                elif now.status == "deferred":
                    yield ToolCallPending(now.call)
