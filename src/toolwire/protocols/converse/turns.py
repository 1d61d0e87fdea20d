"""Converts a conversation to Converse messages.

Goal: meet Converse's rules, that the user speaks first, roles alternate and no text is blank.

Plan: lower each message to blocks, with the media that a model rejects in tool results after them.
`_turns` then merges consecutive messages of one role, and inserts placeholder text or turns where
a rule requires it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from toolwire.core.messages import Message
from toolwire.core.parts import (
    CacheHint,
    Content,
    HostedItem,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.protocols.arguments import arguments_object
from toolwire.protocols.converse import Quirk
from toolwire.protocols.converse.media import Names, media_block
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.encoding.writing import SAME_SIDE, write_messages
from toolwire.protocols.history.media import holds_media
from toolwire.protocols.history.order import EMPTY, GO_ON, warn_of_separation
from toolwire.runtime import UNSET
from toolwire.wire import bedrock_converse as wire

_ATTACHED = "(attached)"  # For where Converse requires text beside media.


def system_blocks(draft: Draft) -> list[wire.ContentBlock]:
    """The instructions that come before the conversation."""
    blocks: list[wire.ContentBlock] = []
    for text in draft.system:
        blocks += [wire.ContentBlock(text=text.text), *_hint(draft, text.cache)]
    return blocks


def turns(draft: Draft) -> Any:
    """The conversation, with neighbouring messages of one side merged."""
    if not draft.messages:
        return UNSET
    # Groups with media are written for each request, so `names` sees every document.
    convert = partial(_turns, names=Names())
    return write_messages(draft, convert, draft.request.auto_cache, joins=SAME_SIDE)


def _turns(
    scope: Scope, group: Sequence[Message], automatic: CacheHint | None, *, names: Names
) -> list[wire.Message]:
    sides: list[tuple[str, list[wire.ContentBlock]]] = []

    def append(role: str, block: wire.ContentBlock) -> None:
        if not sides or sides[-1][0] != role:
            sides.append((role, []))
        sides[-1][1].append(block)

    for message in group:
        if message.role == "assistant":
            for block in _assistant(scope, message):
                append("assistant", block)
            continue
        for block in (_results if message.role == "tool" else _user)(scope, message, automatic):
            if sides and _needs_separating_turn(scope, sides[-1][1], block):
                warn_of_separation(scope)
                append("assistant", wire.ContentBlock(text=GO_ON))
            append("user", names.unique(block))
    for _, blocks in sides:
        if any(block.document for block in blocks) and not any(block.text for block in blocks):
            blocks.append(wire.ContentBlock(text=_ATTACHED))
    return [wire.Message(role=role, content=blocks) for role, blocks in sides]


# Cache points


def cache_point(scope: Scope, hint: CacheHint) -> wire.CachePoint:
    """Convert `hint` to a cache point."""
    if Quirk.NO_CACHE_TTL not in scope.target.quirks:
        return wire.CachePoint(ttl=hint.ttl or UNSET)
    if hint.ttl not in (None, "5m"):
        model = scope.target.model
        scope.warn(f"The cache ttl {hint.ttl!r} was left out: {model} caches for five minutes.")
    return wire.CachePoint()


def caches_after_tools(scope: Scope, *, automatic: bool) -> bool:
    """Whether a cache point may follow the tools or a result. If not, the caller's hint warns."""
    if Quirk.NO_TOOL_CACHE_POINTS not in scope.target.quirks:
        return True
    if not automatic:
        model = scope.target.model
        scope.warn(f"Cache hints on tools and their results were left out: {model} takes none.")
    return False


def _hint(scope: Scope, hint: CacheHint | None) -> list[wire.ContentBlock]:
    return [wire.ContentBlock(cache_point=cache_point(scope, hint))] if hint else []


# One message. `automatic` is the request's `auto_cache`.


def _user(scope: Scope, message: Message, automatic: CacheHint | None) -> list[wire.ContentBlock]:
    blocks: list[wire.ContentBlock] = []
    for place, part in enumerate(message.parts, 1):
        assert isinstance(part, Content)
        blocks.append(block := _content(scope, part))
        # A cache point is refused straight after a document that Bedrock turns into text.
        # So put text between them, even after an automatic hint has moved to a later message:
        # removing it would change the cached prefix.
        hinted = part.cache or (automatic and place == len(message.parts))
        if hinted and (file := block.document) and file.format != "pdf" and not file.citations:
            blocks.append(wire.ContentBlock(text=_ATTACHED))
        blocks += _hint(scope, part.cache)
    return blocks


def _results(
    scope: Scope, message: Message, automatic: CacheHint | None
) -> list[wire.ContentBlock]:
    blocks: list[wire.ContentBlock] = []
    moved: list[wire.ContentBlock] = []
    for result in message.parts:
        assert isinstance(result, ToolResult)
        flag = result.is_error and Quirk.NO_RESULT_STATUS not in scope.target.quirks
        inside: list[wire.ContentBlock] = []
        outside: list[wire.ContentBlock] = []
        for part in result.content if flag else result.flagged_content():
            if not isinstance(part, Text) or part.text.strip():
                block = _content(scope, part)
                (inside if _fits_in_result(scope, block, result) else outside).append(block)
        if outside:
            moved += [wire.ContentBlock(text=f"From the tool {result.name}:"), *outside]
        answer = wire.ToolResult(
            tool_use_id=result.call_id,
            content=inside or [wire.ContentBlock(text=_ATTACHED if outside else EMPTY)],
            status="error" if flag else UNSET,
        )
        blocks.append(wire.ContentBlock(tool_result=answer))
        if result.cache and caches_after_tools(scope, automatic=result.cache == automatic):
            blocks += _hint(scope, result.cache)
    return blocks + moved


def _content(scope: Scope, part: Content) -> wire.ContentBlock:
    return wire.ContentBlock(text=part.text) if isinstance(part, Text) else media_block(scope, part)


def _fits_in_result(scope: Scope, block: wire.ContentBlock, result: ToolResult) -> bool:
    if not (block.image or block.document):
        return bool(block.text)
    refused = Quirk.NO_IMAGES_IN_RESULTS if block.image else Quirk.NO_DOCUMENTS_IN_RESULTS
    return refused not in scope.target.quirks and holds_media(scope, result)


def _assistant(scope: Scope, message: Message) -> list[wire.ContentBlock]:
    blocks: list[wire.ContentBlock] = []
    for part in message.parts:
        blocks.append(_assistant_block(part))
        blocks += _hint(scope, part.cache if isinstance(part, Text) else None)
    return blocks


def _assistant_block(part: Part) -> wire.ContentBlock:
    if isinstance(part, Text):
        return wire.ContentBlock(text=part.text)
    if isinstance(part, ToolCall):
        use = wire.ToolUse(tool_use_id=part.id, name=part.name, input=arguments_object(part))
        return wire.ContentBlock(tool_use=use)
    if isinstance(part, HostedItem):
        return wire.ContentBlock(extra=part.replay.data)
    assert isinstance(part, Reasoning)
    data = part.replay.data if part.replay else {}
    if redacted := data.get("redactedContent"):
        return wire.ContentBlock(reasoning_content=wire.ReasoningContent(redacted_content=redacted))
    signed = wire.ReasoningText(text=part.text, signature=data["signature"])
    return wire.ContentBlock(reasoning_content=wire.ReasoningContent(reasoning_text=signed))


def _needs_separating_turn(
    scope: Scope, turn: list[wire.ContentBlock], block: wire.ContentBlock
) -> bool:
    """Bedrock merges neighbouring user turns, so only an assistant's can keep them apart."""
    after_results = turn[0].tool_result
    if block.tool_result or block.cache_point or not after_results:
        return False
    quirks = scope.target.quirks
    beside = block.document and Quirk.NO_DOCUMENTS_BESIDE_RESULTS in quirks
    return bool(beside) or Quirk.RESULTS_ALONE in quirks
