"""Runs each measurement in a process of its own, so that no client warms or burdens another."""

import os
import subprocess
import sys


def figures_from(module, *arguments):
    """Run a module, and give the numbers on the last line that it prints."""
    environment = {**os.environ, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "NO_PROXY": "127.0.0.1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return [float(figure) for figure in done.stdout.splitlines()[-1].split()]
