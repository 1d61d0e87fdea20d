"""Derives a schema from a function's signature, and binds a call's arguments to it."""

import inspect
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from typing import Any

from attrs import frozen

from toolwire.core.readonly import read_only
from toolwire.errors import ToolDefinitionError
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.context import ToolContext, is_context
from toolwire.tools.derive import composites
from toolwire.tools.derive.annotations import Unsupported, evaluate, source_of
from toolwire.tools.derive.arguments import describe
from toolwire.tools.derive.deriver import EMPTY, Deriver, Member
from toolwire.tools.derive.docstrings import read_docs
from toolwire.tools.derive.typed_schema import TypedSchema


@frozen
class Signature:
    """What a typed tool knows about its function.

    Attributes:
        parameters: The function's parameters, except `self` and keywords fixed by a `partial`.
        contexts: The names of those that take a `ToolContext`.
        unbound: The function is a method, and still needs its instance.
        aliases: The property of each parameter that has another name in the schema.
    """

    description: str | None
    schema: JsonObject
    typed: TypedSchema
    parameters: tuple[Parameter, ...]
    contexts: frozenset[str]
    unbound: bool
    aliases: dict[str, str]

    def bind(
        self, function: Callable[..., Any], loaded: dict[str, Any], context: ToolContext
    ) -> Callable[[], Any]:
        """Bind the function to arguments that `typed` has loaded."""
        keywords = loaded | dict.fromkeys(self.contexts, context)
        positional = [
            keywords.pop(parameter.name, parameter.default)
            for parameter in self.parameters
            if parameter.kind is Parameter.POSITIONAL_ONLY
        ]
        return partial(function, *positional, **keywords)

    def describe(self, loaded: dict[str, Any], written: JsonObject) -> JsonObject:
        """What the function gets, as JSON: the loaded arguments, and its defaults."""
        values = {
            self.aliases.get(each.name, each.name): loaded.get(each.name, each.default)
            for each in self.parameters
            if each.name not in self.contexts
        }
        return dict(describe(values, written))


def read_signature(function: Callable[..., Any], tool: str) -> Signature:
    """Read a function, a method, a `partial`, a class or a callable object."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError) as error:
        raise ToolDefinitionError(f"Tool {tool!r} has no signature to read: {error}.") from None
    # What a `partial` has fixed is the application's choice, and not for the model to override.
    fixed = function.keywords if isinstance(function, partial) else {}
    parameters = [parameter for parameter in parameters if parameter.name not in fixed]
    if unbound := _is_unbound(function, parameters):
        del parameters[0]
    source = source_of(function)
    docs = read_docs(_docstring(function, source))
    deriver, properties, contexts = Deriver(), [], set()
    for parameter in parameters:
        try:
            if (member := _member(parameter, source)) is None:
                contexts.add(parameter.name)
            else:
                properties.append(deriver.derive_property(member, docs.fields.get(parameter.name)))
        except Unsupported as error:
            message = f"Tool {tool!r}, parameter {parameter.name!r}: {error}."
            raise ToolDefinitionError(message) from None
    try:
        typed = composites.record(properties)
    except Unsupported as error:
        raise ToolDefinitionError(f"Tool {tool!r}: {error}.") from None
    schema = read_only(deriver.document(typed))
    aliases = {each.keyword: each.name for each in properties if each.keyword}
    return Signature(
        docs.description, schema, typed, (*parameters,), frozenset(contexts), unbound, aliases
    )


def _docstring(function: Callable[..., Any], source: Any) -> str | None:
    if not isinstance(source, type):
        return inspect.getdoc(source)
    return (source.__call__.__doc__ if isinstance(function, source) else None) or source.__doc__


def _is_unbound(function: Callable[..., Any], parameters: list[Parameter]) -> bool:
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    in_class = bool(owner) and not owner.endswith("<locals>") and not inspect.ismethod(function)
    return in_class and bool(parameters) and parameters[0].name == "self"


def _member(parameter: Parameter, source: Any) -> Member | None:
    """The parameter as a `Member`, or `None` if it takes the `ToolContext`."""
    if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
        raise Unsupported("*args and **kwargs have no schema. Take a list or a dict instead")
    annotation, default = parameter.annotation, parameter.default
    if annotation is EMPTY:
        raise Unsupported("it has no type annotation. Add one; `Any` takes any JSON value")
    if is_context(annotation, source):
        return None
    annotation = evaluate(annotation, source)
    return Member(parameter.name, annotation, default is EMPTY, default)
