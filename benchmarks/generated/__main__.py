"""Generates two clients from one document, and measures calls and large transfers, on Linux."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.generated.calls import CLIENTS

DOCUMENT = Path(__file__).with_name("api.yaml")
ROWS = ["GET one object", "POST one object", "GET 30 objects"]
ROUNDS = 5
LEAST_SPEED_UP = 2
MOST_MEMORY = 100e6


def generate(directory):
    # The peer always parses dates, so ours does too.
    ours = ["toolwire_codegen", "generate", DOCUMENT, "--rich-formats", "--out", directory / "ours"]
    peer = ["openapi_python_client", "generate", "--path", DOCUMENT, "--meta", "none"]
    # The peer looks for ruff on PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in (ours, [*peer, "--output-path", directory / "peer"]):
        subprocess.check_output([sys.executable, "-m", *command], env={**os.environ, "PATH": path})


def work(directory, module, *arguments):
    command = [sys.executable, "-m", f"benchmarks.generated.{module}", *arguments]
    environment = {**os.environ, "PYTHONPATH": str(directory), "NO_PROXY": "127.0.0.1"}
    return json.loads(subprocess.check_output(command, env=environment))


def compare_calls(directory, url):
    """Print a table, and return whether it meets the target."""
    # Clients take turns, and noise only ever adds, so each one's best round counts.
    rounds = [[work(directory, "calls", name, url) for name in CLIENTS] for _ in range(ROUNDS)]
    print(f"| µs of CPU a call | {' | '.join(CLIENTS)} | ratio |\n|---|---|---|---|")
    ratios = []
    for row, label in enumerate(ROWS):
        ours, peer = (min(figures[row] for figures in own) for own in zip(*rounds, strict=True))
        ratios.append(peer / ours)
        print(f"| {label} | {ours * 1e6:.0f} | {peer * 1e6:.0f} | {peer / ours:.1f}x |")
    return min(ratios) >= LEAST_SPEED_UP


def measure_transfers(directory, url):
    """Print a line for each direction, and return whether both meet the target."""
    peaks = []
    for direction in ("download", "upload"):
        peak, seconds = work(directory, "transfers", direction, url, directory / "archive")
        peaks.append(peak)
        print(f"1 GiB {direction}: peak memory {peak / 1e6:.0f} MB, {seconds:.1f} s of CPU")
    return max(peaks) < MOST_MEMORY


def main():
    serve = [sys.executable, "-m", "benchmarks.generated.server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with tempfile.TemporaryDirectory() as name, subprocess.Popen(serve, **pipes) as server:
        directory, url = Path(name), server.stdout.readline().decode().strip()
        generate(directory)
        met = [compare_calls(directory, url), measure_transfers(directory, url)]
    return 0 if all(met) else "A target was missed."


if __name__ == "__main__":
    sys.exit(main())
