"""The AI SDK's UI message stream, for `useChat` in versions 6 and 7.

A request does not say which version sent it. So only chunks that both know are sent, with one
exception: `reset-step`, the only way to retract text. Version 6 fails on that, which is better than
showing an abandoned reply as part of the answer.

A sub-agent's calls are tool parts like any other, so that the user can approve them.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

from attrs import evolve

from toolwire.core.parts import Content, File, Text
from toolwire.runtime import UNSET, Unset, WireModel, jsonio, unstructure
from toolwire.ui.posts import Answer, Approval, Post, PostError, read_as, upload_from_url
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
    Step,
    Turn,
    Updated,
    url_of,
)
from toolwire.wire import ai_sdk as wire

_Tags: TypeAlias = dict[str, Any]
_STARTS: _Tags = {"text": "text-start", "reasoning": "reasoning-start"}
_DELTAS: _Tags = {"text": "text-delta", "reasoning": "reasoning-delta"}
_ENDS: _Tags = {"text": "text-end", "reasoning": "reasoning-end"}
_FINISH_REASONS = {"done": "stop", "pending": "tool-calls", "cut_off": "length"}
_TOOL_STATES = {
    "writing": "input-streaming",
    "needs_approval": "approval-requested",
    "decided": "approval-responded",
    "waiting": "output-available",
    "ok": "output-available",
    "declined": "output-denied",
    "error": "output-error",
    "interrupted": "output-error",
}
# `useChat` sends decisions only once every other call has an output, so a sub-agent gets this one.
_WAITING = {"waiting": True}


class AiSdkStream(Stream):
    """Translates a run's events to the AI SDK's UI message stream."""

    headers = {**Stream.headers, "x-vercel-ai-ui-message-stream": "v1"}  # noqa: RUF012
    _last_bytes = b"data: [DONE]\n\n"
    _in_step = False

    @staticmethod
    def read(body: bytes) -> Post:
        request = read_as(wire.ChatRequest, body)
        if not (last := request.messages[-1] if request.messages else request.message):
            raise PostError("The request has no message.")
        message = read_as(wire.PostedMessage, last, "parts")
        if message.role == "assistant":
            return _decisions(request.id, message)
        if message.role != "user":
            raise PostError("The last message must be the user's, or hold the user's decisions.")
        post = Post(request.id, message_id=message.id, content=[*_content(message)])
        if request.trigger == "regenerate-message":
            return evolve(post, if_known="regenerate")
        return evolve(post, if_known="edit") if request.message_id == message.id else post

    @staticmethod
    def messages(transcript: Transcript) -> list[dict[str, Any]]:
        return [unstructure(message) for turn in transcript.turns for message in _messages(turn)]

    def _opening(self, continuing: bool) -> Iterator[WireModel]:
        turn = self._transcript.turn
        yield wire.Start(message_id=turn.answer_id, message_metadata=_metadata("running"))
        for item in () if continuing else turn.items:
            yield from self._began(item)
            if isinstance(item, Call) and item.state != "writing":
                yield from _replayed(item)
            elif isinstance(item, Passage | Call):
                yield from self._chunks(Grew(item, "".join(item.pieces)))
                if isinstance(item, Passage) and item.done:
                    yield from self._chunks(Updated(item))

    def _chunks(self, change: Change) -> Iterator[WireModel]:
        match change:
            case Grew(Passage(parent=None) as passage, text):
                yield wire.TextDelta(type=_DELTAS[passage.kind], id=passage.id, delta=text)
            case Grew(Call() as call, text):
                yield wire.ToolInputDelta(tool_call_id=call.call_id, input_text_delta=text)
            case Began(item):
                yield from self._began(item)
            case Updated(Passage(parent=None) as passage):
                yield wire.TextBoundary(type=_ENDS[passage.kind], id=passage.id)
            case Updated(Passage() as passage):
                yield from _part(passage)
            case Updated(Call() as call):
                yield from _updated(call)
            case Retracted():
                yield wire.ResetStep()
            case Ended(turn):
                yield from self._ending(turn)

    def _began(self, item: Item) -> Iterator[WireModel]:
        match item:
            case Step(parent=None):
                yield from self._finish_step()
                self._in_step = True
                yield wire.StartStep()
            case Passage(parent=None):
                yield wire.TextBoundary(type=_STARTS[item.kind], id=item.id)
            case Call():
                yield wire.ToolInputStart(
                    tool_call_id=item.call_id,
                    tool_name=item.name,
                    provider_executed=True,
                    tool_metadata=_parent(item),
                )
            case Result(call):
                if call.outcome == "declined" and not call.asked:  # A denial must have an approval.
                    yield _approval_request(call)
                yield _result(call)
            case Source() | Attachment() | Handoff():
                yield from _part(item)

    def _finish_step(self) -> Iterator[WireModel]:
        if self._in_step:
            yield wire.FinishStep()

    def _ending(self, turn: Turn) -> Iterator[WireModel]:
        yield from self._finish_step()
        if turn.failed:
            yield wire.MessageMetadata(message_metadata=_metadata(turn.status))
            yield from self._failing()
        else:
            reason = _FINISH_REASONS.get(turn.status, "other")
            yield wire.Finish(finish_reason=reason, message_metadata=_metadata(turn.status))

    def _failing(self) -> Iterator[WireModel]:
        yield wire.Error(error_text=self.failure)


# Requests


def _content(message: wire.PostedMessage) -> Iterator[Content]:
    for part in message.parts:
        if part.type == "text" and isinstance(part.text, str):
            if part.text:
                yield Text(part.text)
        elif part.type == "file":
            yield upload_from_url(part.url or "", part.filename or None)
        elif part.type == "text":
            raise PostError("A text part has no text.")


def _decisions(chat: str, message: wire.PostedMessage) -> Post:
    approvals, answers = [], []
    for part in message.parts:
        if part.state == "approval-responded":
            if not part.approval or not isinstance(part.approval.approved, bool):
                raise PostError("A decision needs an approval with `approved`: true or false.")
            said = part.approval
            approvals.append(Approval(said.id, said.approved is True, said.reason or ""))
        elif part.state == "output-available" and part.tool_call_id:
            answers.append(Answer(part.tool_call_id, None if part.output is UNSET else part.output))
        elif part.state == "output-error" and part.tool_call_id:
            answers.append(Answer(part.tool_call_id, part.error_text or "", is_error=True))
    return Post(chat, approvals=approvals, answers=answers, answer_id=message.id)


# Chunks of a call


def _updated(call: Call) -> Iterator[WireModel]:
    if call.state == "waiting":
        yield _output(call, _WAITING)
    elif call.output is not None:
        yield _output(call, call.output, preliminary=True)
    elif call.state != "decided":  # The browser that decided has set that state itself.
        yield _input(call)
        if call.state == "needs_approval":
            yield _approval_request(call)


def _replayed(call: Call) -> Iterator[WireModel]:
    """A call that the browser has not seen yet, without its result.

    Version 6 has no chunk for a decision, and a result whose approval is undecided fails
    `validateUIMessages`. So an approved call gets no approval. A denial must have one.
    """
    yield _input(call)
    if call.state == "needs_approval" or (call.asked and call.outcome == "declined"):
        yield _approval_request(call)
    if call.state == "waiting" or (call.output is not None and call.state != "answered"):
        yield from _updated(call)


def _input(call: Call) -> wire.ToolInputAvailable:
    return wire.ToolInputAvailable(
        tool_call_id=call.call_id,
        tool_name=call.name,
        input=_parsable(call.arguments),
        provider_executed=call.state != "needs_answer",
    )


def _approval_request(call: Call) -> wire.ToolApprovalRequest:
    return wire.ToolApprovalRequest(approval_id=call.approval_id, tool_call_id=call.call_id)


def _output(call: Call, output: Any, preliminary: bool | Unset = UNSET) -> wire.ToolOutputAvailable:
    return wire.ToolOutputAvailable(
        tool_call_id=call.call_id,
        output=_parsable(output),
        preliminary=preliminary,
        provider_executed=True,
    )


def _parsable(value: Any) -> Any:
    """`value`, or its JSON text if it has a key on which the client's parser ends the stream."""
    text = jsonio.dumps(value)
    is_refused = b'"__proto__":' in text or (b'"constructor":' in text and b'"prototype":' in text)
    return text.decode() if is_refused else value


def _result(call: Call) -> WireModel:
    if call.outcome == "ok":
        return _output(call, call.output)
    if call.outcome == "declined":
        return wire.ToolOutputDenied(tool_call_id=call.call_id)
    return wire.ToolOutputError(
        tool_call_id=call.call_id, error_text=call.error_text, provider_executed=True
    )


# Messages


def _messages(turn: Turn) -> Iterator[wire.UIMessage]:
    if content := turn.content:
        yield wire.UIMessage(id=turn.message_id, role="user", parts=[*map(_user_part, content)])
    parts = [part for item in turn.items for part in _part(item)]
    metadata = _metadata(turn.status)
    yield wire.UIMessage(id=turn.answer_id, role="assistant", metadata=metadata, parts=parts)


def _metadata(status: str) -> wire.Metadata:
    return wire.Metadata(status=status)


def _user_part(part: Content) -> wire.Part:
    if isinstance(part, Text):
        return wire.TextPart(text=part.text)
    name = part.filename if isinstance(part, File) else None
    return wire.File(url=url_of(part) or "", media_type=part.bare_type, filename=name or UNSET)


def _part(item: Item) -> Iterator[Any]:
    """An item's part, if it has one. Sources, files and data parts also serve as chunks."""
    match item:
        case Step(parent=None):
            yield wire.StepStartPart()
        case Passage(parent=Call() as parent):
            data = wire.SubagentData(
                parent_tool_call_id=parent.call_id, kind=item.kind, text=item.text
            )
            yield wire.SubagentText(data=data)
        case Passage():
            state = "done" if item.done else "streaming"
            if item.kind == "text":
                yield wire.TextPart(text=item.text, state=state)
            else:
                yield wire.ReasoningPart(id=item.id, text=item.text, state=state)
        case Call():
            yield _tool_part(item)
        case Source(url=str(url)):
            yield wire.SourceUrl(source_id=item.id, url=url, title=item.title or UNSET)
        case Source(title=str(title)):
            yield wire.SourceDocument(source_id=item.id, media_type="text/plain", title=title)
        case Attachment():
            yield wire.File(url=item.url, media_type=item.media_type)
        case Handoff(parent=None):
            yield wire.Handoff(data=wire.HandoffData(agent=item.agent))


def _tool_part(call: Call) -> wire.ToolPart:
    key = call.outcome if call.state == "answered" else call.state
    part = wire.ToolPart(
        type=f"tool-{call.name}",
        tool_call_id=call.call_id,
        state=_TOOL_STATES.get(key, "input-available"),
        input=UNSET if call.state == "writing" else _parsable(call.arguments),
        provider_executed=call.state != "needs_answer",
        tool_metadata=_parent(call),
    )
    if part.state == "output-available":
        part.output = _WAITING if call.state == "waiting" else _parsable(call.output)
    elif part.state == "output-error":
        part.error_text = call.error_text
    if call.state == "needs_approval":
        part.approval = wire.Approval(id=call.approval_id)
    elif call.outcome == "declined" or call.approved is False:
        reason = call.reason or UNSET
        part.approval = wire.Approval(id=call.approval_id, approved=False, reason=reason)
    elif call.asked and call.approved:
        part.approval = wire.Approval(id=call.approval_id, approved=True)
    return part


def _parent(call: Call) -> wire.Parent | Unset:
    return wire.Parent(parent_tool_call_id=call.parent.call_id) if call.parent else UNSET
