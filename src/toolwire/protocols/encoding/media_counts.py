"""Keeps a request within the limits on how many images and files it has, and on their total size.

Goal: a long run of screenshots never makes a conversation unsendable.

Plan: admit media in order of priority for as long as they fit, and make notes of the rest. The
user's come before tools', and newer before older. But dropping an old image changes what came
before later thinking, so for a model that binds its thinking the older come first.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import Content, File, Image, Text, ToolResult
from toolwire.profiles import Profile
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.encoding.media import is_image, longest_side, note
from toolwire.protocols.encoding.order import latest_user_turn
from toolwire.protocols.encoding.rules import Rules


class _Found(NamedTuple):
    """An image or file, and where it is. `item` is its index in a tool's result, if any."""

    media: Image | File
    turn: int
    message: int
    part: int
    item: int | None


def limit_media(draft: Draft, rules: Rules) -> None:
    """Replace the media that do not fit with notes. Raises if the latest user turn loses any."""
    profile = draft.target.profile
    limits = (profile.max_images, profile.many_images, profile.max_media_bytes)
    if not (rules.images_per_turn or any(limits)):
        return
    found = list(_find(draft.messages))
    advice = ""
    if profile.binds_thinking and not _tolerates_edits(draft):
        advice = "; with policy.drop_stale_thinking, the oldest would go instead"
    else:
        found.sort(
            key=lambda one: (one.item is None, one.message, one.part, one.item), reverse=True
        )
    room = _Room(profile, rules, sum(is_image(one.media) for one in found))
    for one in found:
        if not (what := room.admit(one)):
            continue
        if one.item is None and one.message in latest_user_turn(draft.messages):
            if profile.guessed:
                continue
            raise draft.cannot_take(what + advice)
        _replace(draft, one, what + advice)


def _tolerates_edits(draft: Draft) -> bool:
    path = ("thinking", "block_binding", "prefix_mismatch_behavior")
    said = draft.override(*path) or draft.override("additionalModelRequestFields", *path)
    return bool(said == "drop_block")


def _find(messages: list[Message]) -> Iterator[_Found]:
    turn = 0
    for index, message in enumerate(messages):
        if message.role == "assistant":
            turn += 1
            continue
        for place, part in enumerate(message.parts):
            if isinstance(part, ToolResult):
                for item, content in enumerate(part.content):
                    if not isinstance(content, Text):
                        yield _Found(content, turn, index, place, item)
            elif isinstance(part, Image | File):
                yield _Found(part, turn, index, place, None)


class _Room:
    """What is left of the limits."""

    def __init__(self, profile: Profile, rules: Rules, images: int) -> None:
        self._profile, self._rules = profile, rules
        many = profile.many_images
        self._many = many if many and images > many[0] else None  # Else no size need be read.
        self._images = self._bytes = self._longest_side = 0
        self._in_turn: Counter[tuple[int, bool]] = Counter()

    def admit(self, one: _Found) -> str | None:
        """Count this image or file, or else describe the limit that it would pass."""
        profile, image = self._profile, is_image(one.media)
        size = self._bytes + len(one.media.data or b"")
        if profile.max_media_bytes and size > profile.max_media_bytes:
            return f"more than {profile.max_media_bytes:,} bytes of images and files in one request"
        in_turn = self._rules.images_per_turn if image else self._rules.documents_per_turn
        if in_turn and self._in_turn[one.turn, image] >= in_turn:
            return f"more than {in_turn} {'images' if image else 'documents'} in one turn"
        if image:
            if profile.max_images and self._images >= profile.max_images:
                return f"more than {profile.max_images} images in one request"
            if self._many:
                count, side = self._many
                longest = max(self._longest_side, longest_side(one.media))
                if self._images >= count and longest > side:
                    return f"more than {count} images when any has a side over {side:,} pixels"
                self._longest_side = longest
        self._bytes, self._images = size, self._images + image
        self._in_turn[one.turn, image] += 1
        return None


def _replace(draft: Draft, one: _Found, what: str) -> None:
    message = draft.messages[one.message]
    parts = list(message.parts)
    if isinstance(result := parts[one.part], ToolResult) and one.item is not None:
        content: list[Content] = list(result.content)
        content[one.item] = note(draft.scope, one.media, what, result.name)
        parts[one.part] = evolve(result, content=tuple(content))
    else:
        parts[one.part] = note(draft.scope, one.media, what, None)
    draft.messages[one.message] = Message(message.role, parts)
