"""Ready-made hooks for `Client.run`. Each is a small function that you can copy and change."""

from toolwire.hooks.budgets import limit
from toolwire.hooks.recovery import fallback, retry_output

__all__ = ["fallback", "limit", "retry_output"]
