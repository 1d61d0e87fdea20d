"""List prices in dollars, from the table bundled with genai-prices. Needs the `prices` extra."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from attrs import astuple, fields_dict

from toolwire.core import checks
from toolwire.core.charge import Charge
from toolwire.core.response import Response, Usage
from toolwire.profiles.price_table import find_model

__all__ = ["price"]


def price(billed: Response[Any] | Charge, /, *, at: datetime | None = None) -> Decimal | None:
    """What one reply or charge cost: the host's own figure, or else the list price.

    `None` if that is unknown: the table lacks the model, its tier or a hosted tool that it used, or
    the host reported no usage. Add up prices, not usage, since long requests have higher rates.
    The price of a charge that is not `complete` is that of its `estimate`.

    Args:
        at: When the request was made, if not just now. Prices change.
    """
    checks.argument("price", "argument", billed, Response | Charge, "a Response or a Charge")
    checks.argument("price", "at", at, datetime | None, "a datetime or None")
    if billed.cost is not None:
        return Decimal(str(billed.cost))
    ids: tuple[str | None, ...]
    if isinstance(billed, Charge):
        ids, usage = (billed.reported_model, billed.model), billed.estimate or billed.usage
    else:
        ids, usage = (billed.model, billed.requested_model), billed.usage
    if not billed.provider or not (usage.input_tokens or usage.output_tokens):
        return None
    # Prices change on the half hour, so a run's limit can price its whole past from the cache.
    time = (at or datetime.now(UTC)).astimezone(UTC)
    time = time.replace(minute=time.minute // 30 * 30, second=0, microsecond=0)
    return _list_price(billed.provider, ids, astuple(usage), time)


@lru_cache(maxsize=4096)
def _list_price(
    provider: str, ids: tuple[str | None, ...], values: tuple[Any, ...], time: datetime
) -> Decimal | None:
    """`values` are all the fields of a `Usage`, which itself compares only some of them."""
    usage = Usage(**dict(zip(fields_dict(Usage), values, strict=True)))
    # On Bedrock only the requested id has the region. Elsewhere it may be an alias or a deployment.
    order = ids[::-1] if provider.startswith("bedrock") else ids
    if not (found := next(filter(None, (find_model(provider, id) for id in order if id)), None)):
        return None
    import genai_prices

    seller, model = found
    context = _context(usage)
    rates = model.get_prices(time, context)
    # The table would silently give the standard price, or count what it lacks as free.
    if context and (model not in seller.models or rates == model.get_prices(time)):
        return None
    needed = {
        "input_mtok": usage.input_tokens,
        "web_searches_kcount": usage.web_searches,
        "storage_searches_kcount": usage.file_searches,
    }
    if any(count and getattr(rates, rate, None) is None for rate, count in needed.items()):
        return None
    try:
        return rates.calc_price(genai_prices.Usage(**_units(usage)))["total_price"]
    except ValueError:  # The host's counts contradict each other.
        return None


def _context(usage: Usage) -> dict[str, str]:
    if usage.batch:
        return {"processing": "batch"}
    tier = usage.service_tier
    return {"service_tier": tier, "speed": tier} if tier else {}


def _units(usage: Usage) -> dict[str, int]:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "cache_write_1h_tokens": usage.cache_write_1h_tokens,
        "output_reasoning_tokens": usage.reasoning_tokens,
        "input_audio_tokens": usage.audio_input_tokens,
        "cache_audio_read_tokens": usage.cached_audio_tokens,
        "output_audio_tokens": usage.audio_output_tokens,
        "output_image_tokens": usage.image_output_tokens,
        "web_searches": usage.web_searches,
        "storage_searches": usage.file_searches,
    }
