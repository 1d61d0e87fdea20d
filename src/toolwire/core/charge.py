"""Token counts, and what one attempt at a request may be billed for."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from attrs import field, fields, frozen

from toolwire.core import checks


def _detail(default: Any) -> Any:
    return field(default=default, kw_only=True, eq=False)


@frozen(repr=False)
class Usage:
    """Token counts. Input includes cache reads and writes; output includes reasoning.

    The keyword-only fields are details that affect the price. `==` compares only the five counts.

    Attributes:
        cache_write_1h_tokens: The cache writes that are kept for an hour.
        audio_input_tokens: Part of the input, and `cached_audio_tokens` is part of this.
        audio_output_tokens: Part of the output, and so is `image_output_tokens`.
        web_searches: Billed calls of the hosted tool, and likewise `file_searches`.
        service_tier: Such as "flex", "priority" or "fast", as the reply reports it. `None` for the
            standard tier, and for a sum over several.
        batch: It went through the provider's batch API.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_1h_tokens: int = _detail(0)
    audio_input_tokens: int = _detail(0)
    cached_audio_tokens: int = _detail(0)
    audio_output_tokens: int = _detail(0)
    image_output_tokens: int = _detail(0)
    web_searches: int = _detail(0)
    file_searches: int = _detail(0)
    service_tier: str | None = _detail(None)
    batch: bool = _detail(False)

    def __attrs_post_init__(self) -> None:
        counts = _counts(self)
        if set(map(type, counts)) != {int}:
            for name, count in zip(_COUNTS, counts, strict=True):
                if isinstance(count, bool) or not isinstance(count, int):
                    raise checks.wrong_type(self, name, "a whole number", count)
        checks.argument(self, "service_tier", self.service_tier, _TIER, "a string or None")
        checks.argument(self, "batch", self.batch, bool, "True or False")

    def __add__(self, other: "Usage") -> "Usage":
        return total((self, other))

    def __repr__(self) -> str:
        shown = (f.name for f in fields(Usage) if not f.kw_only or getattr(self, f.name))
        return f"Usage({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


_COUNTS = [count.name for count in fields(Usage) if count.type is int]
_counts = attrgetter(*_COUNTS)
_TIER = str | None


def total(usages: Iterable[Usage]) -> Usage:
    """The sum of these counts."""
    used = [usage for usage in usages if any(_counts(usage))]
    if len(used) < 2:
        return used[0] if used else Usage()
    tiers = {usage.service_tier for usage in used}
    return Usage(
        **dict(zip(_COUNTS, map(sum, zip(*map(_counts, used), strict=True)), strict=True)),
        service_tier=tiers.pop() if len(tiers) == 1 else None,
        batch=all(usage.batch for usage in used),
    )


@frozen
class Charge:
    """One attempt that a provider may bill, whether or not its reply was used.

    Attributes:
        model: The id that was asked for.
        usage: The counts that the provider had reported when the attempt ended.
        cost: In dollars, where the host reports it. `toolwire.prices.price` computes it elsewhere.
        complete: False if the reply broke off or was stopped, so the bill may exceed `usage`.
        provider: The provider's name.
        reported_model: The model that the reply names, such as the one behind a deployment.
        estimate: If not `complete`, `usage` with the counts that it lacks estimated from the size
            of the request and of what arrived. `toolwire.prices.price` uses this.
        tokens: Input plus output, with an estimate for whatever the provider did not report.
    """

    model: str = field(validator=checks.string)
    usage: Usage = field(validator=checks.takes(Usage, "a Usage"))
    cost: float | None = None
    complete: bool = field(default=True, validator=checks.flag)
    provider: str = field(default="", kw_only=True)
    reported_model: str | None = field(default=None, kw_only=True)
    response_id: str | None = field(default=None, kw_only=True)
    estimate: Usage | None = field(
        default=None, kw_only=True, validator=checks.takes(Usage | None, "a Usage or None")
    )
    tokens: int = field(kw_only=True)

    @tokens.default
    def _reported_tokens(self) -> int:
        usage = self.usage  # Validators run after defaults.
        return usage.input_tokens + usage.output_tokens if isinstance(usage, Usage) else 0
