"""Edits a conversation for a compaction: where to cut it, what must stay, and what results lose."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import accumulate

from attrs import evolve

from toolwire.core.compaction import NOTES_HEADING, has_summary, is_compaction, summary_in
from toolwire.core.definitions import AnyTool, full_name
from toolwire.core.messages import Message
from toolwire.core.parts import Media, Part, Text, ToolResult
from toolwire.core.response import Step
from toolwire.loop.calls import EDITED_NOTE
from toolwire.operations.compaction.size import estimate, tokens_in
from toolwire.protocols.history.adapting import with_parts

# A summary of up to this many tokens is not worth summarising again by itself.
_LONGEST_SUMMARY = 2000
# Of each kind of note, the latest are kept.
_MAX_NOTES = 50
_MAX_NOTE_LENGTH = 300
_MEDIA_NOTE, _CALL_NOTE = "- No longer shown: ", "- Interrupted, so it may or may not have run: "

# Characters kept from the start of a cleared result, where a receipt or an error usually is.
_KEPT_LENGTH = 200
_REPEATABLE = "[This result was removed to make room. Call the tool again if you need it.]"
_DONE = "[The rest was removed to make room. The call did run: a repeat repeats its effects.]"
_FAILED = "[The rest of this error was removed to make room.]"
_SHORTENED = "[The rest of this result was removed, because it was too long.]"


# Where to cut


def latest_turn(messages: Sequence[Message]) -> list[int]:
    """The indexes of the user's last message, and of the user's messages straight before it."""
    turn: list[int] = []
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message.role == "user" and not has_summary(message):
            turn.append(index)
        elif turn and message.role != "system":
            break
    return turn[::-1]


def find_cut(messages: Sequence[Message], turns: int, room: int) -> int | None:
    """Where the kept messages begin: at most `turns` replies, and fewer if they exceed `room`.

    They begin with a reply, as Claude's bound thinking requires, or else with the user's last
    turn. `None` if nothing before them would be worth compacting.
    """
    sizes = [estimate([message]) for message in messages]
    earliest = _least_worth_compacting(messages, sizes, room)
    cuts = [cut for cut in _between_turns(messages) if cut >= earliest]
    choices = [cut for cut in cuts if messages[cut].role == "assistant"][-turns:]
    if cuts and all(message.role in ("user", "system") for message in messages[cuts[-1] :]):
        choices.append(cuts[-1])
    before = [0, *accumulate(sizes)]
    fitting = (cut for cut in choices if before[-1] - before[cut] <= room)
    return next(fitting, choices[-1] if choices else None)


def _least_worth_compacting(messages: Sequence[Message], sizes: Sequence[int], room: int) -> int:
    """How many messages it takes to have more than a short question and an earlier summary."""
    staying, size = set(latest_turn(messages)), 0
    for index, message in enumerate(messages):
        if message.role == "system" or index in staying:
            continue
        is_summary = has_summary(message)
        size += 0 if is_summary and sizes[index] <= _LONGEST_SUMMARY else sizes[index]
        if size > room or (message.role == "assistant" and not is_summary):
            return index + 1
    return len(messages)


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


# What a summary must not lose


def notes_on(replaced: Sequence[Message], staying: Sequence[Message]) -> list[Message]:
    """A message that lists the media that go and the calls of unknown outcome, if there are any.

    It takes over the notes of earlier compactions.
    """
    shown = {_identity(media) for media in media_in(staying)}
    lines = [
        line
        for message in replaced
        if message.role == "user" and message.text.startswith(NOTES_HEADING)
        for line in message.text.splitlines()
    ]
    lines += [_MEDIA_NOTE + describe(m) for m in media_in(replaced) if _identity(m) not in shown]
    lines += [_CALL_NOTE + call for call in _interrupted(replaced)]
    kept = [
        line
        for kind in (_MEDIA_NOTE, _CALL_NOTE)
        for line in [line for line in lines if line.startswith(kind)][-_MAX_NOTES:]
    ]
    return [Message.user("\n".join([NOTES_HEADING, *kept]))] if kept else []


def media_in(messages: Iterable[Message]) -> Iterator[Media]:
    """The images and files in these messages, and in their results."""
    for message in messages:
        for part in message.parts:
            content = part.content if isinstance(part, ToolResult) else (part,)
            yield from (item for item in content if isinstance(item, Media))


def describe(media: Media) -> str:
    """Such as "file c.pdf (application/pdf)". A URL's query may be secret, and is left out."""
    name = getattr(media, "filename", None) or media.file_id or (media.url or "").partition("?")[0]
    words = (type(media).__name__.lower(), name, media.bare_type and f"({media.bare_type})")
    return _one_line(" ".join(filter(None, words)))


def _identity(media: Media) -> object:
    return media.data or media.url or media.file_id


def _interrupted(messages: Iterable[Message]) -> Iterator[str]:
    calls: dict[str, str] = {}
    for message in messages:
        calls |= {c.id: f"{full_name(c)}({c.raw_arguments})" for c in message.tool_calls}
        for part in message.parts:
            if isinstance(part, ToolResult) and part.outcome == "interrupted":
                yield _one_line(calls.get(part.call_id, part.name))


def _one_line(text: str) -> str:
    return " ".join(text[:_MAX_NOTE_LENGTH].split())


def without_in_band_items(messages: Sequence[Message], steps: Sequence[Step]) -> list[Message]:
    """`messages` without the encrypted compactions that came in this run's replies.

    The history still has what those stand for, unless the application has since pruned it.
    """
    replies = [step.response.message for step in steps if has_summary(step.response.message)]
    kept: list[Message] = []
    for message in messages:
        parts = message.parts
        if message in replies and any(earlier.role != "system" for earlier in kept):
            parts = tuple(p for p in parts if not (is_compaction(p) and summary_in(p) is None))
        kept += [with_parts(parts, message)] if parts else []
    return kept


# Tool results


def clear_results(messages: Iterable[Message], tools: Collection[AnyTool]) -> list[Message]:
    """These messages with a note in place of most of each longer tool result.

    The model is invited to call a tool again only if the tool is idempotent.
    """
    names = {getattr(tool, "name", None) for tool in tools}
    names -= {getattr(t, "name", None) for t in tools if not getattr(t, "idempotent", False)}

    def cleared(result: ToolResult) -> ToolResult:
        if result.text.endswith((_REPEATABLE, _DONE, _FAILED)):
            return result
        if result.name in names and not result.is_error:
            return _cut(result, 0, _REPEATABLE)
        length = min(_KEPT_LENGTH, len(result.text) // 2)
        return _cut(result, length, _FAILED if result.is_error else _DONE)

    return _with_results(messages, cleared)


def shorten_results(messages: Sequence[Message], share: float) -> list[Message]:
    """These messages with each tool result cut to this share of the longest one, and a note."""
    results = (part for message in messages if message.role == "tool" for part in message.parts)
    tokens = int(max(map(tokens_in, results), default=0) * share)

    def shortened(result: ToolResult) -> ToolResult:
        text_tokens = max(1, tokens_in(result, text_only=True))
        length = max(_KEPT_LENGTH, len(result.text) * tokens // text_tokens)
        return _cut(result, length, _SHORTENED) if tokens_in(result) > tokens else result

    return _with_results(messages, shortened)


def _cut(result: ToolResult, length: int, note: str) -> ToolResult:
    """`result` as the start of its text, its media's names and `note`, if that is shorter."""
    media = [f"[No longer shown: {describe(m)}]" for m in result.content if isinstance(m, Media)]
    text = Text("\n".join(filter(None, [result.text[:length], *media, note])))
    return evolve(result, content=text) if tokens_in(text) < tokens_in(result) else result


def edit_note(part: Part) -> Text | None:
    """The end of a result, if that says that the call ran with other arguments."""
    last = part.content[-1] if isinstance(part, ToolResult) and part.content else None
    return last if isinstance(last, Text) and last.text.startswith(EDITED_NOTE) else None


def _with_results(
    messages: Iterable[Message], change: Callable[[ToolResult], ToolResult]
) -> list[Message]:
    """Warnings stay whole: a declined or interrupted call's result, and the note of an edit."""

    def changed(part: Part) -> Part:
        if not (isinstance(part, ToolResult) and part.outcome in ("ok", "error")):
            return part
        if not (note := edit_note(part)):
            return change(part)
        result = change(evolve(part, content=part.content[:-1]))
        return evolve(result, content=(*result.content, note))

    return [with_parts([*map(changed, message.parts)], message) for message in messages]
