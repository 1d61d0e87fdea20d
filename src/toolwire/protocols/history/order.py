"""Repairs to the order of a conversation's turns. Each protocol uses those that it needs."""

from itertools import groupby

from attrs import evolve

from toolwire.core.derived import derived
from toolwire.core.messages import Message
from toolwire.core.parts import (
    HostedItem,
    Media,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.history.adapting import repaired, with_parts, without_blanks
from toolwire.protocols.history.media import warn_of_assistant_media

# Placeholders for where a target requires text or a turn, and the conversation has none.
EMPTY = "(empty)"
GO_ON = "(continue)"
ACKNOWLEDGED = "OK"

USER_GOES_ON = Message.user(GO_ON)
_ASSISTANT_ACKNOWLEDGES = Message.assistant(ACKNOWLEDGED)


# System messages


def keep_system_first(draft: Draft) -> None:
    """Move leading system messages to the system text, and make later ones user messages."""
    if "system" not in draft.traits:
        return
    messages: list[Message] = []
    for message in draft.messages:
        if message.role != "system":
            messages.append(message)
        elif messages:
            messages.append(derived(message, as_user_text))
        else:
            draft.system += [part for part in message.parts if isinstance(part, Text)]
    draft.messages = messages


def as_user_text(message: Message) -> Message:
    """Wrap a system message in `<system>` tags as a user message, escaping its text."""
    text = message.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    hints = [part.cache for part in message.parts if isinstance(part, Text) and part.cache]
    return Message.user(Text(f"<system>\n{text}\n</system>", cache=hints[-1] if hints else None))


# Blank turns, and the turn after a tool's result


def without_blank_text(scope: Scope, message: Message) -> Message | None:
    """For OpenAI's protocols: drop blank text if the model refuses it, and an empty reply."""
    kept = message if scope.target.profile.blank_text else _without_blanks(scope, message)
    return kept and _unless_empty(scope, kept)


def drop_blank_system_text(draft: Draft) -> None:
    """As `without_blank_text`, for the system text."""
    if not draft.target.profile.blank_text:
        draft.system = without_blanks(draft.system)


def _without_blanks(scope: Scope, message: Message) -> Message | None:
    # Text on either side of another part may be sent as separate turns.
    runs = groupby(message.parts, lambda part: isinstance(part, Text))
    if parts := [_filled(part) for _, run in runs for part in without_blanks(list(run))]:
        return with_parts(parts, message)
    scope.warn("A message with nothing but blank text was left out.")
    return Message.user(EMPTY) if message.role == "user" else None


def _filled(part: Part) -> Part:
    if not isinstance(part, ToolResult):
        return part
    content = tuple(without_blanks(part.content)) or (Text(EMPTY),)
    return part if content == part.content else evolve(part, content=content)


def _unless_empty(scope: Scope, message: Message) -> Message | None:
    """Servers refuse an assistant's message that has neither content nor calls."""
    if message.role != "assistant":
        return message
    for part in message.parts:
        if isinstance(part, (ToolCall, HostedItem)):
            return message
        # Even empty, the provider's own item is what its reasoning must be followed by.
        if isinstance(part, (Text, Refusal)) and (part.text or part.replay):
            return message
    if any(isinstance(part, Reasoning) for part in message.parts):
        warn_of_final_reasoning(scope)
    if any(isinstance(part, Media) for part in message.parts):
        warn_of_assistant_media(scope)
    return None


def separate_user_from_results(draft: Draft) -> None:
    """Put an assistant's turn between a result and a user's turn, if the model needs one."""
    if draft.target.profile.user_after_tool:
        return
    messages: list[Message] = []
    for message in draft.messages:
        if message.role in ("user", "system") and messages and messages[-1].role == "tool":
            warn_of_separation(draft)
            messages.append(_ASSISTANT_ACKNOWLEDGES)
        messages.append(message)
    draft.messages = messages


def warn_of_separation(scope: Scope) -> None:
    """Say that an assistant's turn was put after a tool's result."""
    scope.warn(f"An assistant turn was added: {scope.target.model} wants tool results kept apart.")


# The end of an assistant's turn


def without_final_reasoning(scope: Scope, message: Message) -> Message | None:
    """`message` without the reasoning at its end, which is what a reply that was cut off leaves."""
    parts = list(message.parts)
    while parts and isinstance(parts[-1], Reasoning):
        warn_of_final_reasoning(scope)
        parts.pop()
    return repaired(parts, message) if parts else None


def warn_of_final_reasoning(scope: Scope) -> None:
    """Say that reasoning with nothing after it was dropped."""
    scope.warn("Reasoning that led to no answer was left out of the history.")


def has_hosted_items(message: Message) -> bool:
    """Over Messages, a turn with hosted items may be paused, and is resumed by sending it last."""
    return any(isinstance(part, HostedItem) for part in message.parts)


def mend_ending(draft: Draft, *, resumes: bool = False, answered: bool = True) -> None:
    """Repair a conversation that ends with the assistant's turn, if the model refuses that.

    Args:
        resumes: The protocol continues a paused turn when that turn comes last.
        answered: False if the request is for a compaction, which needs no user's turn at the end.
    """
    profile, model = draft.target.profile, draft.target.model

    def needs_user(message: Message) -> bool:
        paused = resumes and has_hosted_items(message)
        return message.role == "assistant" and profile.prefill == "never" and not paused

    if profile.binds_thinking:
        # The turn added below is not stored, but the reply's thinking is bound to it. So later
        # requests must have it too, between the two assistant messages.
        messages: list[Message] = []
        for message in draft.messages:
            if isinstance(message.parts[0], Reasoning) and messages and needs_user(messages[-1]):
                messages.append(USER_GOES_ON)
            messages.append(message)
        draft.messages = messages
    if not draft.messages or (last := draft.messages[-1]).role != "assistant":
        return
    if answered and needs_user(last):
        draft.warn(f"A user turn was added: {model} refuses to continue an assistant's turn.")
        draft.messages.append(USER_GOES_ON)
    elif profile.prefill != "any" and (trimmed := _trimmed(last.parts)) != last.parts:
        draft.warn(f"White space at the end of the last turn was left out: {model} refuses it.")
        draft.messages[-1] = Message("assistant", trimmed)


def _trimmed(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """`parts` without white space at the end of their text, whatever unsent parts come after it."""
    after: tuple[Part, ...] = ()
    while parts and isinstance(last := parts[-1], Text | Reasoning | Media):
        parts = parts[:-1]
        if not isinstance(last, Text):
            after = (last, *after)
        elif text := last.text.rstrip():
            return (*parts, evolve(last, text=text), *after)
    return (*parts, *after)
