"""Measures, splits and trims a conversation, for `compact`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Any

from attrs import evolve

from toolwire.core.compaction import has_summary
from toolwire.core.definitions import AnyTool, is_deferred
from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Media, Part, Text, ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.loop import NextStep
from toolwire.protocols.history.adapting import with_parts

# Rough figures, for what no provider has counted yet.
_BYTES_PER_TOKEN = 4
_MEDIA_TOKENS = 1500

_CLEARED = Text("[This result was removed to make room. Call the tool again if you need it.]")
_SHORTENED = "\n[The rest of this result was removed, because it was too long.]"


def context_size(step: NextStep, keep: int) -> int:
    """The input tokens of the next call: the last reply's count, plus an estimate of the rest.

    Args:
        keep: The most replies that a compaction keeps.
    """
    request, last = step.request, step.progress.response
    if last.usage.input_tokens and not _compacted_since_last_reply(step, keep):
        for index in reversed(range(len(request.messages))):
            if request.messages[index] == last.message:
                counted = last.usage.input_tokens + last.usage.output_tokens
                return counted + estimate(request.messages[index + 1 :])
    return preamble_size(request) + estimate(request.messages)


def preamble_size(request: Request[Any]) -> int:
    """About how many tokens the system text and the tools have."""
    return sum(map(_tokens, request.system)) + sum(map(_tool_tokens, request.tools))


def _compacted_since_last_reply(step: NextStep, keep: int) -> bool:
    """Read from the run itself, so that it holds after a retry or a resume.

    The replies after the summary are then only those that were kept, and their input kept growing.
    """
    messages = step.request.messages
    later = [*takewhile(lambda message: not has_summary(message), reversed(messages))]
    replies = sum(message.role == "assistant" for message in later)
    if len(later) == len(messages) or replies > keep or not step.progress.hook_responses:
        return False
    counts = [done.response.usage.input_tokens for done in step.progress.steps[-replies - 1 :]]
    return counts == sorted(counts)


def _tool_tokens(tool: AnyTool) -> int:
    if is_deferred(tool):
        return 0
    texts = (getattr(tool, name, "") for name in ("name", "description", "schema", "input_schema"))
    return sum(len(str(text)) for text in texts) // _BYTES_PER_TOKEN


def estimate(messages: Iterable[Message]) -> int:
    """About how many tokens these messages have."""
    return sum(_tokens(part) for message in messages for part in message.parts)


def _tokens(part: Part) -> int:
    match part:
        case ToolResult():
            return sum(map(_tokens, part.content))
        case Media():
            return len(part.data or b"") // _BYTES_PER_TOKEN if part.is_text else _MEDIA_TOKENS
        case HostedItem():
            text = str(part.replay.data)
        case _:
            text = part.raw_arguments if isinstance(part, ToolCall) else part.text
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN


def find_cut(messages: Sequence[Message], turns: int, room: int) -> int | None:
    """Where the kept messages begin: at most `turns` replies, and fewer if they exceed `room`.

    They begin with a reply, as Claude's bound thinking requires, or else with the user's last
    turn. `None` if nothing before them would be worth compacting.
    """
    cuts = [cut for cut in _between_turns(messages) if _is_worth_compacting(messages[:cut], room)]
    choices = [cut for cut in cuts if messages[cut].role == "assistant"][-turns:]
    if cuts and all(message.role == "user" for message in messages[cuts[-1] :]):
        choices.append(cuts[-1])
    fitting = (cut for cut in choices if estimate(messages[cut:]) <= room)
    return next(fitting, choices[-1] if choices else None)


def _between_turns(messages: Sequence[Message]) -> list[int]:
    """The places where a turn begins, and no call is parted from its result."""
    places, orphans = [], set()  # The ids of later results whose calls come earlier.
    for index in reversed(range(1, len(messages))):
        message = messages[index]
        orphans |= {part.call_id for part in message.parts if isinstance(part, ToolResult)}
        orphans -= {call.id for call in message.tool_calls}
        begins = message.role in ("user", "assistant") and message.role != messages[index - 1].role
        if begins and not orphans:
            places.append(index)
    return places[::-1]


def _is_worth_compacting(messages: Sequence[Message], room: int) -> bool:
    """Whether there is more here than a short question and an earlier compaction."""
    new = [m for m in messages if not has_summary(m) and m.role != "system"]
    return any(message.role == "assistant" for message in new) or estimate(new) > room


def clear_results(messages: Iterable[Message]) -> list[Message]:
    """These messages with a short note in place of each longer tool result."""

    def cleared(result: ToolResult) -> ToolResult:
        return evolve(result, content=_CLEARED) if _tokens(result) > _tokens(_CLEARED) else result

    return _with_results(messages, cleared)


def shorten_results(messages: Sequence[Message], share: float) -> list[Message]:
    """These messages with each tool result cut to this share of the longest one, and a note."""
    results = (part for message in messages if message.role == "tool" for part in message.parts)
    tokens = int(max(map(_tokens, results), default=0) * share)

    def shortened(result: ToolResult) -> ToolResult:
        if _tokens(result) <= tokens + _tokens(Text(_SHORTENED)):
            return result
        length = len(result.text) * tokens // _tokens(result)
        return evolve(result, content=result.text[:length] + _SHORTENED)

    return _with_results(messages, shortened)


def _with_results(
    messages: Iterable[Message], change: Callable[[ToolResult], ToolResult]
) -> list[Message]:
    return [
        with_parts([change(p) if isinstance(p, ToolResult) else p for p in m.parts], m)
        for m in messages
    ]
