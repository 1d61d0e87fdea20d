"""Emit the source of the `Client` class from the planned methods."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import attrs

from toolwire.runtime.openapi import CallOptions
from toolwire_codegen.emitting.python import annotation, docstring, widened
from toolwire_codegen.modelling import names, streams
from toolwire_codegen.modelling.api import Api, Content, Parameter
from toolwire_codegen.modelling.methods import Method
from toolwire_codegen.modelling.routes import is_absolute
from toolwire_codegen.modelling.shapes import ANY, NULL, Array, Enum, Map, Shape, union

_IMPORTS = """
from __future__ import annotations

from typing import Any, ClassVar, Literal, Unpack

from toolwire.runtime import UNSET, Unknown, Unset
from toolwire.runtime.files import FileInput
from toolwire.runtime.openapi import BaseClient, Body, Call, CallOptions, Events, EventStream
from toolwire.runtime.openapi import Parameter, Part, Scheme, Server

from . import models
"""
_RESERVED = names.BUILTIN_TYPES | {"self", "body", "call", "models", "options", "result"}
_RESERVED |= CallOptions.__optional_keys__


def emit_client(api: Api, methods: list[Method], header: Callable[[str], str]) -> dict[str, str]:
    """The source of the client's modules, by path. `header` starts a module, given its subject."""
    counts = Counter(repr(method.operation.security) for method in methods)
    usual = counts.most_common(1)[0][0] if counts else "[]"
    schemes = (
        f"{name!r}: {_constructor(scheme, positional=2)}" for name, scheme in api.schemes.items()
    )
    lines = ["class Client(BaseClient):", f"    {docstring(_about(api), 4)}", ""]
    if api.server and is_absolute(api.server):
        lines.append(f"    _server = {_constructor(api.server, positional=2)}")
    lines.append(f"    _schemes: ClassVar = {{{', '.join(schemes)}}}")
    lines.append(f"    _security: ClassVar = {usual}")
    lines += [_MethodWriter(api, method, usual).source() for method in methods]
    return {"client.py": "\n".join([header("the client"), _IMPORTS, *lines])}


def _about(api: Api) -> str:
    places = {"bearer": "a bearer token", "basic": "`username` and `password`"}
    schemes = [
        f"- {name}: {places.get(scheme.kind) or f'the {scheme.kind} `{scheme.name}`'}"
        for name, scheme in api.schemes.items()
    ]
    server = "Pass `base_url`: the document names no server."
    if api.server:
        server = f"The server is {api.server.url}, unless you pass `base_url`."
        if not is_absolute(api.server):
            server = f"Pass `base_url`, ending in the document's relative address, {api.server.url}"
    return "\n".join(
        [
            f"{api.title or 'The API'}: one method for each operation.\n",
            f"{server}\nSee `BaseClient` for the other arguments. The security schemes:\n",
            *schemes,
        ]
    )


def _constructor(value: Any, positional: int = 0) -> str:
    """Source that constructs an attrs instance, omitting empty and default arguments.

    The first `positional` fields are passed without keywords.
    """
    arguments = [
        f"{'' if index < positional else f'{field.name}='}{given!r}"
        for index, field in enumerate(attrs.fields(type(value)))
        if (given := getattr(value, field.name)) not in (field.default, {})
    ]
    return f"{type(value).__name__}({', '.join(arguments)})"


def _keywords(**arguments: str | None) -> list[str]:
    return [f"{name}={source}" for name, source in arguments.items() if source]


def _mapping(items: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{key!r}: {source}" for key, source in items) + "}"


@attrs.frozen
class _MethodWriter:
    """Writes one method."""

    api: Api
    method: Method
    usual_security: str

    def source(self) -> str:
        method, arguments = self.method, self._arguments()
        if stream := method.stream:
            event = self._hint(stream.shape)
            settings = _keywords(
                tag=repr(stream.tag) if stream.ends and stream.tag != "type" else None,
                ends=repr(stream.ends) if stream.ends else None,
                enveloped="True" if stream.enveloped else None,
                error_events="True" if stream.error_events else None,
            )
            events = f"Events({', '.join([repr(stream.media_type), event, *settings])})"
            keyword, returns = "def", f"EventStream[{event}]"
            ending = [f"return self._stream(call, {events}, options)"]
        else:
            table = _mapping(
                (status, _mapping((media, self._hint(shape)) for media, shape in content.items()))
                for status, content in method.returns.items()
            )
            keyword, returns = "async def", self._hint(self._result())
            fetch = f"await self._fetch(call, {table}, options)"
            ending = [f"result: {returns} = {fetch}", "return result"]
            ending = {"None": [fetch], "Any": [f"return {fetch}"]}.get(returns, ending)
        body = [docstring(self._about(arguments), 8), f"call = {self._call(arguments)}", *ending]
        signature = f"{keyword} {method.name}({self._signature(arguments)}) -> {returns}:"
        return f"\n    {signature}" + "".join(f"\n        {line}" for line in body)

    def _hint(self, shape: Shape) -> str:
        return annotation(widened(shape, self.api.definitions), "models.")

    def _result(self) -> Shape:
        shapes: list[Shape] = []
        described = any(self.method.returns.values())
        for status, content in self.method.returns.items():
            # Documents often omit the schema of a body that the server does send.
            may_have_body = status in ("200", "201", "2XX", "default") and not described
            shapes += content.values() or [ANY if may_have_body else NULL]
        return NULL if self.method.operation.method == "HEAD" else union(shapes)

    def _arguments(self) -> dict[str, Parameter]:
        """The parameters by Python name."""
        method = self.method
        given = self.api.naming.parameters(method.operation.name, method.parameters, _RESERVED)
        return dict(zip(given, method.parameters, strict=True))

    def _signature(self, arguments: dict[str, Parameter]) -> str:
        positional = ["self"]
        named: list[str] = []
        for name, parameter in arguments.items():
            shape, default = parameter.shape, ""
            if not parameter.required:
                shape, default = union([shape, NULL]), " = None"
            elif (
                isinstance(shape, Enum) and len(shape.values) == 1 and parameter.location != "path"
            ):
                default = f" = {shape.values[0]!r}"
            declared = f"{name}: {self._hint(shape)}{default}"
            (positional if parameter.location == "path" else named).append(declared)
        if self.method.takes:
            hint = self._hint(union(self._or_dicts(content.shape) for content in self.method.takes))
            optional = (
                hint if hint == "Any" else re.sub(r"( \| None)?$", r" | Unset\1", hint, count=1)
            )
            required = self.method.operation.body_required
            named.insert(0, f"body: {hint}" if required else f"body: {optional} = UNSET")
        named = ["*", *named] if named else []
        return ", ".join([*positional, *named, "**options: Unpack[CallOptions]"])

    def _or_dicts(self, shape: Shape) -> Shape:
        """Widen `shape` to accept plain dicts in place of its models."""
        definitions = self.api.definitions
        arrays = (m for m in definitions.members(shape) if isinstance(m, Array))
        plain: list[Shape] = [Map(ANY)] if definitions.models(shape) else []
        plain += [Array(Map(ANY)) for array in arrays if definitions.models(array.item)]
        return union([shape, *plain])

    def _call(self, arguments: dict[str, Parameter]) -> str:
        method, operation = self.method, self.method.operation
        parameters = [_parameter(parameter, name) for name, parameter in arguments.items()]
        if method.switch_in_query and method.stream:
            parameters.append(f"Parameter('query', {streams.SWITCH!r}, True)")
        errors = [(status, self._hint(shape)) for status, shape in method.errors.items()]
        server, security = operation.server, repr(operation.security)
        keywords = _keywords(
            parameters=f"[{', '.join(parameters)}]" if parameters else None,
            body="body" if method.takes else None,
            takes=f"[{', '.join(map(self._body, method.takes))}]" if method.takes else None,
            switch=repr(streams.SWITCH) if method.switch_in_body else None,
            security=security if security != self.usual_security else None,
            errors=_mapping(errors) if errors else None,
            server=_constructor(server, positional=2) if server and is_absolute(server) else None,
        )
        return f"Call({', '.join([repr(operation.method), repr(operation.path), *keywords])})"

    def _body(self, content: Content) -> str:
        arguments = [repr(content.media_type)]
        if len(self.method.takes) > 1:
            arguments.append(self._hint(content.shape))
        if content.parts:
            parts = _mapping((name, _constructor(part)) for name, part in content.parts.items())
            arguments.append(f"parts={parts}")
        return f"Body({', '.join(arguments)})"

    def _about(self, arguments: dict[str, Parameter]) -> str:
        method, operation = self.method, self.method.operation
        route = f"`{operation.route}`" + (", deprecated" if operation.deprecated else "")
        if method.sibling:
            other = "one reply" if method.stream else "a stream of events"
            route += f". For {other}, use `{method.sibling}`"
        described = [
            f"    {name}: {' '.join(parameter.description.split())}"
            for name, parameter in arguments.items()
            if parameter.description.strip()
        ]
        listed = "\n".join(["Args:", *described]) if described else ""
        return "\n\n".join(filter(None, [operation.description, f"{route}.", listed]))


def _parameter(parameter: Parameter, name: str) -> str:
    keywords = _keywords(
        style=repr(parameter.style) if parameter.style else None,
        explode=None if parameter.explode is None else repr(parameter.explode),
        reserved="True" if parameter.reserved else None,
    )
    return (
        f"Parameter({', '.join([repr(parameter.location), repr(parameter.name), name, *keywords])})"
    )
