"""The result of compacting a conversation."""

from collections.abc import Iterable
from typing import Any, TypeGuard

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part
from toolwire.core.response import Response, Usage

SUMMARY_HEADING = "The conversation so far was replaced by this summary:\n\n"
"""Begins a summary that is sent as a user's text, and is how a stored one is recognised."""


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
    """Whether `message` has what a compaction left: a provider's item, or a summary as text."""
    return any(map(is_compaction, message.parts)) or message.text.startswith(SUMMARY_HEADING)


def summary_in(compaction: HostedItem) -> str | None:
    """A compaction's text: empty if it failed, and `None` if only its provider can read it."""
    data = compaction.replay.data
    return str(data["content"] or "") if "content" in data else None
