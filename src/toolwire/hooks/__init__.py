"""Ready-made hooks for `Client.run`. Each function here returns one."""

from toolwire.hooks.budgets import limit
from toolwire.hooks.recovery import fallback, retry_output
from toolwire.operations.compaction.hook import compact

__all__ = ["compact", "fallback", "limit", "retry_output"]
