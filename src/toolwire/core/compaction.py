"""The result of compacting a conversation."""

from collections.abc import Iterable
from typing import Any, TypeGuard

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part
from toolwire.core.response import Response, Usage

SUMMARY_HEADING = "The conversation so far was replaced by this summary:\n\n"
"""Begins a summary that is sent as a user's text, and is how a stored one is recognised."""

NOTES_HEADING = "Notes on the messages that were replaced:"
"""Begins the list of media and uncertain calls, which is not left to a summary."""

TRANSCRIPT = "replaced_transcript"
"""A key in the replay data of an encrypted compaction: what it replaced, for other providers."""


class Compacted(list[Message]):
    """The messages that replace a conversation. It is a list, which also says how it was made.

    Attributes:
        responses: The model calls that were billed for it.
        native: The provider compacted it. Otherwise the model was asked for a summary.
    """

    def __init__(
        self,
        messages: Iterable[Message] = (),
        responses: Iterable[Response[Any]] = (),
        *,
        native: bool = False,
    ) -> None:
        super().__init__(messages)
        self.responses = list(responses)
        self.native = native

    @property
    def usage(self) -> Usage:
        """The sum over `responses`."""
        return sum((response.usage for response in self.responses), Usage())


def is_compaction(part: Part) -> TypeGuard[HostedItem]:
    """Whether `part` is a provider's own stand-in for earlier messages."""
    return isinstance(part, HostedItem) and part.kind == "compaction"


def has_summary(message: Message) -> bool:
    """Whether `message` has what a compaction left: a provider's item, a summary or its notes."""
    if message.role == "user":
        return message.text.startswith((SUMMARY_HEADING, NOTES_HEADING))
    return any(is_compaction(part) and summary_in(part) != "" for part in message.parts)


def summary_in(compaction: HostedItem) -> str | None:
    """A compaction's text: empty if it failed, and `None` if only its provider can read it."""
    data = compaction.replay.data
    return str(data["content"] or "").strip() if "content" in data else data.get(TRANSCRIPT)


def is_signed(part: Part) -> bool:
    """Whether `part` is from Anthropic's compaction on demand. An in-band one has no signature."""
    return is_compaction(part) and bool(part.replay.data.get("signature"))
