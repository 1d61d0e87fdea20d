"""Warns when a request's strict schemas pass the limits that they share."""

from functools import lru_cache

from toolwire.core.definitions import ToolDefinition
from toolwire.protocols.encoding.draft import Draft
from toolwire.runtime import jsonio
from toolwire.strict import Dialect, check_tools
from toolwire.strict.rules import rules_of

_OUTPUT = "the output"  # No tool has a space in its name.
_TOOL_COUNT = "budget-strict-tools"


def check_budgets(draft: Draft, dialect: Dialect) -> None:
    """Warn of each budget that the strict tools and the output's schema together exceed."""
    if not rules_of(dialect).budgets:
        return
    tools = [tool for tool in draft.tools if isinstance(tool, ToolDefinition) and tool.strict]
    if limit := draft.target.profile.max_strict_tools:
        if len(tools) > limit:
            draft.warn(f"The request has {len(tools)} strict tools, and the model takes {limit}.")
        return
    schemas = {tool.name: tool.input_schema for tool in tools}
    if draft.output:
        schemas[_OUTPUT] = draft.output.schema
    draft.warn(*_over_budget(jsonio.dumps(schemas), dialect))


@lru_cache(maxsize=16)
def _over_budget(schemas: bytes, dialect: Dialect) -> tuple[str, ...]:
    """Cached by JSON text, as the check is slow."""
    everything = [ToolDefinition(name, None, s, True) for name, s in jsonio.loads(schemas).items()]
    tools = [tool for tool in everything if tool.name != _OUTPUT]
    # The output counts towards every budget but the number of tools.
    found = [v for v in check_tools(tools, dialect) if v.rule == _TOOL_COUNT]
    found += [v for v in check_tools(everything, dialect) if not v.tool and v.rule != _TOOL_COUNT]
    return tuple(f"The request has {v.message}. {v.remedy}." for v in found)
