"""Recover from generated code the choices that no manifest records.

The manifest's first format has only the names of methods and classes. Its second has no choices
about requests. A lone module of models has no manifest.
"""

from collections.abc import Mapping

import attrs

from toolwire.runtime.openapi import Events
from toolwire_codegen.manifest.code import PackageCode, Variable
from toolwire_codegen.modelling.naming.classes import Claim, ClassRecord, origin_of, record_classes
from toolwire_codegen.modelling.naming.namer import (
    Choices,
    RequestChoices,
    Table,
    endpoint_of,
    parameter_key,
)
from toolwire_codegen.modelling.schemas.shapes import Definitions
from toolwire_codegen.modelling.selection import placeholders


def from_first_format(code: PackageCode, methods: Table, classes: Table) -> Choices:
    """The choices of a package, given the two tables of its manifest."""
    keys = {name: key for key, name in classes.items()}
    choices = Choices(methods=methods, classes=recover_classes(code.definitions, keys))
    routes = {name: (one.call.method, one.call.path) for name, one in code.methods.items()}
    streams = {route: name for name, route in routes.items() if name not in methods.values()}
    for name, method in code.methods.items():
        if isinstance(method.reply, Events):
            choices.streams[name] = method.reply.media_type
        if name in methods.values():
            given = (one for one in method.call.parameters if isinstance(one.value, Variable))
            choices.parameters[name] = {parameter_key(one): one.value.name for one in given}
            if stream := streams.get(routes[name]):
                choices.companions[name] = {"stream": stream}
    return _with_requests(choices, code)


def from_second_format(code: PackageCode, choices: Choices) -> Choices:
    """Complete the choices in a manifest that identifies path parameters by their position."""
    for key, method in choices.methods.items():
        listed = enumerate(placeholders(endpoint_of(key).path), 1)
        named = {f"path {position}": f"path {name}" for position, name in listed}
        if (table := choices.parameters.get(method)) is not None:
            choices.parameters[method] = {named.get(old, old): name for old, name in table.items()}
    return _with_requests(choices, code)


def _with_requests(choices: Choices, code: PackageCode) -> Choices:
    choices.server = choices.first_server = code.server.url if code.server else ""
    if list(code.schemes) == ["api_key"]:
        choices.key_header = code.schemes["api_key"].name
    # An operation's first method is the one for a whole reply.
    by_route = {f"{m.call.method} {m.call.path}": m for m in reversed(code.methods.values())}
    for key, name in choices.methods.items():
        if method := by_route.get(endpoint_of(key).route):
            replies = method.reply.values() if isinstance(method.reply, dict) else ()
            choices.requests[name] = RequestChoices(
                server=method.call.server.url if method.call.server else "",
                security=[list(names) for names in method.call.security or ()],
                takes=[body.media_type for body in method.call.takes],
                accepts=list(dict.fromkeys(one for listed in replies for one in listed)),
            )
    return choices


def recover_classes(definitions: Definitions, keys: Mapping[str, str]) -> dict[str, ClassRecord]:
    """The records of a module's classes. `keys` has their keys in the manifest, if there is one."""
    claims = dict.fromkeys(definitions, Claim((), ()))
    for name, key in keys.items():
        words = key.partition(" #")[0].split(".")
        claims[name] = Claim((), (), origin_of(words)) if _is_inline(key) else Claim(key, ())
    records = record_classes(definitions, claims, ())
    # Any key may be a component's, even one that looks like a location.
    known = {name: records.get(name, ClassRecord()) for name in keys}
    return records | {name: attrs.evolve(one, source=keys[name]) for name, one in known.items()}


def _is_inline(key: str) -> bool:
    """An inline schema's key is its location, as `Pet.owner`. A pointer has a `#` in it."""
    return "." in key and "#" not in key.partition(" #")[0] and key[0].isupper()
