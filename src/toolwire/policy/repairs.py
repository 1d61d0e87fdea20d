"""Policies that repair the schemas that a provider refuses even without `strict`."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from attrs import evolve

from toolwire.core.definitions import (
    AnyTool,
    ForcedTool,
    ToolChoice,
    ToolDefinition,
    full_name,
)
from toolwire.core.request import Request
from toolwire.errors import SchemaError
from toolwire.policy.common import CACHE_SIZE, from_tools, function_tool
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import Dialect, repair
from toolwire.tools import Tool
from toolwire.tools.schemas import SchemaCache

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
    tools, warnings = from_tools(_repair_tools, request, model, request.tool_choice, omit)
    return evolve(request, tools=tools, warnings=(*request.warnings, *warnings))


def _repair_tools(
    given: list[AnyTool], model: Model, choice: ToolChoice | None, omit: bool
) -> tuple[list[AnyTool], list[str]]:
    tools: list[AnyTool] = []
    warnings: list[str] = []
    for tool in given:
        if not (function := function_tool(tool)):
            tools.append(tool)
        elif not isinstance(outcome := _repair_tool(function, model), SchemaError):
            tools.append(outcome or tool)
        else:
            name = full_name(function)
            problem = f"Tool {name!r} is beyond repair for {model.provider.name}. {outcome}"
            if choice == ForcedTool(name):
                raise SchemaError(f"{problem} tool_choice forces it.", pointer=outcome.pointer)
            if not omit:
                ways = "policy.repair_or_omit leaves it out, and policy.auto_strict may convert it."
                raise SchemaError(f"{problem} {ways}", pointer=outcome.pointer)
            warnings.append(f"{problem} It was left out.")
    return tools, warnings


def _repair_tool(tool: Tool | ToolDefinition, model: Model) -> AnyTool | SchemaError | None:
    """The repaired tool, an error if it cannot be repaired, or `None` if it needs no repair."""
    if isinstance(tool, Tool) and tool.strict and tool.convert and model.dialect:
        return None
    schema = tool.schema if isinstance(tool, Tool) else tool.input_schema
    outcome = _repaired(
        jsonio.dumps(schema), model.protocol.dialect_for(model.profile) or _OBJECT_ROOT
    )
    if not isinstance(outcome, SchemaCache):
        return outcome
    if isinstance(tool, Tool):
        return evolve(tool, schema=outcome.schema, cache=outcome)
    return evolve(tool, input_schema=outcome.schema)


@lru_cache(maxsize=CACHE_SIZE)
def _repaired(written: bytes, dialect: Dialect) -> SchemaCache | SchemaError | None:
    schema = jsonio.loads(written)
    try:
        repaired = repair(schema, dialect)
    except SchemaError as error:
        return error.with_traceback(None)
    return None if repaired == schema else SchemaCache(repaired)


def takes_object(schema: JsonObject) -> bool:
    """Whether the schema's root is an object, or can be repaired to be one."""
    return schema.get("type") == "object" or not isinstance(
        _repaired(jsonio.dumps(schema), _OBJECT_ROOT), SchemaError
    )
