"""Ready-made hooks for `Client.run`. Each is a small function that you can copy and change."""

from toolwire.hooks.budgets import limit
from toolwire.hooks.compaction import compact
from toolwire.hooks.recovery import fallback, retry_output

__all__ = ["compact", "fallback", "limit", "retry_output"]
