"""Claude's limits and thinking settings, derived from the model id on any host or protocol."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

from attrs import frozen

from toolwire.core.request import ReasoningEffort
from toolwire.protocols.encoding.draft import Draft

Effort: TypeAlias = Literal["low", "medium", "high", "xhigh", "max"]

# The family follows the version up to Claude 3 (claude-3-opus), and precedes it in later ids
# (claude-opus-4). The lookaheads keep a date suffix from being read as a version.
_ID = re.compile(
    r"(?<![a-z])claude(?:-(?P<family>[a-z]{2,}))?"
    r"(?:-v?(?P<major>\d{1,2})(?!\d)(?:[-.](?P<minor>\d{1,2})(?![\da-z]))?)?"
    r"(?:-(?P<late_family>opus|sonnet|haiku))?"
)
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
_OLDER_DEFAULT_MAX_TOKENS = 8192


@frozen
class Claude:
    """A Claude model. A version later than any known is taken to be like the latest."""

    family: str
    version: tuple[int, int]

    @property
    def output_limit(self) -> int:
        """The largest `max_tokens` that it accepts."""
        if self.version >= (4, 6):
            return 128_000
        if self.version >= (3, 7):
            return 32_000 if self.family == "opus" and self.version < (4, 5) else 64_000
        return 8192 if self.version >= (3, 5) else 4096

    @property
    def default_max_tokens(self) -> int:
        """The `max_tokens` to send when the caller gives none.

        Models before 4.5 reject a request if the prompt plus `max_tokens` exceeds the context
        window, so they get a smaller default than their output limit.
        """
        return (
            self.output_limit
            if self.version >= (4, 5)
            else min(self.output_limit, _OLDER_DEFAULT_MAX_TOKENS)
        )

    @property
    def takes_system_messages(self) -> bool:
        """Whether it heeds a system message inside the conversation. Sonnet 5 ignores one."""
        return self.version >= (4, 8) and (self.family, self.version) != ("sonnet", (5, 0))

    @property
    def takes_sampling(self) -> bool:
        """Whether it accepts `temperature`, `top_p` and `top_k`."""
        return self.version < (4, 7)


@lru_cache(maxsize=256)
def claude(id: str) -> Claude | None:
    """Parse a model id from Anthropic, Bedrock, Vertex or a gateway. `None` if not Claude."""
    for match in _ID.finditer(id.lower()):
        family = match["family"] or match["late_family"] or ""
        if match["major"]:
            return Claude(family, (int(match["major"]), int(match["minor"] or 0)))
        if family == "mythos":  # Its preview has no number.
            return Claude(family, (4, 6))
    return None


@frozen
class Thinking:
    """Claude's settings for a `reasoning_effort`. Fields that are `None` are not sent."""

    type: Literal["adaptive", "enabled", "disabled", "between_tools"] | None = None
    budget_tokens: int | None = None
    effort: Effort | None = None


def plan_thinking(draft: Draft, model: Claude | None) -> Thinking:
    """Convert the request's effort to thinking settings. Non-Claude models get a budget."""
    effort = draft.request.reasoning_effort
    if effort is None:
        return Thinking()
    if effort != "none" and effort not in _BUDGETS:
        raise draft.cannot_take(f"the reasoning_effort {effort!r}")
    if model and model.version < (3, 7):
        if effort != "none":
            draft.warn(f"reasoning_effort was left out: {draft.target.model} does not reason.")
        return Thinking()
    if model and model.version >= (4, 6):
        return _adaptive(draft, model, effort)
    return Thinking("disabled") if effort == "none" else _budgeted(draft, _BUDGETS[effort])


def max_tokens(draft: Draft, model: Claude | None, budget_tokens: int | None) -> int:
    """The request's `max_tokens`, or else a default that leaves room to answer after thinking."""
    if draft.request.max_tokens is not None:
        return draft.request.max_tokens
    needed = (budget_tokens or 0) + _ROOM_TO_ANSWER
    return min(max(model.default_max_tokens, needed), model.output_limit) if model else needed


def _adaptive(draft: Draft, model: Claude, asked: ReasoningEffort) -> Thinking:
    effort: Effort
    if asked == "none":
        later = model.version >= (5, 5)
        if later and model.family == "sonnet":
            return Thinking("between_tools")
        if model.family not in ("fable", "mythos") and not (later and model.family == "opus"):
            return Thinking("disabled")
        effort = "low"
    elif asked == "minimal":
        effort = "low"
    else:
        effort = "high" if asked == "xhigh" and model.version < (4, 7) else asked
    return Thinking("adaptive", effort=draft.nearest_effort(effort))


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
