"""Repeats a measurement for the same time, whether its subject is fast or slow."""

import time

SECONDS = 2


async def least(measure):
    """The least result of `measure()`, since a shared machine's noise only ever adds."""
    end = time.monotonic() + SECONDS
    results = [await measure()]
    while time.monotonic() < end:
        results.append(await measure())
    return min(results)
