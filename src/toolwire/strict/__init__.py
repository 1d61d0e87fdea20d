"""Providers' rules for tool schemas: check a schema, repair it, or convert it to strict.

Each name is imported when it is first used, since many programs never convert a schema.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolwire.strict.checks import Violation, check, check_tools
    from toolwire.strict.conversion import Conversion, convert
    from toolwire.strict.conversion.source import Change
    from toolwire.strict.refusals import explain_refusal
    from toolwire.strict.repairs import repair
    from toolwire.strict.rules import DIALECTS, Dialect
    from toolwire.strict.validate import validator

__all__ = [
    "DIALECTS",
    "Change",
    "Conversion",
    "Dialect",
    "Violation",
    "check",
    "check_tools",
    "convert",
    "explain_refusal",
    "repair",
    "validator",
]

_MODULES = {
    "checks": ("Violation", "check", "check_tools"),
    "conversion": ("Conversion", "convert"),
    "conversion.source": ("Change",),
    "refusals": ("explain_refusal",),
    "repairs": ("repair",),
    "rules": ("DIALECTS", "Dialect"),
    "validate": ("validator",),
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
