"""A hook that stops a run when it has used up a budget."""

import inspect
import math
from collections.abc import Callable
from typing import Any, Literal, SupportsFloat, TypeAlias

from toolwire.client.settings import BeforeStep
from toolwire.core.response import Response
from toolwire.errors import ConfigurationError, RequestError
from toolwire.loop import STOP, NextStep
from toolwire.loop.decisions import Signal
from toolwire.runtime.limits import check_amount

Price: TypeAlias = Callable[[Response[Any]], SupportsFloat]


def limit(
    *,
    tokens: int | None = None,
    tool_calls: int | None = None,
    cost: float | None = None,
    price: Price | None = None,
) -> BeforeStep:
    """A `before_step` hook that ends the run as "stopped" once a limit is reached.

    Limits are checked before each model call, so the last step can go past one. They count the
    whole run, also across a resume.

    Args:
        tokens: Input and output tokens together.
        cost: The sum of each reply's `cost`, or of `price(response)` where the host reports none.
    """
    for name, value in (("tokens", tokens), ("tool_calls", tool_calls), ("cost", cost)):
        if value is not None:
            check_amount(f"The limit on {name}", value, "units")

    if price is not None and (not callable(price) or inspect.iscoroutinefunction(price)):
        raise RequestError("price takes a sync function from a Response to what it cost.")

    def limit(step: NextStep) -> Literal[Signal.STOP] | None:
        run = step.progress
        if tokens is not None and (usage := run.usage).input_tokens + usage.output_tokens >= tokens:
            return STOP
        calls = sum(len(done.results) for done in run.steps)
        if tool_calls is not None and calls >= max(tool_calls, 1):
            return STOP
        if cost is not None and sum(_cost(reply, price) for reply in run.responses) >= cost:
            return STOP
        return None

    return limit


def _cost(response: Response[Any], price: Price | None) -> float:
    if response.cost is not None:
        return response.cost
    if price is None or (priced := price(response)) is None or math.isnan(priced):
        raise ConfigurationError(
            f"The cost limit cannot be kept: the host reported no cost for {response.model}. "
            "Pass price=, a function from a Response to what it cost."
        )
    return float(priced)
