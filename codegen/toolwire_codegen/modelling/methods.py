"""Plan the client's methods: the media types and shapes that each one sends and returns."""

from collections.abc import Callable

import attrs

from toolwire.runtime.openapi import Part
from toolwire.runtime.openapi.media import essence
from toolwire_codegen.errors import Note
from toolwire_codegen.modelling import streams
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.shapes import (
    ANY,
    BINARY,
    BYTES,
    NULL,
    STRING,
    Alias,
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


@attrs.frozen(kw_only=True)
class Method:
    """A client method. It returns the events of `stream` if set, or else one of `returns`.

    `sibling` names the other method, where an operation has a streaming and a non-streaming one.
    """

    name: str
    operation: Operation
    parameters: list[Parameter]
    takes: list[Content]
    returns: dict[str, dict[str, Shape]]
    errors: dict[str, Shape]
    stream: streams.Stream | None
    switch_in_body: bool
    switch_in_query: bool
    sibling: str | None


def plan_methods(api: Api, notes: list[Note]) -> list[Method]:
    """Plan one method per operation, or two if it can reply with either a body or a stream."""
    definitions = api.definitions
    methods = []
    for operation in api.operations:
        stream = streams.find_stream(operation, definitions, notes)
        in_query = bool(stream) and streams.switch_in_query(operation, definitions)
        returns = {
            status: _returns(contents, definitions, notes)
            for status, contents in operation.successes.items()
        }
        method = Method(
            name=operation.name,
            operation=operation,
            parameters=[
                _parameter(parameter, api)
                for parameter in operation.parameters
                if not (
                    in_query and (parameter.location, parameter.name) == ("query", streams.SWITCH)
                )
            ],
            takes=_takes(operation.body, definitions, notes),
            returns=returns,
            errors=_errors(operation),
            stream=stream,
            switch_in_body=bool(stream) and streams.switch_in_body(operation, definitions),
            switch_in_query=in_query,
            sibling=None,
        )
        if stream and (any(returns.values()) or not any(operation.successes.values())):
            name = api.naming.companion(operation.name, "stream")
            methods.append(attrs.evolve(method, stream=None, sibling=name))
            method = attrs.evolve(method, name=name, sibling=operation.name)
        methods.append(method)
    return methods


def _parameter(parameter: Parameter, api: Api) -> Parameter:
    """The client sends credentials itself, so a parameter for them is never required."""
    held = {(scheme.kind, scheme.name.lower()) for scheme in api.schemes.values()}
    is_credential = (parameter.location, parameter.name.lower()) in {
        *held,
        ("header", "authorization"),
    }
    required = parameter.required and not is_credential
    return attrs.evolve(parameter, shape=as_text(parameter.shape), required=required)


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
        outcome = "skipped" if kept else f"typed as {'str' if content.kind == 'text' else 'bytes'}"
        notes.append(Note(content.pointer, f"{outcome}: models are not encoded in this media type"))
    return sorted(kept or unsupported, key=lambda content: _PREFERRED_KINDS.index(content.kind))


def _takes(contents: list[Content], definitions: Definitions, notes: list[Note]) -> list[Content]:
    takes = []
    for content in _usable(contents, definitions, notes):
        shape, parts = content.shape, {}
        if content.kind in ("binary", "events") or definitions.members(shape) == [BINARY]:
            shape = BINARY
        elif content.kind == "text":
            shape = union([STRING, BINARY])
        elif content.kind == "lines":
            shape = union([shape if isinstance(shape, Array) else Array(shape), BINARY])
        elif content.kind == "multipart":
            parts = content.parts | _file_parts(content, definitions)
        else:
            shape, parts = as_text(shape), content.parts if content.kind == "form" else {}
        takes.append(attrs.evolve(content, shape=shape, parts=parts))
    return takes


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


def _returns(
    contents: list[Content], definitions: Definitions, notes: list[Note]
) -> dict[str, Shape]:
    whole = [content for content in contents if content.kind not in ("events", "lines")]
    returns: dict[str, Shape] = {}
    for content in _usable(whole, definitions, notes):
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


def _errors(operation: Operation) -> dict[str, Shape]:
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


def settle_files(definitions: Definitions, methods: list[Method]) -> None:
    """Retype binary fields as text, in place, except in models used for multipart uploads.

    A model that is used both in an upload and in JSON accepts either.
    """
    takes = [content for method in methods for content in method.takes]
    uploaded = definitions.reached(c.shape for c in takes if c.kind == "multipart")
    as_json = [content.shape for content in takes if content.kind != "multipart"]
    as_json += [s for m in methods for listed in m.returns.values() for s in listed.values()]
    both = definitions.reached(as_json) & uploaded
    for name, definition in definitions.items():
        if name in both or name not in uploaded:
            text = union([STRING, BINARY]) if name in both else STRING
            for holder in (
                [definition] if isinstance(definition, Alias) else definition.fields.values()
            ):
                holder.shape = as_text(holder.shape, text)
