"""Providers' rules for tool schemas: check a schema, repair it, or convert it to strict.

Each name is imported when it is first used, since many programs never convert a schema.
"""

from typing import TYPE_CHECKING

from toolwire.lazy import lazy_exports

if TYPE_CHECKING:
    from toolwire.strict.checks import Violation, check, check_tools
    from toolwire.strict.conversion import Conversion, convert
    from toolwire.strict.conversion.source import Change
    from toolwire.strict.refusals import explain_refusal
    from toolwire.strict.repairs import repair
    from toolwire.strict.rules import DIALECTS, Dialect
    from toolwire.strict.validation import validator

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
    "DIALECTS": "rules",
    "Change": "conversion.source",
    "Conversion": "conversion",
    "Dialect": "rules",
    "Violation": "checks",
    "check": "checks",
    "check_tools": "checks",
    "convert": "conversion",
    "explain_refusal": "refusals",
    "repair": "repairs",
    "validator": "validation",
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.
    __getattr__, __dir__ = lazy_exports(
        globals(), {name: f"{__name__}.{module}" for name, module in _MODULES.items()}
    )
