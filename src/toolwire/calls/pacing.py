"""Paces the attempts for one model and key, so that they stay within the provider's limits.

An attempt goes at once unless one of these holds it in line:

- A bucket is empty. Buckets come from the caller's `Pace`, and from rate-limit headers.
- A 429 has paused everyone. Afterwards the line moves at the rate that was accepted before the 429,
  and that rate rises: slowly at first, since the limit is near, and then fast.
- Too many attempts have had no reply yet. This window starts small, and grows while it is full,
  so that a limit is learned before a large burst has been refused.
- Too many attempts are open.

The line is ordered by when each call began, so a retry keeps its place.
"""

import asyncio
import heapq
import itertools
import math
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from attrs import Attribute, define, field, frozen

from toolwire.core.response import Usage
from toolwire.errors import RateLimitError, RequestError
from toolwire.runtime.limits import check_count
from toolwire.runtime.transport.retry import Backoff

Cost: TypeAlias = tuple[int, int, int, int]
"""What an attempt takes, by the indexes below."""
REQUESTS, TOKENS, INPUT_TOKENS, OUTPUT_TOKENS = range(4)

# Each limit's headers. The gap is for "limit", "remaining", "reset" or "renewalperiod".
_HEADERS = [
    (unit, pattern.format("remaining"), pattern.format("limit"), pattern)
    for unit, pattern in [
        (REQUESTS, "x-ratelimit-{}-requests"),
        (TOKENS, "x-ratelimit-{}-tokens"),
        (REQUESTS, "x-ratelimit-{}-req-minute"),
        (TOKENS, "x-ratelimit-{}-tokens-minute"),
        (REQUESTS, "anthropic-ratelimit-requests-{}"),
        (TOKENS, "anthropic-ratelimit-tokens-{}"),
        (INPUT_TOKENS, "anthropic-ratelimit-input-tokens-{}"),
        (OUTPUT_TOKENS, "anthropic-ratelimit-output-tokens-{}"),
    ]
]
_DURATION_UNITS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}

_MINUTE = 60
_BURST_SECONDS = 0.25  # How much of a rate may go at once, and is kept back from a learned limit.
_FIRST_WINDOW = 64
_WINDOW_STEP, _WINDOW_STEP_SECONDS = 16, 0.05
_MIN_SAMPLE = 10  # Fewer accepted attempts than this say nothing about the provider's rate.
_GROWTH_SUCCESSES = 250  # After n times this many, a measured rate is 2 ** (n * n) times higher.
_SUCCESSES_PER_SECOND = 2  # Time counts as successes too, so that a low rate rises in minutes.
_PATIENCE = 14  # After this many pauses with nothing accepted, waiting longer will not help.
_SMOOTHING = 0.2  # The weight of the latest reply in the estimates of tokens.


def _rate(_: object, attribute: "Attribute[Any]", value: object) -> None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if value is not None and not (is_number and 0 < value < math.inf):  # type: ignore[operator]
        raise RequestError(f"Pace's {attribute.name} must be a number above zero, or None.")


@frozen(kw_only=True)
class Pace:
    """Known limits, for each model and key. Those that are left out are learned from replies.

    Attributes:
        requests: Per minute, spread evenly.
        tokens: Input plus output, per minute.
        concurrency: The most attempts that are open at once.
    """

    requests: float | None = field(default=None, validator=_rate)
    tokens: float | None = field(default=None, validator=_rate)
    concurrency: int | None = None

    def __attrs_post_init__(self) -> None:
        if self.concurrency is not None:
            check_count("Pace's concurrency", self.concurrency)


@define(eq=False, repr=False)
class Ticket:
    """One attempt's passage through a gate.

    Attributes:
        estimate: The input tokens that its size suggests, before any correction.
        spent: The gate's total cost, up to and including this attempt.
    """

    estimate: int
    cost: Cost
    time: float = 0
    spent: Cost = (0, 0, 0, 0)
    is_answered: bool = False
    is_open: bool = False


@define(eq=False, repr=False)
class _Bucket:
    """A token bucket. Its level is negative after a cost that was larger than the bucket.

    Attributes:
        largest: The most that one attempt has to wait for.
        reset: The header that says when it is full again, and when that came.
    """

    unit: int
    rate: float
    size: float
    largest: float
    level: float
    updated: float
    reset: tuple[str, float] | None = None

    def refill(self, now: float, need: float = 0) -> None:
        self.level = min(max(self.size, need), self.level + (now - self.updated) * self.rate)
        self.updated = now

    def delay(self, cost: Cost, now: float) -> float:
        need = min(cost[self.unit], self.largest)
        self.refill(now, need)
        if self.level >= need:
            return 0
        delay = (need - self.level) / self.rate
        if self.reset:  # It may refill sooner than we think. One attempt then finds out.
            delay = min(delay, self.reset[1] + _seconds(self.reset[0]) - now)
        return delay


class Gate:
    """The line for one model and key, on one event loop."""

    def __init__(self, pace: Pace, backoff: Backoff, max_open: int) -> None:
        self._loop = asyncio.get_running_loop()
        now = self._loop.time()
        self._backoff = backoff
        self._buckets: dict[str, _Bucket] = {}
        if pace.requests:
            self._buckets["requests"] = _even(REQUESTS, pace.requests / _MINUTE, now)
        if pace.tokens:
            self._buckets["tokens"] = _even(TOKENS, pace.tokens / _MINUTE, now)
        self._line: list[tuple[int, int, Ticket, asyncio.Future[None]]] = []
        self._preparing = asyncio.Semaphore(_FIRST_WINDOW)
        self._numbers = itertools.count()
        self._timer: asyncio.TimerHandle | None = None
        self._max_open = pace.concurrency or max_open
        self._open = 0
        self._spent: Cost = (0, 0, 0, 0)
        self._unanswered: Cost = (0, 0, 0, 0)
        self._window = self._first_window = pace.concurrency or _FIRST_WINDOW
        self._window_grew = now
        # Tokens
        self._tokens_per_estimate = 1.0
        self._usual_output = 0.0
        # Refusals
        self._paused_until = self._refused_at = -math.inf
        self._is_resuming = False
        self._patience = 0
        self._measured_rate, self._successes = 0.0, 0
        self._accepted, self._counted_since = 0, now  # The sample for a measured rate.
        self._lately_accepted = 0  # Since the last pause.

    @property
    def is_idle(self) -> bool:
        """Whether nothing is open or waiting, and no pause is in force."""
        return not (self._open or self._line) and self._loop.time() >= self._paused_until

    @property
    def is_crowded(self) -> bool:
        """Whether other calls compete for a limit that has lately let some of them through."""
        return self._patience > 0 and bool(self._line or self._open)

    async def stagger(self) -> None:
        """If there is a line, let only a few calls prepare their requests in each turn of the loop.

        Otherwise thousands that start together would all be prepared before the first was sent.
        """
        if self._line or self._preparing.locked():
            async with self._preparing:
                await asyncio.sleep(0)

    def next_place(self) -> int:
        """A place at the end of the line, for all the attempts of one call."""
        return next(self._numbers)

    def ticket(self, estimate: int, max_output: int | None) -> Ticket:
        """A ticket for an attempt with about `estimate` input tokens."""
        read = int(estimate * self._tokens_per_estimate)
        written = int(self._usual_output) if max_output is None else max_output
        return Ticket(estimate, (1, read + written, read, written))

    def enter(self, ticket: Ticket, place: int) -> asyncio.Future[None] | None:
        """Let `ticket` through at once, or else give a future for its turn."""
        now = self._loop.time()
        if not self._line:
            if not (self._open or self._is_resuming):
                self._accepted, self._counted_since = 0, now
            if self._delay(ticket.cost, now) <= 0:
                self._admit(ticket, now)
                return None
        turn = self._loop.create_future()
        heapq.heappush(self._line, (place, next(self._numbers), ticket, turn))
        if self._line[0][2] is ticket:
            self._advance()
        return turn

    def answered(self, ticket: Ticket, headers: Mapping[str, str]) -> None:
        """The headers of a successful reply have come."""
        if ticket.is_answered:
            return
        self._note_answer(ticket, headers)
        if ticket.time > self._refused_at:
            self._window += self._window < self._first_window
            if "measured" in self._buckets:
                self._speed_up()
        self._advance()

    def refused(self, ticket: Ticket, error: RateLimitError, headers: Mapping[str, str]) -> None:
        """The attempt got a 429, which pauses everyone."""
        self._note_answer(ticket, headers)
        now, backoff = self._loop.time(), self._backoff
        self._accepted -= ticket.time >= self._counted_since
        self._lately_accepted -= ticket.time >= self._refused_at or self._is_resuming
        if ticket.time >= self._refused_at:  # The others of the same burst add nothing.
            self._refused_at, self._is_resuming = now, True
        if (pause := error.retry_after) is None:
            doublings = _PATIENCE - self._patience if self._patience else 0
            pause = min(backoff.first * 2**doublings, backoff.longest)
        elif pause > backoff.max_retry_after:
            pause = 0  # Each call fails with its own error, instead of waiting that long.
        self._paused_until = max(self._paused_until, now + pause)

    def release(self, ticket: Ticket) -> None:
        """The attempt needs its connection no more, or has left the line. It may be said twice."""
        if ticket.is_open:
            self._note_answer(ticket, {})
            ticket.is_open = False
            self._open -= 1
            if not (self._open or self._line):
                self._window = self._first_window
        self._advance()

    def settle(self, ticket: Ticket, usage: Usage | None) -> None:
        """Replace the estimate of an attempt's tokens. `None` means that it used none."""
        used = 0
        if usage:
            if not (usage.input_tokens and ticket.estimate):
                return
            used = usage.input_tokens + usage.output_tokens
            ratio = usage.input_tokens / ticket.estimate
            self._tokens_per_estimate += _SMOOTHING * (min(ratio, 4) - self._tokens_per_estimate)
            self._usual_output += _SMOOTHING * (usage.output_tokens - self._usual_output)
        # Headers settle the learned buckets, since each provider counts in its own way.
        if bucket := self._buckets.get("tokens"):
            bucket.refill(self._loop.time())
            bucket.level += ticket.cost[TOKENS] - used
            self._advance()

    def open_wide(self) -> None:
        """Let all who wait go on. The client has closed, so their attempts fail at once."""
        for *_, turn in self._line:
            if not turn.done():
                turn.set_result(None)
        self._advance()

    def _advance(self) -> None:
        """Let through those at the front whose turn it is, and set a timer for the next."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._line:
            _, _, ticket, turn = self._line[0]
            if not turn.done():
                now = self._loop.time()
                if (delay := self._delay(ticket.cost, now)) > 0:
                    if delay < math.inf:
                        self._timer = self._loop.call_later(delay, self._advance)
                    return
                self._admit(ticket, now)
                turn.set_result(None)
            heapq.heappop(self._line)

    def _delay(self, cost: Cost, now: float) -> float:
        """Seconds until an attempt may go. It is infinite if another must end first."""
        if now < self._paused_until:
            return self._paused_until - now
        if self._is_resuming:
            self._resume(now)
        if self._open >= self._max_open:
            return math.inf
        if self._unanswered[REQUESTS] >= self._window:
            if (due := self._window_grew + _WINDOW_STEP_SECONDS) > now:
                return due - now
            self._window += _WINDOW_STEP if self._window >= _WINDOW_STEP else self._window
            self._window_grew = now
        delay = 0.0
        for bucket in self._buckets.values():
            delay = max(delay, bucket.delay(cost, now))
        return delay

    def _admit(self, ticket: Ticket, now: float) -> None:
        cost = ticket.cost
        for bucket in self._buckets.values():
            bucket.level -= cost[bucket.unit]
            bucket.reset = None
        if now > self._counted_since + _MINUTE:
            self._accepted, self._counted_since = 0, now
        self._accepted += 1
        self._lately_accepted += 1
        self._open += 1
        self._unanswered = _add(self._unanswered, cost)
        self._spent = ticket.spent = _add(self._spent, cost)
        ticket.time = now
        ticket.is_open = True

    def _resume(self, now: float) -> None:
        """After a pause, go on at the rate that the provider accepted before it."""
        accepted = self._accepted
        self._patience = _PATIENCE if self._lately_accepted > 0 else max(0, self._patience - 1)
        if accepted >= _MIN_SAMPLE:
            seconds = max(self._refused_at - self._counted_since, now - self._refused_at, 0.001)
            # A little faster, since a rate that is too low would never be found out.
            self._measured_rate, self._successes = 1.03 * accepted / seconds, 0
            bucket = self._buckets["measured"] = _even(REQUESTS, self._measured_rate, now)
            bucket.level = 1
            self._accepted, self._counted_since = 0, self._refused_at
        if self._patience:
            self._window = max(1, min(self._lately_accepted, self._first_window))
        self._is_resuming, self._window_grew, self._lately_accepted = False, now, 0

    def _speed_up(self) -> None:
        self._successes += 1
        seconds = self._loop.time() - self._paused_until
        progress = max(self._successes, seconds * _SUCCESSES_PER_SECOND) / _GROWTH_SUCCESSES
        if progress > 4 or (self._open == 1 and not self._line):
            del self._buckets["measured"]  # It no longer holds anyone back.
        else:
            bucket = self._buckets["measured"]
            bucket.rate = self._measured_rate * 2 ** (progress * progress)
            bucket.size = max(1, bucket.rate * _BURST_SECONDS)

    def _note_answer(self, ticket: Ticket, headers: Mapping[str, str]) -> None:
        if ticket.is_answered or not ticket.is_open:
            return
        ticket.is_answered = True
        self._unanswered = _add(self._unanswered, ticket.cost, -1)
        for unit, remaining, limit, pattern in _HEADERS if headers else ():
            if remaining in headers:
                left, most = _number(headers[remaining]), _number(headers.get(limit, ""))
                if most > 0 and left >= 0:
                    self._learn(ticket, unit, left, most, pattern, headers)

    def _learn(
        self,
        ticket: Ticket,
        unit: int,
        remaining: float,
        limit: float,
        pattern: str,
        headers: Mapping[str, str],
    ) -> None:
        """Correct a bucket by what the provider had left when it received `ticket`."""
        now = self._loop.time()
        if (bucket := self._buckets.get(pattern)) is None:
            bucket = self._buckets[pattern] = _Bucket(unit, 0, 0, 0, -math.inf, now)
        bucket.refill(now)
        if limit != bucket.largest:
            period = _number(headers.get(pattern.format("renewalperiod"), ""))
            bucket.largest, bucket.rate = limit, limit / (period if period > 0 else _MINUTE)
        # Some limits are enforced over seconds, so trust only a level that was seen. A reserve
        # allows for requests that overtake each other.
        reserve = min(bucket.size / 10, bucket.rate * _BURST_SECONDS) if self._line else 0
        bucket.size = max(bucket.size, remaining + 1, bucket.rate * _BURST_SECONDS / 10)
        left = remaining - reserve - (self._spent[unit] - ticket.spent[unit])
        # Attempts that have no reply yet may be counted in `remaining`, or may not.
        at_least = left - self._unanswered[unit]
        at_most = left + (now - ticket.time) * bucket.rate
        bucket.level = min(max(bucket.level, at_least), at_most)
        if bucket.level < bucket.size / 2 and (reset := headers.get(pattern.format("reset"))):
            bucket.reset = (reset, now) if ticket.spent is self._spent else None


def _even(unit: int, rate: float, now: float) -> _Bucket:
    """A bucket that allows only small bursts."""
    size = max(1, rate * _BURST_SECONDS)
    return _Bucket(unit, rate, size, size, size, now)


def _add(a: Cost, b: Cost, sign: int = 1) -> Cost:
    return a[0] + sign * b[0], a[1] + sign * b[1], a[2] + sign * b[2], a[3] + sign * b[3]


def _number(text: str) -> float:
    """A header's count, or -1 if it has none."""
    return int(text) if text.isdecimal() and len(text) < 16 else -1


def _seconds(text: str) -> float:
    """A duration such as "6m0s", "12ms" or "7". Anything else, such as a date, is infinite."""
    if not re.fullmatch(r"(?:\d{1,6}(?:\.\d+)?(?:ms|s|m|h|$))+", text):
        return math.inf
    parts = re.findall(r"([\d.]+)([a-z]*)", text)
    return sum(float(number) * _DURATION_UNITS[unit] for number, unit in parts)
