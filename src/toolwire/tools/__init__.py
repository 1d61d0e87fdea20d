"""Tools: declaring them, offering them to a model, and running its calls."""

from toolwire.tools.context import ToolContext
from toolwire.tools.names import check_names, legal_names
from toolwire.tools.running import can_run, dispatch
from toolwire.tools.tool import Offer, Tool, to_definitions

__all__ = [
    "Offer",
    "Tool",
    "ToolContext",
    "can_run",
    "check_names",
    "dispatch",
    "legal_names",
    "to_definitions",
]
