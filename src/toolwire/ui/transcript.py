"""Folds a run's events into what a page shows. No I/O.

Goal: a reload shows what the page showed live, and neither shows what the browser may not see.

Plan: both come from this one fold. Live, a reply arrives as deltas and then whole. In a run's
history it arrives only whole, and is put through the same methods as deltas are. A run's messages
are not used, since compaction and hooks rewrite them. Only named fields are copied out of events,
so signatures and errors' text cannot get through.

Deltas can split a reply into more passages than the whole reply has, as when text resumes after a
call. So a passage's position must not affect the id of a call, or of anything in a later reply.
"""

import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal, TypeAlias, TypeVar

from toolwire.core import checks
from toolwire.core import events as ev
from toolwire.core.messages import Message
from toolwire.core.parts import Media, Reasoning, Refusal, Text, ToolCall, ToolResult
from toolwire.errors import DecodeError, ToolwireError
from toolwire.loop.calls import EDITED_NOTE
from toolwire.plain import to_plain
from toolwire.runs.events import MessagesAdded, RunEvent, ToolCallDecided, TurnEnded
from toolwire.runtime import jsonio
from toolwire.ui.turns import (
    Attachment,
    Began,
    Call,
    CallState,
    Change,
    Ended,
    Grew,
    Handoff,
    Item,
    Passage,
    Result,
    Retracted,
    Source,
    Step,
    Turn,
    Updated,
    url_of,
    web_url,
)

ItemT = TypeVar("ItemT", bound=Item)

ToolNames: TypeAlias = Collection[str] | bool
"""Tools by name, or `True` for all of them."""


def check_names(owner: object, **arguments: ToolNames) -> None:
    """Refuse anything but `ToolNames`. One string would be taken for its letters."""
    for name, value in arguments.items():
        is_list = isinstance(value, Collection) and not isinstance(value, str)
        if not isinstance(value, bool) and not (is_list and all(isinstance(n, str) for n in value)):
            raise checks.wrong_type(owner, name, "a list of tools' names, or True", value)


def among(names: ToolNames, name: str) -> bool:
    """Whether `names` covers this tool."""
    return names if isinstance(names, bool) else name in names


def _ignore(change: Change) -> None:
    pass


class Transcript:
    """A chat as a browser may see it.

    Args:
        history: The events so far, from a stored run's `history()`.
        hide_arguments: Tools whose arguments are shown as `{}`.
        hide_results: Tools whose results are shown as null, and whose progress is not shown.
    """

    def __init__(
        self,
        history: Iterable[RunEvent] = (),
        *,
        hide_arguments: ToolNames = False,
        hide_results: ToolNames = False,
    ) -> None:
        checks.argument(self, "history", history, Iterable, "a list of events")
        check_names(self, hide_arguments=hide_arguments, hide_results=hide_results)
        self._hide_arguments, self._hide_results = hide_arguments, hide_results
        self.turns: list[Turn] = []
        self.keys: list[str | None] = []  # Of every turn, also those that were replaced.
        self._show: Callable[[Change], None] = _ignore
        self._step: Step | None = None  # Of the reply under way, once that has shown something.
        self._draft: list[Item] = []  # What that reply has shown.
        self._passage: Passage | None = None
        self._deferred: dict[str, tuple[ev.ToolCallPending, Call | None]] = {}
        for event in history:
            self.add(event)

    @property
    def turn(self) -> Turn:
        """The latest turn. A run that is not stored announces none, so it gets one here."""
        if not self.turns:
            self.turns.append(Turn(f"answer-{uuid.uuid4().hex}"))
        return self.turns[-1]

    def add(self, event: RunEvent, show: Callable[[Change], None] = _ignore) -> None:
        """Take the next event. `show` gets each change as it is made, before the next one."""
        self._show = show
        match event:
            case ev.TextDelta() | ev.RefusalDelta():
                self._write("text", event.text)
            case ev.ReasoningDelta():
                self._write("reasoning", event.text)
            case ev.ToolCallStarted():
                self._begin_call(event.id, event.name)
            case ev.ToolCallDelta():
                self._write_arguments(event.id, event.text)
            case ev.StepRestarted():
                self._retract()
            case ev.ResponseDone() if event.rejected:
                self._retract()
            case MessagesAdded():
                self._begin_turn(event)
            case TurnEnded("stopped") if self.turn.failed:
                pass  # The stop only gave up the calls that the failure had left open.
            case TurnEnded():
                self._end_turn(event.reason)
            case _:
                self._add_at_any_depth(event, None)

    def _add_at_any_depth(self, event: RunEvent, parent: Call | None) -> None:
        """A sub-agent's deltas are left out: its replies are shown whole, so none is retracted."""
        private = parent is not None and self._is_private(parent)
        match event:
            case ev.NestedEvent():
                if not private:
                    parent = self._find_or_show(event.call, parent)
                self._add_at_any_depth(event.event, parent)
            case ev.ResponseDone() if not (event.rejected or private):
                self._finish_reply(event.response.message, parent)
            case ev.HandedOff() if not private:
                self._append(Handoff(event.agent, parent=parent))
            case ev.ToolCallPending():
                self._deferred[event.call.id] = event, parent
            case ToolCallDecided():
                self._decide(event)
            case ev.ToolProgress():
                self._report(event)
            case ev.ToolResultReady():
                self._take_result(event.call, event.result)

    def _is_private(self, call: Call) -> bool:
        """A sub-agent's work would give away its task and its result."""
        return call.hides_output or among(self._hide_arguments, call.name)

    # Turns

    def _begin_turn(self, event: MessagesAdded) -> None:
        if self.turns and self.turn.status == "running":  # The reply under way follows the message.
            self._retract()
            self._close_turn("superseded")
        if event.replacing is not None:
            self.turns = list(takewhile(lambda turn: turn.key != event.replacing, self.turns))
            self._deferred.clear()
        self.keys.append(event.id)
        self.turns.append(Turn(f"answer-{len(self.keys)}", event.id, tuple(event.messages)))

    def _end_turn(self, reason: str) -> None:
        self._retract()
        if reason == "pending":
            for event, parent in self._deferred.values():
                self._ask(event, self._in_latest_turn(parent))
        else:
            for call in self.turn.calls.values():
                if call.state != "answered":
                    self._answer(self.turn, call, "interrupted", None)
        self._close_turn(reason)

    def _close_turn(self, status: str) -> None:
        if self._step:
            self.turn.items.remove(self._step)
            self.turn.numbered -= 1
        self._step, self.turn.status = None, status
        self._show(Ended(self.turn))

    def _append(self, item: ItemT) -> ItemT:
        turn = self.turn
        if not item.step:
            item.id, turn.numbered = f"{turn.answer_id}-{turn.numbered}", turn.numbered + 1
        turn.status = "running"
        turn.items.append(item)
        self._show(Began(item))
        return item

    # Replies

    def _append_to_reply(self, item: ItemT, parent: Call | None) -> ItemT:
        self._close_passage()
        self._step = self._step or self._append(Step(parent=parent))
        item.step, item.parent = self._step.id, parent
        item.id = item.id or f"{item.step}-{len(self._draft)}"
        self._draft.append(item)
        return self._append(item)

    def _write(
        self, kind: Literal["text", "reasoning"], text: str, parent: Call | None = None
    ) -> None:
        if text:
            if (passage := self._passage) is None or passage.kind != kind:
                passage = self._passage = self._append_to_reply(Passage(kind), parent)
            passage.pieces.append(text)
            self._show(Grew(passage, text))

    def _close_passage(self) -> None:
        if passage := self._passage:
            passage.pieces, passage.done, self._passage = [passage.text], True, None
            self._show(Updated(passage))

    def _close_reply(self) -> None:
        self._close_passage()
        self._step, self._draft = None, []

    def _retract(self) -> None:
        if dropped := self._draft:
            turn = self.turn
            turn.items = [item for item in turn.items if item not in dropped]
            turn.calls = {id: call for id, call in turn.calls.items() if call not in dropped}
            self._show(Retracted(dropped))
        self._draft, self._passage = [], None

    def _finish_reply(self, message: Message, parent: Call | None) -> None:
        """Show what the deltas have not shown. If they showed something else, begin again."""
        if not self._draft_leads_to(message):
            self._retract()
        shown = {"text": len(self._drafted("text")), "reasoning": len(self._drafted("reasoning"))}
        for part in message.parts:
            if isinstance(part, Text | Refusal | Reasoning):
                kind: Any = "reasoning" if isinstance(part, Reasoning) else "text"
                self._write(kind, part.text[shown[kind] :], parent)
                shown[kind] = max(0, shown[kind] - len(part.text))
            elif isinstance(part, ToolCall):
                call = self.turn.calls.get(part.id)
                if call is None or call.state != "writing":
                    call = self._begin_call(part.id, part.name, parent)
                self._set_arguments(call, part, "called")
        self._append_extras(message, parent)
        self._close_reply()

    def _drafted(self, kind: str) -> str:
        return "".join(i.text for i in self._draft if isinstance(i, Passage) and i.kind == kind)

    def _draft_leads_to(self, message: Message) -> bool:
        text = "".join(p.text for p in message.parts if isinstance(p, Text | Refusal))
        reasoning = "".join(p.text for p in message.parts if isinstance(p, Reasoning))
        calls = {(item.call_id, item.name) for item in self._draft if isinstance(item, Call)}
        return (
            text.startswith(self._drafted("text"))
            and reasoning.startswith(self._drafted("reasoning"))
            and calls <= {(call.id, call.name) for call in message.tool_calls}
        )

    def _append_extras(self, message: Message, parent: Call | None) -> None:
        """Files and sources come last, since only a whole reply has them all."""
        for part in message.parts:
            if isinstance(part, Media) and (url := url_of(part)):
                self._append_to_reply(Attachment(url, part.bare_type), parent)
        cited = [c for part in message.parts if isinstance(part, Text) for c in part.citations]
        for url, title in dict.fromkeys((web_url(c.url), c.title) for c in cited):
            if url or title:
                self._append_to_reply(Source(url, title), parent)

    # Calls

    def _begin_call(self, id: str, name: str, parent: Call | None = None) -> Call:
        hidden = among(self._hide_results, name) or bool(parent and self._is_private(parent))
        turn = self.turn
        item_id = f"{turn.answer_id}-call-{id}"
        call = Call(id, name, f"{turn.message_id}-{item_id}", id=item_id, hides_output=hidden)
        turn.calls[id] = self._append_to_reply(call, parent)
        return call

    def _write_arguments(self, id: str, text: str) -> None:
        call = self.turn.calls.get(id)
        if call and text and not among(self._hide_arguments, call.name):
            call.pieces.append(text)
            self._show(Grew(call, text))

    def _set_arguments(self, call: Call, source: ToolCall, state: CallState) -> None:
        if among(self._hide_arguments, call.name):
            call.arguments, text = {}, "{}"
        elif source.arguments is None:
            call.arguments = text = source.raw_arguments
        else:
            call.arguments, text = source.arguments, source.raw_arguments
            if _parsed(text) != call.arguments:  # The model wrote them in a strict schema's shape.
                text = jsonio.dumps(call.arguments).decode()
        call.pieces, call.state = [text], state
        self._show(Updated(call))

    def _find_or_show(self, source: ToolCall, parent: Call | None) -> Call:
        """The call in the latest turn. One that an earlier turn left open is moved there."""
        if (call := self.turn.calls.get(source.id)) is None:
            for turn in self.turns:
                turn.remove_call(source.id)
            call = self._begin_call(source.id, source.name, parent)
            self._set_arguments(call, source, "called")
            self._close_reply()
        return call

    def _in_latest_turn(self, call: Call | None) -> Call | None:
        """A sub-agent's call, moved with those above it if a message has come since."""
        if call is None:
            return None
        source = ToolCall(call.call_id, call.name, call.arguments)
        return self._find_or_show(source, self._in_latest_turn(call.parent))

    def _ask(self, event: ev.ToolCallPending, parent: Call | None) -> None:
        call = self._find_or_show(event.call, parent)
        if call.pending is None:
            call.pending, call.asked = event.call, event.needs == "approval"
            self._set_arguments(
                call, event.call, "needs_approval" if call.asked else "needs_answer"
            )
        while parent and parent.state != "waiting":
            parent.state = "waiting"
            self._show(Updated(parent))
            parent = parent.parent

    def _decide(self, event: ToolCallDecided) -> None:
        self._deferred.pop(event.call.id, None)
        self.turn.status = "running"
        if call := self.turn.calls.get(event.call.id):
            call.pending, call.approved, call.reason = None, event.approved, event.reason
            self._set_arguments(call, event.call, "decided" if call.asked else "called")

    def _report(self, event: ev.ToolProgress) -> None:
        call = self.turn.calls.get(event.call.id)
        if call and call.state in ("called", "decided") and not call.hides_output:
            with suppress(ToolwireError):  # It is not JSON.
                call.output = to_plain(event.value)
                self._show(Updated(call))

    def _take_result(self, source: ToolCall, result: ToolResult) -> None:
        self._deferred.pop(source.id, None)
        for turn in reversed(self.turns):
            if call := turn.calls.get(source.id):
                if turn.failed and result.outcome in ("declined", "interrupted"):
                    return  # The turn's end has shown it as interrupted.
                shown = result.outcome == "ok" and not call.hides_output
                self._answer(turn, call, result.outcome, _output(result) if shown else None)
                return

    def _answer(self, turn: Turn, call: Call, outcome: str, output: Any) -> None:
        is_new = not call.outcome
        call.state, call.pending, call.outcome, call.output = "answered", None, outcome, output
        result = Result(call, id=f"result-{call.id}", parent=call.parent)
        if is_new:
            turn.items.append(result)
        if turn is self.turn:
            turn.status = "running"
            self._show(Began(result))


def _parsed(text: str) -> Any:
    with suppress(DecodeError):
        return jsonio.loads(text)
    return text


def _output(result: ToolResult) -> Any:
    """A result as JSON. The note that tells the model of edited arguments is left out."""
    texts = [p.text for p in result.content if isinstance(p, Text)]
    text = "\n".join(text for text in texts if not text.startswith(EDITED_NOTE))
    media = [p for p in result.content if isinstance(p, Media)]
    if files := [{"mediaType": p.bare_type, "url": url} for p in media if (url := url_of(p))]:
        return {"text": text, "files": files}
    return _parsed(text) if text.startswith(("{", "[")) else text
