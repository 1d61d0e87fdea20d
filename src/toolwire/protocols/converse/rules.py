"""Adapts a conversation to Converse's rules, before cache hints are placed on what is left."""

import re

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Media, Part, Reasoning, Refusal, Text
from toolwire.protocols.converse import CONVERSE
from toolwire.protocols.converse.media import media_fault
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.history import order
from toolwire.protocols.history.adapting import with_parts
from toolwire.protocols.history.media import warn_of_assistant_media
from toolwire.protocols.history.repair import repair_history
from toolwire.protocols.history.rules import Rules

_CALL_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")


def adapt_turns(draft: Draft) -> None:
    """Adapt `draft` in place: take out system messages, blank text and unusable reasoning."""
    repair_history(draft, _RULES)
    order.keep_system_first(draft)
    draft.system = [text for text in draft.system if not _blank(draft, text)]
    order.mend_ending(draft)
    if draft.messages and draft.messages[0].role == "assistant":
        draft.warn("A user turn was added, since Converse wants the user to speak first.")
        draft.messages.insert(0, order.USER_GOES_ON)


def _sendable(scope: Scope, message: Message) -> Message | None:
    if message.role == "system":
        return message
    if message.role != "assistant":
        # A blank user turn stays, since without it the assistant's turn could be the last.
        parts = [part for part in message.parts if not _blank(scope, part)]
        return with_parts(parts or [Text(order.EMPTY)], message)
    parts = [part for part in _joined(message) if not _blank(scope, part) and _fits(scope, part)]
    return order.without_final_reasoning(scope, with_parts(parts, message))


def _fits(scope: Scope, part: Part) -> bool:
    """Whether an assistant's turn can hold this part."""
    if isinstance(part, Reasoning):
        # Bedrock hosts many makers' models, and each can verify only its own signatures.
        data, reader = part.replay.data if part.replay else {}, scope.target.profile.maker
        signed = data.get("signature") or data.get("redactedContent")
        if signed and (not reader or data.get("maker", reader) == reader):
            return True
        scope.warn("Reasoning that is unsigned, or another maker's, was left out.")
        return False
    if isinstance(part, Media) or (isinstance(part, HostedItem) and part.kind == "image"):
        warn_of_assistant_media(scope)
        return False
    return True


def _joined(message: Message) -> list[Part]:
    """Merge adjacent text parts: citations split text, and whitespace-only parts are rejected."""
    runs: list[list[Text] | Part] = []
    for part in message.parts:
        part = Text(part.text) if isinstance(part, Refusal) else part
        if not isinstance(part, Text):
            runs.append(part)
        elif runs and isinstance(run := runs[-1], list) and not run[-1].cache:
            run.append(part)
        else:
            runs.append([part])
    return [
        Text("".join([text.text for text in run]), cache=run[-1].cache)
        if isinstance(run, list)
        else run
        for run in runs
    ]


def _blank(scope: Scope, part: Part) -> bool:
    if not isinstance(part, Text) or part.text.strip():
        return False
    if part.cache:
        scope.warn("A cache hint on blank text was left out.")
    return True


_RULES = Rules(
    call_id=lambda target: _CALL_ID,
    name_length=CONVERSE.max_name_length,
    sendable=_sendable,
    media_fault=media_fault,
    images_per_turn=20,
    documents_per_turn=5,
)
