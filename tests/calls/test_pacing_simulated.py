"""Large jobs against limits of every kind, on an event loop whose clock jumps over waits."""

import asyncio
import math
import random
import selectors
from types import SimpleNamespace

import pytest

import toolwire as tw
from toolwire.calls.attempts import Attempts
from toolwire.runtime.transport.failures import provider_error

MODEL = tw.providers.model("openai:m", api_key="k", base_url="http://127.0.0.1:1")
BODY = b"word " * 80  # An estimate of 100 tokens.


class JumpingLoop(asyncio.SelectorEventLoop):
    now = 1.0

    def __init__(self):
        selector = selectors.DefaultSelector()
        selector.select = self.jump
        super().__init__(selector)

    def jump(self, seconds):
        assert seconds is not None, "every task waits for ever"
        self.now += seconds + 1e-6
        return []

    def time(self):
        return self.now


class Limit:
    """A token bucket, or a fixed window if it refills only `every` so many seconds."""

    def __init__(self, per_minute, size, every=None):
        self.per_minute, self.size, self.every = per_minute, size, every
        self.level, self.updated = size, 1.0

    def wait(self, now, cost):
        if not self.every:
            refill = (now - self.updated) * self.per_minute / 60
        else:
            refill = self.size * (now // self.every > self.updated // self.every)
        self.level, self.updated = min(self.size, self.level + refill), now
        if self.level >= cost:
            return 0
        return -now % self.every if self.every else (cost - self.level) * 60 / self.per_minute


class Provider:
    def __init__(self, limits, *, headers=True, retry_after=True, latency=0.02, tokens=150):
        self.limits, self.headers, self.retry_after = limits, headers, retry_after
        self.latency, self.tokens = latency, tokens
        self.random = random.Random(0)
        self.accepted, self.refused = [], 0

    async def send(self, request, deadline, on_send):
        on_send()
        await asyncio.sleep(self.random.uniform(0.005, 0.02))
        now = asyncio.get_running_loop().time()
        costs = {"requests": 1, "tokens": self.tokens}
        wait = max([limit.wait(now, costs[name]) for name, limit in self.limits.items()], default=0)
        headers = {"retry-after": str(math.ceil(wait))} if wait and self.retry_after else {}
        for name, limit in self.limits.items():
            limit.level -= 0 if wait else costs[name]
            if self.headers:
                headers[f"x-ratelimit-limit-{name}"] = str(limit.per_minute)
                headers[f"x-ratelimit-remaining-{name}"] = str(int(limit.level))
        if wait:
            self.refused += 1
            await asyncio.sleep(0.01)
            error = provider_error({"error": {"message": "Slow down."}}, 429, headers)
            error.headers = headers
            raise error
        self.accepted.append(now)
        await asyncio.sleep(self.latency * self.random.uniform(0.5, 1.5))
        return SimpleNamespace(headers=headers, when_received=lambda callback: callback())

    def least_seconds(self, calls):
        costs = {"requests": calls, "tokens": calls * self.tokens}
        needs = [(costs[n] - v.size) * 60 / v.per_minute for n, v in self.limits.items()]
        return max(needs, default=0) + 1.5 * self.latency


def simulate(provider, calls, **settings):
    """The seconds that `calls` calls at once take, and how many of them fail."""
    sender = tw.Client(**settings)._sender
    sender.transport.send = provider.send
    reply = tw.Response(message=tw.Message.assistant(), usage=tw.Usage(provider.tokens - 20, 20))

    async def call():
        attempts = Attempts(sender, MODEL, max_output=None, is_free=False)
        while True:
            try:
                await attempts.send(SimpleNamespace(body=BODY))
                return await attempts.end(None, lambda: (reply, True))
            except tw.ToolwireError as error:
                await attempts.end(error, None)
                if not await attempts.retry(error):
                    return error

    async def job():
        outcomes = await asyncio.gather(*(call() for _ in range(calls)))
        return asyncio.get_running_loop().time() - 1, calls - outcomes.count(None)

    random.seed(0)
    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        return runner.run(job())


@pytest.mark.parametrize("latency", [0.02, 5])
@pytest.mark.parametrize("headers", [True, False])
@pytest.mark.parametrize(
    "limits",
    [
        {"requests": (6000, 100)},
        {"requests": (600, 600)},
        {"requests": (6000, 100), "tokens": (300_000, 5000)},
        {"requests": (6000, 6000), "tokens": (90_000, 90_000)},
    ],
    ids=str,
)
def test_a_job_with_no_settings_runs_at_the_limit(limits, headers, latency):
    limits = {name: Limit(*figures) for name, figures in limits.items()}
    provider = Provider(limits, headers=headers, latency=latency)
    seconds, failed = simulate(provider, 5000)
    assert failed == 0
    assert provider.refused < 5000 * (0.02 if headers else 0.04)
    assert seconds < provider.least_seconds(5000) * (1.15 if headers else 1.3)


@pytest.mark.parametrize("retry_after", [True, False])
@pytest.mark.parametrize("headers", [True, False])
@pytest.mark.parametrize("limit", [(6000, 100, 1), (60, 60, 60), (5, 5, 60)], ids=str)
def test_no_call_fails_against_a_fixed_window(limit, headers, retry_after):
    provider = Provider({"requests": Limit(*limit)}, headers=headers, retry_after=retry_after)
    seconds, failed = simulate(provider, calls := limit[1] * 20)
    assert failed == 0
    assert seconds < provider.least_seconds(calls) * 2


def test_a_burst_with_no_limit_is_hardly_delayed():
    seconds, failed = simulate(Provider({}, latency=30), 300)
    assert (failed, seconds < 45 + 1) == (0, True)


def test_a_provider_that_refuses_everything_fails_each_call_after_its_own_retries():
    provider = Provider({"requests": Limit(60, 0)}, headers=False)
    seconds, failed = simulate(provider, 200)
    assert (failed, provider.refused) == (200, 600)
    assert seconds < 30


@pytest.mark.parametrize("pace", [tw.Pace(requests=600), tw.Pace(tokens=600 * 400)], ids=str)
def test_a_pace_is_kept_in_every_minute_though_the_estimate_is_wrong(pace):
    provider = Provider({}, tokens=400)
    seconds, _ = simulate(provider, 3000, pace=pace)
    times = provider.accepted
    assert min(later - first for first, later in zip(times, times[620:], strict=False)) > 60
    assert seconds < 300 * 1.05
