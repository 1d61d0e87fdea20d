"""Plan the client's methods: what each one is called, takes and returns."""

import attrs

from toolwire.runtime.openapi import CallOptions, MethodOptions, Paging
from toolwire.runtime.openapi.requests import IDEMPOTENCY_HEADER
from toolwire_codegen.errors import Note
from toolwire_codegen.modelling import names, streams
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.bodies import as_text, error_shapes, reply_shapes, request_bodies
from toolwire_codegen.modelling.paging_overlay import find_paging
from toolwire_codegen.modelling.shapes import BINARY, STRING, Alias, Definitions, Shape, union

OPTIONS_THAT_YIELD = MethodOptions.__optional_keys__ - CallOptions.__optional_keys__
"""The options, such as `timeout`, that leave their name to an operation's own parameter."""

_RESERVED = names.BUILTIN_TYPES | {"self", "body", "call", "models", "options", "result"}
_RESERVED |= CallOptions.__optional_keys__


@attrs.frozen(kw_only=True)
class Method:
    """A client method. It gives the events of `stream`, the items of `paging`, or one of `returns`.

    Attributes:
        name: Its name on a client without groups.
        parameters: By Python name.
        switch_in_query: The query parameter that it sets to ask for a stream.
    """

    name: str
    operation: Operation
    parameters: dict[str, Parameter]
    takes: list[Content]
    returns: dict[str, dict[str, Shape]]
    errors: dict[str, Shape]
    switch_in_body: bool
    switch_in_query: str | None = None
    stream: streams.Stream | None = None
    paging: Paging | None = None


def plan_methods(api: Api, notes: list[Note]) -> list[Method]:
    """Plan each operation's method, and those for its stream and its pages if it has them."""
    return [method for operation in api.operations for method in _plan(operation, api, notes)]


def _plan(operation: Operation, api: Api, notes: list[Note]) -> list[Method]:
    definitions = api.definitions
    stream = streams.find_stream(operation, definitions, notes)
    switch = streams.switch_in_query(operation, definitions) if stream else None
    parameters = _parameters(operation, switch, api)
    unswitched = {n: p for n, p in parameters.items() if (p.location, p.name) != ("query", switch)}
    returns = {
        status: reply_shapes(contents, definitions, notes)
        for status, contents in operation.successes.items()
        if status != "304" or api.options.legacy  # Otherwise it raises `NotModifiedError`.
    }
    whole = Method(
        name=operation.name,
        operation=operation,
        parameters=parameters,
        takes=request_bodies(operation.body, definitions, notes),
        returns=returns,
        errors=error_shapes(operation),
        switch_in_body=bool(stream) and streams.switch_in_body(operation, definitions),
    )
    methods = [whole]
    if stream:
        streamed = attrs.evolve(whole, parameters=unswitched, stream=stream, switch_in_query=switch)
        if any(operation.successes.values()) and not any(returns.values()):
            return [streamed]
        methods.append(attrs.evolve(streamed, name=api.naming.companion(whole.name, "stream")))
    if paging := find_paging(operation, definitions, notes):
        name = api.naming.companion(whole.name, "iter")
        paging = attrs.evolve(paging, item=as_text(paging.item))
        methods.append(attrs.evolve(whole, name=name, parameters=unswitched, paging=paging))
    return methods


def _parameters(operation: Operation, switch: str | None, api: Api) -> dict[str, Parameter]:
    """The parameters by Python name, without the flag that asks for a stream."""
    if switch == streams.WATCH and api.options.legacy:
        switch = None  # The first generator made it a parameter.
    listed = [p for p in operation.parameters if (p.location, p.name) != ("query", switch)]
    naming, reserved = api.naming, _RESERVED
    recorded, former = naming.previous.parameters, naming.former.get(operation.name)
    if recorded and former and OPTIONS_THAT_YIELD.isdisjoint(recorded.get(former, {}).values()):
        reserved |= OPTIONS_THAT_YIELD  # Callers may be using these names for the options.
    given = naming.parameters(operation.name, listed, reserved)
    return {name: _parameter(p, api) for name, p in zip(given, listed, strict=True)}


def _parameter(parameter: Parameter, api: Api) -> Parameter:
    """The client fills in credentials and idempotency keys, so those are never required."""
    is_key = parameter.location == "header" and IDEMPOTENCY_HEADER.fullmatch(parameter.name)
    is_filled = is_credential(parameter, api) or (is_key and not api.options.legacy)
    required = parameter.required and not is_filled
    return attrs.evolve(parameter, shape=as_text(parameter.shape), required=required)


def is_credential(parameter: Parameter, api: Api) -> bool:
    """Whether the client sends this parameter itself, for one of the API's security schemes."""
    held = {(scheme.kind, scheme.name.lower()) for scheme in api.schemes.values()}
    return (parameter.location, parameter.name.lower()) in {*held, ("header", "authorization")}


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
