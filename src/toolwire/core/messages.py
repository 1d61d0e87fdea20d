"""A turn of a conversation."""

from collections.abc import Iterable
from typing import Any, Literal, Self, TypeAlias

from attrs import evolve, field, frozen

from toolwire.core import checks
from toolwire.core.checks import to_tuple
from toolwire.core.derived import Derivable
from toolwire.core.parts import (
    Content,
    File,
    HostedItem,
    Image,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
    plain_text,
    to_content,
)
from toolwire.errors import RequestError
from toolwire.runtime.jsonio import JsonObject

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]

_ALLOWED: dict[str, Any] = {
    "system": Text,
    "user": Content,
    "assistant": Text | ToolCall | Reasoning | Refusal | HostedItem | Image | File,
    "tool": ToolResult,
}
_ADVICE = {
    "system": "Give it strings.",
    "user": "Give it strings, Image(data) or File(data).",
    "assistant": "Give it strings, or parts such as ToolCall.",
    "tool": "Write Message.tool(call, result).",
}


def to_parts(content: str | Part | Iterable[str | Part]) -> tuple[Part, ...]:
    """Strings and parts, alone or in a sequence, as a tuple of parts."""
    if isinstance(content, str):
        return (plain_text(content),)
    if isinstance(content, Part):
        return (content,)
    items = (None,) if content is None else to_tuple(content)
    return tuple([Text(item) if isinstance(item, str) else item for item in items])


def _joined(arguments: tuple[Any, ...]) -> Any:
    """A class method's arguments, as one value for `to_parts`."""
    if len(arguments) == 1:
        return arguments[0]
    return [part for item in arguments for part in to_parts(item)]


@frozen
class Message(Derivable):
    """A role and its content, as a tuple of parts. Build one with the class methods."""

    role: Role
    parts: tuple[Part, ...] = field(converter=to_parts)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.role, str) or (allowed := _ALLOWED.get(self.role)) is None:
            raise RequestError(f"A message's role is one of {', '.join(_ALLOWED)}: {self.role!r}")
        for part in self.parts:
            if not isinstance(part, allowed):
                found, advice = type(part).__name__, _ADVICE[self.role]
                raise RequestError(
                    f"This {self.role} message cannot hold {found} among the parts of its "
                    f"content. {advice}"
                )

    @classmethod
    def system(cls, *content: str | Text | Iterable[str | Text]) -> Self:
        """Instructions, at any place in the conversation."""
        return cls("system", _joined(content))

    @classmethod
    def user(cls, *content: str | Content | Iterable[str | Content]) -> Self:
        """What the user says: text, images and files."""
        return cls("user", _joined(content))

    @classmethod
    def assistant(cls, *content: str | Part | Iterable[str | Part]) -> Self:
        """What the model said."""
        return cls("assistant", _joined(content))

    @classmethod
    def tool(cls, call: ToolCall, result: object, *, is_error: bool = False) -> Self:
        """The result of `call`: a `ToolResult`, text, images and files, or any value as JSON."""
        if not isinstance(result, ToolResult):
            if not isinstance(call, ToolCall):
                raise RequestError(
                    f"Message.tool's call must be the ToolCall, not {type(call).__name__}. "
                    'With only its id, write Message("tool", ToolResult(id, name, result)).'
                )
            content = result if isinstance(result, str) else to_content(result)
            result = ToolResult(call.id, call.name, content, is_error=is_error)
        return cls("tool", result)

    @classmethod
    def hosted(cls, item: HostedItem, answer: JsonObject) -> Self:
        """The answer, in the provider's own JSON, to a hosted item such as an approval request."""
        checks.argument("Message.hosted", "item", item, HostedItem, "a HostedItem")
        checks.argument("Message.hosted", "answer", answer, dict, "a dict")
        replay = evolve(item.replay, data=answer)
        return cls("assistant", HostedItem(str(answer.get("type")), replay))

    @property
    def text(self) -> str:
        """The visible text."""
        return "".join([part.text for part in self.parts if isinstance(part, Text)])

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls in this message, in order."""
        return [part for part in self.parts if isinstance(part, ToolCall)]
