"""Opt-in rewrites of a request, for `Client(policy=...)`.

A policy is a function from a request and a model to a request. It never mutates its input, and
appends to `Request.warnings` what the caller should know.
"""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from attrs import evolve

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
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import Dialect, check, repair
from toolwire.strict.measure import MEASURES, measure
from toolwire.strict.rules import rules_of
from toolwire.tools import Tool
from toolwire.tools.output import offer_output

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

Policy: TypeAlias = Callable[[Request[Any], "Model"], Request[Any]]
T = TypeVar("T")

_CODEX_PROVIDERS = ("openai", "azure", "bedrock-mantle")
_OPENAI_PROTOCOLS = ("responses", "chat")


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
    return evolve(request, tools=[_flagged(tool, False) for tool in request.tools])


def no_store(request: Request[T], model: Model) -> Request[T]:
    """Send `store: false` over Responses and Chat, unless the caller said which they want."""
    if model.protocol.name in _OPENAI_PROTOCOLS and _storage(request) is None:
        return evolve(request, store=False)
    return request


def strip_item_ids(request: Request[T], model: Model) -> Request[T]:
    """Replay Responses items without their ids, unless the caller asked for storage."""
    if model.protocol.name != "responses" or _storage(request):
        return request
    messages = [
        (_remembered(message, "ids", _without_ids) or message)
        if message.role == "assistant"
        else message
        for message in request.messages
    ]
    return evolve(request, messages=messages)


def _storage(request: Request[Any]) -> bool | None:
    """What the caller said about storage, in the place that wins on the wire."""
    said = (request.extra_body or {}).get("store"), getattr(request.options, "store", None)
    return next((value for value in said if isinstance(value, bool)), request.store)


def _without_ids(message: Message) -> Message | None:
    parts = tuple(map(_without_id, message.parts))
    return None if parts == message.parts else evolve(message, parts=parts)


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
        tools = [_flagged(tool, value) if _is_unset(tool) else tool for tool in request.tools]
        output = _output(request)
        if output and output.strict is None:
            return evolve(request, tools=tools, output=evolve(output, strict=value))
        return evolve(request, tools=tools)

    return fill


def auto_strict(request: Request[T], model: Model) -> Request[T]:
    """Send each tool strict where it converts and fits the budgets, else false with a warning.

    An explicit flag is respected, and has first call on the budgets; the output comes next, then
    the tools in order. Handlers see arguments in the shape of the original schema.
    """
    allowance = _Allowance(model)
    for tool in request.tools:
        if (function := _function(tool)) and function.strict:
            allowance.reserve(_as_tool(function))
    output = _output(request)
    if output and output.strict is not False:
        output = allowance.decide_output(output)
    tools = [allowance.decide(tool) if _is_unset(tool) else tool for tool in request.tools]
    warnings = (*request.warnings, *allowance.warnings())
    return evolve(request, tools=tools, output=output, warnings=warnings)


class _Allowance:
    """What is left of one request's budgets for strict schemas."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._dialect = model.dialect
        self._budgets = rules_of(model.dialect).budgets if model.dialect else {}
        self._spent: Counter[str] = Counter()
        self._refused: dict[str, list[str]] = {}

    def reserve(self, tool: Tool) -> None:
        if self._budgets:
            self._spent += _remembered(tool, ("sizes", self._dialect), self._sizes)

    def decide(self, tool: AnyTool) -> AnyTool:
        plain = _as_tool(cast("Tool | ToolDefinition", _function(tool)))
        strict, cost = _remembered(plain, ("auto", self._dialect), self._try)
        return strict if self._admit(f"tool {plain.name!r}", cost) else _flagged(tool, False)

    def decide_output(self, output: Output[T]) -> Output[T]:
        explicit = output.strict
        strict = output if explicit else evolve(output, strict=True, convert=True)
        if explicit and not self._budgets:
            return output
        try:
            schema = offer_output(strict, self._dialect, always_strict=False).schema
            cost: Counter[str] | str = measure(schema) if self._budgets else Counter()
        except SchemaError as error:
            cost = str(error)
        if isinstance(cost, Counter):
            del cost["strict-tools"]
        if explicit:
            self._spent += cost if isinstance(cost, Counter) else Counter()
            return output
        return strict if self._admit("the output", cost) else evolve(output, strict=False)

    def warnings(self) -> list[str]:
        return [
            f"auto_strict set strict=False on {', '.join(subjects)}. {reason}"
            for reason, subjects in self._refused.items()
        ]

    def _admit(self, subject: str, cost: Counter[str] | str) -> bool:
        if self._dialect is None:
            cost = f"{self._model.provider.name} takes no strict flag for {self._model.id}."
        elif not isinstance(cost, str):
            for name, budget in self._budgets.items():
                if cost[name] and self._spent[name] + cost[name] > budget:
                    cost = (
                        f"A request may have {budget} {MEASURES[name]}; "
                        f"{self._spent[name]} are taken, and this needs {cost[name]}."
                    )
                    break
            else:
                self._spent.update({name: cost[name] for name in self._budgets})
                return True
        self._refused.setdefault(cost, []).append(subject)
        return False

    def _try(self, tool: Tool) -> tuple[Tool, Counter[str] | str]:
        """The strict tool, with what it costs or why it cannot be."""
        strict = evolve(tool, strict=True, convert=True)
        if tool.schema.get("type", "object") != "object":
            return strict, "The schema's root is not an object."
        try:
            return strict, self._sizes(strict)
        except SchemaError as error:
            return strict, str(error)

    def _sizes(self, tool: Tool) -> Counter[str]:
        schema = tool.offer(self._dialect).definition.input_schema
        return measure(schema) if self._budgets else Counter()


def _output(request: Request[T]) -> Output[T] | None:
    output = request.output
    return output if output is None or isinstance(output, Output) else Output(output)


def _function(tool: AnyTool) -> Tool | ToolDefinition | None:
    if isinstance(tool, Tool | ToolDefinition):
        return tool
    return None if isinstance(tool, FreeformTool | HostedTool) else tool.definition


def _is_unset(tool: AnyTool) -> bool:
    return (function := _function(tool)) is not None and function.strict is None


def _flagged(tool: AnyTool, strict: bool) -> AnyTool:
    function = _function(tool)
    if function is None or function.strict is strict:
        return tool
    return _remembered(function, strict, lambda function: evolve(function, strict=strict))


def _as_tool(tool: Tool | ToolDefinition) -> Tool:
    if isinstance(tool, Tool):
        return tool
    return _wrapped(tool.name, tool.description, jsonio.dumps(tool.input_schema), tool.strict)


# A definition holds the caller's own dict, which may change, so these go by its content.
@lru_cache(maxsize=1024)
def _wrapped(name: str, description: str | None, schema: bytes, strict: bool | None) -> Tool:
    return Tool.from_schema(name, jsonio.loads(schema), description=description, strict=strict)


# Repairs


def repair_schemas(request: Request[T], model: Model) -> Request[T]:
    """Make the lossless repairs that the target needs even without strict.

    Raises:
        SchemaError: A tool is beyond repair. The error names it and the path.
    """
    return _repair_all(request, model, omit=False)


def repair_or_omit(request: Request[T], model: Model) -> Request[T]:
    """`repair_schemas`, but a tool beyond repair is left out with a warning, unless forced."""
    return _repair_all(request, model, omit=True)


def _repair_all(request: Request[T], model: Model, *, omit: bool) -> Request[T]:
    # A protocol with no dialect still needs an object at the root, which is all Bedrock asks.
    dialect = model.protocol.dialect or "bedrock"
    tools, warnings = [], list(request.warnings)
    for tool in request.tools:
        function = _function(tool)
        if isinstance(function, Tool):
            converted = function.strict and function.convert and model.dialect
            mended = None if converted else _remembered(function, dialect, _mender(dialect))
        else:
            mended = function and _mender(dialect)(function)
        if not isinstance(mended, SchemaError):
            tools.append(mended or tool)
            continue
        assert function
        problem = f"Tool {function.name!r} is beyond repair for {model.provider.name}. {mended}"
        if not omit:
            ways = "policy.repair_or_omit leaves it out; policy.auto_strict may convert it."
            raise SchemaError(f"{problem} {ways}", pointer=mended.pointer)
        if request.tool_choice == ForcedTool(function.name):
            raise SchemaError(f"{problem} tool_choice forces it.", pointer=mended.pointer)
        warnings.append(f"{problem} It was left out.")
    return evolve(request, tools=tools, warnings=tuple(warnings))


def _mender(dialect: Dialect) -> Callable[[Tool | ToolDefinition], AnyTool | SchemaError | None]:
    def mend(tool: Tool | ToolDefinition) -> AnyTool | SchemaError | None:
        schema = tool.schema if isinstance(tool, Tool) else tool.input_schema
        outcome = _repaired(jsonio.dumps(schema), dialect)
        if not isinstance(outcome, bytes):
            return outcome
        if isinstance(tool, Tool):
            return evolve(tool, schema=jsonio.loads(outcome))
        return evolve(tool, input_schema=jsonio.loads(outcome))

    return mend


@lru_cache(maxsize=1024)
def _repaired(written: bytes, dialect: Dialect) -> bytes | SchemaError | None:
    schema: JsonObject = jsonio.loads(written)
    if not check(schema, dialect, strict=False):
        return None
    try:
        return jsonio.dumps(repair(schema, dialect))
    except SchemaError as error:
        return error.with_traceback(None)


# Policies run on every request, and meet the same tools and messages each time.

_memory: dict[int, dict[Hashable, Any]] = {}


def _remembered(subject: Any, question: Hashable, answer: Callable[[Any], T]) -> T:
    """`answer(subject)`, kept while `subject` lives. It must not refer back to `subject`."""
    if (answers := _memory.get(id(subject))) is None:
        answers = _memory[id(subject)] = {}
        weakref.finalize(subject, _memory.pop, id(subject), None)
    if question not in answers:
        answers[question] = answer(subject)
    return cast("T", answers[question])
