"""Repeats a measurement for the same time, whether its subject is fast or slow."""

import time

SECONDS = 2


def parse_arguments(parser, **quick_defaults):
    """Add the options that say how long a benchmark takes, and parse the command line."""
    parser.add_argument("--rounds", type=int, default=5, help="processes for each figure")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="of repeats in each round")
    parser.add_argument("--quick", action="store_true", help="fewer clients, and short rounds")
    if parser.parse_args().quick:
        parser.set_defaults(rounds=2, seconds=0.3, **quick_defaults)
    return parser.parse_args()


async def least(measure, seconds=SECONDS):
    """The least result of `measure()`, since a shared machine's noise only ever adds."""
    end = time.monotonic() + seconds
    results = [await measure()]
    while time.monotonic() < end:
        results.append(await measure())
    return min(results)
