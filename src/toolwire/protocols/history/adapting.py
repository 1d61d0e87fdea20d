"""Makes one message acceptable to the target, without looking at any other message."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import TypeVar

from attrs import evolve

from toolwire.core.compaction import SUMMARY_HEADING, is_compaction, is_signed, summary_in
from toolwire.core.derived import derived
from toolwire.core.messages import Message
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
)
from toolwire.errors import RequestError
from toolwire.protocols.encoding.draft import Scope
from toolwire.protocols.history import media
from toolwire.protocols.history.replay import is_for, warn_if_kept
from toolwire.protocols.history.rules import Rules
from toolwire.protocols.names import flat_name, renamed

PartT = TypeVar("PartT", bound=Part)
WordsT = TypeVar("WordsT", bound=Text | Reasoning | Refusal)

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MCP_ITEMS = ("mcp_call", "mcp_tool_use", "mcp_tool_result")
_MCP_FIELDS = ("name", "arguments", "input", "output", "content", "error", "is_error")
_REPAIRED = "Text with an unpaired surrogate went with U+FFFD in its place."
# In JSON text: an escaped surrogate pair, an unpaired half (the group), or any other escape.
_ESCAPE = r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)|\\."


def adapt_message(scope: Scope, message: Message, rules: Rules) -> list[Message]:
    """`message` as the target can take it. Nothing may be left, and a compaction may split it.

    Afterwards any `Replay` is the target's own, as is any reasoning or hosted item; text is
    well-formed; a call's name is legal; and media that cannot be sent is a note.
    """
    pieces = (
        _carry_compactions(scope, message) if any(map(is_compaction, message.parts)) else [message]
    )
    return [sent for piece in pieces if (sent := _adapt_parts(scope, piece, rules))]


def _adapt_parts(scope: Scope, message: Message, rules: Rules) -> Message | None:
    parts: list[Part] = []
    for original in message.parts:
        if isinstance(original, ToolResult):
            parts.append(_result(scope, original, rules))
        elif (part := _own(scope, original)) is None:
            continue
        elif isinstance(part, ToolCall):
            parts.append(_call(scope, part, rules))
        elif isinstance(part, (Text, Reasoning, Refusal)):
            parts.append(with_valid_text(scope, part))
        elif isinstance(part, Image | File) and message.role == "user":
            parts.append(_content(scope, part, rules, None))
        elif isinstance(part, Image | File) and not part.replay:
            drawn = media.relabelled(scope, part)
            if media.fault(scope.target, rules, drawn, from_tool=False):
                media.warn_of_assistant_media(scope)
            else:
                parts.append(drawn)
        else:
            parts.append(part)
    return rules.sendable(scope, with_parts(parts, message)) if parts else None


def with_parts(parts: Sequence[Part], message: Message) -> Message:
    """`message` with these parts. If they are unchanged it is the same object, with its JSON."""
    return message if tuple(parts) == message.parts else Message(message.role, parts)


def repaired(parts: Sequence[Part], message: Message) -> Message:
    """`with_parts`, for a repair that each request repeats. The copy is kept, with its JSON."""
    return message if tuple(parts) == message.parts else derived(message, _copy, tuple(parts))


def _copy(message: Message, parts: tuple[Part, ...]) -> Message:
    return Message(message.role, parts)


def without_reasoning(message: Message) -> Message:
    """`message` without its reasoning. It may be left with no parts."""
    return with_parts([part for part in message.parts if not isinstance(part, Reasoning)], message)


def valid_text(scope: Scope, text: str) -> str:
    """`text` without unpaired surrogates, which are what cutting UTF-16 text can leave."""
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        scope.warn(_REPAIRED)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def with_valid_text(scope: Scope, part: WordsT) -> WordsT:
    """`part`, with `valid_text`."""
    text = valid_text(scope, part.text)
    return part if text is part.text else evolve(part, text=text)


def without_blanks(parts: Sequence[PartT]) -> list[PartT]:
    """Drop empty text, and whitespace-only text unless other text accompanies it."""
    words = any(isinstance(part, Text) and part.text.strip() for part in parts)
    return [part for part in parts if not isinstance(part, Text) or (words and part.text)]


def _own(scope: Scope, part: Part) -> Part | None:
    """`part` without what only another provider can read."""
    assert not isinstance(part, ToolResult)
    if (replay := part.replay) and is_for(scope.target, replay):
        return part
    warn_if_kept(scope, replay)
    if isinstance(part, HostedItem) and part.kind in _MCP_ITEMS:
        # Without this record, the model might repeat a side effect.
        shown = {key: value for key, value in part.replay.data.items() if key in _MCP_FIELDS}
        return Text(f"(A tool that another provider ran: {json.dumps(shown, ensure_ascii=False)})")
    if isinstance(part, (Reasoning, HostedItem)):
        source = f"{replay.provider}/{replay.protocol}" if replay else "elsewhere"
        if replay and (replay.provider, replay.protocol) == (
            scope.target.provider,
            scope.target.protocol,
        ):
            source = "another account"
        scope.warn(f"Reasoning and hosted-tool items from {source} were left out of the history.")
        return None
    if isinstance(part, Refusal):
        return Text(part.text) if part.text else None
    return evolve(part, replay=None) if replay else part


def _call(scope: Scope, call: ToolCall, rules: Rules) -> ToolCall:
    if call.namespace and not scope.target.namespaces:
        call = renamed(call, flat_name(call, rules.name_length), None)
    name = _NOT_IN_A_NAME.sub("_", call.name) or "_"  # Models invent names.
    if rules.letter_first and name[0] in "-0123456789":
        name = f"_{name}"
    name = name[: rules.name_length]
    raw = valid_text(scope, call.raw_arguments)
    if not call.freeform and "\\u" in raw:
        mended = re.sub(_ESCAPE, lambda escape: "\\ufffd" if escape[1] else escape[0], raw)
        if mended != raw:
            scope.warn(_REPAIRED)
            raw = mended
    if name == call.name and raw is call.raw_arguments:
        return call
    return evolve(call, name=name, raw_arguments=raw)


def _result(scope: Scope, result: ToolResult, rules: Rules) -> ToolResult:
    content = []
    for part in result.content:
        warn_if_kept(scope, part.replay)
        content.append(_content(scope, part, rules, result.name))
    return result if tuple(content) == result.content else evolve(result, content=tuple(content))


def _content(scope: Scope, part: Content, rules: Rules, tool: str | None) -> Content:
    if isinstance(part, Text):
        return with_valid_text(scope, part)
    part = media.relabelled(scope, part)
    if what := media.fault(scope.target, rules, part, from_tool=tool is not None):
        return with_valid_text(scope, media.note(scope, part, what, tool))
    if isinstance(part, File) and part.filename and not part.filename.isascii():
        return evolve(part, filename=valid_text(scope, part.filename))
    return part


# A compaction item may be all that is left of the earlier turns, so it is never just dropped.


def with_summaries(scope: Scope, messages: Sequence[Message]) -> tuple[Message, ...]:
    """`messages`, with text in place of each compaction that is sent as text.

    Adapting a message does this too, but that is too late for whatever reads or edits the text.
    """
    carried = list(messages)
    for index, message in enumerate(messages):
        if message.role != "assistant" or len(message.parts) != 1:
            continue
        part = message.parts[0]
        if type(part) is HostedItem and _is_foreign(scope, part) and summary_in(part):
            carried[index] = Message.user(_summary(scope, part) or "")
    return tuple(carried)


def _carry_compactions(scope: Scope, message: Message) -> list[Message]:
    """Turn each compaction that the target cannot read into a user's message with its summary."""
    runs = [
        (key, list(run)) for key, run in groupby(message.parts, lambda p: _is_foreign(scope, p))
    ]
    if not any(foreign for foreign, _ in runs):
        return [message]
    messages: list[Message] = []
    for foreign, parts in runs:
        if not foreign:
            messages.append(Message("assistant", parts))
        elif summaries := [summary for part in parts if (summary := _summary(scope, part))]:
            messages.append(Message.user(summaries))
    return messages


def _is_foreign(scope: Scope, part: Part) -> bool:
    if not is_compaction(part):
        return False
    unreadable = is_signed(part) and not scope.target.profile.compacts
    return unreadable or not is_for(scope.target, part.replay)


def _summary(scope: Scope, item: Part) -> str | None:
    """The item's text; or `None` for a compaction that failed, and so replaced nothing."""
    assert isinstance(item, HostedItem)
    replay, target = item.replay, scope.target
    source = f"{replay.provider}/{replay.protocol}"
    if (text := summary_in(item)) is None:
        raise RequestError(
            f"This conversation was compacted by {source}, and {target.provider}/{target.protocol} "
            "cannot read the result. Stay with that provider, send the messages from before the "
            "compaction instead, or have that provider's model write a summary as text."
        )
    if not text:
        return None
    scope.warn(f"A compaction from {source} went as user text: {target.model} cannot read it.")
    return SUMMARY_HEADING + text
