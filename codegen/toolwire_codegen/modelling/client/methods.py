"""Plan the client's methods: what each one is called, takes and returns, and its group."""

from collections import Counter
from collections.abc import Sequence

import attrs

from toolwire.runtime.openapi import BaseClient, CallOptions, MethodOptions, Paging
from toolwire.runtime.openapi.requests import IDEMPOTENCY_HEADER
from toolwire_codegen.errors import Note
from toolwire_codegen.modelling.api import Api, Content, Operation, Parameter
from toolwire_codegen.modelling.client import streams
from toolwire_codegen.modelling.client.bodies import (
    as_text,
    error_shapes,
    reply_shapes,
    request_bodies,
)
from toolwire_codegen.modelling.naming import identifiers
from toolwire_codegen.modelling.naming.namer import Namer, RequestChoices
from toolwire_codegen.modelling.paging.plan import find_paging
from toolwire_codegen.modelling.schemas.shapes import (
    BINARY,
    STRING,
    Alias,
    Definitions,
    Shape,
    union,
)

SUFFIXED_OPTIONS = MethodOptions.__optional_keys__ - CallOptions.__optional_keys__
"""The options, such as `timeout`, that end in `_` where a parameter has the same name."""

_RESERVED = identifiers.BUILTIN_TYPES | {"self", "body", "call", "models", "options", "result"}
_RESERVED |= CallOptions.__optional_keys__
# Names that the body of a generated class uses. The emitter works round `list` and `models`.
_RESERVED_METHODS = identifiers.BUILTIN_TYPES - {"list"}
_RESERVED_GROUPS = identifiers.BUILTIN_TYPES | {"cached_property", *vars(BaseClient)}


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
    security: list[list[str]]
    added_security: list[list[str]]
    switch_in_body: bool
    switch_in_query: str | None = None
    stream: streams.Stream | None = None
    paging: Paging | None = None


def plan_methods(api: Api, notes: list[Note]) -> list[Method]:
    """Plan each operation's method, and those for its stream and its pages if it has them."""
    return [method for operation in api.operations for method in _plan(operation, api, notes)]


def _plan(operation: Operation, api: Api, notes: list[Note]) -> list[Method]:
    definitions, namer = api.definitions, api.namer
    stream = streams.find_stream(operation, definitions, notes, namer.former_stream(operation.name))
    switch = streams.switch_in_query(operation, definitions) if stream else None
    parameters = _parameters(operation, switch, api)
    unswitched = {n: p for n, p in parameters.items() if (p.location, p.name) != ("query", switch)}
    kept = namer.former_request(operation.name)
    security, added_security = _security(operation.security, kept)
    whole = Method(
        name=operation.name,
        operation=operation,
        parameters=parameters,
        takes=request_bodies(operation.body, kept, definitions, notes),
        returns=_returns(operation, kept, definitions, notes),
        security=security,
        added_security=added_security,
        errors=error_shapes(operation),
        switch_in_body=bool(stream) and streams.switch_in_body(operation, definitions),
    )
    namer.given.requests[operation.name] = RequestChoices(
        server=operation.server.url if operation.server else "",
        security=security,
        added_security=added_security,
        takes=[content.media_type for content in whole.takes if not content.added],
        added_takes=[content.media_type for content in whole.takes if content.added],
        accepts=list(dict.fromkeys(one for listed in whole.returns.values() for one in listed)),
    )
    methods = [whole]
    if stream:
        streamed = attrs.evolve(whole, parameters=unswitched, stream=stream, switch_in_query=switch)
        methods = _with_stream(whole, streamed, namer)
        namer.given.streams[methods[-1].name] = stream.media_type
    if paging := find_paging(operation, api, notes):
        name = namer.companion(whole.name, "iter")
        paging = attrs.evolve(paging, item=as_text(paging.item))
        methods.append(attrs.evolve(whole, name=name, parameters=unswitched, paging=paging))
    return methods


def _security(
    offered: list[list[str]], kept: RequestChoices
) -> tuple[list[list[str]], list[list[str]]]:
    """The alternatives that a method had when it was first generated, and those added since."""
    recorded = [*kept.security, *kept.added_security]
    earlier = [one for one in recorded if sorted(one) in map(sorted, offered)]
    if not any(earlier):
        return offered, []
    new = [one for one in offered if sorted(one) not in map(sorted, earlier)]
    first = [one for one in earlier if one in kept.security]
    return first, [one for one in earlier if one not in first] + new


def _returns(
    operation: Operation, kept: RequestChoices, definitions: Definitions, notes: list[Note]
) -> dict[str, dict[str, Shape]]:
    """The replies by status and media type. Their order is that of the `Accept` header."""
    returns = [
        (status, reply_shapes(contents, kept, definitions, notes))
        for status, contents in operation.successes.items()
        if status != "304"  # It raises `NotModifiedError`.
    ]
    rank = {media_type: index for index, media_type in enumerate(kept.accepts)}
    if list(dict.fromkeys(one for _, listed in returns for one in listed)) != kept.accepts:
        returns.sort(
            key=lambda reply: [rank.get(one, len(rank)) for one in reply[1]] if rank else []
        )
    return dict(returns)


def _with_stream(whole: Method, streamed: Method, namer: Namer) -> list[Method]:
    """The methods of an operation that streams, with the streaming one last.

    The operation's own name goes to the kind of method that had it in the previous run.
    """
    only_streams = any(whole.operation.successes.values()) and not any(whole.returns.values())
    former = namer.generated_as(whole.name)
    name_streams = former in namer.previous.streams if former else only_streams
    if not name_streams:
        return [whole, attrs.evolve(streamed, name=namer.companion(whole.name, "stream"))]
    if only_streams:
        return [streamed]
    return [attrs.evolve(whole, name=namer.companion(whole.name, "whole")), streamed]


def _parameters(operation: Operation, switch: str | None, api: Api) -> dict[str, Parameter]:
    """The parameters by Python name, without the flag that asks for a stream."""
    namer, reserved = api.namer, _RESERVED
    kept = namer.former_parameters(operation.name)
    if f"query {switch}" in kept:
        switch = None  # It was a parameter before the operation had a stream.
    listed = [p for p in operation.parameters if (p.location, p.name) != ("query", switch)]
    if namer.generated_as(operation.name) and SUFFIXED_OPTIONS.isdisjoint(kept.values()):
        reserved |= SUFFIXED_OPTIONS  # Callers may be using these names for the options.
    given = namer.parameters(operation.name, listed, reserved)
    return {name: _parameter(parameter, api) for name, parameter in given.items()}


def _parameter(parameter: Parameter, api: Api) -> Parameter:
    """The client fills in credentials and idempotency keys, so those are never required."""
    is_key = parameter.location == "header" and IDEMPOTENCY_HEADER.fullmatch(parameter.name)
    is_filled = is_credential(parameter, api) or is_key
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


@attrs.frozen
class Group:
    """The methods of one tag, by the names that they have on `client.NAME`.

    The group whose `name` is empty has the methods of the client itself.
    """

    name: str
    description: str
    methods: dict[str, Method]


def plan_groups(api: Api, methods: Sequence[Method]) -> list[Group]:
    """The client's own methods, and then any groups."""
    by_tag: dict[str, list[Method]] = {}
    for method in methods:
        tag = _tag(method.operation, api) if api.options.group_by_tag else ""
        by_tag.setdefault(tag, []).append(method)
    own = {method.name: method for method in by_tag.pop("", [])}
    if api.options.group_by_tag:
        api.namer.given.grouped[""] = {name: name for name in own}
    groups = []
    for tag, name in api.namer.groups(by_tag, _RESERVED_GROUPS | set(own)).items():
        wanted = _short_names(by_tag[tag], name, api)
        given = api.namer.grouped(name, wanted, _RESERVED_METHODS)
        about = _description(by_tag[tag][0].operation, tag)
        groups.append(Group(name, about, {given[method.name]: method for method in by_tag[tag]}))
    return [Group("", "", own), *sorted(groups, key=lambda group: group.name)]


def _tag(operation: Operation, api: Api) -> str:
    """The operation's first tag, unless the previous run put it somewhere else."""
    previous = api.namer.previous
    if operation.name in previous.grouped.get("", {}):
        return ""
    for tag, group in previous.groups.items():
        if operation.name in previous.grouped.get(group, {}):
            return tag
    first = next((tag for tag in operation.tags if tag.strip()), "")
    if not first or first in previous.groups:
        return first
    # A tag that was only respelled, as from `pets` to `Pets`, adds to the same group.
    name = identifiers.snake(first)
    return next((tag for tag in previous.groups if identifiers.snake(tag) == name), first)


def _short_names(methods: list[Method], group: str, api: Api) -> dict[str, str]:
    """The name that each method would like in its group.

    Operations whose short names would clash, as `read_flow` and `read_flows` do, keep their own.
    """
    kept = api.namer.previous.grouped.get(group, {})
    short = {method.name: _short_name(method, group, api) for method in methods}
    uses = Counter(kept.get(name, short[name]) for name in short)
    clashing = {method.operation.name for method in methods if uses[short[method.name]] > 1}
    return {m.name: m.name if m.operation.name in clashing else short[m.name] for m in methods}


def _short_name(method: Method, group: str, api: Api) -> str:
    """The method's name without its group's: `issues_create` and `create_issue` give `create`."""
    base = method.operation.name
    if base in api.namer.method_renames.values():
        return method.name
    words = identifiers.words(base)
    stems, label = ([*map(identifiers.singular, w)] for w in (words, identifiers.words(group)))
    # The group's name comes first, or straight after a verb.
    for start in (0, 1):
        end = start + len(label)
        if stems[start:end] == label and len(words) > len(label):
            suffix = identifiers.words(method.name)[len(words) :]
            return "_".join([*words[:start], *words[end:], *suffix])
    return method.name


def _description(operation: Operation, tag: str) -> str:
    declared = (node for node in operation.node.document.root["tags"].elements())
    texts = (n.text("description") or n.text("summary") for n in declared if n.get("name") == tag)
    return next(texts, "").strip() or f"The operations tagged `{tag}`."
