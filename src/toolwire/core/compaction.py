"""The result of compacting a conversation."""

from collections.abc import Iterable
from typing import Any

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part
from toolwire.core.response import Response, Usage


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


def is_compaction(part: Part) -> bool:
    """Whether `part` is a provider's own stand-in for earlier messages."""
    return isinstance(part, HostedItem) and part.kind == "compaction"
