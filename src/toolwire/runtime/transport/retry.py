"""Whether to try a call again, and when."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus

from attrs import asdict, frozen

from toolwire.errors import (
    ProviderError,
    QuotaError,
    RateLimitError,
    RequestTimeoutError,
    ServerError,
    ToolwireError,
    TransportError,
)
from toolwire.runtime.limits import check_amount

log = logging.getLogger("toolwire")

# Each delay is changed by a random fraction up to this, so that clients do not retry in step.
_JITTER = 0.25
# Caps the exponent, which would otherwise overflow after very many retries.
_MAX_DOUBLINGS = 32
# A gateway lost the reply, so whatever it advises, the server behind it may have acted.
# 520 and 524 are Cloudflare's forms of 502 and 504.
GATEWAY_FAILURES = (502, 504, 520, 524)


@frozen(kw_only=True)
class Backoff:
    """Exponential backoff in seconds: `first`, doubling up to `longest`, minus up to 25% jitter.

    A provider's `retry-after` takes priority, plus up to 25% jitter. Above `max_retry_after` the
    error is raised instead.
    """

    first: float = 0.5
    longest: float = 8
    max_retry_after: float = 60

    def __attrs_post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_amount(f"Backoff's {name}", value, "seconds")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the headers ask for, in seconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return max(0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None


def is_transient(error: ToolwireError) -> bool:
    """Whether the same request may be sent again, and succeed."""
    if error.side_effect or isinstance(error, QuotaError):
        return False
    if error.should_retry is not None:
        return error.should_retry
    if isinstance(error, ProviderError):
        return isinstance(error, RateLimitError | ServerError) or error.status in (408, 409)
    if isinstance(error, RequestTimeoutError):
        return error.phase != "total"
    return isinstance(error, TransportError)


def is_safe_to_repeat(error: ToolwireError) -> bool:
    """Whether the server cannot have acted on the request, or has asked for it to be retried."""
    if isinstance(error, ProviderError):
        if error.status in GATEWAY_FAILURES:
            return False
        asked = error.should_retry or error.retry_after is not None
        return asked or error.status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return isinstance(error, TransportError) and not error.sent


def retry_delay(
    error: ToolwireError, used: int, backoff: Backoff, *, repeatable: bool
) -> float | None:
    """Seconds to wait before the retry that follows `used` others; `None` if none may be made."""
    if not is_transient(error) or not (repeatable or is_safe_to_repeat(error)):
        return None
    if isinstance(error, ProviderError) and error.retry_after is not None:
        is_too_long = error.retry_after > backoff.max_retry_after
        return None if is_too_long else error.retry_after * random.uniform(1, 1 + _JITTER)
    delay = min(backoff.first * 2.0 ** min(used, _MAX_DOUBLINGS), backoff.longest)
    return delay * random.uniform(1 - _JITTER, 1)


class Budget:
    """The retries and the time that one call has left.

    Attributes:
        repeatable: False while a retry could make the server do something twice.
    """

    def __init__(
        self,
        max_retries: int,
        backoff: Backoff,
        total_timeout: float | None,
        *,
        repeatable: bool = True,
    ) -> None:
        self.repeatable = repeatable
        self._max_retries = max_retries
        self._backoff = backoff
        self._used = 0
        now = asyncio.get_running_loop().time()
        self.deadline = math.inf if total_timeout is None else now + total_timeout

    def refill(self) -> None:
        """Count retries from zero again, because the call has made progress."""
        self._used = 0

    async def retry(self, error: ToolwireError) -> bool:
        """Wait and return True if the call is to be tried again after `error`."""
        if (delay := self.take_retry(error)) is None:
            return False
        await asyncio.sleep(delay)
        return True

    def take_retry(self, error: ToolwireError, *, is_free: bool = False) -> float | None:
        """Use up a retry and give the seconds to wait before it, or `None` if none may be made."""
        if self._used >= self._max_retries and not is_free:
            return None
        delay = retry_delay(error, self._used, self._backoff, repeatable=self.repeatable)
        if delay is None or asyncio.get_running_loop().time() + delay >= self.deadline:
            return None
        self._used += not is_free
        log.info("Retry %d in %.2f s, after %s", self._used, delay, type(error).__name__)
        return delay
