"""Adapts a conversation to the Messages API's rules.

Goal: remove what the API would reject, with a warning, and keep everything else unchanged.

Plan: after `adapt_history`, drop from each message its blank text and unsigned reasoning. Then drop
what depends on the messages around it: hosted-tool calls of finished turns that never got a result,
and reasoning that ends a turn. Last, move system messages to where the model accepts them.
"""

import re
from collections.abc import Iterator, Sequence

from toolwire.core.messages import Message
from toolwire.core.parts import File, HostedItem, Image, Part, Reasoning, Text, ToolCall
from toolwire.protocols.encoding import order
from toolwire.protocols.encoding.adapting import PartT, with_parts, without_blanks
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.encoding.history import adapt_history
from toolwire.protocols.encoding.media import is_image
from toolwire.protocols.encoding.replay import without_replay_key
from toolwire.protocols.encoding.rules import Rules
from toolwire.protocols.messages import CONTAINER, MESSAGES, Quirk
from toolwire.protocols.target import Target

_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")


def _media_fault(target: Target, media: Image | File) -> str | None:
    if media.data is None or is_image(media) or media.bare_type == "application/pdf":
        return None
    if not media.is_text:
        return f"a file of type {media.bare_type!r}; send a PDF, an image or text"
    return "a text file that is not UTF-8" if media.as_text() is None else None


_RULES = Rules(
    call_id=lambda target: _CALL_ID, name_length=MESSAGES.max_name_length, media_fault=_media_fault
)


def adapt_turns(draft: Draft) -> str | None:
    """Adapt `draft` in place. Returns the id of the current turn's code container, if any."""
    ends_with_user = bool(draft.messages) and draft.messages[-1].role == "user"
    adapt_history(draft, _RULES)
    container, abandoned = (
        _hosted_state(draft) if draft.survey.hosted_items else (None, frozenset())
    )
    if abandoned:
        draft.warn("A hosted tool's call that never got its result was left out of the history.")
    draft.rewrite(_sendable, abandoned)
    _drop_final_reasoning(draft)
    draft.system = _without_blanks(draft.scope, draft.system)
    if draft.survey.system_messages:
        _place_system_messages(draft)
    if not draft.messages or (ends_with_user and draft.messages[-1].role == "assistant"):
        raise draft.cannot_take("a request in which the user says nothing")
    order.separate_user_from_results(draft)
    order.mend_ending(draft, resumes=True)
    return container


def _hosted_state(draft: Draft) -> tuple[str | None, frozenset[str]]:
    """The current turn's code container, and the ids of earlier hosted calls with no result."""
    # The model's turn goes on, across pauses and tool results, until the user speaks.
    speakers = ("user",) if draft.target.profile.later_system else ("user", "system")
    spoken = [index for index, message in enumerate(draft.messages) if message.role in speakers]
    ongoing = spoken[-1] + 1 if spoken else 0
    containers = [i for i in _hosted(draft.messages[ongoing:]) if i.kind == CONTAINER]
    container = str(containers[-1].replay.data.get("id")) if containers else None
    return container, _unanswered(draft.messages[:ongoing], draft.messages)


def _drop_final_reasoning(draft: Draft) -> None:
    """From the end, since dropping a message changes what follows the one before it."""
    messages = draft.messages
    ending = [i for i, message in enumerate(messages) if isinstance(message.parts[-1], Reasoning)]
    for index in reversed(ending):
        following = messages[index + 1] if index + 1 < len(messages) else None
        if _ends_turn(messages[index], following):
            rest = order.without_final_reasoning(draft.scope, messages[index])
            messages[index : index + 1] = [rest] if rest else []


def _ends_turn(message: Message, following: Message | None) -> bool:
    """Whether nothing of the same turn comes after this assistant's message."""
    if following and following.role != "assistant":
        return True
    continued = following and not isinstance(following.parts[0], Reasoning)
    return not (continued or order.has_hosted_items(message))


def _place_system_messages(draft: Draft) -> None:
    """Place system messages. Where supported, one must go between user and assistant turns."""
    placed: list[Message] = []
    waiting: list[Message] = []
    for message in draft.messages:
        if message.role == "assistant":
            placed += [*waiting, message]
            waiting = []
        elif message.role != "system":
            placed.append(message)
        elif not placed:
            draft.system += [part for part in message.parts if isinstance(part, Text)]
        elif draft.target.profile.later_system and placed[-1].role != "assistant":
            waiting.append(message)
        else:
            placed.append(order.as_user_text(message))
    draft.messages = placed + waiting


def _without_blanks(scope: Scope, parts: Sequence[PartT]) -> list[PartT]:
    kept = without_blanks(parts)
    if len(kept) < len(parts) and _hints(kept) < _hints(parts):
        scope.warn("A cache hint on blank text was left out.")
    return kept


def _hints(parts: Sequence[Part]) -> int:
    return sum(isinstance(part, Text) and part.cache is not None for part in parts)


def _hosted(messages: Sequence[Message]) -> Iterator[HostedItem]:
    return (part for message in messages for part in message.parts if isinstance(part, HostedItem))


def _unanswered(finished: Sequence[Message], everything: Sequence[Message]) -> frozenset[str]:
    """The ids of hosted tools' calls in `finished` that have no result."""
    calls = {str(i.replay.data.get("id")) for i in _hosted(finished) if i.kind.endswith("tool_use")}
    answered = {str(item.replay.data.get("tool_use_id")) for item in _hosted(everything)}
    return frozenset(calls - answered)


def _sendable(scope: Scope, message: Message, abandoned: frozenset[str]) -> Message | None:
    """What can be sent of a message. `abandoned` has the ids of the hosted calls to drop."""
    parts = _without_blanks(scope, message.parts)
    if message.role == "assistant":
        parts = _assistant_parts(scope, parts, abandoned)
    elif not parts:
        scope.warn("A message with nothing but blank text was left out.")
    return with_parts(parts, message) if parts else None


def _assistant_parts(scope: Scope, parts: Sequence[Part], abandoned: frozenset[str]) -> list[Part]:
    kept: list[Part] = []
    for part in parts:
        if isinstance(part, HostedItem):
            if part.kind != CONTAINER and str(part.replay.data.get("id")) not in abandoned:
                kept.append(_without_caller(part, abandoned))
        elif isinstance(part, Reasoning):
            data = part.replay.data if part.replay else {}
            signed = "signature" in data or "data" in data
            if signed or Quirk.UNSIGNED_THINKING in scope.target.quirks:
                kept.append(part)
            else:
                scope.warn("Reasoning that has no signature was left out of the history.")
        elif isinstance(part, ToolCall):
            kept.append(_without_caller(part, abandoned))
        elif isinstance(part, Text):
            kept.append(part)
        else:
            scope.warn("An assistant's images, files and refusals were left out of the history.")
    return kept


def _without_caller(part: HostedItem | ToolCall, abandoned: frozenset[str]) -> Part:
    """`part` without its `caller` field, if that refers to a dropped code-execution call."""
    caller = part.replay.data.get("caller") if part.replay else None
    if isinstance(caller, dict) and str(caller.get("tool_id")) in abandoned:
        return without_replay_key(part, "caller")
    return part
