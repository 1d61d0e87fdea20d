"""Pairs a conversation's tool calls with their results.

Goal: every message with calls is followed at once by one tool message that answers each of them in
order, and every call's id is one that the target takes.

Plan: walk the messages once. Rewrite invalid ids, and keep a place after each message with calls
(a `_Turn`). Results are filed under their call's turn as they are found. A turn's place is filled
with its results, and with an error result for any call that has none yet.
"""

import re
from collections.abc import Sequence
from functools import partial
from hashlib import sha256

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import Reasoning, Text, ToolCall, ToolResult
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.history.adapting import repaired, valid_text
from toolwire.protocols.history.rules import Rules
from toolwire.protocols.target import Target

_NO_RESULT = (Text("This call was interrupted, and has no result."),)
_NEW_ID_LENGTH = 9  # Mistral accepts only this length, and every other provider allows it.
_ANY_ID = "[^\ud800-\udfff]+"
_MODEL_IDS = {"plain": r"[A-Za-z0-9_-]+", "nine": r"[A-Za-z0-9]{9}"}


def is_legal_id(id: str, target: Target, rules: Rules) -> bool:
    """Whether the target takes this call id."""
    for_model = _MODEL_IDS.get(target.profile.call_ids, _ANY_ID)
    return bool(rules.call_id(target).fullmatch(id) and re.fullmatch(for_model, id))


def pair_calls(draft: Draft, rules: Rules) -> None:
    """Rewrite `draft.messages`."""
    draft.messages = _Pairing(draft, rules).pair(draft.messages)


class _Turn:
    """The tool calls of one message, and the results found for them so far."""

    __slots__ = ("answers", "calls", "place", "results")

    def __init__(self, place: int) -> None:
        self.place = place
        self.calls: list[ToolCall] = []
        self.results: dict[int, ToolResult] = {}
        self.answers: Message | None = None

    def message(self, scope: Scope) -> Message:
        """A result for each call."""
        results = []
        for index, call in enumerate(self.calls):
            if (result := self.results.get(index)) is None:
                scope.warn(f"The call to {call.name!r} has no result; the model was told so.")
                result = ToolResult(call.id, call.name, _NO_RESULT, is_error=True)
            elif result.call_id != call.id or result.name != call.name:
                result = evolve(result, call_id=call.id, name=call.name)
            results.append(result)
        return repaired(results, self.answers) if self.answers else Message("tool", results)


class _Pairing:
    """The state of the walk."""

    def __init__(self, draft: Draft, rules: Rules) -> None:
        self._draft, self._rules = draft, rules
        self._is_legal = partial(is_legal_id, target=draft.target, rules=rules)
        self._paired: list[Message] = []
        self._turns: list[_Turn] = []
        self._taken: set[str] = set()
        # The calls with no result yet, by their original ids.
        self._waiting: dict[str, list[tuple[_Turn, int]]] = {}

    def pair(self, messages: Sequence[Message]) -> list[Message]:
        bound = self._draft.target.profile.binds_thinking
        for message in messages:
            # Moving a late result up would change what this thinking came after.
            if bound and self._waiting and Reasoning in map(type, message.parts):
                self._waiting.clear()
            if message.role == "tool":
                self._add_results(message)
            elif message.role == "assistant" and message.tool_calls:
                self._add_calls(message)
            else:
                self._paired.append(message)
        for turn in self._turns:
            self._paired[turn.place] = turn.message(self._draft)
        return self._paired

    def _add_calls(self, message: Message) -> None:
        turn, parts = _Turn(len(self._paired) + 1), list(message.parts)
        for index, call in enumerate(parts):
            if isinstance(call, ToolCall):
                places = self._waiting.get(call.id)
                # Some providers number calls from zero in every reply.
                if not places or places[0][0] is not turn:
                    places = self._waiting[call.id] = []
                places.append((turn, len(turn.calls)))
                parts[index] = sent = self._with_legal_id(call)
                turn.calls.append(sent)
        self._paired += (repaired(parts, message), message)  # The second holds the turn's place.
        self._turns.append(turn)

    def _with_legal_id(self, call: ToolCall) -> ToolCall:
        taken = self._taken
        # A duplicate id is kept if the target itself issued it, since it may have stored that id.
        duplicate = call.id in taken and not call.replay
        if duplicate or not self._is_legal(call.id):
            new = call.id
            while True:
                new = sha256(ascii((new, len(taken))).encode()).hexdigest()[:_NEW_ID_LENGTH]
                if new not in taken:
                    break
            call = evolve(call, id=new)
        taken.add(call.id)
        return call

    def _add_results(self, message: Message) -> None:
        """Match each result to its call. A result with no call becomes a separate message."""
        for result in message.parts:
            assert isinstance(result, ToolResult)
            if places := self._waiting.get(result.call_id):
                turn, index = places.pop(0)
                turn.results[index], turn.answers = result, message
            elif self._draft.continues_stored_history:  # The provider may hold the call.
                self._paired.append(Message("tool", result))
            else:
                scope = self._draft
                scope.warn(f"The result for {result.call_id!r} has no call, and went as user text.")
                title = valid_text(scope, f"Result of the tool {result.name}:")
                orphan = Message.user(title, result.content)
                self._paired.append(self._rules.sendable(scope, orphan) or orphan)
