"""Tools: declaring them, offering them to a model, and running its calls."""

from typing import TYPE_CHECKING

from toolwire.lazy import lazy_exports
from toolwire.tools.context import ToolContext
from toolwire.tools.names import check_names, legal_names
from toolwire.tools.tool import Offer, Tool, to_definitions

if TYPE_CHECKING:
    from toolwire.tools.running import can_run, dispatch
else:  # A program that runs no tool starts sooner without these.
    __getattr__, __dir__ = lazy_exports(
        globals(), dict.fromkeys(["can_run", "dispatch"], "toolwire.tools.running")
    )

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
