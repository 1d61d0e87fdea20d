"""Converts a conversation to Converse messages.

Goal: meet Converse's rules, that the user speaks first, roles alternate and no text is blank.

Plan: lower each message to blocks, with the media that a model rejects in tool results after them.
`_Writer` then merges consecutive messages of one role, and inserts placeholder text or turns where
a rule requires it.
"""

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
from toolwire.protocols.encoding.media import holds_media
from toolwire.protocols.encoding.order import EMPTY, GO_ON, warn_of_separation
from toolwire.runtime import UNSET
from toolwire.wire import bedrock_converse as wire

_ATTACHED = "(attached)"  # For where Converse requires text beside media.


def system_blocks(draft: Draft) -> list[wire.ContentBlock]:
    """The instructions that come before the conversation."""
    blocks: list[wire.ContentBlock] = []
    for text in draft.system:
        blocks += [wire.ContentBlock(text=text.text), *_hint(draft.scope, text.cache)]
    return blocks


def turns(draft: Draft) -> list[wire.Message]:
    """The conversation, with neighbouring messages of one side merged."""
    writer = _Writer(draft.scope, with_media=draft.survey.media)
    for turn in draft.each(_turn, draft.messages, draft.request.auto_cache):
        writer.add(turn)
    if draft.survey.media:
        for turn in writer.turns:
            blocks = turn.content or []
            if any(block.document for block in blocks) and not any(block.text for block in blocks):
                blocks.append(wire.ContentBlock(text=_ATTACHED))
    return writer.turns


def _turn(scope: Scope, message: Message, automatic: CacheHint | None) -> wire.Message:
    if message.role == "assistant":
        return wire.Message(role="assistant", content=_assistant(scope, message))
    lower = _results if message.role == "tool" else _user
    return wire.Message(role="user", content=lower(scope, message, automatic))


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


class _Writer:
    """Adds blocks to the last turn, or to a new one when the speaker changes."""

    def __init__(self, scope: Scope, *, with_media: bool) -> None:
        self.turns: list[wire.Message] = []
        self._scope = scope
        self._names = Names() if with_media else None
        self._blocks: list[wire.ContentBlock] = []
        self._owns_last = False

    def add(self, turn: wire.Message) -> None:
        """Add a message's blocks. `turn` is reused as it is, if nothing in it can need a change."""
        role, blocks = str(turn.role), turn.content or []
        if not self.turns and role == "assistant":
            self._scope.warn("A user turn was added, since Converse wants the user to speak first.")
            self._append("user", wire.ContentBlock(text=GO_ON))
        if blocks and not self._names and not (self.turns and self.turns[-1].role == role):
            self.turns.append(turn)
            self._blocks, self._owns_last = blocks, False
            return
        for block in blocks:
            if role == "user" and self._needs_separating_turn(block):
                warn_of_separation(self._scope)
                self._append("assistant", wire.ContentBlock(text=GO_ON))
            self._append(role, self._names.unique(block) if self._names else block)

    def _append(self, role: str, block: wire.ContentBlock) -> None:
        if not self.turns or self.turns[-1].role != role:
            self._blocks = []
            self.turns.append(wire.Message(role=role, content=self._blocks))
        elif not self._owns_last:
            self._blocks = self._blocks.copy()
            self.turns[-1] = wire.Message(role=role, content=self._blocks)
        self._owns_last = True
        self._blocks.append(block)

    def _needs_separating_turn(self, block: wire.ContentBlock) -> bool:
        """Bedrock merges neighbouring user turns, so only an assistant's can keep them apart."""
        after_results = self._blocks and self._blocks[0].tool_result
        if block.tool_result or block.cache_point or not after_results:
            return False
        quirks = self._scope.target.quirks
        beside = block.document and Quirk.NO_DOCUMENTS_BESIDE_RESULTS in quirks
        return bool(beside) or Quirk.RESULTS_ALONE in quirks
