"""AG-UI 1.0.

Each response is one of AG-UI's runs, and must close whatever it opened. `MESSAGES_SNAPSHOT` is the
protocol's only way to correct what a client has, so it opens a stream that joins an answer, follows
a retraction, and ends a stream that asks the user something or in which arguments changed.
"""

import uuid
from collections.abc import Iterator
from typing import Any

from toolwire.core import checks
from toolwire.core.parts import Content, File, Image, Text
from toolwire.runtime import UNSET, Unset, WireModel, jsonio, unstructure
from toolwire.ui.posts import MAX_ITEMS, Answer, Approval, Post, PostError, read_as, upload
from toolwire.ui.stream import Stream
from toolwire.ui.transcript import Transcript
from toolwire.ui.turns import (
    Attachment,
    Began,
    Call,
    Change,
    Ended,
    Grew,
    Handoff,
    Item,
    Passage,
    Result,
    Retracted,
    Source,
    Turn,
    Updated,
)
from toolwire.wire import ag_ui as wire

_VERSION = "1.0"
_APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class AgUiStream(Stream):
    """Translates a run's events to AG-UI's. `thread_id` and `run_id` are those of the request."""

    def __init__(self, transcript: Transcript, thread_id: str, run_id: str = "") -> None:
        super().__init__(transcript)
        checks.arguments(self, str, "a string", thread_id=thread_id, run_id=run_id)
        self._thread_id, self._run_id = thread_id, run_id or uuid.uuid4().hex
        self._started = False
        self._is_stale = False  # The client has something that has changed since.
        self._arguments: dict[Call, list[str]] = {}  # What was sent of each unfinished call.
        self._subagents: list[Call] = []  # Those that this stream has started and not finished.

    @staticmethod
    def read(body: bytes) -> Post:
        request = read_as(wire.RunInput, body, "resume")
        messages = [read_as(wire.PostedMessage, m) for m in request.messages[-MAX_ITEMS:]]
        asks = bool(messages) and messages[-1].role == "user"
        user = read_as(wire.UserMessage, request.messages[-1], "content") if asks else None
        return Post(
            request.thread_id,
            request_id=request.run_id,
            message_id=user.id if user else None,
            content=_content(user) if user else (),
            if_known="repeat" if request.resume else "edit",
            approvals=[*map(_approval, request.resume or ())],
            decides_all=True,
            answers=[
                Answer(m.tool_call_id, m.error or m.content or "", is_error=bool(m.error))
                for m in messages
                if m.role == "tool" and m.tool_call_id
            ],
        )

    @staticmethod
    def messages(transcript: Transcript) -> list[dict[str, Any]]:
        return [unstructure(message) for turn in transcript.turns for message in _messages(turn)]

    def _opening(self, continuing: bool) -> Iterator[WireModel]:
        yield from self._run_started()
        turns = self._transcript.turns
        turn = self._transcript.turn
        # A new message usually changes nothing before it, but it may have ended a waiting turn.
        if turn.items or (len(turns) > 1 and turns[-2].status != "done"):
            yield self._snapshot()
        # The result of a call in an earlier turn reaches the client only in a snapshot.
        self._is_stale = any(not call.outcome for t in turns[-2:-1] for call in t.calls.values())
        for item in turn.items:
            if isinstance(item, Passage) and not item.done:
                yield from self._began(item)
            elif isinstance(item, Call) and item.state == "writing":
                yield from self._began(item)
                if text := "".join(item.pieces):  # The first delta replaces what the client has.
                    yield from self._chunks(Grew(item, text))

    def _run_started(self) -> Iterator[WireModel]:
        if not self._started:
            self._started = True
            yield wire.RunStarted(
                thread_id=self._thread_id, run_id=self._run_id, protocol_version=_VERSION
            )

    def _chunks(self, change: Change) -> Iterator[WireModel]:
        match change:
            case Grew(Passage() as passage, text):
                is_text = passage.kind == "text"
                yield wire.MessageContent(
                    type="TEXT_MESSAGE_CONTENT" if is_text else "REASONING_MESSAGE_CONTENT",
                    message_id=_message_id(passage),
                    delta=text,
                    subagent_run_id=_owner(passage),
                )
            case Grew(Call() as call, text):
                self._arguments[call].append(text)
                yield wire.ToolCallArgs(
                    tool_call_id=call.call_id, delta=text, subagent_run_id=_owner(call)
                )
            case Began(item):
                yield from self._start_subagent(item.parent)
                yield from self._began(item)
            case Updated(Passage() as passage):
                yield from _passage_end(passage)
            case Updated(Call() as call):
                yield from self._updated(call)
            case Retracted(items):
                yield from self._retracted(items)
            case Ended(turn):
                yield from self._ending(turn)

    def _began(self, item: Item) -> Iterator[WireModel]:
        owner = _owner(item)
        match item:
            case Passage():
                yield from _passage_start(item)
            case Call():
                self._arguments[item] = []
                yield wire.ToolCallStart(
                    tool_call_id=item.call_id,
                    tool_call_name=item.name,
                    parent_message_id=item.step,
                    subagent_run_id=owner,
                )
            case Result(call):
                yield from self._finish_subagent(call)
                message = _tool_message(item)
                yield wire.ToolCallResult(
                    message_id=message.id,
                    tool_call_id=message.tool_call_id,
                    content=message.content,
                    metadata=message.metadata,
                    subagent_run_id=owner,
                )
            case _ if activity := _activity(item):
                yield wire.ActivitySnapshot(
                    message_id=item.id,
                    activity_type=activity.activity_type,
                    content=activity.content,
                    subagent_run_id=owner,
                )

    def _updated(self, call: Call) -> Iterator[WireModel]:
        if call in self._arguments:
            sent, text = "".join(self._arguments[call]), "".join(call.pieces)
            if text.startswith(sent) and text != sent:
                yield from self._chunks(Grew(call, text[len(sent) :]))
            yield self._call_end(call)
            self._is_stale |= not text.startswith(sent)
        elif call.state in ("called", "decided") and call.output is not None:
            value = wire.ProgressValue(tool_call_id=call.call_id, value=call.output)
            yield wire.Progress(value=value)
        elif call.state == "decided":  # Its arguments may have been edited.
            self._is_stale = True

    def _call_end(self, call: Call) -> wire.ToolCallEnd:
        del self._arguments[call]
        return wire.ToolCallEnd(tool_call_id=call.call_id, subagent_run_id=_owner(call))

    def _retracted(self, items: list[Item]) -> Iterator[WireModel]:
        for item in items:
            if isinstance(item, Passage) and not item.done:
                yield from _passage_end(item)
            elif isinstance(item, Call) and item in self._arguments:
                yield self._call_end(item)
        snapshot = self._snapshot()
        # A snapshot without reasoning leaves the client's as it is, so that is emptied instead.
        if not any(isinstance(m, wire.ReasoningMessage) for m in snapshot.messages):
            thoughts = (i for i in items if isinstance(i, Passage) and i.kind == "reasoning")
            snapshot.messages += [wire.ReasoningMessage(id=i.id, content="") for i in thoughts]
        yield snapshot

    def _snapshot(self) -> wire.MessagesSnapshot:
        turns = self._transcript.turns
        return wire.MessagesSnapshot(messages=[m for turn in turns for m in _messages(turn)])

    def _start_subagent(self, call: Call | None) -> Iterator[WireModel]:
        if call and call not in self._subagents and call.state != "answered":
            yield from self._start_subagent(call.parent)
            self._subagents.append(call)
            yield wire.SubagentStarted(
                subagent_run_id=call.id,
                name=call.name,
                parent_tool_call_id=call.call_id,
                parent_subagent_run_id=_owner(call),
            )

    def _finish_subagent(self, call: Call) -> Iterator[WireModel]:
        if call in self._subagents:
            self._subagents.remove(call)
            if call.outcome not in ("", "ok"):
                yield wire.SubagentError(subagent_run_id=call.id, message=call.error_text)
            else:
                outcome = wire.Success() if call.outcome else wire.Suspended()
                yield wire.SubagentFinished(subagent_run_id=call.id, outcome=outcome)

    def _ending(self, turn: Turn) -> Iterator[WireModel]:
        if self._is_stale or turn.status == "pending":
            yield self._snapshot()
        if turn.failed:
            yield from self._failing()
            return
        for call in self._subagents[::-1]:
            yield from self._finish_subagent(call)
        yield wire.RunFinished(
            thread_id=self._thread_id,
            run_id=self._run_id,
            outcome=_outcome(turn),
            metadata=wire.Status(status=turn.status),
        )

    def _failing(self) -> Iterator[WireModel]:
        yield from self._run_started()
        yield wire.RunError(message=self.failure)


# Requests


def _content(message: wire.UserMessage) -> list[Content]:
    if isinstance(message.content, str):
        return [Text(message.content)]
    content: list[Content] = []
    for part in message.content:
        if isinstance(part, wire.TextPart):
            content += [Text(part.text)] if part.text else []
        elif isinstance(part, wire.MediaPart) and part.source.type == "data":
            name = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
            content.append(upload(part.source.value, name if isinstance(name, str) else None))
        else:
            raise PostError("A message holds text, and files whose source is their data.")
    return content


def _approval(entry: wire.ResumeEntry) -> Approval:
    if entry.status == "cancelled":
        return Approval(entry.interrupt_id, approved=False)
    if entry.status != "resolved" or entry.payload is UNSET:
        raise PostError('An interrupt is "cancelled", or "resolved" with {"approved": true/false}.')
    said = read_as(wire.Approval, entry.payload)
    edited = None if said.edited_args is UNSET else said.edited_args
    return Approval(entry.interrupt_id, said.approved, said.reason or "", edited)


# Events


def _owner(item: Item) -> str | Unset:
    return item.parent.id if item.parent else UNSET


def _message_id(passage: Passage) -> str:
    """A reply's text and calls are one message. Reasoning is a message of its own."""
    return passage.step if passage.kind == "text" else passage.id


def _passage_start(passage: Passage) -> Iterator[WireModel]:
    ids: dict[str, Any] = {"message_id": _message_id(passage), "subagent_run_id": _owner(passage)}
    if passage.kind == "text":
        yield wire.MessageStart(type="TEXT_MESSAGE_START", role="assistant", **ids)
    else:
        yield wire.MessageBoundary(type="REASONING_START", **ids)
        yield wire.MessageStart(type="REASONING_MESSAGE_START", role="reasoning", **ids)


def _passage_end(passage: Passage) -> Iterator[WireModel]:
    ids: dict[str, Any] = {"message_id": _message_id(passage), "subagent_run_id": _owner(passage)}
    if passage.kind == "text":
        yield wire.MessageBoundary(type="TEXT_MESSAGE_END", **ids)
    else:
        yield wire.MessageBoundary(type="REASONING_MESSAGE_END", **ids)
        yield wire.MessageBoundary(type="REASONING_END", **ids)


def _outcome(turn: Turn) -> wire.Success | wire.Interrupted | wire.Cancelled:
    if turn.status == "stopped":
        return wire.Cancelled()
    if interrupts := [*map(_interrupt, turn.calls_in("needs_approval"))]:
        return wire.Interrupted(interrupts=interrupts)
    for_browser = [call.call_id for call in turn.calls_in("needs_answer")]
    return wire.Success(pending_tool_call_ids=for_browser or UNSET)


def _interrupt(call: Call) -> wire.Interrupt:
    return wire.Interrupt(
        id=call.approval_id,
        tool_call_id=call.call_id,
        response_schema=_APPROVAL_SCHEMA,
        subagent_run_id=_owner(call),
    )


# Messages


def _messages(turn: Turn) -> list[wire.Message]:
    """In the client's order: it puts a result after its call, and after activities that follow."""
    groups: list[list[wire.Message]] = [[_user_message(turn)] if turn.content else []]
    replies: dict[str, tuple[wire.AssistantMessage, list[wire.Message]]] = {}

    def reply_of(item: Item) -> wire.AssistantMessage:
        if item.step not in replies:
            reply = wire.AssistantMessage(id=item.step, subagent_run_id=_owner(item))
            groups.append([reply])
            replies[item.step] = reply, groups[-1]
        return replies[item.step][0]

    for item in turn.items:
        owner = _owner(item)
        match item:
            case Passage(kind="reasoning"):
                thought = wire.ReasoningMessage(
                    id=item.id, content=item.text, subagent_run_id=owner
                )
                groups.append([thought])
            case Passage():
                reply = reply_of(item)
                reply.content = (reply.content or "") + item.text
            case Call():
                function = wire.Function(name=item.name, arguments="".join(item.pieces))
                reply, call = reply_of(item), wire.ToolCall(id=item.call_id, function=function)
                reply.tool_calls = [*(reply.tool_calls or ()), call]
            case Result():
                replies[item.call.step][1].append(_tool_message(item))
            case _ if activity := _activity(item):
                groups[-1].append(activity)
    return [message for group in groups for message in group]


def _user_message(turn: Turn) -> wire.UserMessage:
    match turn.content:
        case [Text(text)]:
            return wire.UserMessage(id=turn.message_id, content=text)
        case content:
            return wire.UserMessage(id=turn.message_id, content=[*map(_user_part, content)])


def _user_part(part: Content) -> wire.ContentPart:
    if isinstance(part, Text):
        return wire.TextPart(text=part.text)
    kind, value = ("url", part.url) if part.url else ("data", part.base64())
    return wire.MediaPart(
        type="image" if isinstance(part, Image) else "document",
        source=wire.Source(type=kind, value=value, mime_type=part.bare_type),
        metadata={"filename": part.filename} if isinstance(part, File) and part.filename else UNSET,
    )


def _tool_message(result: Result) -> wire.ToolMessage:
    return wire.ToolMessage(
        id=result.id,
        tool_call_id=result.call.call_id,
        content=_result_text(result.call),
        metadata=wire.Outcome(outcome=result.call.outcome),
        subagent_run_id=_owner(result),
    )


def _result_text(call: Call) -> str:
    if call.outcome != "ok":
        return call.error_text
    return call.output if isinstance(call.output, str) else jsonio.dumps(call.output).decode()


def _activity(item: Item) -> wire.ActivityMessage | None:
    """What AG-UI has no message for."""
    content: dict[str, Any]
    match item:
        case Source():
            kind, content = "source", {"url": item.url, "title": item.title}
        case Attachment():
            kind, content = "file", {"url": item.url, "mediaType": item.media_type}
        case Handoff():
            kind, content = "handoff", {"agent": item.agent}
        case _:
            return None
    return wire.ActivityMessage(
        id=item.id, activity_type=kind, content=content, subagent_run_id=_owner(item)
    )
