"""A hook that stops a run when it has used up a budget."""

import inspect
import math
import weakref
from collections.abc import Callable
from importlib.util import find_spec
from operator import attrgetter
from typing import Any, Literal, SupportsFloat, TypeAlias

from attrs import evolve

from toolwire.core.charge import Charge
from toolwire.core.messages import Message
from toolwire.core.response import Response
from toolwire.driver.agent import BeforeStep
from toolwire.errors import ConfigurationError, RequestError
from toolwire.loop import STOP, NextStep
from toolwire.runtime.limits import check_amount
from toolwire.signals import Signal

Price: TypeAlias = Callable[[Response[Any]], SupportsFloat | None]

_tokens = attrgetter("tokens")


def limit(
    *,
    tokens: int | None = None,
    tool_calls: int | None = None,
    cost: float | None = None,
    price: Price | None = None,
) -> BeforeStep:
    """A `before_step` hook that ends the run as "stopped" once a limit is reached.

    They count the whole run: all its turns, handoffs and sub-agents, also across a resume. Tokens
    and cost are known only after a reply, so the last one can go past those limits.

    Args:
        tokens: Input and output tokens together, estimated where the host reports none.
        tool_calls: Calls past this number are refused, also within one reply.
        cost: In dollars: the host's own figures, or else `toolwire.prices`.
        price: Prices a reply in place of `toolwire.prices`. It gets the model and the usage.
    """
    for name, value in (("tokens", tokens), ("tool_calls", tool_calls), ("cost", cost)):
        if value is not None:
            check_amount(f"The limit on {name}", value, "units")

    if price is not None and (not callable(price) or inspect.iscoroutinefunction(price)):
        raise RequestError("price takes a sync function from a Response to what it cost.")

    prices: dict[int, float] = {}  # By the charge's id, so that each is priced once.

    def cost_of(charge: Charge) -> float:
        if id(charge) not in prices:
            prices[id(charge)] = _cost(charge, price)
            weakref.finalize(charge, prices.pop, id(charge), None)
        return prices[id(charge)]

    def limit(step: NextStep) -> NextStep | Literal[Signal.STOP] | None:
        run = step.progress
        if tokens is not None and sum(map(_tokens, run.charges)) >= tokens:
            return STOP
        if cost is not None and sum(map(cost_of, run.charges)) >= cost:
            return STOP
        if most_calls is None:
            return None
        if run.calls_made >= most_calls and run.steps:
            return STOP
        return evolve(step, max_calls=most_calls - run.calls_made)

    most_calls = None if tool_calls is None or math.isinf(tool_calls) else int(tool_calls)
    # This attribute makes the driver apply the hook to handoffs and sub-agents too.
    vars(limit)["max_calls_in_run"] = most_calls
    return limit


def _cost(charge: Charge, price: Price | None) -> float:
    if charge.cost is not None:
        return charge.cost
    response: Response[Any] = Response(
        message=Message.assistant(),
        usage=charge.estimate or charge.usage,
        id=charge.response_id,
        model=charge.reported_model or charge.model,
        provider=charge.provider,
        requested_model=charge.model,
    )
    priced = (price or _listed_price)(response)
    if priced is None and not charge.complete:
        return 0  # A host that reports its costs does so only at the end of a reply.
    if priced is None or math.isnan(priced):
        raise ConfigurationError(
            f"The cost limit cannot be kept: no cost was reported for {charge.model}, and its "
            "price is not known. Install toolwire[prices], or pass price=, a function from a "
            "Response to what it cost."
        )
    return float(priced)


def _listed_price(response: Response[Any]) -> SupportsFloat | None:
    if not find_spec("genai_prices"):
        return None
    from toolwire.prices import price

    return price(response)
