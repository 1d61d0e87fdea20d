"""Stored runs on Temporal, which takes over unattended when a worker dies. Needs its extra.

The log, the inbox, the worker and the handle are those of `toolwire.runs`. Temporal only decides
when and where a run goes on, and its history has no messages:

- `workflow` schedules an activity for each model call and for each reply's tool calls, and waits
  for retries and for the application.
- `activities` each give the run to a worker for one action.
- `runs` is the caller's side, which starts and wakes workflows.
"""

from toolwire.extras import needs_extra

with needs_extra("temporal"):
    import temporalio  # noqa: F401

from toolwire.driver.agent import Agent
from toolwire.runs import RunInfo, StoredRun, current_run
from toolwire.temporal.nested import Outcome, run_agent
from toolwire.temporal.plugin import AgentPlugin
from toolwire.temporal.runs import Runs

DurableRun = StoredRun
"""The handle of a run on Temporal, which is the same as on any engine."""

__all__ = [
    "Agent",
    "AgentPlugin",
    "DurableRun",
    "Outcome",
    "RunInfo",
    "Runs",
    "current_run",
    "run_agent",
]
