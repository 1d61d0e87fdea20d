"""`Agent`: the arguments of a run as one value, and the tools that lead to other agents."""

import inspect
import math
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NoReturn, TypeAlias

from attrs import field, fields, frozen
from typing_extensions import TypeVar

from toolwire.core import checks
from toolwire.core.definitions import OutputT
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import ConfigurationError, RequestError, ToolDefinitionError, ToolwireError
from toolwire.loop import NextStep
from toolwire.prepare.plan import Policy
from toolwire.prepare.policies import check_model, to_policies
from toolwire.providers.models import Model
from toolwire.runtime.limits import check_amount
from toolwire.runtime.transport.retry import Backoff
from toolwire.signals import Signal
from toolwire.tools import Tool, check_names
from toolwire.tools.tool import AnyContext

if TYPE_CHECKING:
    from toolwire.driver.names import Names

T = TypeVar("T")
ContextT = TypeVar("ContextT", default=Any)
MaybeAsync: TypeAlias = T | Awaitable[T]
_Steered: TypeAlias = MaybeAsync[NextStep | Literal[Signal.STOP] | None]

BeforeStep: TypeAlias = Callable[[NextStep], _Steered]
"""Called before each model call. Returns a changed step, `STOP`, or `None` for no change."""
AfterReply: TypeAlias = Callable[[Response[Any], NextStep], _Steered]
"""Called before a reply is kept. `None` accepts it; `STOP` or a step to try instead drops it."""
OnError: TypeAlias = Callable[[ToolwireError, NextStep], MaybeAsync[NextStep | None]]
"""Called when a model call has failed. Returns the step to try, or `None` to pass the error on."""
OnToolError: TypeAlias = Callable[[ToolCall, Exception], MaybeAsync[str | ToolResult | None]]
"""Called when a tool raises. Returns an error result for the model, or `None` to raise."""
Decision: TypeAlias = bool | str | ToolCall | ToolResult | Literal[Signal.DEFER] | None
"""What `approve` may return: whether and how a call runs."""
Approve: TypeAlias = Callable[[ToolCall], MaybeAsync[Decision]]
"""Decides whether a call with valid arguments runs."""

_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}
_TASK = {
    "type": "object",
    "properties": {"task": {"type": "string", "description": "With all that is needed to do it."}},
    "required": ["task"],
    "additionalProperties": False,
}


@frozen(eq=False, repr=False, kw_only=True)
class Agent(Generic[ContextT, OutputT]):
    """The arguments of a run, as one value. Every callback may be sync or async.

    Attributes:
        request: The tools and settings, with no messages: `Request([], tools=...)`.
        name: Needed for `tool` and `handoff`. A state refers to the agent by it.
        max_steps: The most model calls in one turn.
        tool_timeout: Seconds, for tools with no timeout of their own.
        context: Given to tools that take a `ToolContext`. `None` inherits the calling agent's.
        approve: Asked about each valid call, one at a time. `True` runs it; `False`, `None` or a
            reason declines it. It may also give the call with other arguments, a `ToolResult` to
            answer with, or `DEFER`.
        before_step: Called before each model call. Gives a `NextStep`, `STOP` or `None`.
        after_reply: Called before a reply is kept. `STOP` or a `NextStep` to try drops the reply.
        on_error: Called when a model call has failed. Gives a `NextStep` to try, or `None`.
        on_tool_error: Called when a tool raises. Gives the model's error result, or `None`.
        progress: Also yield `ToolProgress`, when a tool calls `ToolContext.report`.
        policy: Applied after the client's own policies. What it does to the messages and to
            `store` also holds for the agents that this one leads to.
        max_retries: Retries of a model call after a transient failure, also half-way through its
            reply. With `backoff`, it replaces the client's setting.
        alternatives: The other models, tools, output types, options and headers that hooks may put
            into a step, so that a resumed run can find them. A dict gives them names.
    """

    model: Model = field(kw_only=False)
    request: Request[OutputT, ContextT] = field(factory=lambda: Request([]), kw_only=False)
    name: str | None = field(default=None, validator=checks.optional_string)
    max_steps: int = 20
    max_concurrent_tools: int = 8
    tool_timeout: float | None = None
    context: ContextT | None = None
    approve: Approve | None = field(default=None, validator=checks.optional_function)
    before_step: BeforeStep | Sequence[BeforeStep] | None = None
    after_reply: AfterReply | Sequence[AfterReply] | None = None
    on_error: OnError | Sequence[OnError] | None = None
    on_tool_error: OnToolError | None = field(default=None, validator=checks.optional_function)
    progress: bool = field(default=False, validator=checks.flag)
    policy: Policy | Sequence[Policy] | None = None
    max_retries: int | None = None
    backoff: Backoff | None = field(
        default=None, validator=checks.takes(Backoff | None, "a Backoff")
    )
    alternatives: Sequence[object] | Mapping[str, object] = field(
        default=(), validator=checks.takes(list | tuple | Mapping, "a list or a dict")
    )
    _team: "dict[str, Agent]" = field(init=False)

    def __attrs_post_init__(self) -> None:
        check_model(self.model)
        checks.argument(self, "request", self.request, Request, "a Request")
        if self.request.messages:
            raise RequestError(
                "An agent's request has only tools and settings, since each run brings its own "
                "messages. Write Request([], system=..., tools=...)."
            )
        if self.name is not None:
            check_names([self.name])
        self._check_amounts()
        object.__setattr__(self, "policy", to_policies(self.policy))
        for name in ("before_step", "after_reply", "on_error"):
            if not all(map(callable, hooks := checks.to_functions(getattr(self, name)))):
                raise RequestError(f"{name} takes a function, or a sequence of functions.")
            object.__setattr__(self, name, hooks)
        object.__setattr__(self, "_team", _team_of(self))
        if self.alternatives or any(hasattr(hook, "alternatives") for hook in self._hooks()):
            _ = self._names  # It raises if two values cannot be told apart.

    def __repr__(self) -> str:
        return f"<Agent {self.name or self.model.id}: {len(self.request.tools)} tools>"

    def tool(self, description: str) -> Tool[..., Any, AnyContext]:
        """A tool that runs this agent on a `task` alone, and gives its answer as the result."""
        checks.argument("tool", "description", description, str, "a string")
        return Tool(
            self._required_name(), description, _TASK, convert=True, function=SubAgent(self)
        )

    def handoff(self, description: str) -> Tool[..., Any, AnyContext]:
        """A tool, `transfer_to_NAME`, that gives this agent the conversation from then on.

        To hand back to an agent that is not made yet, use a stand-in with the same name:
        `Agent(model, name="triage").handoff(...)`.
        """
        checks.argument("handoff", "description", description, str, "a string")
        name = f"transfer_to_{self._required_name()}"
        return Tool(name, description, _NO_ARGUMENTS, convert=True, function=Handoff(self))

    @cached_property
    def _names(self) -> "Names":
        from toolwire.driver.names import Names

        return Names(self)

    def _hooks(self, *kinds: str) -> tuple[Any, ...]:
        kinds = kinds or ("before_step", "after_reply", "on_error")
        return sum((getattr(self, kind) for kind in kinds), ())

    def _links(self) -> "list[Link]":
        """The handlers of its handoffs and sub-agents."""
        others = self.alternatives
        tools = (*self.request.tools, *(others.values() if isinstance(others, Mapping) else others))
        return [t.function for t in tools if isinstance(t, Tool) and isinstance(t.function, Link)]

    def _secrets(self) -> list[str]:
        """The keys and credential-like headers that it and the agents it leads to hold."""
        reached = dict.fromkeys(_reached(self, Link))
        return [secret for agent in (self, *reached) for secret in agent._names.secrets()]

    def _required_name(self) -> str:
        if self.name is None:
            raise RequestError("Only an agent with a name can be a tool. Write Agent(..., name=).")
        return self.name

    def _check_amounts(self) -> None:
        for name, unit in (("max_steps", "steps"), ("max_concurrent_tools", "tools")):
            check_amount(name, most := getattr(self, name), unit)
            if most < 1:
                raise RequestError("max_steps and max_concurrent_tools must be at least 1.")
            if math.isfinite(most):  # A semaphore of 2.5 would never fill.
                object.__setattr__(self, name, int(most))
        if self.tool_timeout is not None:
            check_amount("tool_timeout", self.tool_timeout, "seconds")
        if self.max_retries is not None:
            check_amount("max_retries", self.max_retries, "retries")


CALLER: ContextVar[Agent] = ContextVar("toolwire.agent")


def current_agent() -> Agent:
    """In `approve` or a tool: the agent that made the call. Two agents' tools may share a name."""
    if (agent := CALLER.get(None)) is None:
        raise RequestError("current_agent works only in a run's approve, tools and on_tool_error.")
    return agent


@frozen
class Link:
    """The handler of a tool that leads to another agent. The driver acts on it, without a call."""

    agent: Agent

    def __call__(self, arguments: object) -> NoReturn:
        raise ToolDefinitionError(
            f"This tool leads to the agent {self.agent.name!r}, so it works only inside a run. "
            "Approve its call with state.approve, and resume the run."
        )


class SubAgent(Link):
    """The handler of `Agent.tool`."""


class Handoff(Link):
    """The handler of `Agent.handoff`."""

    hands_off: ClassVar[bool] = True  # For the loop, which allows one in each reply.


def _reached(agent: Agent, kind: type[Link]) -> Iterator[Agent]:
    """The agents that links of this kind lead to, directly or not, each once."""
    found, unvisited = set(), [agent]
    while unvisited:
        for link in unvisited.pop()._links():
            if isinstance(link, kind) and link.agent not in found:
                found.add(link.agent)
                unvisited.append(link.agent)
                yield link.agent


def _team_of(first: Agent) -> dict[str, Agent]:
    """The agents that handoffs can reach, by name.

    A frozen value cannot contain itself, so a cycle is closed by name. Among agents with one name,
    a stand-in is one that has only a model, or one that another of them leads to.
    """
    if not (links := first._links()):
        return {}
    for kind in (Handoff, SubAgent):
        agents = {link.agent for link in links if isinstance(link, kind)}
        _require_distinct([*agents, first] if kind is Handoff else agents)
    namesakes: dict[str, list[Agent]] = {}
    for agent in _reached(first, Handoff):
        namesakes.setdefault(agent._required_name(), []).append(agent)
    team = {}
    for name, agents_named in namesakes.items():
        if name != first.name:
            outer = [a for a in agents_named if not _is_led_to(a, agents_named)]
            meant = [agent for agent in outer if not _is_bare(agent)] or outer
            _require_distinct(meant)
            team[name] = meant[0]
    return team


def _is_bare(agent: Agent) -> bool:
    bare = Agent(agent.model, name=agent.name)
    return all(getattr(agent, f.name) == getattr(bare, f.name) for f in fields(Agent))


def _is_led_to(agent: Agent, namesakes: Iterable[Agent]) -> bool:
    return any(other is not agent and agent in _reached(other, Handoff) for other in namesakes)


def _require_distinct(agents: Iterable[Agent]) -> None:
    names = [agent.name for agent in agents]
    if name := next((name for name in names if names.count(name) > 1), None):
        raise ConfigurationError(
            f"Two different agents are named {name!r}, so a saved run could not tell them apart. "
            "Give each its own name."
        )


async def call_back(callback: Callable[..., Any], *arguments: object) -> Any:
    """Call an application's function, which may be sync or async."""
    answer = callback(*arguments)
    while inspect.isawaitable(answer):
        answer = await answer
    return answer


def function_name(function: Any) -> str:
    """A name for a callback or a handler that is the same in every process."""
    function = getattr(function, "func", function)  # Look through `functools.partial`.
    return str(getattr(function, "__qualname__", type(function).__qualname__))
