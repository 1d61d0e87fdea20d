"""What binds an agent in a run: its own settings, and what it inherits from those before it."""

from functools import partial
from typing import Any, NamedTuple, Self

from attrs import frozen

from toolwire.core.parts import ToolCall
from toolwire.core.request import Request
from toolwire.driver.agent import AfterReply, Agent, Approve, BeforeStep, Decision
from toolwire.driver.journal import Journal
from toolwire.loop.conversation import conversation_id
from toolwire.prepare.plan import Policy
from toolwire.prepare.policies import apply_policies
from toolwire.protocols.options import requested_store
from toolwire.providers.models import Model
from toolwire.signals import DEFER
from toolwire.tools.handlers import Slots


class Limit(NamedTuple):
    """A hook made by `hooks.limit`, and the run whose totals it checks."""

    hook: Any
    journal: Journal


def is_limit(hook: object) -> bool:
    """Whether a `before_step` hook only restrains, so that it can bind other agents too."""
    return hasattr(hook, "max_calls_in_run")


class Privacy(NamedTuple):
    """How the agents before this one keep the conversation private.

    Attributes:
        no_store: One of them had `store=False`.
        policies: Their own policies, such as one that redacts messages.
    """

    no_store: bool = False
    policies: tuple[Policy, ...] = ()

    def after(self, agent: Agent, store: bool | None) -> "Privacy":
        """This, with what one more agent asks for."""
        added = [policy for policy in agent._hooks("policy") if policy not in self.policies]
        return Privacy(self.no_store or store is False, (*self.policies, *added))

    def policies_for(self, agent: Agent) -> tuple[Policy, ...]:
        """The agent's own policies, and then one that stands for those it inherits."""
        own = agent._hooks("policy")
        others = [policy for policy in self.policies if policy not in own]
        return (*own, partial(_kept_private, others)) if others else own


def _kept_private(policies: list[Policy], request: Request[Any], model: Model) -> Request[Any]:
    """Apply what other agents' policies do to the messages, and `store=False`.

    Their other changes were meant for another agent's tools or host, and may hold a credential.
    """
    bare = request._with(tools=(), tool_choice=None, output=None)
    changed = apply_policies(model, bare, policies).request
    request = request._with(messages=changed.messages)
    return unstored(request) if requested_store(changed) is False else request


def unstored(request: Request[Any]) -> Request[Any]:
    """`request` with `store=False`, unless it sets `store` or names a stored conversation."""
    is_open = requested_store(request) is None and not conversation_id(request)
    return request._with(store=False) if is_open else request


@frozen(eq=False, repr=False, kw_only=True)
class Rules:
    """No handoff or sub-agent escapes these.

    Attributes:
        approvers: The agent's own comes first, and that of the agent that began the run last.
        asking: The agents whose `approve` is among them, by their names in `RunState.asking`.
        limits: Those inherited, and then its own.
        slots: Its own, and then those inherited. Each limits the tools running at once in an agent
            and all its sub-agents together.
    """

    agent: Agent
    approvers: tuple[Approve, ...]
    asking: tuple[str, ...]
    limits: tuple[Limit, ...]
    slots: tuple[Slots, ...]
    before_step: tuple[BeforeStep, ...]
    after_reply: tuple[AfterReply, ...]
    max_steps: int
    max_concurrent_tools: int
    tool_timeout: float | None
    context: object
    progress: bool

    @classmethod
    def of(
        cls, agent: Agent, journal: Journal, outer: "Rules | None", *, handoff: bool = False
    ) -> Self:
        """The rules for `agent`, which `outer`'s agent has called or handed off to."""
        bound = outer or agent
        timeouts = {agent.tool_timeout, bound.tool_timeout}
        hooks = agent._hooks("before_step")
        inherited = outer.approvers if outer else ()
        approve, key = agent.approve, (journal.state.agent or "") if handoff else ""
        asking = (*(outer.asking if outer and handoff else ()), *([key] if approve else ()))
        if approve is None and key in journal.state.asking:
            # The turn was resumed without the `approve` that it began with, which is not a yes.
            def approve(call: ToolCall) -> Decision:
                return key not in journal.state.asking or DEFER

        # After a handoff the replies still go to the user, so the first agent's guardrails stay.
        guards = outer.after_reply if outer and handoff else ()
        return cls(
            agent=agent,
            approvers=(approve, *inherited) if approve and approve not in inherited else inherited,
            asking=asking,
            limits=(
                *(outer.limits if outer else ()),
                *(Limit(hook, journal) for hook in hooks if is_limit(hook)),
            ),
            slots=(Slots(agent.max_concurrent_tools), *(outer.slots if outer else ())),
            before_step=hooks,
            after_reply=(*(h for h in agent._hooks("after_reply") if h not in guards), *guards),
            max_steps=min(agent.max_steps, bound.max_steps),
            max_concurrent_tools=min(agent.max_concurrent_tools, bound.max_concurrent_tools),
            tool_timeout=min([each for each in timeouts if each is not None], default=None),
            context=bound.context if agent.context is None else agent.context,
            progress=agent.progress or bound.progress,
        )

    def calls_left(self) -> int | None:
        """How many more tool calls the limits allow. Parallel sub-agents draw on one count."""
        left = (
            max(0, limit.hook.max_calls_in_run - limit.journal.state.calls_made)
            for limit in self.limits
            if limit.hook.max_calls_in_run is not None
        )
        return min(left, default=None)
