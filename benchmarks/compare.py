"""Compares clients' CPU time and memory, on Linux: python -m benchmarks.compare"""

import argparse
import compileall
from collections import defaultdict

from benchmarks import timing
from benchmarks.clients import NAMES
from benchmarks.processes import figures_from
from benchmarks.server import serving
from benchmarks.worker import WORKLOADS

# Row: its label, the scale of its unit, and how many times faster than any peer we mean to be.
ROWS = {
    "burst": ("10,000 deltas, µs each", 1e6, 4),
    "paced": ("100 paced streams, µs a delta", 1e6, 2),
    "request": ("200 new messages, 50 tools, ms", 1e3, 4),
    "turn": ("The same with one new message, ms", 1e3, 6),
    "start": ("Start to first answer, s", 1, 3),
    "memory": ("Memory after it, MB", 1, None),
}
STARTS_A_ROUND = 3  # A process starts only once, where it repeats the other workloads.


def verdict(row, figures):
    peers = [figure for name, figure in figures.items() if name not in ("floor", "toolwire")]
    if row == "memory" and {"floor", "toolwire"} <= figures.keys():
        return f"floor + {figures['toolwire'] - figures['floor']:.1f} (target 10)"
    if row != "memory" and peers and "toolwire" in figures:
        return f"{min(peers) / figures['toolwire']:.1f}x (target {ROWS[row][2]})"
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", nargs="+", default=NAMES, choices=NAMES)
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), choices=WORKLOADS)
    parser.add_argument("--protocols", nargs="+", default=["responses", "chat"])
    args = timing.parse_arguments(parser, clients=["floor", "toolwire", "openai_aiohttp"])
    compileall.compile_dir("src", quiet=1)
    with serving(recorded=True) as url, serving() as live_url:
        for protocol in args.protocols:
            for client in args.clients:  # Leaves its bytecode compiled and its files cached.
                figures_from("benchmarks.worker", client, "start", protocol, url, 0)
            seen = defaultdict(lambda: defaultdict(list))
            # Clients take turns, and noise only ever adds, so each one's best round counts.
            for workload in args.workloads:
                rounds = args.rounds * (STARTS_A_ROUND if workload == "start" else 1)
                for client in args.clients * rounds:
                    server = live_url if workload == "paced" else url
                    figures = figures_from(
                        "benchmarks.worker", client, workload, protocol, server, args.seconds
                    )
                    for row, figure in zip((workload, "memory"), figures, strict=False):
                        seen[row][client].append(figure)
            print(f"\n| {protocol} | {' | '.join(args.clients)} | against the fastest peer |")
            print("|---" * (len(args.clients) + 2) + "|")
            for row, by_client in seen.items():
                label, scale, _ = ROWS[row]
                figures = {name: min(values) * scale for name, values in by_client.items()}
                cells = " | ".join(f"{figure:.3g}" for figure in figures.values())
                print(f"| {label} | {cells} | {verdict(row, figures)} |", flush=True)


if __name__ == "__main__":
    main()
