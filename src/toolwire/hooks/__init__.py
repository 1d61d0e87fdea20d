"""Ready-made hooks for `Client.run`. Each function here returns one."""

from toolwire.hooks.budgets import limit
from toolwire.hooks.compaction import compact
from toolwire.hooks.recovery import fallback, retry_output

__all__ = ["compact", "fallback", "limit", "retry_output"]
