"""Emit the source of one method of a client."""

import re
from collections.abc import Iterable
from typing import Any

import attrs

from toolwire.runtime.openapi import Paging
from toolwire_codegen.emitting.python import TYPE_IMPORTS, annotation, docstring, widened
from toolwire_codegen.modelling.api import Api, Content, Parameter
from toolwire_codegen.modelling.client import streams
from toolwire_codegen.modelling.client.methods import SUFFIXED_OPTIONS, Method
from toolwire_codegen.modelling.schemas.shapes import ANY, NULL, Array, Enum, Map, Shape, union

IMPORTS = f"""
from __future__ import annotations

import builtins as _builtins
import datetime as _datetime
from collections.abc import AsyncIterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Unpack
{TYPE_IMPORTS}
from typing_extensions import deprecated as _deprecated

from toolwire.runtime import UNSET, Unknown, Unset
from toolwire.runtime.files import FileInput
from toolwire.runtime.openapi import BaseClient, Body, Call, Events, EventStream, Group
from toolwire.runtime.openapi import MethodOptions, Paging, Parameter, Part, Scheme, Server
from toolwire.runtime.openapi import SuffixedOptions, WatchEvent

from {{package}} import models
from {{package}} import models as _models
"""
"""All that a module of methods may need. Formatting removes what it does not use."""

# Other spellings for the names in annotations that a method, group or parameter can shadow.
_UNSHADOWED = {"list": "_builtins.list", "models": "_models"}
_UNSHADOWED |= {"date": "_datetime.date", "datetime": "_datetime.datetime"}
# Strings are matched too, so that a word inside a `Literal` is passed over.
_NAME_OR_STRING = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<![\w.])\w+""")


def constructor(value: Any, positional: int = 0, **sources: str) -> str:
    """Source that constructs an attrs instance, omitting empty and default arguments.

    The first `positional` fields are passed without keywords. `sources` replaces some values.
    """
    arguments = [
        f"{'' if index < positional else f'{field.name}='}{sources.get(field.name, repr(given))}"
        for index, field in enumerate(attrs.fields(type(value)))
        if (given := getattr(value, field.name)) not in (field.default, {}) or _is_required(field)
    ]
    return f"{type(value).__name__}({', '.join(arguments)})"


def security_of(method: Method) -> tuple[str, str]:
    """The source of a method's security alternatives, and of those that were added later."""
    return repr(method.security), repr(method.added_security)


def _is_required(field: Any) -> bool:
    return field.default is attrs.NOTHING


def _keywords(**arguments: str | None) -> list[str]:
    return [f"{name}={source}" for name, source in arguments.items() if source]


def _mapping(items: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{key!r}: {source}" for key, source in items) + "}"


@attrs.frozen
class MethodWriter:
    """Writes the method called `name`.

    Attributes:
        family: All the methods of its operation, by name.
        members: The names that its class defines.
    """

    api: Api
    name: str
    family: dict[str, Method]
    usual_security: tuple[str, str]
    members: set[str]

    @property
    def method(self) -> Method:
        """The method to write."""
        return self.family[self.name]

    def source(self) -> str:
        """The method's definition, indented for a class."""
        keyword = "def"
        if self.method.stream:
            returns, ending = self._streaming(self.method.stream)
        elif self.method.paging:
            returns, ending = self._paging(self.method.paging)
        else:
            keyword, (returns, ending) = "async def", self._fetching()
        body = [docstring(self._about(), 8), f"call = {self._call()}", *ending]
        signature = f"{keyword} {self.name}({self._signature()}) -> {returns}:"
        if (operation := self.method.operation).deprecated:
            # No warning at run time: regenerating must not change what a program does.
            reason = f"The API has deprecated {operation.route}."
            signature = f"@_deprecated({reason!r}, category=None)\n    {signature}"
        return f"\n    {signature}" + "".join(f"\n        {line}" for line in body)

    # Each of the next three gives a return type and the statements that end the method.

    def _fetching(self) -> tuple[str, list[str]]:
        returns = self.method.returns.items()
        table = _mapping((status, self._hints(content)) for status, content in returns)
        result, fetch = self._hint(self._result()), f"await self._fetch(call, {table}, options)"
        typed = [f"result: {result} = {fetch}", "return result"]
        return result, {"None": [fetch], "Any": [f"return {fetch}"]}.get(result, typed)

    def _streaming(self, stream: streams.Stream) -> tuple[str, list[str]]:
        event = self._hint(stream.shape)
        flags = ("enveloped", "error_events", "json_strings", "watch")
        settings = _keywords(
            tag=repr(stream.tag) if stream.ends and stream.tag != "type" else None,
            ends=repr(stream.ends) if stream.ends else None,
            named=self._hints(stream.named) if stream.named else None,
            **{flag: "True" for flag in flags if getattr(stream, flag)},
        )
        events = f"Events({', '.join([repr(stream.media_type), event, *settings])})"
        yielded = f"WatchEvent[{event}]" if stream.watch else event
        return f"EventStream[{yielded}]", [f"return self._stream(call, {events}, options)"]

    def _paging(self, paging: Paging) -> tuple[str, list[str]]:
        item = self._hint(paging.item)
        otherwise = constructor(paging.otherwise, positional=1) if paging.otherwise else ""
        pages = constructor(paging, positional=2, item=item, otherwise=otherwise)
        return f"AsyncIterator[{item}]", [f"return self._iterate(call, {pages}, options)"]

    def _hint(self, shape: Shape) -> str:
        hint = annotation(widened(shape, self.api.definitions), "models.")
        shadowed = {
            name: other
            for name, other in _UNSHADOWED.items()
            if name in self.members or name in self.method.parameters
        }
        if not shadowed:
            return hint
        return _NAME_OR_STRING.sub(lambda found: shadowed.get(found[0], found[0]), hint)

    def _hints(self, shapes: dict[str, Shape]) -> str:
        return _mapping((key, self._hint(shape)) for key, shape in shapes.items())

    def _result(self) -> Shape:
        shapes: list[Shape] = []
        described = any(self.method.returns.values())
        for status, content in self.method.returns.items():
            # Documents often omit the schema of a body that the server does send.
            may_have_body = status in ("200", "201", "2XX", "default") and not described
            shapes += content.values() or [ANY if may_have_body else NULL]
        return NULL if self.method.operation.method == "HEAD" else union(shapes)

    def _signature(self) -> str:
        positional = ["self"]
        named: list[str] = []
        for name, parameter in self.method.parameters.items():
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
        has_clash = not SUFFIXED_OPTIONS.isdisjoint(self.method.parameters)
        options = "SuffixedOptions" if has_clash else "MethodOptions"
        return ", ".join([*positional, *named, f"**options: Unpack[{options}]"])

    def _or_dicts(self, shape: Shape) -> Shape:
        """Widen `shape` to accept plain dicts in place of its models."""
        definitions = self.api.definitions
        arrays = (m for m in definitions.members(shape) if isinstance(m, Array))
        plain: list[Shape] = [Map(ANY)] if definitions.models(shape) else []
        plain += [Array(Map(ANY)) for array in arrays if definitions.models(array.item)]
        return union([shape, *plain])

    def _call(self) -> str:
        method, operation = self.method, self.method.operation
        parameters = [_parameter(parameter, name) for name, parameter in method.parameters.items()]
        if method.switch_in_query:
            parameters.append(f"Parameter('query', {method.switch_in_query!r}, True)")
        server, is_usual = operation.server, security_of(method) == self.usual_security
        keywords = _keywords(
            parameters=f"[{', '.join(parameters)}]" if parameters else None,
            body="body" if method.takes else None,
            body_required="True" if method.takes and operation.body_required else None,
            takes=f"[{', '.join(map(self._body, method.takes))}]" if method.takes else None,
            switch=repr(streams.SWITCH) if method.switch_in_body else None,
            security=None if is_usual else repr(method.security),
            added_security=repr(method.added_security)
            if method.added_security and not is_usual
            else None,
            errors=self._hints(method.errors) if method.errors else None,
            server=constructor(server, positional=2) if server and server.is_absolute else None,
            idempotent=None if operation.idempotent is None else repr(operation.idempotent),
        )
        return f"Call({', '.join([repr(operation.method), repr(operation.path), *keywords])})"

    def _body(self, content: Content) -> str:
        arguments = [repr(content.media_type)]
        if len(self.method.takes) > 1 or self.api.definitions.is_structured(content.shape):
            arguments.append(self._hint(content.shape))
        if content.parts:
            parts = _mapping((name, constructor(part)) for name, part in content.parts.items())
            arguments.append(f"parts={parts}")
        if content.added:
            arguments.append("added=True")
        return f"Body({', '.join(arguments)})"

    def _about(self) -> str:
        method, operation = self.method, self.method.operation
        route = f"`{operation.route}`" + (", deprecated" if operation.deprecated else "")
        for name, other in self.family.items():
            if name != self.name:
                route += f". For {_what_it_gives(other)}, use `{name}`"
        described = [
            f"    {name}: {' '.join(parameter.description.split())}"
            for name, parameter in method.parameters.items()
            if parameter.description.strip()
        ]
        listed = "\n".join(["Args:", *described]) if described else ""
        return "\n\n".join(filter(None, [operation.description, f"{route}.", listed]))


def _what_it_gives(method: Method) -> str:
    if method.stream:
        return "a stream of events"
    return "the items of all pages" if method.paging else "one reply"


def _parameter(parameter: Parameter, name: str) -> str:
    keywords = _keywords(
        style=repr(parameter.style) if parameter.style else None,
        explode=None if parameter.explode is None else repr(parameter.explode),
        inner=repr(parameter.inner) if parameter.inner else None,
        reserved="True" if parameter.reserved else None,
        required="True" if parameter.required and parameter.location != "path" else None,
    )
    return (
        f"Parameter({', '.join([repr(parameter.location), repr(parameter.name), name, *keywords])})"
    )
