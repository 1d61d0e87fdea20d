"""Infer whether an operation streams, the type of its events, and which events end the stream.

OpenAPI cannot state all of this, so it is inferred from media types, a boolean `stream` flag (the
"switch"), event names and descriptions. `x-toolwire-stream-ends` overrides the ending.
"""

import attrs

from toolwire_codegen.errors import Note
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.api import Content, Operation
from toolwire_codegen.modelling.shapes import (
    ANY,
    BINARY,
    STRING,
    Array,
    Definitions,
    Map,
    Model,
    Scalar,
    Shape,
)
from toolwire_codegen.modelling.tags import tag_key

SWITCH = "stream"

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


def switch_in_body(operation: Operation, definitions: Definitions) -> bool:
    """Whether the request body has a boolean `stream` field."""
    models = (model for content in operation.body for model in definitions.models(content.shape))
    fields = (model.fields[SWITCH] for model in models if SWITCH in model.fields)
    return any(_is_boolean(field.shape, definitions) for field in fields)


def switch_in_query(operation: Operation, definitions: Definitions) -> bool:
    """Whether the operation has a boolean `stream` query parameter."""
    named = (p for p in operation.parameters if (p.location, p.name) == ("query", SWITCH))
    return any(_is_boolean(parameter.shape, definitions) for parameter in named)


def _is_boolean(shape: Shape, definitions: Definitions) -> bool:
    listed = definitions.enum_values(shape)
    return Scalar("boolean") in definitions.members(shape) or any(v is True for v in listed)


def find_stream(operation: Operation, definitions: Definitions, notes: list[Note]) -> Stream | None:
    """The stream that an operation declares, or that its `stream` flag implies."""
    switched = switch_in_body(operation, definitions) or switch_in_query(operation, definitions)
    contents = [content for listed in operation.successes.values() for content in listed]
    streams = [c for kind in ("events", "lines") for c in contents if c.kind == kind]
    if not streams and not (switched and all(content.kind == "json" for content in contents)):
        return None
    content = streams[0] if streams else Content("text/event-stream", ANY, operation.pointer)
    shape = _event_shape(content, definitions)
    if shape == ANY:
        notes.append(Note(content.pointer, "typed as Any: the events of the stream have no schema"))
    models = definitions.models(shape)
    enveloped = content.kind == "events" and _are_envelopes(models)
    tag = "event" if enveloped else tag_key(definitions, models) or "type"
    tagged = (model.fields[tag].shape for model in models if tag in model.fields)
    kinds = [str(kind) for shape in tagged for kind in definitions.enum_values(shape)]
    ends = operation.stream_ends
    if ends is None:
        # A streamed reply to a request has a final event. An open-ended feed need not have one.
        is_answer = switched or (bool(operation.body) and len(contents) > len(streams))
        ends = (_terminal_kinds(kinds) or _sentinel(operation, definitions)) if is_answer else ()
    has_errors = "error" in kinds or any("error" in model.fields for model in models)
    return Stream(
        media_type=content.media_type,
        shape=shape,
        tag=tag,
        ends=ends,
        enveloped=enveloped,
        error_events=has_errors,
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
    words = {kind: [word.lower() for word in names.words(kind)] or [""] for kind in kinds}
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
