"""Pacing and `Client.map` under load: python -m benchmarks.many_calls [limits] [gate] [memory]

limits  10,000 calls with no settings, against a server that enforces request and token buckets
gate    the CPU time that the gate adds to a call when nothing is limited
memory  the peak resident memory of a map, as it passes 100,000 requests
"""

import asyncio
import json
import math
import resource
import subprocess
import sys
import time

from aiohttp import ClientSession, web

from toolwire import Client, ToolwireError, Usage, providers

CALLS = 10_000
PER_MINUTE = {"requests": 36_000, "tokens": 3_600_000}
BURST_SECONDS = 1
LATENCY = 0.02
MAPPED = 100_000
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


def prompt(number):
    """Of 20 to 200 words, and the server counts a token for each. A reply has ten more."""
    return "lorem " * (20 + number * 7 % 181)


class Buckets:
    def __init__(self):
        self.levels = {name: limit / 60 * BURST_SECONDS for name, limit in PER_MINUTE.items()}
        self.updated, self.attempts, self.refused = time.monotonic(), 0, 0

    def take(self, costs):
        """The rate-limit headers, with `retry-after` if the request is refused."""
        now, headers, wait = time.monotonic(), {}, 0
        for name, limit in PER_MINUTE.items():
            refilled = self.levels[name] + (now - self.updated) * limit / 60
            self.levels[name] = min(limit / 60 * BURST_SECONDS, refilled)
            wait = max(wait, (costs[name] - self.levels[name]) * 60 / limit)
        self.updated, self.attempts, self.refused = (
            now,
            self.attempts + 1,
            self.refused + (wait > 0),
        )
        for name, limit in PER_MINUTE.items():
            self.levels[name] -= 0 if wait else costs[name]
            headers[f"x-ratelimit-limit-{name}"] = str(limit)
            headers[f"x-ratelimit-remaining-{name}"] = str(int(self.levels[name]))
        return headers | ({"retry-after": str(math.ceil(wait))} if wait else {})


async def serve():
    buckets = {}

    async def answer(request):
        if request.method == "GET":
            counted = buckets[request.query["model"]]
            return web.json_response([counted.attempts, counted.refused])
        body = await request.json()
        words, headers = body["messages"][0]["content"].count(" "), {}
        if body["model"] != "unlimited":
            costs = {"requests": 1, "tokens": words + 10}
            headers = buckets.setdefault(body["model"], Buckets()).take(costs)
            if "retry-after" in headers:
                return web.json_response(
                    {"error": {"message": "Slow."}}, status=429, headers=headers
                )
            await asyncio.sleep(LATENCY)
        choice = {"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
        usage = {"prompt_tokens": words, "completion_tokens": 10}
        return web.json_response({"choices": [choice], "usage": usage}, headers=headers)

    handler = web.Server(answer, access_log=None)
    server = await asyncio.get_running_loop().create_server(handler, "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)


def model_at(url, id):
    return providers.OpenAI(api_key="dummy", base_url=url).chat(id)


async def gathered(url, id):
    model = model_at(url, id)
    async with Client() as client:
        calls = (client.generate(model, prompt(n), stream=False) for n in range(CALLS))
        return await asyncio.gather(*calls, return_exceptions=True)


async def mapped(url, id):
    async with Client() as client:
        job = client.map(model_at(url, id), ((n, prompt(n)) for n in range(CALLS)))
        return [outcome async for _, outcome in job]


async def with_openai(url, id):
    from openai import AsyncOpenAI, DefaultAioHttpClient

    semaphore = asyncio.Semaphore(64)

    async def call(number):
        async with semaphore:
            messages = [{"role": "user", "content": prompt(number)}]
            return await sdk.chat.completions.create(model=id, messages=messages)

    async with AsyncOpenAI(
        api_key="dummy", base_url=url, http_client=DefaultAioHttpClient()
    ) as sdk:
        return await asyncio.gather(*map(call, range(CALLS)), return_exceptions=True)


async def limits(url):
    totals = {"requests": CALLS, "tokens": sum(prompt(n).count(" ") + 10 for n in range(CALLS))}
    least = max(totals[name] * 60 / limit for name, limit in PER_MINUTE.items()) - BURST_SECONDS
    jobs = {"gather": gathered, "map": mapped, "openai with a semaphore of 64": with_openai}
    met = True
    for name, job in jobs.items():
        started, cpu = time.monotonic(), time.process_time()
        failed = sum(isinstance(outcome, Exception) for outcome in await job(url, name))
        ratio, cpu = (time.monotonic() - started) / least, time.process_time() - cpu
        async with ClientSession() as session, session.get(url, params={"model": name}) as reply:
            attempts, refused = json.loads(await reply.read())
        print(
            f"{name}: {failed} failed, {refused / attempts:.2%} of attempts refused, {ratio:.2f} "
            f"times the {least:.1f} s that the limits allow, {cpu:.1f} s of CPU"
        )
        met &= job is with_openai or (not failed and refused / attempts < 0.02 and ratio <= 1.15)
    return met


async def gate(url):
    model, sender, usage = model_at(url, "m"), Client()._sender, Usage(100, 10)
    ample = {f"x-ratelimit-{k}-{n}": "9" * 12 for k in ("limit", "remaining") for n in PER_MINUTE}
    worst = 0
    for name, headers in {"no headers": {"date": "now"}, "ample limits": ample}.items():
        rounds = []
        for _ in range(20):
            started = time.process_time()
            for _ in range(2000):
                gate = sender.gate(model, {})
                ticket = gate.ticket(100, None)
                assert gate.enter(ticket, gate.next_place()) is None
                gate.answered(ticket, headers)
                gate.release(ticket)
                gate.release(ticket)
                gate.settle(ticket, usage)
            rounds.append((time.process_time() - started) / 2000 * 1e6)
        print(f"gate, {name}: {min(rounds):.1f} µs a call")
        worst = max(worst, min(rounds))
    return worst < 20


async def memory(url):
    peaks, count = [], 0
    async with Client() as client:
        requests = ((n, prompt(n)) for n in range(MAPPED))
        async for _, outcome in client.map(model_at(url, "unlimited"), requests):
            assert not isinstance(outcome, ToolwireError)
            if (count := count + 1) % (MAPPED // 5) == 0:
                peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT / 1e6)
    print(f"map, peak MB after each {MAPPED // 5:,} requests:", *(f"{p:.1f}" for p in peaks))
    return peaks[-1] < peaks[0] * 1.1


def main(names):
    command = [sys.executable, "-m", "benchmarks.many_calls", "serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as server:
        url = server.stdout.readline().strip()
        # Memory first, since a process's peak never falls.
        parts = [part for part in (memory, gate, limits) if part.__name__ in names or not names]
        return sum(not asyncio.run(part(url)) for part in parts)


if __name__ == "__main__":
    sys.exit(asyncio.run(serve()) if sys.argv[1:] == ["serve"] else main(sys.argv[1:]))
