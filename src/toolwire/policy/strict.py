"""Policies that set `strict`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import evolve

from toolwire.core.definitions import (
    AnyTool,
    Output,
    ToolDefinition,
    full_name,
)
from toolwire.core.request import Request
from toolwire.errors import RequestError, SchemaError
from toolwire.policy.common import CACHE_SIZE, from_tools, function_tool, with_flags
from toolwire.policy.repairs import takes_object
from toolwire.prepare.offering import carries_strict
from toolwire.prepare.plan import Policy
from toolwire.runtime import jsonio
from toolwire.strict.rules import rules_of
from toolwire.strict.schema.measure import MEASURES, measure
from toolwire.tools import Tool
from toolwire.tools.output import offer_output

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")


def non_strict(request: Request[T], model: Model) -> Request[T]:
    """Send `strict: false` on every function tool, even one that is marked true."""
    return evolve(request, tools=non_strict_tools(request))


def non_strict_tools(request: Request[Any]) -> list[AnyTool]:
    """The request's tools, with `strict=False` on each function tool."""
    return with_flags(_all_false, request)


def default_strict(value: bool) -> Policy:
    """A policy that gives `value` to each tool, and to the output, whose `strict` is unset.

    It rewrites no raw schema; `auto_strict` does.
    """
    if not isinstance(value, bool):
        raise RequestError(f"default_strict takes True or False, not {value!r}.")

    def fill(request: Request[T], model: Model) -> Request[T]:
        tools = with_flags(_filled, request, value)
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
    output = _output(request)
    # A raw schema may be edited in place, so its text is among what the result depends on.
    raw = jsonio.dumps(dict(output.shape)) if output and isinstance(output.shape, Mapping) else None
    tools, output_fits, warnings = from_tools(_within_budgets, request, model, output, raw)
    if output and output.strict is None:
        output = _converting(output) if output_fits else evolve(output, strict=False)
    return evolve(request, tools=tools, output=output, warnings=(*request.warnings, *warnings))


def _within_budgets(
    given: list[AnyTool], model: Model, output: Output[Any] | None, _: bytes | None
) -> tuple[list[AnyTool], bool, list[str]]:
    """The tools with their flags, whether the output can be strict, and the warnings."""
    budget = _StrictBudget(model)
    for function in map(function_tool, given):
        if function and function.strict:
            budget.reserve(_as_tool(function))
    if output and output.strict:
        budget.reserve(output)
    output_fits = bool(output and output.strict is None and budget.admit(_converting(output)))
    tools = []
    for tool in given:
        if (function := function_tool(tool)) and function.strict is None:
            converted = evolve(_as_tool(function), strict=True, convert=True)
            tool = converted if budget.admit(converted) else _with_strict(tool, False)
        tools.append(tool)
    return tools, output_fits, budget.warnings()


def _converting(output: Output[T]) -> Output[T]:
    return evolve(output, strict=True, convert=True)


class _StrictBudget:
    """Tracks one request's use of the limits on strict schemas, and which items did not fit."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._budgets = rules_of(model.dialect).budgets if model.dialect else {}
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
        if not carries_strict(self._model):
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
        self._spent.update(cost)
        return None

    def _cost(self, item: Tool | Output[Any]) -> dict[str, int]:
        if isinstance(item, Tool):
            schema = item.offer(self._model.dialect).definition.input_schema
        else:
            schema = offer_output(item, self._model.dialect, always_strict=False).schema
        cost = {name: _measured(jsonio.dumps(schema))[name] for name in self._budgets}
        return cost if isinstance(item, Tool) else cost | {"strict-tools": 0}


@lru_cache(maxsize=CACHE_SIZE)
def _measured(schema: bytes) -> Counter[str]:
    return measure(jsonio.loads(schema))


def _output(request: Request[T]) -> Output[T] | None:
    output = request.output
    return output if output is None or isinstance(output, Output) else Output(output)


def _all_false(tools: list[AnyTool]) -> list[AnyTool]:
    return [_with_strict(tool, False) for tool in tools]


def _filled(tools: list[AnyTool], value: bool) -> list[AnyTool]:
    return [_with_strict(tool, value) if _is_unset(tool) else tool for tool in tools]


def _is_unset(tool: AnyTool) -> bool:
    return (function := function_tool(tool)) is not None and function.strict is None


def _with_strict(tool: AnyTool, strict: bool) -> AnyTool:
    function = function_tool(tool)
    if function is None or function.strict is strict:
        return tool
    return evolve(function, strict=strict)


def _as_tool(tool: Tool | ToolDefinition) -> Tool:
    if isinstance(tool, Tool):
        return tool
    wrapped = _wrapped(tool.name, tool.description, jsonio.dumps(tool.input_schema), tool.strict)
    if tool.defer or tool.namespace or tool.options:
        return evolve(wrapped, defer=tool.defer, namespace=tool.namespace, options=tool.options)
    return wrapped


@lru_cache(maxsize=CACHE_SIZE)
def _wrapped(name: str, description: str | None, schema: bytes, strict: bool | None) -> Tool:
    return Tool.from_schema(name, jsonio.loads(schema), description=description, strict=strict)
