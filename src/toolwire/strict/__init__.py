"""Providers' rules for tool schemas: check a schema, repair it, or convert it to strict."""

from toolwire.strict.checks import Violation, check, check_tools
from toolwire.strict.conversion import Conversion, convert
from toolwire.strict.document import Change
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
