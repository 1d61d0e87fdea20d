"""A part's replay data: who may be sent it, what an import kept in it, and the tools it loads."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, cast

from attrs import evolve

from toolwire.core.compaction import TRANSCRIPT
from toolwire.core.messages import Message
from toolwire.core.parts import Content, Part, Replay
from toolwire.core.readonly import Copyable, ReadOnlyDict
from toolwire.protocols.encoding.draft import Scope
from toolwire.protocols.target import Target
from toolwire.runtime import Unknown, WireModel, unstructure

PartT = TypeVar("PartT", bound=Part)
ModelT = TypeVar("ModelT", bound=WireModel)

ANY_PROVIDER = "*"

# The keys in a part's replay data. They are stored with conversations.
FIELDS, BLOCK = "imported_fields", "imported_block"

_LOADING = (
    "tool_search_output",
    "additional_tools",
    "tool_search_tool_result",
    "tool_reference",
    "tool_addition",
)
_CACHE_KEYS = ("cache_control", "prompt_cache_breakpoint")


def is_for(target: Target, replay: Replay) -> bool:
    """Whether `replay` may be sent to `target`."""
    if replay.protocol != target.protocol or replay.provider not in (target.provider, ANY_PROVIDER):
        return False
    if replay.account == target.account or not (replay.account and target.account):
        return True
    # A new key may be the same account's, so a compaction with no text to replace it is tried.
    return replay.data.get("type") == "compaction" and TRANSCRIPT not in replay.data


def with_replays(message: Message, **changes: Any) -> Message:
    """`message`, with these changes to the `Replay` of each part that has one."""
    parts: Sequence[Any] = message.parts
    return Message(
        message.role,
        [
            evolve(part, replay=evolve(part.replay, **changes))
            if getattr(part, "replay", None)
            else part
            for part in parts
        ],
    )


def without_replay_key(part: PartT, key: str) -> PartT:
    """`part` without this key in its replay data, such as the "id" of a Responses item."""
    replay: Replay | None = getattr(part, "replay", None)
    if replay is None or key not in replay.data:
        return part
    data = {name: value for name, value in replay.data.items() if name != key}
    return cast(PartT, cast(Copyable, part)._with(replay=replay._with(data=ReadOnlyDict(data))))


def warn_if_kept(scope: Scope, replay: Replay | None) -> None:
    """Warn of what an import kept in `replay`, if this request cannot carry it."""
    if replay is None or is_for(scope.target, replay):
        return
    if block := replay.data.get(BLOCK):
        scope.warn(f"A {block.get('type')} block imported from {replay.protocol} went as text.")
    elif fields := replay.data.get(FIELDS):
        scope.warn(f"Fields imported from {replay.protocol} were left out: {', '.join(fields)}.")


def restore(scope: Scope, part: Content, lowered: ModelT) -> ModelT | Unknown:
    """`lowered`, which is `part` on the wire, with what an import kept of it."""
    if part.replay is None or not is_for(scope.target, part.replay):
        return lowered
    if block := part.replay.data.get(BLOCK):
        hints = {key: value for key, value in unstructure(lowered).items() if key in _CACHE_KEYS}
        return Unknown(block | hints)
    lowered.extra |= part.replay.data.get(FIELDS, {})
    return lowered


def loaded_by(replay: Replay) -> Iterator[str]:
    """The full names of the tools that a hosted item, or an imported block, gave the model."""
    block = replay.data.get(BLOCK, replay.data)
    if block.get("type") in _LOADING:
        yield from _names(block, "")


def _names(value: object, prefix: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _names(item, prefix)
    elif isinstance(value, dict):
        name = value.get("tool_name") or value.get("name")
        if value.get("type") == "namespace":
            yield from _names(value.get("tools"), f"{name}_")
        elif name:
            yield f"{prefix}{name}"
        else:
            for key in ("tools", "tool", "content", "tool_references"):
                yield from _names(value.get(key), prefix)
