"""Policies that set `strict`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import evolve

from toolwire.core import checks
from toolwire.core.definitions import (
    AnyTool,
    Output,
    ToolDefinition,
    full_name,
)
from toolwire.core.derived import derived
from toolwire.core.request import Request
from toolwire.errors import SchemaError
from toolwire.policy.repairs import function_tool, takes_object
from toolwire.prepare.plan import Policy
from toolwire.strict.rules import Dialect, rules_of
from toolwire.strict.schema.measure import MEASURES, measure
from toolwire.tools import Tool
from toolwire.tools.output import offer_output
from toolwire.tools.schemas import CompiledSchema, compiled

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")


def non_strict(request: Request[T], model: Model) -> Request[T]:
    """Send `strict: false` on every function tool, even one that is marked true."""
    return request._with(tools=non_strict_tools(request))


def non_strict_tools(request: Request[Any]) -> tuple[AnyTool, ...]:
    """The request's tools, with `strict=False` on each function tool."""
    return tuple([_with_strict(tool, False) for tool in request.tools])


def default_strict(value: bool) -> Policy:
    """A policy that gives `value` to each tool, and to the output, whose `strict` is unset.

    It rewrites no raw schema; `auto_strict` does.
    """
    checks.argument("default_strict", "value", value, bool, "True or False")

    def fill(request: Request[T], model: Model) -> Request[T]:
        tools = [_with_strict(tool, value) if _is_unset(tool) else tool for tool in request.tools]
        output = _output(request)
        if output and output.strict is None:
            return evolve(request, tools=tools, output=evolve(output, strict=value))
        return evolve(request, tools=tools)

    return fill


def auto_strict(request: Request[T], model: Model) -> Request[T]:
    """Send each tool strict where it converts and fits the budgets, else false with a warning.

    An explicit flag is respected, and counts against the request's budgets first; then the
    output, then the other tools in order. Handlers see arguments in the original schema's shape.
    """
    output, budget = _output(request), _StrictBudget(model)
    for function in map(function_tool, request.tools):
        if function and function.strict:
            budget.reserve(derived(function, _as_tool))
    if output and output.strict:
        budget.reserve(output)
    if output and output.strict is None:
        converting = evolve(output, strict=True, convert=True)
        output = converting if budget.admit(converting) else evolve(output, strict=False)
    tools = []
    for tool in request.tools:
        if (function := function_tool(tool)) and function.strict is None:
            converted = derived(function, _converting)
            tool = converted if budget.admit(converted) else _with_strict(tool, False)
        tools.append(tool)
    warnings = (*request.warnings, *budget.warnings())
    return evolve(request, tools=tools, output=output, warnings=warnings)


def _converting(tool: Tool | ToolDefinition) -> Tool:
    return evolve(_as_tool(tool), strict=True, convert=True)


class _StrictBudget:
    """Tracks one request's use of the limits on strict schemas, and which items did not fit."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._budgets = rules_of(model.dialect).budgets if model.dialect else {}
        if self._budgets and (limit := model.target.profile.max_strict_tools):
            self._budgets = {"strict-tools": limit}
        self._spent: Counter[str] = Counter()
        self._refused: dict[str, list[str]] = {}

    def reserve(self, item: Tool | Output[Any]) -> None:
        if self._budgets:
            self._spent.update(self._cost(item))

    def admit(self, item: Tool | Output[Any]) -> bool:
        if reason := self._spend(item):
            subject = f"tool {full_name(item)!r}" if isinstance(item, Tool) else "the output"
            self._refused.setdefault(reason, []).append(subject)
        return not reason

    def warnings(self) -> list[str]:
        return [
            f"auto_strict set strict=False on {', '.join(subjects)}. {reason}"
            for reason, subjects in self._refused.items()
        ]

    def _spend(self, item: Tool | Output[Any]) -> str | None:
        """Count `item` against the budgets, or return the reason why it cannot be strict."""
        if not self._model.target.strict_tools:
            return f"{self._model.provider.name} takes no strict flag for {self._model.id}."
        if isinstance(item, Tool) and not takes_object(item.schema):
            return "The schema's root is not an object."
        try:
            cost = self._cost(item)
        except SchemaError as error:
            return str(error)
        for name, limit in self._budgets.items():
            if cost[name] and self._spent[name] + cost[name] > limit:
                taken = f"{self._spent[name]} are taken, and {cost[name]} more would not fit"
                return f"A request may have {limit} {MEASURES[name]}: {taken}."
        if cost:
            self._spent.update(cost)
        return None

    def _cost(self, item: Tool | Output[Any]) -> dict[str, int]:
        if isinstance(item, Tool):
            return derived(item, _tool_cost, self._model.dialect)
        schema = offer_output(item, self._model.dialect, always_strict=False).schema
        return derived(compiled(schema), _measured) | {"strict-tools": 0}


def _tool_cost(tool: Tool, dialect: Dialect | None) -> dict[str, int]:
    schema = tool.offer(dialect).definition.input_schema
    return derived(compiled(schema), _measured) if dialect and rules_of(dialect).budgets else {}


def _measured(schema: CompiledSchema) -> dict[str, int]:
    sizes = measure(schema.schema)
    return {name: sizes[name] for name in MEASURES}


def _output(request: Request[T]) -> Output[T] | None:
    output = request.output
    return output if output is None or isinstance(output, Output) else Output(output)


def _is_unset(tool: AnyTool) -> bool:
    return (function := function_tool(tool)) is not None and function.strict is None


def _with_strict(tool: AnyTool, strict: bool) -> AnyTool:
    function = tool if isinstance(tool, Tool) else function_tool(tool)
    if function is None or function.strict is strict:
        return tool
    return derived(function, _flagged, strict)


def _flagged(tool: Tool | ToolDefinition, strict: bool) -> Tool | ToolDefinition:
    return evolve(tool, strict=strict)


def _as_tool(tool: Tool | ToolDefinition) -> Tool:
    if isinstance(tool, Tool):
        return tool
    shared = compiled(tool.input_schema)
    return Tool(
        tool.name,
        tool.description,
        shared.schema,
        cache=shared,
        strict=tool.strict,
        defer=tool.defer,
        namespace=tool.namespace,
        options=tool.options,
    )
