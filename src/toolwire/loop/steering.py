"""The step that hooks are given, and how their changes enter the run."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Self
from urllib.parse import urlsplit

from attrs import evolve, field, frozen

from toolwire.core import checks
from toolwire.core.messages import Message
from toolwire.core.readonly import read_only
from toolwire.core.request import Request, to_messages
from toolwire.core.response import Response, RunResult, charge_for
from toolwire.errors import RequestError
from toolwire.loop.conversation import leave_conversation
from toolwire.loop.rewrites import Rewrite
from toolwire.loop.state import RunState
from toolwire.loop.turns import Input
from toolwire.protocols.options import binding_setting
from toolwire.providers.models import Model
from toolwire.runtime import WireModel, jsonio, unstructure

_LEFT_BEHIND = "Options for another protocol were left out:"
_NOT_SENT = "These headers and query parameters were for another host, and were not sent:"
HARMLESS = re.compile(
    r"user-agent|tracestate|(x-)?(client-)?(trace(parent)?|request|correlation)(-id)?",
    re.IGNORECASE,
)


@frozen
class NextStep:
    """The model call that is about to be made. Change it with `attrs.evolve`.

    Attributes:
        request: With the whole conversation.
        progress: What the run has done so far.
        max_calls: The most tool calls of this reply that may run. A later hook can only lower it.
        notes: What hooks have kept with `noting`.
    """

    model: Model
    request: Request[Any]
    progress: RunResult[Any]
    max_calls: int | None = field(default=None, kw_only=True)
    notes: Mapping[str, Any] = field(
        factory=dict, kw_only=True, converter=read_only, validator=checks.takes(Mapping, "a dict")
    )
    # For compaction: the agent's own policies, and what the application has said.
    _policies: tuple[Any, ...] = field(default=(), kw_only=True, repr=False, eq=False)
    _inputs: tuple[Input, ...] = field(default=(), kw_only=True, repr=False, eq=False)
    # For `follow_changes`: the `Agent`, whose request has none of the hooks' changes.
    _agent: Any = field(default=None, kw_only=True, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        for name, kind in (("model", Model), ("request", Request), ("progress", RunResult)):
            if not isinstance(value := getattr(self, name), kind):
                found = type(value).__name__
                raise RequestError(f"NextStep's {name} must be a {kind.__name__}, not {found}.")

    def with_request(self, **changes: Any) -> Self:
        """This step with some of its request's fields replaced, such as `messages` or `tools`."""
        return evolve(self, request=evolve(self.request, **changes))

    def add(self, messages: str | Message | Iterable[str | Message]) -> Self:
        """This step with more messages at the end of the conversation."""
        return self.with_request(messages=self.request.messages + to_messages(messages))

    def noting(self, key: str, value: object) -> Self:
        """This step with a JSON value in its `notes`, for later steps, also after a resume."""
        checks.argument("noting", "key", key, str, "a string")
        return evolve(self, notes={**self.notes, key: jsonio.loads(jsonio.dumps(value))})

    def counting(self, response: Response[Any]) -> Self:
        """This step with a reply counted in the run's usage. Calls on a `Client` count already."""
        made = [*self.progress.hook_responses, response]
        return evolve(self, progress=evolve(self.progress, hook_responses=made))


def adopt(state: RunState, step: NextStep) -> RunState:
    """Take over the messages, notes and counts of a step that a hook returned."""
    if step.max_calls is not None and (state.max_calls is None or step.max_calls < state.max_calls):
        state = state._with(max_calls=step.max_calls)
    if step.notes is not state.notes and (notes := {**state.notes, **step.notes}) != state.notes:
        state = state._with(notes=read_only(notes))
    for response in step.progress.hook_responses[len(state.hook_responses) :]:
        state = _counted(state, response)
    messages = step.request.messages
    return state if messages == state.history else _with_history(state, messages)


def without_stale_thinking(state: RunState, model: Model) -> RunState:
    """Drop earlier agents' thinking, if `model` would refuse it after a handoff."""
    if not (model.profile.binds_thinking and state.steps and state.steps[-1].agent != state.agent):
        return state
    from toolwire.protocols.history.adapting import without_reasoning

    messages = tuple(
        [message for message in map(without_reasoning, state.history) if message.parts]
    )
    return state if messages == state.history else _with_history(state, messages)


def _counted(state: RunState, response: Response[Any]) -> RunState:
    """Charge for a hook's reply, unless the run collected its charge when the call was made."""
    made = (*state.hook_responses, response)
    replies = (*(step.response for step in state.steps), *made)
    billed = sum(charge.usage == response.usage for charge in state.charges)
    is_charged = billed >= sum(reply.usage == response.usage for reply in replies)
    charges = state.charges if is_charged else (*state.charges, charge_for(response))
    return state._with(hook_responses=made, charges=charges)


def _with_history(state: RunState, messages: tuple[Message, ...]) -> RunState:
    old, conversation = state.history, state.conversation
    if conversation and conversation.length is not None:
        # The provider also has a reply that was rejected, which the history lacks.
        held = (*old, state.steps[-1].response.message)[: conversation.length]
        if messages[: len(held)] != held:
            state = leave_conversation(state)
    state = state._with(history=messages)
    if messages[: len(old)] == old:
        return state
    rewrite = Rewrite(old, messages)
    state = state._with(
        inputs=tuple(map(rewrite.applied_to, state.inputs)),
        snapshots=rewrite.snapshots(state.snapshots, state.inputs),
    )
    if (position := rewrite.moved(state.turn_position)) is not None:
        return state._with(turn_position=position)
    said = state.turn_prefix + old[state.turn_position :]
    return state._with(turn_prefix=said, turn_position=len(messages))


def without_credentials(step: NextStep, before: NextStep, home: NextStep) -> NextStep:
    """If a hook moved `step` to another host, remove the headers and query that it inherited.

    Args:
        home: The run's own model and request. A step that returns to that host gets them back.
    """
    if host_of(step.model) == host_of(before.model):
        return step
    changes: dict[str, Any] = {}
    dropped: list[str] = []
    for name in ("extra_headers", "extra_query"):
        given, inherited = getattr(step.request, name) or {}, getattr(before.request, name) or {}
        # Any name may hold a credential, so only those known to be harmless are kept.
        kept = {k: v for k, v in given.items() if inherited.get(k) != v or HARMLESS.fullmatch(k)}
        dropped += [key for key in given if key not in kept]
        if host_of(step.model) == host_of(home.model):
            kept = {**(getattr(home.request, name) or {}), **kept}
        if kept != given:
            changes[name] = kept or None
    warnings = [text for text in step.request.warnings if not text.startswith(_NOT_SENT)]
    if dropped:
        warnings.append(f"{_NOT_SENT} {', '.join(dropped)}.")
    return step.with_request(**changes, warnings=warnings)


def without_options(step: NextStep, before: NextStep, home: NextStep) -> NextStep:
    """If a hook moved `step` to another protocol, remove the options that it inherited.

    Raises if one of them is a restraint that the request cannot carry by itself.

    Args:
        home: As above. A step that returns to that protocol gets its options back.
    """
    old, new = before.model.protocol.name, step.model.protocol.name
    if old == new:
        return step
    request, earlier = step.request, before.request
    changes: dict[str, Any] = {}
    if request.options is earlier.options and isinstance(request.options, WireModel):
        changes["options"] = None
    inherited, extra = earlier.extra_body or {}, request.extra_body or {}
    kept = {k: v for k, v in extra.items() if k not in inherited or inherited[k] != v}
    left = unstructure(request.options) if "options" in changes else {}
    left |= {key: value for key, value in extra.items() if key not in kept}
    if name := binding_setting(left):
        raise RequestError(
            f"The run cannot move from {old} to {new}: it would lose the setting {name!r}. "
            "In the hook, give the new model options and an extra_body of its own."
        )
    for name in ("store", "parallel_tool_calls"):  # Every protocol has these as request settings.
        if left.get(name) is False:
            changes[name] = left.pop(name)
    if new == home.model.protocol.name:
        kept = {**(home.request.extra_body or {}), **kept}
        if "options" in changes or request.options is None:
            changes["options"] = home.request.options
    warnings = [text for text in request.warnings if not text.startswith(_LEFT_BEHIND)]
    if left:
        warnings.append(f"{_LEFT_BEHIND} {', '.join(left)}.")
    return step.with_request(**changes, extra_body=kept or None, warnings=warnings)


def host_of(model: Model) -> tuple[str, str]:
    """One gateway can lead to several providers, so the provider's name counts too."""
    return model.provider.name, urlsplit(model.provider.base_url).netloc
