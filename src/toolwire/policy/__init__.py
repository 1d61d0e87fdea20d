"""Opt-in rewrites of a request, for `Client(policy=...)`.

A policy is a function from a request and a model to a request. It never mutates its input, and
appends to `Request.warnings` what the caller should know.
"""

from toolwire.policy.calls import repair_calls
from toolwire.policy.codex import codex_parity, no_store, strip_item_ids
from toolwire.policy.repairs import repair_or_omit, repair_schemas
from toolwire.policy.strict import auto_strict, default_strict, non_strict
from toolwire.policy.thinking import drop_stale_thinking
from toolwire.prepare.plan import Policy
from toolwire.prepare.policies import compose

__all__ = [
    "Policy",
    "auto_strict",
    "codex_parity",
    "compose",
    "default_strict",
    "drop_stale_thinking",
    "no_store",
    "non_strict",
    "repair_calls",
    "repair_or_omit",
    "repair_schemas",
    "strip_item_ids",
]
