"""Opt-in rewrites of a request, for `Client(policy=...)`.

A policy is a function from a request and a model to a request. It never mutates its input, and
appends to `Request.warnings` what the caller should know.
"""

from __future__ import annotations

import weakref
from collections import Counter
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import evolve

from toolwire.client import Policy
from toolwire.core.definitions import (
    AnyTool,
    ForcedTool,
    FreeformTool,
    HostedTool,
    Output,
    ToolDefinition,
)
from toolwire.core.messages import Message
from toolwire.core.parts import Part, ToolResult
from toolwire.core.request import Request
from toolwire.errors import RequestError, SchemaError
from toolwire.runtime import WireModel, jsonio, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import Dialect, repair
from toolwire.strict.rules import rules_of
from toolwire.strict.schema.measure import MEASURES, measure
from toolwire.tools import Tool
from toolwire.tools.output import offer_output
from toolwire.tools.schemas import SchemaCache

if TYPE_CHECKING:
    from toolwire.providers import Model

__all__ = [
    "Policy",
    "auto_strict",
    "codex_parity",
    "compose",
    "default_strict",
    "no_store",
    "non_strict",
    "repair_or_omit",
    "repair_schemas",
    "strip_item_ids",
]

T = TypeVar("T")

_CODEX_PROVIDERS = ("openai", "azure", "bedrock-mantle")
_OPENAI_PROTOCOLS = ("responses", "chat")

# Every protocol requires an object at a schema's root. Without strict, that is the Bedrock
# dialect's only rule, so it serves for protocols that have no dialect of their own.
_OBJECT_ROOT: Dialect = "bedrock"

# Policies run on every request, so their work is cached. The key is the schema's JSON, because
# the caller may mutate its dict, and because caching a tool would keep its handler alive.
_CACHE_SIZE = 1024


def compose(*policies: Policy) -> Policy:
    """One policy that applies these from left to right."""

    def composed(request: Request[T], model: Model) -> Request[T]:
        for policy in policies:
            request = policy(request, model)
        return request

    return composed


# Codex parity


def codex_parity(request: Request[T], model: Model) -> Request[T]:
    """`non_strict`, `no_store` and `strip_item_ids`, for OpenAI, Azure and Bedrock Mantle only."""
    if model.provider.name in _CODEX_PROVIDERS and model.protocol.name in _OPENAI_PROTOCOLS:
        return compose(non_strict, no_store, strip_item_ids)(request, model)
    return request


def non_strict(request: Request[T], model: Model) -> Request[T]:
    """Send `strict: false` on every function tool, even one that is marked true."""
    return evolve(request, tools=[_with_strict(tool, False) for tool in request.tools])


def no_store(request: Request[T], model: Model) -> Request[T]:
    """Send `store: false` over Responses and Chat, unless the caller set `store`."""
    if model.protocol.name in _OPENAI_PROTOCOLS and _requested_store(request) is None:
        return evolve(request, store=False)
    return request


def strip_item_ids(request: Request[T], model: Model) -> Request[T]:
    """Replay Responses items without their ids, unless the caller asked for storage."""
    if model.protocol.name != "responses" or _requested_store(request):
        return request
    return evolve(request, messages=list(map(_without_ids, request.messages)))


def _requested_store(request: Request[Any]) -> bool | None:
    """The caller's `store` setting: from `extra_body`, else `options`, else the request."""
    options = unstructure(request.options) if isinstance(request.options, WireModel) else {}
    said = (request.extra_body or {}).get("store"), options.get("store")
    return next((value for value in said if isinstance(value, bool)), request.store)


# Successive requests replay the same messages, so each is stripped once and cached by `id()` until
# it is garbage collected. `None` means that the message had no ids to strip.
_stripped: dict[int, Message | None] = {}


def _without_ids(message: Message) -> Message:
    if message.role != "assistant":
        return message
    if (key := id(message)) not in _stripped:
        parts = tuple(map(_without_id, message.parts))
        _stripped[key] = None if parts == message.parts else evolve(message, parts=parts)
        weakref.finalize(message, _stripped.pop, key, None)
    return _stripped[key] or message


def _without_id(part: Part) -> Part:
    if isinstance(part, ToolResult) or not part.replay or part.replay.protocol != "responses":
        return part
    data = {key: value for key, value in part.replay.data.items() if key != "id"}
    return evolve(part, replay=evolve(part.replay, data=data))


# Strict flags


def default_strict(value: bool) -> Policy:
    """A policy that gives `value` to each tool, and to the output, whose `strict` is unset.

    It rewrites no raw schema; `auto_strict` does.
    """
    if not isinstance(value, bool):
        raise RequestError(f"default_strict takes True or False, not {value!r}.")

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
    budget = _StrictBudget(model)
    for function in map(_function_tool, request.tools):
        if function and function.strict:
            budget.reserve(_as_tool(function))
    if (output := _output(request)) and output.strict:
        budget.reserve(output)
    elif output and output.strict is None:
        strict = evolve(output, strict=True, convert=True)
        output = strict if budget.admit(strict) else evolve(output, strict=False)
    tools = []
    for tool in request.tools:
        if (function := _function_tool(tool)) and function.strict is None:
            converted = evolve(_as_tool(function), strict=True, convert=True)
            tool = converted if budget.admit(converted) else _with_strict(tool, False)
        tools.append(tool)
    warnings = (*request.warnings, *budget.warnings())
    return evolve(request, tools=tools, output=output, warnings=warnings)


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
            subject = f"tool {item.name!r}" if isinstance(item, Tool) else "the output"
            self._refused.setdefault(reason, []).append(subject)
        return not reason

    def warnings(self) -> list[str]:
        return [
            f"auto_strict set strict=False on {', '.join(subjects)}. {reason}"
            for reason, subjects in self._refused.items()
        ]

    def _spend(self, item: Tool | Output[Any]) -> str | None:
        """Count `item` against the budgets, or return the reason why it cannot be strict."""
        if self._model.dialect is None:
            return f"{self._model.provider.name} takes no strict flag for {self._model.id}."
        if isinstance(item, Tool) and not _takes_object(item.schema):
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


def _takes_object(schema: JsonObject) -> bool:
    return schema.get("type") == "object" or not isinstance(
        _repaired(jsonio.dumps(schema), _OBJECT_ROOT), SchemaError
    )


@lru_cache(maxsize=_CACHE_SIZE)
def _measured(schema: bytes) -> Counter[str]:
    return measure(jsonio.loads(schema))


def _output(request: Request[T]) -> Output[T] | None:
    output = request.output
    return output if output is None or isinstance(output, Output) else Output(output)


def _function_tool(tool: AnyTool) -> Tool | ToolDefinition | None:
    if isinstance(tool, Tool | ToolDefinition):
        return tool
    return None if isinstance(tool, FreeformTool | HostedTool) else tool.definition


def _is_unset(tool: AnyTool) -> bool:
    return (function := _function_tool(tool)) is not None and function.strict is None


def _with_strict(tool: AnyTool, strict: bool) -> AnyTool:
    function = _function_tool(tool)
    if function is None or function.strict is strict:
        return tool
    return evolve(function, strict=strict)


def _as_tool(tool: Tool | ToolDefinition) -> Tool:
    if isinstance(tool, Tool):
        return tool
    return _wrapped(tool.name, tool.description, jsonio.dumps(tool.input_schema), tool.strict)


@lru_cache(maxsize=_CACHE_SIZE)
def _wrapped(name: str, description: str | None, schema: bytes, strict: bool | None) -> Tool:
    return Tool.from_schema(name, jsonio.loads(schema), description=description, strict=strict)


# Repairs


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
    tools: list[AnyTool] = []
    warnings = list(request.warnings)
    for tool in request.tools:
        if not (function := _function_tool(tool)):
            tools.append(tool)
        elif not isinstance(outcome := _repair_tool(function, model), SchemaError):
            tools.append(outcome or tool)
        else:
            problem = (
                f"Tool {function.name!r} is beyond repair for {model.provider.name}. {outcome}"
            )
            if request.tool_choice == ForcedTool(function.name):
                raise SchemaError(f"{problem} tool_choice forces it.", pointer=outcome.pointer)
            if not omit:
                ways = "policy.repair_or_omit leaves it out, and policy.auto_strict may convert it."
                raise SchemaError(f"{problem} {ways}", pointer=outcome.pointer)
            warnings.append(f"{problem} It was left out.")
    return evolve(request, tools=tools, warnings=tuple(warnings))


def _repair_tool(tool: Tool | ToolDefinition, model: Model) -> AnyTool | SchemaError | None:
    """The repaired tool, an error if it cannot be repaired, or `None` if it needs no repair."""
    if isinstance(tool, Tool) and tool.strict and tool.convert and model.dialect:
        return None
    schema = tool.schema if isinstance(tool, Tool) else tool.input_schema
    outcome = _repaired(jsonio.dumps(schema), model.protocol.dialect or _OBJECT_ROOT)
    if not isinstance(outcome, SchemaCache):
        return outcome
    if isinstance(tool, Tool):
        return evolve(tool, schema=outcome.schema, cache=outcome)
    return evolve(tool, input_schema=outcome.schema)


@lru_cache(maxsize=_CACHE_SIZE)
def _repaired(written: bytes, dialect: Dialect) -> SchemaCache | SchemaError | None:
    schema = jsonio.loads(written)
    try:
        repaired = repair(schema, dialect)
    except SchemaError as error:
        return error.with_traceback(None)
    return None if repaired == schema else SchemaCache(repaired)
