"""A Griffe extension that completes signatures: attrs' constructors, and computed defaults."""

import inspect
from typing import Any

import griffe

DECORATORS = {"attrs.define", "attrs.frozen", "toolwire.runtime.model.model"}


class Signatures(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        """Add the constructor that attrs writes when the class is made."""
        generated = DECORATORS & {decorator.callable_path for decorator in cls.decorators}
        if not generated or "__init__" in cls.members:
            return
        parameters = [griffe.Parameter("self")]
        for parameter in inspect.signature(griffe.dynamic_import(cls.path)).parameters.values():
            field = cls.all_members.get(parameter.name)
            if not (field and field.is_attribute):  # A private field.
                continue
            if parameter.name in cls.members:
                field.value = None  # Usually `field(...)`, with converters and validators.
            parameters.append(
                griffe.Parameter(
                    parameter.name,
                    annotation=field.annotation,
                    kind=griffe.ParameterKind[parameter.kind.name.lower()],
                    default=shown_default(parameter),
                )
            )
        constructor = griffe.Function("__init__", parameters=griffe.Parameters(*parameters))
        cls.set_member("__init__", constructor)

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        """Show a default such as `_TIMEOUTS.idle` as its value."""
        for parameter in func.parameters:
            if isinstance(parameter.default, griffe.ExprAttribute):
                live = inspect.signature(griffe.dynamic_import(func.path))
                parameter.default = shown_default(live.parameters[parameter.name])


def shown_default(parameter: inspect.Parameter) -> str | None:
    if parameter.default is parameter.empty:
        return None
    text = repr(parameter.default)
    return "..." if text == "NOTHING" or "<" in text else text  # attrs' mark of a factory.
