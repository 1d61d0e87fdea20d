"""Infer whether an operation streams, the type of its events, and which events end the stream.

OpenAPI cannot state all of this, so it is inferred from media types, a boolean `stream` flag (the
"switch"), event names and descriptions. `x-toolwire-stream-ends` overrides the ending.
"""

import attrs

from toolwire.runtime.openapi.media import is_watch
from toolwire_codegen.errors import Note
from toolwire_codegen.modelling.api import Content, Operation
from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.modelling.schemas.shapes import (
    ANY,
    BINARY,
    STRING,
    UNKNOWN,
    Array,
    Definitions,
    Map,
    Model,
    Scalar,
    Shape,
    union,
)
from toolwire_codegen.modelling.schemas.tags import tag_key

SWITCH = "stream"
WATCH = "watch"
"""The query parameter that makes a Kubernetes list a stream of changes."""

_DONE = "[DONE]"
_FINISHED = {"complete", "completed", "done", "end", "finish", "finished", "stop"}
_FAILED = {"canceled", "cancelled", "error", "failed", "incomplete"}
_SSE_METADATA = {"event", "id", "retry"}  # The fields of a server-sent event besides `data`.
_MAX_PAYLOAD_FIELDS = 2  # An envelope has `data`, and at most one field of the vendor's own.


@attrs.frozen(kw_only=True)
class Stream:
    """An operation's stream. The fields are those of the runtime's `Events`."""

    media_type: str
    shape: Shape
    tag: str
    ends: tuple[str, ...]
    enveloped: bool
    error_events: bool
    named: dict[str, Shape] = attrs.Factory(dict)
    json_strings: bool = False
    watch: bool = False


def switch_in_body(operation: Operation, definitions: Definitions) -> bool:
    """Whether the request body has a boolean `stream` field."""
    models = (model for content in operation.body for model in definitions.models(content.shape))
    fields = (model.fields[SWITCH] for model in models if SWITCH in model.fields)
    return any(_is_boolean(field.shape, definitions) for field in fields)


def switch_in_query(operation: Operation, definitions: Definitions) -> str | None:
    """The name of the boolean query parameter that asks for a stream, if there is one."""
    contents = (content for listed in operation.successes.values() for content in listed)
    name = WATCH if any(is_watch(content.media_type) for content in contents) else SWITCH
    named = (p for p in operation.parameters if (p.location, p.name) == ("query", name))
    return name if any(_is_boolean(parameter.shape, definitions) for parameter in named) else None


def _is_boolean(shape: Shape, definitions: Definitions) -> bool:
    listed = definitions.enum_values(shape)
    return Scalar("boolean") in definitions.members(shape) or any(v is True for v in listed)


def find_stream(
    operation: Operation, definitions: Definitions, notes: list[Note], preferred: str | None
) -> Stream | None:
    """The stream that an operation declares, or that its `stream` flag implies.

    Of several, it is the one whose media type is `preferred`, or else server-sent events.
    """
    switched = switch_in_body(operation, definitions) or switch_in_query(operation, definitions)
    contents = [content for listed in operation.successes.values() for content in listed]
    streams = [c for kind in ("events", "lines") for c in contents if c.kind == kind]
    streams.sort(key=lambda content: content.media_type != preferred)
    if not streams and not (switched and all(content.kind == "json" for content in contents)):
        return None
    content = streams[0] if streams else Content("text/event-stream", ANY, operation.pointer)
    if is_watch(content.media_type):
        return _watch(content, definitions)
    shape = content.shape if content.is_item else _event_shape(content, definitions)
    if shape == ANY:
        notes.append(Note(content.pointer, "typed as Any: the events of the stream have no schema"))
    models = definitions.models(shape)
    enveloped = content.kind == "events" and not content.is_item and _are_envelopes(models)
    tag = "event" if enveloped else tag_key(definitions, models) or "type"
    tagged = (model.fields[tag].shape for model in models if tag in model.fields)
    kinds = [str(kind) for shape in tagged for kind in definitions.enum_values(shape)]
    kinds = list(content.named) or kinds
    ends = operation.stream_ends
    if ends is None:
        # A streamed reply to a request has a final event. An open-ended feed need not have one.
        is_answer = bool(switched) or (bool(operation.body) and len(contents) > len(streams))
        ends = (_terminal_kinds(kinds) or _sentinel(operation, definitions)) if is_answer else ()
    has_errors = "error" in kinds or any("error" in model.fields for model in models)
    return Stream(
        media_type=content.media_type,
        shape=union([shape, UNKNOWN]) if content.named else shape,
        tag=tag,
        ends=ends,
        enveloped=enveloped,
        error_events=has_errors,
        named=content.named,
        json_strings=content.is_item and not content.is_text and _has_strings(content),
    )


def _has_strings(content: Content) -> bool:
    return STRING in (content.shape, *content.named.values())


def _watch(content: Content, definitions: Definitions) -> Stream:
    """A Kubernetes watch. Its document gives the schema of the list, and not of the events."""
    models = definitions.models(content.shape)
    listed = (model.fields["items"].shape for model in models if "items" in model.fields)
    members = (member for shape in listed for member in definitions.members(shape))
    item = next((member.item for member in members if isinstance(member, Array)), None)
    is_event = any({"type", "object"} <= model.fields.keys() for model in models)
    return Stream(
        media_type=content.media_type,
        shape=item or content.shape,
        tag="type",
        ends=(),
        enveloped=False,
        error_events=False,
        watch=not is_event,
    )


def _event_shape(content: Content, definitions: Definitions) -> Shape:
    first, *others = definitions.members(content.shape)
    if others:
        return content.shape
    if isinstance(first, Array) and definitions.models(first.item):  # Declared as a list of events.
        return first.item
    if first == STRING and content.kind == "events":
        return STRING
    return ANY if first in (ANY, STRING, BINARY, Map(ANY)) else content.shape


def _are_envelopes(models: list[Model]) -> bool:
    """Whether the models describe whole server-sent events, rather than only their `data`."""
    named = any("event" in model.fields for model in models)
    return named and all(
        "data" in model.fields and len(model.fields.keys() - _SSE_METADATA) <= _MAX_PAYLOAD_FIELDS
        for model in models
    )


def _terminal_kinds(kinds: list[str]) -> tuple[str, ...]:
    """The event types that end the stream: `response.completed`, not `response.text.done`.

    These end in a word for success or failure, and have no more words than the shortest success.
    """
    words = {kind: [word.lower() for word in identifiers.words(kind)] or [""] for kind in kinds}
    finished = [len(parts) for parts in words.values() if parts[-1] in _FINISHED]
    if not finished:
        return ()
    return tuple(
        kind
        for kind, parts in words.items()
        if parts[-1] in _FINISHED | _FAILED and len(parts) <= min(finished)
    )


def _sentinel(operation: Operation, definitions: Definitions) -> tuple[str, ...]:
    """`[DONE]`, if the description of the operation or of its stream options mentions it."""
    texts = [operation.description]
    for content in operation.body:
        for model in definitions.models(content.shape):
            for field in (f for key, f in model.fields.items() if key.startswith(SWITCH)):
                inner = (f for m in definitions.models(field.shape) for f in m.fields.values())
                texts += [field.description, *(f.description for f in inner)]
    return (_DONE,) if any(_DONE in text for text in texts) else ()
