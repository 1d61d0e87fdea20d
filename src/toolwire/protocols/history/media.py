"""Decides which images and files a model can take, and writes the notes that replace the others.

Goal: no media make a conversation unsendable, not even a long run of screenshots. But what the user
has just attached is an error rather than a note, since the answer would be wrong without it.

Plan: `fault` judges one image or file. `limit_media` then admits media in order of priority, for as
long as they fit the limits on their number and total size. The user's come before tools', and newer
before older. But dropping an old image changes what came before later thinking, so for a model that
binds its thinking the older come first.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import NamedTuple

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import Content, File, Image, Text, ToolResult
from toolwire.profiles import Profile
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.history.rules import Rules
from toolwire.protocols.target import Target

_SIGNATURES = {
    "image/png": (0, b"\x89PNG"),
    "image/jpeg": (0, b"\xff\xd8\xff"),
    "image/gif": (0, b"GIF8"),
    "image/webp": (8, b"WEBP"),
}
_ALIASES = {"image/jpg": "image/jpeg"}


def is_image(media: Image | File) -> bool:
    """Whether it is a picture. A `File` can be one."""
    return isinstance(media, Image) or media.bare_type.startswith("image/")


def longest_side(image: Image | File) -> int:
    """In pixels, from the image's header; 0 or less if that is unknown."""
    if not image.data or not _type_by_signature(image.data):
        return 0
    import imagesize  # type: ignore[import-untyped]

    return int(max(imagesize.get(BytesIO(image.data), exif_rotation=False)))


def relabelled(scope: Scope, media: Image | File) -> Image | File:
    """`media`, with the type that an image's bytes show. A mislabelled one is refused."""
    if not media.data or not is_image(media):
        return media
    stated = _ALIASES.get(media.bare_type, media.bare_type)
    actual = _type_by_signature(media.data) or stated
    if actual != stated:
        scope.warn(f"An image labelled {stated} went as {actual}, which is what it is.")
    return media if actual == media.media_type else evolve(media, media_type=actual)


def fault(target: Target, rules: Rules, media: Image | File, *, from_tool: bool) -> str | None:
    """A description of `media` that says why it cannot be sent, or `None` if it can.

    What the user attached is not refused on a guess. What a tool returned is, since it would stay
    in the history and fail every later request.
    """
    if media.data == b"" and (from_tool or not media.is_text):
        return "an image or file that is empty"
    if carried := _upload_fault(target, media) or rules.media_fault(target, media):
        return carried
    if media.url and not target.profile.media_urls:
        return "an image or file by URL; pass its bytes"
    if target.profile.guessed and not from_tool:
        return None
    if is_image(media):
        return _image_fault(target.profile, media, from_tool=from_tool)
    if not media.is_text and media.bare_type.startswith(tuple(target.profile.refused_files)):
        return f"a file of type {media.bare_type!r}"
    return None


def holds_media(scope: Scope, result: ToolResult) -> bool:
    """Whether the model takes this result's media inside it. If not, they follow the results."""
    profile = scope.target.profile
    if result.is_error and not profile.media_in_errors:
        scope.warn(
            f"Media in the error from {result.name!r} went after it: an error holds only text."
        )
        return False
    return profile.media_in_results


def note(scope: Scope, media: Image | File, what: str, tool: str | None) -> Text:
    """The text that is sent in place of `media`, which `what` describes. Gives a warning."""
    source = f"the result of {tool!r}" if tool else "an earlier message"
    scope.warn(
        f"A note went in place of media in {source}: {scope.target.model} cannot take {what}."
    )
    # What follows a semicolon is advice for the caller, and means nothing to the model.
    return Text(
        f"(Left out, as it cannot be read here: {what.partition(';')[0]}.)", cache=media.cache
    )


def warn_of_assistant_media(scope: Scope) -> None:
    """Say that media in an assistant's turn were dropped."""
    scope.warn("An assistant's images and files were left out of the history.")


def _upload_fault(target: Target, media: Image | File) -> str | None:
    if not (upload := media.upload) or media.file_id is None:
        return None
    if upload.provider != target.provider:
        return f"a file that was uploaded to {upload.provider}; upload it here, or pass its bytes"
    if upload.expires_at is not None and upload.expires_at <= time.time():
        return "an uploaded file that has expired; upload it again"
    return None


def _image_fault(profile: Profile, image: Image | File, *, from_tool: bool) -> str | None:
    types, stated = profile.image_types, image.bare_type
    if types is not None and not types:
        return "an image"
    if not image.data:  # The provider fetches it, and a URL's ending says little.
        return None
    if types is not None and stated not in types:
        return f"an image of type {stated!r}"
    if from_tool and stated in _SIGNATURES and not _type_by_signature(image.data):
        return f"an image that is not valid {stated}"
    if profile.max_image_bytes and len(image.data) > profile.max_image_bytes:
        return f"an image of more than {profile.max_image_bytes:,} bytes"
    if profile.max_image_side and longest_side(image) > profile.max_image_side:
        return f"an image with a side of more than {profile.max_image_side:,} pixels"
    return None


def _type_by_signature(data: bytes) -> str | None:
    found = (type for type, (start, mark) in _SIGNATURES.items() if data.startswith(mark, start))
    return next(found, None)


# The whole request


def check_attachments(draft: Draft, rules: Rules, messages: Sequence[Message]) -> None:
    """Raise if the target cannot take what the user's latest turn in `messages` has attached."""
    for index in _latest_user_turn(messages):
        for part in messages[index].parts:
            if not isinstance(part, Image | File):
                continue
            if what := fault(draft.target, rules, relabelled(draft, part), from_tool=False):
                raise draft.cannot_take(what)


def _latest_user_turn(messages: Sequence[Message]) -> range:
    """The indexes of the last user message, and of the user's messages straight before it."""
    end = len(messages)
    while end and messages[end - 1].role != "user":
        end -= 1
    start = end
    while start and messages[start - 1].role in ("user", "system"):
        start -= 1
    return range(start, end)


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
        if one.item is None and one.message in _latest_user_turn(draft.messages):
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
        content[one.item] = note(draft, one.media, what, result.name)
        parts[one.part] = evolve(result, content=tuple(content))
    else:
        parts[one.part] = note(draft, one.media, what, None)
    draft.messages[one.message] = Message(message.role, parts)
