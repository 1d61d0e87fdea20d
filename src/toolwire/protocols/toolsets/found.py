"""Reads from a conversation which deferred tools the model has found.

Nothing else records it, so it holds after a resume, an import or a move to another provider.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from toolwire.core.definitions import full_name
from toolwire.core.messages import Message
from toolwire.core.parts import Part, Replay, ToolCall, ToolResult
from toolwire.protocols.encoding.adapting import without_reasoning
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.encoding.replay import is_for
from toolwire.protocols.toolsets.native import loaded_by
from toolwire.tools.search import names_in


class Finding(NamedTuple):
    """How a tool was first found.

    Attributes:
        place: The index of the message, counting from the first that the provider stores.
        native: The target's own search loaded it, and so has its definition already.
    """

    place: int
    native: bool


def found_tools(
    draft: Draft, stored: Sequence[Message], deferred: Collection[str], search_name: str
) -> dict[str, Finding]:
    """Those of `deferred` that a search found or the model called, in that order, by full name."""
    found: dict[str, Finding] = {}
    for place, names in enumerate(draft.each(_found_in, [*stored, *draft.messages], search_name)):
        for name, native in names:
            if name in deferred and name not in found:
                found[name] = Finding(place, native)
    return found


def _found_in(scope: Scope, message: Message, search_name: str) -> list[tuple[str, bool]]:
    return [
        (name, source is not None and is_for(scope.target, source))
        for part in message.parts
        for name, source in _mentions(part, search_name)
    ]


def _mentions(part: Part, search_name: str) -> Iterator[tuple[str, Replay | None]]:
    """The tools that `part` shows to be found, each with the provider's record of loading it."""
    if isinstance(part, ToolResult):
        if part.name == search_name:
            yield from ((name, None) for name in names_in(part))
        for content in part.content:
            yield from _mentions(content, search_name)
    elif isinstance(part, ToolCall):
        # OpenAI names a namespace for a tool that it has loaded, perhaps in history that it stores.
        loaded = part.replay and part.replay.data.get("namespace")
        yield full_name(part), part.replay if loaded else None
    elif part.replay:
        yield from ((name, part.replay) for name in loaded_by(part.replay))


def drop_thinking_before(draft: Draft, end: int) -> None:
    """Drop bound thinking from the messages before `end`, where the list of tools last changed."""
    if draft.target.profile.binds_thinking and end > 0:
        earlier = draft.each(_without_thinking, draft.messages[:end])
        draft.messages[:end] = [message for message in earlier if message.parts]


def _without_thinking(scope: Scope, message: Message) -> Message:
    if (rest := without_reasoning(message)) is not message:
        scope.warn(
            "Thinking from before a tool was found was left out: it is bound to the old tools."
        )
    return rest
