"""Converts a conversation to Converse messages.

Goal: meet Converse's rules, that the user speaks first, roles alternate and no text is blank.

Plan: `tidy` removes system messages and blank text. `_Writer` then merges consecutive messages of
one role, moves media that a model rejects in tool results to after them, and inserts placeholder
text or turns where a rule requires it.
"""

from toolwire.core.messages import Message
from toolwire.core.parts import (
    CacheHint,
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
from toolwire.protocols.arguments import arguments_object
from toolwire.protocols.converse import Quirk
from toolwire.protocols.converse.families import maker
from toolwire.protocols.converse.media import Attachments
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.encoding.history import keep_system_first
from toolwire.runtime import UNSET
from toolwire.wire import bedrock_converse as wire

# Placeholders for where Converse requires text and the conversation has none.
_EMPTY = "(empty)"
_ATTACHED = "(attached)"
_GO_ON = "(continue)"


def tidy(draft: Draft) -> None:
    """Take out system messages and blank text, before cache hints are placed on what is left."""
    keep_system_first(draft)
    messages: list[Message] = []
    for message in draft.messages:
        parts = _joined(message) if message.role == "assistant" else message.parts
        if kept := [part for part in parts if not _blank(draft, part)]:
            messages.append(Message(message.role, kept))
        elif message.role == "user":  # Without it, the assistant's turn would be the last.
            messages.append(Message.user(_EMPTY))
    draft.messages = messages
    draft.system = [text for text in draft.system if not _blank(draft, text)]


def system_blocks(draft: Draft) -> list[wire.ContentBlock]:
    """The instructions that come before the conversation."""
    blocks: list[wire.ContentBlock] = []
    for text in draft.system:
        blocks.append(wire.ContentBlock(text=text.text))
        if text.cache and (point := cache_point(draft, text.cache)):
            blocks.append(wire.ContentBlock(cache_point=point))
    return blocks


def turns(draft: Draft) -> list[wire.Message]:
    """The conversation, with neighbouring messages of one side merged."""
    writer = _Writer(draft)
    for message in draft.messages:
        if message.role == "assistant":
            writer.assistant(message)
        elif message.role == "tool":
            writer.results(message)
        else:
            writer.user(message)
    for turn in writer.turns:
        blocks = turn.content or []
        if any(block.document for block in blocks) and not any(block.text for block in blocks):
            blocks.append(wire.ContentBlock(text=_ATTACHED))
    return writer.turns


def cache_point(
    draft: Draft, hint: CacheHint, *, after_tool: bool = False
) -> wire.CachePoint | None:
    """Convert `hint` to a cache point, or `None` if the model accepts none in that position."""
    quirks, model = draft.target.quirks, draft.target.model
    if after_tool and Quirk.NO_TOOL_CACHE_POINTS in quirks:
        if hint is not draft.request.auto_cache:
            draft.warn(f"Cache hints on tools and their results were left out: {model} takes none.")
        return None
    if Quirk.NO_CACHE_TTL not in quirks:
        return wire.CachePoint(ttl=hint.ttl or UNSET)
    if hint.ttl not in (None, "5m"):
        draft.warn(f"The cache ttl {hint.ttl!r} was left out: {model} caches for five minutes.")
    return wire.CachePoint()


def _joined(message: Message) -> list[Part]:
    """Merge adjacent text parts: citations split text, and whitespace-only parts are rejected."""
    runs: list[list[Text] | Part] = []
    for part in message.parts:
        part = Text(part.text) if isinstance(part, Refusal) else part
        if not isinstance(part, Text):
            runs.append(part)
        elif runs and isinstance(run := runs[-1], list) and not run[-1].cache:
            run.append(part)
        else:
            runs.append([part])
    return [
        Text("".join([text.text for text in run]), cache=run[-1].cache)
        if isinstance(run, list)
        else run
        for run in runs
    ]


def _blank(draft: Draft, part: Part) -> bool:
    if not isinstance(part, Text) or part.text.strip():
        return False
    if part.cache:
        draft.warn("A cache hint on blank text was left out.")
    return True


class _Writer:
    """Adds blocks to the last turn, or to a new one when the speaker changes."""

    def __init__(self, draft: Draft) -> None:
        self.turns: list[wire.Message] = []
        self._draft = draft
        self._quirks = draft.target.quirks
        self._attachments = Attachments(draft)
        self._blocks: list[wire.ContentBlock] = []

    def user(self, message: Message) -> None:
        for place, part in enumerate(message.parts, 1):
            assert isinstance(part, Text | Image | File)
            self._add("user", block := self._content(part))
            # A cache point is refused straight after a document that Bedrock turns into text.
            # So put text between them, even after an automatic hint has moved to a later message:
            # removing it would change the cached prefix.
            hinted = part.cache or (self._draft.request.auto_cache and place == len(message.parts))
            if hinted and (file := block.document) and file.format != "pdf" and not file.citations:
                self._add("user", wire.ContentBlock(text=_ATTACHED))
            self._hint(part.cache)

    def results(self, message: Message) -> None:
        moved: list[wire.ContentBlock] = []
        for result in message.parts:
            assert isinstance(result, ToolResult)
            flag = result.is_error and Quirk.NO_RESULT_STATUS not in self._quirks
            parts = result.content if flag else result.flagged_content()
            inside: list[wire.ContentBlock] = []
            outside: list[wire.ContentBlock] = []
            for part in parts:
                if not isinstance(part, Text) or part.text.strip():
                    block = self._content(part)
                    (inside if self._fits_in_result(block) else outside).append(block)
            if outside:
                moved += [wire.ContentBlock(text=f"From the tool {result.name}:"), *outside]
            answer = wire.ToolResult(
                tool_use_id=result.call_id,
                content=inside or [wire.ContentBlock(text=_ATTACHED if outside else _EMPTY)],
                status="error" if flag else UNSET,
            )
            self._add("user", wire.ContentBlock(tool_result=answer))
            self._hint(result.cache, after_tool=True)
        for block in moved:
            self._add("user", block)

    def assistant(self, message: Message) -> None:
        for part in message.parts:
            if block := self._assistant_block(part):
                self._add("assistant", block)
                self._hint(part.cache if isinstance(part, Text) else None)

    def _assistant_block(self, part: Part) -> wire.ContentBlock | None:
        if isinstance(part, Text):
            return wire.ContentBlock(text=part.text)
        if isinstance(part, ToolCall):
            use = wire.ToolUse(tool_use_id=part.id, name=part.name, input=arguments_object(part))
            return wire.ContentBlock(tool_use=use)
        if isinstance(part, Reasoning):
            if content := _reasoning(part, maker(self._draft.target.model)):
                return wire.ContentBlock(reasoning_content=content)
            self._draft.warn("Reasoning that is unsigned, or another maker's, was left out.")
        elif isinstance(part, HostedItem) and part.kind != "image":
            return wire.ContentBlock(extra=part.replay.data)
        else:
            self._draft.warn("An assistant's images and files were left out of the history.")
        return None

    def _content(self, part: Text | Image | File) -> wire.ContentBlock:
        if isinstance(part, Text):
            return wire.ContentBlock(text=part.text)
        return self._attachments.block(part)

    def _fits_in_result(self, block: wire.ContentBlock) -> bool:
        if block.image:
            return Quirk.NO_IMAGES_IN_RESULTS not in self._quirks
        if block.document:
            return Quirk.NO_DOCUMENTS_IN_RESULTS not in self._quirks
        return bool(block.text)

    def _hint(self, hint: CacheHint | None, *, after_tool: bool = False) -> None:
        if hint and (point := cache_point(self._draft, hint, after_tool=after_tool)):
            self._blocks.append(wire.ContentBlock(cache_point=point))

    def _add(self, role: str, block: wire.ContentBlock) -> None:
        if not self.turns and role == "assistant":
            self._draft.warn("A user turn was added, since Converse wants the user to speak first.")
            self._add("user", wire.ContentBlock(text=_GO_ON))
        if self._needs_separating_turn(role, block):
            model = self._draft.target.model
            self._draft.warn(f"An assistant turn was added: {model} wants tool results kept apart.")
            self._add("assistant", wire.ContentBlock(text=_GO_ON))
        if not self.turns or self.turns[-1].role != role:
            self._blocks = []
            self.turns.append(wire.Message(role=role, content=self._blocks))
        self._blocks.append(block)

    def _needs_separating_turn(self, role: str, block: wire.ContentBlock) -> bool:
        """Bedrock merges neighbouring user turns, so only an assistant's can keep them apart."""
        if (
            role != "user"
            or block.tool_result
            or not (self._blocks and self._blocks[0].tool_result)
        ):
            return False
        beside = block.document and Quirk.NO_DOCUMENTS_BESIDE_RESULTS in self._quirks
        return bool(beside) or Quirk.RESULTS_ALONE in self._quirks


def _reasoning(part: Reasoning, reader: str | None) -> wire.ReasoningContent | None:
    data = part.replay.data if part.replay else {}
    if reader and data.get("maker", reader) != reader:
        return None
    if redacted := data.get("redactedContent"):
        return wire.ReasoningContent(redacted_content=redacted)
    if signature := data.get("signature"):
        signed = wire.ReasoningText(text=part.text, signature=signature)
        return wire.ReasoningContent(reasoning_text=signed)
    return None
