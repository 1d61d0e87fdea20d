"""Reads records of format version 1, which kept some of the state in notes and implied events."""

from attrs import evolve

from toolwire.core.definitions import full_name
from toolwire.core.events import ResponseDone, ToolCallDone, ToolResultReady
from toolwire.loop import RunState
from toolwire.runs.events import MessagesAdded, RunEvent, TurnEnded, pending_event
from toolwire.runtime.jsonio import JsonObject


def upgrade(
    before: RunState, state: RunState, notes: JsonObject, number: int
) -> tuple[RunState, JsonObject, list[RunEvent]]:
    """The state, the changed notes and the further events that the record would have today."""
    notes = dict(notes)
    changes = notes.pop("changes", before.changes.get(""))
    without_handler = notes.pop("without_handler", None)
    if without_handler is None:
        without_handler = [full_name(c.call) for c in before.calls if c.needs == "answer"]
    state = evolve(
        state,
        changes={"": changes} if changes else {},
        retries=notes.pop("retries", before.retries),
        failures=notes.pop("failures", before.failures),
        hooks_done=("*",) * notes.pop("hooks_done", len(before.hooks_done)),
        calls=tuple(
            evolve(c, needs="answer") if full_name(c.call) in without_handler else c
            for c in state.calls
        ),
    )
    if not number:
        opening = MessagesAdded(tuple(state.messages))
        return state, notes, [opening, *map(pending_event, state.waiting)]
    events = _implied(before, state)
    notes["ending"] = None if state.stop_reason == "unfinished" else state.stop_reason
    if notes["ending"] and state.stop_reason != before.stop_reason:
        events.append(TurnEnded(state.stop_reason))
    return state, notes, events


def decision_names(state: RunState) -> dict[str, str]:
    """By call id, the names under which callers stored their decisions."""
    steps = len(state.steps)
    return {c.call.id: f"decisions/{steps}-{index}" for index, c in enumerate(state.calls)}


def _implied(before: RunState, after: RunState) -> list[RunEvent]:
    events: list[RunEvent] = []
    if added := after.queued[len(before.queued) :]:
        events.append(MessagesAdded(added))
    new_steps = after.steps[len(before.steps) :]
    for response in (step.response for step in new_steps if not step.rejected):
        events += [*map(ToolCallDone, response.tool_calls), ResponseDone(response)]
    for index, now in enumerate(after.calls):
        if new_steps or now.status != before.calls[index].status:
            if now.result:
                events.append(ToolResultReady(now.call, now.result))
            elif now.status == "deferred":
                events.append(pending_event(now))
    return events
