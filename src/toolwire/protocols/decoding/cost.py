"""Reads the price that some hosts report beside a reply's token counts."""

from sys import float_info
from typing import Any, Protocol

_TICKS_PER_DOLLAR = 10**10


class Billed(Protocol):
    """The members that hosts add to any protocol's usage. Their shapes vary, so none is typed."""

    cost: Any
    cost_details: Any
    is_byok: Any
    cost_in_usd_ticks: Any


def reported_cost(usage: Billed) -> float | None:
    """What the host says that the call cost, in dollars."""
    if (cost := _amount(usage.cost)) is not None:
        # With the caller's own key, OpenRouter's `cost` is only its fee on top of the provider's.
        upstream = _amount(usage.cost_details, "upstream_inference_cost")
        return cost + upstream if upstream and usage.is_byok is True else cost
    # Azure bills for xAI's models itself, and reports zero ticks.
    if ticks := _amount(usage.cost_in_usd_ticks):
        return ticks / _TICKS_PER_DOLLAR
    return _amount(usage.cost, "total_cost")


def _amount(value: Any, member: str | None = None) -> float | None:
    if member:
        value = value.get(member) if isinstance(value, dict) else None
    return float(value) if type(value) in (int, float) and 0 <= value <= float_info.max else None
