"""Writes messages and tools as JSON text, and caches that on them.

Goal: a request costs only what is new in it, and has the same bytes as it would with no cache.

Plan: a protocol converts a tool, or a group of neighbouring messages, to generated models. Their
JSON text is cached on the tool, or on the group's first message, keyed by everything else that
the conversion depends on. The body's model holds these texts in a `Written` list, and `to_bytes`
copies them into place.
"""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from operator import attrgetter, is_not
from typing import Any, TypeVar, TypeVarTuple

from attrs import define

from toolwire.core.messages import Message, Role
from toolwire.core.parts import Media, Text, ToolResult
from toolwire.errors import RequestError
from toolwire.protocols.encoding.draft import Draft, Scope, SentTool
from toolwire.runtime import UNSET, jsonio, unstructure
from toolwire.runtime.jsonio import JsonObject

Facts = TypeVarTuple("Facts")
ToolT = TypeVar("ToolT", bound=SentTool)

Joins = Collection[tuple[Role, Role]]
"""The roles of the neighbouring messages that a protocol converts together."""

SAME_SIDE: Joins = frozenset(
    {("user", "user"), ("tool", "user"), ("assistant", "assistant"), ("system", "system")}
)
"""For a protocol that merges the neighbouring messages of one side into one turn."""


@define(eq=False, repr=False)
class Written:
    """A JSON list that is already text. Each of `texts` is one item, or several with commas."""

    texts: list[bytes]


@define(eq=False, repr=False)
class _Encoded:
    """The cached JSON of a tool or a group. `rest` has the other messages of its group."""

    key: object
    text: bytes
    warnings: tuple[str, ...]
    rest: Sequence[Message] = ()


@lru_cache(maxsize=256)
def shared_key(*facts: object) -> object:
    """The same object for equal facts, so that each message is checked with one `is`."""
    return object()


def written(texts: list[bytes]) -> Any:
    """These items, for a list field of a generated model. `UNSET` if there are none."""
    return Written(texts) if texts else UNSET


def write_messages(
    draft: Draft,
    convert: Callable[[Scope, Sequence[Message], *Facts], list[Any]],
    *facts: *Facts,
    joins: Joins = (),
) -> Any:
    """`draft.messages`, for a list field of a generated model.

    Args:
        convert: Gives the models for one group. Results are in the group of their calls, as one
            tool message.
        facts: All that `convert` depends on, besides the group and the target.
    """
    key, scope = shared_key(draft.target, *facts), Scope(draft.target)

    def write(group: Sequence[Message]) -> bytes:
        return jsonio.dumps(unstructure(convert(scope, group, *facts)))[1:-1]

    frames = _frames(key)
    messages, texts = draft.messages, []
    for start, end in pairwise([*_group_starts(messages, joins), len(messages)]):
        first, rest = messages[start], messages[start + 1 : end] if end - start > 1 else ()
        kept = getattr(first, "_encoded", None)
        if not kept or kept.key is not key or ((rest or kept.rest) and _differ(kept.rest, rest)):
            group = messages[start:end]
            if not rest and (plain := plain_text(first)):
                if (role := first.role) not in frames:
                    before, after = write([Message(role, "sample")]).split(b'"sample"')
                    frames[role] = [before, after]
                kept = _Encoded(key, jsonio.dumps(plain).join(frames[role]), ())
            else:
                text = write(_with_results_joined(group))
                kept = _Encoded(key, text, scope.take_warnings(), rest)
            # Keeping base 64 would more than double the memory that media take.
            if "media" not in draft.traits or not any(map(_has_media, group)):
                object.__setattr__(first, "_encoded", kept)
        if kept.warnings:
            draft.warn(*kept.warnings)
        if kept.text:
            texts.append(kept.text)
    return Written(texts)


def plain_text(message: Message) -> str | None:
    """The message's text, if it is only one text with nothing attached, and that is not blank."""
    part = message.parts[0] if len(message.parts) == 1 else None
    if type(part) is not Text or part.replay or part.cache or part.text.isspace():
        return None
    return part.text or None


@lru_cache(maxsize=256)
def _frames(key: object) -> dict[Role, list[bytes]]:
    """For each role met so far under this key, the JSON before and after a plain message's text.

    Most messages are plain, and differ only in their text. So the generated models are run once,
    on a sample, which is three times faster than running them for each message.
    """
    return {}


def _group_starts(messages: Sequence[Message], joins: Joins) -> list[int]:
    """The index of each group's first message."""
    starts = [
        index for index, message in enumerate(messages) if message.role != "tool" or not index
    ]
    if not joins:
        return starts
    return [i for i in starts if not i or (messages[i - 1].role, messages[i].role) not in joins]


def _differ(kept: Sequence[Message], given: Sequence[Message]) -> bool:
    # By identity: equal messages may still be written differently, since 1 == 1.0 == True.
    if len(kept) == len(given) == 1:  # A reply and its result, as in most steps of a run.
        return kept[0] is not given[0]
    return len(kept) != len(given) or any(map(is_not, kept, given))


def _with_results_joined(group: Sequence[Message]) -> Sequence[Message]:
    if len(group) <= 2 and group[0].role != "tool":  # It has at most one tool message.
        return group
    joined: list[Message] = []
    for role, run in groupby(group, attrgetter("role")):
        messages = list(run)
        if role == "tool" and len(messages) > 1:
            messages = [Message("tool", [part for message in messages for part in message.parts])]
        joined += messages
    return joined


def _has_media(message: Message) -> bool:
    contents = (p.content if isinstance(p, ToolResult) else (p,) for p in message.parts)
    return any(isinstance(part, Media) for content in contents for part in content)


def write_tools(
    draft: Draft, convert: Callable[[Scope, ToolT], object], tools: Sequence[ToolT]
) -> list[bytes]:
    """The text of each tool. `convert` gives its model, from only the tool and the target."""
    key = shared_key(draft.target, convert)
    texts: list[bytes] = []
    for tool in tools:
        kept = getattr(tool, "_encoded", None)
        if not (kept and kept.key is key):
            scope = Scope(draft.target)
            model = convert(scope, tool)
            try:
                kept = _Encoded(key, to_text(model), scope.take_warnings())
            except RequestError as error:
                placed = str(error).replace("$", f"$['tools'][{len(texts)}]", 1)
                raise RequestError(placed) from None
            object.__setattr__(tool, "_encoded", kept)
        if kept.warnings:
            draft.warn(*kept.warnings)
        texts.append(kept.text)
    return texts


def to_text(model: object) -> bytes:
    """A generated model as JSON text. Its fields may be `Written`."""
    return to_bytes(unstructure(model))


def to_bytes(data: JsonObject) -> bytes:
    """`data` as JSON text. Its values, and those of the objects among them, may be `Written`."""
    return b"".join(_pieces(data))


def _pieces(data: JsonObject) -> list[bytes]:
    pieces = []
    for key, value in data.items():
        pieces.append(b",")
        if type(value) is Written:
            items = [b","] * (2 * len(value.texts) - 1)
            items[::2] = value.texts
            pieces += [jsonio.dumps(key), b":[", *items, b"]"]
        elif type(value) is dict and Written in map(type, value.values()):
            pieces += [jsonio.dumps(key), b":", *_pieces(value)]
        else:
            pieces.append(jsonio.dumps({key: value})[1:-1])
    return [b"{", *pieces[1:], b"}"]
