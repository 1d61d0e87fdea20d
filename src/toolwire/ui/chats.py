"""Chats as stored runs: who owns one, what a post may do to it, and following its answer.

Everything is decided from the store. A post is checked whole before any of it takes effect.
"""

import asyncio
import hashlib
import logging
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import Any, TypeAlias

from attrs import define, field, frozen

from toolwire.core import events as ev
from toolwire.core.messages import Message
from toolwire.core.parts import Text
from toolwire.errors import RequestError, ToolwireError
from toolwire.runs import BaseRuns, StoredRun, TurnEnded
from toolwire.runs.events import RunEvent
from toolwire.runtime import jsonio
from toolwire.ui.posts import Approval, Post, PostError
from toolwire.ui.stream import Stream
from toolwire.ui.transcript import ToolNames, Transcript, among
from toolwire.ui.turns import Call, Turn

log = logging.getLogger("toolwire")

_TITLE_LENGTH = 80
_ERROR_SECONDS = 5  # Bounds the wait for an error, in case another turn has begun meanwhile.
_LONG_HISTORY = 1000  # Events. Folding more than this would hold up the other streams.
_FAILED = TurnEnded("failed")
_DELTAS = (ev.TextDelta, ev.ReasoningDelta, ev.RefusalDelta, ev.ToolCallStarted, ev.ToolCallDelta)

Action: TypeAlias = Callable[[], Awaitable[None]]
Explain: TypeAlias = Callable[[ToolwireError], str | None]


class DecisionError(PostError):
    """A decision that fits no call that waits for one."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 409)


def no_such_chat() -> PostError:
    """The same whether the chat is another user's or nobody's."""
    return PostError("There is no such chat.", 404)


@define
class Chat:
    """A chat as one request found it.

    Attributes:
        cursor: Where the run's events go on from `transcript`.
        added: The key of the message that this request has added.
        decided: The calls that this request has decided.
    """

    run: StoredRun[Any]
    transcript: Transcript
    cursor: int
    added: str | None = None
    decided: list[Call] = field(factory=list)
    _started: bool = False

    @property
    def is_running(self) -> bool:
        """Whether a turn is under way, or the run has yet to take its first message."""
        return not self.transcript.keys or self.transcript.turn.status == "running"

    async def relay(
        self, stream: Stream, deltas: bool, explain: Explain | None
    ) -> AsyncGenerator[bytes, None]:
        """The response's body. Events are read only as fast as the browser takes them."""
        try:
            if self._has_begun():
                if self.transcript.turn.failed:
                    await self._report_failure(stream, explain)
                yield self._start(stream)
            if not stream.closed:
                async with aclosing(self.run.follow(self.cursor)) as batches:
                    async for batch in batches:
                        if _FAILED in batch:
                            await self._report_failure(stream, explain)
                        yield b"".join([self._feed(stream, event, deltas) for event in batch])
                        if stream.closed:
                            break
        except Exception as error:
            # Only the class, since an error's text may quote the conversation.
            log.error("Following the run %r failed with %s.", self.run.id, type(error).__name__)
        yield stream.fail()

    def _start(self, stream: Stream) -> bytes:
        self._started = True
        return stream.start(continuing=bool(self.decided) and not self.added)

    def _feed(self, stream: Stream, event: RunEvent, deltas: bool) -> bytes:
        if self._is_skipped(event, deltas):
            return b""
        if self._started:
            return stream.feed(event)
        self.transcript.add(event)
        return self._start(stream) if self._has_begun() else b""

    async def _report_failure(self, stream: Stream, explain: Explain | None) -> None:
        try:
            await asyncio.wait_for(self.run.result(), _ERROR_SECONDS)
        except ToolwireError as error:
            log.warning("The run %r failed with %s.", self.run.id, type(error).__name__)
            stream.failure = (explain and explain(error)) or stream.failure
        except TimeoutError:
            pass

    def _has_begun(self) -> bool:
        keys = self.transcript.keys
        return self.added in keys if self.added else bool(keys)

    def _is_skipped(self, event: RunEvent, deltas: bool) -> bool:
        if type(event) is TurnEnded and event.reason == "pending":
            # The run may pause between two decisions of one request.
            return any(call.pending for call in self.decided)
        return not deltas and isinstance(event, _DELTAS)


@frozen(kw_only=True)
class Chats:
    """One user's chats with one agent."""

    runs: BaseRuns
    agent: str
    user: str | int
    new_transcript: Callable[[Sequence[RunEvent]], Transcript]
    editable: ToolNames

    @property
    def _prefix(self) -> str:
        """Starts the id of each run, so no id that a browser sends can name another user's."""
        return hashlib.sha256(jsonio.dumps([self.agent, str(self.user)])).hexdigest()[:32] + "-"

    async def find(self, id: str) -> StoredRun[Any] | None:
        """The chat's run, if there is one."""
        with suppress(RequestError):
            return await self.runs.get(self._prefix + id)
        return None

    async def open(self, id: str) -> Chat | None:
        """The chat, if there is one."""
        return await self._read(run) if (run := await self.find(id)) else None

    async def delete(self, id: str) -> None:
        """Cancel the chat's turn, and remove its run."""
        try:
            await self.runs.delete(self._prefix + id)
        except RequestError:
            raise no_such_chat() from None

    async def summaries(self, limit: int) -> list[dict[str, str]]:
        """The latest chats, newest first."""
        return [
            {"id": run.data["chat"], "title": run.data["title"], "updated": run.updated.isoformat()}
            for run in await self.runs.list(prefix=self._prefix, limit=limit)
        ]

    async def post(self, post: Post) -> Chat:
        """Carry out a post, or raise `PostError`. The chat is returned as it was before."""
        if (chat := await self.open(post.chat)) is None:
            return await self._start(post)
        turns = chat.transcript.turns
        known = next((t for t in turns if t.key and t.message_id == post.message_id), None)
        if known and (post.if_known == "repeat" or (post.request_id and known.key == _key(post))):
            if known is not turns[-1]:
                raise PostError("The chat has gone on since this message. Reload it.", 409)
            actions = self._decisions(chat, post)
        elif known:
            actions = self._replacement(chat, post, known)
        elif post.message_id:
            actions = self._decisions(chat, post) + self._addition(chat, post)
        else:
            actions = self._decisions(chat, post)
        try:
            for action in actions:
                await action()
        except RequestError:
            raise PostError("Another request has changed the chat. Reload it.", 409) from None
        return chat

    async def _read(self, run: StoredRun[Any]) -> Chat:
        events, cursor = await run.history()
        if len(events) > _LONG_HISTORY:
            return Chat(run, await asyncio.to_thread(self.new_transcript, events), cursor)
        return Chat(run, self.new_transcript(events), cursor)

    async def _start(self, post: Post) -> Chat:
        if post.approvals:
            raise DecisionError("No call is waiting for this decision.")
        if not post.message_id:
            raise no_such_chat()
        title = next((p.text.strip() for p in post.content if isinstance(p, Text)), "")
        data = {"user": self.user, "chat": post.chat, "title": title[:_TITLE_LENGTH]}
        message, id = Message.user(post.content), self._prefix + post.chat
        try:
            run = await self.runs.start(
                self.agent, message, id=id, data=data, message_id=_key(post)
            )
        except RequestError:
            if await self.find(post.chat) is None:
                raise
            raise PostError("Another request has begun this chat. Reload it.", 409) from None
        return await self._read(run)

    def _addition(self, chat: Chat, post: Post) -> list[Action]:
        chat.added = _key(post)
        if chat.added in chat.transcript.keys:
            raise PostError("This message was removed by an edit. Reload the chat.", 409)
        message = Message.user(post.content)
        if any(approval.approved for approval in post.approvals):
            return [partial(chat.run.add, message, id=chat.added)]  # It follows the results.
        _require_idle(chat)
        turn = chat.transcript.turn
        # Stopping gives up the calls that were left open, so that the new message runs none.
        stop = turn.failed or turn.status == "pending"
        return [partial(chat.run._add_at, chat.cursor, message, chat.added, stop=stop)]

    def _replacement(self, chat: Chat, post: Post, turn: Turn) -> list[Action]:
        messages, attempt = list(turn.messages), turn.answer_id  # Two clicks regenerate once.
        if post.if_known == "edit":
            attempt = post.request_id or uuid.uuid4().hex
            messages = [*(m for m in messages if m.role != "user"), Message.user(post.content)]
        chat.added = f"{post.message_id}\n{attempt}"
        if chat.added in chat.transcript.keys:
            raise PostError("This request was carried out already. Reload the chat.", 409)
        _require_idle(chat)
        return [partial(chat.run.add, messages, id=chat.added, replacing=turn.key)]

    def _decisions(self, chat: Chat, post: Post) -> list[Action]:
        turn, actions = chat.transcript.turn, {}
        asked = {call.approval_id: call for call in turn.calls.values() if call.asked}
        for approval in post.approvals:
            if (call := asked.get(approval.id)) is None or call in actions:
                raise DecisionError("No call is waiting for this decision.")
            if call.state == "needs_approval":
                actions[call] = self._approval(chat.run, call, approval)
            elif bool(call.approved) != approval.approved:
                raise DecisionError("The call was decided otherwise already.")
        undecided = [call for call in turn.calls_in("needs_approval") if call not in actions]
        if undecided and post.decides_all and (post.approvals or post.message_id):
            raise DecisionError("Every call that waits for approval needs a decision.")
        for answer in post.answers if post.answer_id in (None, turn.answer_id) else ():
            call = turn.calls.get(answer.call_id)
            if call and call.pending and call.state == "needs_answer":
                answered = partial(chat.run.answer, call.pending, answer.output)
                actions[call] = partial(answered, is_error=answer.is_error)
        if post.answer_id and not actions:  # The stream would go on with a message that is stale.
            raise DecisionError("No call is waiting for this decision.")
        chat.decided = list(actions)
        return list(actions.values())

    def _approval(self, run: StoredRun[Any], call: Call, approval: Approval) -> Action:
        assert call.pending
        if not approval.approved:
            return partial(run.decline, call.pending, approval.reason)
        if approval.arguments is not None and not among(self.editable, call.name):
            raise DecisionError(f"The arguments of {call.name} cannot be edited.")
        return partial(run.approve, call.pending, arguments=approval.arguments)


def _key(post: Post) -> str:
    return f"{post.message_id}\n{post.request_id}" if post.request_id else f"{post.message_id}"


def _require_idle(chat: Chat) -> None:
    if chat.is_running:
        raise PostError("The chat is still answering. Wait for it, or stop it first.", 409)
