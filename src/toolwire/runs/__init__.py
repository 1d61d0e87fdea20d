"""Stored runs: an agent's runs in a database, which any process can follow, decide and continue.

- `log` is what a run has done. Only one process can write each record, so only one runs a turn.
- `inbox` is what callers have asked of a run. They never write to its log.
- `worker` takes the inbox, drives the loop and writes the log.
- `base` and `handle` are the caller's side, and `following` reads a run's events.

An engine decides where a worker runs. `local` runs it in the application's own process, and
`toolwire.temporal` in Temporal's activities.
"""

from toolwire.runs.base import BaseRuns, RunSummary
from toolwire.runs.events import MessagesAdded, ToolCallDecided, TurnEnded
from toolwire.runs.handle import StoredRun
from toolwire.runs.local import Runs
from toolwire.runs.worker import RunInfo, current_run

__all__ = [
    "BaseRuns",
    "MessagesAdded",
    "RunInfo",
    "RunSummary",
    "Runs",
    "StoredRun",
    "ToolCallDecided",
    "TurnEnded",
    "current_run",
]
