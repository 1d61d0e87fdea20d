"""Adapts a conversation to the rules of Chat Completions, and of the server that speaks it."""

import re
from typing import Literal

from toolwire.core.messages import Message
from toolwire.core.parts import File, HostedItem, Image, Refusal, Text
from toolwire.protocols.chat import CHAT, Quirk
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.history import order
from toolwire.protocols.history.adapting import with_parts
from toolwire.protocols.history.repair import repair_history
from toolwire.protocols.history.rules import Rules
from toolwire.protocols.target import Target

_ANY_ID = re.compile(r".+")
_SHORT_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


def adapt_turns(draft: Draft) -> None:
    """Adapt `draft` in place."""
    repair_history(draft, _RULES)
    order.drop_blank_system_text(draft)
    # Mistral's models, which want results kept apart, take no system message after one either.
    if Quirk.LATER_SYSTEM not in draft.target.quirks or not draft.target.profile.user_after_tool:
        order.keep_system_first(draft)
    order.mend_ending(draft)


def _sendable(scope: Scope, message: Message) -> Message | None:
    if message.role != "assistant":
        return order.without_blank_text(scope, message)
    parts = []
    for part in message.parts:
        if isinstance(part, HostedItem) and part.kind == "executed_tool":
            scope.warn("Tools that the provider ran were left out of the history: it takes none.")
        # Only Responses needs an empty text of its own to be sent back.
        elif not isinstance(part, (Text, Refusal)) or part.text:
            parts.append(part)
    return order.without_blank_text(scope, with_parts(parts, message))


def file_kind(file: File) -> Literal["text", "audio", "video", "image", "document"]:
    """The kind of part that a file is sent as."""
    kind = file.bare_type.partition("/")[0]
    if file.is_text and file.as_text() is not None:  # The file part refuses text.
        return "text"
    if kind == "audio" and file.data is not None:
        return "audio"
    if kind in ("video", "image") and file.file_id is None:
        return "video" if kind == "video" else "image"
    return "document"


def _call_id(target: Target) -> re.Pattern[str]:
    if target.profile.call_ids != "any":
        return _SHORT_ID
    # Keep ids unchanged: Kimi parses its own, and Gemini's signatures depend on them.
    return _ANY_ID


def _media_fault(target: Target, media: Image | File) -> str | None:
    if isinstance(media, Image):
        return None if media.file_id is None else "an image by file_id; pass its bytes or a URL"
    if file_kind(media) != "document":
        return None
    if Quirk.NO_DOCUMENTS in target.quirks:
        return "a document; pass its text, or its pages as images"
    if media.url and target.quirks.isdisjoint((Quirk.DOCUMENT_URLS, Quirk.FILE_URLS)):
        return "a file by URL; pass its bytes"
    return "a text file that is not UTF-8" if media.data and media.is_text else None


_RULES = Rules(
    call_id=_call_id, name_length=CHAT.max_name_length, sendable=_sendable, media_fault=_media_fault
)
