"""A hook that stops a run when it has used up a budget."""

import inspect
import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any, Literal, SupportsFloat, TypeAlias

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.response import Response
from toolwire.driver.settings import BeforeStep
from toolwire.errors import ConfigurationError, RequestError
from toolwire.loop import STOP, NextStep
from toolwire.loop.restraints import NOT_ALLOWED
from toolwire.operations.compaction.history import estimate, preamble_size
from toolwire.runtime.limits import check_amount
from toolwire.signals import Signal

Price: TypeAlias = Callable[[Response[Any]], SupportsFloat]


def limit(
    *,
    tokens: int | None = None,
    tool_calls: int | None = None,
    cost: float | None = None,
    price: Price | None = None,
) -> BeforeStep:
    """A `before_step` hook that ends the run as "stopped" once a limit is reached.

    They count the whole run, also across a resume. Tokens and cost are known only after a reply,
    so the last one can go past those limits.

    Args:
        tokens: Input and output tokens together, estimated where the host reports none.
        tool_calls: Calls past this number are refused, also within one reply.
        cost: The sum of each reply's `cost`, or of `price(response)` where the host reports none.
    """
    for name, value in (("tokens", tokens), ("tool_calls", tool_calls), ("cost", cost)):
        if value is not None:
            check_amount(f"The limit on {name}", value, "units")

    if price is not None and (not callable(price) or inspect.iscoroutinefunction(price)):
        raise RequestError("price takes a sync function from a Response to what it cost.")

    def limit(step: NextStep) -> NextStep | Literal[Signal.STOP] | None:
        run = step.progress
        if tokens is not None and _tokens(step) >= tokens:
            return STOP
        results = (result for done in run.steps for result in done.results)
        calls = sum(not (r.is_error and r.text.startswith(NOT_ALLOWED)) for r in results)
        if tool_calls is not None and calls >= tool_calls and run.steps:
            return STOP
        if cost is not None and sum(_cost(reply, price) for reply in run.responses) >= cost:
            return STOP
        if tool_calls is None or math.isinf(tool_calls):
            return None
        return evolve(step, max_calls=int(tool_calls) - calls)

    return limit


def _tokens(step: NextStep) -> int:
    """The run's tokens so far, with an estimate for each count that a host left out."""
    run = step.progress
    if all(reply.usage.input_tokens and reply.usage.output_tokens for reply in run.responses):
        return run.usage.input_tokens + run.usage.output_tokens
    # Each step's input is what the run began with, and all that the steps before it added.
    added = [estimate([done.response.message, Message("tool", done.results)]) for done in run.steps]
    first = preamble_size(step.request) + max(0, estimate(step.request.messages) - sum(added))
    inputs = [*accumulate(added, initial=first)]
    inputs += inputs[-1:] * len(run.hook_responses)
    return sum(
        (reply.usage.input_tokens or size)
        + (reply.usage.output_tokens or estimate([reply.message]))
        for reply, size in zip(run.responses, inputs, strict=False)
    )


def _cost(response: Response[Any], price: Price | None) -> float:
    if response.cost is not None:
        return response.cost
    if price is None or (priced := price(response)) is None or math.isnan(priced):
        raise ConfigurationError(
            f"The cost limit cannot be kept: the host reported no cost for {response.model}. "
            "Pass price=, a function from a Response to what it cost."
        )
    return float(priced)
