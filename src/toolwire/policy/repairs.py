"""Policies that repair the schemas that a provider refuses even without `strict`."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from attrs import evolve

from toolwire.core.definitions import (
    AnyTool,
    ForcedTool,
    FreeformTool,
    HostedTool,
    ToolDefinition,
    ToolSearch,
    full_name,
)
from toolwire.core.derived import derived
from toolwire.core.request import Request
from toolwire.errors import SchemaError
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import Dialect, repair
from toolwire.tools import Tool
from toolwire.tools.schemas import CompiledSchema, compiled

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")

# Every protocol requires an object at a schema's root. Without strict, that is the Bedrock
# dialect's only rule, so it serves for protocols that have no dialect of their own.
_OBJECT_ROOT: Dialect = "bedrock"


def repair_schemas(request: Request[T], model: Model) -> Request[T]:
    """Make the lossless repairs that the target needs even without strict.

    Raises:
        SchemaError: A tool cannot be repaired. The error names it and the path.
    """
    return _repair_all(request, model, omit=False)


def repair_or_omit(request: Request[T], model: Model) -> Request[T]:
    """`repair_schemas`, but an unrepairable tool is left out with a warning, unless forced."""
    return _repair_all(request, model, omit=True)


def _repair_all(request: Request[T], model: Model, *, omit: bool) -> Request[T]:
    dialect = model.target.dialect or _OBJECT_ROOT
    tools: list[AnyTool] = []
    warnings: list[str] = []
    for tool in request.tools:
        if not (function := function_tool(tool)):
            tools.append(tool)
            continue
        outcome = derived(function, _repair_tool, dialect, bool(model.dialect))
        if not isinstance(outcome, SchemaError):
            tools.append(outcome or tool)
        else:
            name = full_name(function)
            problem = f"Tool {name!r} is beyond repair for {model.provider.name}. {outcome}"
            if request.tool_choice == ForcedTool(name):
                raise SchemaError(f"{problem} tool_choice forces it.", pointer=outcome.pointer)
            if not omit:
                ways = "policy.repair_or_omit leaves it out, and policy.auto_strict may convert it."
                raise SchemaError(f"{problem} {ways}", pointer=outcome.pointer)
            warnings.append(f"{problem} It was left out.")
    return evolve(request, tools=tools, warnings=(*request.warnings, *warnings))


def _repair_tool(
    tool: Tool | ToolDefinition, dialect: Dialect, converts: bool
) -> AnyTool | SchemaError | None:
    """The repaired tool, an error if it cannot be repaired, or `None` if it needs no repair."""
    if isinstance(tool, Tool) and tool.strict and tool.convert and converts:
        return None
    schema = tool.schema if isinstance(tool, Tool) else tool.input_schema
    if not isinstance(outcome := derived(compiled(schema), _repaired, dialect), CompiledSchema):
        return outcome
    if isinstance(tool, Tool):
        return evolve(tool, schema=outcome.schema, cache=outcome)
    return evolve(tool, input_schema=outcome.schema)


def _repaired(original: CompiledSchema, dialect: Dialect) -> CompiledSchema | SchemaError | None:
    try:
        repaired = repair(original.schema, dialect)
    except SchemaError as error:
        return error.with_traceback(None)
    return None if repaired == original.schema else CompiledSchema(repaired)


def takes_object(schema: JsonObject) -> bool:
    """Whether the schema's root is an object, or can be repaired to be one."""
    return schema.get("type") == "object" or not isinstance(
        _repaired(compiled(schema), _OBJECT_ROOT), SchemaError
    )


def function_tool(tool: AnyTool) -> Tool | ToolDefinition | None:
    """The tool, if it is a function tool."""
    if isinstance(tool, Tool | ToolDefinition):
        return tool
    return None if isinstance(tool, FreeformTool | HostedTool | ToolSearch) else tool.definition
