"""Adapts a conversation to the Messages API's rules.

Goal: remove what the API would reject, with a warning, and keep everything else unchanged.

Plan: drop from each message its blank text and unsigned reasoning. Then drop what depends on the
messages around it: hosted-tool calls of finished turns that never got a result, and reasoning that
ends a turn. Last, move system messages to where the model accepts them.
"""

import re
from collections.abc import Iterator, Sequence

from toolwire.core.compaction import SUMMARY_HEADING, is_compaction, is_signed, summary_in
from toolwire.core.derived import derived
from toolwire.core.messages import Message
from toolwire.core.parts import File, HostedItem, Image, Part, Reasoning, Text, ToolCall
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.history import order
from toolwire.protocols.history.adapting import PartT, repaired, with_parts, without_blanks
from toolwire.protocols.history.media import is_image
from toolwire.protocols.history.repair import repair_history
from toolwire.protocols.history.replay import without_replay_key
from toolwire.protocols.history.rules import Rules
from toolwire.protocols.messages import CONTAINER, MESSAGES, Quirk
from toolwire.protocols.messages.betas import compacts_in_band
from toolwire.protocols.target import Target

_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")


def _media_fault(target: Target, media: Image | File) -> str | None:
    if media.data is None or is_image(media) or media.bare_type == "application/pdf":
        return None
    if not media.is_text:
        return f"a file of type {media.bare_type!r}; send a PDF, an image or text"
    return "a text file that is not UTF-8" if media.as_text() is None else None


def adapt_turns(draft: Draft) -> str | None:
    """Adapt `draft` in place. Returns the id of the current turn's code container, if any."""
    ends_with_user = bool(draft.messages) and draft.messages[-1].role == "user"
    if draft.overrides and compacts_in_band(draft.overrides):
        draft.messages = [_unsigned(draft, message) for message in draft.messages]
    repair_history(draft, _RULES)
    container = _mend_hosted_items(draft) if "hosted" in draft.traits else None
    if not draft.traits.isdisjoint(("final_reasoning", "hosted")):
        _drop_final_reasoning(draft)
    draft.system = _without_blanks(draft, draft.system)
    if "system" in draft.traits:
        _place_system_messages(draft)
    if not draft.messages or (ends_with_user and draft.messages[-1].role == "assistant"):
        raise draft.cannot_take("a request in which the user says nothing")
    order.separate_user_from_results(draft)
    order.mend_ending(draft, resumes=True, answered="compaction" not in draft.overrides)
    return container


def _unsigned(scope: Scope, message: Message) -> Message:
    """A signed compaction block is refused beside in-band compaction, so send its summary."""
    blocks = [part for part in message.parts if is_compaction(part) and is_signed(part)]
    if not blocks or len(blocks) < len(message.parts):
        return message
    scope.warn("A signed compaction went as user text: the request compacts in-band.")
    return Message.user([SUMMARY_HEADING + (summary_in(block) or "") for block in blocks])


def _mend_hosted_items(draft: Draft) -> str | None:
    """Drop containers, and earlier turns' calls with no result. Returns this turn's container."""
    # The model's turn goes on, across pauses and tool results, until the user speaks.
    speakers = ("user",) if draft.target.profile.later_system else ("user", "system")
    spoken = [index for index, message in enumerate(draft.messages) if message.role in speakers]
    ongoing = spoken[-1] + 1 if spoken else 0
    containers = [i for i in _hosted(draft.messages[ongoing:]) if i.kind == CONTAINER]
    if abandoned := _unanswered(draft.messages[:ongoing], draft.messages):
        draft.warn("A hosted tool's call that never got its result was left out of the history.")
    messages = []
    for message in draft.messages:
        if message.role != "assistant":
            messages.append(message)
        elif parts := _without_abandoned(message.parts, abandoned):
            messages.append(repaired(parts, message))
    draft.messages = messages
    return str(containers[-1].replay.data.get("id")) if containers else None


def _drop_final_reasoning(draft: Draft) -> None:
    """From the end, since dropping a message changes what follows the one before it."""
    messages = draft.messages
    ending = [i for i, message in enumerate(messages) if isinstance(message.parts[-1], Reasoning)]
    for index in reversed(ending):
        following = messages[index + 1] if index + 1 < len(messages) else None
        if _ends_turn(messages[index], following):
            rest = order.without_final_reasoning(draft, messages[index])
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
            placed.append(derived(message, order.as_user_text))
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


def _without_abandoned(parts: Sequence[Part], abandoned: frozenset[str]) -> list[Part]:
    kept: list[Part] = []
    for part in parts:
        if isinstance(part, HostedItem):
            if part.kind != CONTAINER and str(part.replay.data.get("id")) not in abandoned:
                kept.append(_without_caller(part, abandoned))
        else:
            kept.append(_without_caller(part, abandoned) if isinstance(part, ToolCall) else part)
    return kept


def _without_caller(part: HostedItem | ToolCall, abandoned: frozenset[str]) -> Part:
    """`part` without its `caller` field, if that refers to a dropped code-execution call."""
    caller = part.replay.data.get("caller") if part.replay else None
    if isinstance(caller, dict) and str(caller.get("tool_id")) in abandoned:
        return without_replay_key(part, "caller")
    return part


def _sendable(scope: Scope, message: Message) -> Message | None:
    parts = _without_blanks(scope, message.parts)
    if message.role == "assistant":
        parts = [part for part in parts if _fits(scope, part)]
    elif not parts:
        scope.warn("A message with nothing but blank text was left out.")
    return with_parts(parts, message) if parts else None


def _fits(scope: Scope, part: Part) -> bool:
    """Whether an assistant's turn can hold this part."""
    if isinstance(part, Text | ToolCall | HostedItem):
        return True
    if not isinstance(part, Reasoning):
        scope.warn("An assistant's images, files and refusals were left out of the history.")
        return False
    data = part.replay.data if part.replay else {}
    if "signature" in data or "data" in data or Quirk.UNSIGNED_THINKING in scope.target.quirks:
        return True
    scope.warn("Reasoning that has no signature was left out of the history.")
    return False


_RULES = Rules(
    call_id=lambda target: _CALL_ID,
    name_length=MESSAGES.max_name_length,
    sendable=_sendable,
    media_fault=_media_fault,
)
