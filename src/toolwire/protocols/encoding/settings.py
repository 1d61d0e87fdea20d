"""Fits a request's settings to what the model's profile says that it takes.

Goal: a setting that is known to be refused becomes the nearest one, with a warning, or an error if
the answer would be wrong without it. What the caller put in `options` or `extra_body` is not
changed, but it counts in deciding whether the model will reason.

Plan: settle the effort first, since what else is refused depends on whether the model reasons.
"""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from toolwire.core.definitions import ForcedTool, HostedTool
from toolwire.core.parts import Text
from toolwire.core.request import ReasoningEffort
from toolwire.errors import RequestError
from toolwire.profiles.profile import EFFORTS
from toolwire.protocols.encoding.draft import Draft
from toolwire.runtime import jsonio

_OFF = ("none", "disabled", "between_tools")
# Where the protocols' own settings turn reasoning on or off.
_SWITCHES = (
    ("thinking", "type"),
    ("reasoning", "effort"),
    ("reasoning_effort",),
    ("additionalModelRequestFields", "thinking", "type"),
)
_DEFAULT_TEMPERATURE = 1
_FORCING = 'a tool_choice that forces a call; use "auto", and ask for the tool in the prompt'


def fit_settings(draft: Draft) -> None:
    """Replace `draft.request` with one whose settings the model takes."""
    fit_effort(draft)
    _fit_tool_choice(draft)
    _fit_sampling(draft)
    _fit_stop(draft)
    _fit_output(draft)
    limit, asked = draft.target.profile.output_limit, draft.request.max_tokens
    if limit and asked and asked > limit:
        draft.warn(f"max_tokens {asked} went as {limit}, the most that {draft.target.model} takes.")
        _change(draft, max_tokens=limit)


def _change(draft: Draft, **settings: Any) -> None:
    draft.request = evolve(draft.request, **settings)


# Reasoning


def fit_effort(draft: Draft) -> None:
    """Make the effort one that the model has."""
    asked, efforts = draft.request.reasoning_effort, draft.target.profile.efforts
    if asked is None or asked not in EFFORTS or efforts is None or asked in efforts:
        return
    if levels := [effort for effort in efforts if effort != "none"]:
        _change(draft, reasoning_effort=draft.nearest_effort(_nearest(asked, levels)))
        return
    if asked != "none" or draft.target.profile.reasons_by_default:
        draft.warn(f"reasoning_effort was left out: {draft.target.model} has no such setting.")
    _change(draft, reasoning_effort=None)


def _nearest(asked: ReasoningEffort, levels: Sequence[ReasoningEffort]) -> ReasoningEffort:
    """Of two that are equally near, the one nearer to "high", which every model has."""
    rank = EFFORTS.index
    return min(levels, key=lambda e: (abs(rank(e) - rank(asked)), abs(rank(e) - rank("high"))))


def stated_reasoning(draft: Draft) -> object:
    """The effort or type of thinking that the caller gave, in whichever way; or `None`."""
    return _overridden(draft) or draft.request.reasoning_effort


def will_reason(draft: Draft) -> bool:
    """Whether the model will reason, given the request as it stands."""
    stated = stated_reasoning(draft)
    return stated not in _OFF if stated else draft.target.profile.reasons_by_default


def stop_reasoning(draft: Draft, what: str, advice: str) -> None:
    """Turn reasoning off, because the model refuses `what` with it; or raise if it cannot be."""
    efforts = draft.target.profile.efforts
    problem = f"{draft.target.model} refuses {what} while it reasons. {advice}"
    if _overridden(draft) or (efforts is not None and "none" not in efforts):
        raise RequestError(problem)
    draft.warn(f"reasoning_effort went as 'none': {problem}")
    _change(draft, reasoning_effort="none")


def _overridden(draft: Draft) -> object:
    return draft.overrides and next(filter(None, (draft.override(*p) for p in _SWITCHES)), None)


# Tools and output


def _fit_tool_choice(draft: Draft) -> None:
    choice, profile = draft.request.tool_choice, draft.target.profile
    if choice != "required" and not isinstance(choice, ForcedTool):
        return
    if "forced_tool" in profile.refuses:
        raise RequestError(f"{draft.target.model} refuses {_FORCING}.")
    # A model with adaptive thinking can still be given a budget, and then has that mode's rule.
    budgeted = profile.thinking == "adaptive" and _overridden(draft) == "enabled"
    if budgeted or ("forced_tool" in profile.refuses_while_reasoning and will_reason(draft)):
        stop_reasoning(draft, "a forced tool_choice", 'Use "auto" to keep its reasoning.')


def offers_functions(draft: Draft) -> bool:
    """Whether the request has a tool that the caller runs."""
    return any(not isinstance(tool, HostedTool) for tool in draft.tools)


def may_call_functions(draft: Draft) -> bool:
    """Whether the request has such a tool, and lets the model call it."""
    return offers_functions(draft) and draft.request.tool_choice != "none"


def _fit_output(draft: Draft) -> None:
    blocks_tools = "output_with_tools" in draft.target.profile.refuses
    if draft.output and blocks_tools and may_call_functions(draft):
        describe_output(draft, f"held to a schema, {draft.target.model} can call no tool")
        draft.sends_output = False


def describe_output(draft: Draft, reason: str) -> None:
    """Put the output's schema in the system text, where the target cannot enforce it."""
    assert draft.output
    draft.warn(f"The output schema went in the system text: {reason}.")
    schema = jsonio.dumps(draft.output.schema).decode()
    lines = ["Answer with one JSON object that fits this schema.", draft.output.description, schema]
    draft.system.append(Text("\n".join(filter(None, lines))))


# Sampling


def _fit_sampling(draft: Draft) -> None:
    profile, model = draft.target.profile, draft.target.model
    for name in ("temperature", "top_p", "top_k"):
        if (value := getattr(draft.request, name)) is None:
            continue
        if name in profile.refuses:
            _leave_out(draft, name, f"{model} refuses it")
        elif (name, value) == ("temperature", _DEFAULT_TEMPERATURE):
            continue
        elif name in profile.refuses_while_reasoning and will_reason(draft):
            _leave_out(draft, name, f"{model} refuses it while it reasons")
    top_p, least = draft.request.top_p, profile.min_top_p_while_reasoning
    if top_p is None:
        return
    if "temperature_with_top_p" in profile.refuses and draft.request.temperature is not None:
        _leave_out(draft, "top_p", f"{model} takes it or temperature, but not both")
    elif least and top_p < least and will_reason(draft):
        draft.warn(f"top_p {top_p} went as {least}, the least that {model} takes while it reasons.")
        _change(draft, top_p=least)


def _fit_stop(draft: Draft) -> None:
    """No warning is needed, since the reader cuts the text at a stop sequence itself."""
    profile = draft.target.profile
    while_reasoning = "stop" in profile.refuses_while_reasoning and will_reason(draft)
    if draft.request.stop and ("stop" in profile.refuses or while_reasoning):
        _change(draft, stop=None)


def _leave_out(draft: Draft, name: str, reason: str) -> None:
    draft.warn(f"{name} was left out: {reason}.")
    _change(draft, **{name: None})
