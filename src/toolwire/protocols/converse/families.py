"""Looks up a Bedrock model's profile by its id."""

from toolwire.profiles import profile_for


def maker(id: str) -> str:
    """Who made the model, such as "anthropic", if that is known."""
    return profile_for(id).maker
