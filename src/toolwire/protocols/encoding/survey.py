"""Notes which uncommon things a conversation has, so that passes about the rest are skipped."""

from collections.abc import Sequence

from attrs import define

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Media, Part, Text, ToolCall, ToolResult


@define
class Survey:
    """What the messages have. A flag may stay true after the message that set it is removed.

    Attributes:
        replayed_text: Text with replay data, which may be a block that an import kept.
    """

    system_messages: bool = False
    media: bool = False
    hosted_items: bool = False
    cache_hints: bool = False
    namespaces: bool = False
    replayed_text: bool = False

    def add(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if message.role == "system":
                self.system_messages = True
            self._add_parts(message.parts)

    def rewind(self, length: int) -> bool:
        return True

    def _add_parts(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if isinstance(part, Text):
                if part.replay:
                    self.replayed_text = True
            elif isinstance(part, ToolResult):
                self._add_parts(part.content)
            elif isinstance(part, Media):
                self.media = True
            else:
                if isinstance(part, HostedItem):
                    self.hosted_items = True
                elif isinstance(part, ToolCall) and _has_namespace(part):
                    self.namespaces = True
                continue
            if part.cache:
                self.cache_hints = True


def _has_namespace(call: ToolCall) -> bool:
    return bool(call.namespace or (call.replay and "namespace" in call.replay.data))
