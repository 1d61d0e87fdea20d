"""Durable runs: the tool loop on Temporal, across many workers. Needs the `temporal` extra.

Temporal decides when and where a run goes on, and a shared store holds what it has done:

- `workflow` schedules an activity for each model call and for each reply's tool calls, and waits
  for retries and for the application. Its history has no messages.
- `driver` is what those activities do. It uses the pieces of `Client.run`, with the run's `log` as
  the checkpoint. Only one worker can write each record of a log, which keeps tools at most once.
- `runs` and `handle` are the caller's side. They read the log, and write to the `inbox`.
"""

from toolwire.extras import needs_extra

with needs_extra("temporal"):
    import obstore  # noqa: F401
    import temporalio  # noqa: F401

from toolwire.temporal.agent import Agent, RunInfo, current_run
from toolwire.temporal.handle import DurableRun
from toolwire.temporal.nested import Outcome, run_agent
from toolwire.temporal.plugin import AgentPlugin
from toolwire.temporal.runs import Runs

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
