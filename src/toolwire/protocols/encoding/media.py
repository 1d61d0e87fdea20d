"""Decides whether a model can take one image or file, and writes the note that replaces it."""

from io import BytesIO

from attrs import evolve

from toolwire.core.parts import File, Image, Text, ToolResult
from toolwire.profiles import Profile
from toolwire.protocols.encoding.draft import Scope
from toolwire.protocols.encoding.rules import Rules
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
    if carried := rules.media_fault(target, media):
        return carried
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
