"""Tells how much of its context a run has used, from providers' counts and from estimates."""

from collections.abc import Iterable, Sequence
from typing import Any

from toolwire.core.compaction import TRANSCRIPT, has_summary
from toolwire.core.definitions import AnyTool, is_deferred
from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Media, Part, Reasoning, Text, ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response, Step

# Rough figures, for what no provider has counted yet.
_BYTES_PER_TOKEN = 4
_MEDIA_TOKENS = 1500
# A count below this share of our estimate is not believed: the server has cut the prompt.
_LEAST_SHARE = 0.5


def context_size(request: Request[Any], steps: Sequence[Step]) -> int:
    """The input tokens of `request`: the latest usable count, plus an estimate of the rest.

    Args:
        steps: Those since the history was last edited. Earlier counts are of other messages.
    """
    messages = not_superseded(request.messages)
    counted = (s.response for s in reversed(steps) if not s.rejected and input_size(s.response))
    last: Response[Any] | None = next(counted, None)
    if last and (index := _place_of(last.message, messages)) is not None:
        least = _LEAST_SHARE * (_preamble(request) + estimate(messages[:index], text_only=True))
        if input_size(last) >= least or _provider_edits(request):
            return input_size(last) + last.usage.output_tokens + estimate(messages[index + 1 :])
    return _preamble(request) + estimate(messages)


def input_size(response: Response[Any]) -> int:
    """The size of the context that a reply was written in; 0 if that is not known.

    While it runs its own tools, a server reads the context several times, and bills the sum.
    """
    if response.context_tokens is not None:
        return response.context_tokens
    several_passes = any(isinstance(part, HostedItem) for part in response.message.parts)
    return 0 if several_passes else response.usage.input_tokens


def not_superseded(messages: Sequence[Message]) -> list[Message]:
    """`messages` without the replies and results that a provider's later compaction stands for."""
    for index in reversed(range(len(messages))):
        if messages[index].role == "assistant" and has_summary(messages[index]):
            earlier = [m for m in messages[:index] if m.role in ("system", "user")]
            return [*earlier, *messages[index:]]
    return list(messages)


def _place_of(reply: Message, messages: Sequence[Message]) -> int | None:
    return next((i for i in reversed(range(len(messages))) if messages[i] == reply), None)


def _provider_edits(request: Request[Any]) -> bool:
    """Whether the caller asked the provider to clear parts of the context."""
    asked = (request.extra_body or {}).get("context_management")
    return bool(asked or getattr(request.options, "context_management", None))


def _preamble(request: Request[Any]) -> int:
    return sum(map(tokens_in, request.system)) + sum(map(_tool_tokens, request.tools))


def _tool_tokens(tool: AnyTool) -> int:
    if is_deferred(tool):
        return 0
    texts = (getattr(tool, name, "") for name in ("name", "description", "schema", "input_schema"))
    return sum(len(str(text)) for text in texts) // _BYTES_PER_TOKEN


def estimate(messages: Iterable[Message], *, text_only: bool = False) -> int:
    """About how many tokens these messages have. `text_only` leaves out what is a mere guess."""
    return sum(tokens_in(part, text_only) for message in messages for part in message.parts)


def tokens_in(part: Part, text_only: bool = False) -> int:
    """About how many tokens a part has. Reasoning has none, since most hosts drop it."""
    match part:
        case Text():
            text = part.text
        case ToolCall():
            text = part.raw_arguments
        case ToolResult():
            return sum(tokens_in(item, text_only) for item in part.content)
        case _ if text_only or isinstance(part, Reasoning):
            return 0
        case Media():
            return len(part.data or b"") // _BYTES_PER_TOKEN if part.is_text else _MEDIA_TOKENS
        case HostedItem():
            text = str([value for key, value in part.replay.data.items() if key != TRANSCRIPT])
        case _:
            text = part.text
    return len(text if text.isascii() else text.encode(errors="replace")) // _BYTES_PER_TOKEN
