"""Choose the media types in which a method sends and receives, and the Python type for each."""

from collections.abc import Callable

import attrs

from toolwire.runtime.openapi import Part
from toolwire.runtime.openapi.bodies import JSON_PATCH
from toolwire.runtime.openapi.media import essence
from toolwire_codegen.errors import Note
from toolwire_codegen.modelling.api import Content, Operation
from toolwire_codegen.modelling.naming.namer import RequestChoices
from toolwire_codegen.modelling.schemas.shapes import (
    ANY,
    BINARY,
    BYTES,
    NULL,
    STRING,
    Array,
    Definitions,
    Enum,
    Map,
    Ref,
    Scalar,
    Shape,
    Union,
    union,
    within,
)

_PREFERRED_KINDS = ("json", "form", "multipart", "lines", "text", "events", "binary")


def _as_json(content: Content, definitions: Definitions) -> Content:
    """Treat `application/*+json`, and `*/*` with an object or array schema, as JSON."""
    if essence(content.media_type) == "*/*" and definitions.is_structured(content.shape):
        return attrs.evolve(content, media_type="application/json")
    return attrs.evolve(content, media_type=content.media_type.replace("/*+json", "/json"))


def _usable(contents: list[Content], definitions: Definitions, notes: list[Note]) -> list[Content]:
    """Sort by preference, dropping models in encodings such as XML unless nothing else is left."""
    contents = [_as_json(content, definitions) for content in contents]
    unsupported = [
        content
        for content in contents
        if content.kind in ("text", "binary") and definitions.is_structured(content.shape)
    ]
    kept = [content for content in contents if content not in unsupported]
    for content in unsupported:
        if any(other.shape == content.shape for other in kept):
            continue  # The same model goes in another media type, so nothing is lost.
        outcome = "skipped" if kept else f"typed as {'str' if content.kind == 'text' else 'bytes'}"
        notes.append(Note(content.pointer, f"{outcome}: models are not encoded in this media type"))
    return sorted(kept or unsupported, key=lambda content: _PREFERRED_KINDS.index(content.kind))


def _split(
    contents: list[Content], kept: list[str], definitions: Definitions, notes: list[Note]
) -> tuple[list[Content], list[Content]]:
    """The usable contents: those that `kept` lists, in its order, and the others.

    If it lists none of them, they are all in the first group.
    """
    usable = _usable(contents, definitions, notes)
    by_type = {one.media_type: one for one in (_as_json(c, definitions) for c in contents)}
    earlier = [by_type[media_type] for media_type in kept if media_type in by_type]
    return (earlier, [c for c in usable if c.media_type not in kept]) if earlier else (usable, [])


def request_bodies(
    contents: list[Content], kept: RequestChoices, definitions: Definitions, notes: list[Note]
) -> list[Content]:
    """The media types that a method takes, best first. Those that it took before are best."""
    earlier, added = _split(contents, kept.takes, definitions, notes)
    known = kept.added_takes
    added.sort(key=lambda c: known.index(c.media_type) if c.media_type in known else len(known))
    takes = []
    for content in [*earlier, *(attrs.evolve(one, added=True) for one in added)]:
        shape, parts = content.shape, {}
        if content.kind in ("binary", "events") or definitions.members(shape) == [BINARY]:
            shape = BINARY
        elif content.kind == "text":
            shape = union([STRING, BINARY])
        elif content.kind == "lines":
            is_list = isinstance(shape, Array) and not content.is_item
            shape = union([shape if is_list else Array(shape), BINARY])
        elif essence(content.media_type) == JSON_PATCH and _has_other_patches(contents):
            is_list = any(isinstance(member, Array) for member in definitions.members(shape))
            shape = shape if is_list else union([shape, Array(Map(ANY))])
        elif content.kind == "multipart":
            parts = content.parts | _file_parts(content, definitions)
        else:
            shape, parts = as_text(shape), content.parts if content.kind == "form" else {}
        takes.append(attrs.evolve(content, shape=shape, parts=parts))
    return takes


def _has_other_patches(contents: list[Content]) -> bool:
    """Whether one schema may stand for several kinds of patch, as Kubernetes' `Patch` does."""
    return len({c.media_type for c in contents if "patch+" in c.media_type}) > 1


def _file_parts(content: Content, definitions: Definitions) -> dict[str, Part]:
    def only_files(shape: Shape) -> bool:
        members = definitions.members(shape)
        leaves = [
            leaf
            for member in members
            for leaf in (
                definitions.members(member.item) if isinstance(member, Array) else [member]
            )
        ]
        return set(leaves) - {NULL} == {BINARY}

    fields = [field for m in definitions.models(content.shape) for field in m.fields.values()]
    others = {field.key for field in fields if not only_files(field.shape)}
    return {
        field.key: attrs.evolve(content.parts.get(field.key, Part()), file=True)
        for field in fields
        if field.key not in others
    }


def reply_shapes(
    contents: list[Content], kept: RequestChoices, definitions: Definitions, notes: list[Note]
) -> dict[str, Shape]:
    """The shape of a whole reply, by media type. Streams are left out."""
    whole = [content for content in contents if content.kind not in ("events", "lines")]
    returns: dict[str, Shape] = {}
    earlier, added = _split(whole, kept.accepts, definitions, notes)
    for content in added:
        notes.append(Note(content.pointer, "skipped: a new media type would change existing calls"))
    for content in earlier:
        members = definitions.members(content.shape)
        if members == [BINARY] or content.kind in ("binary", "multipart"):
            is_text = members == [STRING] and essence(content.media_type) == "*/*"
            returns[content.media_type] = STRING if is_text else BYTES
        elif content.kind == "json" and members != [STRING]:
            returns[content.media_type] = as_text(content.shape)
        else:
            returns[content.media_type] = STRING
    if set(returns.values()) == {BYTES, STRING}:  # A download that may be text or binary.
        return dict.fromkeys(returns, BYTES)
    return returns


def error_shapes(operation: Operation) -> dict[str, Shape]:
    """The shape of an error's body, by status."""
    errors = {}
    for status, contents in operation.failures.items():
        described = (c.shape for c in contents if c.kind == "json" or c.media_type == "*/*")
        if (shape := next(described, ANY)) != ANY:
            errors[status] = as_text(shape)
    return errors


def _replace(shape: Shape, change: Callable[[Shape], Shape]) -> Shape:
    match shape:
        case Array(item) | Map(item):
            return type(shape)(_replace(item, change))
        case Union(members, extensible):
            return union((_replace(member, change) for member in members), extensible=extensible)
        case Scalar() | Enum() | Ref():
            return change(shape)


def as_text(shape: Shape, text: Shape = STRING) -> Shape:
    """Replace `format: binary` in `shape` with `text`, since JSON cannot hold a file."""
    if BINARY not in within(shape):
        return shape
    return _replace(shape, lambda part: text if part == BINARY else part)
