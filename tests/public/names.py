"""Lists the public names with their parameters. At a release, record them:

python -m tests.public.names > tests/public/released.txt
"""

import inspect
import pkgutil
from enum import Enum
from importlib import import_module
from typing import TypeVar

MODULES = [
    "toolwire",
    "toolwire.api_tools",
    "toolwire.errors",
    "toolwire.hooks",
    "toolwire.loop",
    "toolwire.mcp",
    "toolwire.otel",
    "toolwire.policy",
    "toolwire.prices",
    "toolwire.profiles",
    "toolwire.providers",
    "toolwire.runs",
    "toolwire.runtime",
    "toolwire.runtime.files",
    "toolwire.runtime.model",
    "toolwire.runtime.openapi",
    "toolwire.strict",
    "toolwire.temporal",
    "toolwire.testing",
    "toolwire.tools",
    "toolwire.ui",
    *(
        f"toolwire.protocols.{name}"
        for name in ("chat", "converse", "gemini", "messages", "responses")
    ),
    *(
        module.name
        for module in pkgutil.iter_modules(
            import_module("toolwire.wire").__path__, "toolwire.wire."
        )
    ),
]


def exported(module):
    """The names in `__all__`, or else the public ones that the module defines."""
    if hasattr(module, "__all__"):
        return module.__all__
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_")
        and name not in ("IO", "TYPE_CHECKING")
        and not isinstance(value, TypeVar)
        and (name.isupper() or getattr(value, "__module__", None) == module.__name__)
    ]


def members(cls):
    """The public attributes that a class gets from toolwire, and not from a built-in base."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("toolwire")]
    names = {name for base in ours for name in vars(base)} | set(getattr(cls, "__members__", ()))
    return sorted(name for name in names if not name.startswith("_"))


def signature(value):
    """The parameters as source text, with no annotations and `0` for every default."""
    is_class = inspect.isclass(value) and not issubclass(value, Enum)
    if not (is_class or inspect.isfunction(value) or inspect.ismethod(value)):
        return ""
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:  # An exception class with the built-in constructor.
        return ""
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else 0) for p in found
    ]
    return str(inspect.Signature(bare))


def lines():
    for module in map(import_module, MODULES):
        for name in sorted(exported(module)):
            value = getattr(module, name)
            yield f"{module.__name__}:{name}{signature(value)}"
            # A generated model's fields are all in its signature.
            if inspect.isclass(value) and ".wire." not in module.__name__:
                for member in members(value):
                    yield f"{module.__name__}:{name}.{member}{signature(getattr(value, member))}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
