"""Checks a request body against Anthropic's own document."""

from tests.support import vendor


def violations(body):
    """By the beta definition, which alone has file ids and every hosted tool's blocks."""
    return vendor.violations("anthropic-2026-07-28.json", "BetaCreateMessageParams", body)
