"""What the inbox's commands and decisions do to a run. This needs no agent, and does no I/O."""

from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from attrs import evolve

from toolwire.core.events import Event, NestedEvent, StepRestarted, ToolResultReady
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.errors import RunCancelledError
from toolwire.loop import OpenCall, RunState
from toolwire.runs.events import (
    Ending,
    MessagesAdded,
    RunEvent,
    ToolCallDecided,
    TurnEnded,
    pending_event,
)
from toolwire.runs.inbox import Command, Verdict, can_stop
from toolwire.runs.log import Notes
from toolwire.runs.outcomes import write_error
from toolwire.runtime.jsonio import JsonObject

Path: TypeAlias = tuple[ToolCall, ...]
"""The calls that started the sub-agents above a call, outermost first."""


class Change(NamedTuple):
    """A run's next state and notes, and the events that go with them."""

    state: RunState
    notes: Notes
    events: list[RunEvent]


def opening_events(state: RunState, message_id: str | None) -> list[RunEvent]:
    """The events of a run's first record."""
    return [MessagesAdded(tuple(state.messages), message_id), *pending_events(state)]


def pending_events(state: RunState) -> Iterator[Event]:
    """An event for each call that waits for a decision."""
    for path, each in open_calls(state):
        if each.status == "deferred":
            yield _nested(path, pending_event(each))


def end_turn(
    state: RunState, notes: Notes, ending: Ending, error: JsonObject | None = None
) -> Change:
    """Note that the turn has ended, or waits for decisions."""
    notes = evolve(notes, ending=ending, error=error, not_before=0, unable_since=0)
    return Change(state, notes, [TurnEnded(ending)])


def carry_out(state: RunState, notes: Notes, command: Command) -> Change:
    """Take the inbox's next command."""
    notes = evolve(notes, messages_taken=notes.messages_taken + 1)
    has_ended = notes.ending not in (None, "pending")
    if command.kind == "add" and not is_repeat(state, command):
        return _add(state, notes, command)
    if command.kind == "stop" and can_stop(state, notes):
        return _stop(state, notes)
    if command.kind == "cancel" and not has_ended:
        error = write_error(RunCancelledError("The run was cancelled."), [])
        return end_turn(state, notes, "cancelled", error)
    if command.kind == "resume" and (notes.error or not has_ended):
        return Change(evolve(state, retries=0, failures=0), _reopened(notes), [])
    return Change(state, notes, [])


def decide(state: RunState, notes: Notes, verdicts: Mapping[str, Verdict]) -> Change:
    """Take the decisions about pending calls."""
    before = state
    events: list[RunEvent] = []
    for call in (each.call for each in before.waiting if each.call.id in verdicts):
        verdict = verdicts[call.id]
        if isinstance(verdict, ToolResult):
            state = state.answer(call.id, verdict)
        elif isinstance(verdict, ToolCall):
            edited = verdict.raw_arguments if verdict.arguments is None else verdict.arguments
            state = state.approve(call.id, edited)
            events.append(ToolCallDecided(verdict, True))
        elif verdict is True:
            state = state.approve(call.id)
            events.append(ToolCallDecided(call, True))
        else:
            state = state.decline(call.id, verdict or "")
            events.append(ToolCallDecided(call, False, verdict or ""))
    return Change(state, _reopened(notes), [*events, *_new_results(before, state)])


def open_calls(state: RunState, path: Path = ()) -> Iterator[tuple[Path, OpenCall]]:
    """The calls of the latest reply, and those of the sub-agents that they started."""
    for each in state.calls:
        if each.status == "delegated":
            yield from open_calls(state.nested[each.call.id], (*path, each.call))
        yield path, each


def is_repeat(state: RunState, command: Command) -> bool:
    """Whether the run already has this command's messages, as after a double click."""
    ids = {given.id for given in state.inputs if given.id is not None}
    return command.id in ids and command.replacing not in ids


def _add(state: RunState, notes: Notes, command: Command) -> Change:
    turns = {given.id: given.turn for given in state.inputs if given.id is not None}
    events: list[RunEvent] = []
    replacing = command.replacing if command.replacing in turns else None
    if command.interrupts and notes.ending in (None, "pending"):
        state, notes, events = _stop(state, notes)
    if replacing is not None:
        # Messages that were added earlier in the same turn are not the ones being replaced.
        same_turn = [given for given in state.inputs if given.turn == turns[replacing]]
        state = state.rewind(turns[replacing])
        for given in takewhile(lambda given: given.id != replacing, same_turn):
            state = state.add(given.messages, id=given.id)
    events.append(MessagesAdded(command.messages, command.id, replacing))
    if notes.error:
        state = evolve(state, retries=0, failures=0)
        if len(state.results) == len(state.calls):  # Nothing is left open, so a new turn begins.
            state = state.stop()
    return Change(state.add(command.messages, id=command.id), _reopened(notes), events)


def _stop(state: RunState, notes: Notes) -> Change:
    stopped = state.stop()
    # The text of a reply that an earlier worker broke off is not in the state, so it is withdrawn.
    withdrawn = [StepRestarted("RunError")] if notes.broke_off else []
    _, notes, ended = end_turn(stopped, evolve(notes, broke_off=False), stopped.stop_reason)
    return Change(stopped, notes, [*withdrawn, *_new_results(state, stopped), *ended])


def _reopened(notes: Notes) -> Notes:
    return evolve(notes, ending=None, error=None) if notes.ending else notes


def _new_results(before: RunState, after: RunState) -> Iterator[Event]:
    """An event for each open call of `before` that has a result in `after`."""
    results: dict[Path, dict[str, ToolResult]] = {}
    for path, each in open_calls(before):
        if path not in results:
            owner = reduce(lambda state, call: state.nested[call.id], path, after)
            results[path] = {r.call_id: r for r in owner.results or owner.steps[-1].results}
        if not each.result and (result := results[path].get(each.call.id)):
            yield _nested(path, ToolResultReady(each.call, result))


def _nested(path: Path, event: Event) -> Event:
    for call in reversed(path):
        event = NestedEvent(call, event)
    return event
