"""Claude's thinking settings and default `max_tokens`, which Messages and Converse share."""

from typing import Literal, TypeAlias

from attrs import frozen

from toolwire.protocols.encoding.draft import Draft

Effort: TypeAlias = Literal["low", "medium", "high", "xhigh", "max"]

_MIN_BUDGET = 1024  # The smallest `budget_tokens` that the API accepts.
# Thinking tokens for each `reasoning_effort`, for models that take a budget.
_BUDGETS = {
    "minimal": _MIN_BUDGET,
    "low": 2048,
    "medium": 8192,
    "high": 16384,
    "xhigh": 24576,
    "max": 28672,
}
_ROOM_TO_ANSWER = 4096  # Tokens that the default `max_tokens` leaves beyond the thinking budget.


@frozen
class Thinking:
    """Claude's settings for a `reasoning_effort`. Fields that are `None` are not sent."""

    type: Literal["adaptive", "enabled", "disabled", "between_tools"] | None = None
    budget_tokens: int | None = None
    effort: Effort | None = None


def plan_thinking(draft: Draft) -> Thinking:
    """Convert the request's effort to thinking settings. Other makers' models get a budget."""
    effort, profile = draft.request.reasoning_effort, draft.target.profile
    if effort is None:
        return Thinking()
    if effort == "none":
        return Thinking(profile.thinking_off)
    if effort not in _BUDGETS:
        raise draft.cannot_take(f"the reasoning_effort {effort!r}")
    if profile.thinking != "adaptive":
        return _budgeted(draft, _BUDGETS[effort])
    level: Effort = "low" if effort == "minimal" else effort
    return Thinking("adaptive", effort=draft.nearest_effort(level))


def default_max_tokens(draft: Draft, budget_tokens: int | None) -> int:
    """The `max_tokens` to send if the caller gave none. It leaves room to answer after thinking."""
    profile = draft.target.profile
    tokens = max(profile.default_max_tokens or 0, (budget_tokens or 0) + _ROOM_TO_ANSWER)
    if profile.guessed and profile.default_max_tokens:
        draft.warn(
            f"The default max_tokens is a guess: toolwire does not know {draft.target.model}. "
            "Set max_tokens, or make the model with like= or profile=."
        )
    if profile.output_limit and tokens >= profile.output_limit:
        return profile.output_limit
    if not (draft.override("max_tokens") or draft.override("inferenceConfig", "maxTokens")):
        draft.own_max_tokens = tokens
    return tokens


def _budgeted(draft: Draft, budget: int) -> Thinking:
    limit = draft.request.max_tokens
    if limit is None or budget < limit:
        return Thinking("enabled", budget)
    if limit <= _MIN_BUDGET:
        draft.warn(f"reasoning_effort was left out: it needs max_tokens above {_MIN_BUDGET}.")
        return Thinking()
    fitted = max(_MIN_BUDGET, limit // 2)
    draft.warn(f"The thinking budget was cut from {budget} to {fitted} to fit in max_tokens.")
    return Thinking("enabled", fitted)
